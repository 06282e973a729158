"""The commands of `synth` as functions. Their options are its flags, which `--help` explains.

A topology is a preset such as "dgx1", a generator such as "torus:4x4", a file, a document in the
topology format, or an algorithm, which stands for its own. A size is in bytes, or text like "64M".
"""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypedDict

from tutti import _synth
from tutti._synth import Source
from tutti.errors import AlgorithmError, ArgumentError
from tutti.results import Algorithm, Comparison, Json, Solution, Verification

if TYPE_CHECKING:
    from typing import Unpack

Collective = Literal[
    "broadcast",
    "reduce",
    "allreduce",
    "allgather",
    "gather",
    "scatter",
    "reducescatter",
    "alltoall",
]
# Or "alltoallv" with a matrix, or the file or document of a custom collective.
AnyCollective = Collective | Source


class Options(TypedDict, total=False):
    """What reshapes the topology or changes predicted times, and what every search takes."""

    hosts: int | str
    machine: str | Sequence[str]
    network: str
    oversubscribe: float
    nics: str | Sequence[str]
    ranks: str | Sequence[int]
    without: str | Sequence[str]
    assume: Mapping[str, float]
    nvlink: Literal["switch", "bridge", "none"]
    no_p2p: bool
    no_gpudirect: bool
    host_memory: bool
    aggregators: str | Sequence[str]
    mode: Literal["pipelined", "stepwise"]
    latency_us: float
    root: int
    timeout: float


class SearchOptions(Options, total=False):
    engine: str
    jobs: int
    seed: int
    invariant: bool


def _written(reports: Iterable[Json]) -> list[Algorithm]:
    return [
        Algorithm.from_report(report, Path(report["file"]).read_text(encoding="utf-8"))
        for report in reports
        if report["verdict"] == "found"
    ]


def solve(
    topology: Source,
    collective: AnyCollective,
    *,
    matrix: str | os.PathLike[str] | None = None,
    symmetric: bool = False,
    goal: Literal["latency", "bandwidth"] | None = None,
    size: int | str | None = None,
    chunks: int | None = None,
    steps: int | None = None,
    rounds: int | None = None,
    **options: Unpack[SearchOptions],
) -> Solution:
    """The best algorithm for a goal or a size, or any with those chunks, steps and rounds."""
    wanted = {"goal": goal, "size": size, "chunks": chunks, "steps": steps, "rounds": rounds}
    forms = {"matrix": matrix, "symmetric": symmetric}
    with _synth.scratch() as folder:
        output = folder / "algorithm.json"
        sources = [topology, collective]
        *_, report = _synth.run("solve", sources, output=output, **wanted, **forms, **options)
        found = _written([report])
    return Solution(report["verdict"], found[0] if found else None, report.get("reason"))


def pareto(
    topology: Source,
    collective: AnyCollective,
    *,
    matrix: str | os.PathLike[str] | None = None,
    max_chunks: int | None = None,
    max_steps: int | None = None,
    effort: float | None = None,
    **options: Unpack[SearchOptions],
) -> list[Algorithm]:
    """The algorithms that no other beats in both steps and cost. Each report says "proved"."""
    limits = {"max_chunks": max_chunks, "max_steps": max_steps, "effort": effort}
    with _synth.scratch() as folder:
        sources = [topology, collective]
        reports = _synth.run("pareto", sources, output=folder, matrix=matrix, **limits, **options)
        return _written(reports)


def build(
    topology: Source,
    folder: str | os.PathLike[str],
    *,
    collectives: Sequence[Collective] | None = None,
    groups: str | Sequence[str] | None = None,
    workload: str | os.PathLike[str] | None = None,
    max_chunks: int | None = None,
    **options: Unpack[SearchOptions],
) -> list[Algorithm]:
    """Fills a folder for TUTTI_ALGORITHMS with every algorithm that is the fastest at some size."""
    wanted = {"collectives": collectives, "groups": groups, "max_chunks": max_chunks}
    wanted["workload"] = None if workload is None else os.fspath(workload)
    return _written(_synth.run("build", [topology], output=os.fspath(folder), **wanted, **options))


def verify(algorithm: Source) -> Verification:
    """Checks the sends and the claims of an algorithm, or of all those in a folder."""
    errors = [each["error"] for each in _synth.run("verify", [algorithm]) if "error" in each]
    return Verification(not errors, "\n".join(errors) or None)


def load(algorithm: str | os.PathLike[str] | Mapping[str, object]) -> Algorithm:
    """Reads a file or a document, and raises AlgorithmError unless it passes verification."""
    if not isinstance(algorithm, Mapping) and os.path.isdir(algorithm):
        raise ArgumentError(f"{os.fspath(algorithm)} is a folder, and not one algorithm")
    (report,) = _synth.run("verify", [algorithm])
    if report["verdict"] != "valid":
        raise AlgorithmError(report["error"])
    return Algorithm.from_report(report, _synth.text_of(algorithm))


def compare(
    topology: Source,
    collective: Collective,
    *algorithms: Source,
    size: int | str | None = None,
    min_bytes: int | str | None = None,
    max_bytes: int | str | None = None,
    step_factor: int | None = None,
    **options: Unpack[Options],
) -> list[Comparison]:
    """For each message size, predicts the times of these algorithms, the classics and the bound."""
    sizes = {"min_bytes": min_bytes, "max_bytes": max_bytes, "step_factor": step_factor}
    sources = [topology, collective, *algorithms]
    reports = _synth.run("compare", sources, size=size, **sizes, **options)
    return [Comparison.from_report(report) for report in reports]
