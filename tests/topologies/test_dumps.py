"""NCCL's, RCCL's and hwloc's XML, the JSON of msccl-tools, and this machine."""

import collections
import unittest

from wiring import WiringTest

GEN4 = 'link_speed="16.0 GT/s PCIe" link_width="16"'
NO_SPEED = 'link_speed="" link_width="0"'
NVSWITCH, GPU = "0x068000", "0x030200"


def pci(bus, kind, inside="", slot=GEN4):
    return f'<pci busid="0000:{bus:02x}:00.0" class="{kind}" {slot}>{inside}</pci>\n'


def gpu(bus, dev, links="", more='sm="80" gdr="1"', slot=GEN4):
    return pci(bus, GPU, f'<gpu dev="{dev}" {more}>{links}</gpu>', slot)


def link(target, count, kind=GPU, tag="nvlink"):
    target = target if isinstance(target, str) else f"0000:{target:02x}:00.0"
    return f'<{tag} target="{target}" count="{count}" tclass="{kind}"/>'


def nic(**speeds):
    return "<nic>" + "".join(f'<net name="{k}" speed="{v}"/>' for k, v in speeds.items()) + "</nic>"


def system(*cpus):
    inside = "".join(f'<cpu numaid="{numa}">\n{cpu}</cpu>\n' for numa, cpu in enumerate(cpus))
    return f'<!-- a comment -->\n<system version="1">\n{inside}</system>\n'


def hint_file():
    """As a cloud ships for two sockets, each with two switches over two GPUs and a NIC."""

    def switch(bus):
        gen3 = 'link_speed="8 GT/s" link_width="16"'
        kinds = enumerate([GPU, GPU, "0x020000"], bus + 1)
        return pci(bus, "0x060400", "".join(pci(i, kind, slot=gen3) for i, kind in kinds), gen3)

    return system(switch(0x20) + switch(0x10), switch(0x90) + switch(0xA0))


