"""One search, and on large machines one file, for all the roots that are equivalent."""

import unittest

from commands import BUILD, CommandTest, topology

PERF = BUILD / "tools" / "tutti-perf"
ROOTED = ["broadcast", "reduce", "gather", "scatter"]


class Roots(CommandTest):
    def build(self, source, collectives, *more):
        words = [*source.split(), "--collectives", collectives, "--max-chunks", 2, *more]
        return self.synth_json("build", *words, "-o", "out")

    def run_checked(self, collective, ranks, root, code=0):
        words = [collective, "--ranks", ranks, "--root", root, "--start", "threads"]
        words += ["-b", "17K", "-e", "17K", "-n", 1, "-w", 0]
        env = {"TUTTI_ALGORITHMS": "out"}
        if code:
            return self.execute(PERF, *words, env=env, code=code).stderr
        return {r["algorithm"] for r in self.json_lines(PERF, *words, env=env) if "algorithm" in r}

    def give_automorphisms(self, *generators):
        index = self.read("out/index.json")
        index["version"] = 2
        index["groups"][0]["automorphisms"] = [list(generators)]
        for entry in index["groups"][0]["algorithms"]:
            entry["automorphisms"] = 0
        self.write("out/index.json", index)


class Small(Roots):
    def test_the_runtime_turns_a_file_to_any_root_of_its_class(self):
        names = {row["name"] for row in self.build("ring:6", ",".join(ROOTED), "--root", 0)}
        self.give_automorphisms([2, 3, 4, 5, 0, 1])
        self.synth("verify", "out")
        for collective in ROOTED:
            self.assertLessEqual(self.run_checked(collective, 6, 4), names)
        [row] = self.synth_json("compare", "ring:6", "gather", "out", "--root", 2, "-e", 8, "-b", 8)
        self.assertIn(row["best_file"]["name"], names)
        self.assertFalse(self.run_checked("gather", 6, 3) & names)

    def test_a_permutation_that_changes_the_wiring_is_refused(self):
        links = [("a", "b", 1), ("b", "c", 1), ("c", "a", 2)]
        self.build(self.write("uneven.json", topology(links)), "gather", "--root", 0)
        self.give_automorphisms([1, 2, 0])
        self.assert_refused(["verify", "out"], "does not keep link", code=1)
        self.assertIn("does not keep link", self.run_checked("gather", 3, 1, code=1))
        self.give_automorphisms([2, 1, 0])
        self.synth("verify", "out")
        self.give_automorphisms([1, 1, 0])
        self.assert_refused(["verify", "out"], "must permute the ranks")

    def test_up_to_64_ranks_each_root_has_a_file_with_claims_that_hold(self):
        rows = self.build("nvlink4 --hosts 5 --without h1/gpu0-h1/gpu1", "scatter")
        self.assertEqual({row["root"] for row in rows}, set(range(20)))
        self.assertEqual(self.read("out/index.json")["version"], 1)
        self.synth("verify", "out")


class Large(Roots):
    MACHINE = "nvlink4 --hosts 17"

    def test_one_file_serves_every_root(self):
        rows = self.build(self.MACHINE, ",".join(ROOTED))
        self.assertEqual({(row["root"], *row["roots"]) for row in rows}, {(0, *range(68))})
        self.assertEqual(self.read("out/index.json")["version"], 2)
        self.synth("verify", "out")
        for collective, root in zip(ROOTED, (67, 5, 34, 19), strict=True):
            self.assertLessEqual(self.run_checked(collective, 68, root), {r["name"] for r in rows})

    def test_damage_divides_the_roots(self):
        rows = self.build(f"{self.MACHINE} --without h1/gpu0-h1/gpu1", "scatter")
        classes = {tuple(row["roots"]) for row in rows}
        self.assertEqual(classes, {(4, 5), (6, 7), (*range(4), *range(8, 68))})

    def test_a_later_build_keeps_the_classes_and_retires_files_for_single_roots(self):
        self.build(self.MACHINE, "scatter", "--root", 9)
        index = self.read("out/index.json")
        for entry in index["groups"][0]["algorithms"]:
            del entry["automorphisms"]
        self.write("out/index.json", {**index, "version": 1})
        self.build(self.MACHINE, "scatter")
        index = self.read("out/index.json")
        for entry in index["groups"][0]["algorithms"]:
            entry["constants"] = "0" * 15 + "1"  # so that the next build reads the file again
        self.write("out/index.json", index)
        self.build(self.MACHINE, "gather")
        entries = self.read("out/index.json")["groups"][0]["algorithms"]
        self.assertEqual({(e["root"], e["automorphisms"]) for e in entries}, {(0, 0)})


if __name__ == "__main__":
    unittest.main()
