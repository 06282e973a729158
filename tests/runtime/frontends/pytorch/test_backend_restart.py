"""torchrun restarts a DDP job on hosts with two NICs, after one of them has lost its link."""

import contextlib
import ctypes
import multiprocessing
import os
import unittest

import torch._dynamo  # DDP imports this, which would take seconds in each worker.
import torch.distributed.run
from rails import make_rail_hosts, start_training
from ranks import IS_CURRENT


class ForkedTorchrun:
    """Stands for a subprocess.Popen. It and its workers are forked, and so need no imports."""

    def __init__(self, *arguments):
        self.process = multiprocessing.get_context("fork").Process(target=self.run, args=arguments)
        self.process.start()
        self.terminate, self.kill, self.wait = (
            self.process.terminate,
            self.process.kill,
            self.process.join,
        )

    def poll(self):
        return self.process.exitcode

    @staticmethod
    def run(host, words, variables, out, err):
        with open(f"/proc/{host.holder.pid}/ns/net") as namespace:
            assert ctypes.CDLL(None).setns(namespace.fileno(), 0) == 0
        os.dup2(out.fileno(), 1)
        os.dup2(err.fileno(), 2)
        os.environ.update(variables)
        torch.distributed.run.main(["--run-path", "--start-method=fork", *words])


class Restart(unittest.TestCase):
    @unittest.skipUnless(IS_CURRENT, "one release suffices")
    def test_training_goes_on_from_its_checkpoint(self):
        stack = self.enterContext(contextlib.ExitStack())
        hosts = make_rail_hosts(stack, 2, 200)
        job = start_training(stack, hosts, 256, ForkedTorchrun)
        job.await_calls(3)
        hosts[1].unplug(0)
        for rank in range(2):
            failure = job.await_failure(rank)
            self.assertEqual((failure["fault"], failure["ends"][0]), ("link", [1, "node1", "eth0"]))
            self.assertGreater(job.await_calls(2, failure["at"], rank)[0]["step"], 2)
            self.assertEqual([step for step in job.calls(rank) if step["wrong"]], [])
