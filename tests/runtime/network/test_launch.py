"""Jobs started by hand, or as torchrun and srun start them, on one host and across several."""

import os
import re
import signal
import socket
import time
import unittest
from pathlib import Path

from commands import topology
from hosts import isolate, make_hosts
from launching import CONTAINER, ENDLESS, ONCE, PORT, LaunchTest


class OneHost(LaunchTest):
    def test_four_variables_suffice_and_the_port_can_be_used_again(self):
        for address in "localhost", "::1":
            ranks = [self.rank(number, 3, MASTER_ADDR=address) for number in (2, 1, 0)]
            self.assertEqual(self.assert_ran(ranks[::-1], "shm")["ranks"], 3)

    def test_a_store_on_the_port_hears_nothing(self):
        store = self.enterContext(socket.create_server(("127.0.0.1", PORT)))
        store.setblocking(False)
        agent = {"TORCHELASTIC_USE_AGENT_STORE": "True", "TORCHELASTIC_RUN_ID": "none"}
        self.assert_ran([self.rank(number, 2, **agent) for number in range(2)], "shm")
        self.assert_ran(
            [self.rank(number, 2, TUTTI_TOKEN="a", **agent) for number in range(2)], "shm"
        )
        self.assertRaises(BlockingIOError, store.accept)
        self.assert_ran([self.rank(number, 2, TUTTI_TOKEN="a") for number in range(2)], "shm")
        with store.accept()[0] as caller:
            self.assertEqual(caller.recv(1), b"")

    def test_srun(self):
        step = {"SLURM_NTASKS": 2, "SLURM_JOB_ID": 7, "SLURM_STEP_NODELIST": "localhost,n[1-3]"}
        self.assert_ran([self.start({**step, "SLURM_PROCID": task}) for task in range(2)], "shm")

    def await_meeting(self):
        """Until a rank 0 listens on a local socket."""
        while "@tutti-" not in Path("/proc/net/unix").read_text():
            time.sleep(0.01)

    def test_torchrun_on_one_host_never_listens_on_the_network(self):
        job = {"LOCAL_WORLD_SIZE": 2, "MASTER_ADDR": "head.invalid", "TUTTI_TRANSPORT": "tcp"}
        first = self.rank(0, 2, **job)
        self.await_meeting()
        self.assertEqual(self.listeners(), ["127.0.0.1"])
        self.assert_ran([first, self.rank(1, 2, **job)], "tcp")
        self.assertEqual(list(self.folder.iterdir()), [])

    def test_a_job_that_nothing_tells_apart_is_refused(self):
        for job in (
            {"RANK": 0, "WORLD_SIZE": 2},
            {"RANK": 0, "WORLD_SIZE": 2, "LOCAL_WORLD_SIZE": 2},
            {"PMI_RANK": 0, "PMI_SIZE": 2, "MPI_LOCALNRANKS": 2},
        ):
            self.assert_failed([self.start(job)], "set MASTER_ADDR", code=2)

    def test_jobs_that_share_only_a_token_never_join_each_other(self):
        def task(number, step):
            job = {"SLURM_NTASKS": 2, "SLURM_JOB_ID": 7, "SLURM_NNODES": 1, "TUTTI_TOKEN": "same"}
            return self.start({**job, "SLURM_PROCID": number, "SLURM_STEP_ID": step})

        first, second = task(0, 0), task(1, 1)
        self.await_meeting()
        self.assert_ran([task(0, 1), second], "shm")
        self.assertIsNone(first.poll())
        self.assert_ran([first, task(1, 0)], "shm")

    def test_two_jobs_with_one_address_both_fail(self):
        first = self.rank(0, 3)
        self.await_meeting()
        self.assert_failed([self.rank(0, 3), first], "do two jobs have the same MASTER_PORT?")

    def test_rank_0_says_when_another_job_has_its_port(self):
        other = self.rank(0, 2, TUTTI_TOKEN="theirs")
        self.connect(PORT)
        ours = [self.rank(number, 2, TUTTI_TOKEN="ours") for number in range(2)]
        self.assertIn("another Tutti job listens at 127.0.0.1:29500", ours[0].stderr.readline())
        self.assert_ran(ours, "shm")
        self.assert_ran([other, self.rank(1, 2, TUTTI_TOKEN="theirs")], "shm")

    def test_a_job_that_is_stopped_as_a_whole_does_not_time_out(self):
        """One job is stopped during its bootstrap, and one while a rank waits in a call."""
        meeting = self.rank(0, 2, TUTTI_TIMEOUT=4)
        self.await_meeting()
        meeting.send_signal(signal.SIGSTOP)
        calls = [*ONCE, "-e", "256K", "-n", "300", "--algorithm", "ring"]
        running = [self.rank(n, 2, calls, TUTTI_TIMEOUT=4, MASTER_PORT=PORT + 9) for n in (0, 1)]
        os.read(running[0].stdout.fileno(), 1)
        for rank in running:
            rank.send_signal(signal.SIGSTOP)
            time.sleep(0.3)
        time.sleep(4)
        for rank in meeting, *reversed(running):
            rank.send_signal(signal.SIGCONT)
            time.sleep(0.1)
        self.assert_ran([meeting, self.rank(1, 2)], "shm")
        for rank in running:
            self.assertEqual((rank.communicate(timeout=200)[1], rank.returncode), ("", 0))

    def test_strangers_neither_join_nor_disturb(self):
        first = self.rank(0, 2, TUTTI_TOKEN="ours")
        for words in b"", b"GET / HTTP/1.1\r\n\r\n", bytes(176), b"\xff" * 4096:
            self.connect(PORT).sendall(words)
        stranger = self.rank(1, 2, TUTTI_TOKEN="theirs", TUTTI_TIMEOUT=2)
        self.assert_failed([stranger], "another token")
        self.assert_ran([first, self.rank(1, 2, TUTTI_TOKEN="ours")], "shm")

    def test_garbage_on_every_port_of_a_running_job(self):
        ranks = [self.rank(number, 2, ENDLESS, TUTTI_TRANSPORT="tcp") for number in range(2)]
        ranks[0].stdout.readline()
        table = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        ports = [int(row[1].split(":")[1], 16) for row in table if row[3] == "0A"]
        self.assertEqual(len(ports), 2)
        for port in ports:
            self.connect(port)
            stray = self.connect(port)
            stray.sendall(b"\xff" * 176)
            self.assertEqual(len(stray.makefile("rb").read()), 40)
        ranks[1].kill()
        self.assert_failed(ranks[:1], "rank 1", "died")

    def test_a_rank_that_never_comes_is_named(self):
        self.assert_failed([self.rank(number, 3, TUTTI_TIMEOUT=3) for number in (0, 2)], "rank 1")
        self.assert_failed([self.rank(1, 2, TUTTI_TIMEOUT=0.2)], "rank 0", f"127.0.0.1:{PORT}")

    def test_sizes_that_differ(self):
        self.assert_failed([self.rank(0, 2), self.rank(1, 3)], "size of the job")

    def test_folders_that_differ_are_caught_at_creation(self):
        for name, rate in ("a", 10), ("b", 20):
            machine = self.write("m.json", topology([("gpu0", "gpu1", rate)]))
            self.synth("build", machine, "--collectives", "allgather", "-o", name)
        for paths, phrases in (
            (["a", "b"], ["predicts 20 GB/s", "on rank 0", "but 40 GB/s", "on rank 1"]),
            (["", "a"], ["rank 1 has '", f"in {self.folder}/a/", "and rank 0 has not"]),
        ):
            ranks = [
                self.rank(number, 2, TUTTI_ALGORITHMS=path and self.folder / path)
                for number, path in enumerate(paths)
            ]
            self.assert_failed(ranks, "ranks disagree on the algorithm files", *phrases)

    def test_nccls_files_count_after_the_environment(self):
        def refused(**variables):
            errors = self.rank(0, 1, **variables).communicate(timeout=200)[1]
            return re.findall("IFNAME: '(.*)' matches no|: (line .): ignored", errors)

        lines = ["# NCCL_SOCKET_IFNAME=a", "NCCL_SOCKET_IFNAME==b \t", "NCCL_SOCKET_IFNAME=c"]
        self.write(".nccl.conf", "\ufeff" + "\r\n".join(lines))
        other = self.folder / self.write("other", "export NCCL_SOCKET_IFNAME=d\n")
        self.assertEqual(refused(), [("=b", "")])
        self.assertEqual(refused(NCCL_SOCKET_IFNAME="e"), [("e", "")])
        self.assertEqual(refused(NCCL_SOCKET_IFNAME=""), [])
        self.assertEqual(refused(NCCL_CONF_FILE=other), [("", "line 1")])

    def test_a_full_dev_shm_raises_no_signal(self):
        script = 'mount -t tmpfs -o size=4k none /dev/shm; cat /dev/zero >/dev/shm/all; exec "$@"'
        command = ["unshare", "--mount", "sh", "-c", script, "-", *ONCE, "--ranks", 2]
        self.assert_ran([self.start({}, command)], "shm")

    def test_kill_leaves_no_shared_memory(self):
        private = ["unshare", "--mount", "sh", "-c"]
        script = 'mount -t tmpfs none /dev/shm && timeout -s KILL 0.5 "$@"; ls -A /dev/shm >&2'
        done = self.execute(*private, script, "-", *ENDLESS, "--ranks", 3)
        self.assertEqual(done.stderr.replace("Killed", "").strip(), "")


