"""Discovery in jobs on the emulated driver, with written sysfs trees and a stand-in NVML."""

import unittest

import hosts
import machines
from commands import BUILD
from members import MEMBER, MembersTest

PERF = BUILD / "tools" / "tutti-perf"
QUICK = {"TUTTI_CUDA_SELF_CHECK": "never", "TUTTI_CUDA_STAGING_BYTES": "16M"}


class GpusTest(MembersTest):
    def run_job(self, env, devices=None, **variables):
        devices = devices or range(int(env["EMULATED_GPUS"]))
        commands = [[MEMBER, "cuda", device] for device in devices]
        return self.start(commands, variables=lambda _: env | QUICK | variables)

    def test_each_machine_is_found_as_local_finds_it_and_sums_right(self):
        for make in (
            machines.cube_mesh,
            machines.nvswitch_host,
            machines.bridged_pairs,
            machines.pcie_box,
        ):
            env = make(self.folder / make.__name__).environment() | QUICK
            words = ["--device", "cuda", "--ranks", env["EMULATED_GPUS"], "-b", "1M", "-e", "1M"]
            env |= {"TUTTI_TOPOLOGY_DUMP": "found.json", "XDG_CACHE_HOME": str(self.folder)}
            (row,) = self.json_lines(PERF, "allreduce", *words, "-n", 1, "-w", 0, env=env)
            self.assertEqual(row["wrong"], 0)
            facts = [
                [
                    (
                        box.nodes[gpu] | {"host": ""},
                        {n: box.rate(gpu, n) for n in box.neighbours(gpu, "nvlink")},
                        [box.rate(gpu, n) for n in box.neighbours(gpu, "pcie")],
                    )
                    for gpu in box.ranks
                ]
                + [box.cpu_groups(), box.of_kind("relay")]
                for box in (self.open("found.json"), self.open("local", env=env))
            ]
            self.assertEqual(*facts, make.__name__)

    def test_visible_devices_splits_and_links_that_go_down(self):
        machine = machines.cube_mesh(self.folder)
        box = self.run_job(machine.environment(visible=[6, 2, 3, 7]))
        self.assertEqual(box.ranks, ["gpu6", "gpu2", "gpu3", "gpu7"])
        self.assertEqual(box.direct("nvlink"), {(2, 3): 50, (2, 6): 25, (3, 7): 25, (6, 7): 50})
        self.do("again")
        calls = (self.folder / "calls").read_text().split()
        self.assertEqual(sorted(calls), ["init"] * 4 + ["links"] * 4)

        links = machine.gpus[2]["links"]
        links[links.index(machine.gpus[3]["address"])] = "off"
        machine.environment()
        box = self.do("shrink 3", [0, 1, 2])
        self.assertEqual(box.direct("nvlink"), {(2, 3): 25, (2, 6): 25})
        self.tell(lambda rank: f"split {min(rank, 1)} {-rank}", [0, 1, 2])
        self.assertEqual(self.agreed(self.ranks[1:3]).ranks, ["gpu3", "gpu2"])
        self.assertIsNone(self.agreed(self.ranks[:1]))
        self.assertEqual(self.finish(), "")

    def test_the_peer_access_that_the_driver_gives_counts(self):
        env = machines.nvswitch_host(self.folder).environment(visible=[0, 1])
        box = self.run_job(env, TUTTI_P2P_DISABLE=1)
        self.assertNotIn("nvswitch", box.nodes)
        self.assertEqual(len(box.of_kind("relay")), 2)

    def test_the_self_check_runs_a_synthesized_sum_only_where_there_are_relays(self):
        words = ["broadcast", "--device", "cuda", "--ranks", 2, "-b", 8, "-e", 8, "-n", 1, "-w", 0]
        for make, sums in ((machines.pcie_box, 1), (machines.nvswitch_host, 0)):
            folder = self.folder / make.__name__
            env = make(folder).environment(visible=[0, 1]) | QUICK
            env |= {"TUTTI_CUDA_SELF_CHECK": "always", "XDG_CACHE_HOME": str(folder)}
            self.execute(PERF, *words, env=env)
            searches = {path.name for path in folder.glob("tutti/algorithms/*")} - {"lock"}
            self.assertEqual(len(searches), 1 + sums, "one is the broadcast's")

    def test_ranks_that_share_a_gpu_know_nothing(self):
        self.assertIsNone(self.run_job(machines.cube_mesh(self.folder).environment(), [0, 0, 1]))
        self.assertEqual(self.finish(), "")

    def test_without_nvml_it_says_so_once_and_goes_on(self):
        env = machines.nvswitch_host(self.folder).environment(visible=[0, 5])
        (self.folder / "nvml").unlink()
        self.run_job(env)
        box = self.do("again")
        self.assertEqual(([box.rate(gpu, "nvswitch") for gpu in box.ranks]), [200, 200])
        self.assertRegex(
            self.finish(), r"\Atutti: warning: the NVLinks .* NVML does not start.*\n\Z"
        )

    def test_with_neither_nvml_nor_sysfs_it_says_that_nothing_is_known(self):
        env = machines.cube_mesh(self.folder / "tree").environment(visible=[0, 1])
        self.assertIsNone(self.run_job(env, TUTTI_TEST_SYSTEM_ROOT=self.folder))
        self.do("again")
        self.assertRegex(self.finish(), r"\Atutti: warning: the wiring is unknown: sysfs .*\n\Z")

    def test_two_hosts_over_tcp_stage_through_their_memory(self):
        pair = hosts.make_hosts(self, 2)
        env = machines.nvswitch_host(self.folder).environment(visible=[0, 5]) | QUICK
        commands = [[*pair[rank // 2].prefix, MEMBER, "cuda", rank % 2] for rank in range(4)]
        box = self.start(commands, "10.9.0.1", lambda rank: env | {"TUTTI_HOST": "ab"[rank // 2]})
        self.assertEqual(box.ranks, ["a/gpu0", "a/gpu5", "b/gpu0", "b/gpu5"])
        self.assertEqual(
            (box.rate("a/nic0", "b/nic0"), box.rate("b/gpu5", "b/nvswitch")), (1.25, 200)
        )
        self.assertEqual(len(box.of_kind("relay")), 4)


if __name__ == "__main__":
    hosts.isolate()
    unittest.main()
