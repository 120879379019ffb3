"""The time and memory of every command and of its Python function, on small and large inputs."""

from __future__ import annotations

import json
import random
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from pathlib import Path
from string import ascii_lowercase

from benchmarks.common import OUT, Usage, markdown_table, measured
from kcgraph.graphs.edge_list import read_edges

FOLDER = OUT / "speed"
KCGRAPH = [sys.executable, "-m", "kcgraph"]
SEED = 9100
QUICK_SECONDS = 6
"""Work that is quicker than this is run three times, and the median is given."""
CALL = """
import time, kcgraph
function = kcgraph.{name}
start = time.perf_counter()
function(*{inputs!r}, **{options!r})
print(time.perf_counter() - start)
"""


@dataclass(frozen=True)
class Work:
    """One command, whose flags are its function's keywords."""

    label: str
    name: str
    inputs: list[Path]
    options: dict[str, object] = field(default_factory=dict)
    truth: Path | None = None
    has_peer: bool = False

    def command(self) -> list[object]:
        flags = [[f"--{key}"] + [value] * (value is not True) for key, value in self.options.items()]
        return [*KCGRAPH, self.name, *self.inputs, *(word for flag in flags for word in flag)]

    def call(self) -> list[object]:
        options = {
            key: str(value) if isinstance(value, Path) else value for key, value in self.options.items()
        }
        code = CALL.format(name=self.name, inputs=list(map(str, self.inputs)), options=options)
        return [sys.executable, "-c", code]


def course(kcs: int, students: int, answers: int, mechanism: str = "gated") -> Path:
    folder = FOLDER / f"{mechanism}-{kcs}-{students}-{answers}"
    growth = "sudden" if mechanism == "gated" else "gradual"
    settings = {
        "kcs": kcs,
        "students": students,
        "answers": answers,
        "mechanism": mechanism,
        "growth": growth,
    }
    if not (folder / "truth.csv").exists():
        measured(
            Work(
                "", "simulate", [], settings | {"order": "curriculum", "seed": SEED, "out": folder}
            ).command()
        )
    return folder


