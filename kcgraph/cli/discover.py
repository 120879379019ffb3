"""``kcgraph discover``"""

from argparse import ArgumentParser, Namespace

from kcgraph.cli.options import add_log_options, add_model_options, log_options, model_options, show_progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("log", nargs="+", metavar="LOG", help="students' answers; any KC tags are ignored")
    parser.add_argument("--out", required=True, metavar="FILE", help="the CSV file of item, kc to write")
    parser.add_argument("--items", metavar="FILE", help="a table of item, text, to group and name by")
    parser.add_argument(
        "--kcs", type=int, metavar="N", help="the number of KCs (default: chosen from the data)"
    )
    add_log_options(parser)
    add_model_options(parser, search=False)


def run(args: Namespace) -> None:
    from kcgraph.api.discover import discover

    discovery = discover(
        args.log,
        args.out,
        items=args.items,
        kcs=args.kcs,
        progress=show_progress,
        **model_options(args),
        **log_options(args),
    )
    print(discovery.summary())
    print(f"The Q-matrix is in {args.out}. Edit it if you like, and give it to learn with --qmatrix.")
