"""Which links the groups of `synth build --groups` are given."""

import unittest
from fractions import Fraction

from commands import CommandTest


class Groups(CommandTest):
    def fastest(self, source, groups):
        """By group: the GB/s of its best allgather, and the nodes that its sends pass."""
        words = [*source.split(), "--groups", groups, "--collectives", "allgather", "-o", "out"]
        best = {}
        for row in sorted(self.synth_json("build", *words), key=lambda row: row["from_bytes"]):
            file = self.read(row["file"])
            nodes = [node["name"] for node in file["topology"]["nodes"]]
            sends = [send for step in file["steps"] for send in step["copy"]]
            rate = row["unit_gb_per_s"] * row["ranks"] / Fraction(row["pipelined"])
            rate = row.get("concurrency", {}).get("gb_per_s", rate)
            best[row["topology"].split("-")[-1]] = rate, {nodes[i] for s in sends for i in s[1:]}
        return best

    def test_a_host_keeps_off_the_network(self):
        for source in ("dgx-a100 --hosts 2", "pcie8 --hosts 2 --ranks 0-2,8 --no-p2p"):
            _, passed = self.fastest(source, "host")["host0"]
            self.assertEqual([name for name in passed if "nic" in name], [])

    def test_each_rail_has_its_own_nic_to_itself(self):
        groups = self.fastest("dgx-a100 --hosts 2 --network rail", "rail")
        for rail in range(8):
            rate, passed = groups[f"rail{rail}"]
            self.assertEqual(rate, 50)
            self.assertEqual({name for name in passed if "rail" in name}, {f"rail{rail}"})

    def test_the_other_nics_stand_in_for_a_dead_one(self):
        source = "dgx-h100 --hosts 2 --assume nic=5 --without h1/nic2"
        groups = self.fastest(source, "rail")
        slowest = min(groups[f"rail{rail}"][0] for rail in range(8))
        self.assertAlmostEqual(slowest, 2 * 5 * 7 / 8)  # two on one NIC would get 5

    def test_a_colon_gives_a_stride(self):
        _, passed = self.fastest("switch:8", "1-7:3")["group0"]
        self.assertEqual(passed & {f"gpu{i}" for i in range(8)}, {"gpu1", "gpu4", "gpu7"})
        self.assert_refused(["build", "switch:8", "--groups", "0-3:4-7", "-o", "out"], "stride")


if __name__ == "__main__":
    unittest.main()
