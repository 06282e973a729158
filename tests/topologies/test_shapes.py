"""Presets, generators, and the flags that shape a topology."""

import json
import unittest

from commands import CASES, SOURCE, topology
from wiring import Wiring, WiringTest


class Presets(WiringTest):
    def test_dgx1_is_the_cube_mesh(self):
        case = Wiring(json.loads((CASES / "dgx1.json").read_text()))
        expected = {(f"gpu{a[1]}", f"gpu{b[1]}"): case.rate(a, b) for a, b in case.links}
        preset = self.open("dgx1")
        self.assertEqual({pair: preset.rate(*pair) for pair in preset.links}, expected)
        self.assertEqual(preset.unit, 25)

    def test_every_file_is_compiled_in_and_listed(self):
        listed = [row["preset"] for row in self.synth_json("topology", "--list") if "preset" in row]
        files = sorted((SOURCE / "topologies" / "presets").glob("*.json"))
        self.assertEqual(sorted(listed), sorted(path.stem for path in files))
        for path in files:
            self.assertEqual(self.open(path.stem).document, self.open(path).document)

    def test_each_gpu_has_the_bandwidth_of_its_data_sheet(self):
        for name, ranks, rate in [
            ("dgx1-pcie", 8, 150),
            ("DGX-2", 16, 150),
            ("dgx_a100", 8, 300),
            ("DGXH100", 8, 450),
            ("nvlink4", 4, 300),
        ]:
            machine = self.open(name)
            totals = [
                sum(machine.rate(gpu, peer) for peer in machine.neighbours(gpu, "nvlink"))
                for gpu in machine.ranks
            ]
            self.assertEqual(totals, [rate] * ranks, name)

    def test_a_file_wins_over_a_name_and_a_folder_does_not(self):
        (self.folder / "dgx2").mkdir()
        self.write("dgx1", topology([("a", "b", 5)]))
        self.assertEqual(len(self.open("dgx2").ranks), 16)
        self.assertEqual(self.open("dgx1").ranks, ["a", "b"])

    def test_mistakes(self):
        self.assert_refused(["topology", "dgx-a10"], "did you mean 'dgx-a100'")
        self.assert_refused(["topology", "nowhere.json"], "nowhere.json")
        self.assert_refused(["topology", "dgx1", "--nvlink", "switch"], "states its links")


class Generators(WiringTest):
    def test_sizes(self):
        for source, ranks, switches, links in [
            ("ring:8", 8, 0, 16),
            ("ring:2", 2, 0, 2),
            ("ring:1", 1, 0, 0),
            ("uniring:5", 5, 0, 5),
            ("line:4", 4, 0, 6),
            ("star:5", 5, 0, 8),
            ("Full_Mesh:5", 5, 0, 20),
            ("switch:6", 6, 1, 12),
            ("mesh:3x4", 12, 0, 34),
            ("torus:8x8", 64, 0, 256),
            ("torus:2x3x4", 24, 0, 120),
            ("hypercube:16", 16, 0, 64),
            ("hypercube:4d", 16, 0, 64),
            ("hypercube:3", 8, 0, 24),
            ("fattree:12", 12, 4, 30),
            ("fat-tree:2x2x3", 12, 7, 36),
        ]:
            made = self.open(source)
            sizes = (len(made.ranks), len(made.of_kind("switch")), len(made.links))
            self.assertEqual(sizes, (ranks, switches, links), source)

    def test_a_torus_wraps_along_each_side(self):
        self.assertEqual(
            self.open("torus:3x4").neighbours("gpu0"), ["gpu1", "gpu3", "gpu4", "gpu8"]
        )

    def test_bandwidths(self):
        self.assertEqual(self.open("ring:4@11.8").rate("gpu0", "gpu3"), 11.8)
        self.assertEqual(self.open("ring:4@200Gb/s").unit, 25)
        self.assertEqual(self.open("ring:4", "--assume", "link=7,unit=3.5").unit, 3.5)
        self.assertEqual(self.open("fat-tree:2x4").rate("leaf1", "spine1.0"), 100)
        narrow = self.open("fat-tree:2x4", "--oversubscribe", "4:1")
        self.assertEqual(narrow.rate("leaf1", "spine1.0"), 25)

    def test_bad_sizes(self):
        for source, cause in [
            ("ring", "as in ring:8"),
            ("ring:0", "at least 1"),
            ("ring:-3", "expected a size"),
            ("ring:4x4", "expected a size"),
            ("ring:8@0", "above zero"),
            ("ring:8@nan", "above zero"),
            ("mesh:8", "full-mesh:8"),
            ("torus:400x400", "limit of 131072 ranks"),
            ("ring:99999999999999999999", "limit of 131072 ranks"),
            ("hypercube:24", "power of two"),
        ]:
            self.assert_refused(["topology", source], source, cause)


