"""Symmetric files, against their expansions as this file makes them from docs/formats.md."""

import copy
import itertools
import json
import os
import random
import unittest

from commands import BUILD, CommandTest

PERF = BUILD / "tools" / "tutti-perf"
SAME_BITS = BUILD / "tests" / "runtime" / "same-bits"
MACHINES = int(os.environ.get("TEST_MACHINES", "4"))
COLLECTIVES = ["allreduce", "allgather", "reducescatter", "alltoall"]


class Cluster:
    """Hosts whose GPUs each have a NIC and a relay. One host may have lost its last NIC."""

    def __init__(self, hosts, gpus, dead=None):
        self.hosts, self.gpus, self.dead = hosts, gpus, dead
        self.ranks = list(itertools.product(range(hosts), range(gpus)))
        self.keys = [(part, *rank) for part in ("gpu", "nic", "memory") for rank in self.ranks]
        self.keys += [("hub", host, 0) for host in range(hosts)] + [("net", 0, 0)]
        self.keys = [key for key in self.keys if key != ("nic", dead, gpus - 1)]
        self.number = {key: i for i, key in enumerate(self.keys)}

    def topology(self, draw):
        def name(key):
            return "h{1}/{0}{2}".format(*key)

        nodes, links = [], []
        for key in self.keys:
            part, host, gpu = key
            kind = {"gpu": "rank", "memory": "relay"}.get(part, "switch")
            nodes.append({"name": name(key), "kind": kind})
            if part == "memory":
                nodes[-1]["owner"] = host * self.gpus + gpu
            ends = {
                "gpu": [(("hub", host, 0), 100, "nvlink")],
                "memory": [(("hub", host, 0), 50, "memory")],
                "nic": [(("gpu", host, gpu), 50, "pcie"), (("net", 0, 0), 25, "net")],
            }
            for other, rate, kind in ends.get(part, []):
                slowed = rate / 2 if draw.random() < 0.05 else rate
                links.append(
                    {"between": [name(key), name(other)], "gb_per_s": slowed, "kind": kind}
                )
        limits = [
            {"links": [link["between"] for link in draw.sample(links, 3)], "gb_per_s": rate}
            for rate in draw.choices([20, 40, 60], k=draw.randint(0, 4))
        ]
        heading = {"format": "tutti-topology", "version": 1, "unit_gb_per_s": 25}
        return heading | {"nodes": nodes, "links": links, "limits": limits}

    def axis(self, by_hosts, by_gpus):
        def image(part, host, gpu):
            if part == "net" or (part, gpu) == ("nic", self.gpus - 1) and self.dead is not None:
                return part, host, gpu
            return (
                part,
                (host + by_hosts) % self.hosts,
                (gpu + by_gpus * (part != "hub")) % self.gpus,
            )

        return [[i, self.number[image(*key)], 1] for i, key in enumerate(self.keys)]

    def hops(self, draw, source, sink, owner):
        """Paths that take a chunk from one rank to another, some by way of the owner's relay."""
        a, b = self.ranks[source], self.ranks[sink]
        if a[0] != b[0]:
            paths = [[("gpu", *a), ("nic", *a), ("net", 0, 0), ("nic", *b), ("gpu", *b)]]
        elif draw.random() < 0.3:
            hub, relay = ("hub", a[0], 0), ("memory", *self.ranks[owner])
            paths = [[("gpu", *a), hub, relay], [relay, hub, ("gpu", *b)]]
        else:
            paths = [[("gpu", *a), ("hub", a[0], 0), ("gpu", *b)]]
        return [[self.number[key] for key in path] for path in paths]

    def tree(self, draw, root):
        """The parent of each other rank, parents first."""

        def can_send(a, b):
            a, b = self.ranks[a], self.ranks[b]
            return a[0] == b[0] or self.dead is None or self.gpus - 1 not in (a[1], b[1])

        parents, left = {root: None}, [rank for rank in range(len(self.ranks)) if rank != root]
        while left:
            parent, child = draw.choice(list(parents)), draw.choice(left)
            if can_send(parent, child):
                parents[child] = parent
                left.remove(child)
        return parents


class RailCluster(Cluster):
    """Its trees give a rank few peers, so that hundreds of ranks can connect on one machine."""

    def tree(self, draw, root):
        home, rail = self.ranks[root]
        parents = {}
        for host, gpu in self.ranks:
            rank, parent = (
                (home + h) % self.hosts * self.gpus + (rail + g) % self.gpus
                for h, g in [(host, gpu), (host if gpu else host & (host - 1), 0)]
            )
            parents[rank] = parent if host or gpu else None
        return parents


