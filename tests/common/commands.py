"""What the tests of commands share. Meson says where the programs are."""

import json
import os
import subprocess
import tempfile
import unittest
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEST_BUILD_DIR", SOURCE / "build"))
CASES = SOURCE / "tests" / "cases"
SYNTH = BUILD / "synth" / "synth"
# As under meson, a test that is run by hand must neither trust nor fill the user's own cache.
os.environ["XDG_CACHE_HOME"] = str(BUILD.resolve() / "cache")


def topology(links, name="test", kinds=None, **extra):
    """A topology document from (a, b, gb_per_s) links; `kinds` names what is not a rank."""
    kinds = kinds or {}
    names = dict.fromkeys(end for link in links for end in link[:2])
    return {
        "format": "tutti-topology",
        "version": 1,
        "name": name,
        "nodes": [
            {"name": node, "kind": kinds.get(node, "rank")}
            for node in sorted(names, key=lambda node: node in kinds)
        ],
        "links": [{"between": [a, b], "gb_per_s": rate} for a, b, rate in links],
        **extra,
    }


def two_slow_hosts():
    """Four ranks whose NICs are so slow that an alltoallv of some KiB is worth spreading."""
    hosts = [("a", "b", 1), ("c", "d", 1)]
    document = topology(
        [*hosts, *((rank, "net", 0.001) for rank in "abcd")], kinds={"net": "switch"}
    )
    for link in document["links"][len(hosts) :]:
        link["kind"] = "net"
    return document


class CommandTest(unittest.TestCase):
    """Each test runs its commands in a fresh folder, `self.folder`."""

    maxDiff = None

    def setUp(self):
        folder = tempfile.TemporaryDirectory(prefix="tutti-test-")
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def execute(self, *words, code=0, stdin=None, env=None, timeout=300, **options):
        """Runs a program, and requires that exit code unless `code` is None."""
        done = subprocess.run(
            [str(word) for word in words],
            input=stdin or "",
            capture_output=True,
            encoding="utf-8",
            cwd=self.folder,
            env={**os.environ, **(env or {})},
            timeout=timeout,
            check=False,
            **options,
        )
        if code is not None:
            self.assertEqual(done.returncode, code, f"{words}\n{done.stdout}{done.stderr}")
        return done

    def synth(self, *words, **options):
        return self.execute(SYNTH, *words, **options)

    def json_lines(self, *words, **options):
        """The objects that a program prints with --json."""
        lines = self.execute(*words, "--json", **options).stdout.splitlines()
        return [json.loads(line) for line in lines]

    def synth_json(self, *words, **options):
        return self.json_lines(SYNTH, *words, **options)

    def assert_refused(self, words, *phrases, code=2, **options):
        """`synth WORDS` must fail with each of the phrases in its message."""
        message = self.synth(*words, code=code, **options).stderr
        for phrase in phrases:
            self.assertIn(phrase, message)

    def write(self, name, content):
        """Saves bytes, text or a JSON document in the folder, and returns `name`."""
        if not isinstance(content, bytes | str):
            content = json.dumps(content, indent=1, ensure_ascii=False)
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def read(self, name):
        """The JSON document of that name."""
        return json.loads((self.folder / name).read_text(encoding="utf-8"))
