"""The emulator: bytes cross the links that the algorithm names, and no faster than they allow."""

import json
import unittest

from commands import BUILD, CommandTest, topology
from hosts import isolate

EMULATE = BUILD / "tools" / "emulator" / "tutti-emulate"
PERF = BUILD / "tools" / "tutti-perf"
SIZE = 1 << 20
CALLS = 2  # one out of place and one in place


def algorithm(machine, collective, chunks, *steps):
    document = {"format": "tutti-algorithm", "version": 1, "name": "test", "topology": machine}
    return {**document, "collective": collective, "chunks": chunks, "steps": list(steps)}


class EmulateTest(CommandTest):
    def traffic(self):
        traffic = self.read("traffic.json")
        links = {f"link {row['from']} -> {row['to']}": row["bytes"] for row in traffic["links"]}
        return links | {f"limit '{row['name']}'": row["bytes"] for row in traffic["limits"]}

    def measure(self, document, *options, perf=(), slowdown=100):
        """The row of tutti-perf, and the messages that each call sent over each link and limit."""
        self.write("machine.json", document["topology"])
        self.write("algorithm.json", document)
        command = [PERF, document["collective"], "--algorithm", "algorithm.json", "--json", *perf]
        command += ["-b", SIZE, "-e", SIZE, "-n", 1, "-w", 0, "-c", 0]
        options = ["--traffic", "traffic.json", "--slowdown", slowdown, *options]
        done = self.execute(EMULATE, "machine.json", *options, "--", *command)
        shares = {name: round(count / SIZE / CALLS, 1) for name, count in self.traffic().items()}
        return json.loads(done.stdout), {name: share for name, share in shares.items() if share}

    def test_the_factor_and_the_variables(self):
        plan = json.loads(self.execute(EMULATE, "--json", "dgx1").stdout)
        self.assertAlmostEqual(plan["unit_gb_per_s"] * plan["slowdown"], 25)
        script = "echo $RANK/$WORLD_SIZE $TUTTI_EMULATE_SLOWDOWN; exit $((RANK == 1 ? 7 : 0))"
        done = self.execute(EMULATE, "ring:3", "--slowdown", 50, "--", "sh", "-c", script, code=7)
        self.assertEqual(sorted(done.stdout.splitlines()), ["0/3 50", "1/3 50", "2/3 50"])

    def test_bad_input(self):
        for words, phrase in [
            (["nonesuch.json", "--", "true"], "nonesuch.json"),
            (["ring:3", "--", "./nonesuch"], "cannot run './nonesuch'"),
            (["ring:65", "--", "true"], "at most 64"),
            (["ring:3", "--slowdown", "1e12", "--", "true"], "less than 1 kB/s"),
        ]:
            self.assertIn(phrase, self.execute(EMULATE, *words, code=2).stderr)

    def test_a_limit_that_one_route_uses_twice(self):
        bus = {"name": "bus", "links": [["a", "s"], ["s", "b"]], "gb_per_s": 10}
        machine = topology([("a", "s", 25), ("s", "b", 25)], kinds={"s": "switch"}, limits=[bus])
        document = algorithm(machine, "broadcast", 1, {"rounds": 2, "copy": [[0, 0, 2, 1]]})
        row, shares = self.measure(document, perf=["--ranks", 2], slowdown=500)
        self.assertEqual(shares, {"link a -> s": 1, "link s -> b": 1, "limit 'bus'": 2})
        self.assertEqual(row["transport"], "tcp")
        self.assertLess(row["algbw_gb_per_s"], 1.2 * 10 / 2 / 500)

    def test_each_choice_of_nics_and_a_relay(self):
        links = [("a", "a0"), ("a", "a1"), ("b", "b0"), ("b", "b1"), ("a", "m"), ("m", "b")]
        kinds = dict.fromkeys(["a0", "a1", "b0", "b1", "net"], "switch")
        wires = [(nic, "net", 25) for nic in ("a0", "a1", "b0", "b1")]
        machine = topology([(*link, 25) for link in links] + wires, kinds={**kinds, "m": "relay"})
        for link in machine["links"][len(links) :]:
            link["kind"] = "net"
        at = {node["name"]: i for i, node in enumerate(machine["nodes"])}
        paths = ["a a0 net b1 b", "a a1 net b1 b", "a a1 net b0 b", "a a1 net b1 b", "a m"]
        first = [[chunk, *map(at.get, path.split())] for chunk, path in enumerate(paths)]
        steps = {"rounds": 4, "copy": first}, {"rounds": 1, "copy": [[4, at["m"], at["b"]]]}
        shares = self.measure(algorithm(machine, "broadcast", 5, *steps))[1]
        fifths = {"a -> a0": 1, "a0 -> net": 1, "a -> a1": 3, "a1 -> net": 3, "a -> m": 1}
        fifths |= {"net -> b0": 1, "b0 -> b": 1, "net -> b1": 3, "b1 -> b": 3, "m -> b": 1}
        self.assertEqual(shares, {f"link {name}": count / 5 for name, count in fifths.items()})

    def test_far_nics_that_only_a_group_would_use(self):
        """Two hosts have so many NICs that their routes keep to each rank's own five."""
        nics = [f"{rank}{i}" for rank in "abcd" for i in range(5)]
        links = [(rank, rank.upper()) for rank in "abcd"] + [("A", "B"), ("C", "D")]
        links += [(nic[0].upper(), nic) for nic in nics] + [(nic, "net") for nic in nics]
        kinds = dict.fromkeys([*nics, *"ABCD", "net"], "switch")
        limits = [{"name": "bus", "links": [["A", "B"], ["D", "C"]], "gb_per_s": 50}]
        machine = topology([(*link, 25) for link in links], kinds=kinds, limits=limits)
        for link in machine["links"]:
            link["kind"] = "net" if "net" in link["between"] else "pcie"
        at = {node["name"]: i for i, node in enumerate(machine["nodes"])}
        across = ["a A B b1 net c2 C c", "a A a3 net d4 D C c", "a A B b1 net d0 D C c"]
        across += ["a A a0 net c0 C c"]
        first, second = (
            [[chunk, *map(at.get, path.split())] for chunk, path in sends]
            for sends in (
                enumerate(across),
                [(chunk, path) for chunk in range(4) for path in ("a A B b", "c C D d")],
            )
        )
        steps = {"rounds": 4, "copy": first}, {"rounds": 4, "copy": second}
        self.measure(algorithm(machine, "broadcast", 4, *steps))
        quarters = {name: round(4 * count / SIZE / CALLS) for name, count in self.traffic().items()}
        expected = {"a -> A": 8, "A -> B": 6, "B -> b": 4, "D -> C": 2, "C -> c": 4, "c -> C": 4}
        expected |= {"C -> D": 4, "D -> d": 4, "B -> b1": 2, "b1 -> net": 2}
        for nic in "a0", "a3":
            expected |= {f"A -> {nic}": 1, f"{nic} -> net": 1}
        for nic in "c0", "c2", "d0", "d4":
            expected |= {f"net -> {nic}": 1, f"{nic} -> {nic[0].upper()}": 1}
        self.assertEqual(
            {name: count for name, count in quarters.items() if count},
            {f"link {name}": count for name, count in expected.items()} | {"limit 'bus'": 8},
        )

    def test_an_aggregator_hosted_by_a_rank_or_by_an_agent(self):
        machine = topology([(rank, "sum", 25) for rank in "abc"], kinds={"sum": "aggregator"})
        up = {"rounds": 1, "reduce": [[0, rank, 3] for rank in range(3)]}
        down = {"rounds": 1, "copy": [[0, 3, rank] for rank in range(3)]}
        document = algorithm(machine, "allreduce", 1, up, down)
        for agents in [], ["--agents", 1]:
            shares = self.measure(document, *agents, perf=agents)[1]
            self.assertEqual(list(shares.values()), [1] * 6)

    def test_ranks_with_no_link_between_them_are_not_joined_for_free(self):
        self.write("line.json", topology([("a", "b", 25), ("b", "c", 25)]))
        command = [PERF, "scatter", "--algorithm", "direct", "-b", "3M", "-e", "3M", "-c", 0]
        options = ["--slowdown", 100, "--traffic", "traffic.json"]
        self.execute(EMULATE, "line.json", *options, "--", *command, "-n", 1, "-w", 0)
        counts = self.traffic()
        self.assertAlmostEqual(counts["link a -> b"] / counts["link b -> c"], 2, places=1)


if __name__ == "__main__":
    isolate()
    unittest.main()
