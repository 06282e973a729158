"""Lists of blocks for tests, and a checker of their algorithms that shares nothing with Tutti's.
It follows docs/formats.md, in exact fractions."""

import collections
import itertools
import math
from fractions import Fraction


class BrokenRuleError(Exception):
    pass


def require(condition, rule):
    if not condition:
        raise BrokenRuleError(rule)


def collective(*blocks, **extra):
    """A collective's document from (bytes, from, to) or (bytes, from, to, through)."""
    keys = ("bytes", "from", "to", "through")
    blocks = [dict(zip(keys, block, strict=False)) for block in blocks]
    return {"format": "tutti-collective", "version": 1, "blocks": blocks, **extra}


def named(name, ranks, root=0, size=1000):
    """A named collective as a list, with the same numbers for its blocks."""
    each = range(ranks)
    ends = {
        "broadcast": [(root, "all")],
        "reduce": [("all", root)],
        "allreduce": [("all", "all")],
        "allgather": [(rank, "all") for rank in each],
        "gather": [(rank, root) for rank in each],
        "scatter": [(root, rank) for rank in each],
        "reducescatter": [("all", rank) for rank in each],
        "alltoall": itertools.product(each, each),
    }
    return collective(*((size, *pair) for pair in ends[name]))


def ranks_of(value, count):
    return set(range(count) if value == "all" else [value] if isinstance(value, int) else value)


def cut(document):
    """For each chunk id: its block, and its size in chunks of the largest block."""
    blocks, chunks = document["collective"]["blocks"], document["chunks"]
    largest = max(block["bytes"] for block in blocks)
    parts = []
    for block in blocks:
        count = math.ceil(Fraction(block["bytes"] * chunks, largest))
        share, extra = divmod(block["bytes"] * chunks, count)
        parts += [(block, Fraction(share + (i < extra), largest)) for i in range(count)]
    return parts


def rates_of(wiring):
    """The chunks a round of each link and limit, and for each link what it counts towards."""
    places = {node["name"]: place for place, node in enumerate(wiring["nodes"])}
    unit = Fraction(str(wiring["unit_gb_per_s"]))
    rates, counts_towards = collections.Counter(), collections.defaultdict(list)
    for link in wiring["links"]:
        ends = tuple(places[name] for name in link.get("between") or (link["from"], link["to"]))
        for pair in {ends, ends[::-1]} if "between" in link else {ends}:
            rates[pair] += Fraction(str(link["gb_per_s"])) / unit
            counts_towards[pair] = [pair]
    for number, limit in enumerate(wiring.get("limits", [])):
        rates[number] = Fraction(str(limit["gb_per_s"])) / unit
        for a, b in limit["links"]:
            counts_towards[places[a], places[b]].append(number)
    return rates, counts_towards


def check_links(document, parts, kinds):
    rates, counts_towards = rates_of(document["topology"])
    totals = collections.Counter()
    for step in document["steps"]:
        loads = collections.Counter()
        for chunk, *path in step.get("copy", []) + step.get("reduce", []):
            require(0 <= chunk < len(parts), "no such chunk")
            require(len(set(path)) == len(path), "a node twice")
            require(all(kinds[node] in ("switch", "aggregator") for node in path[1:-1]), "passes")
            for pair in itertools.pairwise(path):
                require(pair in rates, "no such link")
                for resource in counts_towards[pair]:
                    loads[resource] += parts[chunk][1]
        require(all(load <= step["rounds"] * rates[key] for key, load in loads.items()), "capacity")
        totals.update(loads)
    return max((load / rates[key] for key, load in totals.items()), default=0) / document["chunks"]


def leaves(value):
    return [value] if isinstance(value, int) else [*leaves(value[0]), *leaves(value[1])]


def run_step(step, held, kinds):
    """A value is a rank's number, or a pair of values that were added."""
    arrivals = collections.defaultdict(list)
    for op in ("copy", "reduce"):
        for chunk, source, *_, destination in step.get(op, []):
            require((chunk, source) in held, "not held")
            able = ("rank", "aggregator", "relay")[: 3 if op == "copy" else 2]
            require(kinds[destination] in able, "cannot end there")
            arrivals[chunk, destination].append((op, held[chunk, source]))
    for key, arrived in arrivals.items():
        copies = any(op == "copy" for op, _ in arrived)
        require(not copies or len(arrived) == 1, "collision")
        operands = [value for _, value in arrived] + [held.get(key)] * (key in held and not copies)
        total, *others = sorted(operands, key=lambda value: min(leaves(value)))
        for other in others:
            total = (total, other)
        require(len(set(leaves(total))) == len(leaves(total)), "counted twice")
        held[key] = total


def check(document):
    """Raises BrokenRuleError, or returns the pipelined cost."""
    kinds = [node.get("kind", "rank") for node in document["topology"]["nodes"]]
    nodes = [place for place, kind in enumerate(kinds) if kind == "rank"]
    parts = cut(document)
    cost = check_links(document, parts, kinds)
    sets = [
        [ranks_of(block.get(key, "all"), len(nodes)) for key in ("from", "to", "through")]
        for block, _ in parts
    ]
    held = {(chunk, nodes[rank]): rank for chunk, ends in enumerate(sets) for rank in ends[0]}
    for step in document["steps"]:
        run_step(step, held, kinds)
    for chunk, node in held:
        require(node not in nodes or nodes.index(node) in set.union(*sets[chunk]), "not through")
    for chunk, (contributors, receivers, _) in enumerate(sets):
        results = {held.get((chunk, nodes[rank])) for rank in receivers}
        require(len(results) == 1 and None not in results, "missing, or in different orders")
        require(set(leaves(results.pop())) == contributors, "incomplete")
    return cost
