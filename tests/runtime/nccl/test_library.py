"""libtutti-nccl as a file: what it exports and needs, and a client that loads it by path."""

import os
import sys
import unittest
from pathlib import Path

from commands import BUILD, CommandTest

LIBRARY = BUILD / "runtime" / "nccl" / "libtutti-nccl.so"
REAL = Path(os.environ.get("TEST_REAL_NCCL", "/nonexistent"))

CLIENT = """
import ctypes, sys
nccl = ctypes.CDLL(sys.argv[1])
comm = ctypes.c_void_p()
assert nccl.ncclCommInitAll(ctypes.byref(comm), 1, None) == 0
send, receive = (ctypes.c_int * 5)(1, 2, 3, 4, 5), (ctypes.c_int * 5)()
for _ in range(3):
    assert nccl.pncclAllReduce(send, receive, ctypes.c_size_t(5), 2, 0, comm, None) == 0
assert nccl.ncclCommDestroy(comm) == 0
print(list(receive))
"""


class LibraryTest(CommandTest):
    def exports(self, library):
        lines = self.execute("nm", "-D", "--defined-only", library).stdout.splitlines()
        return {line.split()[-1] for line in lines}

    def test_exports_nothing_of_libtutti(self):
        others = {name for name in self.exports(LIBRARY) if not name.startswith(("nccl", "pnccl"))}
        self.assertEqual(others, {"tutti_nccl_marker"})

    @unittest.skipUnless(REAL.exists(), "no libnccl is installed")
    def test_defines_all_that_nccl_does(self):
        version = (
            "import ctypes, sys; v = ctypes.c_int();"
            "ctypes.CDLL(sys.argv[1]).ncclGetVersion(ctypes.byref(v)); print(v.value // 100)"
        )
        theirs, ours = (
            int(self.execute(sys.executable, "-c", version, library).stdout)
            for library in (REAL, LIBRARY)
        )
        if not 228 <= theirs <= ours:
            self.skipTest("the installed libnccl is older than 2.28, or newer than our interface")
        self.assertEqual(self.exports(REAL) - self.exports(LIBRARY), set())

    def test_links_no_cuda_library(self):
        needed = self.execute("objdump", "-p", LIBRARY).stdout
        self.assertNotRegex(needed, r"NEEDED +lib(cu|nv|nccl|ibverbs)")

    def run_client(self, **settings):
        env = {"TUTTI_SOCKET_IFNAME": "lo", "CUDA_VISIBLE_DEVICES": "", **settings}
        return self.execute(sys.executable, "-c", CLIENT, LIBRARY, env=env, code=None)

    def test_reports_at_exit_on_request(self):
        done = self.run_client(TUTTI_NCCL_REPORT="1", TUTTI_ALGORITHM="ring")
        self.assertEqual(done.stdout, "[1, 2, 3, 4, 5]\n", done.stderr)
        self.assertIn("allreduce by ring: 3 calls, 60 bytes", done.stderr)
        self.assertNotIn("calls", self.run_client().stderr.replace("NCCL calls", ""))

    def test_refuses_to_hand_over_to_itself(self):
        done = self.run_client(TUTTI_NCCL_LIBRARY=str(LIBRARY))
        self.assertIn("is libtutti-nccl itself", done.stderr)


if __name__ == "__main__":
    unittest.main()
