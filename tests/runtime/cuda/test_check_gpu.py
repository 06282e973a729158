"""tools/check-gpu: its bundles, and, over stand-ins, what it runs and how it judges."""

import os
import re
import shutil
import unittest

from commands import BUILD, SOURCE, CommandTest
from test_tools import EMULATED, NO_GPU

CHECK = SOURCE / "tools" / "check-gpu"
PRUNE = SOURCE / "tools" / "bench" / "gpu" / "prune-fatbin"
EXAMPLE = BUILD / "tests" / "runtime" / "cuda" / "cuda-example"
NCCL = SOURCE / ".cache/pytorch/current/nvidia/nccl/lib/libnccl.so.2"
CUOBJDUMP = next(SOURCE.glob(".cache/linters/lib/*/site-packages/nvidia/*/bin/cuobjdump"), None)


class WithoutGpuTest(CommandTest):
    def unpack(self, bundle):
        self.execute("tar", "-xzf", f"{bundle}/contents.tar.gz")
        return self.folder / "contents"

    def test_check_gpu_skips_without_a_gpu(self):
        done = self.execute(CHECK, "--build", BUILD, env=NO_GPU, code=77)
        self.assertIn("skipped", done.stdout)

    def test_check_gpu_does_not_take_the_emulator_for_a_gpu(self):
        self.execute(CHECK, "--build", BUILD, env=EMULATED, code=77)

    @unittest.skipUnless(EXAMPLE.exists(), "this build found no nvcc")
    def test_a_bundle_is_small_and_runs_from_anywhere(self):
        self.execute(CHECK, "--build", BUILD, "--bundle", "made")
        bundle = (self.folder / "made").rename(self.folder / "moved here")
        self.assertLess(sum(path.stat().st_size for path in bundle.iterdir()), 48 << 20)
        contents = self.unpack(bundle)
        files = [path for path in contents.rglob("*") if path.is_file()]
        env = EMULATED | {"LD_LIBRARY_PATH": f"{contents / 'lib'}:{EMULATED['LD_LIBRARY_PATH']}"}
        for path in files:
            for line in self.execute("ldd", path, env=env, code=None).stdout.splitlines():
                self.assertNotIn("not found", line)
                self.assertFalse(f"{BUILD.resolve()}/" in line and "libcuda.so" not in line, line)
        self.assertIn("emulated", self.execute(bundle / "check-gpu", env=EMULATED, code=77).stdout)

    @unittest.skipUnless(EXAMPLE.exists() and NCCL.exists() and CUOBJDUMP, "run tools/setup check")
    def test_a_bundle_holds_one_architecture_of_nccl_unchanged(self):
        self.execute(CHECK, "--build", BUILD, "--bundle", "made", "--nccl", NCCL, "--arch", "sm_90")
        self.assertLess((self.folder / "made/contents.tar.gz").stat().st_size, 60 << 20)
        code = []
        for library in (NCCL, self.unpack("made") / "libnccl.so.2"):
            self.execute(CUOBJDUMP, "--extract-elf", "sm_90", library)
            cubins = list(self.folder.glob("*.cubin"))
            code.append(sorted(hash(path.read_bytes()) for path in cubins))
            for path in cubins:
                path.unlink()
        self.assertTrue(code[0])
        self.assertEqual(code[0], code[1])

    @unittest.skipUnless(NCCL.exists(), "run tools/setup check")
    def test_pruning_refuses_to_leave_no_code(self):
        self.assertIn(
            "sm_90, and not for sm_35", self.execute(PRUNE, NCCL, "sm_35", "x", code=1).stderr
        )
        self.assertIn("no GPU code", self.execute(PRUNE, "/bin/sh", "sm_90", "x", code=1).stderr)
        self.assertFalse((self.folder / "x").exists())


# Every program of a bundle, and python3 too. It notes how it was run, and prints what passes.
STAND_IN = r"""#!/bin/bash
call="${0##*/} $*"
[[ $call != "python3 -c"* ]] || exit 0
cached=$(ls -m "$XDG_CACHE_HOME" | tr -d '\n')
echo "$call use=$TUTTI_NCCL_USE verify=$TUTTI_NCCL_VERIFY cached=$cached" >>"$CALLS"
[[ $call == *--is-real ]] || touch "$XDG_CACHE_HOME/tutti"
[[ $call =~ --protocol\ ([a-z]+) ]] && echo "128M direct, ${BASH_REMATCH[1]}"
echo "tutti: process 1: allreduce by ring: 1 calls"
echo "tutti: rank 1 died"
echo "tutti: the real NCCL is libnccl.so.2"
[[ $call != $SAYS_WHEN ]] || echo "$SAYS"
[[ $call != $FAILS_WHEN && $NCCL_SOCKET_IFNAME$NCCL_IB_DISABLE == lo1 || $call == *--is-real ]]
"""
LAUNCHER = """#!/bin/bash
while [[ $1 != -n ]]; do shift; done
for _ in $(seq "$2"); do XDG_CACHE_HOME=$(mktemp -d -p "$XDG_CACHE_HOME") "${@:3}" || exit; done
"""


