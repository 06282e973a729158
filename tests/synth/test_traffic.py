"""Lists of blocks in each command: alltoallv and custom collectives."""

import random
import unittest
from fractions import Fraction
from xml.etree import ElementTree

from block_lists import check, collective, named
from commands import CommandTest, topology
from test_convert import sketch

MIXED = collective((3000, [0, 1], [2, 3]), (1001, 3, "all"), (7, 2, 0), name="<mixed>")


class Solve(CommandTest):
    def solve(self, machine, blocks, *words, **options):
        words = [*machine.split(), self.write("list.json", blocks), *words, "-o", "a.json"]
        return self.synth_json("solve", *words, **options)[0]

    def test_a_skewed_matrix_comes_near_its_bound(self):
        draw = random.Random(1)
        rows = [[int(1e5 * draw.lognormvariate(0, 2)) for _ in range(16)] for _ in range(16)]
        self.write("m.csv", "\n".join(",".join(map(str, row)) for row in rows))
        for machine in ("dgx-a100 --hosts 2", "torus:4x4"):
            words = [*machine.split(), "alltoallv", "--matrix", "m.csv", "-o", "a.json"]
            found = self.synth_json("solve", *words)[0]
            self.assertLess(found["gap"], 0.02)
            self.assertEqual(check(self.read("a.json")), Fraction(found["pipelined"]))
            self.assertEqual(self.read("a.json")["version"], 2)
            self.assertEqual(found["bytes"], max(map(sum, [*rows, *zip(*rows, strict=True)])))

    def test_one_large_block_takes_every_nic(self):
        found = self.solve("dgx-a100 --hosts 2", collective(("1G", 0, 8)), "--latency-us", 0)
        self.assertEqual(found["steps"], 3)
        self.assertAlmostEqual(found["time_us"] * 8 * 25e3 / 2**30, 1, delta=0.02)

    def test_a_build_leaves_a_list_in_its_folder_alone(self):
        self.solve("ring:4", collective((9, 0, 2), name="custom"))
        found = self.read("a.json")
        self.synth("build", "ring:4", "--collectives", "allgather", "-o", "folder")
        path = f"folder/{found['name']}.json"
        self.write(path, found)
        self.synth("build", "ring:4", "--collectives", "allgather", "-o", "folder")
        self.assertEqual(self.read(path), found)
        self.assertNotIn(found["name"], str(self.read("folder/index.json")))

    def test_loads_count_every_byte(self):
        found = self.solve("line:2", collective((1000003, 0, 1), (1, 0, 1), (17, 0, 1)))
        self.assertEqual((found["pipelined"], found["gap"]), ("1000021/1000003", 0))
        blocks = collective((10**9 + 7, 0, 1), (10**9 + 6, 0, 1), (1, 0, 1))
        for extra, code in ((0, 0), (1, 1)):
            blocks["blocks"][2]["bytes"] += extra
            self.solve("line:2", blocks, "--chunks", 1, "--steps", 1, "--rounds", 2, code=code)

    def test_a_block_keeps_to_its_carriers(self):
        self.assertEqual(self.solve("full:4", collective((9, 0, 1)))["pipelined"], "1/3")
        self.assertEqual(self.solve("full:4", collective((9, 0, 1, [2])))["bound"], "1/2")
        self.assertEqual(self.solve("full:4", collective((9, 0, 1, [])))["bound"], "1")
        self.solve("full:4", collective((9, 0, 1, [2])))
        document = self.read("a.json")
        document["collective"]["blocks"][0]["through"] = 3
        words = ["verify", self.write("b.json", document)]
        self.assert_refused(words, "may not go through rank 2", code=1)
        words = ["solve", "line:3", self.write("list.json", collective((9, 0, 2, [])))]
        self.assert_refused(words, "rank 2", "unreachable", "block 0")

    def test_sums_use_aggregators_and_take_turns_in_relays(self):
        found = self.solve("switch:6 --aggregators all", collective((8, [0, 1, 2], [1, 2, 5])))
        self.assertEqual((found["pipelined"], found["gap"]), ("1", 0))
        star = self.write(
            "star.json", topology([(g, "m", 25) for g in "abcd"], kinds={"m": "relay"})
        )
        found = self.solve(star, collective((8, [0, 1, 2], 3)))
        self.assertEqual(check(self.read("a.json")), 1)
        self.assertLess(self.solve("pcie8 --no-p2p", named("reducescatter", 8))["gap"], 0.02)

    def test_blocks_that_stay_where_they_are_need_no_steps(self):
        self.assertEqual(self.solve("ring:4", collective((5, 1, 1)))["steps"], 0)
        self.synth("pareto", "ring:4", "list.json", "-o", "frontier")

    def test_a_false_bound_is_caught(self):
        self.solve("ring:4", MIXED)
        for key, change, phrase in (
            ("cost_bound", {"cost": "9"}, "bound on cost"),
            ("cost_bound", {"witness": "spanning", "link_prices": [[0, 1, 1]]}, "proves nothing"),
            ("step_bound", {"steps": 3}, "bound on steps"),
        ):
            document = self.read("a.json")
            document["claims"][key] |= change
            self.assert_refused(["verify", self.write("b.json", document)], phrase, code=1)

    def test_instances_and_their_certificates(self):
        for engine in ("z3", "glpk", "auto"):
            limits = ["--chunks", 2, "--steps", 2, "--rounds", 4, "--engine", engine]
            self.solve("ring:4", MIXED, *limits)
            check(self.read("a.json"))
        self.solve("ring:4", collective((5, 0, 2), (4, 1, 3)), "--chunks", 9, "--steps", 3, code=1)
        self.assertEqual(self.synth_json("verify", "a.json")[0]["by"], "cost")
        self.write("b.json", self.read("a.json") | {"rounds": 20})
        self.assert_refused(["verify", "b.json"], "allows", code=1)

    def test_the_frontier_is_that_of_the_named_collective(self):
        self.write("list.json", named("allgather", 4))
        limits = ["--max-chunks", 4, "--max-steps", 4]
        frontiers = [
            self.synth_json("pareto", "ring:4", name, *limits, "-o", name[:4])
            for name in ("allgather", "list.json")
        ]
        points = [
            [(p["chunks"], p["steps"], p["rounds"], p["proved"]) for p in f] for f in frontiers
        ]
        self.assertEqual(points[0], points[1])
        self.assertIn("custom of 4 blocks", self.synth("show", "list", "--svg", "-").stdout)

    def test_pictures(self):
        self.solve("ring:4", MIXED)
        text = self.synth("show", "a.json").stdout
        self.assertIn("block 0: 3000 bytes summed from 0-1 to 2-3", text)
        self.assertRegex(text, r"bytes at 25 GB/s, 100% busy")
        page = self.synth("show", "a.json", "--html", "-").stdout
        self.assertIn("<title>2 to 0: 7 bytes</title>", page)
        self.assertNotIn("<mixed>", page)
        self.assertNotIn("NCCL", self.synth("show", "a.json", "--svg", "-").stdout)

    def test_what_knows_only_the_named_collectives_refuses(self):
        self.solve("ring:4", MIXED)
        for words in (
            "export a.json --to msccl-xml -o x",
            "export a.json --to nccl-graph -o x",
            "compare ring:4 list.json",
            "solve ring:4 list.json --engine ring",
            "solve ring:4 list.json --invariant",
            "solve ring:4 list.json --engine local --chunks 1 --steps 2",
        ):
            with self.subTest(words):
                self.assert_refused(words.split(), "only the eight named collectives")
        self.assert_refused("solve ring:4 list.json --engine packing".split(), "does not build")
        self.assert_refused("solve ring:4 alltoallv".split(), "needs --matrix")
        self.assert_refused("solve ring:4 alltoall --matrix m.csv".split(), "alltoallv")
        self.write("b.json", self.read("a.json") | {"version": 1})
        self.assert_refused(["verify", "b.json"], "needs version 2")

    def test_bad_lists(self):
        for blocks, *phrases in (
            (collective((0, 0, 1)), "blocks[0]", "0 bytes"),
            (collective((1, 0, 1), (1.5, 0, 1)), "blocks[1]", "whole number"),
            (collective((1, 0, 4)), "receiver 4 is out of range"),
            (collective((1, [1, 1], 0)), "contributor 1 is listed twice"),
            (collective((1, [], 0)), "needs a contributor"),
            (collective((1, "gpu0", 0)), "'from' must be a rank"),
            (collective((1, 0)), "'to' is missing"),
            (collective(), "nothing to send"),
            (collective((1, 0, 1), ranks=8), "for 8 ranks"),
        ):
            self.assert_refused(["solve", "ring:4", self.write("list.json", blocks)], *phrases)


