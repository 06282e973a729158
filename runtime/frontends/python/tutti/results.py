"""What the functions of synthesis.py return. docs/concepts.md explains the terms."""

import json
import os
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from pathlib import Path
from typing import Any, Literal, NamedTuple

Json = dict[str, Any]


class Send(NamedTuple):
    chunk: int
    route: tuple[int, ...]  # The nodes that it visits, as positions in the topology's "nodes".
    reduces: bool


class Step(NamedTuple):
    rounds: int
    sends: tuple[Send, ...]


@dataclass(frozen=True)
class Algorithm:
    """A verified algorithm. The costs are in rounds per chunk."""

    name: str
    collective: str
    root: int
    ranks: int
    chunks: int
    steps: int
    rounds: int
    stepwise: Fraction
    pipelined: Fraction
    bound: Fraction | None  # No algorithm has a lower pipelined cost.
    report: Json = field(repr=False, compare=False)  # All that `synth --json` said of it.
    text: str = field(repr=False)  # The algorithm file.

    @classmethod
    def from_report(cls, report: Json, text: str) -> "Algorithm":
        plain = ("name", "collective", "root", "ranks", "chunks", "steps", "rounds")
        return cls(
            **{key: report[key] for key in plain},
            stepwise=Fraction(report["stepwise"]),
            pipelined=Fraction(report["pipelined"]),
            bound=Fraction(report["bound"]) if "bound" in report else None,
            report={key: value for key, value in report.items() if key != "file"},
            text=text,
        )

    def document(self) -> Json:
        """A new copy of the file's contents, which may be changed and passed to verify."""
        return dict(json.loads(self.text))

    def _expanded(self) -> Json:
        from tutti import _synth  # It imports this module.

        document = self.document()
        if "symmetry" not in document:
            return document
        with _synth.scratch() as folder:
            _synth.run("export", [self], to="expanded", output=folder / "expanded.json")
            return dict(json.loads((folder / "expanded.json").read_bytes()))

    @cached_property
    def schedule(self) -> tuple[Step, ...]:
        """Every send, though the file of a symmetric algorithm lists only some."""
        return tuple(
            Step(
                step["rounds"],
                tuple(
                    Send(chunk, tuple(route), kind == "reduce")
                    for kind in ("copy", "reduce")
                    for chunk, *route in step.get(kind, ())
                ),
            )
            for step in self._expanded()["steps"]
        )

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_text(self.text, encoding="utf-8")


@dataclass(frozen=True)
class Solution:
    """Either an algorithm or a reason. "infeasible" is proved, and "unknown" proves nothing."""

    verdict: Literal["found", "infeasible", "unknown"]
    algorithm: Algorithm | None
    reason: str | None

    def __bool__(self) -> bool:
        return self.algorithm is not None


@dataclass(frozen=True)
class Verification:
    valid: bool
    error: str | None

    def __bool__(self) -> bool:
        return self.valid


@dataclass(frozen=True)
class Prediction:
    name: str
    time_us: float


@dataclass(frozen=True)
class Comparison:
    """The predicted times at one message size."""

    bytes: int
    bound_us: float
    best_given: Prediction | None
    best_ring: Prediction | None
    best_classic: Prediction | None
    speedup: float | None  # Of the best given algorithm over the best classic.
    algorithms: tuple[Prediction, ...]
    report: Json = field(repr=False, compare=False)  # All that `synth --json` said of it.

    @classmethod
    def from_report(cls, report: Json) -> "Comparison":
        given, ring, classic = (
            Prediction(best["name"], best["time_us"]) if (best := report[key]) else None
            for key in ("best_file", "best_ring", "best_classic")
        )
        every = tuple(Prediction(each["name"], each["time_us"]) for each in report["algorithms"])
        bound_us, speedup = report["bound_us"], report.get("speedup")
        return cls(report["bytes"], bound_us, given, ring, classic, speedup, every, report)
