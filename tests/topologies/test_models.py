"""What follows from a GPU's or a CPU's model, and which stated figures are not believed."""

import unittest

from test_dumps import GPU, NVSWITCH, gpu, hwloc_object, link, nic, pci, system
from test_pastes import PEER_ACCESS, TITLES, matrix
from wiring import WiringTest

GEN5 = 'link_speed="32.0 GT/s PCIe" link_width="16"'
HGX = matrix(4, lambda a, b: "NV18")
PAIR = matrix(2, lambda a, b: "PHB")


def identity(device, vendor="10de"):
    return f'vendor="0x{vendor}" device="0x{device}"'


def card(bus, kind, names=(), speed=31.507692, port_speed=None):
    """An hwloc PCI device below its port. An OS device's gp_index is 100 more than its number."""
    inside = "".join(os_device(name) for name in names)
    place = {"pci_busid": f"0000:{bus:02x}:00.0", "pci_link_speed": speed}
    device = hwloc_object("PCIDev", inside, pci_type=kind, **place)
    return hwloc_object(
        "Bridge", device, pci_busid="0000:00:01.0", pci_link_speed=port_speed or speed
    )


def os_device(name):
    return hwloc_object("OSDev", name=name, gp_index=100 + int(name[4:]))


def lstopo(inside, name="", count=0, cell=lambda a, b: 100000, diagonal=1000000):
    indexes = " ".join(str(100 + i) for i in range(count))
    values = " ".join(
        str(diagonal if a == b else cell(a, b)) for a in range(count) for b in range(count)
    )
    table = (
        f'<distances2 nbobjs="{count}" name="{name}"><indexes>{indexes}</indexes>'
        f"<u64values>{values}</u64values></distances2>"
    )
    machine = hwloc_object("Machine", "".join(inside), nodeset="0x1")
    return f'<topology version="2.0">{machine}{table * bool(count)}</topology>'


