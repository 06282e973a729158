"""The runtime checks that an algorithm is right. Only synth checks its claims of optimality."""

import unittest

from commands import BUILD, CommandTest, topology

PERF = BUILD / "tools" / "tutti-perf"
FALSE_CLAIMS = {"step_bound": {"steps": 2, "from": 0, "to": 1}}
SWAP = {
    "format": "tutti-algorithm",
    "version": 1,
    "name": "swap",
    "collective": "allgather",
    "chunks": 1,
    "topology": topology([("a", "b", 25)]),
    "steps": [{"rounds": 1, "copy": [[0, 0, 1], [1, 1, 0]]}],
}
RUN = [PERF, "allgather", "--ranks", 2, "-e", 8]


class WhoChecks(CommandTest):
    def test_bad_claims_fail_synth_verify_and_do_not_stop_a_run(self):
        for claims, code in [(FALSE_CLAIMS, 1), ({"gap": "small"}, 2)]:
            name = self.write("a.json", SWAP | {"claims": claims})
            self.assert_refused(["verify", name], "a.json: claims", code=code)
            row = self.json_lines(*RUN, "--algorithm", name)[0]
            self.assertEqual((row["algorithm"], row["wrong"]), ("swap", 0))

    def test_a_wrong_algorithm_fails_both(self):
        name = self.write("a.json", SWAP | {"steps": [{"rounds": 1, "copy": [[0, 0, 1]]}]})
        self.assert_refused(["verify", name], "rank 0 never receives chunk 1", code=1)
        done = self.execute(*RUN, env={"TUTTI_ALGORITHMS": name}, code=None)
        self.assertNotEqual(done.returncode, 0)
        self.assertIn("rank 0 never receives chunk 1", done.stderr)

    def test_the_library_holds_no_checker_of_claims(self):
        symbols = self.execute("nm", BUILD / "runtime" / "libtutti.so").stdout.split()
        if "tutti_algorithm_verify" not in symbols:
            self.skipTest("the library has no table of its private symbols")
        self.assertNotIn("tutti_claims_verify", symbols)


if __name__ == "__main__":
    unittest.main()
