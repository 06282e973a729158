"""The communicators of one process group, and the running of its operations."""

import contextlib
import functools
import re
import time
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

import torch.distributed as dist
from torch import Tensor

from tutti._communicator import Communicator, Failure, create_unique_id
from tutti.errors import ArgumentError, Error
from tutti.torch import sparse
from tutti.torch.mailbox import ANY_PEER, Mailbox, Receive
from tutti.torch.operation import Operation
from tutti.torch.progress import progress
from tutti.torch.work import Queue, Work

# Users' tags are not negative.
_SPARSE_TAG, _BARRIER_TAG = -1, -2


class BackendError(dist.DistBackendError, Error):
    """A group has failed, or a wait has timed out. Its `rank` and `peer` are global ranks."""


def _failure(global_ranks: Sequence[int], message: str) -> Error:
    """The library numbers ranks within their group."""
    named = {int(rank) for rank in re.findall(r"\b[Rr]ank (\d+)", message)}
    notes = [
        f"rank {rank} is global rank {world}"
        for rank, world in enumerate(global_ranks)
        if rank in named and rank != world
    ]
    return BackendError(f"{message} (in this group, {', '.join(notes)})" if notes else message)


def _connect(
    store: dist.Store, rank: int, members: Sequence[int], timeout: timedelta, failure: Failure
) -> Communicator:
    """A store outlives its groups, and a later group may have the same name. So each rank has a
    key of its own, which it removes, and none can find an old id."""
    size = len(members)
    keys = [f"tutti/address of rank 0 for rank {other}" for other in range(size)]
    if rank == 0:
        unique_id = create_unique_id()
        for key in keys[1:]:
            store.set(key, unique_id)
    else:
        store.wait([keys[rank]], timeout)
        unique_id = store.get(keys[rank])
        store.delete_key(keys[rank])
    try:
        settings = {"TUTTI_TIMEOUT": f"{timeout.total_seconds():f}"}
        return Communicator.create(rank, size, unique_id, settings, failure, members)
    except Error:
        for key in keys[1:] if rank == 0 else ():
            with contextlib.suppress(RuntimeError):
                store.delete_key(key)
        raise