class Names(WiringTest):
    def test_where_tools_print_a_name(self):
        for line in [
            "GPU models and configuration : GPU 0: NVIDIA B200",
            "GPU 0,1,2,3: NVIDIA GB200",
            "[1,0]<stdout>:GPU 2: NVIDIA B300 SXM6 AC (UUID: GPU-0a1b)",
            "|   0  NVIDIA B200        On  |   00000000:18:00.0 Off |      0 |",
            "1, NVIDIA B200, 183359 MiB",
            "    Product Name           : NVIDIA B200",
            "18:00.0 3D controller: NVIDIA Corporation GB100 [B200] (rev a1)",
        ]:
            for text in [f"{line}\n{HGX}", f"{HGX}\n{line}"]:
                self.assertEqual(self.open_text(text).rate("gpu3", "nvswitch"), 900, line)

    def test_names_of_other_machines(self):
        for line in ["It works on 4 NVIDIA B200 too", "me@b200-7:~$", "GPU 0: GeForce RTX 4090"]:
            box = self.open_text(f"{line}\n{HGX}")
            self.assertEqual((box.rate("gpu3", "nvswitch"), box.of_kind("relay")), (450, []), line)

    def test_the_figures_of_each_model(self):
        for name, link_count, nvlink, pcie in [
            ("Tesla P100-SXM2-16GB", 1, 20, 12.5),
            ("Tesla V100-SXM2-32GB", 2, 50, 12.5),
            ("NVIDIA RTX A6000", 4, 56, 25),
            ("NVIDIA GeForce RTX 3090", 4, 56, 25),
            ("A100-SXM4-40GB", 4, 100, 25),
            ("NVIDIA H800", 8, 200, 50),
            ("NVIDIA H100 NVL", 12, 300, 50),
        ]:
            box = self.open_text(
                f"GPU 0: {name}\n" + matrix(2, lambda a, b, n=link_count: f"NV{n}")
            )
            self.assertEqual(
                (box.rate("gpu0", "gpu1"), box.rate("gpu1", "cpu0")), (nvlink, pcie), name
            )

    def test_mixed_cards(self):
        box = self.open_text(f"GPU 0: Tesla T4\nGPU 1: NVIDIA GeForce RTX 5090\n{PAIR}")
        self.assertEqual([box.rate(rank, "cpu0") for rank in box.ranks], [12.5, 50])
        self.assertEqual([box.nodes[rank].get("p2p") for rank in box.ranks], [None, False])

    def test_a_model_with_too_few_links_for_a_mesh_has_a_switch(self):
        box = self.open_text("GPU 0: Tesla V100-SXM3-32GB\n" + matrix(4, lambda a, b: "NV6"))
        self.assertEqual(box.rate("gpu0", "nvswitch"), 150)

    def test_four_gpus_behind_a_switch_beside_grace_are_blackwell(self):
        text = matrix(4, lambda a, b: "NV18", lambda row: f"0-71\t0,3-9\t\t{2 + row}", TITLES)
        self.assertEqual(self.open_text(text).rate("gpu0", "nvswitch"), 900)

    def test_geforce_lacks_peer_access_unless_told_otherwise(self):
        named = f"GPU 0: NVIDIA GeForce RTX 4090\n{PAIR}"
        dump = system("".join(gpu(i, i, more='sm="89"', slot=identity(2684)) for i in (0, 1)))
        for text, flags, lacks in [
            (named, [], True),
            (dump, [], True),
            (lstopo(card(i, "0300 [10de:2b85]") for i in (1, 2)), [], True),
            (named + PEER_ACCESS.format("OK"), [], False),
            (dump, ["--assume", "p2p=1"], False),
            (dump.replace("2684", "26b9"), [], False),
            (named.replace("GeForce RTX 4090", "RTX 4000 Ada Generation"), [], False),
        ]:
            box = self.open_text(text, *flags)
            self.assertEqual(box.nodes["gpu1"].get("p2p", True), not lacks, text)
            self.assertEqual(len(box.of_kind("relay")), 2 * lacks)
        self.assertIs(self.open_text(named).nodes["gpu0"]["gpudirect"], False)

    def test_peer_access_is_assumed_only_where_nothing_tells(self):
        def dump(capability):
            return system("".join(gpu(i, i, more=f'sm="{capability}"') for i in (0, 1)))

        for text, is_assumed in [
            (PAIR, True),
            (f"GPU 0: NVIDIA L40S\n{PAIR}", False),
            (PAIR + PEER_ACCESS.format("OK"), False),
            (dump(80), False),
            (dump(89), True),  # an L40S, or an RTX 4090
            (lstopo(card(i, "0300 [1002:744c]") for i in (1, 2)), True),
        ]:
            self.assertEqual("peer access works" in self.open_text(text).notes, is_assumed, text)

    def test_the_link_between_cpus(self):
        dump = system(gpu(1, 0), gpu(2, 1))
        intel = 'arch="x86_64" vendor="GenuineIntel" familyid="6" modelid="{}"'.format
        for cpu, rate in [
            (intel(79), 6),
            (intel(106), 10),
            (intel(143), 22),
            (intel(207), 40),
            ('vendor="AuthenticAMD"', 16),
            ('arch="ppc64"', 32),
            ('arch="x86_64"', 12.5),
        ]:
            box = self.open_text(dump.replace("<cpu ", f"<cpu {cpu} "))
            self.assertEqual(box.rate("cpu0", "cpu1"), rate, cpu)
        lscpu = "Vendor ID: GenuineIntel\nBIOS CPU family: 179\nCPU family: 6\nModel: 143\n"
        self.assertEqual(
            self.open_text(lscpu + PAIR.replace("PHB", "SYS")).rate("cpu0", "cpu1"), 22
        )
        infos = {"CPUVendor": "GenuineIntel", "CPUFamilyNumber": 6, "CPUModelNumber": 207}
        info = "".join(f'<info name="{key}" value="{value}"/>' for key, value in infos.items())
        packages = [
            hwloc_object("Package", info + card(i, "0302 [10de:26b9]"), nodeset=hex(i))
            for i in (1, 2)
        ]
        self.assertEqual(self.open_text(lstopo(packages)).rate("cpu0", "cpu1"), 40)


