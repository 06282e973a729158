"""Real clusters, from Slurm's topology.conf and the output of ibnetdiscover."""

import random
import unittest

from wiring import WiringTest

TREE = """\
# Two leaves of unlike hosts.
SwitchName=leaf0 Nodes=a[01-03],login1
SwitchName=leaf1 Nodes=h[1-2]x[08-09]
SwitchName=leaf2 Nodes=store[1-9]
SwitchName=spine Switches=leaf[0-2]
"""
MACHINES = ["--machine", "a[01-03]=dgx-a100", "--machine", "h1x08,h1x09,h2x[08-09]=dgx-h100"]


def ibnetdiscover(cables, seed=0):
    """What it prints for (description, description, speed) cables. A switch's starts with MF0."""
    ids, ports = {}, {}
    for cable in cables:
        for name in cable[:2]:
            kind = "S" if name.startswith("MF0") else "H"
            ids.setdefault(name, f'"{kind}-{0xA000 + len(ids):016x}"')
            ports.setdefault(name, [])
        numbers = [len(ports[name]) + 1 for name in cable[:2]]
        for end in 0, 1:
            ports[cable[end]].append((cable[1 - end], numbers[1 - end], cable[2]))
    names = list(ids)
    random.Random(seed).shuffle(names)
    lines = ["#", "# Topology file: generated on Mon Jan  1 00:00:00 2024", "#"]
    for name in names:
        is_switch = ids[name][1] == "S"
        record = "Switch\t40" if is_switch else "Ca\t1"
        lines += ["", "vendid=0x2c9", f'{record} {ids[name]}\t\t# "{name}"']
        for number, (far, port, speed) in enumerate(ports[name], 1):
            guid, lid = ("", "") if is_switch else ("(a1) ", "lid 9 lmc 0 ")
            lines.append(f'[{number}]{guid}\t{ids[far]}[{port}]\t\t# {lid}"{far}" lid 3 {speed}')
    return "\n".join(lines) + "\n"


def switch(name):
    return f"MF0;{name}:MQM8700/U1"


# Two rails, of which n2 lacks the first, and n10 has a slow cable on the second.
RAILS = [
    ("n1 mlx5_2", switch("rail0"), "4xHDR"),
    ("n1 mlx5_10", switch("rail1"), "4xHDR"),
    ("n2 mlx5_10", switch("rail1"), "4xHDR"),
    ("n10 HCA-3", switch("rail0"), "4xHDR"),
    ("n10 HCA-11", switch("rail1"), "1xQDR"),
    ("MT4123 ConnectX6   Mellanox Technologies", switch("idle"), "4xHDR"),
    ("Mellanox Technologies Aggregation Node", switch("rail0"), "4xHDR"),
    *[
        (switch(leaf), switch(spine), "4xNDR")
        for leaf in ("rail0", "rail1", "idle")
        for spine in ("spine0", "spine0", "spine1")
    ],
]


class ClusterTest(WiringTest):
    def cluster(self, text, *flags):
        return self.open(self.write("cluster.txt", text), *flags)

    def refused(self, text, phrase, *flags):
        self.assert_refused(["topology", self.write("cluster.txt", text), *flags], phrase)

    def hosts(self, cluster):
        return list(dict.fromkeys(cluster.nodes[rank]["host"] for rank in cluster.ranks))


