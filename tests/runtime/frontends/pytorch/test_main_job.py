"""An unchanged program under torchrun, with no other settings than the README's. Its allgathers get
files, built from a pasted `nvidia-smi topo -m`, and its allreduces are synthesized on first use."""

import os
import re
import sys
from pathlib import Path

import machines
from commands import CommandTest
from ranks import WHEEL_NCCL

PROGRAM = Path(__file__).with_name("program.py")
MACHINE = """\
        GPU0  GPU1  GPU2  GPU3  CPU Affinity  NUMA Affinity
GPU0     X    NV1   NV1   NV2   0-19          0
GPU1    NV1    X    NV2   SYS   0-19          0
GPU2    NV1   NV2    X    SYS   0-19          0
GPU3    NV2   SYS   SYS    X    20-39         1
"""


class MainJobTest(CommandTest):
    def test_synthesized_algorithms_serve_torchrun(self):
        self.synth("build", "-", "--collectives", "allgather", "-o", "algorithms", stdin=MACHINE)
        names = {path.stem for path in self.folder.glob("algorithms/*.json")}

        torchrun = [sys.executable, "-S", "-m", "torch.distributed.run", "--nproc-per-node=4"]
        settings = {"TUTTI_ALGORITHMS": "algorithms", "TUTTI_NCCL_REPORT": "1"}
        settings |= machines.cube_mesh(self.folder / "machine").environment(visible=[0, 1, 2, 3])
        settings["LD_LIBRARY_PATH"] += f":{os.environ['LD_LIBRARY_PATH']}"
        output = self.execute(*torchrun, "--master-addr=127.0.0.1", PROGRAM, env=settings).stderr

        # The front end found the wheel's NCCL, which cannot start on the emulated driver.
        [warning] = re.findall("tutti: warning: .*", output)
        self.assertIn(f"ncclCommInitRank of {WHEEL_NCCL} failed", warning)
        for collective, has_files in ("allreduce", False), ("allgather", True):
            served = re.findall(rf"tutti: process \d+: {collective} by ([^\s:,]+)", output)
            self.assertEqual(len(served), 4, output)
            for name in served:
                self.assertRegex(name, rf"-{collective}-c\d+-s\d+")
                self.assertEqual(name in names, has_files, output)
