"""Runs a page's `sh` blocks as one script. What needs a GPU or a cluster is fenced as `text`."""

import os
import re
import shutil
import unittest

from commands import BUILD, SOURCE, CommandTest

MPI_LIBRARY = BUILD / "runtime" / "frontends" / "mpi" / "libtutti-mpi.so.0"
PROGRAMS = [BUILD / "synth", BUILD / "tools"]
ENVIRONMENT = {
    "PATH": os.pathsep.join([*map(str, PROGRAMS), os.environ["PATH"]]),
    "LD_LIBRARY_PATH": str(MPI_LIBRARY.parent),
    "QUICKSTART_BUILD": str(BUILD),
    "TUTTI_SOCKET_IFNAME": "lo",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl": "self,vader",
}
# The one needs a network, and the other would run this test again.
NOT_RUN = re.compile(r"(?m)^(git clone|tools/check)(\s.*)?$")


PYTORCH = SOURCE / "tests/runtime/frontends/pytorch/run"
TORCHRUN = f'torchrun() {{ "{PYTORCH}" current -m torch.distributed.run "$@"; }}\n'


class PagesTest(CommandTest):
    def follow(self, page, without=()):
        text = (SOURCE / page).read_text(encoding="utf-8")
        blocks = re.findall(r"(?ms)^```sh\n(.*?)^```$", text)
        script = "".join(block for block in blocks if not any(word in block for word in without))
        (self.folder / "tools").symlink_to(SOURCE / "tools")
        script = self.write("page.sh", TORCHRUN + NOT_RUN.sub("", script))
        return self.execute("bash", "-euxo", "pipefail", script, env=ENVIRONMENT, timeout=800)

    def test_readme(self):
        done = self.follow("README.md")
        self.assertIn("$ synth pareto", done.stdout)
        self.assertIn("+ tutti-perf", done.stderr)

    def test_tutorial(self):
        has_mpi = MPI_LIBRARY.exists() and shutil.which("mpicc") and shutil.which("mpirun")
        has_pytorch = self.execute(PYTORCH, "current", "-c", "", code=None).returncode == 0
        missing = ["mpirun"] * (not has_mpi) + ["torchrun"] * (not has_pytorch)
        done = self.follow("docs/tutorial.md", without=missing)
        self.assertIn("optimal: least pipelined cost", done.stdout)
        rows = re.findall(r"(?m)^ +4194304 .*# machine-allreduce-", done.stdout)
        self.assertEqual(len(rows), 2, "one run synthesizes, and the other loads files")
        if has_mpi:
            self.assertEqual(done.stdout.count("has the sum 10\n"), 5)
            self.assertRegex(done.stderr, r"rank 0: .*allreduce.*: algorithm ")
        if has_pytorch:
            self.assertEqual(done.stdout.count("the mean gradient is 0.5"), 2)
        if missing:
            self.skipTest(f"all ran but the jobs under {' and '.join(missing)}")


if __name__ == "__main__":
    unittest.main()
