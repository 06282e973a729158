"""synth build, its groups and its index."""

import unittest

from commands import SOURCE, CommandTest, topology

ROOTED = {"broadcast", "reduce", "gather", "scatter"}
UNROOTED = {"allreduce", "allgather", "reducescatter", "alltoall"}


class Build(CommandTest):
    def build(self, *words, folder="out"):
        return self.synth_json("build", *words, "-o", folder)

    def files(self, folder="out"):
        return {path.name: path.read_bytes() for path in (self.folder / folder).iterdir()}

    def assert_valid_and_indexed(self, folder):
        self.synth("verify", folder)
        (group,) = self.read(folder / "index.json")["groups"]
        sizes = {entry["file"]: entry["bytes"] for entry in group["algorithms"]}
        files = {n: len(text) for n, text in self.files(folder).items() if n != "index.json"}
        self.assertEqual(sizes, files)

    def members(self):
        return {
            group["members"]["name"]: [(n.get("host"), n.get("index")) for n in nodes]
            for group in self.read("out/index.json")["groups"]
            for nodes in [group["members"]["nodes"]]
        }

    def test_it_covers_every_collective_root_and_size(self):
        results = self.build("ring:5")
        wanted = {(c, 0) for c in UNROOTED} | {(c, root) for c in ROOTED for root in range(5)}
        covered = {(r["collective"], r["root"]) for r in results if r["from_bytes"] == 0}
        self.assertEqual(covered, wanted)
        self.assert_valid_and_indexed(self.folder / "out")

    def test_the_summary_has_a_row_for_each_collective_and_kind_of_group(self):
        words = ["switch:4@10", "--groups", "0,1/2,3", "--collectives", "allgather,broadcast"]
        text = self.synth("build", *words, "-o", "out").stdout
        self.assertIn("group0 (2 ranks) and 1 more like it\n", text)
        rows = [line.split() for line in text.splitlines() if line.startswith("  ")]
        # A rank receives at 10 GB/s, and already holds one block of an allgather.
        self.assertEqual(
            [(row[0], row[-1]) for row in rows if row[0] != "collective"],
            [("broadcast", "10"), ("allgather", "13.33"), ("broadcast", "10"), ("allgather", "20")],
        )
        self.assertEqual([row[-2] for row in rows if row[0] == "allgather"], ["13.33", "20"])
        self.assertEqual(
            sum(int(row[1]) for row in rows if row[1] != "files"), len(self.files()) - 1
        )
        self.assertNotIn(".json", text)

    def test_every_preset_has_shipped_results(self):
        for preset in (SOURCE / "topologies" / "presets").glob("*.json"):
            self.assert_valid_and_indexed(SOURCE / "algorithms" / "presets" / preset.stem)

    def test_jobs_do_not_change_the_files(self):
        for jobs in (1, 4):
            self.build("dgx1", "--collectives", "broadcast,gather", "-j", jobs, folder=f"j{jobs}")
        self.assertEqual(self.files("j1"), self.files("j4"))

    def test_groups_are_known_by_their_members(self):
        source = ["dgx-a100", "--hosts", 2, "--ranks", "0,1,8,9"]
        self.build(*source, "--groups", "host,rail", "--collectives", "allgather")
        members = {name.split("-")[-1]: ranks for name, ranks in self.members().items()}
        hosts = [host for host, _ in members["rail0"]]
        self.assertEqual(members["host1"], [(hosts[1], 0), (hosts[1], 1)])
        self.assertEqual(members["rail1"], [(hosts[0], 1), (hosts[1], 1)])
        self.assertEqual(len(members), 5)

    def test_a_name_cannot_leave_the_folder(self):
        path = self.write("odd.json", topology([("a", "b", 1)], name="../up here"))
        self.build(path, "--collectives", "allgather")
        self.assertEqual({p.name for p in self.folder.iterdir()}, {"odd.json", "out"})
        self.assertEqual(len(self.files()), 2)

    def test_a_long_name_leaves_each_algorithm_its_own_file(self):
        path = self.write("long.json", topology([("a", "b", 1)], name="x" * 300))
        results = self.build(path, "--collectives", "allgather,broadcast")
        self.assertEqual(len(self.files()), len(results) + 1)
        self.assert_valid_and_indexed(self.folder / "out")

    def test_bad_requests_are_refused_before_anything_is_written(self):
        for words, phrase in [
            (["--groups", "hots"], "did you mean 'host"),
            (["--groups", "0,9"], "'9' is not a rank"),
            (["--groups", "0-3,4-7"], "0-3/4-7"),
            (["--groups", "0,1/"], "no rank is listed"),
            (["--groups", "0,5"], "group0"),
            (["--collectives", "allreduce,sum"], "sum"),
            (["--root", 8], "root"),
            (["--engine", "ring"], "engine"),
        ]:
            with self.subTest(words):
                self.assert_refused(["build", "dgx1", *words, "-o", "out"], phrase)
                self.assertFalse((self.folder / "out").exists())


if __name__ == "__main__":
    unittest.main()