class Slurm(ClusterTest):
    def test_unlike_hosts_keep_their_names_and_their_wiring(self):
        cluster = self.cluster(TREE, *MACHINES)
        self.assertEqual(self.hosts(cluster), "a01 a02 a03 h1x08 h1x09 h2x08 h2x09".split())
        self.assertEqual(len(cluster.ranks), 56)
        self.assertEqual(cluster.rate("a02/gpu0", "a02/nvswitch"), 300)
        self.assertEqual(cluster.rate("h2x09/gpu7", "h2x09/nvswitch"), 450)
        self.assertEqual(cluster.rate("a02/nic7", "leaf0"), 25)
        self.assertEqual(cluster.rate("h1x09/nic0", "leaf1"), 50)
        self.assertEqual(cluster.neighbours("spine"), ["leaf0", "leaf1"])
        self.assertIn("10 of the 17 hosts have no --machine", cluster.notes)

    def test_a_jobs_hosts_have_all_of_their_leafs_uplink(self):
        cluster = self.cluster(TREE, *MACHINES, "--hosts", "h2x08,a02", "--oversubscribe", 4)
        self.assertEqual(self.hosts(cluster), ["h2x08", "a02"])
        self.assertEqual(cluster.rate("leaf1", "spine"), 4 * 400 / 4)
        self.assertNotIn("spine", self.cluster(TREE, *MACHINES, "--hosts", 2).nodes)

    def test_the_other_hosts_can_share_a_machine(self):
        for flags in ["ring:4", "a01,a02=dgx1"], ["a01,a02=dgx1", "ring:4"]:
            cluster = self.cluster(TREE, *(f"--machine={flag}" for flag in flags))
            self.assertEqual(len(cluster.ranks), 2 * 8 + 15 * 4)

    def test_link_speeds_are_ratios(self):
        text = "SwitchName=a Nodes=n[1-4] LinkSpeed={}\nSwitchName=b Nodes=n[5-8] LinkSpeed={}\n"
        text += "SwitchName=top Switches=a,b LinkSpeed={}\n"
        for speeds, rates in ((900, 450, 1800), [25, 12.5, 50]), ((100, 100, 100), [25, 25, 100]):
            cluster = self.cluster(text.format(*speeds))
            links = ("n1/nic0", "a"), ("n5/nic0", "b"), ("a", "top")
            self.assertEqual([cluster.rate(*link) for link in links], rates)

    def test_a_host_on_two_leaves_divides_its_nics(self):
        cluster = self.cluster(
            "SwitchName=r0 Nodes=n[1-2]\nSwitchName=r1 Nodes=n[1-2]", "--machine=mi250"
        )
        leaves = [cluster.neighbours(f"n2/nic{nic}", "net") for nic in range(4)]
        self.assertEqual(leaves, [["r0"], ["r1"]] * 2)

    def test_a_block_is_an_nvlink_rack(self):
        text = "BlockName=b1 Nodes=n[1-3]\nBlockName=b2 Nodes=n[4-21]\nBlockSizes=2,4\n"
        cluster = self.cluster(text, "--machine", "gb200-nvl72", "--hosts", "n[2-4],n21")
        racks = [cluster.neighbours(f"n{host}/gpu3", "nvlink")[-1] for host in (2, 3, 4, 21)]
        self.assertEqual(racks, ["rack.n1/nvswitch"] * 2 + ["rack.n4/nvswitch"] * 2)
        self.assertEqual(cluster.neighbours("all-blocks"), ["b1", "b2"])
        self.assertEqual(len(cluster.ranks), 16)

    def test_without_blocks_racks_must_be_named(self):
        text = "SwitchName=s Nodes=r1n[02-18],r2n[01-18]"
        self.refused(text, "nothing says which hosts share a rack", "--machine=gb200-nvl72")
        cluster = self.cluster(text, "--machine=r[1-2]n[01-18]=gb200-nvl72", "--hosts=r1n18,r2n01")
        self.assertEqual(len(cluster.named("nvswitch")), 2)

    def test_every_way_to_write_it(self):
        expected = self.cluster(TREE).document
        scontrol = TREE.replace(" Nodes", " Level=0 LinkSpeed=1 Nodes")
        for text in (
            "\ufeff" + TREE.replace("\n", " \r\n"),
            TREE.encode("utf-16"),
            TREE.lower().replace("=", " = ").replace("\ns", " # note\n\ts"),
            TREE.replace("a[01-03],login1", '"a01,\\\na[02-03],login1"'),
            f"$ cat topology.conf\n```\n{TREE}```\nuser@login1:~$ ",
            scontrol.replace(" Switches", " Level=1 LinkSpeed=1 Nodes=a[01-03] Switches"),
        ):
            self.assertEqual(self.cluster(text).document, expected, text)

    def test_mistakes(self):
        for text, phrase in (
            (TREE.replace("Nodes=store", "Ndoes=store"), "line 4: "),
            (TREE.replace("leaf[0-2]", "leaf[0-3]"), "line 5: no line defines the switch leaf3"),
            (TREE.replace(",login1", ", login1"), "line 2: expected KEY=VALUE at 'login1'"),
            (TREE.replace("1 Nodes", "1\nNodes"), "line 4: it has no SwitchName"),
            (TREE + "SwitchName=leaf1 Nodes=z", "line 6: leaf1 is defined twice"),
            (TREE + "SwitchName=p Switches=q\nSwitchName=q Switches=p", "its own child"),
            (TREE + "SwitchName=p Nodes=z LinkSpeed=100G", "LinkSpeed '100G'"),
            (TREE + 'SwitchName="p Nodes=z"', "line 6: 'p Nodes=z' is not one name"),
            (TREE + "Include more.conf", "Include is not followed"),
            (TREE + "SwitchName=p Nodes=z[1-999999]", "past the limit"),
            (TREE + "SwitchName=island Nodes=z", "z/rank0"),
            ("BlockName=a Nodes=n[1-2]\nBlockName=b Nodes=n2", "n2 is in two blocks"),
            ("RingName=r Nodes=n[1-4]", "--network ring"),
        ):
            self.refused(text, phrase)
        self.refused(TREE, "host a04 is not in it", "--hosts", "a[03-04]")
        self.refused(TREE, "login1 has no --machine", *MACHINES, "--hosts", "a01,login1")
        self.refused(TREE, "a02 is given two machines", *MACHINES, "--machine", "a02=dgx1")
        self.refused(TREE, "no host is called b[1-2]", "--machine", "b[1-2]=dgx1")
        self.refused(TREE, "did you mean 'dgx-a100'", "--machine", "a01=dgx-a10")
        self.refused(TREE, "--network does not apply", "--hosts", 2, "--network", "rail")
        self.assert_refused(["topology", "dgx1", "--machine", "dgx1"], "dgx1 is neither")

    def test_algorithms_are_found_for_it(self):
        flags = ["--machine", "a01=line:3,ring:4", "--hosts", "a01,h1x08", "--goal", "bandwidth"]
        self.synth("solve", self.write("t.conf", TREE), "allgather", *flags, "-o", "a.json")
        self.synth("verify", "a.json")


