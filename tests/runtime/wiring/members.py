"""Jobs of wiring-member, in the network namespaces of a test."""

import json
import os
import subprocess

from commands import BUILD
from wiring import Wiring, WiringTest

MEMBER = BUILD / "tests/runtime/wiring/wiring-member"


class MembersTest(WiringTest):
    def start(self, commands, master="127.0.0.1", variables=None):
        """Starts a rank for each command, and returns their topology. `variables` is by rank."""
        self.ranks = []
        plain = {k: v for k, v in os.environ.items() if not k.startswith(("TUTTI_", "NCCL_"))}
        for rank, command in enumerate(commands):
            job = {"RANK": rank, "WORLD_SIZE": len(commands), "MASTER_ADDR": master}
            job |= {"MASTER_PORT": 29500, "TUTTI_TOKEN": "0123456789abcdef", "TUTTI_TIMEOUT": 60}
            job |= {"XDG_CACHE_HOME": self.folder, **(variables(rank) if variables else {})}
            process = subprocess.Popen(
                [str(word) for word in command],
                env=plain | {name: str(value) for name, value in job.items()},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
            )
            self.addCleanup(process.__exit__, None, None, None)
            self.addCleanup(process.kill)
            self.ranks.append(process)
        return self.agreed(self.ranks)

    def agreed(self, ranks):
        """The next topology, which must be the same on all those ranks; or None."""
        lines = [rank.stdout.readline() or self.fail(rank.stderr.read()) for rank in ranks]
        self.assertEqual(lines, lines[:1] * len(ranks))
        document = json.loads(lines[0])
        return document and Wiring(document)

    def tell(self, line, ranks=None):
        """`line` may also be a function of the rank."""
        for number in ranks or range(len(self.ranks)):
            print(
                line(number) if callable(line) else line, file=self.ranks[number].stdin, flush=True
            )

    def do(self, line, ranks=None):
        self.tell(line, ranks)
        return self.agreed([self.ranks[number] for number in ranks] if ranks else self.ranks)

    def finish(self):
        """Ends the ranks, and returns what they printed on standard error."""
        for rank in self.ranks:
            rank.stdin.close()
        errors = "".join(rank.stderr.read() for rank in self.ranks)
        self.assertEqual([rank.wait() for rank in self.ranks], [0] * len(self.ranks), errors)
        return errors