def item_texts(items: int) -> Path:
    """Items of 30 made-up words, from a common vocabulary and from their KC's own."""
    rng, path = random.Random(SEED), FOLDER / f"items-{items}.csv"
    words = ["".join(rng.choices(ascii_lowercase, k=7)) for _ in range(2000 + items)]
    zipf = list(accumulate(1 / rank for rank in range(1, 2001)))
    with path.open("w", encoding="utf-8") as file:
        file.write("item,kc,text\n")
        for item in range(items):
            own = words[2000 + item // 50 * 50 :][:50]
            text = rng.choices(words[:2000], cum_weights=zipf, k=24) + rng.choices(own, k=6)
            file.write(f"{item},k{item // 50},{' '.join(text)}\n")
    return path


def learning(data: Path | None) -> Iterator[Work]:
    sizes = {
        "1 million answers, 116 KCs, gated": (116, 2000, 500),
        "1 million answers, 116 KCs, weakest": (116, 2000, 500, "weakest"),
        "10 million answers, 116 KCs": (116, 20_000, 500),
        "4 million answers, 1,000 KCs": (1000, 1000, 4000),
    }
    for number, (label, size) in enumerate(sizes.items()):
        folder = course(*size)
        yield Work(
            label, "learn", [folder / "log.csv"], {"out": folder / "run"}, folder / "truth.csv", number < 2
        )
    if data:
        out: dict[str, object] = {"out": FOLDER / "run"}
        yield Work("junyi", "learn", [data / "junyi/log.csv.gz"], out | {"unordered": True}, has_peer=True)
        yield Work("junyi-ordered", "learn", [data / "junyi-ordered/log.parquet"], out)
        yield Work("one course of pkt", "learn", [data / "pkt/a/log.csv.gz"], out, has_peer=True)
        yield Work("assist09", "learn", [data / "assist09/train.csv.gz"], out, has_peer=True)


def others() -> Iterator[Work]:
    yield Work("", "demo", [], {"out": FOLDER / "demo"})
    for label, students in (("300,000 answers", 1000), ("3 million answers", 10_000)):
        folder = course(30, students, 300)
        log, run = folder / "log.csv", folder / "run"
        yield Work(label, "simulate", [], {"students": students, "out": FOLDER / "simulated"})
        yield Work(label, "check", [log])
        yield Work(label, "learn", [log], {"out": run}, folder / "truth.csv")
        yield Work(label, "audit", [log, folder / "truth.csv"])
        yield Work(label, "trace", [log], {"out": FOLDER / "trace"})
        yield Work(label, "discover", [log], {"out": FOLDER / "qmatrix.csv"})
        yield Work(f"{students:,} students", "diagnose", [run])
        yield Work(f"one of {students:,} students", "diagnose", [run], {"student": f"s{students - 1}"})
    for kcs, folder in ((116, course(116, 2000, 500)), (1000, course(1000, 1000, 4000))):
        yield Work(f"{kcs:,} KCs", "export", [folder / "run"], {"out": FOLDER / "graph.svg"})
        first, last = (f"k{number:0{len(str(kcs - 1))}d}" for number in (0, kcs - 1))
        yield Work(f"{kcs:,} KCs", "explain", [folder / "run", Path(first), Path(last)])
        (names := folder / "kcs.txt").write_text(
            "\n".join(read_edges(folder / "truth.csv").kcs), encoding="utf-8"
        )
        yield Work(
            f"{kcs:,} KCs",
            "draft",
            [names],
            {"llm": f"mock:{folder / 'truth.csv'}", "out": folder / "draft.csv"},
        )
        yield Work(f"{kcs:,} KCs", "compare", [folder / "run", folder / "truth.csv"])
    for items in (5000, 50_000):
        yield Work(f"{items:,} items", "name", [item_texts(items)], {"out": FOLDER / "names.csv"})


def typical(command: list[object]) -> Usage:
    runs = [measured(command)]
    if runs[0].seconds < QUICK_SECONDS:
        runs += [measured(command), measured(command)]
    return sorted(runs, key=lambda usage: usage.seconds)[len(runs) // 2]


def f1(found: Path, truth: Path, *flags: str) -> str:
    return f"{json.loads(measured([*KCGRAPH, 'compare', found, truth, '--json', *flags]).output)['f1']:.2f}"


def row(work: Work) -> list[object]:
    usage, call = typical(work.command()), typical(work.call())
    score = f1(Path(str(work.options["out"])), work.truth, "--status", "supported") if work.truth else None
    beside = None
    if work.has_peer:
        peer = typical([sys.executable, "-m", "benchmarks.peers", work.inputs[0], FOLDER / "peer.csv"])
        beside = f"{usage.seconds / peer.seconds:.1f} times its {peer.seconds:.2f} s"
        beside += f", at F1 {f1(FOLDER / 'peer.csv', work.truth)}" if work.truth else ""
    seconds = (f"{value:.2f}" for value in (usage.seconds, float(call.output)))
    return [f"`{work.name}`", work.label, *seconds, f"{usage.megabytes:,}", score, beside]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, help="the benchmark data folder; without it, simulations only")
    parser.add_argument("--only", nargs="+", metavar="COMMAND", help="time these commands alone")
    args = parser.parse_args()
    usage = typical([*KCGRAPH, "--help"])
    rows: list[list[object]] = [["`--help`", "", f"{usage.seconds:.2f}", None, usage.megabytes, None, None]]
    for work in (*learning(args.data), *others()):
        if args.only and work.name not in args.only:
            continue
        rows.append(row(work))
        print(*rows[-1], file=sys.stderr, flush=True)
    header = ["Command", "Input", "Seconds", "Python call, seconds", "Peak MB", "F1", "Against pyAgrum"]
    print(markdown_table(header, rows))


if __name__ == "__main__":
    main()
