"""``kcgraph plan``"""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from kcgraph.cli.options import add_log_options, log_options
from kcgraph.kt.registry import MASTERED, THRESHOLD_HELP
from kcgraph.planning import GROUP_SIZE


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "log",
        nargs="+",
        metavar="LOG",
        help="the class's answers: a file for each quiz, a folder, or one log",
    )
    add("--map", metavar="FILE", help="which skills build on which: prerequisite,dependent rows, or a run")
    add("--out", required=True, metavar="DIR", help="folder for class.html, and its tables as CSV")
    add(
        "--group-size",
        type=int,
        default=GROUP_SIZE,
        metavar="N",
        help="most students in a group (default: %(default)s)",
    )
    add("--threshold", type=float, default=MASTERED, metavar="P", help=THRESHOLD_HELP)
    add_log_options(parser)


def run(args: Namespace) -> None:
    from kcgraph.api.plan import PAGE_FILE, plan

    result = plan(
        args.log,
        args.out,
        map=args.map,
        group_size=args.group_size,
        threshold=args.threshold,
        **log_options(args),
    )
    print(result.summary())
    print(
        f"Open {Path(args.out, PAGE_FILE)}. It names students, as do the tables beside it: keep them private."
    )
