"""test_compatibility.py MPI: what runs on plain MPI runs with libtutti-mpi preloaded.

MPI is `system`, or a package that micromamba installs from conda-forge into .cache.
"""

import fcntl
import os
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

import mpi_packages
from commands import BUILD, SOURCE, CommandTest

HERE = Path(__file__).parent
MPI = sys.argv.pop(1)
WORK = BUILD / "tests" / "runtime" / "frontends" / "mpi" / MPI
PREFIX = mpi_packages.FOLDER / MPI
LIBRARY_PATH = Path("runtime") / "frontends" / "mpi" / "libtutti-mpi.so"
SYSTEM_LIBRARY = BUILD / LIBRARY_PATH
LIBRARY = SYSTEM_LIBRARY if MPI == "system" else WORK / "build" / LIBRARY_PATH
COLLECTIVES = "broadcast reduce allreduce allgather gather scatter reducescatter alltoall".split()

# Open MPI 5 does not start with the loopback interface alone.
OWN_NETWORK = [
    *["unshare", "--map-root-user", "--net", "sh", "-ec"],
    "PATH=$PATH:/usr/sbin:/sbin; ip link set lo up; ip link add near type veth peer name far;"
    'ip address add 192.0.2.1/24 dev near; ip link set near up; ip link set far up; exec "$@"',
    "-",
]
OPEN_MPI = "--allow-run-as-root --oversubscribe --mca pml ob1 --mca mpi_yield_when_idle 1".split()
LAUNCHERS = {
    "system": ["mpirun", *OPEN_MPI, "--mca", "btl", "self,vader"],
    "openmpi5": [*OWN_NETWORK, PREFIX / "bin" / "mpirun", *OPEN_MPI, "--mca", "btl", "self,sm"],
    "mpich5": [PREFIX / "bin" / "mpiexec", "-hosts", "127.0.0.1", "-iface", "lo"],
}
SETTINGS = ["TUTTI_SOCKET_IFNAME=lo", "UCX_TLS=self,sm", "MPIR_CVAR_ENABLE_HEAVY_YIELD=1"]
FORCED = ["TUTTI_MPI_USE=tutti", "TUTTI_MPI_REPORT=1"]
FAMILIES = """Bcast Reduce Allreduce Reduce_scatter_block Allgather Alltoall Gather Scatter Barrier
    Allgatherv Gatherv Scatterv Reduce_scatter Alltoallv Alltoallw""".split()


def calls(report, name, library):
    """How many of them the report gives to that library, over all ranks."""
    return sum(map(int, re.findall(rf": MPI_{name} by {library}: (\d+) calls", report)))


def skip(reason):
    print(f"skipped: {reason}")
    sys.exit(77)


def run(*words, **environment):
    done = subprocess.run(
        words, env={**os.environ, **environment}, capture_output=True, text=True, check=False
    )
    if done.returncode:
        sys.exit(f"{words}\n{done.stdout}{done.stderr}")


def install_package():
    if not mpi_packages.install(MPI):
        skip(f"needs micromamba to install {mpi_packages.PACKAGES[MPI]}")


def build_library():
    """As the manual says to, but quickly. The MPIs take turns in one folder, since only the front
    end differs between them."""
    off = [f"-D{feature}=disabled" for feature in ("cuda", "verbs", "tests")]
    options = [*off, "-Dbuildtype=plain", "-Dwerror=true", f"-Dmpicc={PREFIX}/bin/mpicc"]
    target = f"{LIBRARY_PATH.parent}/{SYSTEM_LIBRARY.resolve().name}"
    shared = WORK.with_name("shared-build")
    WORK.mkdir(parents=True, exist_ok=True)
    with shared.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        run(SOURCE / "tools" / "build", shared, *options, target)
        shutil.rmtree(WORK / "build", ignore_errors=True)
        objects = shutil.ignore_patterns("*.p")
        shutil.copytree(shared, WORK / "build", symlinks=True, ignore=objects)


