"""The ways in which people and programs save a traffic matrix."""

import unittest

from commands import CommandTest

CELLS = {(0, 1): 1024, (0, 2): 2_500_000, (1, 0): 7, (2, 0): 1_000_000, (2, 2): 65536}
PLAIN = "0,1024,2500000\n7,0,0\n1000000,0,65536\n"
FORMS = {
    "plain": PLAIN,
    "Excel's UTF-8": ("\ufeff" + PLAIN.replace("\n", "\r\n")).encode(),
    "Excel's Unicode text": PLAIN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
    "empty cells": ",1024,2500000\n7,,\n1000000,,65536",
    "dashes": "x, 1024, 2500000\n7, -, \u2013\n1000000, -, 65536",
    "header": "a,b,c\n" + PLAIN,
    "labels": "a,0,1024,2500000\nb,7,0,0\nc,1000000,0,65536\n",
    "pandas": ",0,1,2\n0,0.0,1024.0,2500000.0\n1,7.0,,\n2,1000000.0,0.0,65536.0\n",
    "pandas without an index": "0,1,2\n" + PLAIN,
    "pandas without a header": "0,0,1024,2500000\n1,7,0,0\n2,1000000,0,65536\n",
    "printed": "    0    1    2\n0   0 1024 2500000\n1   7    0    0\n2 1000000 0 65536\n",
    "R": '"V1" "V2" "V3"\n"1" NA 1024 2500000\n"2" 7 NA 0\n"3" 1e+06 0 65536\n',
    "NumPy": "# bytes\n0.0e+00 1.024e+03 2.5e+06\n7.0e+00 0.0e+00 0.0e+00\n1e6 0 6.5536e+04\n",
    "English": 'to,1,2,3\n1,0,"1,024","2,500,000"\n2,7,0,0\n3,"1,000,000",0,"65,536"\n',
    "German": "sep=;\n0;1.024;2.500.000\n7,00;0;0\n1,00E+06;0;65.536\n",
    "French": "0;1\u202f024;2\u00a0500\u00a0000\n7;0;0\n1 000 000;0;65 536\n",
    "Swiss and Indian": "0\t1'024\t25,00,000\n7\t0\t0\n1\u2019000\u2019000\t0\t65_536\n",
    "units": "0,1K,2500000 B\n7b,0,0\n1000000,0,64 KiB\n",
    "a sheet": "Traffic, step 12,,,,\n,,,,\n,,a,b,c\n,a,0,1024,2500000\n,b,7,0,0\n,,,,\n"
    ",c,1000000,0,65536\n,,,,\nMeasured on Monday\n",
    "notes": ",a,b,c,remark\na,0,1024,2500000,busy\nb,7,0,0,\nc,1000000,0,65536,\n",
    "margins": ",,,\n0,1024,2500000,\n7,0,0,\n1000000,0,65536,\n,,,\n",
    "a pivot table": "Row Labels,gpu2,gpu0,gpu1,Grand Total\ngpu1,,7,,7\n"
    "gpu0,2500000,,1024,2501024\ngpu2,65536,1000000,,1065536\nGrand Total,1,2,3,4\n",
}


class Matrix(CommandTest):
    def words(self, content, ranks=3):
        return ["solve", f"full:{ranks}", "alltoallv", "--matrix", self.write("m.csv", content)]

    def cells(self, content, ranks=3):
        self.synth(*self.words(content, ranks), "--goal", "latency", "-o", "a.json")
        blocks = self.read("a.json")["collective"]["blocks"]
        return {(block["from"], block["to"]): block["bytes"] for block in blocks}

    def test_every_form_gives_the_same_bytes(self):
        for name, content in FORMS.items():
            with self.subTest(name):
                self.assertEqual(self.cells(content), CELLS)

    def test_ranks_that_send_or_receive_nothing_keep_their_places(self):
        for content in (
            ",,\n,,5\n,,\n",
            ",a,b,c\na,,,\nb,,,5\nc,,,\n",
            "a,b,c\n,,\n,,5\n,,\n",
            ",0,1,2\n0,,,\n1,,,5\n2,,,\n",
            "a,,,\nb,,,5\nc,,,\n",
            "0,1,2\n,,\n,,5\n,,\n",
        ):
            with self.subTest(content):
                self.assertEqual(self.cells(content), {(1, 2): 5})

    def test_traffic_that_counts_up_is_no_header(self):
        self.assertEqual(self.cells("0,1\n1,0\n", 2), {(0, 1): 1, (1, 0): 1})
        self.assertEqual(len(self.cells("1,2,3\n2,5,6\n3,8,9\n")), 9)

    def test_what_is_wrong_or_ambiguous_is_refused_with_its_place(self):
        for content, *phrases in [
            ("0,1.024,3\n7,0,0\n1,0,0\n", "line 1, column 2", "'1.024' is ambiguous"),
            ("0;1,024;3\n7;0;0\n1;0;0\n", "'1,024' is ambiguous"),
            ("0;1.000.000;3\n7;0;0\n1;2,000,000;0\n", "line 3, column 2", "opposite ways"),
            ("0,1,3\n7,0,0.5\n1,0,0\n", "line 2, column 3", "not a whole number"),
            ("0,1,3\n7,0,-2\n1,0,0\n", "line 2, column 3", "from 0 to"),
            ("0,1,3\n7,0,1e13\n1,0,0\n", "from 0 to 1099511627776"),
            ("0,1,3\n7,0,#REF!\n1,0,0\n", "line 2, column 3", "'#REF!' is not a number"),
            ("0,1,3\nseven,0,0\n1,0,0\n", "line 2, column 1", "'seven' is not a number"),
            (",a,b,c\na,0,1,3\nc,1,0,0\n", "'b' has no row"),
            ("0,1,024,3\n7,0,0\n1,0,0\n", "line 2 has 3 cells", "quotation marks"),
            ("0,1,3\n7,0,0\n1,0", "line 3 has 2 cells"),
            ("0,1,3\n7,0,0\n", "2 rows and 3 columns"),
            (",0,1\n0,0,5\n1,6,0\n", "for 2 ranks, and there are 3"),
            (",a,b,c\nb,1,1,1\na,1,1,1\nc,1,1,1\n", "'b' is row 1 but column 2"),
            ("from,to,bytes\n0,1,5\n1,2,5\n2,0,5\n", "lists pairs of ranks"),
            ('0,1,3\n7,"0,0\n1,0,0\n', "never closed"),
            ("0,0,0\n0,0,0\n0,0,0\n", "nothing to send"),
            ("", "no row of numbers"),
            (b"PK\x03\x04\x14\x00\x06\x00", "save the sheet as CSV"),
        ]:
            with self.subTest(content):
                self.assert_refused(self.words(content), "m.csv", *phrases)


if __name__ == "__main__":
    unittest.main()
