"""Groups that run at the same time over the same links, and training layouts."""

import collections
import itertools
import json
import unittest

from commands import BUILD, CommandTest, topology
from wiring import Wiring

SPLIT_JOB = BUILD / "tests" / "synth" / "split-job"
ONE_BLOCK = {"allreduce", "broadcast", "reduce"}
ALL = "allreduce,allgather,reducescatter,alltoall,broadcast,reduce,gather,scatter"


class Teams(CommandTest):
    def build(self, source, groups, collectives, *more):
        """The rows of the groups' files."""
        self.machine = Wiring(json.loads(self.synth("topology", *source, "--json").stdout))
        words = [*source, "--groups", groups, "--collectives", collectives, *more, "-o", "out"]
        self.rows = self.synth_json("build", *words)
        return [row for row in self.rows if row["ranks"] < len(self.machine.ranks)]

    def gb_per_s_together(self, names):
        """Adds up the sends of these algorithms on the machine's links."""
        loads = collections.Counter()
        for name in names:
            file = self.read(f"out/{name}.json")
            nodes = [node["name"] for node in file["topology"]["nodes"]]
            blocks = 1 if file["collective"] in ONE_BLOCK else len(Wiring(file["topology"]).ranks)
            for step in file["steps"]:
                for send in step.get("copy", []) + step.get("reduce", []):
                    for a, b in itertools.pairwise(send[1:]):
                        loads[nodes[a], nodes[b]] += 1 / file["chunks"] / blocks
        return min(self.machine.rate(*link) / load for link, load in loads.items())

    def widest(self, rows, collective):
        rows = [row for row in rows if row["collective"] == collective]
        rows.sort(key=lambda row: row["concurrency"]["gb_per_s"])
        return list({row["topology"]: row for row in rows}.values())

    def assert_at_bound(self, rows, collective, gb_per_s):
        best = self.widest(rows, collective)
        self.assertAlmostEqual(self.gb_per_s_together(row["name"] for row in best), gb_per_s)
        for row in best:
            self.assertAlmostEqual(row["concurrency"]["gb_per_s"], gb_per_s)
            self.assertAlmostEqual(row["concurrency"]["bound_gb_per_s"], gb_per_s, delta=0.05)

    def run_job(self, hosts, size, collectives, colours):
        """By collective, the algorithm that each group ran."""
        env = {"TUTTI_ALGORITHMS": "out"}
        lines = self.execute(SPLIT_JOB, hosts, size, collectives, *colours, env=env).stdout
        ran = collections.defaultdict(dict)
        for colour, collective, name, _ in map(str.split, lines.splitlines()):
            ran[collective][int(colour)] = name
        return ran


