"""Tagged messages, on top of the library's sends, which arrive in order and have no tags.

A message is a header with its tag and size, and then its bytes. A rank reads a peer's headers while
it has a receive that this peer could satisfy. A message that no receive wants yet is read into a
buffer, so that those behind it can pass.
"""

import ctypes
import itertools
import struct
import time
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from tutti import _library
from tutti._communicator import Communicator, Request
from tutti._library import Call
from tutti.errors import Error
from tutti.torch.operation import Block, Operation
from tutti.torch.policy import CHECK_INTERVAL_S
from tutti.torch.progress import progress
from tutti.torch.work import Queue, Work

ANY_PEER = -1

_HEADER = struct.Struct("qQ")


@dataclass
class Receive:
    """One part of a work. Without a block it takes a message of any size, as `data`."""

    work: Work
    peer: int
    tag: int
    block: Block | None
    data: Tensor | None = None


@dataclass
class _Message:
    peer: int
    tag: int
    size: int
    receive: Receive | None
    # Where its bytes go, unless that is straight to the receive's block.
    data: Tensor | None = None


class _Inbox:
    """What is being read from one peer: a header, or the bytes of `message`."""

    def __init__(self) -> None:
        self.header = ctypes.create_string_buffer(_HEADER.size)
        self.request: Request | None = None
        self.message: _Message | None = None
        self.error: Exception | None = None


def _deliver(message: _Message, receive: Receive) -> None:
    error = None
    if receive.block is None:
        receive.data = message.data
    elif message.size > receive.block[1]:
        error = Error(
            f"rank {message.peer} sent {message.size} bytes with the tag {message.tag}, and the "
            f"tensor that receives them has {receive.block[1]}"
        )
    elif message.data is not None:
        ctypes.memmove(receive.block[0], message.data.data_ptr(), message.size)
    receive.work.source = message.peer
    receive.work.end_part(error)


