"""The certificates that synth solve and synth pareto write, and synth verify checks."""

import copy
import json
import random
import unittest
from fractions import Fraction

from commands import CASES, SOURCE, CommandTest

TIMED_FLOW = "dgx1 allgather --chunks 3 --steps 2 --rounds 4"


def tables_of(node):
    """Every list of prices or potentials in a certificate."""
    for key, value in node.items() if isinstance(node, dict) else enumerate(node):
        if key in ("capacity", "potentials", "node_prices", "relay_prices"):
            yield value
        elif isinstance(value, dict | list):
            yield from tables_of(value)


class CertificateTest(CommandTest):
    def certificate(self, words):
        (result,) = self.synth_json("solve", *words.split(), "-o", "proof.json", code=1)
        self.assertEqual(result["certificate"], "proof.json")
        return self.read("proof.json")

    def assert_false(self, document, *phrases, code=1):
        self.assert_refused(["verify", self.write("tampered.json", document)], *phrases, code=code)


class Instances(CertificateTest):
    def test_each_kind_holds_and_fails_for_an_instance_that_has_an_algorithm(self):
        for words, method, feasible in [
            ("ring:8 allgather --chunks 1 --steps 3 --rounds 9", "distance", {"steps": 4}),
            ("dgx1 allgather --chunks 7 --steps 3 --rounds 8", "counting", {"chunks": 6}),
            ("line:6 alltoall --chunks 1 --steps 5 --rounds 8", "cost", {"rounds": 9}),
            (TIMED_FLOW, "timed-flow", {"rounds": 5}),
            (TIMED_FLOW, "timed-flow", {"steps": 3}),
            (TIMED_FLOW, "timed-flow", {"chunks": 2}),
            ("dgx1 reduce --chunks 14 --steps 4", "timed-flow", {"chunks": 13}),
        ]:
            with self.subTest(words=words, feasible=feasible):
                document = self.certificate(words)
                (result,) = self.synth_json("verify", "proof.json")
                facts = [result[key] for key in ("verdict", "proves", "by")]
                self.assertEqual(facts, ["valid", "infeasible", method])
                self.assert_false(document | feasible, "invalid", "the refutation of")

    def test_recorded_refusals_have_one_unless_they_take_a_search(self):
        without = []
        for case in map(json.loads, (CASES / "verdicts.jsonl").read_text().splitlines()):
            if case["expected"] == "infeasible":
                flags = [f"--{key}={case[key]}" for key in ("root", "chunks", "steps", "rounds")]
                words = [self.write("machine.json", case["topology"]), case["collective"], *flags]
                done = self.synth("solve", *words, "-o", f"{case['name']}.json", code=1)
                if not (self.folder / f"{case['name']}.json").exists():
                    self.assertIn("no certificate", done.stderr)
                    without.append(case["name"])
        self.assertEqual(without, ["hub5_broadcast_c2s3r3"])
        self.assertEqual([row["verdict"] for row in self.synth_json("verify", ".")], ["valid"] * 13)

    def test_saved_ones_keep_their_meaning(self):
        rows = self.synth_json("verify", SOURCE / "tests" / "fuzz" / "cases" / "certificate")
        methods = {row.get("by") for row in rows}
        self.assertEqual(methods, {"distance", "cost", "counting", "timed-flow", None})

    def test_through_a_pipe(self):
        text = self.synth("solve", *TIMED_FLOW.split(), "-o", "-", "--json", code=1).stdout
        self.assertIn("there is no allgather on dgx1", self.synth("verify", "-", stdin=text).stdout)

    def test_no_numbers_refute_what_is_feasible(self):
        """Random changes to the prices and potentials, with one chunk fewer than was refuted."""
        draw = random.Random(1)
        originals = [
            self.certificate(TIMED_FLOW),
            self.certificate("dgx1 scatter --chunks 5 --steps 2 --rounds 6"),
        ]
        (self.folder / "proof.json").unlink()
        for number in range(200):
            document = copy.deepcopy(originals[number % 2])
            document["chunks"] -= 1
            entries = [entry for table in tables_of(document["prices"]) for entry in table]
            for entry in draw.sample(entries, draw.randint(1, len(entries) // 2)):
                factor = Fraction(draw.choice([0, 1, 3, 1000]), 2)
                entry[-1] = str(Fraction(entry[-1]) * factor)
            self.write(f"{number}.json", document)
        verdicts = [row["verdict"] for row in self.synth_json("verify", ".", code=1)]
        self.assertEqual(verdicts, ["invalid"] * 200)

    def test_tampering(self):
        original = self.certificate(TIMED_FLOW)
        for change, phrase, code in [
            (lambda d: d["prices"].update(capacity=[]), "no more than", 1),
            (lambda d: d["prices"].update(sources=[]), "no more than", 1),
            (
                lambda d: [link.update(gb_per_s=50) for link in d["topology"]["links"]],
                "no more than",
                1,
            ),
            (lambda d: d.update(collective="broadcast"), "no chunk starts", 1),
            (lambda d: d.update(collective="allreduce"), "broadcast_from", 1),
            (lambda d: d["prices"]["capacity"].append([0, 0, 1, -5]), "negative", 1),
            (lambda d: d["prices"]["sources"].append(d["prices"]["sources"][0]), "'node'", 2),
            (lambda d: d["prices"]["capacity"].append([0, 0, 1, "1/0"]), "a number such as", 2),
            (lambda d: d["prices"]["capacity"].append([0, 0, 1, 0.5]), "a number such as", 2),
            (lambda d: d["prices"]["capacity"].append([2, 0, 1, 1]), "expected a step", 2),
            (
                lambda d: d.update(prices={"step": 0, "at_most": 1, "then": d["prices"]}),
                "'else'",
                2,
            ),
            (lambda d: d.update(by="trust"), "'by' must be", 2),
            (lambda d: d.update(version=3), "version", 2),
        ]:
            with self.subTest(phrase):
                document = copy.deepcopy(original)
                change(document)
                self.assert_false(document, phrase, code=code)

    def test_a_count_must_list_every_way_in_and_only_far_chunks(self):
        document = self.certificate("dgx1 allgather --chunks 7 --steps 3 --rounds 8")
        self.assert_false(document | {"over": document["over"][1:]}, "crosses none")
        self.assert_false(document | {"delay": 8}, "can carry the 0 chunks")


class Frontiers(CertificateTest):
    def test_the_dgx1_is_proved_throughout(self):
        for collective, count in [("allgather", 2), ("broadcast", 5)]:
            points = self.synth_json("pareto", "dgx1", collective, "-o", collective)
            self.assertEqual([point["proved_by"] for point in points], ["certificate"] * count)
            text = self.synth("verify", collective).stdout
            self.assertEqual(text.count("R/C, proved by certificate"), count)

    def test_a_claim_that_reaches_too_far_is_refused(self):
        points = self.synth_json("pareto", "dgx1", "allgather", "--max-chunks", 3, "-o", "out")
        original = self.read(points[-1]["file"])
        self.assertEqual((original["chunks"], points[-1]["proved_by"]), (3, "certificate"))
        for change, phrase, code in [
            (lambda d: d["claims"]["optimal"]["pareto"].update(max_chunks=6), "nothing refutes", 1),
            (lambda d: d["claims"]["refutations"].pop(), "nothing refutes", 1),
            (lambda d: d["claims"]["refutations"][0].update(rounds=50), "the refutation of", 1),
            (lambda d: d["steps"][0].update(rounds=9), "nothing refutes", 1),
            (lambda d: d["claims"].pop("refutations"), "claims.refutations", 2),
            (lambda d: d["claims"]["optimal"]["pareto"].pop("max_chunks"), "max_chunks", 2),
        ]:
            with self.subTest(phrase):
                document = copy.deepcopy(original)
                change(document)
                self.assert_false(document, phrase, code=code)


if __name__ == "__main__":
    unittest.main()
