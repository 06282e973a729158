"""Runs the `synth` command, and reads its JSON."""

import contextlib
import json
import os
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from tutti.errors import ArgumentError, Error
from tutti.results import Algorithm, Json

# A name or a path as the command takes it, a document in a file's format, or an algorithm.
Source = str | os.PathLike[str] | Mapping[str, Any] | Algorithm

_BAD_USAGE = 2


def _program() -> str:
    """The package has its own only if the solvers were there when it was built."""
    found = shutil.which("synth", path=Path(__file__).parent) or shutil.which("synth")
    if found is None:
        raise Error(
            "this package was built without `synth`, and there is none on the PATH; install "
            "the solvers with tools/setup, and then the package again"
        )
    return found


def _flags(options: Mapping[str, object]) -> Iterator[str]:
    for name, value in options.items():
        flag = "--" + name.replace("_", "-")
        if value is True:
            yield flag
        elif value is None or value is False:
            continue
        elif isinstance(value, Mapping):
            yield from (f"{flag}={key}={figure}" for key, figure in value.items())
        elif isinstance(value, str) or not isinstance(value, Iterable):
            yield f"{flag}={value}"
        elif name in ("without", "machine"):
            yield from (f"{flag}={part}" for part in value)
        else:
            yield f"{flag}={','.join(map(str, value))}"


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="tutti-") as folder:
        yield Path(folder)


def _word(source: Source, file: Path) -> str:
    if isinstance(source, Algorithm):
        source.save(file)
    elif isinstance(source, Mapping):
        file.write_text(text_of(source), encoding="utf-8")
    else:
        return os.fspath(source)
    return str(file)


def text_of(algorithm: str | os.PathLike[str] | Mapping[str, Any]) -> str:
    if isinstance(algorithm, Mapping):
        return json.dumps(dict(algorithm))
    data = Path(algorithm).read_bytes()
    return data.decode(json.detect_encoding(data))


def run(command: str, sources: Iterable[Source], **options: object) -> list[Json]:
    """The command's reports. A verdict is an answer, and any other failure is an exception."""
    with scratch() as folder:
        words = [_word(each, folder / f"argument-{i}.json") for i, each in enumerate(sources, 1)]
        done = subprocess.run(
            [_program(), command, "--json", *_flags(options), "--", *words],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
        )
    lines = done.stdout.replace(f"{folder}/", "").split("\n")
    reports = [json.loads(line) for line in lines if line]
    for report in reports:
        if "exit" in report or report.get("verdict") == "unreadable":
            raise (ArgumentError if done.returncode == _BAD_USAGE else Error)(report["error"])
    if done.returncode not in range(4) or (done.returncode and not reports):
        raise Error(f"synth {command} ended with status {done.returncode}: {done.stderr.strip()}")
    return reports
