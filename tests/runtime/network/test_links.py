"""Hosts with two NICs: which of them the data takes, and what happens when one of them dies."""

import contextlib
import signal
import subprocess
import sys
import time
import unittest

from commands import CommandTest
from hosts import ip, isolate
from rails import RAILS, RailHost, host_topology, make_rail_hosts, start_workers

BYTES = 1 << 20
MBIT_PER_S = 200
# Sends as fast as it can for a time, to the discard port of one of the test's own hosts.
FLOOD = """
import socket, sys, time
flood, end = socket.socket(type=socket.SOCK_DGRAM), time.monotonic() + 2
while time.monotonic() < end:
    for _ in range(10):
        flood.sendto(bytes(1000), (sys.argv[1], 9))
    time.sleep(0.002)
"""


class LinksTest(CommandTest):
    def start(self, count, *arguments, one_subnet=False, **variables):
        self.stack = self.enterContext(contextlib.ExitStack())
        self.hosts = make_rail_hosts(self.stack, count, MBIT_PER_S, one_subnet)
        return self.restart(*arguments, **variables)

    def restart(self, *arguments, **variables):
        self.job = start_workers(self.stack, self.hosts, *(arguments or [BYTES]), **variables)
        self.job.await_calls(2)
        return self.job

    def shares(self):
        """By host, NIC and direction: its part of what the host moves during some calls."""
        before = [host.traffic() for host in self.hosts]
        self.job.await_calls(4, time.monotonic())
        found = []
        for host, old in zip(self.hosts, before, strict=True):
            new = host.traffic()
            moved = [[new[rail][way] - old[rail][way] for way in (0, 1)] for rail in RAILS]
            found.append(
                [[nic[way] / (moved[0][way] + moved[1][way]) for way in (0, 1)] for nic in moved]
            )
        return found

    def assert_both_nics_carry(self, hosts):
        shares = self.shares()
        for host in hosts:
            self.assertGreater(min(min(nic) for nic in shares[host]), 0.15, shares)

    def break_link(self, how, host, rail, **options):
        """Returns each rank's only failure, after which the job went on."""
        job = self.start(4, **options)
        how(self.hosts[host], rail)
        job.await_calls(2, job.await_failure()["at"])
        # The other hosts have not given up the rail.
        self.assertGreater(sum(shares[rail][0] for shares in self.shares()), 0.3)
        job.finish()
        self.assertEqual([len(job.failures(rank)) for rank in range(4)], [1] * 4)
        self.assertEqual({call["ranks"] for call in job.calls(0)}, {4})
        return [job.failures(rank)[0] for rank in range(4)]

    def files(self, *flags):
        """Algorithms for hosts that are one rank with these two NICs."""
        self.write("host.json", host_topology(MBIT_PER_S))
        machine = ["host.json", "--hosts", 2, "--network", "rail", *flags]
        self.synth("solve", *machine, "allreduce", "--goal", "bandwidth", "-o", "allreduce.json")
        return {"TUTTI_ALGORITHM": self.folder / "allreduce.json", "TUTTI_TOPOLOGY": "none"}


class Routes(LinksTest):
    def test_data_takes_the_nics_of_its_routes(self):
        self.start(2, **self.files())
        self.assert_both_nics_carry([0, 1])
        self.job.finish()

    def test_and_no_other_where_both_share_a_subnet(self):
        self.start(2, one_subnet=True, **self.files("--nics", "eth1"))
        for host in self.shares():
            self.assertGreater(min(host[1]), 0.99)
        self.job.finish()

    def test_a_file_still_runs_once_its_nic_is_down(self):
        files = self.files()
        self.start(2, **files).finish()
        self.hosts[1].unplug(1)
        self.restart(**files).finish()
        self.assertEqual(self.job.failures(0), [])

    def test_a_job_has_some_hosts_of_a_cluster(self):
        self.write("host.json", host_topology(MBIT_PER_S))
        self.write(
            "topology.conf",
            "SwitchName=r0 Nodes=big[1-500],node[0-1]\n" "SwitchName=r1 Nodes=big[1-500],node[0-1]",
        )
        machines = f"--machine node[0-1]={self.folder}/host.json --machine dgx-h100"
        self.start(
            2,
            TUTTI_TOPOLOGY=f"{self.folder}/topology.conf {machines}",
            TUTTI_TOPOLOGY_DUMP=self.folder / "dump.json",
        )
        names = [node["name"] for node in self.read("dump.json")["nodes"]]
        self.assertEqual(
            [name for name in names if "/eth" not in name], ["node0/cpu", "node1/cpu", "r0", "r1"]
        )
        self.assert_both_nics_carry([0, 1])
        self.job.finish()


