"""``kcgraph simulate``"""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from typing import get_args

from kcgraph.simulator.spec import CourseSpec

HELP = {
    "kcs": "number of KCs",
    "students": "number of students",
    "answers": "answers for each student",
    "mechanism": "a prerequisite gates learning, caps success, adds to success, or there are none",
    "growth": "a KC is learned all at once, or a little at a time",
    "order": "the order of practice; sitting is an exam",
    "items_per_kc": "items for each KC",
    "learning_rate": "share of what is still unknown of a KC that one answer teaches",
    "multi_kc": "share of items that need a second KC",
    "forgetting": "share of a KC that is lost in one round of all KCs",
    "partial_credit": "mark answers in quarters",
    "topics": "SD of a student's extra ability on each topic of six KCs",
    "leak": "share of the usual learning that a gated KC gets without its prerequisites",
}


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", required=True, metavar="DIR", help="folder for log.csv and truth.csv")
    parser.add_argument("--seed", type=int, default=0, metavar="N", help="random seed (default: 0)")
    for field in fields(CourseSpec):
        flag = "--" + field.name.replace("_", "-")
        if field.type is bool:
            parser.add_argument(flag, action="store_true", help=HELP[field.name])
        else:
            parser.add_argument(
                flag,
                type=type(field.default),
                choices=get_args(field.type) or None,
                default=field.default,
                help=f"{HELP[field.name]} (default: %(default)s)",
            )


def run(args: Namespace) -> None:
    from kcgraph.api.simulate import simulate

    simulation = simulate(args.out, seed=args.seed, **{name: getattr(args, name) for name in HELP})
    print(simulation.summary())
    print(f"The answers are in {args.out}/log.csv, and the true graph in {args.out}/truth.csv.")
