"""synth solve --goal and --size."""

import itertools
import random
import signal
import subprocess
import time
import unittest
from fractions import Fraction

from commands import SYNTH, CommandTest, topology

COLLECTIVES = [
    "broadcast",
    "reduce",
    "allreduce",
    "allgather",
    "gather",
    "scatter",
    "reducescatter",
    "alltoall",
]


def irregular(seed):
    """Five ranks on a one-way ring, random links to each other and to other nodes, and a limit."""
    rng = random.Random(seed)
    ranks = [f"r{i}" for i in range(5)]
    others = {"s": "switch", "m": "relay", "a": "aggregator"}
    links = [(rng.choice(ranks), name, rng.choice([25, 50])) for name in others for _ in range(2)]
    links += [(a, b, 11.8) for a, b in itertools.combinations(ranks, 2) if rng.random() < 0.3]
    document = topology(links)
    document["nodes"] = [{"name": n, "kind": others.get(n, "rank")} for n in [*ranks, *others]]
    ring = list(zip(ranks, ranks[1:] + ranks[:1], strict=True))
    document["links"] += [{"from": a, "to": b, "gb_per_s": 25} for a, b in ring]
    document["limits"] = [{"name": "bus", "links": rng.sample(ring, 2), "gb_per_s": 30}]
    return document


