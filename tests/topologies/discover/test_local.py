"""The topology `local`, on written sysfs trees and a stand-in NVML."""

import itertools
import shutil
import unittest
from pathlib import Path
from xml.etree import ElementTree

import machines
from commands import BUILD, SOURCE
from machines import Machine, address
from wiring import CORPUS, WiringTest, needs_corpus

COMPARE = BUILD / "tests/topologies/discover/compare-wiring"
NVML_H = next(SOURCE.glob(".cache/linters/lib/*/site-packages/nvidia/*/include/nvml.h"), None)
PAIRS = """\t\x1b[4mGPU0\tGPU1\tGPU2\tGPU3\tCPU Affinity\tNUMA Affinity\x1b[0m
GPU0\t X \tNV12\tSYS\tSYS\t0-23\t0
GPU1\tNV12\t X \tSYS\tSYS\t24-47\t1
GPU2\tSYS\tSYS\t X \tNV12\t48-71\t2
GPU3\tSYS\tSYS\tNV12\t X \t72-95\t3
"""
BOX = """\tGPU0\tGPU3\tGPU4\tNIC0\tCPU Affinity
GPU0\t X \tPIX\tSYS\tSYS\t0-23
GPU3\tPIX\t X \tSYS\tSYS\t0-23
GPU4\tSYS\tSYS\t X \tPIX\t24-47
NIC0\tSYS\tSYS\tPIX\t X

NIC Legend:

  NIC0: mlx5_0
"""


