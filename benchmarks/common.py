"""What the benchmarks share."""

import os
import subprocess
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile

OUT = Path(__file__).parent / "out"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table for the docs. Floats get three decimals, and None a dash."""

    def cell(value: object) -> str:
        if value is None:
            return "-"
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(cell, line)) + " |" for line in lines)


@dataclass(frozen=True)
class Usage:
    """What a whole process took, and what it printed."""

    seconds: float
    cpu_seconds: float
    megabytes: int
    output: str


def measured(command: Sequence[object]) -> Usage:
    """Run a command. Needs Linux or macOS."""
    with TemporaryFile("w+", encoding="utf-8") as output, TemporaryFile("w+", encoding="utf-8") as errors:
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=output, stderr=errors)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if process.returncode:
            raise RuntimeError(f"{command} failed:\n{errors.read()}")
        megabytes = usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
        return Usage(seconds, usage.ru_utime + usage.ru_stime, megabytes, output.read())
