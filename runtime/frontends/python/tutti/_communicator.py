"""Communicators and requests as Python objects, for the NumPy and PyTorch front ends."""

import ctypes
import functools
import os
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from ctypes import c_char_p, c_int, c_void_p

from tutti import _library
from tutti._library import Call, last_error, library
from tutti.errors import AlgorithmError, ArgumentError, Error

# Makes the exception for a failed communicator from the library's message.
Failure = Callable[[str], Error]


def _exception(result: int, failure: Failure) -> Exception:
    kinds = {_library.ERROR_ARGUMENT: ArgumentError, _library.ERROR_ALGORITHM: AlgorithmError}
    return kinds.get(result, failure)(last_error())


def _describe(
    handle: c_void_p,
    closing: "threading.Lock",
    failure: Failure,
    ranks: Sequence[int],
    message: str,
) -> Error:
    error = failure(message)
    info = _library.FailureInfo(ctypes.sizeof(_library.FailureInfo))
    with closing:
        if not handle or library.tutti_comm_failure(handle, info):
            return error
    error.fault = _library.FAULT_KINDS[info.kind]
    error.rank, error.peer = (
        None if rank < 0 else ranks[rank] if ranks else rank for rank in (info.rank, info.peer)
    )
    for name in _library.FAULT_NAMES:
        setattr(error, name, os.fsdecode(getattr(info, name)) or None)
    return error


def create_unique_id() -> bytes:
    """The address and the secret with which the ranks of one new communicator find each other."""
    unique_id = ctypes.create_string_buffer(_library.UNIQUE_ID_BYTES)
    if result := library.tutti_unique_id_create(unique_id):
        raise _exception(result, Error)
    return unique_id.raw


class Request:
    """A call in flight. Any thread may test it."""

    __slots__ = ("handle", "_failure")
    # The module's own names may be gone when the last request is freed.
    _destroy = library.tutti_request_destroy

    def __init__(self, failure: Failure) -> None:
        self.handle = c_void_p()
        self._failure = failure

    def __del__(self) -> None:
        self._destroy(self.handle)

    def is_done(self) -> bool:
        """Never blocks. Raises the call's failure."""
        done = c_int()
        if library.tutti_request_test(self.handle, 0.0, done):
            raise self._failure(last_error())
        return done.value != 0

    def wait(self, seconds: float) -> None:
        """Moves all requests until this one has ended in any way, or for at most that long."""
        library.tutti_request_test(self.handle, seconds, c_int())

    def describe_wait(self) -> str:
        """Names the rank that it waits for."""
        done = c_int()
        result = library.tutti_request_test(self.handle, 1e-9, done)
        return last_error() if result or not done.value else ""


def _destroy(handle: c_void_p, creator: int, _buffers: list[object]) -> None:
    address, handle.value = handle.value, None
    # A forked child, such as a data loader, must leave its parent's connections alone.
    if os.getpid() == creator:
        library.tutti_comm_destroy(address)


class Communicator:
    """A struct tutti_comm that threads may share. It is destroyed at the latest on exit."""

    def __init__(self, handle: c_void_p, failure: Failure, ranks: Sequence[int] = ()) -> None:
        """`ranks` are the numbers by which exceptions call its ranks, if not their own."""
        self._handle = handle
        self._plain_failure, self._ranks = failure, ranks
        self._calling = threading.Lock()
        # An abort must not wait for the call that it is meant to end.
        self._closing = threading.Lock()
        self._failure = functools.partial(_describe, handle, self._closing, failure, ranks)
        library.tutti_python_expect_classics(handle)
        self.rank: int = library.tutti_comm_rank(handle)
        self.size: int = library.tutti_comm_size(handle)
        # These outlive the communicator, for receives that may never end.
        self.buffers: list[object] = []
        self._destroy = weakref.finalize(self, _destroy, handle, os.getpid(), self.buffers)

    @classmethod
    def create(
        cls,
        rank: int,
        size: int,
        unique_id: bytes | None,
        settings: Mapping[str, object],
        failure: Failure = Error,
        ranks: Sequence[int] = (),
    ) -> "Communicator":
        """Without an id, the launcher's variables give the rank and the size too."""
        if unique_id is not None and len(unique_id) != _library.UNIQUE_ID_BYTES:
            raise ArgumentError(f"a unique id has 128 bytes, and this has {len(unique_id)}")
        lines = [os.fsencode(f"{name}={value}") for name, value in settings.items()]
        config = _library.Config(ctypes.sizeof(_library.Config), rank, size, unique_id=unique_id)
        config.settings = (c_char_p * (len(lines) + 1))(*lines)
        handle = c_void_p()
        if result := library.tutti_comm_create(config, handle):
            raise _exception(result, failure)
        return cls(handle, failure, ranks)

    def _call(self, function: Callable[..., int], *arguments: object) -> None:
        with self._calling:
            if not self._handle:
                raise Error("the communicator is closed")
            if result := function(self._handle, *arguments):
                raise _exception(result, self._failure)

    def run(self, call: Call) -> None:
        arguments, _tables = call.pack()
        self._call(library.tutti_run, arguments)

    def start(self, call: Call) -> Request:
        arguments, _tables = call.pack()
        request = Request(self._failure)
        self._call(library.tutti_start, arguments, request.handle)
        return request

    def split(self, color: int, key: int, ranks: Sequence[int] = ()) -> "Communicator | None":
        handle = c_void_p()
        self._call(library.tutti_comm_split, color, key, handle)
        return Communicator(handle, self._plain_failure, ranks) if handle else None

    def shrink(self, excluded: Sequence[int]) -> "Communicator":
        handle = c_void_p()
        ranks = (c_int * len(excluded))(*excluded)
        self._call(library.tutti_comm_shrink, ranks, len(ranks), handle)
        return Communicator(handle, self._plain_failure)

    def set_timeout(self, seconds: float) -> None:
        self._call(library.tutti_python_set_timeout, min(round(seconds * 1e9), 2**63 - 1))

    def load(self, paths: bytes) -> None:
        self._call(library.tutti_comm_load, paths)

    def use(self, algorithm: bytes | None) -> None:
        self._call(library.tutti_comm_use, algorithm)

    def last_algorithm(self) -> str | None:
        with self._calling:
            info = library.tutti_comm_last_call(self._handle) if self._handle else None
            return os.fsdecode(info.contents.algorithm) if info else None

    def has_failed(self) -> bool:
        with self._closing:
            return not self._handle or library.tutti_comm_check(self._handle) != 0

    def has_left(self, rank: int) -> bool:
        with self._closing:
            return bool(self._handle and library.tutti_python_has_left(self._handle, rank))

    def fail(self, reason: str, rank: int = -1) -> None:
        with self._closing:
            if self._handle:
                library.tutti_python_fail(self._handle, rank, reason.encode())

    def departure(self, rank: int, reason: str) -> Error:
        """For a call that needs a rank that is gone, where the others can go on."""
        error = self._plain_failure(reason)
        error.fault, error.rank = "rank", self._ranks[rank] if self._ranks else rank
        return error

    def abort(self) -> None:
        with self._closing:
            if self._handle:
                library.tutti_comm_abort(self._handle)

    def close(self) -> None:
        with self._calling, self._closing:
            self._destroy()
