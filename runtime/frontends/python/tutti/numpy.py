"""Collectives on NumPy arrays.

    with tutti.numpy.Communicator() as comm:  # under torchrun, mpirun or srun
        total = comm.allreduce(numpy.arange(4.0))

Every rank passes the same shape and type. A call returns a new array, or fills `out`, which may be
the input. Where there is a block for each rank, the first axis counts the ranks.
"""

import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal, TypeAlias

import numpy
from numpy.typing import ArrayLike, NDArray

from tutti import _communicator, _library
from tutti._communicator import create_unique_id
from tutti._library import Call
from tutti.errors import ArgumentError

__all__ = ["Communicator", "Operator", "create_unique_id"]

Array: TypeAlias = NDArray[Any]
Operator = Literal["sum", "prod", "max", "min", "avg", "land", "lor", "lxor", "band", "bor", "bxor"]


def _dense(data: ArrayLike) -> Array:
    """The elements in C order and the machine's byte order, copied only if need be."""
    array = numpy.asarray(data)
    if array.dtype.hasobject:
        raise ArgumentError("an array of Python objects cannot be sent")
    return numpy.require(array, array.dtype.newbyteorder("="), ["C_CONTIGUOUS", "ALIGNED"])


def _check_output(out: Array, shape: tuple[int, ...], like: Array) -> None:
    if not isinstance(out, numpy.ndarray) or not out.flags.writeable:
        raise ArgumentError("the output must be a writeable NumPy array")
    if out.shape != shape or out.dtype.newbyteorder("=") != like.dtype:
        raise ArgumentError(
            f"the output is {out.dtype} of shape {out.shape}, where {like.dtype} of shape {shape} "
            "is needed"
        )


def _arithmetic(array: Array, op: Operator) -> tuple[int, int]:
    if array.dtype.name not in _library.TYPES:
        raise ArgumentError(f"{array.dtype} cannot be reduced")
    if op not in _library.OPERATORS:
        raise ArgumentError(f"unknown operator {op!r}; there are {', '.join(_library.OPERATORS)}")
    return _library.TYPES[array.dtype.name], _library.OPERATORS[op]