def build_programs():
    WORK.mkdir(parents=True, exist_ok=True)
    mpicc = "mpicc" if MPI == "system" else PREFIX / "bin" / "mpicc"
    rpath = [] if MPI == "system" else [f"-Wl,-rpath,{PREFIX}/lib"]
    for compiler, source, output, *flags in [
        (mpicc, "client.c", "client", "-pthread"),
        (mpicc, "families.c", "families", "-O1"),
        (mpicc, "requests.c", "requests", "-pthread"),
        (mpicc, "gpu_aware.c", "libcuda.so.stand-in", "-shared", "-fPIC"),
        ("cc", "fast_clock.c", "fast_clock.so", "-shared", "-fPIC"),
    ]:
        words = [compiler, "-D_GNU_SOURCE", *flags, HERE / source, "-o", WORK / output]
        run(*words, *rpath, OMPI_CC="cc", MPICH_CC="cc")


class CompatibilityTest(CommandTest):
    def client(self, cases, *settings, preload=(LIBRARY,), program="client", ranks=3):
        environment = ["env", f"LD_PRELOAD={':'.join(map(str, preload))}", *SETTINGS, *settings]
        words = ["-n", ranks, *environment, WORK / program, *cases.split()]
        return self.execute(*LAUNCHERS[MPI], *words)

    def requests(self, cases, *settings):
        """What the ranks said. Tutti serves all that it can, however the timings come out."""
        return self.client(cases, *FORCED, *settings, program="requests").stderr

    def log(self, cases, *settings, **options):
        return self.client(cases, "TUTTI_LOG=info", *settings, **options).stderr

    def test_ordinary_programs_run_in_silence(self):
        done = self.client("many_communicators attributes eager_root progress buffers")
        self.assertNotIn("tutti", done.stdout + done.stderr)

    def test_a_job_in_which_some_ranks_lack_the_library(self):
        for pattern in ("+--", "-++", "++-"):
            words = []
            for mark in pattern:
                preload = f"LD_PRELOAD={LIBRARY if mark == '+' else ''}"
                words += [":", "-n", 1, "env", preload, *SETTINGS, WORK / "client"]
                words += ["plain_sum", "buffers"]
            self.assertRegex(
                self.execute(*LAUNCHERS[MPI], *words[1:], timeout=60).stderr,
                f"rank [{''.join(str(i) for i in range(3) if pattern[i] == '-')}] runs without it",
            )

    def test_every_form_of_every_collective_gives_what_mpi_gives(self):
        ranks = 3 if MPI == "system" else 2
        report = self.client("", *FORCED, program="families", ranks=ranks).stderr
        self.assertNotIn("warning", report)
        for name in FAMILIES:
            for form in (name, f"I{name.lower()}", f"{name}_init"):
                self.assertGreater(calls(report, form, "Tutti"), calls(report, form, "MPI"), form)

    def test_all_ranks_follow_one_timing(self):
        report = self.client("timed", "TUTTI_MPI_REPORT=1", program="requests").stderr
        for name in ("Barrier", "Iallreduce"):
            gains = re.findall(rf"MPI_{name} .*on 3 ranks: .* a gain of (\S+)", report)
            self.assertEqual(gains, gains[:1] * 3)
            if gains[0] != "1.00":
                faster, slower = ("Tutti", "MPI") if float(gains[0]) > 1 else ("MPI", "Tutti")
                self.assertGreater(calls(report, name, faster), calls(report, name, slower))

    def test_ranks_with_different_types_decide_alike(self):
        self.client("timed_with_mixed_types", program="requests")

    def test_requests_behave_as_mpis(self):
        report = self.requests("completions blocked_elsewhere any_order freed_in_flight late_start")
        self.assertNotIn("warning", report)
        self.assertGreater(calls(report, "Iallreduce", "Tutti"), 100)
        self.assertGreater(calls(report, "Start", "Tutti"), 20)

    def test_persistent_requests_start_in_any_order(self):
        report = self.requests("persistent_orders")
        self.assertEqual(calls(report, "Allreduce_init", "Tutti"), 3 * 70)

    def test_requests_of_threads(self):
        report = self.requests("threads")
        self.assertNotIn("warning", report)
        self.assertGreater(calls(report, "Iallreduce", "Tutti"), 0)

    def test_a_failed_request_reaches_its_communicators_handler(self):
        self.assertIn("ranks disagree on the count", self.requests("failure"))

    def test_one_rank_whose_block_has_two_sizes_hangs_no_other(self):
        report = self.requests("short_senders long_sender")
        self.assertEqual(calls(report, "Iallgatherv", "Tutti"), 3 * 4)
        self.assertIn("on rank 1, the block for itself has two sizes", report)

    def test_the_newer_calls_refuse_and_forgive_as_mpi_does(self):
        cases = "refusals roomy_receivers"
        plain = self.client(cases, preload=(), program="requests").stdout
        self.assertIn("mistake 5 has class", plain)
        self.assertEqual(self.client(cases, *FORCED, program="requests").stdout, plain)

    def test_an_invariant_sum_is_never_left_to_mpi(self):
        settings = ["TUTTI_INVARIANT=1", "TUTTI_MPI_REPORT=1"]
        report = self.client("invariant", *settings, program="requests").stderr
        self.assertNotRegex(report, "(?i)reduce.* by MPI")
        self.assertIn("TUTTI_INVARIANT is set, and Tutti lacks this type", report)

    def test_more_groups_than_the_pool_holds(self):
        log = self.log("many_groups")
        self.assertEqual(log.count("rank 0: allgather of "), 16)
        self.assertEqual(log.count("rank 0: allreduce of "), 1)

    def test_threads(self):
        log = self.log("threads attributes eager_root")
        self.assertIn("allgather of ", log)
        self.assertNotIn("warning", log)

    @unittest.skipUnless(MPI == "mpich5", "needs the large counts of MPI 4")
    def test_both_forms_of_a_call_meet(self):
        log = self.log("large_counts", "TUTTI_MPI_USE=tutti")
        for collective in COLLECTIVES:
            self.assertIn(f": {collective} of ", log)

    def test_refuses_what_mpi_refuses(self):
        plain = self.client("refusals", preload=()).stdout
        self.assertIn("mistake 6 has class", plain)
        self.assertEqual(self.client("refusals").stdout, plain)

    def test_a_communicator_outlives_an_error(self):
        self.assertIn("ranks disagree on the count", self.client("disagreements").stderr)

    def test_allocated_memory_serves_collectives_and_windows(self):
        self.client("allocated_memory")

    def test_a_root_that_alone_is_refused(self):
        self.client("refused_root")

    @unittest.skipUnless(shutil.which("gfortran"), "needs gfortran")
    def test_fortran_meets_c(self):
        tools = Path() if MPI == "system" else PREFIX / "bin"
        compilers = dict(OMPI_CC="cc", MPICH_CC="cc", OMPI_FC="gfortran", MPICH_FC="gfortran")
        rpath = [] if MPI == "system" else [f"-Wl,-rpath,{PREFIX}/lib"]
        self.execute(tools / "mpicc", "-c", HERE / "mixed.c", env=compilers)
        # conda-forge's MPICH has modules that only a newer gfortran than Debian's can read.
        flags = ["-cpp", "-fallow-argument-mismatch", *["-DWITHOUT_MODULES"] * (MPI == "mpich5")]
        flags += [
            "-ffree-line-length-none",
            f"-DALLREDUCE_INIT=MPI{'X' * (MPI == 'system')}_Allreduce_init",
        ]
        sources = [HERE / "mixed.f90", "mixed.o"]
        self.execute(tools / "mpifort", *flags, *sources, *rpath, env=compilers)
        environment = ["env", f"LD_PRELOAD={LIBRARY}", *SETTINGS, *FORCED, "TUTTI_LOG=info"]
        log = self.execute(*LAUNCHERS[MPI], "-n", 3, *environment, "./a.out").stderr
        for name in ("Start", "Iallreduce", "Ibarrier", "Allgatherv", "Allreduce", "Barrier"):
            self.assertGreater(calls(log, name, "Tutti"), 0, name)
        self.assertEqual(calls(log, "Allreduce", "MPI"), 0)
        self.assertIn("allreduce of 1 float64", log)
        self.assertIn("broadcast of ", log)

    def test_types_that_mpi_forgives(self):
        self.assertIn("ranks disagree on the type", self.client("mixed_signs").stderr)

    @unittest.skipIf(MPI == "mpich5", "MPICH refuses this")
    def test_sizes_that_mpi_forgives(self):
        self.assertIn("ranks disagree on a size", self.log("roomy_receivers"))

    def test_gpu_pointers_go_to_mpi_and_host_pointers_do_not(self):
        log = self.log("gpu_pointers", preload=(LIBRARY, WORK / "libcuda.so.stand-in"))
        self.assertIn(": reduce of 32768 int32", log)
        self.assertNotIn("allreduce of 32768", log)

    def test_a_process_that_is_short_of_something_keeps_mpi(self):
        for cases, reason in [
            ("few_descriptors plain_sum", "ulimit -n"),
            ("plain_sum few_descriptors buffers", "ulimit -n"),
            ("no_descriptors", "open files"),
            ("plain_sum no_descriptors", "open files"),
        ]:
            self.assertIn(reason, self.client(cases).stderr)

    def test_a_bad_setting_is_named_and_mpi_serves(self):
        for setting in ("TUTTI_LANES=many", "TUTTI_ALGORITHMS=missing"):
            said = self.client("plain_sum buffers attributes", setting).stderr
            self.assertIn(setting.split("=")[1], said)

    def test_standard_streams_stay_closed_and_a_file_limit_sends_no_signal(self):
        self.client("small_files closed_streams")

    def test_paths_start_where_the_program_started(self):
        self.synth("solve", "ring:3", "allreduce", "--goal", "latency", "-o", "mine.json")
        for setting in ("TUTTI_ALGORITHMS", "TUTTI_ALGORITHM"):
            log = self.log("changed_folder plain_sum buffers", f"{setting}=mine.json")
            self.assertIn(f"algorithm {self.read('mine.json')['name']},", log)

    def test_a_rank_may_be_hours_late(self):
        log = self.log("plain_sum late", preload=(LIBRARY, WORK / "fast_clock.so"))
        self.assertIn("allreduce of ", log)

    @unittest.skipIf(MPI == "system", "needs two MPIs")
    def test_a_build_for_another_mpi(self):
        """Open MPI 4 and 5 have one ABI."""
        log = self.log("plain_sum buffers large_counts", preload=[SYSTEM_LIBRARY])
        self.assertEqual("allreduce of " in log, MPI == "openmpi5")
        self.assertEqual(log.count("built for Open MPI"), MPI == "mpich5")

    @unittest.skipUnless(MPI == "mpich5", "needs two ABIs")
    def test_steps_aside_in_open_mpi(self):
        self.execute("mpicc", "-D_GNU_SOURCE", "-pthread", HERE / "client.c", "-o", "client")
        words = ["-n", 3, "env", f"LD_PRELOAD={LIBRARY}", "./client", "attributes", "buffers"]
        self.assertIn("built for MPICH 5", self.execute(*LAUNCHERS["system"], *words).stderr)


if __name__ == "__main__":
    if not shutil.which("mpirun") or not shutil.which("mpicc"):
        skip("needs mpirun and mpicc")
    if MPI == "openmpi5" and subprocess.run([*OWN_NETWORK, "true"], check=False).returncode:
        skip("needs a network namespace")
    if MPI != "system":
        install_package()
        build_library()
    build_programs()
    unittest.main()
