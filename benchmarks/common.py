"""What the benchmarks share."""

from collections.abc import Iterable, Sequence
from pathlib import Path

OUT = Path(__file__).parent / "out"


def markdown_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """A table for the docs. Floats get three decimals, and None a dash."""

    def cell(value: object) -> str:
        if value is None:
            return "-"
        return f"{value:.3f}" if isinstance(value, float) else str(value)

    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(cell, line)) + " |" for line in lines)
