"""``kcgraph name``"""

from argparse import ArgumentParser, Namespace

from kcgraph.cli.options import add_model_options, model_options, show_progress


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "items", metavar="ITEMS", help="a table of item, kc, text, and perhaps hint and feedback"
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="the CSV file of names to write")
    add_model_options(parser, search=False)


def run(args: Namespace) -> None:
    from kcgraph.api.name import name

    print(name(args.items, args.out, progress=show_progress, **model_options(args)).summary())
    print(f"The names are in {args.out}. Edit them if you like, and give the file to learn with --items.")
