"""What tutti.h and exports.c declare, for ctypes. Every call releases the GIL."""

import ctypes
import functools
import struct
from array import array
from collections.abc import Sequence
from ctypes import POINTER, c_char_p, c_double, c_int, c_size_t, c_void_p
from pathlib import Path
from typing import NamedTuple

ERROR_ARGUMENT, ERROR_ALGORITHM = 1, 2
UNIQUE_ID_BYTES = 128

# The values of enum tutti_call_kind.
BROADCAST, REDUCE, ALLREDUCE, ALLGATHER, GATHER, SCATTER, REDUCESCATTER, ALLTOALL = range(8)
SEND, RECEIVE, BARRIER, ALLGATHERV, GATHERV, SCATTERV, REDUCESCATTERV, ALLTOALLV = range(8, 16)

# The values of enum tutti_type, under the names that NumPy and PyTorch share.
TYPES = {
    name: number
    for number, name in enumerate(
        "int8 uint8 int32 uint32 int64 uint64 float16 float32 float64 bfloat16 float8_e4m3fn "
        "float8_e5m2 int16 uint16 bool complex64 complex128".split()
    )
}
BYTE = TYPES["uint8"]
OPERATORS = {
    name: number
    for number, name in enumerate("sum prod max min avg land lor lxor band bor bxor".split())
}

_ARGUMENTS = struct.Struct("NiiiiPPNPPPPP")
_pack = functools.partial(_ARGUMENTS.pack, _ARGUMENTS.size)


class Call(NamedTuple):
    """A struct tutti_arguments. Buffers are addresses, which the caller keeps valid."""

    kind: int
    send: int = 0
    receive: int = 0
    elements: int = 0
    root: int = 0
    type: int = BYTE
    op: int = 0
    # The send counts, send offsets, receive counts and receive offsets. Each may be empty.
    tables: Sequence[Sequence[int]] = ()

    def pack(self) -> tuple[bytes, object]:
        """The struct, and the memory that it points to."""
        kind, send, receive, elements, root, type, op, tables = self
        if not tables:
            return _pack(kind, type, op, root, send, receive, elements, 0, 0, 0, 0, 0), None
        arrays = [array("L", table) for table in tables]
        addresses = [table.buffer_info()[0] for table in arrays]
        return _pack(kind, type, op, root, send, receive, elements, *addresses, 0), arrays


class Config(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        ("rank", c_int),
        ("ranks", c_int),
        ("agents", c_int),
        ("device", c_int),
        ("device_index", c_int),
        ("unique_id", c_char_p),
        ("allgather", c_void_p),
        ("idle", c_void_p),
        ("log", c_void_p),
        ("context", c_void_p),
        ("settings", POINTER(c_char_p)),
    )


class CallInfo(ctypes.Structure):
    _fields_ = (("algorithm", c_char_p), ("protocol", c_char_p), ("transport", c_char_p))


FAULT_KINDS = (None, "unknown", "rank", "pair", "link", "path")
FAULT_NAMES = ("host", "peer_host", "device", "peer_device")


class FailureInfo(ctypes.Structure):
    _fields_ = (
        ("struct_size", c_size_t),
        *((name, c_int) for name in ("result", "kind", "rank", "peer")),
        *((name, ctypes.c_char * 64) for name in FAULT_NAMES),
    )


def _load() -> ctypes.CDLL:
    loaded = ctypes.CDLL(str(Path(__file__).with_name("libtutti.so")))
    for name, (result, *arguments) in {
        "last_error": (c_char_p,),
        "unique_id_create": (c_int, c_char_p),
        "comm_create": (c_int, POINTER(Config), POINTER(c_void_p)),
        "comm_split": (c_int, c_void_p, c_int, c_int, POINTER(c_void_p)),
        "comm_shrink": (c_int, c_void_p, POINTER(c_int), c_int, POINTER(c_void_p)),
        "comm_failure": (c_int, c_void_p, POINTER(FailureInfo)),
        "comm_destroy": (None, c_void_p),
        "comm_abort": (None, c_void_p),
        "comm_check": (c_int, c_void_p),
        "comm_rank": (c_int, c_void_p),
        "comm_size": (c_int, c_void_p),
        "comm_load": (c_int, c_void_p, c_char_p),
        "comm_use": (c_int, c_void_p, c_char_p),
        "comm_last_call": (POINTER(CallInfo), c_void_p),
        "run": (c_int, c_void_p, c_char_p),
        "start": (c_int, c_void_p, c_char_p, POINTER(c_void_p)),
        "request_test": (c_int, c_void_p, c_double, POINTER(c_int)),
        "request_destroy": (None, c_void_p),
        "python_expect_classics": (None, c_void_p),
        "python_set_timeout": (None, c_void_p, ctypes.c_int64),
        "python_has_left": (ctypes.c_bool, c_void_p, c_int),
        "python_fail": (None, c_void_p, c_int, c_char_p),
    }.items():
        function = getattr(loaded, "tutti_" + name)
        function.restype, function.argtypes = result, arguments
    return loaded


library = _load()


def last_error() -> str:
    return str(library.tutti_last_error().decode(errors="replace"))
