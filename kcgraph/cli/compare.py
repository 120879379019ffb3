"""``kcgraph compare``"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from kcgraph.cli.options import add_status_option, show_json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("found", help="a run folder, or a map such as prerequisite,dependent rows")
    parser.add_argument("reference", help="the graph to score it against, in either form")
    add_status_option(parser)
    parser.add_argument("--json", action="store_true", help="print JSON")


def run(args: Namespace) -> None:
    from kcgraph.api.compare import compare

    comparison = compare(args.found, args.reference, status=args.status)
    if args.json:
        show_json(asdict(comparison))
    else:
        print(comparison.summary())
