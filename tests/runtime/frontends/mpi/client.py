"""An MPI program that knows nothing of Tutti. The argument names the part to run."""

import sys
from array import array

from mpi4py import MPI

WORLD = MPI.COMM_WORLD


def block(rank, number, count):
    return [(rank + 1) * 1000 + number * 37 + i % 31 for i in range(count)]


def blocks(rank, comm, count):
    return [value for number in range(comm.size) for value in block(rank, number, count)]


def expect(found, wanted, what):
    if list(found) != list(wanted):
        print(f"wrong {what} on rank {WORLD.rank}", file=sys.stderr, flush=True)
        WORLD.Abort(1)


def summed(comm, number, count):
    return map(sum, zip(*(block(rank, number, count) for rank in range(comm.size)), strict=True))


def reductions(comm, code, count, in_place):
    me, root = comm.rank, comm.size - 1

    def buffers(values, here=True):
        if in_place and here:
            return MPI.IN_PLACE, array(code, values)
        return array(code, values), array(code, [0] * count)

    send, receive = buffers(block(me, 0, count))
    comm.Allreduce(send, receive)
    expect(receive, summed(comm, 0, count), "allreduce")
    send, receive = buffers(block(me, 0, count), me == root)
    comm.Reduce(send, receive if me == root else None, MPI.MAX, root)
    if me == root:
        expect(receive, block(root, 0, count), "reduce")
    send, receive = buffers(blocks(me, comm, count))
    comm.Reduce_scatter_block(send, receive)
    expect(receive[:count], summed(comm, me, count), "reduce_scatter_block")


def movements(comm, code, count, in_place):
    me, root, ranks = comm.rank, comm.size - 1, range(comm.size)
    mine = array(code, block(me, 0, count))
    firsts = [value for rank in ranks for value in block(rank, 0, count)]

    def holding_mine():
        return array(code, [0] * count * me) + mine + array(code, [0] * count * (root - me))

    data = array(code, mine)
    comm.Bcast(data, root)
    expect(data, block(root, 0, count), "bcast")
    whole = holding_mine()
    comm.Allgather(MPI.IN_PLACE if in_place else mine, whole)
    expect(whole, firsts, "allgather")
    whole = holding_mine() if me == root else None
    comm.Gather(MPI.IN_PLACE if in_place and me == root else mine, whole, root)
    if me == root:
        expect(whole, firsts, "gather")

    whole, part = array(code, blocks(me, comm, count)), array(code, mine)
    keeps = in_place and me == root
    comm.Scatter(whole if me == root else None, MPI.IN_PLACE if keeps else part, root)
    expect(whole[me * count :] if keeps else part, block(root, me, count), "scatter")
    receive = whole if in_place else holding_mine()
    comm.Alltoall(MPI.IN_PLACE if in_place else whole, receive)
    expect(receive, (value for rank in ranks for value in block(rank, me, count)), "alltoall")


def everything(comm, cases=(("d", 0), ("i", 3), ("l", 700), ("f", 30001))):
    for code, count in cases:
        for in_place in (False, True):
            reductions(comm, code, count, in_place)
            movements(comm, code, count, in_place)