class SeveralHosts(LaunchTest):
    def across(self, hosts, command=ONCE, **variables):
        variables = {"MASTER_ADDR": hosts[0].address, **variables}
        return [
            self.rank(number, len(hosts), command, [*host.prefix, *CONTAINER], **variables)
            for number, host in enumerate(hosts)
        ]

    def test_ranks_that_share_a_kernel_but_no_memory(self):
        hosts = make_hosts(self, 3)
        self.assert_ran(self.across(hosts), "tcp")
        self.assert_ran(self.across(hosts, MASTER_ADDR=hosts[0].address6), "tcp")

    def test_the_interface_is_nccls_unless_ours_is_set(self):
        hosts = make_hosts(self, 2)
        self.assert_ran(self.across(hosts, NCCL_SOCKET_IFNAME="^lo"), "tcp")
        self.assert_ran(
            self.across(hosts, NCCL_SOCKET_IFNAME="ib", TUTTI_SOCKET_IFNAME="eth"), "tcp"
        )
        self.assert_failed(self.across(hosts, NCCL_SOCKET_IFNAME="docker"), "172.17.0.1")

    def test_a_source_address(self):
        hosts = make_hosts(self, 2)
        hosts[1].ip("address add 10.9.0.77/24 dev eth0")
        master = {"MASTER_ADDR": hosts[0].address, "TUTTI_TRANSPORT": "tcp"}
        first = self.rank(0, 2, ENDLESS, hosts[0].prefix, **master)
        self.rank(1, 2, ENDLESS, hosts[1].prefix, TUTTI_SOCKET_ADDRESS="10.9.0.77", **master)
        first.stdout.readline()
        sockets = self.execute(*hosts[0].prefix, "ss", "-tnH", "state", "established").stdout
        peers = {line.split()[-1].split(":")[0] for line in sockets.splitlines()}
        self.assertEqual(peers, {"10.9.0.77"})

    def test_a_link_that_goes_down(self):
        hosts = make_hosts(self, 4)
        ranks = self.across(hosts, ENDLESS, TUTTI_TIMEOUT=4)
        ranks[0].stdout.readline()
        hosts[1].unplug()
        self.assert_failed(ranks[:1] + ranks[2:], "rank 1")
        self.assert_failed(ranks[1:2])

    def test_an_outsider_who_knows_the_variables_cannot_join(self):
        hosts = make_hosts(self, 2)
        master = {"MASTER_ADDR": hosts[0].address, "TUTTI_TRANSPORT": "tcp"}
        first = self.rank(0, 2, ONCE, hosts[0].prefix, **master)
        outsider = self.rank(1, 2, ONCE, hosts[1].prefix, HOME=self.folder / "other", **master)
        self.assert_failed([outsider], "another token in ~/.config/tutti/token", code=2)
        token = self.folder / ".config/tutti/token"
        self.assertEqual(token.stat().st_mode & 0o777, 0o600)
        second = self.rank(1, 2, ONCE, hosts[1].prefix, **master)
        self.assert_ran([first, second], "tcp")
        token.chmod(0o644)
        self.assert_failed(self.across(hosts), "other users can read it", code=2)

    def test_ranks_that_prove_to_be_on_one_host_leave_the_network(self):
        (host,) = make_hosts(self, 1)
        job = {"MASTER_ADDR": host.address, "NCCL_SOCKET_IFNAME": "eth0", "TUTTI_TRANSPORT": "tcp"}
        ranks = [self.rank(number, 2, ENDLESS, host.prefix, **job) for number in range(2)]
        ranks[0].stdout.readline()
        self.assertEqual(set(self.listeners(*host.prefix)), {"127.0.0.1"})

    def test_torchrun_whose_first_host_calls_itself_localhost(self):
        near, far = make_hosts(self, 2)
        job = {"LOCAL_WORLD_SIZE": 1, "TUTTI_TRANSPORT": "tcp"}
        first = self.rank(0, 2, ONCE, near.prefix, MASTER_ADDR="localhost", **job)
        second = self.rank(1, 2, ONCE, far.prefix, MASTER_ADDR=near.address, **job)
        self.assert_ran([first, second], "tcp")


if __name__ == "__main__":
    isolate()
    unittest.main()