class Mailbox:
    def __init__(self, comm: Communicator) -> None:
        self._comm = comm
        self._peers = [peer for peer in range(comm.size) if peer != comm.rank]
        self._sends: dict[int, Queue] = {}
        self._inboxes: dict[int, _Inbox] = {}
        self._reading: set[int] = set()
        # Receives by peer and tag, each with its place in the order of posting.
        self._posted: dict[tuple[int, int], deque[tuple[int, Receive]]] = {}
        self._places = itertools.count()
        self._wanted: Counter[int] = Counter()
        self._early: dict[int, list[_Message]] = {}
        self._deadlines: list[tuple[float, Work, Callable[[], str]]] = []
        self._next_check = 0.0
        self._gone: set[int] = set()

    def send(self, work: Work, operation: Operation, peer: int, tag: int, block: Block) -> None:
        """This makes two parts of the work."""
        header = ctypes.create_string_buffer(_HEADER.pack(tag, block[1]), _HEADER.size)
        operation.held.append(header)
        with progress.lock:
            queue = self._sends.get(peer) or self._sends.setdefault(peer, Queue(self._comm))
            for address, size in ((ctypes.addressof(header), _HEADER.size), block):
                queue.add([self._comm.start(Call(_library.SEND, address, 0, size, peer))], work)
            progress.watch(self)

    def set_deadline(self, work: Work, seconds: float, reason: Callable[[], str]) -> None:
        """Then all messages fail, whether or not a thread waits for the work."""
        with progress.lock:
            self._deadlines = [each for each in self._deadlines if not each[1].is_over()]
            self._deadlines.append((time.monotonic() + seconds, work, reason))

    def post(self, receive: Receive) -> None:
        with progress.lock:
            early = self._early.get(receive.tag, [])
            for index, message in enumerate(early):
                if receive.peer in (ANY_PEER, message.peer):
                    del early[index]
                    if not early:
                        del self._early[receive.tag]
                    _deliver(message, receive)
                    return
            waiting = self._posted.setdefault((receive.peer, receive.tag), deque())
            waiting.append((next(self._places), receive))
            self._wanted[receive.peer] += 1
            progress.watch(self)

    def _take(self, key: tuple[int, int]) -> Receive:
        _, receive = self._posted[key].popleft()
        if not self._posted[key]:
            del self._posted[key]
        self._wanted[receive.peer] -= 1
        if not self._wanted[receive.peer]:
            del self._wanted[receive.peer]
        return receive

    def _match(self, peer: int, tag: int) -> Receive | None:
        keys = [key for key in ((peer, tag), (ANY_PEER, tag)) if key in self._posted]
        return self._take(min(keys, key=lambda key: self._posted[key][0][0])) if keys else None

    def _fail_receives(self, peer: int, error: Exception) -> None:
        for key in [key for key in self._posted if key[0] == peer]:
            while key in self._posted:
                self._take(key).work.end_part(error)

    def _start_body(self, peer: int, inbox: _Inbox) -> Request:
        tag, size = _HEADER.unpack(inbox.header)
        receive = self._match(peer, tag)
        inbox.message = message = _Message(peer, tag, size, receive)
        if receive and receive.block and size <= receive.block[1]:
            address = receive.block[0]
        else:
            message.data = torch.empty(size, dtype=torch.uint8, device="cpu")
            address = message.data.data_ptr()
        return self._comm.start(Call(_library.RECEIVE, 0, address, size, peer))

    def _end_body(self, message: _Message) -> None:
        if receive := message.receive or self._match(message.peer, message.tag):
            _deliver(message, receive)
        else:
            self._early.setdefault(message.tag, []).append(message)

    def _read(self, peer: int, inbox: _Inbox) -> Request | None:
        """Goes on until it would have to wait, or nothing more is wanted of this peer."""
        while inbox.message or peer in self._wanted or ANY_PEER in self._wanted:
            if inbox.request is None:
                call = Call(_library.RECEIVE, 0, ctypes.addressof(inbox.header), _HEADER.size, peer)
                inbox.request = self._comm.start(call)
            if not inbox.request.is_done():
                return inbox.request
            if inbox.message is None:
                inbox.request = self._start_body(peer, inbox)
            else:
                message, inbox.message, inbox.request = inbox.message, None, None
                self._end_body(message)
        return None

    def _advance_peer(self, peer: int) -> Request | None:
        inbox = self._inboxes.get(peer)
        if inbox is None:
            inbox = self._inboxes[peer] = _Inbox()
            self._comm.buffers.append(inbox.header)
        if inbox.error is None:
            try:
                return self._read(peer, inbox)
            except Exception as error:
                inbox.error = error
        if inbox.message and inbox.message.receive:
            inbox.message.receive.work.end_part(inbox.error)
        inbox.message = None
        self._fail_receives(peer, inbox.error)
        return None

    def _check(self, now: float) -> None:
        """The library fails no request for which no thread waits inside it."""
        self._deadlines = [each for each in self._deadlines if not each[1].is_over()]
        for deadline, _, reason in self._deadlines:
            if deadline <= now:
                self._comm.fail(reason())
        for peer in self._reading.union(self._sends):
            reason_text = (
                f"rank {peer} has died or left, while rank {self._comm.rank} waited for it"
            )
            if peer not in self._gone:
                if self._comm.has_left(peer):
                    self._gone.add(peer)
            elif peer in self._sends or self._inboxes[peer].message:
                # Only a failure makes the library let go of a tensor's memory.
                self._comm.fail(reason_text, peer)
            else:
                self._inboxes[peer].error = self._comm.departure(peer, reason_text)

    def advance(self) -> list[Request]:
        awaited = self._advance_receives()
        for peer, queue in list(self._sends.items()):
            if requests := queue.advance():
                awaited += requests
            else:
                del self._sends[peer]
        now = time.monotonic()
        if not awaited:
            self._next_check = 0.0
        elif now >= self._next_check:
            if self._next_check:
                self._check(now)
            self._next_check = now + CHECK_INTERVAL_S
        return awaited

    def _advance_receives(self) -> list[Request]:
        peers = self._reading.union(self._wanted)
        if ANY_PEER in peers:
            peers = peers.union(self._peers) - {ANY_PEER}
        awaited = {peer: request for peer in peers if (request := self._advance_peer(peer))}
        self._reading = set(awaited)
        # A peer that has left fails a receive from any rank only if it was the last.
        if ANY_PEER in self._wanted and not awaited:
            errors = [inbox.error for inbox in self._inboxes.values() if inbox.error]
            self._fail_receives(ANY_PEER, errors[-1] if errors else Error("there is no other rank"))
        return list(awaited.values())

    def abort(self) -> None:
        self._comm.abort()