class Nccl(WiringTest):
    def test_a_dump(self):
        under_switch = gpu(3, 1, link(2, 2) + link(0x77, 1)) + pci(
            4, "0x020700", nic(mlx5_2=100000)
        )
        slow_slot = 'link_speed="8 GT/s" link_width="8"'
        box = self.open_text(
            system(
                pci(1, "0x060400", gpu(2, 0, link(3, 2)) + under_switch),
                pci(8, "0x060400", gpu(9, 4), slow_slot),
            )
        )
        self.assertEqual(box.ranks, ["gpu0", "gpu1", "gpu4"])
        self.assertEqual(box.nodes["gpu4"]["device"], "0000:09:00.0")
        self.assertEqual(box.direct("nvlink"), {(0, 1): 50})
        self.assertEqual(box.neighbours("pcie0"), ["cpu0", "gpu0", "gpu1", "nic0"])
        self.assertEqual((box.nodes["nic0"]["device"], box.rate("nic0", "pcie0")), ("mlx5_2", 12.5))
        self.assertEqual((box.rate("gpu0", "pcie0"), box.rate("gpu4", "cpu1")), (25, 6.25))
        self.assertIn("1 links to GPUs that are not in the file", box.notes)

    def test_ranks_follow_the_job_and_names_the_devices(self):
        box = self.open_text(system(gpu(1, 0, more='rank="1"') + gpu(2, 3, more='rank="0"')))
        self.assertEqual(box.ranks, ["gpu3", "gpu0"])

    def test_real_and_hidden_switch_ids_are_one_fabric(self):
        real = link(0xC0, 9, NVSWITCH) + link(0xC1, 9, NVSWITCH)
        hidden = link("fffffff:ff:ff.0", 18, NVSWITCH)
        gpus = [gpu(i, i, hidden if i == 1 else real, 'sm="100"', NO_SPEED) for i in range(3)]
        box = self.open_text(system("".join(gpus)))
        self.assertEqual(box.named("nvswitch"), ["nvswitch"])
        self.assertEqual([box.rate(rank, "nvswitch") for rank in box.ranks], [900] * 3)
        self.assertIn("--assume pcie=50", box.notes)

    def test_links_to_self_are_left_out_with_a_warning(self):
        box = self.open_text(system(gpu(1, 0, link(1, 12)), gpu(2, 1, link(2, 12))))
        self.assertEqual(box.neighbours("gpu0"), ["cpu0"])
        self.assertIn("warning: 2 NVLink entries point at their own GPU", box.notes)

    def test_links_to_the_cpu_replace_the_slot(self):
        box = self.open_text(
            system(gpu(1, 0, '<c2c bw="40000" count="5"/>'), gpu(2, 1, link(0, 3, "0x068001")))
        )
        self.assertEqual((box.rate("cpu0", "gpu0"), box.rate("gpu1", "cpu1")), (200, 75))

    def test_rccl(self):
        rates = {
            "906": 184,
            "gfx908": 184,
            "910": 200,
            "gfx942": 256,
            "gfx950": 307.2,
            "21943": 200,
        }
        for gcn, rate in rates.items():
            gpus = [gpu(i, i, link(1 - i, 4, tag="xgmi"), f'sm="304" gcn="{gcn}"') for i in (0, 1)]
            self.assertEqual(self.open_text(system("".join(gpus))).direct("xgmi"), {(0, 1): rate})

    def test_virtual_interfaces_and_management_ports_stay_off_the_network(self):
        virtual = nic(docker0=10000, cali01=10000)
        real = pci(5, "0x020000", nic(eno1=1000)) + pci(6, "0x020700", nic(ib0=56000, ib1=56000))
        cluster = self.open_text(
            system(gpu(1, 0) + virtual + real, gpu(2, 1) + virtual), "--hosts", 2
        )
        self.assertEqual(len(cluster.named("nic")), 6)
        cabled = [cluster.nodes[name]["device"] for name in cluster.neighbours("network")]
        self.assertEqual(cabled, ["ib0", "ib1"] * 2)
        self.assertEqual(cluster.rate("h0/nic1", "network"), 7)

    def test_gpudirect_comes_from_the_dump(self):
        text = system(gpu(1, 0, more='gdr="0"') + pci(6, "0x020700", nic(ib0=100000)))
        host = self.open_text(text)
        self.assertFalse(host.nodes["gpu0"]["gpudirect"])
        self.assertEqual(host.of_kind("relay"), [])
        self.assertEqual(len(self.open_text(text, "--hosts", 2).of_kind("relay")), 2)

    def test_a_dump_of_several_hosts(self):
        cpu = gpu(1, 0, link("fffffff:ff:ff.0", 18, NVSWITCH))
        text = "".join(f'<cpu host_hash="0x{i}" numaid="0">{cpu}</cpu>' for i in (7, 9))
        rack = self.open_text(f"<system>{text}</system>")
        self.assertEqual(rack.neighbours("nvswitch"), ["h0/gpu0", "h1/gpu0"])
        self.assertEqual(rack.neighbours("h0/cpu0"), ["h0/gpu0"])

    def test_a_hint_file_knows_devices_by_class(self):
        box = self.open_text(f"$ cat topo.xml\n{hint_file()}$ ")
        self.assertEqual([len(box.named(stem)) for stem in ("gpu", "nic", "pcie")], [8, 4, 4])
        self.assertEqual(box.nodes["gpu0"]["device"], "0000:11:00.0")
        self.assertIn("--nvlink switch", box.notes)

    def test_xml_out_of_a_log_or_a_web_page(self):
        text = hint_file()
        expected = self.open_text(text).document
        for prefix in ["[1,0]<stdout>:", "> ", "2024-05-01T10:00:00Z a&b 0: "]:
            logged = "".join(prefix + line for line in text.splitlines(keepends=True))
            self.assertEqual(self.open_text(logged).document, expected)
        self.assertEqual(
            self.open_text(f"<details>\n```\n{text}```\n</details>").document, expected
        )

    def test_three_such_hosts_give_an_allreduce_within_their_shared_nics(self):
        shape = [self.write("hint.xml", hint_file()), "--nvlink", "switch", "--hosts", 3]
        (found,) = self.synth_json(
            "solve", *shape, "allreduce", "--engine", "rings", "-o", "a.json"
        )
        self.synth("verify", "a.json")
        self.assertEqual(found["ranks"], 24)
        algorithm = self.read("a.json")
        names = [node["name"] for node in algorithm["topology"]["nodes"]]
        for step in algorithm["steps"]:
            sends = [
                [names[i] for i in s[1:]] for s in step.get("copy", []) + step.get("reduce", [])
            ]
            leaving = [path[path.index("network") - 1] for path in sends if "network" in path]
            capacity = step["rounds"] * 12.5 // found["unit_gb_per_s"]
            self.assertLessEqual(max(collections.Counter(leaving).values(), default=0), capacity)
        self.assertIn("network", names)

    def test_refusals(self):
        good = system(gpu(1, 0))
        for text, cause in [
            (system('<pci busid="0000:00:16.0"/>'), "GPUs cannot be told from NICs"),
            (good[: good.index("</pci>")], "cut short inside the <pci> of line 4"),
            (good.replace("</gpu>", "</nic>"), "line 4: malformed XML"),
            (good.replace('dev="0"', 'dev="zero"'), 'line 4: <gpu> has dev="zero"'),
            (system(gpu(1, 0) + gpu(1, 1)), "a second GPU has the bus id"),
            (good + good, "a second <system>"),
            ("<system " + "a" * 2**21, "1 MiB a tag"),
            ("<system>" + "".join(f'<a b{i}=""/>' for i in range(5000)), "4096 names"),
            ("<system>" + "<a>" * 200, "nested 128 deep"),
            ('<!DOCTYPE system [<!ENTITY a "b">]><system/>', "DOCTYPE"),
            ('<graphs version="1"/>', "synth import"),
            ('<?xml version="1.0"?><html/>', "<html> is neither"),
        ]:
            with self.subTest(cause):
                self.assert_text_refused(text, cause)


