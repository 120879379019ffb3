"""Next-answer prediction on assist09: each tracer's whole command, beside pyBKT.

python -m benchmarks.tracing --data FOLDER [--models NAME ...] [--pybkt PYTHON]
"""

import argparse
import sys
from pathlib import Path

import polars as pl

from benchmarks.common import OUT, markdown_table, measured
from kcgraph.kt.metrics import auc, log_loss

FOLDER = OUT / "tracing"


def measure(name: str, command: list[str | Path]) -> list[object]:
    """Run a command that writes ``predictions.csv``, and give its row of the table."""
    usage = measured(command)
    correct, predicted = pl.read_csv(FOLDER / "predictions.csv")["correct", "predicted"].to_numpy().T
    return [name, auc(correct, predicted), log_loss(correct, predicted), f"{usage.seconds:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "--models", nargs="*", default=["history", "proficiency", "mastery", "bkt", "dkt", "kcdkt"]
    )
    parser.add_argument("--pybkt", help="the Python of an environment that has pyBKT")
    args = parser.parse_args()
    FOLDER.mkdir(parents=True, exist_ok=True)
    train, test = (args.data / "assist09" / f"{part}.csv.gz" for part in ("train", "test"))
    ours = [sys.executable, "-m", "kcgraph", "trace", train, "--test", test, "--out", FOLDER]
    rows = [measure(f"`{model}`", [*ours, "--model", model]) for model in args.models]
    if args.pybkt:
        peer = [args.pybkt, Path(__file__).with_name("tracing_pybkt.py"), train, test, FOLDER]
        rows += [measure("pyBKT", peer), measure("pyBKT with forgetting", [*peer, "forgets"])]
    print(markdown_table(["Model", "AUC", "Log loss", "Seconds"], rows))


if __name__ == "__main__":
    main()
