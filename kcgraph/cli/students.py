"""The commands on students and their answers."""

from argparse import ArgumentParser, Namespace
from dataclasses import asdict
from pathlib import Path

from kcgraph.cli.options import add_log_options, add_shared, log_options, show_json, show_progress
from kcgraph.kt.registry import DEFAULT_PREDICTOR, TRACERS
from kcgraph.planning import GROUP_SIZE


def plan_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_shared(parser, "log", "--out")
    add("--map", metavar="FILE", help="which skills build on which: prerequisite,dependent rows, or a run")
    add(
        "--group-size",
        type=int,
        default=GROUP_SIZE,
        metavar="N",
        help="most students in a group (default: %(default)s)",
    )
    add_shared(parser, "--threshold")
    add_log_options(parser)


def run_plan(args: Namespace) -> None:
    from kcgraph.api.plan import PAGE_FILE, plan

    result = plan(
        args.log,
        args.out,
        map=args.map,
        group_size=args.group_size,
        threshold=args.threshold,
        **log_options(args),
    )
    print(result.summary())
    print(
        f"Open {Path(args.out, PAGE_FILE)}. It names students, as do the tables beside it: keep them private."
    )


def check_arguments(parser: ArgumentParser) -> None:
    add_shared(parser, "log", "--json")
    parser.add_argument(
        "--template", metavar="FILE", help="write a Q-matrix to fill in, with a row for each item"
    )
    add_log_options(parser)


def run_check(args: Namespace) -> None:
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


def diagnose_arguments(parser: ArgumentParser) -> None:
    add_shared(parser, "run", "--json")
    parser.add_argument("--student", metavar="ID", help="one student (default: the class, by root cause)")
    parser.add_argument("--kc", help="explain only this KC, given by its id or name")
    parser.add_argument("--log", nargs="+", help="diagnose the students of this log, without learning again")
    add_log_options(parser)


def run_diagnose(args: Namespace) -> None:
    from kcgraph.api.diagnose import diagnose

    diagnosis = diagnose(args.run, args.student, kc=args.kc, log=args.log, **log_options(args))
    if args.json:
        show_json(asdict(diagnosis))
    else:
        print(diagnosis.summary())


def trace_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_shared(parser, "log")
    add("--out", metavar="DIR", help="save the model and its tables here")
    add("--test", nargs="+", metavar="LOG", help="answers to predict (default: a fifth of LOG's students)")
    add("--model", metavar="NAME", help=f"one of {', '.join(TRACERS)} (default: {DEFAULT_PREDICTOR})")
    add("--load", metavar="DIR", help="score LOG with the model saved in this folder, without fitting")
    add("--folds", type=int, metavar="N", help="cross-validate by student, and save a model fitted on all")
    add("--student", metavar="ID", help="also write steps.csv: this student's every KC at every step")
    add("--kc-labels", metavar="FILE", help="score mastery and blame against student,item,kc,demonstrated")
    add("--first-attempts", action="store_true", help="keep only each student's first answer to an item")
    add(
        "--drop-cheating",
        action="store_true",
        help="leave out students who struggle, then solve harder items at once",
    )
    add_shared(parser, "--threshold", "--seed", "--device", "--json")
    add_log_options(parser)


def run_trace(args: Namespace) -> None:
    from kcgraph.api.trace import trace

    result = trace(
        args.log,
        args.test,
        model=args.model,
        load=args.load,
        out=args.out,
        folds=args.folds,
        kc_labels=args.kc_labels,
        first_attempts=args.first_attempts,
        drop_cheating=args.drop_cheating,
        student=args.student,
        threshold=args.threshold,
        seed=args.seed,
        device=args.device,
        progress=show_progress,
        **log_options(args),
    )
    if args.json:
        show_json(result.as_json())
        return
    print(result.summary())
    if args.out is None:
        print("Nothing was saved. Add --out DIR to keep the model and its predictions.")
    else:
        names = ", ".join(name for name, table in result.tables().items() if table is not None)
        print(f"In {args.out}: the model, metrics.json, {names}.")
