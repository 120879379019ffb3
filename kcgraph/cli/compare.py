"""``kcgraph compare``"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from typing import get_args

from kcgraph.cli.output import show_json
from kcgraph.graphs.graph import Status


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("found", help="a run folder, or a file with the columns prerequisite and dependent")
    parser.add_argument("reference", help="the graph to score it against, in either form")
    parser.add_argument(
        "--status",
        action="append",
        choices=get_args(Status),
        default=[],
        help="score only edges of this status; may be repeated (default: all edges)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: Namespace) -> None:
    from kcgraph.api.compare import compare

    comparison = compare(args.found, args.reference, status=args.status)
    if args.json:
        show_json(asdict(comparison))
    else:
        print(comparison.summary())
