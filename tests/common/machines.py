"""Machines for discovery: a sysfs tree, and the file of the stand-in NVML.

None of these trees was recorded. Each is written here, in the layout of the trees that hwloc's
tests record, and says where its facts come from. NCCL's dumps leave out the ports of PCIe switches,
so those ports and their addresses are made up."""

import itertools

from commands import BUILD

STAND_INS = ":".join(
    str(BUILD / "tests" / folder) for folder in ("topologies/discover", "runtime/cuda/emulator")
)
BRIDGE, GPU, NVSWITCH, NIC = 0x060400, 0x030200, 0x068000, 0x020700


def address(bus, domain=0):
    return f"{domain:04x}:{bus:02x}:00.0"


class Machine:
    def __init__(self, root, vendor="GenuineIntel", model=143):
        self.root, self.gpus, self.ports = root, [], itertools.count(1)
        cpu = f"processor\t: 0\nvendor_id\t: {vendor}\ncpu family\t: 6\nmodel\t\t: {model}\n"
        self.put(root / "proc", cpuinfo=cpu)

    @staticmethod
    def put(folder, **files):
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_text(f"{content}\n")

    def link(self, path, target):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).symlink_to(target)

    def bus(self, numa, path=None):
        """A root complex. Like a switch, it is a folder and a NUMA node."""
        return self.root / "sys/devices" / (path or f"pci0000:{128 * max(numa, 0):02x}"), numa

    def function(self, above, name, kind, ids=(0x1000, 0xC030), rate=(16, 16)):
        folder, numa = above[0] / name, above[1]
        self.put(folder, vendor=hex(ids[0]), device=hex(ids[1]), numa_node=numa)
        speed = f"{rate[0]:.1f} GT/s PCIe" if rate[0] else "Unknown"
        self.put(folder, max_link_speed=speed, max_link_width=rate[1], **{"class": f"{kind:#08x}"})
        self.link(f"sys/bus/pci/devices/{name}", folder)
        return folder, numa

    def port(self, above, rate):
        number = next(self.ports)
        return self.function(above, f"00ee:{number:02x}:01.0", BRIDGE, rate=rate)

    def switch(self, above, name, rate):
        return self.function(self.port(above, rate), name, BRIDGE, rate=rate)

    def gpu(self, above, name, device, model, capability, rate, has_port=True):
        self.function(
            self.port(above, rate) if has_port else above, name, GPU, (0x10DE, device), rate
        )
        self.gpus.append(
            {"address": name, "model": model, "capability": capability, "links": [], "c2c": 0}
        )
        return self.gpus[-1]

    def nvlink(self, a, b, count):
        self.gpus[a]["links"] += [self.gpus[b]["address"]] * count
        self.gpus[b]["links"] += [self.gpus[a]["address"]] * count

    def rdma(self, slot, name, gbit, state="4: ACTIVE", layer="InfiniBand", lid=1, manager=1):
        """`slot` is a PCI function's folder."""
        folder = slot / "infiniband" / name
        self.put(folder, node_type="1: CA")
        self.put(folder / "ports/1", state=state, rate=f"{gbit} Gb/sec (4X)", link_layer=layer)
        self.put(folder / "ports/1", lid=hex(lid), sm_lid=hex(manager))
        self.put(folder / "ports/1/gids", **{"0": f"fe80:0000:0000:0000:0000:0000:0000:{lid:04x}"})
        self.link(f"sys/class/infiniband/{name}", folder)
        return folder

    def adapter(self, above, name, rate):
        return self.function(self.port(above, rate), name, NIC, (0x15B3, 0x1021), rate)[0]

    def interface(self, slot, name, mbit, carrier=1):
        self.put(slot / "net" / name, speed=mbit, carrier=carrier)
        self.link(f"sys/class/net/{name}", slot / "net" / name)

    def peers(self, gpu, among):
        """A mask by position in `among`. GPUs have peer access unless their "peers" say less."""
        own = self.gpus[gpu].get("peers", range(len(self.gpus)))
        return sum(1 << bit for bit, other in enumerate(among) if other in own and other != gpu)

    def environment(self, visible=None, hidden=()):
        """CUDA shows the `visible` GPUs in that order, and NVML refuses the `hidden` ones."""
        every = range(len(self.gpus))
        visible = visible or every
        lines = [
            f"{gpu['address']} {gpu['model'].replace(' ', '_')} {gpu['capability']} "
            f"{-1 if i in hidden else self.peers(i, every)} {gpu['c2c']} {' '.join(gpu['links'])}"
            for i, gpu in enumerate(self.gpus)
        ]
        self.put(self.root, nvml="\n".join(lines))
        return {
            "TUTTI_TEST_SYSTEM_ROOT": str(self.root),
            "LD_LIBRARY_PATH": STAND_INS,
            "EMULATED_GPUS": str(len(visible)),
            "EMULATED_BUS_IDS": ",".join(self.gpus[i]["address"].upper() for i in visible),
            "EMULATED_PEERS": ",".join(str(self.peers(i, visible)) for i in visible),
            "EMULATED_MULTIPROCESSORS": "16",
        }


