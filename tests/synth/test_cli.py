"""What all commands share: help, mistakes, man pages and completion."""

import re
import unittest

from commands import SYNTH, CommandTest


class CommandLine(CommandTest):
    def commands(self):
        listing = self.synth("--help").stdout.split("Commands:")[1].split("\n\n")[0]
        return re.findall(r"^  (\w+)", listing, re.MULTILINE)

    def test_every_command_has_help_a_version_and_a_man_section(self):
        manual = self.synth("--help=man").stdout
        self.assertIn("verify", self.commands())
        for command in self.commands():
            text = self.synth(command, "--help").stdout
            self.assertRegex(text, rf"(?s)Examples:.*synth {command} ")
            self.assertEqual(text, self.synth("help", command).stdout)
            self.assertRegex(self.synth(command, "--version").stdout, r"^synth \d+\.\d+\.\d+\n$")
            self.assertIn(f".SH \\&synth {command} ", manual)

    def test_mistakes_get_a_cause_and_a_suggestion(self):
        compare = ["compare", "dgx1", "allgather"]
        for words, phrase in [
            ([], "Usage: synth COMMAND"),
            (["comapre"], "did you mean 'compare'?"),
            (["compare", "dgx1", "algather"], "did you mean 'allgather'?"),
            (["compare", "dgx1"], "COLLECTIVE is missing"),
            (["topology", "dgx1", "more"], "unexpected argument 'more'"),
            ([*compare, "--szie", "1M"], "did you mean '--size'?"),
            ([*compare, "-step-factor", "2"], "did you mean '--step-factor'?"),
            ([*compare, "--mode", "stepwize"], "did you mean 'stepwise'?"),
            ([*compare, "--size"], "--size needs a value"),
            ([*compare, "--size", "big"], "--size: 'big' is not a size"),
            ([*compare, "--step-factor", "1"], "at least 2"),
            ([*compare, "--step-factor", "2x"], "not a whole number"),
            ([*compare, "--root", "9" * 30], "out of range"),
            ([*compare, "--timeout", "-1"], "not a time"),
            ([*compare, "--latency-us", "nan"], "not a number"),
            ([*compare, "--json=1"], "takes no value"),
        ]:
            with self.subTest(words):
                self.assert_refused(words, phrase)

    def test_values_attach_in_the_usual_ways(self):
        for words in (["-b", "2K"], ["-b2048"], ["--min-bytes=2k"], ["--minbytes", "2KiB"]):
            rows = self.synth_json("compare", *words, "-e", "8K", "ring:4", "All_Gather")
            self.assertEqual([row["bytes"] for row in rows], [2048, 8192])

    def test_a_failure_is_json_too(self):
        (failure,) = self.synth_json("show", "absent.json", code=2)
        self.assertEqual(failure["exit"], 2)
        self.assertIn("absent.json: cannot open", failure["error"])

    def test_a_full_standard_output_is_a_failure(self):
        done = self.execute("sh", "-c", '"$0" compare ring:4 allgather >/dev/full', SYNTH, code=1)
        self.assertIn("standard output: cannot write", done.stderr)

    def test_completion_offers_commands_collectives_options_and_choices(self):
        self.write("completion", self.synth("--help=bash").stdout)
        for typed, offered in [
            ("ver", "verify"),
            ("compare dgx1 allg", "allgather"),
            ("compare --mod", "--mode"),
            ("compare --mode st", "stepwise"),
            ("show --html compl", "completion"),
        ]:
            words = ["synth", *typed.split()]
            script = (
                f"source ./completion; COMP_WORDS=({' '.join(words)}); "
                f"COMP_CWORD={len(words) - 1}; _complete_synth synth {words[-1]} {words[-2]}; "
                'echo "${COMPREPLY[@]}"'
            )
            self.assertEqual(self.execute("bash", "-c", script).stdout.strip(), offered)


if __name__ == "__main__":
    unittest.main()
