"""``kcgraph draft``"""

from argparse import ArgumentParser, Namespace

from kcgraph.cli.options import add_model_options, model_options, show_progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "kcs", metavar="KCS", help="a list of skills, one on each line; a table of kc, name; or item text"
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="the CSV file of the map")
    add_model_options(parser, search=False)


def run(args: Namespace) -> None:
    from kcgraph.api.draft import draft

    print(draft(args.kcs, args.out, progress=show_progress, **model_options(args)).summary())
    print(f"The map is in {args.out}. Check and edit it, then give it to plan --map or learn --prior.")
