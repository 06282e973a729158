"""What must hold for any list of blocks, tried on random ones. TEST_MACHINES asks for more."""

import copy
import json
import random
import unittest
from fractions import Fraction

import block_lists
from block_lists import BrokenRuleError, check
from commands import CASES, CommandTest
from test_properties import MACHINES, document_of, random_links

COLLECTIVES = "broadcast reduce allreduce allgather gather scatter reducescatter alltoall".split()


def random_machine(draw, ranks, others):
    kinds = {f"n{i}": draw.choice(["relay", "switch", "aggregator"]) for i in range(others)}
    links = random_links(draw, [*(f"g{i}" for i in range(ranks)), *kinds])
    document = document_of(links, kinds=kinds)
    if draw.random() < 0.3:
        shared = draw.sample(sorted(links), min(2, len(links)))
        document["limits"] = [{"name": "bus", "links": shared, "gb_per_s": 40}]
    return document


def random_list(draw, ranks, count):
    most = draw.choice([3, 1000, 1 << 30, 1 << 40])

    def some():
        return draw.sample(range(ranks), draw.choice([1, 1, draw.randint(1, ranks)]))

    blocks = [(draw.randint(1, most), some(), some()) for _ in range(count)]
    return block_lists.collective(
        *((*block, some()) if draw.random() < 0.15 else block for block in blocks)
    )


def damaged(draw, document):
    """One change, after which the algorithm may or may not still be right."""
    document = copy.deepcopy(document)
    del document["claims"]
    step = draw.choice(document["steps"])
    op = draw.choice([op for op in ("copy", "reduce") if op in step])
    send, block = draw.choice(step[op]), draw.choice(document["collective"]["blocks"])
    other_op = "copy" if op == "reduce" else "reduce"
    rank = draw.randrange(document["collective"]["ranks"])
    draw.choice(
        [
            lambda: step[op].remove(send),
            lambda: step[op].append(send),
            lambda: step.update(rounds=max(1, step["rounds"] - 1)),
            lambda: (step[op].remove(send), step.setdefault(other_op, []).append(send)),
            lambda: send.__setitem__(0, send[0] + 1),
            lambda: block.update(bytes=max(1, block["bytes"] - 1)),
            lambda: block.update(through=rank),
            lambda: block.update({draw.choice(["from", "to"]): rank}),
            lambda: draw.shuffle(document["steps"]),
        ]
    )()
    return document


