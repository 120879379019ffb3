"""Run one of the search's experiments: ``python -m benchmarks.paper EXPERIMENT``."""

import argparse
from pathlib import Path

from benchmarks.paper import answers, black_box, made_up
from kcgraph.errors import KcgraphError


def main() -> None:
    """Print the experiment's tables. Plots go to benchmarks/out/."""
    parser = argparse.ArgumentParser(prog="python -m benchmarks.paper", description=__doc__)
    parser.add_argument("experiment", choices=["black-box", "answers", "backends", "exact", "speed"])
    parser.add_argument("--data", type=Path, help="for black-box: the folder that holds neurips22/")
    parser.add_argument("--seeds", type=int, help="runs of the main methods (default 30; 5 for backends)")
    parser.add_argument("--llm", nargs="+", default=["mock"], metavar="SPEC", help="the backends to compare")
    parser.add_argument("--base-url", help="the server of the local:MODEL backends")
    args = parser.parse_args()
    if args.experiment == "black-box" and not (args.data and (args.data / "neurips22").is_dir()):
        parser.error("black-box needs --data, a folder that holds neurips22/")
    if args.seeds is not None and args.seeds < 1:
        parser.error("--seeds must be at least 1")
    experiments = {
        "black-box": lambda: black_box.run(args.data, args.seeds or 30),
        "answers": lambda: answers.run(args.seeds or 30),
        "backends": lambda: answers.compare_backends(args.llm, args.base_url, args.seeds or 5),
        "exact": lambda: made_up.exactness(args.seeds or 30),
        "speed": made_up.speed,
    }
    try:
        experiments[args.experiment]()
    except KcgraphError as error:
        parser.exit(1, f"{error}\n")


if __name__ == "__main__":
    main()
