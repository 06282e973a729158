"""Recent machines, NVLink racks, dragonflies, and hosts that are cabled without a switch."""

import itertools
import unittest

from commands import BUILD
from wiring import WiringTest


def cables(cluster):
    """{(host, other host): GB/s} over the network links between NICs."""
    rates = {}
    for (a, b), link in cluster.links.items():
        if link["kind"] == "net":
            pair = tuple(int(cluster.nodes[end]["host"].removeprefix("host")) for end in (a, b))
            rates[pair] = rates.get(pair, 0) + link["gb_per_s"]
    return rates


class Presets(WiringTest):
    def test_bandwidths_are_those_of_the_data_sheets(self):
        for name, ranks, to_gpus, to_network in [
            ("dgx-h200", 8, 450, 400),
            ("dgx-b200", 8, 900, 400),
            ("dgx-b300", 8, 900, 800),
            ("gb200-nvl72", 72, 900, 3600),
            ("mi300x", 8, 448, 400),
            ("dgx-spark", 1, 0, 50),
            ("l40s", 8, 0, 100),
            ("rtx4090", 8, 0, 12.5),
        ]:
            with self.subTest(name):
                pair = self.open(name, "--hosts", 2)
                peers = set(pair.neighbours(pair.ranks[-1], "nvlink", "xgmi"))
                rates = [pair.rate(pair.ranks[-1], peer) for peer in peers - {*pair.named("cpu")}]
                self.assertEqual((len(pair.ranks), sum(rates)), (2 * ranks, to_gpus))
                ports = sum(pair.rate(nic, "network") for nic in pair.named("nic")) / 2
                self.assertEqual(ports, to_network)

    def test_the_two_ports_of_a_spark_share_its_slots(self):
        words = ["dgx-spark", "broadcast", "--hosts", 2, "--goal", "bandwidth"]
        found = self.synth_json("solve", *words)[0]
        self.assertEqual((found["unit_gb_per_s"], found["bound"]), (25, "1"))

    def test_geforce_cards_stage_through_memory_unless_they_have_peer_access(self):
        self.assertEqual(len(self.open("rtx4090").of_kind("relay")), 8)
        patched = self.open("rtx4090", "--assume", "p2p=1")
        self.assertEqual((patched.of_kind("relay"), patched.notes), ([], ""))

    def test_what_the_runtime_lacks_is_said(self):
        for machine, keys, phrase in [
            ("gb200-nvl72 --ranks 0-7", ["multi-node-nvlink"], "NVLink between hosts"),
            ("mi300x", ["rocm"], "ROCm"),
            ("dgx-b200 --aggregators nvswitch", ["in-switch-reduction"], "NVLS"),
            ("gb200-nvl72 --ranks 0-3", None, None),
            ("dgx-b200 --hosts 2", None, None),
        ]:
            with self.subTest(machine):
                words = ["solve", *machine.split(), "allgather", "--goal", "latency"]
                message = self.synth(*words, "-o", "found.json").stderr
                self.assertIn(phrase, message) if phrase else self.assertNotIn("lacks", message)
                self.assertEqual(
                    self.synth_json("verify", "found.json")[0].get("runtime_lacks"), keys
                )


class Racks(WiringTest):
    def test_each_rack_has_its_own_fabric(self):
        cluster = self.open("gb200-nvl72", "--hosts", 2, "--network", "rail")
        hosts = [cluster.nodes[rank]["host"] for rank in cluster.ranks]
        self.assertEqual(hosts, [f"host{rank // 4}" for rank in range(144)])
        self.assertEqual(cluster.neighbours("rack1/nvswitch"), sorted(cluster.ranks[72:]))
        self.assertEqual(cluster.neighbours("rail3"), sorted(f"h{i}/nic3" for i in range(36)))
        self.assertEqual(len(cluster.named("rail")), 4)

    def test_a_leaf_has_whole_racks(self):
        cluster = self.open("gb200-nvl72", "--hosts", 3, "--oversubscribe", 2, "--nics", "nic0")
        self.assertEqual([cluster.rate(f"leaf{i}", "spine") for i in (0, 1)], [900, 450])

    def test_names_are_those_of_hosts(self):
        rack = self.open("gb200-nvl72", "--hosts", "tray[01-18]")
        self.assertEqual(
            (rack.ranks[-1], rack.nodes[rack.ranks[-1]]["host"]), ("tray18/gpu3", "tray18")
        )
        self.assertEqual(len(self.open("gb200-nvl72", "--hosts", "tray[01-36]").ranks), 144)
        self.assert_refused(["topology", "gb200-nvl72", "--hosts", "a,b"], "each rack has 18")
        self.assert_refused(["topology", "gb200-nvl72", "--hosts", 3600], "counts racks")