class CheckGpuTest(CommandTest):
    def setUp(self):
        super().setUp()
        for name in (
            "contents/tests/runtime/cuda/test-cuda-executor",
            "contents/tools/bench/gpu/tutti-bench-gpu",
            "contents/tools/tutti-perf",
            "contents/tests/topologies/discover/compare-wiring",
            "bin/python3",
            "contents/nccl-tests/all_reduce_perf",
        ):
            self.write_script(name, STAND_IN)
        self.write_script("bin/ldd", '#!/bin/sh\necho "$MPI"')
        self.write_script("contents/nccl-tests/mpiexec.hydra", LAUNCHER)
        shutil.make_archive(self.folder / "contents", "gztar", self.folder, "contents")
        shutil.copy(CHECK, self.folder)

    def write_script(self, name, text):
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / self.write(name, text)).chmod(0o755)

    def check(self, only, version="2.30.7", code=0, **behaviour):
        """Returns the output, and the calls that follow the question whether there is a GPU."""
        nccl = self.write("libnccl.so.2", f"\0NCCL version {version}+cuda13.0\0")
        calls = self.folder / self.write("calls", "")
        path = f"{self.folder / 'bin'}:{os.environ['PATH']}"
        env = {"PATH": path, "CALLS": str(calls), "CUDA_VISIBLE_DEVICES": "0"}
        env |= {"MPI": "libmpich.so.12 => not found", **behaviour}
        words = [self.folder / "check-gpu", "--nccl", nccl, "--only", only]
        output = self.execute(*words, env=env, code=code).stdout
        return output, calls.read_text(encoding="utf-8").splitlines()[1:]

    def test_both_protocols_are_timed_beside_nccl(self):
        _, calls = self.check("benchmark-*")
        for protocol, kind in (("staged", "bfloat16"), ("direct", "float32")):
            pattern = f"--protocol {protocol} .*--datatype {kind} .*--nccl"
            self.assertEqual(sum(bool(re.search(pattern, call)) for call in calls), 3)

    def test_a_missed_aim_has_its_own_exit_code(self):
        line = "  over the copy, from 64M: 2.00 (the aim, <= 1.30, is missed)"
        output, _ = self.check("benchmark-*", code=3, SAYS=line, SAYS_WHEN="*4 --protocol staged*")
        self.assertIn("1 missed an aim (benchmark-staged-4)", output)

    def test_the_benchmarks_outlast_a_failing_nccl(self):
        output, calls = self.check("benchmark-*", code=1, FAILS_WHEN="*--nccl*")
        self.assertIn("6 passed, 1 failed (benchmark-staged-2)", output)
        self.assertEqual(sum("--nccl" in call for call in calls), 1)

    def test_an_nccl_that_cannot_share_a_gpu_is_left_out(self):
        output, calls = self.check("benchmark-*,pytorch*", version="2.28.9")
        for name in ("benchmark-nccl", "pytorch-defaults", "pytorch-verify"):
            self.assertRegex(output, f"{name} +skipped: .*NCCL 2.28")
        self.assertFalse(any("--nccl" in call for call in calls))

    def test_clients_force_tutti_and_start_with_an_empty_cache(self):
        _, calls = self.check("pytorch*,nccl-tests-all_reduce", TUTTI_NCCL_USE="nccl")
        forced, free = "use=tutti verify= cached=", "use= verify= cached="
        settings = [call[call.index("use=") :] for call in calls]
        self.assertEqual(settings, [forced] * 3 + [free, "use= verify=1 cached="] + [forced] * 2)
        self.assertIn("-d all -o all", calls[-1])

    def test_wrong_values_or_a_missing_library_fail_a_client_that_succeeds(self):
        for name, line in (
            ("nccl-tests-all_reduce", "# Out of bounds values : 7 FAILED"),
            ("pytorch-verify", "tutti: warning: the results of allreduce differ"),
            ("pytorch-verify", "tutti: warning: Tutti serves every call, since"),
            ("pytorch-defaults", "tutti: warning: the real NCCL serves every call, since"),
        ):
            output, _ = self.check(name, code=1, SAYS=line, SAYS_WHEN="*")
            self.assertIn(f"1 failed ({name})", output)

    def test_discovery_is_compared_with_nvidia_smi_for_local_and_for_a_job(self):
        self.write_script("bin/nvidia-smi", "#!/bin/sh\nprintf 'GPU 0\\nGPU 1\\n'")
        _, calls = self.check("discovery*", CUDA_VISIBLE_DEVICES="0,1")
        self.assertRegex(
            "\n".join(calls),
            r"compare-wiring \S+ local .*\ntutti-perf .*--ranks 2 .*\ncompare-wiring \S+ \S+json ",
        )
        output, _ = self.check("discovery*", code=1, FAILS_WHEN="compare-wiring*")
        self.assertIn("1 failed (discovery-local)", output)

    def test_nccl_tests_never_pass_with_a_single_rank(self):
        output, calls = self.check("nccl-tests-*", code=77, MPI="")
        self.assertRegex(output, "nccl-tests +skipped: .*MPI=1")
        self.assertEqual(calls, [])


if __name__ == "__main__":
    unittest.main()