class Baseboards(WiringTest):
    def open_cards(self, count, kind, *flags, beside=""):
        return self.open_text(lstopo([*(card(i, kind) for i in range(count)), beside]), *flags)

    def test_the_model_gives_the_links_that_a_source_leaves_out(self):
        self.assertEqual(self.open_cards(8, "0302 [10de:2330]").rate("gpu7", "nvswitch"), 450)
        self.assertEqual(self.open_cards(4, "0302 [10de:20b0]").rate("gpu0", "gpu3"), 100)
        part = self.open_cards(4, "0302 [10de:20b0]", beside=card(9, "0680 [10de:1af1]"))
        self.assertEqual(part.rate("gpu0", "nvswitch"), 300)
        self.assertEqual(
            list(self.open_cards(8, "1200 [1002:74a1]").direct("xgmi").values()), [64] * 28
        )
        hint = system("".join(pci(i, GPU, slot=identity("20b2")) for i in range(8)))
        self.assertEqual(self.open_text(hint).rate("gpu0", "nvswitch"), 300)

    def test_where_none_are_assumed(self):
        cards = self.open_cards(8, "0302 [10de:2331]")
        self.assertIn("warning: hwloc reports no NVLink", cards.notes)
        dump = system("".join(gpu(i, i, slot=identity(2330)) for i in range(8)))
        for box in [
            cards,
            self.open_text(dump),
            self.open_cards(8, "0302 [10de:2330]", "--nvlink", "none"),
        ]:
            self.assertEqual(box.neighbours("gpu0"), ["cpu0"])


class Placeholders(WiringTest):
    def test_hwlocs_constant_for_xgmi(self):
        def xgmi_links(count, device, **matrix):
            cards = [card(i, f"0380 [1002:{device}]", [f"rsmi{i}"]) for i in range(count)]
            return self.open_text(lstopo(cards, "XGMIBandwidth", count, **matrix)).direct("xgmi")

        self.assertEqual(xgmi_links(8, "740c"), self.open("mi250").direct("xgmi"))
        self.assertEqual(set(xgmi_links(4, "738c").values()), {46})
        self.assertEqual(set(xgmi_links(4, "66a1").values()), {round(46 * 2 / 3, 6)})
        self.assertEqual(xgmi_links(2, "740f", diagonal=1638000), {(0, 1): 100})
        self.assertEqual(xgmi_links(2, "74a1", cell=lambda a, b: 50000), {(0, 1): 64})

    def test_hwlocs_rate_for_an_ampere_bridge(self):
        cards = [card(i, "0300 [10de:2230]", [f"nvml{i}"]) for i in range(2)]
        self.assertEqual(
            self.open_text(lstopo(cards, "NVLinkBandwidth", 2)).rate("gpu0", "gpu1"), 56
        )

    def test_idle_links(self):
        for kind, speed, port_speed, rate in [
            ("0302 [10de:2331]", 4, 4, 50),
            ("0302 [10de:2331]", 8, 8, 50),
            ("0302 [10de:2331]", 2, 2, 25),
            ("0302 [10de:2331]", 15.753846, 0.25, 12.5),
            ("0302 [10de:1db4]", 4, 31.507692, 12.5),
            ("0302 [10de:20b5]", 7.876923, 7.876923, 6.25),
            ("0380 [1002:740f]", 4.807692, 4, 25),
            ("0380 [1002:740f]", 31, 31.507692, 25),
        ]:
            box = self.open_text(lstopo([card(1, kind, (), speed, port_speed)]))
            self.assertEqual(box.rate("gpu0", "cpu0"), rate, (kind, speed))

    def test_an_old_nic_keeps_its_slow_slot(self):
        box = self.open_text(
            lstopo([card(1, "0302 [10de:2331]"), card(2, "0207 [15b3:673c]", (), 4)])
        )
        self.assertEqual(box.rate("nic0", "cpu0"), 3.1738)

    def test_a_virtual_machines_ports(self):
        slot = 'link_speed="2.5 GT/s PCIe" link_width="1"'
        devices = gpu(1, 0, more='sm="90"', slot=slot) + pci(2, "0x020700", nic(ib0=400000), slot)
        box = self.open_text(system(devices))
        self.assertEqual((box.rate("gpu0", "cpu0"), box.rate("nic0", "cpu0")), (50, 50))

    def test_a_nic_with_no_line_rate_has_its_slots(self):
        box = self.open_text(system(pci(1, GPU, slot=GEN5) + pci(2, "0x020700", slot=GEN5)))
        self.assertEqual(box.rate("nic0", "cpu0"), 50)

    def test_a_servers_console_chip_is_not_a_gpu(self):
        self.assert_text_refused(lstopo([card(1, "0300 [1002:515e]")]), "lists no GPU")
        cards = [card(1, "0300 [1002:164e]"), card(2, "0300 [1002:744c]")]
        self.assertEqual(self.open_text(lstopo(cards)).nodes["gpu0"]["device"], "0000:02:00.0")


