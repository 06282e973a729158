import unittest

from commands import BUILD, CommandTest, topology, two_slow_hosts

PERF = BUILD / "tools" / "tutti-perf"
QUICK = ("-n", 1, "-w", 0)
COLLECTIVES = "broadcast reduce allreduce allgather gather scatter reducescatter alltoall".split()

MATRIX = "7,100,60001,50000\n0,0,3,1\n5,0,0,9\n0,2,0,0\n"
# A sum over two ranks for two others, and a block of one rank for all.
BLOCKS = [{"bytes": 4000, "from": [0, 1], "to": [2, 3]}, {"bytes": 1200, "from": 3, "to": "all"}]


class PerfTest(CommandTest):
    def rows(self, *words, **options):
        return self.json_lines(PERF, *words, *QUICK, **options)

    def refusal(self, *words, code=2):
        done = self.execute(PERF, *words, code=code)
        self.assertEqual(done.stdout, "")
        return done.stderr

    def pair_allreduce(self, first_step):
        return {
            "format": "tutti-algorithm",
            "version": 1,
            "name": "by-hand",
            "collective": "allreduce",
            "chunks": 1,
            "topology": topology([("a", "b", 25)]),
            "steps": [{"rounds": 1, **first_step}, {"rounds": 1, "copy": [[0, 0, 1]]}],
        }

    def test_every_collective_is_right_as_processes_and_threads(self):
        for collective in COLLECTIVES:
            for start in ("processes", "threads"):
                with self.subTest(collective=collective, start=start):
                    sizes = ("-b", 0, "-e", "60K", "-f", 37)
                    rows = self.rows(collective, "--ranks", 3, "--start", start, "-r", 2, *sizes)
                    self.assertEqual([row["wrong"] for row in rows], [0] * 5)

    def test_collectives_with_counts_are_right_however_skewed(self):
        for collective in ("allgatherv", "gatherv", "scatterv", "reducescatterv", "alltoallv"):
            for ranks, skew, total in ((1, 50, 9600), (3, 0, 9600), (3, 100, 4800)):
                with self.subTest(collective=collective, ranks=ranks, skew=skew):
                    words = ("--ranks", ranks, "--skew", skew, "-b", 9600, "-e", "100K", "-f", 9)
                    rows = self.rows(collective, *words)
                    self.assertEqual([row["wrong"] for row in rows], [0, 0])
                    self.assertEqual((rows[0]["collective"], rows[0]["bytes"]), (collective, total))

    def test_a_barrier_has_one_row_and_calls_can_overlap(self):
        (row,) = self.rows("barrier", "--ranks", 2)
        self.assertEqual((row["collective"], row["bytes"], row["op"]), ("barrier", 0, "none"))
        (row,) = self.rows("allreduce", "--ranks", 2, "--overlap", "1ms", "-b", "2M", "-e", "2M")
        self.assertEqual(row["wrong"], 0)

    def test_every_type_and_operator(self):
        rows = self.rows("allreduce", "--ranks", 3, "-d", "all", "-o", "all", "-b", 999, "-e", 999)
        self.assertEqual(len({(row["type"], row["op"]) for row in rows}), 60)
        self.assertEqual({row["wrong"] for row in rows}, {0})

    def test_a_row_says_what_ran_and_how_fast(self):
        (row,) = self.rows("allgather", "--ranks", 4, "--algorithm", "ring", "-b", 1030, "-e", "2K")
        self.assertEqual((row["bytes"], row["count"], row["transport"]), (1024, 64, "shm"))
        self.assertIn("ring", row["algorithm"])
        self.assertAlmostEqual(row["algbw_gb_per_s"] * row["time_us"] / 1.024, 1, places=3)
        self.assertAlmostEqual(row["busbw_gb_per_s"] / row["algbw_gb_per_s"], 0.75, places=3)

    def test_the_table_has_the_columns_of_nccl_tests(self):
        text = self.execute(PERF, "reduce", "--ranks", 2, "-b", 64, "-e", 64, "-r", 1).stdout
        (row,) = (line.split("#")[0].split() for line in text.splitlines() if line[0] != "#")
        self.assertEqual(row[:5], ["64", "16", "float32", "sum", "1"])
        self.assertEqual((len(row), row[8], row[12]), (13, "0", "0"))
        self.assertIn("# Out of bounds values : 0 OK", text)

    def test_unchecked_results_are_not_called_right(self):
        (row,) = self.rows("allreduce", "--ranks", 2, "-e", 8, "-c", 0)
        self.assertIsNone(row["wrong"])

    def test_a_file_runs_or_is_refused_with_the_reason(self):
        good = self.write("good.json", self.pair_allreduce({"reduce": [[0, 1, 0]]}))
        (row,) = self.rows("allreduce", "--ranks", 2, "--algorithm", good, "-e", 8)
        self.assertEqual((row["algorithm"], row["wrong"]), ("by-hand", 0))
        self.assertIn("by-hand", self.refusal("allreduce", "--ranks", 3, "--algorithm", good))
        self.assertIn("by-hand", self.refusal("allgather", "--ranks", 2, "--algorithm", good))
        bad = self.write("bad.json", self.pair_allreduce({"copy": [[0, 1, 0]]}))
        self.assertIn(bad, self.refusal("allreduce", "--ranks", 2, "--algorithm", bad, code=1))

    def test_a_matrix_runs_spread_directly_or_by_its_file(self):
        matrix = ("--matrix", self.write("matrix.csv", MATRIX))
        hosts = self.write("hosts.json", two_slow_hosts())
        self.synth("solve", hosts, "alltoallv", *matrix, "-o", "solved.json")
        solved = self.read("solved.json")["name"]
        for words, files, algorithm in [
            (matrix, "", "spread"),
            ((*matrix, "--overlap", "1ms"), "", "spread"),
            ((*matrix, "--algorithm", "direct"), "", "point-to-point"),
            ((*matrix, "--algorithm", "solved.json"), "", solved),
            (("--algorithm", "solved.json"), "", solved),
            (matrix, "solved.json", solved),
        ]:
            with self.subTest(words=words, files=files):
                env = {"TUTTI_TOPOLOGY": hosts, "TUTTI_ALGORITHMS": files}
                (row,) = self.rows("alltoallv", "--ranks", 4, *words, env=env)
                found = [row[key] for key in ("algorithm", "bytes", "wrong", "in_place")]
                self.assertEqual(found, [algorithm, 110108, 0, None])
        rows = self.rows("alltoallv", *matrix, "-b", 0, "-e", "1M", "-i", "1M")
        self.assertEqual([(row["bytes"] >> 10, row["wrong"]) for row in rows], [(0, 0), (1023, 0)])
        scaled = (*matrix, "--algorithm", "solved.json", "-b", "1M")
        self.assertIn("does not fit", self.refusal("alltoallv", "--ranks", 4, *scaled))
        self.assertIn("matrix.csv", self.refusal("alltoallv", "--ranks", 3, *matrix))

    def test_pasted_words_for_no_topology(self):
        for line in "none\r", '"none"', "local\r", " ":
            (row,) = self.rows("barrier", "--ranks", 2, env={"TUTTI_TOPOLOGY": line})
            self.assertNotIn("allreduce", row["algorithm"])

    def test_a_custom_collective_runs_with_every_type_and_operator(self):
        document = {"format": "tutti-collective", "version": 1, "name": "odd", "ranks": 4}
        self.write("odd.json", {**document, "blocks": BLOCKS})
        self.synth("solve", "ring:4", "odd.json", "-o", "solved.json")
        words = ("--ranks", 4, "--algorithm", "solved.json")
        rows = self.rows("custom", *words, "-d", "all", "-o", "all")
        self.assertEqual([(row["bytes"], row["wrong"]) for row in rows], [(5200, 0)] * 48)
        self.assertIn("run it as 'custom'", self.refusal("alltoallv", *words))

    def test_a_misspelled_setting_gets_one_warning(self):
        env = {"TUTTI_TIMOUT": "5", "TUTTI_DEBUG": "1", "TUTTI_ROOT": "/opt", "TUTTI_LANES": "1"}
        for start in "processes", "threads":
            words = ["allreduce", "--ranks", 3, "--start", start, "--algorithm", "ring", "-e", 8]
            self.assertCountEqual(
                self.execute(PERF, *words, env=env).stderr.splitlines(),
                [
                    "tutti: warning: TUTTI_DEBUG is not a setting, and is ignored",
                    "tutti: warning: TUTTI_TIMOUT is not a setting, and is ignored; "
                    "did you mean 'TUTTI_TIMEOUT'?",
                ],
            )

    def test_a_table_that_names_no_algorithm_gets_one_warning(self):
        rules = [{"collective": "allreduce", "algorithm": name} for name in ("tree", "rnig", "x")]
        self.write("table.json", {"format": "tutti-tuning", "version": 1, "rules": rules})
        words = ["allreduce", "--ranks", 2, "-e", 8]
        warnings = self.execute(PERF, *words, env={"TUTTI_ALGORITHMS": "table.json"}).stderr
        self.assertRegex(warnings, r"\A.* table names 'rnig', .* did you mean 'ring'\?\n\Z")

    def test_bad_usage_names_the_cause(self):
        for words, phrase in [
            (("alreduce",), "did you mean 'allreduce'"),
            (("allreduce", "-d", "flaot"), "did you mean 'float'"),
            (("allreduce", "-b", "2K", "-e", "1K"), "-b 2048 is more than -e 1024"),
            (("custom",), "custom needs --algorithm"),
            (("alltoall", "--matrix", "matrix.csv"), "only for alltoallv"),
            (("broadcast", "-r", 2), "root 2 is out of range"),
            (("allreduce", "--algorithm", "absent.json"), "absent.json"),
            (("allreduce", "--algorithm", "."), "name it in TUTTI_ALGORITHMS"),
        ]:
            with self.subTest(words=words):
                self.assertIn(phrase, self.refusal(*words, "--ranks", 2))


if __name__ == "__main__":
    unittest.main()
