"""An alltoallv between hosts with two NICs each, which the ranks discover."""

import contextlib
import unittest

from commands import BUILD, CommandTest
from hosts import isolate
from rails import PATIENCE_S, Job, make_rail_hosts

BYTES = 1 << 20


class StripesTest(CommandTest):
    def test_one_block_takes_both_nics(self):
        stack = self.enterContext(contextlib.ExitStack())
        hosts = make_rail_hosts(stack, 2, 1000)
        matrix = self.folder / self.write("matrix.csv", f"0,{BYTES}\n5,0\n")
        perf = [BUILD / "tools" / "tutti-perf", "alltoallv", "--matrix", matrix, "--json"]
        job = Job(stack, hosts, lambda *_: [*perf, "-n", 1, "-w", 0])
        for rank, process in enumerate(job.processes):
            self.assertEqual(process.wait(PATIENCE_S), 0, job.errors(rank))
        self.assertEqual(job.events(0)[0]["wrong"], 0)
        # Each NIC carries half of the checked call and half of the timed one.
        for _, sent in hosts[0].traffic():
            self.assertAlmostEqual(sent / BYTES, 1, delta=0.25)


if __name__ == "__main__":
    isolate()
    unittest.main()