CUBE_MESH = {
    **dict.fromkeys([(0, 1), (0, 2), (1, 3), (2, 6), (3, 7), (4, 5), (4, 6), (5, 7)], 1),
    **dict.fromkeys([(0, 3), (0, 4), (1, 2), (1, 5), (2, 3), (4, 7), (5, 6), (6, 7)], 2),
}


def cube_mesh(root):
    """A DGX-1 with V100s, after NCCL's dump of one (topology.xml in the repository
    UCBerkeley-Spring2022-CS267-project/blinkplus-nccl-base). The dump says nothing of peer access:
    here a GPU has it within its socket, and across an NVLink."""
    machine, rate = Machine(root, model=79), (8, 16)
    for numa, (switch, *buses) in zip(
        (0, 0, 1, 1), [(3, 6, 7), (8, 10, 11), (0x82, 0x85, 0x86), (0x87, 0x89, 0x8A)], strict=True
    ):
        above = machine.switch(machine.bus(numa), address(switch), rate)
        for bus in buses:
            machine.gpu(above, address(bus), 0x1DB5, "Tesla V100-SXM2-32GB", 70, rate)
    for (a, b), count in CUBE_MESH.items():
        machine.nvlink(a, b, count)
    for i, gpu in enumerate(machine.gpus):
        gpu["peers"] = [*range(i & 4, (i & 4) + 4), i ^ 4]
    machine.interface(machine.adapter(machine.bus(0), address(1), (5, 8)), "enp1s0f0", 1000)
    return machine


def nvswitch_host(root):
    """Eight H800s, each beside a NIC under a switch, after NCCL's dump of one (topo_h800.xml
    in zy-uestc/yccl). The port that is down is added."""
    machine, rate = Machine(root), (32, 16)
    for i, switch in enumerate((0x0C, 0x32, 0x45, 0x58, 0x84, 0xAC, 0xC0, 0xD4)):
        above = machine.switch(machine.bus(i // 4), address(switch), rate)
        gpu = machine.gpu(above, address(switch + 3), 0x2324, "NVIDIA H800", 90, rate)
        gpu["links"] = ["switch"] * 8 + ["off"] * 10
        machine.rdma(machine.adapter(above, address(switch + 2), rate), f"mlx5_{i}", 400, lid=i + 1)
    machine.rdma(machine.adapter(machine.bus(0), address(2), rate), "mlx5_10", 100, "1: DOWN")
    machine.function(machine.bus(0), address(0xF0), NVSWITCH, (0x10DE, 0x22A3))
    return machine


def bridged_pairs(root):
    """Four A100 cards in an Azure virtual machine, after the file that Azure ships for it
    (ncv4-topo.xml in Azure/azhpc-images): a flat tree with no rates, and NVLinks that lead to their
    own GPU's address. That only the pairs have peer access is assumed."""
    machine = Machine(root, "AuthenticAMD", 1)
    for i in range(4):
        above = machine.bus(i, f"LNXSYSTM:00/ACPI0004:00/VMBUS:00/0-{i}/pci{i + 1:04x}:00")
        name = address(0, i + 1)
        gpu = machine.gpu(above, name, 0x20B5, "NVIDIA A100 80GB PCIe", 80, (0, 0), has_port=False)
        gpu.update(links=[name] * 12, peers=[i ^ 1])
    return machine


def pcie_box(root):
    """Eight RTX 3090s under two switches, after NCCL's dump of such a host (topo.xml in
    Panlichen/nccl-tests). NVIDIA's driver gives these cards no peer access."""
    machine, rate = Machine(root, model=106), (16, 16)
    for numa, switch in enumerate((0x0C, 0x98)):
        above = machine.switch(machine.bus(numa), address(switch), rate)
        for bus in range(switch + 3, switch + 7):
            machine.gpu(above, address(bus), 0x2204, "NVIDIA GeForce RTX 3090", 86, rate)[
                "peers"
            ] = []
    machine.rdma(machine.adapter(above, address(0x9A), rate), "mlx5_0", 56)
    return machine
