"""The commands on KCs' names and tags, and on the method."""

from argparse import ArgumentParser, Namespace
from dataclasses import fields
from typing import get_args

from kcgraph.cli.options import (
    LLM_HELP,
    add_log_options,
    add_model_options,
    add_search_options,
    add_shared,
    log_options,
    model_options,
    search_options,
    show_progress,
)
from kcgraph.simulator.spec import CourseSpec


def name_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "items", metavar="ITEMS", help="a table of item, kc, text, and perhaps hint and feedback"
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="the CSV file of names to write")
    add_model_options(parser, search=False)


def run_name(args: Namespace) -> None:
    from kcgraph.api.name import name

    print(name(args.items, args.out, progress=show_progress, **model_options(args)).summary())
    print(f"The names are in {args.out}. Edit them if you like, and give the file to learn with --items.")


def discover_arguments(parser: ArgumentParser) -> None:
    add_shared(parser, "log")
    parser.add_argument("--out", required=True, metavar="FILE", help="the CSV file of item, kc to write")
    parser.add_argument("--items", metavar="FILE", help="a table of item, text, to group and name by")
    parser.add_argument(
        "--kcs", type=int, metavar="N", help="the number of KCs (default: chosen from the data)"
    )
    add_log_options(parser)
    add_model_options(parser, search=False)


def run_discover(args: Namespace) -> None:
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


HELP = {
    "kcs": "number of KCs",
    "students": "number of students",
    "answers": "answers for each student",
    "mechanism": "a prerequisite gates learning, caps success, adds to success, or there are none",
    "growth": "a KC is learned all at once, or a little at a time",
    "order": "adaptive moves on after three right answers; read a sitting, or exam, with --unordered",
    "items_per_kc": "items for each KC",
    "learning_rate": "share of what is still unknown of a KC that one answer teaches",
    "multi_kc": "share of items that need a second KC",
    "forgetting": "share of a KC that is lost in one round of all KCs",
    "partial_credit": "mark answers in quarters",
    "topics": "SD of a student's extra ability on each topic of six KCs",
    "leak": "share of the usual learning that a gated KC gets without its prerequisites",
}


def simulate_arguments(parser: ArgumentParser) -> None:
    add_shared(parser, "--out", "--seed")
    for field in fields(CourseSpec):
        flag = "--" + field.name.replace("_", "-")
        if field.type is bool:
            parser.add_argument(flag, action="store_true", help=HELP[field.name])
        else:
            parser.add_argument(
                flag,
                type=type(field.default),
                choices=get_args(field.type) or None,
                metavar={int: "N", float: "X"}.get(type(field.default)),
                default=field.default,
                help=f"{HELP[field.name]} (default: %(default)s)",
            )


def run_simulate(args: Namespace) -> None:
    from kcgraph.api.simulate import simulate

    simulation = simulate(args.out, seed=args.seed, **{name: getattr(args, name) for name in HELP})
    print(simulation.summary())
    print(f"The answers are in {args.out}/log.csv, and the true graph in {args.out}/truth.csv.")


_EXPERIMENT_PASSED_ON = (
    "seeds",
    "log",
    "directions_given",
    "base_url",
    "max_calls",
    "jobs",
    "cluster",
    "dry_run",
)


def experiment_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--truth", required=True, metavar="FILE", help="the true graph: any map, or matrices in a .npy file")
    add_shared(parser, "--out", "--cluster")
    add("--log", nargs="+", metavar="LOG", help="search the loss of these answers, and only score by --truth")
    add("--seeds", type=int, default=5, metavar="N", help="runs of each backend and variant (default: 5)")
    add(
        "--variant",
        action="append",
        default=[],
        metavar="NAME",
        help="full, published, no-game, no-positive, no-negative or fixed (default: these six), or one "
        "without an addition to the search, such as no-credit; may be repeated",
    )
    add("--directions-given", action="store_true", help="as in the paper, join a pair only the true way")
    add("--jobs", type=int, metavar="N", help="runs at once (default: one for each core, or 1 with a model)")
    add("--dry-run", action="store_true", help="only say about how many calls the study will take")
    add = parser.add_argument_group("backends to compare").add_argument
    add(
        "--llm",
        action="append",
        metavar="SPEC",
        help=f"{LLM_HELP}, or replay: and a transcript or a study's folder; may be repeated",
    )
    add("--base-url", metavar="URL", help="the server of the local models")
    add("--max-calls", type=int, metavar="N", help="most calls in one run (default: enough for all agents)")
    add_search_options(parser)
    add_log_options(parser)


def run_experiment(args: Namespace) -> None:
    from kcgraph.api.experiment import experiment

    settings = {name: getattr(args, name) for name in _EXPERIMENT_PASSED_ON} | search_options(args)
    try:
        result = experiment(
            args.truth,
            args.out,
            llm=args.llm or "mock",
            variants=args.variant,
            progress=show_progress,
            **settings,
            **log_options(args),
        )
    except KeyboardInterrupt:
        show_progress("Run the same command to go on. The finished runs are kept.")
        raise
    if args.dry_run:
        print(f"Calls to expect: about {sum(result.expected_calls.values()):,}. Nothing was run.")
    else:
        print(f"\n{result.summary()}\nThe tables, plots and transcripts are in {args.out}")