def communicators():
    """A freed handle may come back as another communicator."""
    for color in (WORLD.rank % 2, WORLD.rank // 2, 0):
        part = WORLD.Split(color, -WORLD.rank)
        everything(part, [("q", 5)])
        part.Free()


def mixed_datatypes():
    """Rank 0 alone uses a type with gaps, which MPI allows."""
    strided = MPI.INT.Create_vector(4, 1, 2).Create_resized(0, 32).Commit()
    odd = WORLD.rank == 0
    for root in (0, 1, 0, 1):
        WORLD.Barrier()
        data = array("i", range(8 * WORLD.rank, 8 * WORLD.rank + 8))
        WORLD.Bcast([data, 1, strided] if odd else [data, 4, MPI.INT], root)
        sent = [0, 2, 4, 6] if root == 0 else [8, 9, 10, 11]
        expect(data[::2] if odd else data[:4], sent, "bcast of a derived type")
        expect(data[1::2] if odd else [], [1, 3, 5, 7] if odd else [], "gaps")
    whole = array("i", [-1] * 8 * WORLD.size)
    receive = [whole, 1, strided] if odd else [whole, 4, MPI.INT]
    WORLD.Allgather(array("i", [WORLD.rank] * 4), receive)
    wanted = [rank for rank in range(WORLD.size) for _ in range(4)]
    expect(whole[::2] if odd else whole[: len(wanted)], wanted, "allgather of a derived type")

    unaligned = memoryview(bytearray(b"\0" * WORLD.rank + bytes(array("d", [1.5]))))[WORLD.rank :]
    WORLD.Allreduce(MPI.IN_PLACE, [unaligned, MPI.DOUBLE])
    expect(array("d", bytes(unaligned)), [1.5 * WORLD.size], "unaligned allreduce")


def progress():
    """Rank 1 joins the collective only after a message that needs rank 0's MPI to move it."""
    message, total = bytearray(4 << 20), array("i", [1])
    request = WORLD.Irecv(message, 1) if WORLD.rank == 0 else MPI.REQUEST_NULL
    if WORLD.rank == 1:
        WORLD.Ssend(message, 0)
    WORLD.Allreduce(MPI.IN_PLACE, total)
    request.Wait()
    expect(total, [WORLD.size], "allreduce beside a message")


def freeing():
    """Over TCP, rank 0 frees a communicator whose last bytes rank 1 has no room for yet."""
    message = bytearray(4 << 20)
    for size in (128 << 10, 256 << 10, 512 << 10):
        comm = WORLD.Dup()
        comm.Bcast(bytearray(size))
        request = WORLD.Isend(message, 1) if WORLD.rank == 0 else MPI.REQUEST_NULL
        if WORLD.rank == 1:
            WORLD.Recv(message, 0)
        data = bytearray([comm.rank + 1]) * size
        comm.Bcast(data)
        comm.Free()
        request.Wait()
        expect([data.count(1)], [size], "bcast before freeing")


def large():
    """Too large to pack. Rank 0 alone has gaps in the broadcasts, and none in the allgather."""
    half = (4 << 20) + 1
    element = MPI.BYTE.Create_vector(2, half, half + 1).Commit()
    spaced = b"a" * half + b"-" + b"b" * half
    for root in range(2):
        wanted = spaced.replace(b"-", b"") if WORLD.rank else spaced
        data = bytearray(wanted if WORLD.rank == root else b"-" * len(wanted))
        WORLD.Bcast(data if WORLD.rank else [data, 1, element], root)
        expect([data], [wanted], "large bcast of a derived type")
    whole = bytearray(2 * half)
    WORLD.Allgather(bytes([WORLD.rank + 1]) * half, whole)
    expect([whole], [b"\1" * half + b"\2" * half], "large allgather")


def served():
    everything(WORLD)
    communicators()
    mixed_datatypes()
    progress()


def declined():
    def add(more, total, _datatype):
        memoryview(total).cast("B").cast("i")[0] += memoryview(more).cast("B").cast("i")[0]

    single = MPI.INT.Create_contiguous(1).Commit()
    for datatype, op, wanted in [
        (MPI.INT, MPI.Op.Create(add, True), 3),
        (single, MPI.Op.Create(add, True), 3),
    ]:
        value = array("i", [1])
        WORLD.Allreduce(MPI.IN_PLACE, [value, datatype], op)
        expect(value, [wanted], "allreduce")
    wide = array("d", [0, 2])
    WORLD.Allreduce(MPI.IN_PLACE, [wide, MPI.C_DOUBLE_COMPLEX], MPI.PROD)
    expect(wide, [0, -8], "product of complex numbers")

    alone = WORLD.rank == 0
    between = WORLD.Split(alone).Create_intercomm(0, WORLD, 1 if alone else 0)
    theirs = array("i", [0])
    between.Allreduce(array("i", [1]), theirs)
    expect(theirs, [2 if alone else 1], "allreduce between groups")
    WORLD.Bcast(theirs)
    WORLD.Barrier()


def skewed():
    """Rank 0 sends long blocks, and the others short ones."""
    me, counts = WORLD.rank, [20000 if rank == 0 else 3 for rank in range(WORLD.size)]
    send = array("i", blocks(me, WORLD, counts[me]))
    for is_blocking in (True, False):
        receive = array("i", [0] * sum(counts))
        buffers = [send, [counts[me]] * WORLD.size], [receive, counts]
        WORLD.Barrier()
        WORLD.Alltoallv(*buffers) if is_blocking else WORLD.Ialltoallv(*buffers).Wait()
        wanted = [value for rank, count in enumerate(counts) for value in block(rank, me, count)]
        expect(receive, wanted, "alltoallv")


def mistaken():
    try:
        WORLD.Allreduce(MPI.IN_PLACE, array("i", [1] * (1 + WORLD.rank)))
    except MPI.Exception:
        print("refused", flush=True)


globals()[sys.argv[1]]()
