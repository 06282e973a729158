"""libtutti-mpi, preloaded into mpi4py under mpirun."""

import shutil
import subprocess
import sys
import unittest
from pathlib import Path

from commands import BUILD, SOURCE, CommandTest, two_slow_hosts

CLIENT = Path(__file__).with_name("client.py")
LIBRARY = BUILD / "runtime" / "frontends" / "mpi" / "libtutti-mpi.so"
MPIRUN = ["mpirun", "--allow-run-as-root", "--oversubscribe", "--mca", "btl", "self,vader"]
COLLECTIVES = "broadcast reduce allreduce allgather gather scatter reducescatter alltoall".split()


def find_python():
    """Debian's mpi4py belongs to the system's Python, which may not be this one."""
    for python in (sys.executable, "/usr/bin/python3"):
        probe = subprocess.run([python, "-c", "import mpi4py"], capture_output=True, check=False)
        if probe.returncode == 0:
            return python
    return None


PYTHON = find_python()


class FrontEndTest(CommandTest):
    def ranks(self, count, part, *settings):
        """mpirun's words for that many ranks."""
        common = [f"LD_PRELOAD={LIBRARY}", "TUTTI_SOCKET_IFNAME=lo", "TUTTI_TIMEOUT=100"]
        return ["-n", count, "env", *common, "TUTTI_LOG=info", *settings, PYTHON, CLIENT, part]

    def test_serves_all_eight_with_the_users_files(self):
        self.synth("solve", "ring:3", "allgather", "--chunks", 1, "--steps", 1, "-o", "mine.json")
        log = self.execute(*MPIRUN, *self.ranks(3, "served", "TUTTI_ALGORITHMS=mine.json")).stderr
        for collective in COLLECTIVES:
            self.assertIn(f": {collective} of ", log)
        self.assertIn(f"algorithm {self.read('mine.json')['name']},", log)

    def test_synthesizes_for_a_known_wiring(self):
        log = self.execute(*MPIRUN, *self.ranks(3, "served", "TUTTI_TOPOLOGY=line:3")).stderr
        for collective in COLLECTIVES:
            self.assertIn(f"algorithm line3-{collective}-", log)

    def test_mpi_keeps_moving_while_a_communicator_is_freed(self):
        by_both_ends = ["--mca", "btl_vader_single_copy_mechanism", "none"]
        self.execute(*MPIRUN, *by_both_ends, *self.ranks(2, "freeing", "TUTTI_TRANSPORT=tcp"))

    def test_one_ranks_large_derived_type_sends_all_to_mpi(self):
        self.synth("solve", "line:2", "allgather", "--goal", "latency", "-o", "only.json")
        for settings in ([], ["TUTTI_ALGORITHM=only.json"]):
            log = self.execute(*MPIRUN, *self.ranks(2, "large", *settings)).stderr
            self.assertNotIn(": broadcast of ", log)
            self.assertIn(": allgather of ", log)

    def test_a_skewed_alltoallv_is_spread(self):
        wiring = f"TUTTI_TOPOLOGY={self.write('hosts.json', two_slow_hosts())}"
        log = self.execute(*MPIRUN, *self.ranks(4, "skewed", wiring, "TUTTI_MPI_USE=tutti")).stderr
        self.assertEqual(log.count("alltoallv: spread over all NICs"), 4)

    def test_leaves_the_rest_to_mpi(self):
        log = self.execute(*MPIRUN, *self.ranks(3, "declined", "TUTTI_MPI_REPORT=1")).stderr
        self.assertEqual(log.count("MPI_Allreduce by MPI: 4 calls"), 3)
        self.assertNotIn("MPI_Allreduce by Tutti", log)
        self.assertIn("broadcast of", log)

    def test_mistakes_reach_every_ranks_error_handler(self):
        done = self.execute(*MPIRUN, *self.ranks(2, "mistaken"))
        self.assertEqual(done.stdout.count("refused"), 2)
        self.assertIn("count", done.stderr)

    def test_one_ranks_bad_setting_sends_all_to_mpi(self):
        ranks = [*self.ranks(2, "declined"), ":", *self.ranks(1, "declined", "TUTTI_LANES=many")]
        log = self.execute(*MPIRUN, *ranks).stderr
        self.assertEqual(log.count("warning"), 1)
        self.assertIn("TUTTI_LANES=many", log)

    def test_benchmark_compares_with_the_best_of_any_mpis(self):
        row = '{"collective": "%s", "bytes": 8, "seconds": 1e-12}\n'
        names = "allreduce allgather reducescatter broadcast alltoall".split()
        self.write("times", "".join(row % name for name in names))
        real = f"[real]\ncompile = mpicc\nlaunch = {' '.join(MPIRUN)} -n $RANKS\n"
        self.write("mpis.ini", real + "[unbeatable]\ncompile = :\nlaunch = cat times; :\n")
        compare = SOURCE / "tools" / "bench" / "mpi" / "compare"
        said = self.execute(compare, "mpis.ini", "--build", BUILD, "--runs", 1, "--largest", 8)
        self.assertIn("| real | unbeatable | Tutti |", said.stdout)
        self.assertEqual(said.stdout.count("behind in 5 of 5 cells"), 2)


if __name__ == "__main__":
    if not PYTHON or not shutil.which("mpirun"):
        print("skipped: needs mpirun and mpi4py")
        sys.exit(77)
    unittest.main()
