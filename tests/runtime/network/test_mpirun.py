"""Jobs under real launchers: Open MPI 4 and 5, and MPICH's Hydra."""

import shutil
import time
import unittest
from pathlib import Path

import mpi_packages
from commands import BUILD, SOURCE
from hosts import isolate, make_hosts
from launching import CONTAINER, LaunchTest

RUNTIME = BUILD / "runtime"


class AnyLauncher:
    """Subclasses name the folder of `mpirun`, and the options for a host and for two."""

    shares_before_init = True

    def setUp(self):
        super().setUp()
        if not (self.tools / "mpirun").exists():
            self.skipTest(f"no {self.tools}/mpirun")
        self.program, self.alone = self.folder / "beside_mpi", self.folder / "alone"
        root = self.tools.parent
        flags = ["-I", root / "include", "-L", root / "lib", f"-Wl,-rpath,{root}/lib", "-lmpi"]
        compiler, flags = ("mpicc", []) if root == Path("/usr") else ("cc", flags)
        ours = [Path(__file__).with_name("beside_mpi.c"), "-I", SOURCE]
        ours += ["-L", RUNTIME, "-ltutti", f"-Wl,-rpath,{RUNTIME}"]
        self.execute(compiler, *ours, "-o", self.program, *flags)
        self.execute("cc", *ours, "-o", self.alone, "-DALONE")

    def on_one_host(self, *command):
        return self.start({}, [self.tools / "mpirun", *self.options, "-n", 2, *command])

    def on_two_hosts(self, hosts, *command, **variables):
        """The far host runs rank 0, so it is not where mpirun is."""
        near, far = hosts
        for host in hosts:  # MPI passes over an interface that the kernel has not marked as running
            while "state UP" not in self.execute(*host.prefix, "ip", "link", "show", "eth0").stdout:
                time.sleep(0.05)
        enter = " ".join([*far.prefix, *CONTAINER, "--uts"])
        agent = self.folder / "agent"
        agent.write_text(
            '#!/bin/sh\nwhile [ "${1#-}" != "$1" ]; do shift; done\nshift\n'
            f'exec {enter} sh -c "hostname far; $*"\n'
        )
        agent.chmod(0o755)
        words = [
            self.tools / "mpirun",
            *self.options,
            *self.across(agent, far.address, near.address, command),
        ]
        return self.start(variables, words, near.prefix)

    def assert_printed(self, job, *lines):
        output, errors = job.communicate(timeout=200)
        self.assertEqual((output.splitlines(), job.returncode), (list(lines), 0), errors)
        self.assertFalse((self.folder / ".config").exists(), "it needed the user's token")

    def test_two_jobs_on_one_host_never_join_each_other(self):
        """Rank 0 of one and rank 1 of the other come first, and wait together."""
        script = f"""cd {self.folder}
            if [ "$PMI_RANK$OMPI_COMM_WORLD_RANK" = $1 ]; then touch early$1
            else until [ -e go ]; do sleep 0.02; done; fi
            exec {self.alone} $2"""
        jobs = [self.on_one_host("sh", "-c", script, "-", n, 10**n) for n in range(2)]
        while len(list(self.folder.glob("early*"))) < 2:
            time.sleep(0.01)
        time.sleep(0.3)
        (self.folder / "go").touch()
        self.assert_printed(jobs[0], "tutti 2")
        self.assert_printed(jobs[1], "tutti 20")

    def test_one_host_after_mpi_has_ended(self):
        self.assert_printed(self.on_one_host(self.program, "after"), "mpi 2", "tutti 2")

    def test_across_hosts_with_no_address_given(self):
        hosts = make_hosts(self, 2)
        for command, *lines in self.programs():
            with self.subTest(command):
                self.assert_printed(self.on_two_hosts(hosts, *command), *lines)

    def programs(self):
        """Each command, and what it prints."""
        if self.shares_before_init:
            yield [self.program, "before"], "tutti 3", "tutti 3", "mpi 3"
        yield [self.program, "during"], "tutti 3", "mpi 3", "tutti 3"


class OpenMpi(AnyLauncher):
    options = ("--allow-run-as-root", "--oversubscribe", "--bind-to", "none")
    options += ("--mca", "pml", "ob1", "--mca", "btl", "self,vader,tcp")

    def across(self, agent, first, second, command):
        options = ["--mca", "plm_rsh_agent", agent, "--mca", "oob_tcp_if_include", "eth0"]
        options += ["--mca", "btl_tcp_if_include", "eth0"]
        return [
            *options,
            "-H",
            f"{first}:2",
            "-n",
            2,
            *command,
            ":",
            "-H",
            second,
            "-n",
            1,
            *command,
        ]

    def test_rank_0_is_found_though_its_first_link_is_dead(self):
        hosts = make_hosts(self, 2)
        for number, host in enumerate(hosts):
            host.ip(
                "link add ib0 up type veth peer name nowhere",
                "link set nowhere up",
                f"address add 10.8.0.{number + 1}/24 dev ib0",
            )
        self.assert_printed(self.on_two_hosts(hosts, self.alone, 1), "tutti 3")

    def programs(self):
        yield from super().programs()
        yield [self.program, "after"], "mpi 3", "tutti 3"
        yield ["sh", "-c", '"$0" 1 && "$0" 2', self.alone], "tutti 3", "tutti 6"


class OpenMpi4(OpenMpi, LaunchTest):
    tools = Path(shutil.which("mpirun") or "/usr/bin/mpirun").parent


class OpenMpi5(OpenMpi, LaunchTest):
    tools = mpi_packages.FOLDER / "openmpi5" / "bin"
    shares_before_init = False

    def test_before_mpi_init_it_needs_an_address(self):
        hosts = make_hosts(self, 2)
        job = self.on_two_hosts(hosts, self.program, "before")
        self.assert_failed([job], "set MASTER_ADDR", "only after MPI_Init")
        given = ["env", f"MASTER_ADDR={hosts[1].address}", "TUTTI_TOKEN=secret"]
        job = self.on_two_hosts(hosts, *given, self.program, "before")
        self.assert_printed(job, "tutti 3", "tutti 3", "mpi 3")


class Hydra(AnyLauncher, LaunchTest):
    tools = mpi_packages.FOLDER / "mpich5" / "bin"
    options = ("-genv", "MPIR_CVAR_CH4_NETMOD", "ofi", "-genv", "FI_PROVIDER", "tcp")

    def across(self, agent, first, second, command):
        options = ["-launcher", "ssh", "-launcher-exec", agent, "-iface", "eth0"]
        options += ["-genv", "FI_TCP_IFACE", "eth0"]
        return [*options, "-hosts", f"{first}:2,{second}:1", "-n", 3, *command]

    def programs(self):
        yield from super().programs()
        yield [self.alone, 1], "tutti 3"


if __name__ == "__main__":
    for name in mpi_packages.PACKAGES:  # while there is still a network
        mpi_packages.install(name)
    isolate()
    unittest.main()