class Import(CommandTest):
    def words(self, gpus, chunks=2, **attributes):
        algo = sketch("custom", chunks, gpus, **attributes)
        for gpu in algo:
            gpu.attrib |= {"i_chunks": str(chunks), "o_chunks": str(chunks)}
        return ["import", self.write("a.xml", ElementTree.tostring(algo)), "-o", "a.json"]

    def blocks(self, *gpus, **attributes):
        self.synth(*self.words(gpus, **attributes))
        check(document := self.read("a.json"))
        return [(b["bytes"] >> 16, b["from"], b["to"]) for b in document["collective"]["blocks"]]

    def test_each_rank_to_the_next(self):
        middle = [">2: s i0; s i1", "<0: r o0; r o1"]
        found = self.blocks([">1: s i0; s i1"], middle, ["<1: r o0; r o1"], inplace=1)
        self.assertEqual(found, [(2, 0, 1), (2, 1, 2)])

    def test_a_sum_over_some_ranks_whose_name_suggests_another_collective(self):
        gpus = [">1: s i0"], [">2 <0: rrcs i0 o0"], ["<1: r o0"]
        self.assertEqual(self.blocks(*gpus, name="reduce-gather"), [(1, [0, 1], [1, 2])])

    def test_results_in_the_input_buffer(self):
        self.assertEqual(self.blocks([">1: s i0"], ["<0: rrc i0 i0"], inplace=1), [(1, "all", 1)])

    def test_a_change_of_order_is_noted(self):
        done = self.synth(*self.words([[">1: s i0; s i1"], ["<0: r o1; r o0"]]))
        self.assertIn("not where the XML has them", done.stderr)

    def test_what_is_wrong_or_no_list_is_refused(self):
        for gpus, phrase, code in (
            ([[">1: s s0"], ["<0: r o0"]], "never written", 1),
            ([[">1: s i0; s i0"], ["<0: r o0; rrc o0 o0"]], "counted twice", 1),
            ([[">1: s i0; cpy i0 o0"], ["<0: rrc i0 o0"]], "as in a scan", 2),
            ([[">1: s i0; s i0"], ["<0: r o0; r o1"]], "the same input", 2),
        ):
            self.assert_refused(self.words(gpus), phrase, code=code)


if __name__ == "__main__":
    unittest.main()