def hwloc_object(kind, inside="", **attributes):
    text = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return f'<object type="{kind}"{text}>{inside}</object>\n'


def hwloc_device(bus, kind, inside="", **attributes):
    place = {"pci_busid": f"0000:{bus:02x}:00.0", "pci_link_speed": 15.753846}
    return hwloc_object("PCIDev", inside, pci_type=kind, gp_index=bus, **place, **attributes)


def hwloc_bridge(inside):
    return hwloc_object("Bridge", inside, pci_busid="0000:00:00.0", pci_link_speed=15.753846)


def hwloc_machine(version, objects, rows):
    """Two packages: two GPUs and a NIC under a switch, then a GPU with two NVSwitches."""

    def graphics(bus, number):
        names = {f"cuda{2 - number}": 0, f"opencl0d{number}": 0, f"nvml{number}": 100 + number}
        inside = "".join(hwloc_object("OSDev", name=k, gp_index=v) for k, v in names.items())
        return hwloc_bridge(hwloc_device(bus, "0302 [10de:1db8] [10de:131d] a1", inside))

    def adapter(bus, kind, **types):
        inside = "".join(hwloc_object("OSDev", name=k, osdev_type=v) for k, v in types.items())
        return hwloc_device(bus, f"{kind} [15b3:1017] [0000:0000] 00", inside)

    network, rdma = (2, 3) if version < 3 else (16, 48)
    first = hwloc_bridge(
        graphics(1, 0) + graphics(2, 1) + adapter(3, "0207", ib0=network, mlx5_0=rdma)
    )
    second = graphics(4, 2) + adapter(5, "0200", eth0=network)
    second += hwloc_device(6, "0302 [10de:1094]") + hwloc_device(7, "0300 [102b:0532]")
    second += hwloc_device(8, "0680 [10de:1ac2]") + hwloc_device(9, "0000", subtype="NVSwitch")
    packages = "".join(
        hwloc_object("Package", hwloc_object("Bridge", inside), nodeset=nodes, gp_index=index)
        for inside, nodes, index in [(first, "0x00000001", 50), (second, "0x00000002,,0x0", 51)]
    )
    values = "".join(f"<u64values>{' '.join(map(str, row))} </u64values>" for row in rows)
    return (
        f'<?xml version="1.0"?>\n<!DOCTYPE topology SYSTEM "hwloc2.dtd">\n'
        f'<topology version="{version}.0">{hwloc_object("Machine", packages, nodeset="0x3")}'
        f'<distances2hetero nbobjs="{len(objects.split())}" name="NVLinkBandwidth">'
        f"<indexes>{objects} </indexes>{values}</distances2hetero></topology>"
    )


