"""Discovery across hosts, which are network namespaces with cables and switches of our own."""

import itertools
import unittest

import hosts
from hosts import ip
from machines import Machine, address
from members import MEMBER, MembersTest


class ProbesTest(MembersTest):
    """Every host has eth0 on one switch. A test adds the other NICs."""

    def add_rail(self, rail, subnet=None):
        ip(f"link add rail{rail} up type bridge")
        self.addCleanup(ip, f"link del rail{rail}")
        for number, host in enumerate(self.hosts, 1):
            port = f"r{rail}h{number}p{host.holder.pid % 10000}"
            ip(
                f"link add {port} type veth peer name eth{rail} netns {host.holder.pid}",
                f"link set {port} master rail{rail} up",
            )
            own = f"{subnet}{rail}{number}" if subnet else f"10.{rail}.0.{number}"
            host.ip(
                f"address add {own}/24 dev eth{rail}",
                f"address add fd0{rail}::{number}/64 dev eth{rail} nodad",
                f"link set eth{rail} up",
            )

    def set_port(self, rail, number, state):
        ip(f"link set r{rail}h{number + 1}p{self.hosts[number].holder.pid % 10000} {state}")

    def run_job(self, places=None, master="10.9.0.1", each=None, **variables):
        places = places or range(len(self.hosts))
        return self.start(
            [[*self.hosts[place].prefix, MEMBER] for place in places],
            master,
            lambda rank: {
                "TUTTI_HOST": "abcd"[places[rank]],
                "TUTTI_SHM_DISABLE": 1,
                **variables,
                **(each(places[rank]) if each else {}),
            },
        )

    def networks(self, box):
        """Each switch or cable as its NICs, such as "a:eth0 b:eth0"."""
        nics = {n: f"{box.nodes[n]['host']}:{box.nodes[n]['device']}" for n in box.named("nic")}
        groups = [box.neighbours(switch) for switch in box.nodes if switch not in nics]
        groups += [[a, b] for a, b in box.links if a < b]
        return sorted(" ".join(nics[n] for n in g) for g in groups if g and set(g) <= set(nics))

    def rails(self, *rails, hosts="abc"):
        return [" ".join(f"{host}:eth{rail}" for host in hosts) for rail in rails]

    def test_rails_as_they_go_down_and_come_back(self):
        self.hosts = hosts.make_hosts(self, 3)
        self.add_rail(1)
        self.add_rail(2)
        box = self.run_job([0, 1, 2, 0])
        self.assertEqual(box.ranks, ["a/rank0", "b/rank0", "c/rank0", "a/rank1"])
        self.assertEqual(self.networks(box), self.rails(0, 1, 2))
        self.assertEqual(box.rate("a/nic1", "net1"), 1.25)
        self.do("sum")

        self.set_port(1, 2, "down")
        self.set_port(2, 0, "nomaster")  # It keeps its carrier.
        left = sorted(self.rails(0) + self.rails(1, hosts="ab") + self.rails(2, hosts="bc"))
        self.assertEqual(self.networks(self.do("shrink")), left)
        self.do("sum")
        self.set_port(1, 2, "up")
        self.set_port(2, 0, "master rail2")
        for host in self.hosts:
            host.ip("neighbour flush all")
        self.assertEqual(self.networks(self.do("again")), self.rails(0, 1, 2))

        self.tell(lambda rank: f"split {rank % 2} {-rank}")
        box = self.agreed(self.ranks[1::2])
        self.assertEqual(box.ranks, ["a/rank1", "b/rank0"])
        self.assertEqual(self.networks(box), self.rails(0, 1, 2, hosts="ab"))
        self.assertEqual(self.agreed(self.ranks[::2]).ranks, ["c/rank0", "a/rank0"])
        self.assertNotRegex(self.finish(), "wiring|probes")

    def test_rails_with_one_subnet_for_both(self):
        self.hosts = hosts.make_hosts(self, 3)
        for rail in (1, 2):
            self.add_rail(rail, "10.5.0.")
        # TCP would leave by the first of the two, whatever its address.
        self.assertEqual(self.networks(self.run_job()), self.rails(0, 1))
        for host in self.hosts:
            self.execute(*host.prefix, "sh", "-c", "echo 1 >/proc/sys/net/ipv4/conf/all/arp_ignore")
        self.assertEqual(self.networks(self.run_job()), self.rails(0, 1, 2))

    def test_namespaces_of_one_machine_are_hosts_though_their_names_are_equal(self):
        self.hosts = hosts.make_hosts(self, 2)
        self.add_rail(1)
        box = self.run_job([0, 1, 0], TUTTI_HOST="")
        name = box.nodes[box.ranks[0]]["host"]
        self.assertEqual(box.ranks, [f"{name}/rank0", f"{name}~1/rank0", f"{name}/rank1"])
        self.assertEqual(len(self.networks(box)), 2)

    def test_ipv6_and_the_choice_of_interfaces(self):
        self.hosts = hosts.make_hosts(self, 2)
        self.add_rail(1)
        self.add_rail(2)
        box = self.run_job(
            master="fd09::1", TUTTI_SOCKET_IFNAME="eth0,eth2", TUTTI_SOCKET_FAMILY="AF_INET6"
        )
        self.assertEqual(self.networks(box), self.rails(0, 2, hosts="ab"))

    def slow_first_nic(self, place):
        """The kernel says 10 Gb/s of every veth, so a sysfs of our own gives eth0 less."""
        machine = Machine(self.folder / str(place))
        line = self.execute(*self.hosts[place].prefix, "ip", "-o", "link", "show", "eth0").stdout
        machine.put(machine.root / "sys/class/net/eth0", speed=1000, ifindex=line.split(":")[0])
        return {"TUTTI_TEST_SYSTEM_ROOT": machine.root}

    def test_a_switchless_ring_beside_a_management_network(self):
        self.hosts = hosts.make_hosts(self, 4)
        for i, (host, after) in enumerate(itertools.pairwise([*self.hosts, self.hosts[0]])):
            own, other = host.holder.pid, after.holder.pid
            ip(f"link add east netns {own} type veth peer west netns {other}")
            host.ip(f"address add 10.7.{i}.1/30 dev east", "link set east up")
            after.ip(f"address add 10.7.{i}.2/30 dev west", "link set west up")
        ring = ["a:east b:west", "a:west d:east", "b:east c:west", "c:east d:west"]
        self.assertEqual(self.networks(self.run_job(each=self.slow_first_nic)), ring)
        self.do("sum")
        self.hosts[0].ip("link set east down", "link set west down")
        self.assertEqual(self.networks(self.do("shrink")), self.rails(0, hosts="abcd") + ring[2:])

    def test_nics_that_reach_each_other_through_a_router(self):
        self.hosts = hosts.make_hosts(self, 2)
        self.execute("sysctl", "-w", "net.ipv4.ip_forward=1")
        for number, host in enumerate(self.hosts):
            ip(
                f"link add to{number} up type veth peer name eth1 netns {host.holder.pid}",
                f"address add 10.8.{number}.1/24 dev to{number}",
            )
            self.addCleanup(ip, f"link del to{number}")
            host.ip(
                f"address add 10.8.{number}.2/24 dev eth1",
                "link set eth1 up",
                f"route add 10.8.0.0/16 via 10.8.{number}.1",
            )
        self.assertEqual(self.networks(self.run_job()), self.rails(0, 1, hosts="ab"))

    def test_where_udp_is_blocked_it_says_so_once_and_takes_one_nic(self):
        self.hosts = hosts.make_hosts(self, 2)
        self.add_rail(1)
        self.hosts[1].ip("rule del pref 0", "rule add pref 1 ipproto udp blackhole")
        self.hosts[1].ip("rule add pref 2 lookup local")
        self.assertEqual(self.networks(self.run_job()), self.rails(0, hosts="ab"))
        self.do("again")
        self.assertEqual(self.finish().count("probes over UDP do not join the hosts"), 1)

    def test_named_nics_that_are_down_or_cut_off_are_taken_out(self):
        self.hosts = hosts.make_hosts(self, 3)
        self.add_rail(1)
        self.add_rail(2)
        self.run_job(TUTTI_TOPOLOGY_DUMP=self.folder / "found.json")
        self.finish()
        self.set_port(1, 2, "down")
        box = self.run_job([2, 1, 0], "10.9.0.3", TUTTI_TOPOLOGY=self.folder / "found.json")
        self.assertEqual(box.ranks, ["c/rank0", "b/rank0", "a/rank0"])
        self.assertIn("a:eth1 b:eth1", self.networks(box))
        self.set_port(2, 0, "nomaster")
        left = sorted(self.rails(0) + self.rails(1, hosts="ab") + self.rails(2, hosts="bc"))
        self.assertEqual(self.networks(self.do("shrink")), left)

    def roce(self, place):
        machine = Machine(self.folder / str(place))
        for rail in range(3):
            slot = machine.adapter(machine.bus(0), address(rail + 1), (16, 16))
            device = machine.rdma(slot, f"mlx5_{rail}", 100, layer="Ethernet")
            machine.put(device / "ports/1/gid_attrs/ndevs", **{"0": f"eth{rail}"})
            machine.put(
                machine.root / f"sys/class/infiniband_verbs/uverbs{rail}", ibdev=device.name
            )
        machine.put(machine.root / "dev/infiniband", uverbs1="", uverbs2="")
        return {"TUTTI_TEST_SYSTEM_ROOT": machine.root}

    def test_roce_devices_that_can_be_opened_are_probed_through_their_interfaces(self):
        self.hosts = hosts.make_hosts(self, 2)
        self.add_rail(1)
        self.add_rail(2)
        box = self.run_job(each=self.roce, TUTTI_LOG="info")
        if "a:eth0 b:eth0" in self.networks(box):
            self.assertRegex(self.finish(), "no verbs support|no /dev/infiniband")
            self.skipTest("this needs libibverbs")
        self.assertEqual(self.networks(box), ["a:mlx5_1 b:mlx5_1", "a:mlx5_2 b:mlx5_2"])
        self.assertEqual(box.rate("a/nic0", "b/nic0"), 12.5)


if __name__ == "__main__":
    hosts.isolate()
    unittest.main()
