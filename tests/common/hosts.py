"""Hosts for tests: network namespaces of our own, cut off from everything else."""

import os
import shutil
import subprocess
import sys

SKIP = 77
INSIDE = "TEST_IN_OWN_NAMESPACE"


def isolate():
    """Restarts this program as root of new user and network namespaces, or skips it."""
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    if os.environ.get(INSIDE):
        ip("link set lo up")
        return
    unshare = ["unshare", "--user", "--map-root-user", "--net"]
    if not shutil.which("ip") or subprocess.run([*unshare, "true"], check=False).returncode:
        print("skipped: this needs iproute2, and the right to create namespaces")
        sys.exit(SKIP)
    os.environ[INSIDE] = "1"
    os.execvp(unshare[0], [*unshare, sys.executable, *sys.argv])


def ip(*lines, prefix=()):
    subprocess.run([*prefix, "ip", "-batch", "-"], input="\n".join(lines), text=True, check=True)


class Namespace:
    """A network namespace, in which a command runs when `prefix` comes before it."""

    def __init__(self):
        self.holder = subprocess.Popen(
            ["unshare", "--net", "sh", "-c", "echo; read _"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
        )
        self.holder.stdout.readline()
        self.prefix = ["nsenter", f"--net=/proc/{self.holder.pid}/ns/net"]
        self.ip("link set lo up")

    def ip(self, *lines):
        ip(*lines, prefix=self.prefix)

    def close(self):
        self.holder.communicate()


class Host(Namespace):
    """A namespace with eth0, as 10.9.0.N and fd09::N, on a switch; and before it a bridge that has
    the same address on every host, as Docker's has."""

    def __init__(self, number, switch):
        super().__init__()
        self.address, self.address6 = f"10.9.0.{number}", f"fd09::{number}"
        self.port = f"port{self.holder.pid}"
        self.ip(
            "link add docker0 up type veth peer name container",
            "link set container up",
            "address add 172.17.0.1/16 dev docker0",
        )
        ip(
            f"link add {self.port} type veth peer name eth0 netns {self.holder.pid}",
            f"link set {self.port} master {switch} up",
        )
        self.ip(
            f"address add {self.address}/24 dev eth0",
            f"address add {self.address6}/64 dev eth0 nodad",
            "link set eth0 up",
        )

    def unplug(self):
        ip(f"link set {self.port} down")


def make_hosts(test, count):
    """That many hosts on one switch, until the test ends."""
    ip("link add switch up type bridge")
    test.addCleanup(ip, "link del switch")
    hosts = [Host(number + 1, "switch") for number in range(count)]
    for host in hosts:
        test.addCleanup(host.close)
    return hosts