class Hosts(WiringTest):
    def test_flat(self):
        cluster = self.open("dgx-a100", "--hosts", 3)
        hosts = [cluster.nodes[rank]["host"] for rank in cluster.ranks]
        self.assertEqual(hosts, [f"host{rank // 8}" for rank in range(24)])
        self.assertEqual(len(cluster.neighbours("network", "net")), 24)
        self.assertEqual((cluster.rate("h2/nic7", "network"), cluster.unit), (25, 25))

    def test_by_rail(self):
        cluster = self.open("dgx-h100", "--hosts", 2, "--network", "rail")
        self.assertEqual(cluster.neighbours("rail5"), ["h0/nic5", "h1/nic5"])
        joined = self.open("dgx-h100", "--hosts", 2, "--network", "rail", "--oversubscribe", 4)
        self.assertEqual(joined.rate("rail5", "spine"), 25)

    def test_oversubscribed(self):
        cluster = self.open("pcie8", "--hosts", 4, "--network", "oversubscribed")
        self.assertEqual(cluster.neighbours("spine"), ["leaf0", "leaf1"])
        self.assertEqual(cluster.rate("leaf0", "spine"), 25)
        uneven = self.open("pcie8", "--hosts", 4, "--oversubscribe", 5, "--assume", "leaf-hosts=3")
        self.assertEqual([uneven.rate(f"leaf{i}", "spine") for i in (0, 1)], [15, 5])

    def test_a_dgx1_brings_its_four_nics(self):
        cluster = self.open("dgx1", "--hosts", 2)
        self.assertEqual([cluster.rate(nic, "network") for nic in cluster.named("nic")], [12.5] * 8)

    def test_nics_are_assumed_where_none_is_listed(self):
        cluster = self.open("ring:4", "--hosts", 2, "--assume", "nics=2,nic=10")
        self.assertEqual(cluster.neighbours("h1/nic1"), ["h1/gpu2", "h1/gpu3", "network"])
        self.assertEqual(cluster.unit, 10)
        self.assertIn("--assume nics=4", self.synth("topology", "ring:4", "--hosts", 2).stderr)

    def test_chosen_nics(self):
        cluster = self.open("dgx2", "--hosts", 2, "--nics", "nic0,nic4")
        self.assertEqual(
            cluster.neighbours("network"), ["h0/nic0", "h0/nic4", "h1/nic0", "h1/nic4"]
        )

    def test_limits_and_owners_are_copied(self):
        host = topology([("a", "b", 25), ("b", "m", 25)], kinds={"m": "relay"})
        host["nodes"][2]["owner"] = 1
        host["limits"] = [{"name": "bus", "links": [["a", "b"], ["b", "a"]], "gb_per_s": 30}]
        cluster = self.open(self.write("host.json", host), "--hosts", 2)
        self.assertEqual(cluster.nodes["h1/m"]["owner"], 3)
        limit = cluster.document["limits"][1]
        self.assertEqual((limit["name"], limit["links"][0]), ("h1/bus", ["h1/a", "h1/b"]))

    def test_a_saved_host_joins_as_its_source_does(self):
        self.synth("topology", "mi250", "-o", "host.json")
        self.assertEqual(
            self.open("host.json", "--hosts", 2).links, self.open("mi250", "--hosts", 2).links
        )

    def test_mistakes(self):
        self.synth("topology", "dgx2", "--hosts", 2, "-o", "two.json")
        for words, cause in [
            (["two.json", "--hosts", 2], "copies one host"),
            (["dgx2", "--hosts", 10000], "limit of 131072 ranks"),
            (["dgx2", "--network", "rail"], "needs --hosts"),
            (["dgx2", "--oversubscribe", 2], "needs --hosts"),
            (["dgx2", "--hosts", 2, "--network", "bus"], "flat, rail or oversubscribed"),
            (["dgx2", "--hosts", 2, "--oversubscribe", "1:0"], "expected a ratio"),
            (["dgx2", "--hosts", 2, "--nics", "eth9"], "no NIC is called 'eth9'"),
            (["dgx2", "--assume", "pci=3"], "did you mean 'pcie'"),
            (["dgx2", "--assume", "nics=1.5"], "whole number"),
        ]:
            self.assert_refused(["topology", *words], cause)


