"""Every collective of the backend "tutti" gives what Gloo gives."""

import itertools

import torch
import torch.distributed as dist
import torch.distributed._functional_collectives as functional
from beside_gloo import (
    BACKEND,
    all_gather_single,
    check_same,
    numbers,
    on_tutti,
    reduce_scatter_single,
    strided,
)
from commands import two_slow_hosts
from ranks import EVERYONE, RANKS, JobTest
from torch.distributed import ReduceOp

ROOT = 1
FLOATS = [torch.float16, torch.bfloat16, torch.float32, torch.float64]
INTEGERS = [torch.int8, torch.uint8, torch.int32, torch.int64]


def collectives(rank, make, **call):
    """Yields each collective's name, work and outputs. make(seed, rows) gives a tensor."""

    def blocks(seed):
        return [make(seed + 10 * peer + rank, 2) for peer in EVERYONE]

    data = make(rank, 2)
    yield "broadcast", dist.broadcast(data, ROOT, **call), data
    data = make(rank, 2)
    yield "all_reduce", dist.all_reduce(data, **call), data
    data = make(rank, 2)
    yield "reduce", dist.reduce(data, ROOT, **call), data if rank == ROOT else []
    both = [make(rank, 2), make(rank + 9, 3)]
    yield "all_reduce_coalesced", dist.all_reduce_coalesced(both, ReduceOp.MAX, **call), both
    out = blocks(50)
    yield "all_gather", dist.all_gather(out, make(rank, 2), **call), out
    out = make(50, 2 * RANKS)
    yield "all_gather_single", all_gather_single(out, make(rank, 2), **call), out
    out, both = [[make(50, 2), make(51, 3)] for _ in EVERYONE], [make(rank, 2), make(rank + 9, 3)]
    yield "all_gather_coalesced", dist.all_gather_coalesced(out, both, **call), out
    out = blocks(50) if rank == ROOT else None
    yield "gather", dist.gather(make(rank, 2), out, ROOT, **call), out or []
    out = make(50, 2)
    yield "scatter", dist.scatter(out, blocks(0) if rank == ROOT else None, ROOT, **call), out
    out = make(50, 2)
    yield "reduce_scatter", dist.reduce_scatter(out, blocks(0), **call), out
    out = make(50, 2)
    yield "reduce_scatter_single", reduce_scatter_single(out, make(rank, 2 * RANKS), **call), out
    out = make(50, 2 * RANKS)
    yield "all_to_all_single", dist.all_to_all_single(out, make(rank, 2 * RANKS), **call), out
    sent = [(rank + 2 * peer) % 3 for peer in EVERYONE]
    received = [(peer + 2 * rank) % 3 for peer in EVERYONE]
    out, data = make(50, sum(received)), make(rank, sum(sent))
    yield "all_to_all with splits", dist.all_to_all_single(out, data, received, sent, **call), out
    out = blocks(50)
    yield "all_to_all", dist.all_to_all(out, blocks(0), **call), out
    yield "barrier", dist.barrier(**call), []


def maker(columns, layout=lambda tensor: tensor):
    return lambda seed, rows: layout(numbers(seed, rows, columns))


