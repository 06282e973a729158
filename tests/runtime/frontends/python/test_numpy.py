"""Collectives on NumPy arrays, with threads as ranks, against NumPy's own results."""

import concurrent.futures
import functools
import socket
import sys
import unittest

import hosts
import package
import tutti
from commands import CommandTest

if not package.wheels.is_installed("numpy"):
    print("skipped: this needs NumPy, which tools/check provides")
    sys.exit(hosts.SKIP)

import numpy  # noqa: E402
import tutti.numpy  # noqa: E402
from numpy.testing import assert_array_equal  # noqa: E402

RANKS = 3


def numbers(seed, *shape, dtype="float32"):
    return numpy.random.default_rng(seed).integers(0, 4, shape).astype(dtype)


def on_every_rank(method):
    @functools.wraps(method)
    def test(self):
        unique_id = tutti.numpy.create_unique_id()

        def be_rank(rank):
            settings = {"TUTTI_TIMEOUT": 60, "TUTTI_LOG": "none"}
            with tutti.numpy.Communicator(rank, RANKS, unique_id, settings=settings) as comm:
                method(self, comm)

        with concurrent.futures.ThreadPoolExecutor(RANKS) as pool:
            list(pool.map(be_rank, range(RANKS)))

    return test


class NumpyTest(CommandTest):
    @on_every_rank
    def test_every_collective(self, comm):
        rank, at_root = comm.rank, comm.rank == 1
        for dtype, order, columns in (("float32", "C", 9001), (">i2", "F", 5), ("uint8", "C", 0)):
            every = numpy.stack([numbers(peer, RANKS, columns) for peer in range(RANKS)])
            mine = every[rank].astype(dtype, order=order)
            assert_array_equal(comm.broadcast(mine, 1), every[1])
            assert_array_equal(comm.allreduce(mine), every.sum(0))
            assert_array_equal(comm.reduce(mine, "max", 1), every.max(0) if at_root else None)
            assert_array_equal(comm.allgather(mine), every)
            assert_array_equal(comm.gather(mine, 1), every if at_root else None)
            assert_array_equal(comm.scatter(mine, 1), every[1, rank])
            assert_array_equal(comm.reducescatter(mine), every.sum(0)[rank])
            assert_array_equal(comm.alltoall(mine), every[:, rank])
            assert_array_equal(mine, every[rank])
            self.assertIs(comm.alltoall(mine, out=mine), mine)
            assert_array_equal(mine, every[:, rank])
            comm.allreduce(mine, out=mine)
            assert_array_equal(mine, every.sum(1))
            if rank == 0:
                comm.send(every[2].astype(dtype), 2)
            if rank == 2:
                assert_array_equal(comm.receive(mine, 0), every[2])
            comm.barrier()
        self.assertEqual(comm.allreduce(2.5), 2.5 * RANKS)
        self.assertEqual(comm.allgather(f"r{rank}").tolist(), ["r0", "r1", "r2"])

    @on_every_rank
    def test_types_and_operators(self, comm):
        for op, function, types in (
            ("sum", numpy.add, "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16"),
            ("prod", numpy.multiply, "i4 f8"),
            ("min", numpy.minimum, "i2 f2"),
            ("max", numpy.maximum, "u8"),
            ("land", numpy.logical_and, "? i4"),
            ("lor", numpy.logical_or, "? i4"),
            ("lxor", numpy.logical_xor, "? i4"),
            ("band", numpy.bitwise_and, "u1"),
            ("bor", numpy.bitwise_or, "i8"),
            ("bxor", numpy.bitwise_xor, "u2"),
        ):
            for dtype in types.split():
                every = [
                    (numbers(peer, 67) - 1).astype("i1").astype(dtype) for peer in range(RANKS)
                ]
                expected = functools.reduce(function, every).astype(dtype)
                assert_array_equal(comm.allreduce(every[comm.rank], op), expected, strict=True)
        self.assertEqual(comm.allreduce(float(comm.rank), "avg"), 1)

    @on_every_rank
    def test_a_synthesized_algorithm_and_a_split(self, comm):
        path = self.folder / f"{comm.rank}.json"
        algorithm = tutti.solve("line:3", "allgather", goal="latency").algorithm
        algorithm.save(path)
        comm.use(path)
        assert_array_equal(comm.allgather(comm.rank), range(RANKS))
        self.assertEqual(comm.last_algorithm, algorithm.name)
        comm.use(None)
        pair = comm.split(-1 if comm.rank == 1 else 0, key=-comm.rank)
        if comm.rank == 1:
            self.assertIsNone(pair)
        else:
            assert_array_equal(pair.allgather(comm.rank), [2, 0])

    @on_every_rank
    def test_bad_arguments_leave_it_usable(self, comm):
        data, frozen = numpy.ones(4), numpy.broadcast_to(1.0, 4)
        for cause, call in {
            "unknown operator 'plus'": lambda: comm.allreduce(data, "plus"),
            "float64": lambda: comm.allreduce(data, "band"),
            "cannot be reduced": lambda: comm.allreduce(["text"]),
            "Python objects": lambda: comm.allgather([None]),
            r"shape \(3, 4\) is needed": lambda: comm.allgather(data, out=data),
            "writeable": lambda: comm.allreduce(data, out=frozen),
            "must start with the 3 ranks": lambda: comm.alltoall(data),
            "root": lambda: comm.broadcast(data, 3),
            "4294967296 is not a valid rank": lambda: comm.broadcast(data, 2**32),
            "128 bytes": lambda: tutti.numpy.Communicator(0, 1, b"short"),
        }.items():
            with self.assertRaisesRegex(ValueError, cause):
                call()
        assert_array_equal(comm.allreduce(data), data * RANKS)

    @on_every_rank
    def test_a_rank_that_leaves_is_named(self, comm):
        comm.barrier()
        if comm.rank == 2:
            comm.close()
        with self.assertRaisesRegex(
            tutti.Error, "closed" if comm.rank == 2 else "rank 2"
        ) as raised:
            comm.allreduce(1)
        if comm.rank != 2:
            error = raised.exception
            self.assertEqual((error.fault, error.rank, error.peer), ("rank", 2, None))
            self.assertEqual((error.host, error.device), (socket.gethostname(), None))
            with comm.shrink([error.rank]) as rest:
                self.assertEqual(rest.allreduce(1), 2)


if __name__ == "__main__":
    unittest.main()