class Small(Teams):
    def bridge(self):
        ends = [("a", "left"), ("b", "left"), ("c", "right"), ("d", "right"), ("left", "right")]
        kinds = {"left": "switch", "right": "switch"}
        return [self.write("bridge.json", topology([(*pair, 10) for pair in ends], kinds=kinds))]

    def test_only_groups_that_run_at_once_slow_each_other(self):
        alone = self.build(self.bridge(), "0,2/0,3", "allgather")
        self.assertEqual([row.get("concurrency") for row in alone], [None, None])
        self.assert_at_bound(self.build(self.bridge(), "0,2/1,3", "allgather"), "allgather", 10)
        # The file that was made alone has gone, and the index has the time under both groups.
        for group in self.read("out/index.json")["groups"]:
            if [node["name"] for node in group["members"]["nodes"]] == ["a", "c"]:
                [entry] = group["algorithms"]
                self.assertAlmostEqual(entry["round_us_per_byte"], 1 / 10e3)

    def test_groups_of_unlike_sizes_are_shaped_around_each_other(self):
        # 3/4 of one group's message and 5/8 of another's must enter the third leaf, at 25 GB/s.
        # Each at its own best, they reach 15.4.
        source = ["fat-tree:4x4", "--oversubscribe", 4]
        rows = self.build(source, "0-2,4/5-7,8/3,9-15", "allgather", "--max-chunks", 2)
        self.assert_at_bound(rows, "allgather", 25 / (3 / 4 + 5 / 8))
        self.synth("verify", "out")

    def members(self, ranks, groups):
        rows = self.build([f"switch:{ranks}"], groups, "scatter", "--root", 0, "--max-chunks", 1)
        found = collections.defaultdict(list)
        for row in rows:
            names = Wiring(self.read(row["file"])["topology"]).ranks
            kind = row["topology"].split("-")[-1].rstrip("0123456789")
            found[kind].append([int(name.removeprefix("gpu")) for name in names])
        return found

    def test_a_layout_is_numbered_as_in_megatron(self):
        found = self.members(8, "tp=2,pp=2")
        self.assertEqual(found["tp"], [[0, 1], [2, 3], [4, 5], [6, 7]])
        self.assertEqual(found["dp"], [[0, 2], [1, 3], [4, 6], [5, 7]])
        self.assertEqual(found["pp"], [[0, 4], [1, 5], [2, 6], [3, 7]])
        found = self.members(8, "TP=2, pp=2, dp=2, order=tp-pp-dp")
        self.assertEqual(found["dp"], [[0, 4], [1, 5], [2, 6], [3, 7]])

    def test_experts_fold_into_the_same_ranks(self):
        found = self.members(12, "tp=2,cp=2,ep=3")
        self.assertEqual(found["cp"][:2], [[0, 2], [1, 3]])
        self.assertEqual(found["dp"][:2], [[0, 4, 8], [1, 5, 9]])
        self.assertEqual(found["dpcp"], [[0, 2, 4, 6, 8, 10], [1, 3, 5, 7, 9, 11]])
        self.assertEqual(found["ep"], [[0, 2, 4], [1, 3, 5], [6, 8, 10], [7, 9, 11]])
        self.assertEqual(found["edp"][:2], [[0, 6], [1, 7]])
        # Only without tensor parallelism of their own do the experts fit.
        self.assertEqual(self.members(8, "tp=2,pp=2,ep=4")["ep"], [[0, 1, 2, 3], [4, 5, 6, 7]])

    def test_a_layout_that_cannot_be_is_refused(self):
        for groups, phrase in [
            ("tp=3", "does not divide the 8 ranks"),
            ("tp=2,dp=2", "2 x 1 x 2 x 1, but the topology has 8"),
            ("tp=2,ep=8,etp=2", "etp x ep x pp is 2 x 8 x 1"),
            ("tp=2,tp=4", "twice"),
            ("tp=0", "not '0'"),
            ("tpp=2", "did you mean"),
            ("tp=2,order=tp-pp", "lacks dp"),
            ("tp=2,pp=2,ep=2,etp=1,order=tp-pp-ep-dp", "put pp last"),
        ]:
            with self.subTest(groups):
                self.assert_refused(["build", "switch:8", "--groups", groups, "-o", "out"], phrase)


class DeadNic(Teams):
    SOURCE = ["nvlink4", "--hosts", "node[0-2]", "--without", "node1/nic1"]

    def test_every_group_finds_and_runs_its_part_of_one_plan(self):
        rows = self.build(self.SOURCE, "tp=4", ALL, "--root", 2)
        rails = [row for row in rows if "-dp" in row["topology"]]
        # Four groups each bring 2/3 of their message into a host, through three NICs of 25 GB/s.
        # With each on its nearest NIC, two would share one and reach 18.75.
        self.assert_at_bound(rails, "allgather", 75 / (4 * 2 / 3))
        self.assert_at_bound(rails, "broadcast", 75 / 4)
        self.synth("verify", "out")
        ran = self.run_job(3, 60000, ALL, [0, 1, 2, 3] * 3)
        self.assertEqual(len(ran), 8)
        for collective, names in ran.items():
            for colour in range(4):
                self.assertIn(f"-dp{colour}-{collective}-", names[colour])
        names = self.run_job(3, 6 << 20, "allgather", [0, 1, 2, 3] * 3)["allgather"].values()
        self.assertGreater(self.gb_per_s_together(names), 27)

    def test_sums_that_follow_a_tree_spread_over_the_nics_too(self):
        rows = self.build(self.SOURCE, "rail", "reducescatter", "--invariant")
        self.assertTrue(all("summation_tree" in self.read(row["file"]) for row in rows))
        self.assert_at_bound(rows, "reducescatter", 75 / (4 * 2 / 3))


if __name__ == "__main__":
    unittest.main()