class CollectivesTest(JobTest):
    @on_tutti()
    def test_every_collective(self, rank):
        gloo = dist.new_group(backend="gloo")
        # Lists of the longest rows are sent from where they lie, and the others are packed.
        for columns in (0, 3, 5003):
            # Gloo divides by zero on empty tensors, and there every result is empty.
            expected = list(collectives(rank, maker(columns), group=gloo if columns else None))
            for layout, is_async in itertools.product((torch.clone, strided), (False, True)):
                found = list(collectives(rank, maker(columns, layout), async_op=is_async))
                for (name, work, ours), (_, _, theirs) in reversed(
                    list(zip(found, expected, strict=True))
                ):
                    # The coalesced forms return their futures.
                    if is_async and "coalesced" in name:
                        work.wait()
                    elif is_async and layout is strided:
                        work.get_future().wait()
                    elif is_async:
                        self.assertTrue(work.wait() and work.is_completed())
                    check_same(ours, theirs, f"{name} of {columns} by {layout.__name__}")

    @on_tutti()
    def test_types_and_operators(self, rank):
        gloo = dist.new_group(backend="gloo")
        ordinary = [ReduceOp.SUM, ReduceOp.PRODUCT, ReduceOp.MIN, ReduceOp.MAX]
        bitwise = [ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR]
        for dtype, op in [
            *itertools.product(FLOATS, [*ordinary, ReduceOp.AVG]),
            *itertools.product([*INTEGERS, torch.bool], ordinary + bitwise),
            *itertools.product([torch.complex64, torch.complex128], [ReduceOp.SUM, ReduceOp.AVG]),
        ]:
            ours, theirs = (numbers(rank, 67, dtype=dtype) for _ in range(2))
            dist.all_reduce(ours, op)
            dist.all_reduce(theirs, op, gloo)
            check_same(ours, theirs.view(torch.uint8) != 0 if dtype == torch.bool else theirs, op)
        for dtype in (torch.int16, torch.uint16, torch.uint64, torch.float8_e4m3fn):
            data = numbers(rank, 67, dtype=dtype)
            dist.all_reduce(data)
            check_same(data.float(), sum(numbers(peer, 67) for peer in EVERYONE), dtype)

    @on_tutti()
    def test_blocks_of_different_sizes(self, rank):
        for scale in (1, 9001):
            every = [numbers(peer, peer * scale) for peer in EVERYONE]
            out = [torch.empty_like(block) for block in every]
            dist.all_gather(out, every[rank])
            check_same(out, every)
            mine = torch.empty(rank * scale)
            dist.reduce_scatter(mine, [block * rank for block in every])
            check_same(mine, every[rank] * sum(EVERYONE))
            dist.all_to_all(out, [every[rank] + peer for peer in EVERYONE])
            check_same(out, [block + rank for block in every])

    @on_tutti()
    def test_inputs_that_overlap_outputs(self, rank):
        for columns, shift in itertools.product((3, 9001), (0, 1)):
            every = [numbers(peer, RANKS, columns) for peer in EVERYONE]
            place = (rank + shift) % RANKS
            gathered = torch.stack([every[peer][(peer + shift) % RANKS] for peer in EVERYONE])
            data = every[rank].clone()
            all_gather_single(data, data[place])
            check_same(data, gathered)
            data = every[rank].clone()
            dist.all_gather(list(data), data[place])
            check_same(data, gathered)
            data = every[rank].clone()
            dist.gather(data[place], list(data) if rank == ROOT else None, ROOT)
            check_same(data, gathered if rank == ROOT else every[rank])
            data = every[rank].clone()
            dist.scatter(data[place], list(data) if rank == ROOT else None, ROOT)
            check_same(data[place], every[ROOT][rank])
            data = every[rank].clone()
            reduce_scatter_single(data[place], data)
            check_same(data[place], sum(every)[rank])
            data, again = every[rank].clone(), every[rank].clone()
            dist.all_to_all_single(data, data)
            dist.all_to_all(list(again), list(again))
            check_same([data, again], [torch.stack([block[rank] for block in every])] * 2)

    @on_tutti()
    def test_unusual_tensors(self, rank):
        total = sum(numbers(peer, 4, 3) for peer in EVERYONE)
        leaf = strided(numbers(rank, 4, 3)).requires_grad_()
        dist.all_reduce(leaf)
        check_same(leaf.detach(), total)
        with torch.inference_mode():
            data = strided(numbers(rank, 4, 3))
            dist.all_reduce(data, async_op=True).get_future().wait()
        check_same(data, total)
        # Its memory holds the negatives of its values.
        negated, out = torch._neg_view(-numbers(rank, 4, 3)), torch.empty(1, 3)
        reduce_scatter_single(out, negated)
        check_same(out[0], total[rank])
        scalar = torch.tensor(rank)
        dist.all_reduce(scalar)
        self.assertEqual(scalar.item(), sum(EVERYONE))
        out = torch.empty(RANKS * 5)
        all_gather_single(out, torch.tensor(float(rank)).expand(5))
        check_same(out, torch.arange(float(RANKS)).repeat_interleave(5))

    @on_tutti()
    def test_sparse_tensors(self, rank):
        gloo = dist.new_group(backend="gloo")
        for sparse_dim, is_async in ((1, False), (2, True)):
            # Rank 0 has no entries.
            dense = numbers(rank, 9, 4) * (numbers(rank + 9, 9, 1) < rank)
            ours, theirs = dense.to_sparse(sparse_dim), dense.to_sparse(sparse_dim)
            if work := dist.all_reduce(ours, async_op=is_async):
                check_same(work.get_future().wait(), [ours])
            dist.all_reduce(theirs, group=gloo)
            check_same(ours, theirs)

    @on_tutti()
    def test_objects_and_subgroups(self, rank):
        every = [{"rank": peer, "text": "é" * 9000 * peer} for peer in EVERYONE]
        out = [None] * RANKS
        dist.all_gather_object(out, every[rank])
        self.assertEqual(out, every)
        out = [None] * RANKS if rank == ROOT else None
        dist.gather_object(every[rank], out, ROOT)
        self.assertEqual(out, every if rank == ROOT else None)
        out = [None]
        dist.scatter_object_list(out, every if rank == ROOT else None, ROOT)
        self.assertEqual(out, [every[rank]])
        for members in ([1, 3], [0, 2, 3], [2]):
            group = dist.new_group(members)
            if rank in members:
                out, data = [every[rank]], numbers(rank, 5)
                dist.broadcast_object_list(out, members[-1], group)
                self.assertEqual(out, [every[members[-1]]])
                dist.all_reduce(data, group=group)
                check_same(data, sum(numbers(peer, 5) for peer in members))
                dist.destroy_process_group(group)

    @on_tutti()
    def test_functional_collectives(self, rank):
        def run(group):
            data, more = numbers(rank, RANKS, 3), numbers(rank + 9, 2 * RANKS)
            results = [
                functional.all_reduce(data, "sum", group),
                functional.broadcast(data, ROOT, group),
                functional.all_gather_tensor(data, 1, group),
                functional.reduce_scatter_tensor(data, "max", 0, group),
                functional.all_to_all_single(data, None, None, group),
                functional.permute_tensor(more, [1, 2, 3, 0], group),
                *functional.all_reduce_coalesced([data, more], "sum", group),
                *functional.all_gather_into_tensor_coalesced([data, more], group),
                *functional.reduce_scatter_tensor_coalesced([data, more], "sum", [0, 0], group),
            ]
            return [result + 0 for result in results]

        check_same(run(dist.group.WORLD), run(dist.new_group(backend="gloo")))

    def test_a_known_wiring_spreads_an_all_to_all_and_synthesizes_a_sum(self):
        def exchange(rank):
            rows = [20_000 if peer == 0 else 3 for peer in EVERYONE]
            sent, results = numbers(rank, RANKS * rows[rank]), []
            for group in (None, dist.new_group(backend="gloo")):
                results.append(torch.empty(sum(rows)))
                dist.all_to_all_single(results[-1], sent, rows, [rows[rank]] * RANKS, group)
            check_same(*results)
            total = torch.ones(1000)
            dist.all_reduce(total)
            check_same(total, torch.full([1000], float(RANKS)))

        env = {"TUTTI_TOPOLOGY": self.write("hosts.json", two_slow_hosts()), "TUTTI_LOG": "info"}
        output = self.run_job(exchange, env, **BACKEND)
        self.assertEqual(output.count("alltoallv: spread over all NICs"), RANKS)
        self.assertRegex(output, r"algorithm \S+-allreduce-c\d+-s\d+")

    @on_tutti()
    def test_a_call_returns_before_the_other_ranks_make_it(self, rank):
        data, again = numbers(rank, 70_000), numbers(rank, 5)
        if rank != 0:
            self.wait_for("started")
        work = dist.all_reduce(data, async_op=True)
        if rank == 0:
            self.assertFalse(work.is_completed())

        # As PowerSGD does, the callback makes a call and waits for it.
        def second(_):
            dist.all_reduce(again, async_op=True).get_future().wait()
            self.announce(f"done {rank}")

        work.get_future().then(second)
        self.announce("started" if rank == 0 else "joined")
        # No thread of this program is inside the backend now.
        self.wait_for(f"done {rank}")
        check_same(data, sum(numbers(peer, 70_000) for peer in EVERYONE))
        check_same(again, sum(numbers(peer, 5) for peer in EVERYONE))