class Ibnetdiscover(ClusterTest):
    def test_each_cable_has_its_rate_and_its_device(self):
        cluster = self.cluster(ibnetdiscover(RAILS))
        self.assertEqual(self.hosts(cluster), ["n1", "n2", "n10"])
        nics = {
            (nic, cluster.nodes[nic].get("device"), leaf): cluster.rate(nic, leaf)
            for nic in cluster.named("nic")
            for leaf in cluster.neighbours(nic, "net")
        }
        expected = {
            ("n1/nic0", "mlx5_2", "rail0"): 25,
            ("n1/nic1", "mlx5_10", "rail1"): 25,
            ("n2/nic1", "mlx5_10", "rail1"): 25,
            ("n10/nic0", None, "rail0"): 25,
            ("n10/nic1", None, "rail1"): 1,
        }
        self.assertEqual(nics, expected)
        self.assertEqual(cluster.neighbours("spine0+1"), ["rail0", "rail1"])
        self.assertEqual(cluster.rate("rail0", "spine0+1"), 3 * 50)
        self.assertIn("1 adapters are left out", cluster.notes)

    def test_the_order_and_the_spacing_do_not_matter(self):
        expected = self.cluster(ibnetdiscover(RAILS)).document
        text = ibnetdiscover(RAILS, seed=1).expandtabs().replace("\n", "\r\n")
        self.assertEqual(self.cluster("$ sudo ibnetdiscover\r\n" + text).document, expected)

    def test_a_machines_nics_are_found_by_name_or_else_in_order(self):
        host = self.open("mi250").document
        for node in host["nodes"]:
            if node["name"].startswith("nic"):
                node["device"] = "mlx5_" + ["10", "7", "8", "2"][int(node["name"][3])]
        self.write("host.json", host)
        cluster = self.cluster(ibnetdiscover(RAILS), "--machine", "n1=host.json,mi250")
        self.assertEqual(cluster.neighbours("rail0", "net"), ["n1/nic3", "n10/nic0", "spine0+1"])
        on_second = ["n1/nic0", "n10/nic2", "n2/nic2", "spine0+1"]
        self.assertEqual(cluster.neighbours("rail1", "net"), on_second)

    def test_hosts_without_a_switch(self):
        cluster = self.cluster(ibnetdiscover([("a mlx5_0", "b mlx5_0", "4xFDR10")]))
        self.assertEqual(
            [cluster.rate("a/nic0", "b/nic0"), cluster.rate("b/nic0", "a/nic0")], [5, 5]
        )

    def test_mistakes(self):
        text = ibnetdiscover(RAILS)
        self.refused(text + ibnetdiscover(RAILS[::-1]), "has another cable already")
        self.refused(text + '[3]\t"S-00', "expected a cable")
        self.refused(ibnetdiscover([("localhost HCA-1", switch("s"), "4xEDR")]), "rdma-ndd")
        self.refused(text, "--oversubscribe does not apply", "--oversubscribe", 2)
        cut_off = text[: text.rindex("\nCa\t")]
        self.assertIn("cables may be missing", self.cluster(cut_off).notes)


if __name__ == "__main__":
    unittest.main()