class RandomTraffic(CommandTest):
    def problems(self, count, most_ranks, most_blocks):
        for seed in range(count):
            draw = random.Random(seed)
            ranks = draw.randint(2, most_ranks)
            self.write("machine.json", random_machine(draw, ranks, draw.randint(0, 2)))
            self.write("list.json", random_list(draw, ranks, draw.randint(1, most_blocks)))
            done = self.solve("--goal", "latency", code=None)
            if "through the ranks allowed" not in done.stderr:
                self.assertEqual(done.returncode, 0, f"seed {seed}: {done.stdout}{done.stderr}")
                yield seed, draw, json.loads(done.stdout)

    def solve(self, *words, **options):
        words = ["machine.json", "list.json", *words, "-o", "a.json", "--json"]
        return self.synth("solve", *words, **options)

    def test_every_goal_gives_an_algorithm_that_another_checker_accepts(self):
        for seed, draw, fewest in self.problems(4 * MACHINES, 7, 8):
            with self.subTest(seed):
                self.assertEqual(check(self.read("a.json")), Fraction(fewest["pipelined"]))
                goal = draw.choice([[], [], ["--size", "64K"]])
                found = json.loads(self.solve(*goal).stdout)
                self.assertEqual(check(self.read("a.json")), Fraction(found["pipelined"]))
                self.assertLessEqual(fewest["steps"], found["steps"])
                self.synth("verify", "a.json")

    def test_both_checkers_agree_on_damaged_algorithms(self):
        verdicts = set()
        for seed, draw, found in self.problems(2 * MACHINES, 5, 4):
            sound = self.read("a.json")
            files = [
                self.write(f"{i}.json", damaged(draw, sound))
                for i in range(12 * bool(found["steps"]))
            ]
            lines = self.synth_json("verify", *files, code=None) if files else []
            for name, line in zip(files, lines, strict=True):
                try:
                    check(self.read(name))
                    expected = "valid"
                except BrokenRuleError:
                    expected = "invalid"
                self.assertEqual(line["verdict"], expected, f"seed {seed}: {line}")
                verdicts.add(expected)
        self.assertEqual(verdicts, {"valid", "invalid"})

    def test_solvers_agree_with_each_other_and_with_what_was_built(self):
        verdicts = set()
        for seed, draw, built in self.problems(2 * MACHINES, 4, 4):
            steps = max(1, built["steps"] + draw.randint(0, 1))
            chunks = draw.randint(1, 2)
            least = Fraction(built.get("bound", 0)) * chunks
            rounds = max(steps, int(least) + draw.randint(0, 1))
            limits = ["--chunks", chunks, "--steps", steps, "--rounds", rounds]
            with self.subTest(seed):
                codes = set()
                for engine in ("z3", "glpk"):
                    words = [*limits, "--engine", engine, "--write-model", "model.smt2"]
                    codes.add(code := self.solve(*words, code=None).returncode)
                    if code == 0:
                        self.assertGreaterEqual(check(self.read("a.json")) * chunks, least)
                other = self.execute("cvc5", "--strict-parsing", "model.smt2").stdout.strip()
                self.assertEqual(codes, {{"sat": 0, "unsat": 1}[other]})
                verdicts.add(other)
                if built["steps"] > 0 and built["chunks"] <= 2:
                    own = [
                        word
                        for key in ("chunks", "steps", "rounds")
                        for word in (f"--{key}", built[key])
                    ]
                    self.solve(*own, "--engine", "z3")
        self.assertEqual(verdicts, {"sat", "unsat"})


class NamedAsList(CommandTest):
    def test_the_recorded_verdicts(self):
        for case in map(json.loads, (CASES / "verdicts.jsonl").read_text().splitlines()):
            ranks = sum(node.get("kind", "rank") == "rank" for node in case["topology"]["nodes"])
            blocks = block_lists.named(case["collective"], ranks, case["root"])
            words = [self.write("machine.json", case["topology"]), self.write("list.json", blocks)]
            words += [
                word for key in ("chunks", "steps", "rounds") for word in (f"--{key}", case[key])
            ]
            with self.subTest(case["name"]):
                found = self.synth_json("solve", *words, code=None)[0]
                self.assertEqual(found["verdict"], case["expected"])

    def test_the_same_sends_are_valid_and_cost_the_same(self):
        for seed in range(2 * MACHINES):
            draw, name = random.Random(seed), COLLECTIVES[seed % len(COLLECTIVES)]
            ranks = draw.randint(2, 5)
            root = draw.randrange(ranks)
            machine = self.write("machine.json", random_machine(draw, ranks, draw.randint(0, 1)))
            blocks = block_lists.named(name, ranks, root, draw.randint(1, 99))
            with self.subTest(seed, name=name):
                words = [machine, name, "--root", root, "--goal", "bandwidth", "-o", "a.json"]
                own = self.synth_json("solve", *words)[0]
                document = self.read("a.json") | {"version": 2, "collective": blocks, "root": 0}
                del document["claims"]
                same = self.synth_json("verify", self.write("b.json", document))[0]
                for key in ("stepwise", "pipelined", "latency_us"):
                    self.assertEqual(same[key], own[key])
                listed = self.synth_json("solve", machine, self.write("list.json", blocks))[0]
                self.assertLessEqual(Fraction(listed["bound"]), Fraction(own["pipelined"]))
                self.assertLessEqual(
                    Fraction(listed["pipelined"]) / Fraction(own["pipelined"]), 1.02
                )


if __name__ == "__main__":
    unittest.main()
