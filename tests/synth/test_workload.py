"""synth build --workload, on traces and logs in the layouts of Kineto and NCCL. The tests of the
PyTorch front end give it traces of the real profiler."""

import gzip
import json
import unittest

from commands import CommandTest

MIB = 1 << 20


def record(name, ranks, count, out=None, dtype="Float", **more):
    args = {
        "Collective name": name,
        "In msg nelems": count,
        "Out msg nelems": count if out is None else out,
        "Group size": len(ranks),
        "dtype": dtype,
        "Process Group Ranks": str(list(ranks)),
    }
    return {"cat": "cpu_op", "name": "record_param_comms", "args": args | more}


def annotation(name, *shapes, kind="float"):
    args = {"Input Dims": shapes, "Input type": [kind] * len(shapes)} if shapes else {}
    return {"cat": "user_annotation", "name": name, "args": args}


def trace(step, rank=0, world=4, steps=3, **job):
    """With the empty step at the end that a profile has, and its events in no order."""
    events = []
    for number in range(steps + 1):
        mark = {"name": f"ProfilerStep#{number}", "ts": 1000 * number, "dur": 999}
        events += [mark | {"cat": "user_annotation"}, mark | {"cat": "gpu_user_annotation"}]
        events += [e | {"ts": 1000 * number + i + 1} for i, e in enumerate(step) if number < steps]
    info = {"backend": "nccl", "rank": rank, "world_size": world, **job}
    return {"traceEvents": events[::-1], "distributedInfo": info}


def log_of(rank, steps=4, by_split=False):
    """Two hosts of two GPUs, with a communicator for each rail whose ranks run backwards."""
    start = f"node{rank // 2}:{100 + rank}:{200 + rank} [{rank % 2}] NCCL INFO "
    device = f"cudaDev {rank % 2} nvmlDev {rank % 2} busId 1b000"
    origin = f"parent 0xa0 splitCount 1 color {rank % 2} key 0"
    origin = origin if by_split else f"commId 0x7{rank % 2}"

    def call(name, count, datatype, comm, ranks):
        return (
            f"{name}: opCount 1f sendbuff 0x7f00 recvbuff 0x7f80 count {count} datatype {datatype} "
            f"op 0 root 0 comm {comm} [nranks={ranks}] stream 0x55"
        )

    lines = [
        f"ncclCommInitRank comm 0xa0 rank {rank} nranks 4 {device} commId 0x99 - Init COMPLETE",
        f"comm 0xb0 rank {1 - rank // 2} nranks 2 {device} {origin} - Init COMPLETE",
        call("Broadcast", 5, 0, "0xb0", 2),
    ]
    step = [call("AllGather", MIB, 9, "0xb0", 2)] * 2 + [call("AllReduce", 3, 7, "0xa0", 4)]
    lines += [*step, "AllReduce: 12 Bytes -> Algo 1 proto 0 time 7.2"] * steps
    return "".join(f"[rank{rank}]:{start}{line}\n" for line in lines)


class Workload(CommandTest):
    MACHINE = ["switch:4"]

    def words(self, *files):
        flags = [word for file in files for word in ("--workload", file)]
        return ["build", *self.MACHINE, *flags, "--max-chunks", 2, "-o", "out"]

    def build(self, *files, more=()):
        """What each step calls, and what has been built."""
        *rows, self.prediction = self.synth_json(*self.words(*files), *more)
        calls = {
            (row["collective"], tuple(row["ranks"])): (
                row["calls"],
                *sorted({row["min_bytes"], row["max_bytes"]}),
            )
            for row in self.prediction["collectives"]
        }
        return calls, {(r["topology"].split("-")[-1], r["collective"], r["root"]) for r in rows}


