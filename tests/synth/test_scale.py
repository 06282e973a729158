"""The commands on machines that are too large for a table of all routes."""

import random
import unittest
from fractions import Fraction

from commands import CommandTest, topology

BANDWIDTH = ["--goal", "bandwidth"]


class Solve(CommandTest):
    def solve(self, *words):
        (result,) = self.synth_json("solve", *words, "-o", "a.json")
        return result

    def test_a_prime_number_of_hosts_past_the_table(self):
        result = self.solve("dgx-h100", "allreduce", "--hosts", 367, *BANDWIDTH)
        self.assertEqual(Fraction(result["pipelined"]), Fraction(2 * 366, 8 * 367))
        self.assertEqual(result["gap"], 0)
        self.assertLessEqual(result["steps"], 8)
        self.assertLess((self.folder / "a.json").stat().st_size, 1e6)
        self.assertIn("gap 0%", self.synth("verify", "a.json").stdout)

        document = self.read("a.json")
        document["claims"]["cost_bound"]["link_prices"].pop()
        self.assert_refused(["verify", self.write("a.json", document)], "it proves", code=1)

    def test_unequal_leaves_and_roots_past_the_table(self):
        cluster = ["--hosts", 367, "--network", "oversubscribed", "--root", 9, *BANDWIDTH]
        for collective in ("allgather", "gather"):
            result = self.solve("dgx-h100", collective, *cluster)
            self.assertEqual((result["pipelined"], result["gap"]), ("366", 0))
            self.assertIn("gap 0%", self.synth("verify", "a.json").stdout)
        document = self.read("a.json")
        self.assertEqual(
            (document["version"], document["claims"]["scope"]["routes"]), (1, "widest")
        )

    def test_a_file_with_other_names_and_orders(self):
        self.synth("topology", "dgx-a100", "--hosts", 37, "--network", "rail", "-o", "t.json")
        document = self.read("t.json")
        shuffle = random.Random(1).shuffle
        shuffle(document["nodes"])
        shuffle(document["links"])
        names = {node["name"]: f"n{i}" for i, node in enumerate(document["nodes"])}
        for node in document["nodes"]:
            node["name"] = names[node["name"]]
        for link in document["links"]:
            link["between"] = [names[end] for end in link["between"]]
        result = self.solve(self.write("t.json", document), "allgather", *BANDWIDTH)
        self.assertEqual((result["engine"], result["gap"]), ("symmetric", 0))

    def test_one_slow_link_is_found_by_the_bound(self):
        links = [(f"g{i}", "s", 5 if i == 41 else 10) for i in range(70)]
        source = self.write("t.json", topology(links, kinds={"s": "switch"}))
        result = self.solve(source, "allgather", *BANDWIDTH, "--symmetric")
        self.assertEqual((result["pipelined"], result["bound"]), ("69", "69"))

    def test_a_rack_takes_in_through_nvlink_and_its_nics(self):
        result = self.solve("gb200-nvl72", "allgather", "--hosts", 4, *BANDWIDTH)
        self.assertEqual(Fraction(result["bound"]), Fraction(287 * 50, 900 + 50))
        self.assertLess(result["gap"], 0.01)

    def test_each_goal_gets_its_own_algorithm(self):
        cluster = ["dgx-h100", "allgather", "--hosts", 300]
        self.assertEqual(self.solve(*cluster, "--goal", "latency")["steps"], 1)
        small, large = (self.solve(*cluster, "--size", size) for size in ("1K", "4G"))
        self.assertLess(small["latency_us"], 50)
        self.assertLessEqual(small["latency_us"], large["latency_us"])
        self.assertEqual(large["gap"], 0)

    def test_the_general_search_has_its_turn_where_it_saves_steps(self):
        result = self.solve("hypercube:512", "allreduce", "--goal", "latency")
        self.assertEqual(result["steps"], 9)

    def test_small_machines_and_exports_keep_to_version_1(self):
        self.solve("torus:8x8", "allreduce", *BANDWIDTH, "--symmetric")
        documents = [self.read("a.json")]
        self.solve("torus:9x9", "allreduce", *BANDWIDTH, "--symmetric")
        self.assertEqual(self.read("a.json")["version"], 2)
        self.synth("export", "a.json", "--to", "expanded", "-o", "a.json")
        self.synth("verify", "a.json")
        for document in (*documents, self.read("a.json")):
            self.assertEqual(document["version"], 1)
            self.assertEqual(document["claims"]["scope"]["routes"], "widest")
            self.assertEqual(document["claims"]["gap"], 0)

    def test_a_build_past_the_table_writes_what_has_no_root(self):
        done = self.synth("build", "torus:16x16x12", "-o", "folder")
        self.assertIn("4 searches found nothing", done.stderr)
        files = self.synth_json("show", "folder")
        self.assertEqual(
            {file["collective"] for file in files},
            {"allgather", "reducescatter", "allreduce", "alltoall"},
        )

    def test_refusals_say_what_to_do(self):
        for words, cause in [
            (["mesh:91x91", "allgather"], "too few shifts"),
            (["mesh:91x91", "broadcast"], "on a torus or on like hosts"),
            (["torus:91x91", "scatter", "--root", 8281], "root 8281"),
            (["ring:9", "broadcast", "--symmetric"], "only allgather"),
            (["torus:91x91", "allgather", "--engine", "ring"], "--ranks"),
            (["line:9", "allgather", "--symmetric"], "too few shifts"),
            (["ring:9", "allreduce", "--symmetric", "--invariant"], "--invariant"),
        ]:
            with self.subTest(words=words):
                self.assert_refused(["solve", *words, *BANDWIDTH], cause)
        self.assert_refused(["compare", "torus:91x91", "allgather"], "synth solve")


if __name__ == "__main__":
    unittest.main()
