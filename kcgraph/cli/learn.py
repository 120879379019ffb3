"""``kcgraph learn``"""

from argparse import ArgumentParser, Namespace

from kcgraph.cli.options import add_log_options, add_model_options, log_options, model_options, show_progress
from kcgraph.kt.registry import TRACERS

_PASSED_ON = ("items", "require", "forbid", "tracer", "device", "seed", "resume", "repeats", "cluster")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("log", nargs="+", metavar="LOG", help="the answers: one or more files, or a folder")
    add("--out", required=True, metavar="DIR", help="the folder for the results")
    add("--require", metavar="FILE", help="edges that the graph must have: prerequisite,dependent")
    add("--forbid", metavar="FILE", help="edges that it must not have, in the same form")
    add("--items", metavar="FILE", help="item text, or KC names, for KCs that have only ids")
    add("--tracer", metavar="NAME", help=f"{', '.join(TRACERS)} (default: mastery, or sitting with no order)")
    add("--device", default="cpu", help="where a deep tracer trains, such as cuda or mps (default: cpu)")
    add("--seed", type=int, default=0, metavar="N", help="random seed (default: 0)")
    add("--resume", action="store_true", help="finish a run that was interrupted")
    add(
        "--repeats",
        type=int,
        default=0,
        metavar="N",
        help="rerun on N random halves, to see which edges recur",
    )
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler to compute on")
    add_log_options(parser)
    add_model_options(parser)


def run(args: Namespace) -> None:
    from kcgraph.api.learn import learn

    settings = {name: getattr(args, name) for name in _PASSED_ON} | model_options(args)
    try:
        result = learn(args.log, args.out, progress=show_progress, **settings, **log_options(args))
    except KeyboardInterrupt:
        show_progress("To go on from here, run the same command with --resume.")
        raise
    print(f"\n{result.summary()}")
