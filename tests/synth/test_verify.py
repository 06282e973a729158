"""synth verify, and with it how both formats are read."""

import copy
import json
import re
import unittest

from commands import SOURCE, CommandTest, topology

PAIR = {
    "format": "tutti-algorithm",
    "version": 1,
    "name": "pair",
    "collective": "allreduce",
    "chunks": 2,
    "topology": topology([("gpu0", "gpu1", 25)]),
    "steps": [
        {"rounds": 1, "reduce": [[0, 1, 0], [1, 0, 1]]},
        {"rounds": 1, "copy": [[0, 0, 1], [1, 1, 0]]},
    ],
}
ABSENT = object()


def changed(path, value):
    document = inner = copy.deepcopy(PAIR)
    *outer, last = (int(key) if key.isdigit() else key for key in path.split("."))
    for key in outer:
        inner = inner[key]
    if value is ABSENT:
        del inner[last]
    else:
        inner[last] = value
    return document


class Verify(CommandTest):
    def facts(self, content, name="a.json"):
        (facts,) = self.synth_json("verify", self.write(name, content))
        self.assertEqual(facts.pop("file"), name)
        return facts

    def test_it_prints_the_figures(self):
        facts = self.facts(PAIR)
        figures = [facts[key] for key in ("verdict", "ranks", "rounds", "stepwise", "pipelined")]
        self.assertEqual(figures, ["valid", 2, 2, "1", "1"])
        self.assertIn("(C,S,R) = (2,2,2)", self.synth("verify", "-", stdin=json.dumps(PAIR)).stdout)

    def test_the_documented_examples_are_valid(self):
        page = (SOURCE / "docs" / "formats.md").read_text(encoding="utf-8")
        wiring, algorithm = re.findall(r"```json\n(.*?)```", page, re.DOTALL)[:2]
        self.assertEqual(self.facts(algorithm)["steps"], 1)
        self.assertIn("bridged-pair", self.synth("compare", "-", "gather", stdin=wiring).stdout)

    def test_files_as_people_save_them_read_the_same(self):
        text = json.dumps(PAIR, indent="\t")
        for content in [
            "\ufeff" + text.replace("\n", "\r\n"),
            text.encode("utf-16"),
            json.dumps(PAIR, sort_keys=True, separators=(",", ":")),
            text.replace('"steps"', '"st\\u0065ps"'),
            changed("collective", "All_Reduce"),
            changed("steps.0.comment", {"rounds": ['"]}', 1e30, 10**30]}),
            changed("later", [{"steps": None}]),
            changed("topology.links.0.kind", "optical"),
        ]:
            self.assertEqual(self.facts(content, "mon fichier é.json"), self.facts(PAIR))

    def test_a_folders_other_files_are_passed_over_however_they_are_saved(self):
        self.write("pair.json", json.dumps(PAIR, sort_keys=True))
        self.write("table.json", {"rules": [{}] * 200, "format": "tutti-tuning", "version": 1})
        self.write("machine.json", json.dumps(PAIR["topology"]).encode("utf-16"))
        self.assertEqual([row["name"] for row in self.synth_json("verify", ".")], ["pair"])

    def test_escapes_spell_any_name(self):
        name = 'é€\U0001f3bb"\\/'
        self.assertEqual(self.facts(json.dumps(changed("name", name)))["name"], name)

    def test_bad_input_names_the_file_the_place_and_the_cause(self):
        limit = {"links": [["gpu0", "gpu0"]], "gb_per_s": 1}
        for path, value, phrase in [
            ("version", 3, "'version' is 3, which is newer"),
            ("topology.version", 7, "topology: 'version' is 7"),
            ("format", "tutti-topology", 'a "tutti-algorithm" is needed'),
            ("collective", "alreduce", "did you mean 'allreduce'"),
            ("chunks", 0, "'chunks' is 0"),
            ("chunks", 10**7, "to 1000000"),
            ("chunks", "2", "'chunks' must be a whole number, not \"2\""),
            ("root", 2, "root 2 is out of range"),
            ("steps", ABSENT, "'steps' is missing"),
            ("steps", {}, "expected an array"),
            ("steps.1.rounds", 0, "steps[1]: line"),
            ("steps.1.rounds", ABSENT, "steps[1]: 'rounds' is missing"),
            ("steps.1.copy.0", [0, 1], "a send needs a chunk, a source and a destination"),
            ("steps.1.copy.0", [0, 0, 5], "unknown node 5"),
            ("steps.1.copy.0", [0, 0, 1.0], "expected a whole number, but found '1.0"),
            ("steps.1.copy.0", [10**30, 0, 1], "too large"),
            ("topology.nodes.1.name", "gpu0", "nodes[1]: two nodes are named 'gpu0'"),
            (
                "topology.nodes.1.name",
                "é" * 512 + "x",
                "nodes[1]: more than the limit of 1024 bytes",
            ),
            ("topology.nodes.1.kind", "swich", "did you mean 'switch'"),
            ("topology.nodes.1.owner", 2, "owner 2 is out of range"),
            ("topology.nodes", [{"name": str(i)} for i in range(131073)], "limit of 131072 ranks"),
            ("topology.links.0.between.1", "gpu9", "topology: links[0]: unknown node 'gpu9'"),
            ("topology.links.0.between.1", "gpu0", "joins 'gpu0' to itself"),
            ("topology.links.0.gb_per_s", 0, "links[0]: 'gb_per_s' is 0"),
            ("topology.links.0.gb_per_s", -25, "must be above zero"),
            ("topology.links.0.latency_us", -1, "'latency_us' is -1"),
            ("topology.limits", [limit], "limits[0]: links[0]: there is no link"),
        ]:
            with self.subTest(phrase):
                name = self.write("bad.json", changed(path, value))
                self.assert_refused(["verify", name], "bad.json: ", phrase)

    def test_malformed_json_names_the_line(self):
        for content, phrase in [
            ("", "the file is empty"),
            ('{\n "a": 1,\n}', "line 3, column 1: expected a key"),
            ('{\n "a": [1,\n  tru]}', "line 3, column 3: expected a value, but found 'tru"),
            ('{"a": 1, "a": 2}', "duplicate"),
            ('{"a": ' + "[" * 100000, "nested deeper than the limit of 64"),
            ('{"a": [' + "null," * 6000000 + "0]}", "limit of 6000000 keys and values"),
            ('{"a": [' + "null," * 1000000 + "0]}" + " " * 2**27, "limit of 1000000 keys"),
            (b'{"a": "\xe9"}', "line 1, column 7: this string is not UTF-8"),
            ('{"a": "\\ud83c"}', "invalid escape"),
            ('{"a": 1e999}', "too large"),
            ('{"a": 01}', "expected a value"),
            ('{"a": NaN}', "expected a value"),
            (json.dumps(PAIR)[:-1] + " 5}", "expected ',' or '}'"),
            (json.dumps(PAIR) + "x", "expected the end of the file"),
        ]:
            with self.subTest(phrase):
                self.assert_refused(["verify", self.write("bad.json", content)], phrase)

    def test_every_truncation_is_refused(self):
        text = json.dumps(PAIR)
        names = [self.write(f"{end}.json", text[:end]) for end in range(len(text))]
        results = self.synth_json("verify", *names, code=2)
        self.assertEqual([result["verdict"] for result in results], ["unreadable"] * len(text))

    def test_a_broken_rule_exits_1_and_the_other_files_are_still_checked(self):
        self.write("a.json", changed("steps.1", {"rounds": 1, "reduce": [[0, 0, 1]]}))
        self.write("b.json", PAIR)
        self.write("machine.json", PAIR["topology"])
        bad, good = self.synth_json("verify", ".", code=1)
        self.assertEqual((bad["verdict"], good["verdict"]), ("invalid", "valid"))
        self.assertIn("step 1, reduce [0, 0, 1]: the contribution of rank 1", bad["error"])

    def test_capacity_is_exact_and_counts_limits(self):
        wiring = topology([("a", "b", 35.4)], unit_gb_per_s=11.8)
        steps = [{"rounds": 1, "copy": [[chunk, 0, 1] for chunk in range(3)]}]
        three = {**PAIR, "collective": "broadcast", "chunks": 3, "topology": wiring, "steps": steps}
        self.assertEqual(self.facts(three)["pipelined"], "1/3")
        wiring["limits"] = [{"name": "bus", "links": [["a", "b"]] * 2, "gb_per_s": 35.399999}]
        words = ["verify", self.write("a.json", three)]
        self.assert_refused(words, "limit 'bus' is over capacity: it carries 3 chunks", code=1)

    def test_names_cannot_drive_the_terminal(self):
        name = self.write("a.json", changed("name", "\x1b[2J"))
        self.assertNotIn("\x1b", self.synth("verify", name).stdout)


if __name__ == "__main__":
    unittest.main()
