"""synth build --workload on the traces of the real profiler."""

import unittest

import torch
import torch._dynamo  # The profiler imports this, which would take seconds in each rank.
import torch.distributed as dist
from ranks import IS_CURRENT, JobTest
from tensors import blank


def profile_steps(rank):
    rail, _ = dist.new_subgroups_by_enumeration([[0, 2], [1, 3]])
    with torch.profiler.profile(
        activities=[torch.profiler.ProfilerActivity.CPU],
        schedule=torch.profiler.schedule(wait=0, warmup=1, active=2, repeat=1),
        on_trace_ready=lambda done: done.export_chrome_trace(f"rank{rank}.json.gz"),
    ) as profiler:
        for _ in range(3):
            dist.all_reduce(blank(1000))
            dist.all_gather_into_tensor(blank(600), blank(300), group=rail)
            dist.reduce_scatter_tensor(blank(50), blank(100), group=rail)
            dist.all_to_all_single(blank(64), blank(64))
            dist.broadcast(torch.ones(10, dtype=torch.bfloat16).cuda(), 1)
            profiler.step()


@unittest.skipUnless(IS_CURRENT, "the older profiler needs CUPTI, which has no stand-in")
class WorkloadTest(JobTest):
    def test_the_groups_and_sizes_of_a_profiled_job_are_found(self):
        self.run_job(profile_steps)
        *_, step = self.synth_json("build", "switch:4", "--workload", "rank1.json.gz", "-o", "out")
        found = {
            row["collective"]: (row["ranks"], row["calls"], row["max_bytes"])
            for row in step["collectives"]
        }
        everyone = [0, 1, 2, 3]
        expected = {
            "allreduce": (everyone, 1, 4000),
            "allgather": ([0, 2], 1, 2400),
            "reducescatter": ([0, 2], 1, 400),
            "alltoall": (everyone, 1, 256),
            "broadcast": (everyone, 1, 20),
        }
        self.assertEqual(found, expected)
        self.assertEqual(step["steps"], 2)
