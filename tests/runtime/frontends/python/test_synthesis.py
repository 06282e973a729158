"""The package's functions over `synth`."""

import json
import unittest
from fractions import Fraction

import package  # noqa: F401
import tutti
from commands import CommandTest, topology


class SynthesisTest(CommandTest):
    def test_solve_gives_the_commands_answers(self):
        found = tutti.solve("dgx1", "allgather", goal="bandwidth").algorithm
        # SCCL's paper has this optimum.
        self.assertEqual((found.pipelined, found.bound), (Fraction(7, 6), Fraction(7, 6)))
        self.assertEqual(len(found.schedule), found.steps)
        sends = [send for step in found.schedule for send in step.sends]
        self.assertEqual(len(sends), found.chunks * 8 * 7)
        self.assertFalse(any(send.reduces for send in sends))

        refused = tutti.solve("ring:4", "allgather", chunks=1, steps=1)
        self.assertEqual((refused.verdict, bool(refused)), ("infeasible", False))
        self.assertIn("at least 2 steps", refused.reason)

    def test_options_of_every_kind(self):
        options = {"ranks": range(4), "without": ["0-1", "2-3"], "assume": {"link": 10}}
        found = tutti.solve("full-mesh:5", "reduce", size="1M", root=2, **options).algorithm
        links = found.document()["topology"]["links"]
        self.assertEqual((found.ranks, found.root, len(links)), (4, 2, 4))
        self.assertEqual({link["gb_per_s"] for link in links}, {10})
        self.assertTrue(any(send.reduces for send in found.schedule[-1].sends))

    def test_a_symmetric_schedule_has_every_send(self):
        found = tutti.solve("ring:66", "allgather", goal="bandwidth", symmetric=True).algorithm
        self.assertIn("symmetry", found.document())
        arrivals = {(send.chunk, send.route[-1]) for step in found.schedule for send in step.sends}
        self.assertEqual(len(arrivals), found.chunks * 66 * 65)

    def test_lists_of_blocks(self):
        self.write("m.csv", "0,10\n0,0\n")
        blocks = [{"bytes": 10, "from": 0, "to": 1}]
        custom = {"format": "tutti-collective", "version": 1, "name": "one", "blocks": blocks}
        for found in (
            tutti.solve("line:2", "alltoallv", matrix=self.folder / "m.csv").algorithm,
            tutti.solve("line:2", custom).algorithm,
            *tutti.pareto("line:2", "alltoallv", matrix=self.folder / "m.csv"),
        ):
            self.assertEqual([send.route for send in found.schedule[0].sends], [(0, 1)])

    def test_a_cluster_of_unlike_hosts(self):
        self.write("topology.conf", "SwitchName=s Nodes=a,b\n")
        cluster, kinds = self.folder / "topology.conf", ["a=nvlink4", "b=dgx-a100"]
        found = tutti.solve(cluster, "gather", goal="latency", machine=kinds).algorithm
        self.assertEqual(found.ranks, 12)

    def test_frontier_and_comparison(self):
        ring = topology([(f"g{i}", f"g{(i + 1) % 4}", 25) for i in range(4)])
        (point,) = tutti.pareto(ring, "allgather")
        self.assertEqual((point.chunks, point.steps, point.rounds), (2, 2, 3))
        self.assertTrue(point.report["proved"])
        small, large = tutti.compare(point, "allgather", point, min_bytes=1024, max_bytes="4K")
        point.save(self.folder / "point.json")
        (theirs,) = self.synth_json("compare", "point.json", "allgather", "point.json", "--size=4K")
        self.assertEqual((small.bytes, large.bytes), (1024, 4096))
        self.assertEqual(large.best_given.time_us, theirs["best_file"]["time_us"])
        self.assertEqual(large.speedup, theirs["speedup"])
        self.assertIsNone(tutti.compare(ring, "allgather", size=1024)[0].best_given)

    def test_build_load_and_verify(self):
        folder = self.folder / "-a folder's name"
        built = tutti.build("ring:3", folder, collectives=["allreduce", "alltoall"])
        self.assertEqual({each.collective for each in built}, {"allreduce", "alltoall"})
        self.assertTrue(tutti.verify(folder))
        first = built[0]
        self.assertEqual(tutti.load(folder / f"{first.name}.json"), first)
        for encoding in ("utf-8-sig", "utf-16"):
            self.write("saved.json", first.text.replace("\n", "\r\n").encode(encoding))
            self.assertEqual(tutti.load(self.folder / "saved.json").schedule, first.schedule)

        broken = first.document()
        broken["steps"][0]["reduce"].pop()
        verdict = tutti.verify(broken)
        self.assertFalse(verdict)
        self.assertIn("chunk", verdict.error)
        with self.assertRaisesRegex(tutti.AlgorithmError, "chunk"):
            tutti.load(json.loads(json.dumps(broken)))

    def test_bad_arguments(self):
        for cause, call in {
            "nowhere: no such file": lambda: tutti.solve("nowhere", "allgather", goal="latency"),
            "--help: no such file": lambda: tutti.solve("--help", "allgather", goal="latency"),
            "allgrather": lambda: tutti.solve("ring:4", "allgrather", goal="latency"),
            "colour": lambda: tutti.pareto("ring:4", "allgather", colour=1),
            "chunks": lambda: tutti.solve("ring:4", "allgather", chunks=0, steps=2),
            "cannot open": lambda: tutti.verify(self.folder / "absent.json"),
            "is a folder": lambda: tutti.load(self.folder),
        }.items():
            with self.assertRaisesRegex(ValueError, cause):
                call()


if __name__ == "__main__":
    unittest.main()