class SilentLink(LinksTest):
    def test_packets_vanish(self):
        for failure in self.break_link(RailHost.cut_off, 1, 0):
            self.assertEqual(failure["fault"], "path")
            self.assertIn([1, "node1", "eth0"], failure["ends"])
            self.assertEqual([end[2] for end in failure["ends"]], ["eth0"] * 2)


class DeadLinks(LinksTest):
    def assert_link(self, failures, host, rail):
        for rank, failure in enumerate(failures):
            self.assertEqual(failure["fault"], "link")
            self.assertEqual(failure["ends"][0], [host, f"node{host}", f"eth{rail}"])
            self.assertIn(f"the link of eth{rail} of rank {host}", self.job.errors(rank))

    def test_the_control_planes_own_link_is_unplugged(self):
        self.assert_link(self.break_link(RailHost.unplug, 0, 0), 0, 0)

    def test_a_nic_is_switched_off(self):
        self.assert_link(self.break_link(RailHost.switch_off, 2, 0), 2, 0)

    def test_one_of_two_nics_in_a_subnet_is_unplugged(self):
        self.assert_link(self.break_link(RailHost.unplug, 1, 0, one_subnet=True), 1, 0)

    def test_a_dead_rank_is_not_taken_for_a_link(self):
        job = self.start(3)
        job.processes[1].kill()
        failure = job.await_failure()
        self.assertEqual((failure["fault"], failure["ends"][0]), ("rank", [1, "node1", ""]))
        self.assertEqual(job.await_calls(2, failure["at"])[-1]["ranks"], 2)
        job.finish([0, 2])

    def test_messages_take_another_link_without_a_failure(self):
        """The data is on the second NICs, and each call splits the communicator."""
        self.write("host.json", host_topology(MBIT_PER_S))
        machine = f"{self.folder}/host.json --hosts 2 --nics eth1"
        job = self.start(2, 1 << 16, "split", TUTTI_TOPOLOGY=machine)
        for _ in range(2):
            self.hosts[1].cut_off(0)
            job.await_calls(3, time.monotonic())
            ip(f"link set {self.hosts[1].ports[0]} master rail0")
            job.await_calls(3, time.monotonic() + 0.4)
        job.finish()
        self.assertEqual(job.failures(0) + job.failures(1), [])


class LiveLinks(LinksTest):
    def assert_undisturbed(self):
        self.job.await_calls(1, time.monotonic())
        self.job.finish()
        self.assertEqual([self.job.errors(rank) for rank in range(2)], ["", ""])

    def test_a_congested_link_is_not_dead(self):
        """The switch's port gets ten times what it can carry, and drops small packets too."""
        self.start(2)
        port = self.hosts[1].ports[1]
        qdisc = ["tc", "qdisc", "replace", "dev", port]
        self.execute(*qdisc, *"root handle 1: tbf rate 4mbit burst 10k latency 1s".split())
        self.execute(*qdisc, *"parent 1:1 pfifo limit 20".split())
        flood = [sys.executable, "-S", "-c", FLOOD, self.hosts[1].addresses[1]]
        subprocess.run([*self.hosts[0].prefix, *flood], check=True)
        self.execute("tc", "qdisc", "del", "dev", port, "root")
        self.assert_undisturbed()

    def test_a_stopped_rank_is_not_a_dead_link(self):
        self.start(2, 8 * BYTES)
        self.job.processes[1].send_signal(signal.SIGSTOP)
        time.sleep(1.5)
        self.job.processes[1].send_signal(signal.SIGCONT)
        self.assert_undisturbed()

    def outlast_a_dead_link(self, **variables):
        self.start(2, **variables)
        self.hosts[1].cut_off(0)
        time.sleep(1.2)
        ip(f"link set {self.hosts[1].ports[0]} master rail0")
        self.assert_undisturbed()

    def test_a_job_waits_for_its_only_link(self):
        self.outlast_a_dead_link(TUTTI_SOCKET_IFNAME="eth0")

    def test_or_where_the_user_says_so(self):
        self.outlast_a_dead_link(TUTTI_LINK_TIMEOUT=0)


if __name__ == "__main__":
    isolate()
    unittest.main()
