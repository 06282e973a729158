"""Bad arguments, timeouts and lost ranks on the backend "tutti"."""

import os
import signal
from datetime import timedelta

import torch
import torch.distributed as dist
from beside_gloo import BACKEND, all_gather_single, on_tutti, reduce_scatter_single
from ranks import EVERYONE, RANKS, JobTest
from torch.distributed import ReduceOp
from torch.nn.parallel import DistributedDataParallel

SHORT = timedelta(seconds=0.3)


def shorten(group):
    """A group made with a short timeout could fail to connect on a busy machine."""
    dist.all_reduce(torch.ones(1), group=group)
    group._get_backend(torch.device("cpu")).set_timeout(SHORT)


class FailuresTest(JobTest):
    def check_usable(self):
        data = torch.ones(3)
        dist.all_reduce(data)
        self.assertEqual(data.tolist(), [RANKS] * 3)

    @on_tutti()
    def test_bad_arguments_leave_the_group_usable(self, rank):
        four, five = torch.ones(4), torch.ones(5)
        world, sparse = dist.group.WORLD, four.to_sparse()
        for cause, call in {
            "has 5 elements, and needs 16": lambda: all_gather_single(five, four),
            "has 5 elements, and needs 20": lambda: reduce_scatter_single(five, five.clone()),
            "torch.int32 beside": lambda: all_gather_single(torch.ones(16).int(), four),
            "list of 2 tensors in a group of 4": lambda: dist.all_gather([four, four], four),
            "does not divide equally": lambda: dist.all_to_all_single(five, five.clone()),
            "do not divide its dim 0": lambda: dist.all_to_all_single(four, five, None, [1] * 4),
            "root rank: 7": lambda: world.broadcast(four, 7),
            "peer rank: 7": lambda: world.send([four], 7, 0),
            "nonnegative": lambda: dist.irecv(four, tag=-1),
            "(?i)band.*float32|float32.*band": lambda: dist.all_reduce(four, ReduceOp.BAND),
            "only with ReduceOp.SUM": lambda: dist.all_reduce(sparse, ReduceOp.MAX),
            "expanded": lambda: dist.all_reduce(torch.ones(1).expand(4)),
        }.items():
            with self.assertRaisesRegex(ValueError, cause):
                call()
        self.check_usable()

    @on_tutti()
    def test_timeout_names_the_absent_rank(self, rank):
        group = dist.new_group([0, 2, 3])
        if rank != 1:
            shorten(group)
        if rank in (0, 2):
            with self.assertRaisesRegex(dist.DistBackendError, "rank 2 is global rank 3") as raised:
                dist.all_reduce(torch.ones(1), group=group)
            self.assertEqual((raised.exception.fault, raised.exception.rank), ("rank", 3))
        self.check_usable()

    @on_tutti()
    def test_timeout_of_the_group_or_of_a_call(self, rank):
        group = dist.new_group([0, 1], timeout=timedelta(seconds=2))
        if rank == 0:
            with self.assertRaisesRegex(dist.DistBackendError, "rank 1"):
                dist.broadcast(torch.ones(1), 1, group)
        group = dist.new_group([2, 3])
        if rank == 2:
            with self.assertRaisesRegex(dist.DistBackendError, "rank 1 is global rank 3"):
                group.barrier(timeout=SHORT).wait()
        self.check_usable()

    @on_tutti()
    def test_a_wait_that_times_out_can_be_repeated(self, rank):
        total, message = torch.ones(1), torch.tensor([float(rank)])
        if rank == 3:
            self.wait_for("timed out")
            dist.send(message, 0)
        works = [dist.all_reduce(total, async_op=True)]
        if rank == 0:
            works.append(dist.irecv(message, 3))
            for work in works:
                with self.assertRaisesRegex(dist.DistBackendError, r"timed out.*rank \d"):
                    work.wait(timedelta(seconds=0.05))
            self.announce("timed out")
        for work in works:
            work.wait()
        self.assertEqual((total.item(), message.item()), (RANKS, 3 if rank == 0 else rank))

    @on_tutti()
    def test_receive_times_out(self, rank):
        group = dist.new_group()
        shorten(group)
        self.check_usable()
        if rank == 0:
            with self.assertRaisesRegex(dist.DistBackendError, "for rank 2 to send the tag 5"):
                dist.recv(torch.ones(1), 2, group, tag=5)
        self.check_usable()

    @on_tutti()
    def test_monitored_barrier(self, rank):
        dist.monitored_barrier()
        group = dist.new_group()
        if rank == 0:
            self.wait_for("arriving")
            with self.assertRaisesRegex(RuntimeError, "Ranks (1, )?2, 3 failed to pass"):
                dist.monitored_barrier(group, SHORT, wait_all_ranks=True)
        if rank == 1:
            self.announce("arriving")
            with self.assertRaisesRegex(RuntimeError, "Rank 1 successfully reached"):
                dist.monitored_barrier(group)
        self.check_usable()

    @on_tutti()
    def test_ranks_that_disagree_get_an_error(self, rank):
        with self.assertRaisesRegex(dist.DistBackendError, r"rank \d"):
            dist.all_reduce(torch.ones(4 if rank else 5))
            dist.barrier()

    def test_ddp_names_the_rank_that_died(self):
        def train(rank):
            model = DistributedDataParallel(torch.nn.Linear(4, 4))
            for _ in range(2):
                model(torch.ones(4)).sum().backward()
            self.barrier_on(rank, "trained", EVERYONE)
            if rank == 2:
                os.kill(os.getpid(), signal.SIGKILL)
            with self.assertRaisesRegex(RuntimeError, "rank 2"):
                model(torch.ones(4)).sum().backward()

        self.run_job(train, statuses=(0, 0, -signal.SIGKILL, 0), **BACKEND)

    @on_tutti()
    def test_groups_made_again_in_one_store(self, rank):
        for _ in range(3):
            dist.destroy_process_group()
            store = dist.FileStore(str(self.folder / "kept"), -1)
            dist.init_process_group("tutti", store=store, rank=rank, world_size=RANKS)
            self.check_usable()
