"""Allreduce against its bound where links are one-way or relays stand in the way."""

import os
import random
import unittest

from commands import CommandTest, topology

MACHINES = int(os.environ.get("TEST_MACHINES", "8"))


def random_machine(draw, is_one_way):
    relays = [f"m{i}" for i in range(draw.randint(0 if is_one_way else 1, 3))]
    names = [f"g{i}" for i in range(draw.randint(3, 8))] + relays
    order = draw.sample(names, len(names))
    pairs = list(zip(order, order[1:] + order[:1], strict=True))
    pairs += [draw.sample(names, 2) for _ in range(draw.randint(0, len(names)))]
    links = [(a, b, draw.choice([25, 50, 100])) for a, b in pairs]
    document = topology(links, kinds=dict.fromkeys(relays, "relay"))
    for link in document["links"] if is_one_way else []:
        link["from"], link["to"] = link.pop("between")
    return document


class AllreduceGaps(CommandTest):
    def gap(self, *machine):
        """Verifying fails if the algorithm is wrong, or beats its bound."""
        words = ["solve", machine[0], "allreduce", *machine[1:], "--goal", "bandwidth"]
        result = self.synth_json(*words, "-o", "found.json")[0]
        self.synth("verify", "found.json")
        return result["gap"]

    def test_machines_that_stage_through_host_memory(self):
        self.assertEqual(self.gap("pcie8", "--no-p2p"), 0)
        self.assertEqual(self.gap("pcie8", "--hosts", 2, "--no-p2p"), 0)

    def test_the_best_root_is_not_the_centre(self):
        # Only a sum that ends at e crosses the narrow link from d just once.
        rates = {"ab": 50, "bc": 50, "cd": 50, "de": 25, "ea": 25, "eb": 25}
        document = topology([(*pair, rate) for pair, rate in rates.items()])
        for link in document["links"]:
            link["from"], link["to"] = link.pop("between")
        self.assertEqual(self.gap(self.write("machine.json", document)), 0)

    def assert_random_gaps_are_below(self, most, is_one_way):
        for seed in range(MACHINES):
            machine = self.write("machine.json", random_machine(random.Random(seed), is_one_way))
            self.assertLess(self.gap(machine), most, f"seed {seed}")

    def test_random_machines_with_relays(self):
        self.assert_random_gaps_are_below(0.1, is_one_way=False)

    def test_random_one_way_machines(self):
        # The spanning bound ignores directions. Two phases that each meet a cut cost twice that.
        self.assert_random_gaps_are_below(1, is_one_way=True)


if __name__ == "__main__":
    unittest.main()
