"""``kcgraph trace``"""

from argparse import ArgumentParser, Namespace

from kcgraph.cli.options import add_log_options, log_options, show_json, show_progress
from kcgraph.kt.registry import DEFAULT_PREDICTOR, MASTERED, THRESHOLD_HELP, TRACERS


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("log", nargs="+", metavar="LOG", help="answers to fit on or, with --load, to score")
    add("--out", metavar="DIR", help="folder for the model, predictions.csv, mastery.csv and blame.csv")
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
        help="leave out who struggles, then solves harder items at once",
    )
    add("--threshold", type=float, default=MASTERED, metavar="P", help=THRESHOLD_HELP)
    add("--seed", type=int, default=0, metavar="N", help="random seed (default: 0)")
    add("--device", default="cpu", help="where a deep model trains, such as cuda or mps (default: cpu)")
    add("--json", action="store_true", help="print the figures as JSON")
    add_log_options(parser)


def run(args: Namespace) -> None:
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