class Group:
    def __init__(
        self,
        store: dist.Store,
        rank: int,
        size: int,
        timeout: timedelta,
        global_ranks: Sequence[int],
    ) -> None:
        self.rank, self.size, self.timeout = rank, size, timeout
        self.global_ranks = list(global_ranks) or list(range(size))
        self.collectives_started = 0
        self._failure = functools.partial(_failure, self.global_ranks)
        self._comm = _connect(store, rank, self.global_ranks, timeout, self._failure)
        self._comm_timeout = timeout
        self._queue = Queue(self._comm)
        # The background thread must be able to receive while another thread is in a collective.
        messages = self._comm.split(0, rank, self.global_ranks)
        assert messages is not None
        self._messages = messages
        self._mailbox = Mailbox(messages)

    @classmethod
    def from_request(cls, request: Any) -> "Group":
        """The request is what PyTorch gives a plugin."""
        rank, size, members = request.group_rank, request.group_size, request.global_ranks_in_group
        return cls(request.store, rank, size, request.timeout, members)

    def split(self, store: dist.Store, ranks: list[int], timeout: timedelta) -> "Group | None":
        if self.rank not in ranks:
            return None
        store = dist.PrefixStore(f"from rank {ranks[0]}", store)
        members = [self.global_ranks[rank] for rank in ranks]
        return Group(store, ranks.index(self.rank), len(ranks), timeout, members)

    def _apply_timeout(self, options: Any) -> None:
        """A call's own timeout stays in force while that call may be in flight."""
        timeout = options.timeout
        if timeout.days < 0 or not timeout:
            if self._comm_timeout is self.timeout or not self._queue.is_empty():
                return
            timeout = self.timeout
        self._comm.set_timeout(timeout.total_seconds())
        self._comm_timeout = timeout

    def submit(self, operation: Operation, options: Any) -> Work | None:
        """A call that is not asynchronous has ended when this returns, and so has no work."""
        self._apply_timeout(options)
        self.collectives_started += 1
        # Before PyTorch 2.8, most options do not say whether the caller waits at once.
        if getattr(options, "asyncOp", True):
            return self._start(operation)
        for call in operation.calls:
            self._comm.run(call)
        if not self._queue.is_empty():
            progress.advance()
        operation.finish()
        return None

    def _start(self, operation: Operation) -> Work:
        requests = []
        try:
            for call in operation.calls:
                requests.append(self._comm.start(call))
        finally:
            # Even if a later call is refused, the memory of those in flight must stay.
            work = Work(operation, len(requests), self._await_collective)
            with progress.lock:
                self._queue.add(requests, work)
                progress.watch(self._queue)
        return work

    def _await_collective(self, work: Work, seconds: float | None) -> None:
        """The library itself ends a collective after the group's timeout."""
        progress.wait(work.is_over, seconds)
        if not work.is_over():
            raise self._failure(f"timed out after {seconds:g} s: {self._queue.describe_wait()}")

    def _await_message(self, what: str, work: Work, seconds: float | None) -> None:
        limit = seconds or self.timeout.total_seconds()
        progress.wait(work.is_over, limit or None)
        if not work.is_over():
            reason = f"timed out after {limit:g} s: rank {self.rank} waited {what}"
            # Nobody is left to wait for it, and it must not take the place of a later message.
            if seconds is None:
                self._fail(reason)
            raise self._failure(reason)

    def _message_work(self, operation: Operation, parts: int, what: str) -> Work:
        return Work(operation, parts, functools.partial(self._await_message, what))

    def check_address(self, peer: int, tag: int) -> None:
        if not 0 <= peer < self.size:
            raise ArgumentError(f"invalid peer rank: {peer} in a group of {self.size}")
        if tag < 0:
            raise ArgumentError(f"a tag must be nonnegative, and this is {tag}")

    def send(self, tensors: list[Tensor], peer: int, tag: int) -> Work:
        """With no tensor, the message is empty."""
        operation = Operation(tensors)
        block = operation.input(tensors[0]) if tensors else (0, 0)
        work = self._message_work(operation, 2, f"for rank {peer} to receive the tag {tag}")
        self._mailbox.send(work, operation, peer, tag, block)
        return work

    def receive(self, tensors: list[Tensor], peer: int, tag: int) -> Work:
        operation = Operation(tensors)
        block = operation.output(tensors[0]) if tensors else (0, 0)
        sender = "any rank" if peer == ANY_PEER else f"rank {peer}"
        work = self._message_work(operation, 1, f"for {sender} to send the tag {tag}")
        self._mailbox.post(Receive(work, peer, tag, block))
        return work

    def sum_sparse(self, tensor: Tensor) -> Work:
        operation, own = Operation([tensor]), sparse.encode(tensor)
        block = operation.input(own)
        receives: list[Receive] = []

        def reason() -> str:
            late = [f"rank {each.peer}" for each in receives if each.data is None]
            return f"timed out: rank {self.rank} lacks the sparse tensor of {', '.join(late[:8])}"

        def add_up() -> None:
            messages = [receive.data for receive in receives]
            receives.clear()
            sparse.store_sum(tensor, [*messages[: self.rank], own, *messages[self.rank :]])

        operation.afterwards.append(add_up)
        work = self._message_work(operation, 3 * (self.size - 1), "for a sparse sum")
        peers = [peer for peer in range(self.size) if peer != self.rank]
        receives += [Receive(work, peer, _SPARSE_TAG, None) for peer in peers]
        for receive in list(receives):
            self._mailbox.send(work, operation, receive.peer, _SPARSE_TAG, block)
            self._mailbox.post(receive)
        if not peers:
            operation.finish()
        elif self.timeout:
            self._mailbox.set_deadline(work, self.timeout.total_seconds(), reason)
        return work

    def monitored_barrier(self, timeout: timedelta, wait_all_ranks: bool) -> None:
        """Rank 0 hears from every rank and answers, or names those that did not come in time."""
        if self.rank != 0:
            try:
                answer = self.receive([], 0, _BARRIER_TAG)
                self.send([], 0, _BARRIER_TAG).wait()
                answer.wait()
            except Error as error:
                raise BackendError(
                    f"Rank {self.rank} successfully reached monitoredBarrier, but could not pass: "
                    f"{error}"
                ) from error
            return
        arrivals = {peer: self.receive([], peer, _BARRIER_TAG) for peer in range(1, self.size)}
        deadline = time.monotonic() + timeout.total_seconds()
        for arrival in arrivals.values():
            progress.wait(arrival.is_over, deadline - time.monotonic())
        late = [
            peer for peer, each in arrivals.items() if not (each.is_over() and each.is_success())
        ]
        if late:
            causes = [f": {cause}" for peer in late if (cause := arrivals[peer].exception())]
            # Scripts and their users search for PyTorch's wording.
            who = f"Ranks {', '.join(map(str, late))}" if wait_all_ranks else f"Rank {late[0]}"
            milliseconds = timeout // timedelta(milliseconds=1)
            reason = f"{who} failed to pass monitoredBarrier in {milliseconds} ms"
            self._fail(reason)
            raise self._failure(reason + "".join(causes[:1]))
        for answer in [self.send([], peer, _BARRIER_TAG) for peer in arrivals]:
            answer.wait()

    def has_failed(self) -> bool:
        return self._comm.has_failed() or self._messages.has_failed()

    def _fail(self, reason: str) -> None:
        self._comm.fail(reason)
        self._messages.fail(reason)

    def abort(self) -> None:
        self._comm.abort()
        self._messages.abort()

    def close(self) -> None:
        """Collectives and sends in flight end first, and receives fail."""
        self._messages.close()
        self._comm.close()
        progress.advance()