class Partitions(WiringTest):
    def check_packages(self, box, members, kind, peer, rate):
        self.assertEqual(box.ranks, members[0] + members[1])
        for i, names in enumerate(members):
            for name in names:
                self.assertEqual(box.neighbours(name, kind), [f"package{i}"])
                self.assertEqual(box.neighbours(name, "pcie"), [f"pcie{i}"])
            self.assertEqual(box.neighbours(f"package{i}", "pcie"), [])
        self.assertEqual(box.neighbours("cpu0"), ["pcie0", "pcie1"])
        self.assertEqual(box.rate("package0", peer), rate)

    def test_nccl(self):
        links = link("fffffff:ff:ff.0", 18, NVSWITCH)
        part = '<gpu dev="{}" sm="100" mlopart="{}">{}</gpu>'.format
        text = system("".join(pci(i, GPU, part(i, 0, links) + part(i, 1, links)) for i in (0, 1)))
        members = [["gpu0p0", "gpu0p1"], ["gpu1p0", "gpu1p1"]]
        self.check_packages(self.open_text(text), members, "nvlink", "nvswitch", 900)
        shape = [self.write("m.xml", text), "--hosts", 2]
        self.synth("solve", *shape, "allreduce", "--engine", "rings", "-o", "a.json")
        self.assertEqual(self.synth_json("verify", "a.json")[0]["ranks"], 8)

    def test_rccl(self):
        ids = [f"0000:0{i // 2}:00.{i % 2}" for i in range(4)]
        devices = ""
        for i, bus_id in enumerate(ids):
            links = "".join(link(other, 1, tag="xgmi") for other in ids if other != bus_id)
            devices += f'<pci busid="{bus_id}"><gpu dev="{i}" gcn="gfx942">{links}</gpu></pci>'
        members = [["gpu0", "gpu1"], ["gpu2", "gpu3"]]
        self.check_packages(self.open_text(system(devices)), members, "xgmi", "package1", 64)

    def test_hwloc(self):
        kind, members = "1200 [1002:74a1]", [["gpu0", "gpu1"], ["gpu2", "gpu3"]]
        together = [card(i, kind, [f"rsmi{i}", f"rsmi{i + 1}"]) for i in (0, 2)]
        unattached = [os_device(f"rsmi{i + 1}") + card(i, kind, [f"rsmi{i}"]) for i in (0, 2)]
        for text in [
            lstopo(together, "XGMIBandwidth", 4),
            lstopo(unattached, "XGMIBandwidth", 4),
            lstopo(together, "XGMIBandwidth", 4, lambda a, b: 819200 * (a // 2 == b // 2)),
        ]:
            self.check_packages(self.open_text(text), members, "xgmi", "package1", 64)


class OtherTools(WiringTest):
    def test_they_are_named(self):
        for text, tool in [
            (PAIR.replace("GPU", "NPU").replace("PHB", "HCCS"), "npu-smi"),
            (PAIR.replace("PHB", "MX") + "MX = Connection traversing MetaXLink", "mx-smi"),
            ("  GPU 0/0 GPU 1/0\nGPU 0/0 S SYS\nGPU 1/0 SYS S\n", "xpu-smi"),
            ("- topology: tree\n  cluster_default: true\n", "Slurm"),
            ("Machine (62GB total)\n  Package L#0\n", "lstopo"),
            ("n0:1:1 [0] NCCL INFO Channel 00/02 : 0 1\n", "NCCL_TOPO_DUMP_FILE"),
            ("GPU 0: Tesla T4 (UUID: GPU-0a1b)\n", "nvidia-smi -L"),
            ('<?xml version="1.0"?><nvidia_smi_log/>', "nvidia-smi -q -x"),
            ({"gpus_per_node": 8, "node_betas_list": [1]}, "TACCL"),
            ({"gpus": [{"id": 0, "threadblocks": []}]}, "MSCCL++"),
        ]:
            with self.subTest(tool):
                self.assert_text_refused(text, tool)
                self.assert_refused(["import", "machine.txt"], tool)

    def test_a_damaged_table_keeps_its_own_message(self):
        self.assert_text_refused("n0 NCCL INFO\n" + PAIR.rsplit("GPU1", 1)[0], "truncated")


if __name__ == "__main__":
    unittest.main()