class LocalTest(WiringTest):
    def local(self, machine, *words, hidden=(), **variables):
        return self.open("local", *words, env=machine.environment(hidden=hidden) | variables)

    def without_peer_access(self, box):
        return [name for name in box.ranks if box.nodes[name].get("p2p") is False]

    def test_a_cube_mesh(self):
        machine = machines.cube_mesh(self.folder)
        for variables in ({}, {"STAND_IN_OLD_DRIVER": "1"}):
            box = self.local(machine, **variables)
            self.assertEqual(
                box.direct("nvlink"), {p: 25 * n for p, n in machines.CUBE_MESH.items()}
            )
        self.assertEqual(box.cpu_groups(), [[0, 1, 2, 3], [4, 5, 6, 7]])
        self.assertEqual(box.pcie_paths("gpu0")["gpu1"], ["pcie0"])
        self.assertEqual([box.rate("gpu0", "pcie0"), box.rate("cpu0", "cpu1")], [12.5, 6])
        self.assertEqual(
            (box.nodes["nic0"]["device"], box.rate("nic0", "cpu0")), ("enp1s0f0", 0.125)
        )

    def test_a_link_that_either_end_has_lost_is_left_out(self):
        machine = machines.cube_mesh(self.folder)
        links = machine.gpus[0]["links"]
        for peer in (1, 4):
            links[links.index(machine.gpus[peer]["address"])] = "off"
        box = self.local(machine)
        self.assertEqual([box.rate("gpu1", "gpu0"), box.rate("gpu4", "gpu0")], [0, 25])

    def test_an_nvswitch_host(self):
        machine = machines.nvswitch_host(self.folder)
        machine.gpus[1]["links"][:2] = ["sleep", "hidden"]
        machine.gpus[2]["links"][0] = "off"
        for variables, second in (({}, 200), ({"STAND_IN_OLD_DRIVER": "1"}, 175)):
            box = self.local(machine, **variables)
            rates = [box.rate(gpu, "nvswitch") for gpu in box.ranks]
            self.assertEqual(rates, [200, second, 175] + [200] * 5)
        nearest = [box.nodes[nic]["device"] for gpu in box.ranks for nic in box.nearest_nics(gpu)]
        self.assertEqual(nearest, [f"mlx5_{i}" for i in range(8)])
        self.assertEqual(
            [box.rate(nic, *box.neighbours(nic)) for nic in box.named("nic")], [50] * 8
        )
        self.assertEqual(self.without_peer_access(box), [])

    def test_bridged_pairs_in_a_virtual_machine(self):
        box = self.local(machines.bridged_pairs(self.folder))
        self.assertEqual(box.direct("nvlink"), {(0, 1): 300, (2, 3): 300})
        self.assertEqual((box.cpu_groups(), box.rate("gpu2", "cpu2")), ([[0], [1], [2], [3]], 25))
        self.assertEqual(self.without_peer_access(box), box.ranks)

    def test_a_box_without_peer_access(self):
        machine = machines.pcie_box(self.folder)
        box = self.local(machine)
        self.assertEqual((self.without_peer_access(box), len(box.of_kind("relay"))), (box.ranks, 8))
        self.assertEqual((box.direct("nvlink"), box.rate("nic0", "pcie1")), ({}, 7))
        for gpu in machine.gpus:  # as with a patched driver
            del gpu["peers"]
        self.assertEqual(self.without_peer_access(self.local(machine)), [])

    def test_a_container_has_only_its_own_gpus(self):
        box = self.local(machines.cube_mesh(self.folder), hidden=(0, 1, 4, 5, 7))
        self.assertEqual(box.direct("nvlink"), {(2, 3): 50, (2, 6): 25})

    def test_mig_leaves_the_nvlinks_unused(self):
        machine = machines.nvswitch_host(self.folder)
        machine.gpus[7]["peers"] = []
        box = self.local(machine)
        self.assertEqual(box.neighbours("nvswitch"), box.ranks[:7])
        self.assertIn("gpu7", self.without_peer_access(box))

    def test_links_to_a_cpu_take_the_place_of_the_slot(self):
        machine = Machine(self.folder)
        machine.gpu(machine.bus(0), address(1), 0x2342, "NVIDIA GH200", 90, (16, 1))["c2c"] = 10
        gpu = machine.gpu(machine.bus(1), address(2), 0x1DB1, "Tesla V100", 70, (8, 2))
        gpu["links"] = ["npu"] * 3
        box = self.local(machine)
        self.assertEqual([box.rate("gpu0", "cpu0"), box.rate("gpu1", "cpu1")], [447.12, 75])

    def test_without_nvml_it_goes_by_the_model_and_says_so(self):
        env = machines.nvswitch_host(self.folder).environment()
        (self.folder / "nvml").unlink()
        box = self.open("local", env=env)
        self.assertEqual([box.rate(gpu, "nvswitch") for gpu in box.ranks], [200] * 8)
        self.assertEqual(box.notes.count("warning: NVML does not start (error 9)"), 1)

    def test_without_sysfs_it_has_the_nvlinks(self):
        machine = machines.cube_mesh(self.folder)
        shutil.rmtree(self.folder / "sys")
        self.assertEqual(self.local(machine).direct("nvlink")[0, 3], 50)

    def test_a_machine_with_no_gpu_has_its_cores(self):
        machine, system = Machine(self.folder), self.folder / "sys/devices/system"
        for thread in range(12):
            core = thread % 6
            machine.put(
                system / f"cpu/cpu{thread}/topology", thread_siblings_list=f"{core},{core + 6}"
            )
            machine.put(system / f"node/node{core // 3}/cpu{thread}")
        box = self.local(machine)
        self.assertEqual([box.nodes[core]["numa"] for core in box.ranks], [0, 0, 0, 1, 1, 1])
        self.assertEqual(box.neighbours("cpu1", "memory"), ["core3", "core4", "core5"])

    def test_this_machine_has_some_rank(self):
        self.assertTrue(self.open("local").ranks)

    def test_the_comparison_with_nvidia_smi_sees_each_kind_of_difference(self):
        pairs = machines.bridged_pairs(self.folder / "pairs").environment()
        box = machines.pcie_box(self.folder / "box").environment(hidden=(1, 2, 5, 6, 7))
        for env, matrix, summary in (
            (pairs, PAIRS, "0 of 16"),
            (pairs, PAIRS.replace("NV12\t48", "NV6\t48"), "1 of 16"),
            (pairs, PAIRS.replace("NV12", "SYS", 1), "1 of 16"),
            (pairs, PAIRS.replace("SYS", "PHB", 1), "1 of 16"),
            (pairs, PAIRS[: PAIRS.index("GPU3\tSYS")], "3 of 4 GPUs"),
            (box, BOX, "0 of 12"),
            (box, BOX.replace("PIX\t24", "NODE\t24"), "1 of 12"),
        ):
            code = int(not summary.startswith("0"))
            done = self.execute(COMPARE, self.write("matrix", matrix), "local", env=env, code=code)
            self.assertIn(summary, done.stdout)

    @unittest.skipUnless(NVML_H and shutil.which("c++"), "no nvml.h: run tools/setup check")
    def test_our_declarations_are_those_of_nvml_h(self):
        source = Path(__file__).with_name("declarations.cc")
        self.execute(
            "c++", "-std=c++17", "-fsyntax-only", "-I", SOURCE, "-I", NVML_H.parent, source
        )

    def add_dumped(self, machine, above, pci):
        speed = (pci.get("link_speed") or "0").split()[0]
        rate = (float(speed.replace("Unknown", "0")), int(pci.get("link_width") or 0))
        name, gpu = pci.get("busid"), pci.find("gpu")
        if gpu is not None:
            added = machine.gpu(above, name, int(pci.get("device"), 16), "?", gpu.get("sm"), rate)
            for link in gpu.iter("nvlink"):
                end = link.get("target") if link.get("tclass").startswith("0x03") else "hidden"
                added["links"] += [end] * int(link.get("count"))
        elif pci.find("pci") is not None:
            switch = machine.switch(above, name, rate)
            for child in pci.findall("pci"):
                self.add_dumped(machine, switch, child)

    @needs_corpus
    def test_trees_made_from_nccl_dumps_give_what_the_dumps_do(self):
        for name in ("dgx1_v100", "h800_nvswitch", "b200_sandbox", "rtx3090_pcie"):
            path = Path(CORPUS).resolve() / f"nccl_xml/dump_{name}.xml"
            machine = Machine(self.folder / name)
            for cpu in ElementTree.parse(path).iter("cpu"):
                for pci in cpu.findall("pci"):
                    self.add_dumped(machine, machine.bus(int(cpu.get("numaid"))), pci)
            machine.gpus.sort(key=lambda gpu: gpu["address"])
            facts = [
                (
                    box.direct("nvlink"),
                    box.cpu_groups(),
                    [box.rate(gpu, "nvswitch") for gpu in box.ranks],
                    [
                        sum(node.startswith("cpu") for node in box.pcie_paths(a)[b])
                        for a, b in itertools.combinations(box.ranks, 2)
                    ],
                )
                for box in (self.local(machine), self.open(path))
            ]
            self.assertEqual(*facts, name)


if __name__ == "__main__":
    unittest.main()