def add_sends(steps, first, paths, op, chunk):
    for step, path in enumerate(paths, first):
        steps.setdefault(step, {"rounds": 10**6})
        steps[step].setdefault(op if path is paths[-1] else "copy", []).append([chunk, *path])


def add_chunk(cluster, draw, steps, chunk, collective, root, sink):
    parents = cluster.tree(draw, root)
    depths = {root: 0}
    for rank in list(parents)[1:]:
        depths[rank] = depths[parents[rank]] + 1
    needed = set(parents) if sink is None else set()
    while sink is not None:
        needed.add(sink)
        sink = parents[sink]
    for rank in needed - {root}:
        if collective in ("allreduce", "reducescatter"):
            up = cluster.hops(draw, rank, parents[rank], rank)
            add_sends(steps, -2 * depths[rank] + 2 - len(up), up, "reduce", chunk)
        if collective != "reducescatter":
            down = cluster.hops(draw, parents[rank], rank, rank)
            add_sends(steps, 2 * depths[rank], down, "copy", chunk)


def elements_of(document):
    """Each element of the group as a permutation of the nodes, in the order of their numbers."""
    elements = [list(range(len(document["topology"]["nodes"])))]
    for runs in document["symmetry"]:
        shift = list(elements[0])
        for first, image, count in runs:
            shift[first : first + count] = range(image, image + count)
        powers = [elements[0]]
        while shift[powers[-1][0]] != 0:
            powers.append([shift[node] for node in powers[-1]])
        elements = [[power[node] for node in element] for element in elements for power in powers]
    return elements


def leaders_of(elements, ranks):
    return [rank for rank in range(ranks) if rank == min(element[rank] for element in elements)]


def symmetric_document(cluster, draw, collective, axes, chunks):
    document = {
        "format": "tutti-algorithm",
        "version": 2,
        "name": "drawn",
        "collective": collective,
        "topology": cluster.topology(draw),
        "symmetry": [cluster.axis(*axis) for axis in axes],
    }
    elements, ranks, steps = elements_of(document), len(cluster.ranks), {}
    sinks = range(ranks) if collective == "alltoall" else [None]
    roots = [None] if collective == "allreduce" else leaders_of(elements, ranks)
    for chunk, (root, sink, _) in enumerate(itertools.product(roots, sinks, range(chunks))):
        start = draw.randrange(ranks) if root is None else root
        add_chunk(cluster, draw, steps, chunk, collective, start, sink)
    document["chunks"] = chunks * (len(elements) if collective == "allreduce" else 1)
    return document | {"steps": [steps[step] for step in sorted(steps)]}


