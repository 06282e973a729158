"""Hosts with a rate-limited NIC on each of two switches, and jobs on them that outlive failures."""

import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from commands import BUILD, SOURCE
from hosts import Namespace, ip

RAILS = range(2)
WORKER = BUILD / "tools" / "tutti-bench-recovery"
PATIENCE_S = 120


def host_topology(mbit_per_s):
    """One such host, with one rank."""
    nics = [
        {"name": f"eth{n}", "kind": "switch", "role": "nic", "device": f"eth{n}"} for n in RAILS
    ]
    return {
        "format": "tutti-topology",
        "version": 1,
        "name": "host",
        "nodes": [{"name": "cpu"}, *nics],
        "links": [{"between": ["cpu", nic["name"]], "gb_per_s": mbit_per_s / 8000} for nic in nics],
    }


class RailHost(Namespace):
    """Its ethR is 10.9.R.N on the switch railR. With `one_subnet` both are on rail0, in one subnet,
    and answer ARP only for themselves, as operators set such hosts up."""

    def __init__(self, number, mbit_per_s, one_subnet):
        super().__init__()
        self.name = f"node{number}"
        self.addresses = [f"10.9.{rail}.{number + 1}" for rail in RAILS]
        self.ports = [f"port{self.holder.pid}-{rail}" for rail in RAILS]
        if one_subnet:
            self.run("sh", "-c", "echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore")
        bucket = f"root tbf rate {mbit_per_s}mbit burst 32k latency 30ms"
        for rail, port in enumerate(self.ports):
            ip(
                f"link add {port} mtu 9000 type veth "
                f"peer name eth{rail} mtu 9000 netns {self.holder.pid}",
                f"link set {port} master rail{0 if one_subnet else rail} up",
            )
            self.ip(
                f"address add {self.addresses[rail]}/{16 if one_subnet else 24} dev eth{rail}",
                f"link set eth{rail} gso_max_size 18000 up",
            )
            subprocess.run(["tc", "qdisc", "add", "dev", port, *bucket.split()], check=True)
            self.run("tc", "qdisc", "add", "dev", f"eth{rail}", *bucket.split())

    def run(self, *words):
        subprocess.run([*self.prefix, *words], check=True)

    def unplug(self, rail):
        ip(f"link set {self.ports[rail]} down")

    def switch_off(self, rail):
        """It loses its address too, as under a network manager."""
        self.ip(f"link set eth{rail} down", f"address flush dev eth{rail}")

    def cut_off(self, rail):
        """The NIC keeps its carrier, and its packets vanish."""
        ip(f"link set {self.ports[rail]} nomaster")

    def traffic(self):
        """The bytes that each NIC has received and sent."""
        table = Path(f"/proc/{self.holder.pid}/net/dev").read_text().splitlines()[2:]
        rows = {row[0]: row[1:] for row in (line.replace(":", " ").split() for line in table)}
        return [(int(rows[f"eth{rail}"][0]), int(rows[f"eth{rail}"][8])) for rail in RAILS]

    def command(self, *words):
        """Runs as on a host of that name, which shares no memory with the others."""
        script = f'hostname {self.name} && mount -t tmpfs none /dev/shm && exec "$@"'
        alone = ["unshare", "--uts", "--mount", "sh", "-c", script, "-"]
        return [*self.prefix, *alone, *map(str, words)]


def make_rail_hosts(stack, count, mbit_per_s, one_subnet=False):
    """They last as long as the ExitStack."""
    for rail in RAILS:
        ip(f"link add rail{rail} mtu 9000 up type bridge")
        stack.callback(ip, f"link del rail{rail}")
    hosts = [RailHost(number, mbit_per_s, one_subnet) for number in range(count)]
    for host in hosts:
        stack.callback(host.close)
    return hosts


def start_command(host, words, variables, out, err):
    return subprocess.Popen(
        host.command(*words), env=os.environ | variables, stdout=out, stderr=err
    )