DIRECT = (
    "OSDev:100 OSDev:101 Package:51 OSDev:102",
    [[9, 40000, 0, 0], [40000, 9, 0, 0], [0, 0, 9, 60000], [0, 0, 60000, 9]],
)


class Hwloc(WiringTest):
    def test_versions_2_and_3_give_the_same(self):
        box = self.open_text(hwloc_machine(2, *DIRECT))
        self.assertEqual(box.document, self.open_text(hwloc_machine(3, *DIRECT)).document)
        self.assertEqual([box.nodes[name]["numa"] for name in box.ranks], [0, 0, 65])
        self.assertEqual(box.nodes["gpu0"]["device"], "0000:01:00.0")
        self.assertEqual([box.nodes[name]["device"] for name in box.named("nic")], ["mlx5_0"])
        self.assertEqual(box.neighbours("pcie0"), ["cpu0", "gpu0", "gpu1", "nic0"])
        self.assertEqual((box.direct("nvlink"), box.rate("gpu2", "cpu1")), ({(0, 1): 40}, 60))
        self.assertEqual(box.rate("gpu0", "pcie0"), 12.5)
        self.assertIn("left out: 1 PCI devices", box.notes)

    def test_nvswitches_are_one_fabric_though_they_look_like_islands(self):
        rows = [[0, 0, 0, 75000, 0], [0, 0, 0, 75000, 0], [0, 0, 0, 0, 75000]]
        rows += [[75000, 75000, 0, 0, 0], [0, 0, 75000, 0, 0]]
        box = self.open_text(
            hwloc_machine(3, "OSDev:100 OSDev:101 OSDev:102 PCIDev:8 PCIDev:9", rows)
        )
        self.assertEqual([box.rate("nvswitch", rank) for rank in box.ranks], [75] * 3)

    def test_without_drivers_gpus_are_known_by_class(self):
        text = hwloc_machine(2, *DIRECT).replace("nvml", "card").replace("cuda", "card")
        box = self.open_text(text.replace("NVLinkBandwidth", "NUMALatency"), "--nvlink", "none")
        self.assertEqual(len(box.ranks), 4)

    def test_refusals(self):
        self.assert_text_refused(hwloc_machine(4, *DIRECT), "version 4.0 is newer")
        self.assert_text_refused(hwloc_machine(3, DIRECT[0], DIRECT[1][:3]), "12 u64values")
        self.assert_text_refused('<topology version="2.0"/>', "lists no GPU")


class MscclTools(WiringTest):
    def document(self, **changes):
        links = [[0, 0, 1], [2, 0, 0], [1, 1, 0]]
        switches = [[[0], [1, 2], 2, "out of 0"]]
        return {
            "msccl_type": "topology",
            "name": "T",
            "switches": switches,
            "links": links,
            **changes,
        }

    def test_rows_are_destinations_and_switches_are_limits(self):
        made = self.open_text(self.document())
        self.assertEqual(
            (made.rate("gpu0", "gpu1"), made.rate("gpu1", "gpu0"), made.unit), (50, 0, 25)
        )
        (limit,) = made.document["limits"]
        self.assertEqual(
            (limit["links"], limit["gb_per_s"]), ([["gpu0", "gpu1"], ["gpu0", "gpu2"]], 50)
        )

    def test_an_algorithm_gives_its_topology(self):
        made = self.open_text(
            {"msccl_type": "algorithm", "topology": self.document()}, "--assume", "link=10"
        )
        self.assertEqual(made.rate("gpu0", "gpu1"), 20)

    def test_refusals(self):
        self.assert_text_refused(self.document(links=[[0, 1], [1]]), "links[1]")
        self.assert_text_refused(self.document(links=[[0, -1], [1, 0]]), "links[0][1]")
        self.assert_text_refused(self.document(switches=[[[0], [7], 1, "s"]]), "switches[0]")


if __name__ == "__main__":
    unittest.main()
