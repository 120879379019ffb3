"""``kcgraph explain``"""

from argparse import ArgumentParser, Namespace

from kcgraph.cli.options import show_json


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("run", metavar="RUN", help="the --out folder of kcgraph learn")
    add("a", metavar="A", help="the skill that may come first, by its id or name")
    add("b", metavar="B", help="the skill that may build on it")
    add("--json", action="store_true", help="print JSON, with every figure for both directions")


def run(args: Namespace) -> None:
    from kcgraph.api.explain import explain

    explanation = explain(args.run, args.a, args.b)
    if args.json:
        show_json(explanation.as_json())
    else:
        print(explanation.summary())