class Communicator:
    """Joins the launcher's job, or else the `size` ranks that hold one create_unique_id().

    `settings` override the environment, as in {"TUTTI_TIMEOUT": 60}.
    """

    def __init__(
        self,
        rank: int | None = None,
        size: int | None = None,
        unique_id: bytes | None = None,
        *,
        settings: Mapping[str, object] | None = None,
    ) -> None:
        if not (rank is None) == (size is None) == (unique_id is None):
            raise ArgumentError("give all of rank, size and unique_id, or none of them")
        self._comm = _communicator.Communicator.create(
            _c_int(rank or 0, "rank"), _c_int(size or 0, "size"), unique_id, settings or {}
        )

    @property
    def rank(self) -> int:
        return self._comm.rank

    @property
    def size(self) -> int:
        return self._comm.size

    @property
    def last_algorithm(self) -> str | None:
        """The name of the algorithm that the last call ran."""
        return self._comm.last_algorithm()

    def __enter__(self) -> "Communicator":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._comm.close()

    def abort(self) -> None:
        """Ends every wait on all ranks with an error. Any thread may call it."""
        self._comm.abort()

    def split(self, color: int, key: int = 0) -> "Communicator | None":
        """The ranks of this color, ordered by key. A negative color gives None."""
        part = self._comm.split(_c_int(color, "color"), _c_int(key, "key"))
        return None if part is None else self._wrap(part)

    def shrink(self, excluded: Iterable[int] = ()) -> "Communicator":
        """The other ranks, in their order and on the links that still work. Only they call it.
        This communicator may have failed, and must still be closed."""
        return self._wrap(self._comm.shrink([_c_int(rank, "rank") for rank in excluded]))

    @staticmethod
    def _wrap(part: _communicator.Communicator) -> "Communicator":
        child = object.__new__(Communicator)
        child._comm = part
        return child

    def load(self, path: str | os.PathLike[str]) -> None:
        """Adds a file or a folder to the algorithms that calls choose from. Collective."""
        self._comm.load(os.fsencode(path))

    def use(self, algorithm: str | os.PathLike[str] | None) -> None:
        """Runs only this file, loaded algorithm or classic, or with None the best. Collective."""
        self._comm.use(None if algorithm is None else os.fsencode(algorithm))

    def _run(
        self,
        kind: int,
        source: Array,
        shape: tuple[int, ...],
        out: Array | None,
        op: Operator | None = None,
        root: int = 0,
    ) -> Array:
        """Sends `source`, and receives an array of that shape."""
        if out is not None:
            _check_output(out, shape, source)
        usable = out is not None and out.flags.carray and out.dtype.isnative
        target = out if out is not None and usable else numpy.empty(shape, source.dtype)
        in_place = source is target and kind != _library.ALLTOALL
        if not in_place and numpy.may_share_memory(source, target):
            source = source.copy()
        block = source.size
        if kind in (_library.SCATTER, _library.REDUCESCATTER, _library.ALLTOALL):
            block //= self.size
        type, operator = (_library.BYTE, 0) if op is None else _arithmetic(source, op)
        count = block * source.itemsize if op is None else block
        buffers = source.ctypes.data, target.ctypes.data
        self._comm.run(Call(kind, *buffers, count, _c_int(root, "rank"), type, operator))
        if out is None or out is target:
            return target
        out[...] = target
        return out

    def _block_shape(self, array: Array) -> tuple[int, ...]:
        if array.shape[:1] != (self.size,):
            raise ArgumentError(f"the shape {array.shape} must start with the {self.size} ranks")
        return tuple(array.shape[1:])

    def barrier(self) -> None:
        self._comm.run(Call(_library.BARRIER))

    def broadcast(self, data: ArrayLike, root: int = 0, *, out: Array | None = None) -> Array:
        """The root's data. On the other ranks `data` gives only the shape and the type."""
        array = _dense(data)
        return self._run(_library.BROADCAST, array, array.shape, out, root=root)

    def allreduce(
        self, data: ArrayLike, op: Operator = "sum", *, out: Array | None = None
    ) -> Array:
        array = _dense(data)
        return self._run(_library.ALLREDUCE, array, array.shape, out, op)

    def reduce(
        self, data: ArrayLike, op: Operator = "sum", root: int = 0, *, out: Array | None = None
    ) -> Array | None:
        """Only the root gets the result."""
        array = _dense(data)
        if self.rank == root:
            return self._run(_library.REDUCE, array, array.shape, out, op, root)
        self._run(_library.REDUCE, array, (0,), None, op, root)
        return None

    def allgather(self, data: ArrayLike, *, out: Array | None = None) -> Array:
        array = _dense(data)
        return self._run(_library.ALLGATHER, array, (self.size, *array.shape), out)

    def gather(self, data: ArrayLike, root: int = 0, *, out: Array | None = None) -> Array | None:
        """Only the root gets the result."""
        array = _dense(data)
        if self.rank == root:
            return self._run(_library.GATHER, array, (self.size, *array.shape), out, root=root)
        self._run(_library.GATHER, array, (0,), None, root=root)
        return None

    def scatter(self, data: ArrayLike, root: int = 0, *, out: Array | None = None) -> Array:
        """This rank's block of the root's data. Elsewhere `data` gives only the shape and type."""
        array = _dense(data)
        return self._run(_library.SCATTER, array, self._block_shape(array), out, root=root)

    def reducescatter(
        self, data: ArrayLike, op: Operator = "sum", *, out: Array | None = None
    ) -> Array:
        array = _dense(data)
        return self._run(_library.REDUCESCATTER, array, self._block_shape(array), out, op)

    def alltoall(self, data: ArrayLike, *, out: Array | None = None) -> Array:
        array = _dense(data)
        return self._run(_library.ALLTOALL, array, (self.size, *self._block_shape(array)), out)

    def send(self, data: ArrayLike, peer: int) -> None:
        """May wait for the peer's receive."""
        self._run(_library.SEND, _dense(data), (0,), None, root=peer)

    def receive(self, out: Array, peer: int) -> Array:
        array = _dense(out)
        return self._run(_library.RECEIVE, array, array.shape, out, root=peer)


def _c_int(value: int, what: str) -> int:
    """ctypes would cut a larger number short, without a word."""
    if not isinstance(value, int | numpy.integer) or not -(2**31) <= value < 2**31:
        raise ArgumentError(f"{value!r} is not a valid {what}")
    return int(value)
