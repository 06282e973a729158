"""torchrun restarts a DDP job on hosts with two NICs, after one of them has lost its link."""

import contextlib
import unittest

from rails import make_rail_hosts, start_training
from ranks import IS_CURRENT


class Restart(unittest.TestCase):
    @unittest.skipUnless(IS_CURRENT, "one release suffices, and each start takes seconds")
    def test_training_goes_on_from_its_checkpoint(self):
        stack = self.enterContext(contextlib.ExitStack())
        hosts = make_rail_hosts(stack, 2, 200)
        job = start_training(stack, hosts, 256)
        job.await_calls(3)
        hosts[1].unplug(0)
        for rank in range(2):
            failure = job.await_failure(rank)
            self.assertEqual((failure["fault"], failure["ends"][0]), ("link", [1, "node1", "eth0"]))
            self.assertGreater(job.await_calls(2, failure["at"], rank)[0]["step"], 2)
            self.assertEqual([step for step in job.calls(rank) if step["wrong"]], [])
