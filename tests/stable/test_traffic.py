"""What users may rely on of tutti-emulate's runs, which not every machine allows."""

import unittest

from commands import CommandTest
from hosts import isolate
from test_stable import FILES, built, keeps


class TrafficTest(CommandTest):
    def test_the_file_the_variables_and_the_exit_code(self):
        script = "echo $RANK $WORLD_SIZE $TUTTI_EMULATE_SLOWDOWN; exit 7"
        words = [FILES / "topology.json", "--slowdown", 100, "--each", "--traffic", "traffic.json"]
        done = self.execute(built("tutti-emulate"), *words, "--", "sh", "-c", script, code=7)
        self.assertRegex(done.stdout, "[01] 2 100")
        expected = {
            "format": "tutti-traffic",
            "version": 1,
            "topology": "every-key",
            "ranks": 2,
            "slowdown": 100,
            "unit_gb_per_s": 0.125,
            "links": [{"from": "gpu0", "to": "gpu1", "bytes": "<whole>"}, "..."],
            "limits": [{"name": "bus", "bytes": "<whole>"}],
        }
        traffic = self.read("traffic.json")
        self.assertTrue(keeps(traffic, expected), traffic)


if __name__ == "__main__":
    isolate()
    unittest.main()