class Allocations(WiringTest):
    def test_ranks_keep_their_order_and_their_identity(self):
        part = self.open("dgx1", "--ranks", "4,0-1")
        self.assertEqual([part.nodes[rank]["index"] for rank in part.ranks], [4, 0, 1])
        self.assertEqual(part.direct("nvlink"), {(0, 1): 50, (0, 4): 50})

    def test_hosts_with_no_rank_left_go(self):
        part = self.open("pcie8", "--hosts", 3, "--host-memory", "--ranks", "1,23")
        self.assertEqual(
            part.named("memory"), ["h0/memory1", "h0/memory4", "h2/memory0", "h2/memory7"]
        )
        self.assertEqual([part.nodes[name]["owner"] for name in part.named("memory")], [0, 0, 1, 1])
        self.assertFalse([name for name in part.nodes if name.startswith("h1/")])

    def test_dead_links_and_nodes(self):
        self.assertEqual(
            self.open("dgx1", "--without", "4-0", "--without", "gpu0-gpu2").neighbours("gpu0"),
            ["gpu1", "gpu3"],
        )
        cluster = self.open("dgx-a100", "--hosts", 2, "--without", "nic3,h1/gpu0-h1/nvswitch")
        self.assertEqual(len(cluster.neighbours("network")), 14)
        self.assertEqual(cluster.neighbours("h1/gpu0"), ["h1/pcie0"])
        self.assertIn("h0/nvswitch", cluster.neighbours("h0/gpu0"))

    def test_names_may_hold_dashes(self):
        names = ["a-1", "b-2", "c"]
        self.write("t.json", topology([(names[i - 1], names[i], 25) for i in range(3)]))
        self.assertEqual(self.open("t.json", "--without", "a-1-b-2").neighbours("a-1"), ["c"])

    def test_the_longest_name_is_kept_whole_or_refused(self):
        longest = "é" * 512
        self.write("t.json", topology([(longest, "b", 25), ("b", "c", 25)]))
        self.assertEqual(self.open("t.json", "--ranks", "0,1").neighbours("b"), [longest])
        self.assert_refused(["topology", "t.json", "--hosts", 2], "limit of 1024 bytes in a name")

    def test_mistakes_write_nothing(self):
        for flags, cause in [
            (["--ranks", "0,8"], "'8' is not a rank"),
            (["--ranks", "0,1,0"], "listed twice"),
            (["--ranks", "3-1"], "backwards"),
            (["--ranks", "0,5"], "rank 1 (gpu5) is unreachable"),
            (["--without", "0-5"], "no link joins 0 and 5"),
            (["--without", "0-gpu9"], "'gpu9'"),
            (["--without", "3"], "--ranks"),
            (["--without", "0-1,0-2,0-3,0-4"], "unreachable"),
        ]:
            self.assert_refused(["topology", "dgx1", *flags, "-o", "out.json"], "dgx1", cause)
        self.assertFalse((self.folder / "out.json").exists())


class Staging(WiringTest):
    def test_each_gpu_gets_a_buffer_in_its_sockets_memory(self):
        box = self.open("pcie8", "--host-memory", "--assume", "memory=40")
        self.assertEqual([box.nodes[name]["owner"] for name in box.of_kind("relay")], [*range(8)])
        self.assertEqual(box.neighbours("dram1"), ["cpu1", *(f"memory{i}" for i in range(4, 8))])
        self.assertEqual(
            (box.links["cpu1", "dram1"]["kind"], box.rate("dram1", "cpu1")), ("memory", 40)
        )

    def test_on_a_large_machine_a_sockets_gpus_share_one(self):
        box = self.open("pcie8", "--host-memory", "--hosts", 16)
        self.assertEqual([box.nodes[n]["owner"] for n in box.of_kind("relay")], [*range(0, 128, 4)])

    def test_without_cpus_a_ranks_links_to_the_buffers_are_one(self):
        self.assertEqual(len(self.open("ring:4", "--host-memory").neighbours("memory3")), 4)
        words = ["ring:4", "--host-memory", "broadcast", "--goal", "bandwidth"]
        self.assertEqual(self.synth_json("solve", *words)[0]["pipelined"], "1/3")

    def test_without_peer_access_an_allreduce_takes_two_steps(self):
        (found,) = self.synth_json("solve", "pcie8", "--no-p2p", "allreduce", "--goal", "latency")
        self.assertEqual(found["steps"], 2)

    def test_a_ring_stages_in_the_near_socket(self):
        links = [(f"gpu{i}", f"cpu{i % 2}", 25) for i in range(8)] + [("cpu0", "cpu1", 25)]
        box = self.write("box.json", topology(links, kinds={"cpu0": "switch", "cpu1": "switch"}))
        (ring,) = self.synth_json("solve", box, "--no-p2p", "allreduce", "--engine", "ring")
        self.assertEqual(ring["pipelined"], "7/4")

    def sends(self, *flags):
        words = ["allgather", "--engine", "ring", "-o", "ring.json"]
        self.synth("solve", "pcie8", *flags, *words)
        algorithm = self.read("ring.json")
        nodes = algorithm["topology"]["nodes"]
        ends = [(send[1], send[-1]) for step in algorithm["steps"] for send in step["copy"]]
        return [(nodes[a], nodes[b]) for a, b in ends]

    def test_without_peer_access_every_send_is_staged(self):
        sends = self.sends("--no-p2p")
        self.assertTrue(all("relay" in (a["kind"], b["kind"]) for a, b in sends))

    def test_without_gpudirect_only_relays_cross_the_network(self):
        sends = self.sends("--hosts", 2, "--no-gpudirect")
        crossings = {(a["kind"], b["kind"]) for a, b in sends if a["host"] != b["host"]}
        self.assertEqual(crossings, {("relay", "relay")})


if __name__ == "__main__":
    unittest.main()
