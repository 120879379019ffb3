"""``kcgraph check``"""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from kcgraph.cli.options import add_log_options, log_options, show_json


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("log", nargs="+", metavar="LOG", help="students' answers: files or a folder")
    parser.add_argument(
        "--template", metavar="FILE", help="write a Q-matrix to fill in, with a row for each item"
    )
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    add_log_options(parser)


def run(args: Namespace) -> None:
    from kcgraph.api.check import check

    result = check(args.log, template=args.template, **log_options(args))
    if args.json:
        show_json(asdict(result))
        return
    print(result.summary())
    if args.template:
        print(
            f"\nWrote {args.template}. Put each item's KCs in its kc column, with ~~ between several, "
            f"and add --qmatrix {args.template} to the command."
        )