class Traces(Workload):
    STEP = [
        record("allreduce", range(4), 100),
        record("wait", range(4), 0),
        record("_allgather_base", [0, 2], MIB, 2 * MIB, "BFloat16"),
        record("_reduce_scatter_base", [0, 2], 64, 32, "Long"),
        record("allreduce", range(4), MIB),
        annotation("nccl:all_reduce", [MIB]),
    ]
    CALLS = {
        ("allreduce", (0, 1, 2, 3)): (2, 400, 4 * MIB),
        ("allgather", (0, 2)): (1, 4 * MIB),
        ("reducescatter", (0, 2)): (1, 512),
    }

    def test_one_rank_stands_for_those_that_were_not_recorded(self):
        calls, built = self.build(self.write("t.json", trace(self.STEP)))
        self.assertEqual(calls, self.CALLS)
        self.assertEqual(self.prediction["steps"], 3)
        groups = {(f"group{i}", c, 0) for i in (0, 1) for c in ("allgather", "reducescatter")}
        self.assertEqual(built, groups | {("switch4", "allreduce", 0)})

    def test_a_folder_has_one_for_each_rank_in_any_encoding(self):
        (self.folder / "traces").mkdir()
        self.write("traces/notes.txt", "not a trace")
        self.write("traces/0.json.gz", gzip.compress(json.dumps(trace(self.STEP)).encode()))
        text = json.dumps(trace(self.STEP[:1], rank=1), indent=1).replace("\n", "\r\n")
        self.write("traces/1.json", text.encode("utf-16"))
        calls, built = self.build("traces")
        self.assertEqual(calls, self.CALLS)
        self.assertEqual({name for name, _, _ in built}, {"switch4", "group0"})

    def test_the_times_are_those_of_synth_compare(self):
        self.build(self.write("t.json", trace([record("allreduce", range(4), 1024)] * 5)))
        [row] = self.synth_json("compare", "switch:4", "allreduce", "out", "-b", 4096, "-e", 4096)
        nccl, ours = 5 * row["nccl"]["time_us"], 5 * row["best_file"]["time_us"]
        self.assertAlmostEqual(self.prediction["nccl_us"], nccl, places=3)
        self.assertAlmostEqual(self.prediction["saved_us"], nccl - ours, places=3)
        self.assertGreater(nccl, ours)
        self.assertIn("median error", self.synth(*self.words("t.json")).stdout)

    def test_groups_are_found_however_their_ranks_are_given(self):
        self.MACHINE = ["switch:8"]
        name, listed = "Process Group Name", "Process Group Ranks"
        step = [
            record("gather", range(4), 1, **{listed: "[0, 2, ..., 6]"}),
            record("scatter", range(2), 0, 1, **{listed: "[]", name: "7"}),
            record("reduce", range(2), 1, **{listed: "[]"})
            | {"name": "ncclDevKernel_Reduce", "cat": "kernel"},
        ]
        configs = [{"pg_name": "7", "pg_size": 2, "ranks": [0, 7]}]
        file = self.write("t.json", trace(step, world=8, pg_config=configs))
        calls, _ = self.build(file, more=["--root", 0])
        self.assertEqual(calls, {("gather", (0, 2, 4, 6)): (1, 16), ("scatter", (0, 7)): (1, 8)})

    def test_an_older_trace_has_only_shapes(self):
        step = [annotation("nccl:_all_gather_base", [3, 5], kind="c10::Half")]
        calls, _ = self.build(self.write("t.json", trace(step)))
        self.assertEqual(calls, {("allgather", (0, 1, 2, 3)): (1, 120)})

    def test_what_cannot_be_used_is_refused_with_its_cause(self):
        whole = json.dumps(trace(self.STEP)).encode()
        uneven = record("all_to_allv", range(4), 8, **{"In split size": "[1, 3, 2, 2]"})
        for content, phrase in [
            (trace(self.STEP, world=8), "the job has 8 ranks"),
            (trace([record("allreduce", [1, 9], 1)]), "rank 9"),
            (trace([annotation("nccl:all_reduce")]), "record_shapes=True"),
            (trace([uneven]), "uneven alltoalls"),
            (trace([record("shuffle", range(4), 1)]), "no known collective"),
            (trace([]), "no collective"),
            (whole[:-200], "truncated"),
            (gzip.compress(whole)[:-20], "truncated"),
            ("hello", "neither a trace"),
        ]:
            with self.subTest(phrase):
                self.assert_refused(self.words(self.write("bad", content)), phrase)
        with open(self.folder / "bad", "wb") as file:
            file.truncate((1 << 30) + 1)
        self.assert_refused(self.words("bad"), "limit of 1024 MiB")
        self.assertFalse((self.folder / "out").exists())


class Logs(Workload):
    MACHINE = ["nvlink4", "--hosts", 2, "--ranks", "0,1,4,5"]
    CALLS = {("allgather", (0, 2)): (2, 4 * MIB), ("allreduce", (0, 1, 2, 3)): (1, 12)}

    def test_communicators_are_joined_across_processes(self):
        for by_split in (False, True):
            files = [self.write(f"{r}.log", log_of(r, by_split=by_split)) for r in range(4)]
            calls, built = self.build(*files)
            self.assertEqual(calls, self.CALLS)
            self.assertEqual(self.prediction["steps"], 4)
            # The broadcast comes before the steps, from the second rank in the machine's order.
            rooted = {each for each in built if each[1] == "broadcast"}
            self.assertEqual(rooted, {("group0", "broadcast", 1), ("group1", "broadcast", 1)})

    def test_without_repeats_the_steps_can_be_given(self):
        self.write("job.log", "".join(log_of(rank, steps=1) for rank in range(4)))
        self.build("job.log")
        self.assertIsNone(self.prediction["steps"])
        calls, _ = self.build("job.log", more=["--steps", 2])
        self.assertEqual(calls["allgather", (0, 2)], (1, 4 * MIB))

    def test_what_a_log_lacks_is_named(self):
        done = self.synth(*self.words(self.write("0.log", log_of(0))))
        self.assertIn("leaves out 9 calls of no known group", done.stderr)
        self.assert_refused(self.words(self.write("0.log", log_of(0, 0))), "logs of all ranks")
        start = "".join(log_of(0).splitlines(keepends=True)[:2])
        self.assert_refused(self.words(self.write("0.log", start)), "NCCL_DEBUG_SUBSYS=INIT,COLL")


if __name__ == "__main__":
    unittest.main()