class Switchless(WiringTest):
    def test_cables_follow_the_graph(self):
        for network, hosts, neighbours, rate in [
            ("ring", 2, [1], 400),
            ("ring", 5, [1, 4], 200),
            ("line", 3, [1], 200),
            ("mesh", 4, [1, 2, 3], 100),
            ("mesh:2x3", 6, [1, 3], 100),
            ("torus:3x3", 9, [1, 2, 3, 6], 100),
        ]:
            with self.subTest(network=network, hosts=hosts):
                cluster = self.open("dgx-h200", "--hosts", hosts, "--network", network)
                rates = cables(cluster)
                self.assertEqual(sorted(b for a, b in rates if a == 0), neighbours)
                self.assertEqual(set(rates.values()), {rate})
                for nic in cluster.named("nic"):
                    ends = cluster.neighbours(nic, "net")
                    self.assertLessEqual(len(ends), 1)
                    self.assertTrue(all(cluster.rate(end, nic) == 50 for end in ends))

    def test_a_ring_of_sparks_runs_with_checked_data(self):
        machine = ["dgx-spark", "--hosts", 4, "--network", "ring"]
        for collective in ["allreduce", "alltoall"]:
            words = [*machine, collective, "--goal", "bandwidth", "-o", "found.json"]
            self.assertEqual(self.synth_json("solve", *words)[0]["gap"], 0)
            perf = [BUILD / "tools" / "tutti-perf", collective, "--ranks", 4, "--start", "threads"]
            once = ["-b", 16496, "-e", 16496, "-n", 1, "-w", 0, "--algorithm", "found.json"]
            self.assertEqual(self.json_lines(*perf, *once)[0]["wrong"], 0)

    def test_mistakes(self):
        for words, cause in [
            ("dgx-spark --hosts 4 --network mesh", "each of its 3 neighbours, and has 2"),
            ("dgx-h200 --hosts 4 --network torus:3x3", "joins 9 hosts, and --hosts gives 4"),
            ("dgx-h200 --hosts 4 --network ring:x", "expected a size"),
            ("dgx-h200 --hosts 4 --network ring --oversubscribe 2", "no spine"),
            ("dgx-h200 --hosts 4 --network one-way-ring", "ring, mesh"),
        ]:
            self.assert_refused(["topology", *words.split()], cause)


class Dragonflies(WiringTest):
    def test_a_balanced_one(self):
        machine = self.open("dragonfly:9x4x2")
        self.assertEqual(machine.links, self.open("dragonfly:72").links)
        joined = []
        for router in machine.named("router"):
            group, others = router.split(".")[0], machine.neighbours(router)
            groups = [other.split(".")[0] for other in others if other not in machine.ranks]
            self.assertEqual((len(others), len(groups), groups.count(group)), (7, 5, 3))
            joined += [(group, other) for other in groups if other != group]
        pairs = itertools.permutations([f"router{i}" for i in range(9)], 2)
        self.assertEqual(sorted(joined), sorted(pairs))

    def test_small_and_odd_sizes(self):
        for size, ranks in [("1", 1), ("7", 7), ("3x2", 6), ("1x3x2", 6), ("2x5x1@50", 10)]:
            self.assertEqual(len(self.open(f"dragonfly:{size}").ranks), ranks)
        self.assert_refused(["topology", "dragonfly:2x2x2x2"], "dragonfly:9x4x2")


if __name__ == "__main__":
    unittest.main()