class Job:
    """A process on each host, whose lines of JSON are its events."""

    def __init__(self, stack, hosts, words, start=start_command, **variables):
        """`words` gives a rank's command from its number and the job's folder."""
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="tutti-job-")))
        self.processes = []
        for rank, host in enumerate(hosts):
            own = {
                "RANK": rank,
                "WORLD_SIZE": len(hosts),
                "MASTER_ADDR": hosts[0].addresses[0],
                "MASTER_PORT": 29500,
                "HOME": self.folder,
                "XDG_CACHE_HOME": self.folder / host.name,
                "TUTTI_HOST": host.name,
                "TUTTI_SHM_DISABLE": 1,
                **variables,
            }
            with self._path(rank, "out").open("w") as out, self._path(rank, "err").open("w") as err:
                variables_of_rank = {name: str(value) for name, value in own.items()}
                process = start(host, words(rank, self.folder), variables_of_rank, out, err)
            stack.callback(self._end, process)
            self.processes.append(process)

    @staticmethod
    def _end(process):
        """torchrun needs a moment to end its worker."""
        process.terminate()
        try:
            process.wait(5)
        except subprocess.TimeoutExpired:
            process.kill()
            process.wait()

    def _path(self, rank, stream):
        return self.folder / f"{rank}.{stream}"

    def errors(self, rank):
        return self._path(rank, "err").read_text()

    def events(self, rank):
        lines = self._path(rank, "out").read_text().split("\n")[:-1]
        return [json.loads(line) for line in lines if line.startswith("{")]

    def failures(self, rank):
        return [event for event in self.events(rank) if "fault" in event]

    def calls(self, rank, after=0.0):
        return [event for event in self.events(rank) if "wrong" in event and event["at"] > after]

    def _await(self, find, rank):
        deadline = time.monotonic() + PATIENCE_S
        while not (found := find()):
            if self.processes[rank].poll() is not None or time.monotonic() > deadline:
                messages = [f"rank {n}: {self.errors(n)}" for n in range(len(self.processes))]
                raise AssertionError("the job does not go on\n" + "\n".join(messages))
            time.sleep(0.02)
        return found

    def await_failure(self, rank=0):
        return self._await(lambda: self.failures(rank), rank)[0]

    def await_calls(self, count, after=0.0, rank=0):
        self._await(lambda: len(self.calls(rank, after)) >= count, rank)
        return self.calls(rank, after)

    def finish(self, ranks=None):
        """Asks the workers to stop, and requires that those ranks end well, with right results."""
        ranks = ranks or range(len(self.processes))
        self.processes[ranks[0]].terminate()
        for rank in ranks:
            if self.processes[rank].wait(PATIENCE_S) or any(c["wrong"] for c in self.calls(rank)):
                raise AssertionError(
                    f"rank {rank} failed or had wrong results: {self.errors(rank)}"
                )


def start_workers(stack, hosts, *arguments, **variables):
    return Job(stack, hosts, lambda *_: [WORKER, *arguments], **variables)


def start_torchrun(host, words, *rest):
    python = [sys.executable, *["-S"] * sys.flags.no_site]
    return start_command(host, [*python, "-m", "torch.distributed.run", *words], *rest)


def start_training(stack, hosts, width, start=start_torchrun):
    """PyTorch's own rendezvous knows only one address, which is on the second rail here."""

    def words(rank, folder):
        return [
            *(f"--nnodes={len(hosts)}", f"--local-addr={hosts[rank].addresses[1]}"),
            *("--rdzv-backend=c10d", f"--rdzv-endpoint={hosts[0].addresses[1]}:29400"),
            *(f"--rdzv-conf=is_host={int(rank == 0)}", f"--log-dir={folder}", "--max-restarts=1"),
            *map(str, [SOURCE / "tools/bench/recovery/train.py", folder / "checkpoint.pt", width]),
        ]

    return Job(
        stack, hosts, words, start, OMP_NUM_THREADS=1, TUTTI_SOCKET_IFNAME="", NCCL_SOCKET_IFNAME=""
    )
