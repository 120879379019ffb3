"""``kcgraph audit``"""

from argparse import ArgumentParser, Namespace

from kcgraph.cli.options import add_log_options, log_options, show_json, show_progress
from kcgraph.kt.registry import MASTERED


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("log", nargs="+", metavar="LOG", help="the answers: one or more files, or a folder")
    add("graph", metavar="GRAPH", help="the map: a file with the columns prerequisite and dependent")
    add("--out", metavar="FILE", help="write every finding to this CSV file")
    add("--json", action="store_true", help="print JSON")
    add(
        "--threshold",
        type=float,
        default=MASTERED,
        metavar="P",
        help="the share of right answers from which a student did well on a skill (default: %(default)s)",
    )
    add("--seed", type=int, default=0, metavar="N", help="random seed (default: 0)")
    add_log_options(parser)


def run(args: Namespace) -> None:
    from kcgraph.api.audit import audit

    result = audit(
        args.log,
        args.graph,
        args.out,
        threshold=args.threshold,
        seed=args.seed,
        progress=show_progress,
        **log_options(args),
    )
    if args.json:
        show_json(result.as_json())
    else:
        print(result.summary())