def expanded(document):
    """The ranks must be the first nodes."""
    elements, chunks = elements_of(document), document["chunks"]
    ranks = sum(node["kind"] == "rank" for node in document["topology"]["nodes"])
    leaders = leaders_of(elements, ranks)

    def image(chunk, number, element):
        if document["collective"] == "allreduce":
            return number * (chunks // len(elements)) + chunk
        block, index = divmod(chunk, chunks)
        if document["collective"] != "alltoall":
            return element[leaders[block]] * chunks + index
        return (element[leaders[block // ranks]] * ranks + element[block % ranks]) * chunks + index

    def images(sends):
        return sorted(
            [image(chunk, number, element), *(element[node] for node in path)]
            for chunk, *path in sends
            for number, element in enumerate(elements)
        )

    steps = [
        {key: value if key == "rounds" else images(value) for key, value in step.items()}
        for step in document["steps"]
    ]
    kept = {key: value for key, value in document.items() if key != "symmetry"}
    return kept | {"version": 1, "steps": steps}


def random_document(seed, most_hosts=4):
    draw = random.Random(seed)
    hosts, gpus = draw.randint(2, most_hosts), draw.randint(2, 3)
    axes = draw.choice([[(1, 0), (0, 1)], [(0, 1), (1, 0)], [(1, 0)], [(0, 1)], [(1, 1)]])
    dead = draw.randrange(hosts) if axes == [(1, 0)] else None
    collective = COLLECTIVES[seed % len(COLLECTIVES)]
    return symmetric_document(
        Cluster(hosts, gpus, dead), draw, collective, axes, draw.randint(1, 2)
    )


def mutated(document, draw):
    document = copy.deepcopy(document)
    step = draw.choice(document["steps"])
    sends = step[draw.choice([key for key in step if key != "rounds"])]
    axis, links = draw.choice(document["symmetry"]), document["topology"]["links"]
    a, b = draw.sample(axis, 2)
    match draw.randrange(8):
        case 0:
            sends.pop(draw.randrange(len(sends)))
        case 1:
            draw.choice(document["steps"]).setdefault("reduce", []).append(draw.choice(sends))
        case 2:
            a[1], b[1] = b[1], a[1]
        case 3:
            document["topology"]["limits"] = []
            links.pop(draw.randrange(len(links)))
        case 4:
            document["steps"].insert(0, document["steps"].pop())
        case _:
            step["rounds"] = draw.randint(1, 12)
    return document


class Symmetry(CommandTest):
    def verify_all(self, documents):
        names = [self.write(f"{i}.json", json.dumps(each)) for i, each in enumerate(documents)]
        return self.synth_json("verify", *names, code=None)

    def test_costs_are_those_of_the_expansion(self):
        documents = [random_document(seed) for seed in range(10 * MACHINES)]
        documents.append(
            symmetric_document(Cluster(20, 2), random.Random(1), "alltoall", [(1, 0)], 1)
        )
        for own, oracle in zip(
            self.verify_all(documents), self.verify_all(map(expanded, documents)), strict=True
        ):
            self.assertEqual(own["verdict"], "valid", own)
            self.assertEqual(own, oracle)

    def test_export_lists_every_image_in_version_1(self):
        for seed in range(2 * MACHINES):
            document = random_document(seed)
            self.synth("export", self.write("in.json", document), "--to", "expanded", "-o", "out")
            written = self.read("out")
            self.assertEqual((written["version"], written["topology"]["version"]), (1, 1))
            self.assertNotIn("symmetry", written)
            steps = [
                {key: value if key == "rounds" else sorted(value) for key, value in step.items()}
                for step in written["steps"]
            ]
            self.assertEqual(steps, expanded(document)["steps"])

    def test_a_mutated_file_is_refused_exactly_if_its_expansion_is(self):
        draw = random.Random(0)
        originals = [random_document(seed, 3) for seed in range(4 * MACHINES)]
        pairs = [(original, mutated(original, draw)) for original in originals for _ in range(12)]
        verdicts = [row["verdict"] for row in self.verify_all(document for _, document in pairs)]
        # Shifts that are no symmetry have no expansion.
        compared = [
            (document, verdict)
            for (original, document), verdict in zip(pairs, verdicts, strict=True)
            if verdict == "valid" or document["symmetry"] == original["symmetry"]
        ]
        oracles = self.verify_all(expanded(document) for document, _ in compared)
        own = [verdict for _, verdict in compared]
        self.assertEqual(own, [oracle["verdict"] for oracle in oracles])
        self.assertGreater(min(own.count("valid"), own.count("invalid")), len(pairs) // 10)

    def test_sums_must_agree_however_a_shift_orders_them(self):
        """Rank 0 adds three operands at once, and rank 1 in two steps. That is one order only while
        rank 0 is the lowest."""
        names = "abc"
        document = {
            "format": "tutti-algorithm",
            "version": 2,
            "collective": "allreduce",
            "chunks": 3,
            "topology": {
                "format": "tutti-topology",
                "version": 1,
                "nodes": [{"name": name, "kind": "rank"} for name in names],
                "links": [
                    {"between": pair, "gb_per_s": 1} for pair in itertools.combinations(names, 2)
                ],
            },
            "symmetry": [[[0, 1, 2], [2, 0, 1]]],
            "steps": [
                {"rounds": 9, "reduce": [[0, 1, 0], [0, 2, 0], [0, 0, 1]]},
                {"rounds": 9, "reduce": [[0, 2, 1]]},
                {"rounds": 9, "copy": [[0, 0, 2]]},
            ],
        }
        alone = document | {"chunks": 1, "symmetry": None}
        first, own, oracle = self.verify_all([alone, document, expanded(document)])
        self.assertEqual(first["verdict"], "valid")
        self.assertIn("in different orders", own["error"])
        self.assertIn("in different orders", oracle["error"])

    def test_bad_symmetries_name_their_cause(self):
        cluster, draw = Cluster(4, 2), random.Random(0)
        good = symmetric_document(cluster, draw, "allreduce", [(1, 0), (0, 1)], 1)
        hosts, gpus = good["symmetry"]
        for change, code, phrase in [
            ({"symmetry": [[[0, 1, 1]]]}, 1, "symmetry[0]: it takes two nodes to h0/gpu1"),
            ({"symmetry": [[[0, 8, 1], [8, 0, 1]]]}, 1, "another kind or role"),
            (
                {"symmetry": [[[0, 1, 1], [1, 0, 1]]]},
                1,
                "two different shifts take rank 2 to rank 2",
            ),
            ({"symmetry": [[[2, 3, 1], [3, 2, 1]]]}, 1, "back in its place after 1 shifts"),
            ({"symmetry": [hosts, [[0, 1, 1], [1, 0, 1]]]}, 1, "depends on which comes first"),
            ({"symmetry": [hosts, hosts]}, 1, "more shifts than there are ranks"),
            ({"symmetry": [hosts[:8], gpus]}, 1, "the symmetry takes the link from"),
            ({"symmetry": [[[0, 1, 99]]]}, 2, "symmetry[0][0]: unknown node"),
            ({"symmetry": [[[0, 1, 2], [1, 0, 1]]]}, 2, "node 1 is moved twice"),
            ({"symmetry": [[[0, 1]]]}, 2, "expected [from, to, count]"),
            ({"symmetry": [[]] * 21}, 2, "limit of 20 axes"),
            ({"chunks": 12}, 2, "a multiple of the symmetry's 8 shifts"),
            ({"collective": "broadcast"}, 2, "would move the root"),
            ({"summation_tree": list(range(8))}, 1, "follow no one summation tree"),
            ({"symetry": []}, 2, "did you mean 'symmetry'"),
            ({"version": 1}, 1, "missing the contribution"),
        ]:
            with self.subTest(phrase):
                self.assert_refused(
                    ["verify", self.write("a.json", good | change)], phrase, code=code
                )

    def test_a_file_too_large_to_expand_is_still_verified(self):
        ranks = 8192
        link = {"between": ["gpu{i}", "hub"], "gb_per_s": 25}
        document = {
            "format": "tutti-algorithm",
            "version": 2,
            "collective": "allgather",
            "chunks": 1,
            "topology": {
                "format": "tutti-topology",
                "version": 2,
                "nodes": [
                    {"repeat": ranks, "each": [{"name": "gpu{i}"}]},
                    {"name": "hub", "kind": "switch"},
                ],
                "links": [{"repeat": ranks, "each": [link]}],
            },
            "symmetry": [[[0, 1, ranks - 1], [ranks - 1, 0, 1]]],
            "steps": [{"rounds": ranks - 1, "copy": [[0, 0, ranks, to] for to in range(1, ranks)]}],
        }
        (facts,) = self.verify_all([document])
        self.assertEqual((facts["sends"], facts["pipelined"]), (ranks * (ranks - 1), "8191"))
        words = ["export", "0.json", "--to", "expanded", "-o", "out"]
        self.assert_refused(words, "MiB, past the limit of 512", "fewer ranks")
        self.assertIn("images under the symmetry", self.synth("show", "0.json").stdout)
        page = ["show", "0.json", "--html", "page.html"]
        self.assert_refused(page, "past the limit of 33554432", "fewer ranks")

    def test_files_run_with_checked_data(self):
        for seed in range(MACHINES):
            document = random_document(seed, 3)
            ranks = sum(node["kind"] == "rank" for node in document["topology"]["nodes"])
            words = [PERF, document["collective"], "--ranks", ranks, "-b", "96K", "-e", "96K"]
            path = self.write("run.json", document)
            (row,) = self.json_lines(*words, "-n", 1, "-w", 0, "--algorithm", path)
            self.assertEqual(
                (row["algorithm"], row["wrong"], row["in_place"]["wrong"]), ("drawn", 0, 0)
            )

    def test_all_ranks_get_the_same_bits(self):
        """TEST_RANKS=64 or 256 asks for a larger job."""
        ranks = int(os.environ.get("TEST_RANKS", "16"))
        cluster, draw = RailCluster(ranks // 4, 4), random.Random(0)
        document = symmetric_document(cluster, draw, "allreduce", [(1, 0), (0, 1)], 1)
        self.execute(SAME_BITS, ranks, self.write("run.json", document))


if __name__ == "__main__":
    unittest.main()
