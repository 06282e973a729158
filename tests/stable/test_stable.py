"""What users may rely on. Later versions add to the lists and files here, and change none."""

import json
import os
import re
import shutil
import unittest
from pathlib import Path

from commands import BUILD, CommandTest

HERE = Path(__file__).parent
FILES = HERE / "files"
PROGRAMS = ["synth", "tutti-perf", "tutti-profile", "tutti-tune", "tutti-emulate"]
PLACEHOLDERS = {
    "<text>": lambda value: isinstance(value, str),
    "<number>": lambda value: type(value) in (int, float),
    "<whole>": lambda value: type(value) is int,
    "<fraction>": lambda value: isinstance(value, str) and re.fullmatch(r"\d+(/\d+)?", value),
}
PERF = "tutti-perf allreduce -e 8 -n 1 -w 0"
READERS = {
    "topology.json": "synth topology topology.json",
    "claims/cuts.json": "synth verify claims/cuts.json",
    "pair/index.json": f"TUTTI_ALGORITHMS=pair {PERF} --ranks 2",
    "algorithms/tuning.json": f"TUTTI_ALGORITHMS=algorithms {PERF} --ranks 3",
    "socket-map.json": f"TUTTI_SOCKET_MAP=socket-map.json {PERF} --ranks 2",
    "default-space.json": "tutti-tune nccl --space default-space.json --journal tune.journal false",
    "tune.journal": "tutti-tune nccl --space default-space.json --journal tune.journal false",
}


def pinned(name):
    """A list's words, under the `[heading]` that they follow."""
    parts = re.split(r"(?m)^\[(.*)\]$", (HERE / name).read_text(encoding="utf-8"))
    return {head: words.split() for head, words in zip(parts[1::2], parts[2::2], strict=True)}


def built(name):
    """Wherever the build keeps it."""
    found = (path for top in ("synth", "runtime", "tools") for path in (BUILD / top).rglob(name))
    return next((path for path in found if path.is_file()), None)


def keeps(now, before):
    """Objects may have gained keys. commands.txt explains the placeholders."""
    if isinstance(before, dict):
        return isinstance(now, dict) and all(
            key in now and keeps(now[key], value) for key, value in before.items()
        )
    if isinstance(before, list) and isinstance(now, list):
        if before[-1:] == ["..."]:
            now, before = now[: len(before) - 1], before[:-1]
        return len(now) == len(before) and all(map(keeps, now, before))
    if isinstance(before, str) and before in PLACEHOLDERS:
        return bool(PLACEHOLDERS[before](now))
    return now == before and isinstance(now, bool) == isinstance(before, bool)


class StableTest(CommandTest):
    @classmethod
    def setUpClass(cls):
        path = [str(built(program).parent) for program in PROGRAMS] + [os.environ["PATH"]]
        cls.env = {"PATH": os.pathsep.join(path), "TUTTI_SOCKET_IFNAME": "lo"}

    def setUp(self):
        super().setUp()
        shutil.copytree(FILES, self.folder, dirs_exist_ok=True)

    def shell(self, line, code=0):
        return self.execute("sh", "-c", line, code=code, env=self.env)

    def assert_prints(self, line, expected, code=0):
        output = self.shell(line, code).stdout
        if not any(keeps(json.loads(row), expected) for row in output.splitlines()):
            self.fail(f"{line}\nprinted\n{output}but nothing that holds\n{json.dumps(expected)}")

    def test_symbols(self):
        for library, symbols in pinned("symbols.txt").items():
            with self.subTest(library):
                if "mpi" in library and not built(library):
                    self.skipTest("built without MPI")
                table = self.execute("nm", "-D", "--defined-only", built(library)).stdout
                self.assertEqual(set(symbols) - set(table.split()), set())

    def test_client_and_settings(self):
        settings = [setting for group in pinned("settings.txt").values() for setting in group]
        self.execute(BUILD / "tests" / "stable" / "client", FILES, *settings, env=self.env)

    def test_flags(self):
        for command, flags in pinned("flags.txt").items():
            with self.subTest(command):
                usage = self.shell(f"{command} --help").stdout
                rows = re.findall(r"(?m)^\s*(?:(-\w), )?(--[\w-]+)", usage)
                offered = {f"{short},{long}" for short, long in rows} | {long for _, long in rows}
                self.assertEqual(set(flags) - offered, set())

    def test_commands(self):
        for entry in (HERE / "commands.txt").read_text(encoding="utf-8").split("\n$ ")[1:]:
            line, code, expected = re.fullmatch(r"(?s)([^\n]*)(?:\nexit (\d))?(.*)", entry).groups()
            with self.subTest(line):
                if expected.strip():
                    self.assert_prints(line, json.loads(expected), int(code or 0))
                else:
                    self.shell(line, int(code or 0))

    def test_names(self):
        uses = {
            "topologies": "synth topology {}",
            "classics": "synth solve switch:4 allreduce --aggregators all --engine {}",
            "types": PERF + " --ranks 1 -d {}",
            "operators": PERF + " --ranks 1 -o {}",
        }
        for kind, names in pinned("names.txt").items():
            for name in names:
                with self.subTest(name):
                    self.shell(uses[kind].format(name))

    def test_topology(self):
        self.assert_prints("synth topology topology.json --json", self.read("topology.json"))

    def test_algorithms_and_claims(self):
        for line in (HERE / "verified.jsonl").read_text().splitlines():
            expected = json.loads(line)
            expected["claims"] = self.read(expected["file"])["claims"]
            self.assert_prints(f"synth verify {expected['file']} --json", expected)

    def test_an_index_still_describes_its_files(self):
        """With the client, this holds the fingerprint of each collective."""
        for entry in self.read("pair/index.json")["groups"][0]["algorithms"]:
            line = f"TUTTI_ALGORITHMS=pair tutti-perf {entry['collective']} --ranks 2 -e 8 --json"
            self.assert_prints(line, {"algorithm": entry["name"], "wrong": 0})

    def test_an_index_stands_in_for_its_files(self):
        for path in (self.folder / "algorithms").glob("*broadcast*"):
            path.write_bytes(b"?" * path.stat().st_size)
        row = json.loads(self.shell(f"TUTTI_ALGORITHMS=algorithms {PERF} --ranks 3 --json").stdout)
        self.assertRegex(row["algorithm"], "^switch3-allreduce")

    def test_readers_skip_new_keys_and_refuse_new_versions(self):
        for name, line in READERS.items():
            text = (FILES / name).read_text(encoding="utf-8")
            with self.subTest(name):
                self.write(name, re.sub(r'"version": ?1', '"version": 999', text, count=1))
                self.assertIn("999", self.shell(line, code=2).stderr)
                self.write(name, text.replace("{", '{"of a later version": [{}], ', 1))
                self.shell(line)


if __name__ == "__main__":
    unittest.main()