class Goals(CommandTest):
    def solve(self, *words):
        (found,) = self.synth_json("solve", *words, "-o", "found.json")
        return found

    def assert_optimal(self, found, cost, steps=None):
        self.assertEqual((found["pipelined"], found["bound"], found["gap"]), (cost, cost, 0))
        self.assertEqual(found["claims"]["optimal"]["cost"], {"by": "witness"})
        if steps:
            self.assertLessEqual(found["steps"], steps)

    def test_every_collective_meets_its_bound_on_dgx1(self):
        costs = ["1/6", "1/6", "7/24", "7/6", "7/6", "7/6", "7/6", "8/3"]
        for collective, cost in zip(COLLECTIVES, costs, strict=True):
            with self.subTest(collective):
                found = self.solve("dgx1", collective, "--goal", "bandwidth", "--root", 3)
                self.assert_optimal(found, cost, steps=5)

    def test_bounds_are_met_at_scale(self):
        for source, collective, cost, steps in [
            ("dgx-a100 --hosts 2", "allgather", "15/13", 4),
            ("dgx-a100 --hosts 4", "reducescatter", "3", 4),
            ("torus:8x8", "allreduce", "63/128", 16),
            ("torus:8x8", "gather", "63/4", 8),
            ("torus:6x6 --without 0-1,14-20", "alltoall", "324/11", 6),
        ]:
            with self.subTest(source=source, collective=collective):
                found = self.solve(*source.split(), collective, "--goal", "bandwidth")
                self.assert_optimal(found, cost, steps)

    def test_allreduce_on_a_mesh_beats_two_halves(self):
        # A corner's two links hold each half to 15/32 of a message: 15/16 in all.
        self.assert_optimal(self.solve("mesh:4x4", "allreduce", "--goal", "bandwidth"), "5/8")

    def test_exchanges_take_as_few_steps_as_the_distance(self):
        for source, steps in [("dgx1", 2), ("hypercube:32", 5), ("line:6", 5), ("switch:8", 1)]:
            with self.subTest(source):
                found = self.solve(source, "allreduce", "--goal", "latency")
                self.assertEqual(found["steps"], steps)
                self.assertEqual(found["claims"]["optimal"]["steps"], {"by": "witness"})

    def test_cost_breaks_ties_in_steps(self):
        found = self.solve("ring:8", "allgather", "--goal", "latency")
        self.assertEqual((found["steps"], found["pipelined"]), (4, "7/2"))

    def test_size_moves_from_few_steps_to_low_cost(self):
        small = self.solve("dgx1", "allreduce", "--size", "64")
        large = self.solve("dgx1", "allreduce", "--size", "1G")
        self.assertEqual(small["steps"], 2)
        self.assertEqual(large["pipelined"], "7/24")

    def test_irregular_machines_get_sound_claims(self):
        # Saving verifies the algorithm, its witnesses, and that it does not beat them.
        for seed, collective in enumerate(COLLECTIVES):
            with self.subTest(collective):
                path = self.write("machine.json", irregular(seed))
                cheap = self.solve(path, collective, "--goal", "bandwidth")
                self.synth("verify", "found.json")
                short = self.solve(path, collective, "--goal", "latency")
                self.assertLessEqual(short["steps"], cheap["steps"])
                self.assertLessEqual(Fraction(cheap["bound"]), Fraction(short["pipelined"]))
                self.assertLess(cheap["gap"], 0.5 if "reduce" in collective else 0.02)

    def test_a_solver_can_do_the_whole_search(self):
        for engine in ("z3", "glpk"):
            found = self.solve("ring:4", "allgather", "--goal", "bandwidth", "--engine", engine)
            self.assert_optimal(found, "3/2", steps=2)
            self.assertEqual(found["engine"], engine)

    def test_a_limit_that_sends_cross_twice_hides_no_step(self):
        links = [(rank, "s", 10) for rank in "abcd"]
        both_ways = [pair for rank in "abcd" for pair in ([rank, "s"], ["s", rank])]
        bus = topology(links, kinds={"s": "switch"}, limits=[{"links": both_ways, "gb_per_s": 10}])
        path = self.write("bus.json", bus)
        found = self.solve(path, "allreduce", "--goal", "latency", "--engine", "z3")
        self.assertEqual((found["steps"], found["pipelined"]), (1, "24"))

    def test_one_rank_needs_no_steps(self):
        found = self.solve("dgx1", "allreduce", "--ranks", 2, "--goal", "bandwidth")
        self.assertEqual((found["steps"], found["pipelined"]), (0, "0"))

    def test_the_file_depends_on_the_seed_and_not_on_the_jobs(self):
        files = []
        for jobs in (1, 3):
            self.solve("mi250", "allreduce", "--size", "1M", "--seed", 7, "--jobs", jobs)
            files.append((self.folder / "found.json").read_bytes())
        self.assertEqual(files[0], files[1])

    def test_an_interrupted_search_keeps_its_best(self):
        words = "solve torus:8x8 --without 0-1 allreduce --goal bandwidth --jobs 1 -o found.json"
        with subprocess.Popen(
            [SYNTH, *words.split()], cwd=self.folder, stdout=subprocess.PIPE
        ) as child:
            # It has a classic to fall back on long before it has used this much CPU.
            while child.poll() is None and cpu_seconds(child.pid) < 0.5:
                time.sleep(0.02)
            child.send_signal(signal.SIGINT)
            self.assertIn(b"found", child.communicate()[0])
        self.assertEqual(child.returncode, 0)
        self.synth("verify", "found.json")

    def test_no_time_at_all_is_not_infeasible(self):
        words = ["solve", "torus:32x32", "allgather", "--goal", "bandwidth", "--timeout", "1ms"]
        self.synth(*words, "-o", "found.json", code=3)
        self.assertFalse((self.folder / "found.json").exists())

    def test_impossible_requests_are_bad_input(self):
        goal = ["--goal", "bandwidth"]
        self.assert_refused(["solve", "line:600", "alltoall", *goal], "limit of 33554432 sends")
        self.assert_refused(
            ["solve", "dgx1", "allgather", *goal, "--engine", "paths"], "does not build allgather"
        )

    def test_verify_rejects_a_forged_witness(self):
        self.solve("dgx1", "alltoall", "--goal", "bandwidth")
        document = self.read("found.json")
        document["claims"]["cost_bound"]["link_prices"].pop()
        done = self.synth("verify", self.write("forged.json", document), code=1)
        self.assertIn("witness", done.stdout + done.stderr)


def cpu_seconds(pid):
    with open(f"/proc/{pid}/schedstat", encoding="ascii") as file:
        return int(file.read().split()[0]) / 1e9


if __name__ == "__main__":
    unittest.main()
