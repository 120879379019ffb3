"""``kcgraph demo``"""

import shlex
from argparse import ArgumentParser, Namespace

from kcgraph.cli.options import show_progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        default="kcgraph-demo",
        metavar="DIR",
        help="the folder for the results (default: %(default)s)",
    )


def run(args: Namespace) -> None:
    from kcgraph.api.demo import demo

    result = demo(args.out, progress=show_progress)
    print(f"\n{result.summary()}")
    print(f"To see where the class is stuck, run: kcgraph diagnose {shlex.quote(args.out)}")
