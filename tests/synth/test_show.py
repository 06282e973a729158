import html
import json
import re
import shutil
import sys
import unittest
from xml.etree import ElementTree

from commands import CommandTest, topology

SVG = "{http://www.w3.org/2000/svg}"
HOSTILE = ["</script><script>document.title='run'</script>", "<img src=x>&amp;'\"", "é\x01]]>"]


class ShowTest(CommandTest):
    def classic(self, source, collective, name, output="a.json"):
        self.synth("solve", source, collective, "--engine", name, "-o", output)
        return output

    def hostile(self):
        a, b, c = HOSTILE
        limits = [{"name": a, "links": [[a, b]], "gb_per_s": 25}]
        wiring = topology([(a, b, 25), (b, c, 25)], name=b, limits=limits)
        name = self.classic(self.write("wiring.txt", wiring), "allgather", "direct")
        return self.write(name, {**self.read(name), "name": a})

    def text(self, name):
        return (self.folder / name).read_text(encoding="utf-8")


class Files(ShowTest):
    def test_text_lists_the_sends(self):
        name = self.classic("switch:3", "allreduce", "direct")
        text = self.synth("show", name).stdout
        self.assertIn("step 0: 2 rounds, 6 sends", text)
        self.assertRegex(text, r"reduce gpu0 -> \w+ -> gpu1: 1\n")
        self.assertNotIn("step 0:", self.synth("show", name, "--step", 1).stdout)
        self.assert_refused(["show", name, "--step", 2], "has 2 steps")

    def test_a_folder_shows_its_frontier(self):
        for name in ("direct", "rings", "ring"):
            self.classic("dgx1", "allgather", name, f"{name}.json")
        self.classic("dgx1", "reduce", "tree", "tree.json")
        text = self.synth("show", ".", "--svg", "plots.svg", "--html", "page.html").stdout
        self.assertEqual(re.findall(r"(\S+) \*\n", text), ["direct", "rings", "tree"])
        picture = ElementTree.parse(self.folder / "plots.svg")
        curves = [title.text for title in picture.iterfind(f".//{SVG}polyline/{SVG}title")]
        self.assertEqual(curves, ["best classic", "best ring", "best file", "lower bound"] * 4)
        self.assertEqual(self.text("page.html").count("Pareto frontier"), 2)

    def test_the_cut_and_every_link_are_drawn(self):
        for source, links, cut in [("dgx1", 32, 4), ("torus:4x4", 64, 4), ("switch:1", 2, 0)]:
            picture = self.synth("show", self.classic(source, "allgather", "ring"), "--svg", "-")
            self.assertNotRegex(picture.stdout, r"[ '\",-](nan|inf)\b")
            paths = ElementTree.fromstring(picture.stdout).iter(SVG + "path")
            classes = [path.get("class") for path in paths]
            self.assertEqual(
                [name for name in classes if name in ("cut", "link")],
                ["cut"] * cut + ["link"] * links,
            )

    def test_long_names_keep_both_ends_and_steps_are_whole(self):
        names = [f"é{'ü' * 30}.example/gpu{rank}" for rank in range(5)]
        wiring = self.write("t.json", topology([(names[i - 1], names[i], 25) for i in range(5)]))
        self.synth("show", self.classic(wiring, "allreduce", "ring"), "--svg", "a.svg")
        picture = ElementTree.parse(self.folder / "a.svg")
        labels = [text.text for text in picture.iterfind(f".//{SVG}g[@class='node']/{SVG}text")]
        self.assertCountEqual(labels[1::2], [f"éüü…ple/gpu{rank}" for rank in range(5)])

        self.synth("show", self.classic("full:5", "allgather", "ring"), "--svg", "a.svg")
        ticks = ElementTree.parse(self.folder / "a.svg").find(f".//{SVG}g[@font-size='11']")
        steps = [tick.text for tick in ticks if tick.get("text-anchor") == "middle"]
        self.assertEqual(steps, ["1", "2", "3", "4"])

    def test_names_stay_text_and_the_page_stands_alone(self):
        self.synth("show", self.hostile(), "--svg", "a.svg", "--html", "a.html")
        texts = "".join(ElementTree.parse(self.folder / "a.svg").getroot().itertext())
        self.assertIn(HOSTILE[0], texts)
        page = self.text("a.html")
        self.assertEqual(page.count("<script"), 2)
        self.assertNotRegex(page, r"<img|<link|@import|href=")
        embedded = json.loads(page.split("application/json'>")[1].split("</script>")[0])
        self.assertEqual([node["name"] for node in embedded["topology"]["nodes"]], HOSTILE)


class Browser(ShowTest):
    def render(self, page, step):
        """The page's DOM once the slider has been moved there."""
        move = (
            "<script>const slider = document.getElementById('step');"
            f"slider.value = {step}; slider.dispatchEvent(new Event('input'));</script>"
        )
        self.write("moved.html", self.text(page) + move)
        offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
        words = ["--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir=profile", *offline]
        address = (self.folder / "moved.html").as_uri()
        return self.execute("chromium", *words, "--dump-dom", address).stdout

    def test_the_slider_shows_which_chunks_cross_which_links(self):
        self.synth("show", self.hostile(), "--html", "a.html")
        dom = self.render("a.html", 1)
        self.assertEqual(html.unescape(re.search("<title>(.*?)</title>", dom)[1]), HOSTILE[0])
        self.assertIn(">step 1: 1 round<", dom)
        table = dom.split('id="crossings"')[1].split("</table>")[0]
        cells = [html.unescape(cell) for cell in re.findall("<td>(.*?)</td>", table)]
        a, b, c = HOSTILE
        self.assertEqual(cells[::3], [f"{b} → {a}", f"{b} → {c}"])
        self.assertEqual(cells[2::3], ["2", "0"])
        self.assertEqual(dom.count('opacity="1"'), 2)


if __name__ == "__main__":
    if "Browser" in sys.argv and not shutil.which("chromium"):
        sys.exit(77)
    unittest.main()
