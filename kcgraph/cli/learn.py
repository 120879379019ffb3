"""``kcgraph learn``"""

from argparse import ArgumentParser, Namespace

from kcgraph.cli.options import add_log_options, add_model_options, log_options, model_options, show_progress
from kcgraph.cli.search_options import add_search_options, search_options
from kcgraph.kt.registry import DEFAULT_TRACER, MASTERED, THRESHOLD_HELP, TRACERS

_PASSED_ON = (
    "items",
    "prior",
    "require",
    "forbid",
    "verdicts",
    "threshold",
    "tracer",
    "device",
    "seed",
    "repeats",
    "cluster",
)


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("log", nargs="+", metavar="LOG", help="the answers: one or more files, or a folder")
    add("--out", required=True, metavar="DIR", help="the folder for the results")
    add(
        "--prior",
        metavar="FILE",
        help="a rough map, as evidence: prerequisite,dependent[,confidence]",
    )
    add("--require", metavar="FILE", help="edges that the graph must have, in the same form")
    add("--forbid", metavar="FILE", help="edges that it must not have, in the same form")
    add("--verdicts", metavar="FILE", help="the edges that you accepted, rejected or reversed in a report")
    add("--threshold", type=float, default=MASTERED, metavar="X", help=THRESHOLD_HELP)
    add("--items", metavar="FILE", help="item text, or KC names, for KCs that have only ids")
    add("--tracer", metavar="NAME", help=f"{', '.join(TRACERS)} (default: {DEFAULT_TRACER})")
    add("--device", default="cpu", help="where a deep tracer trains, such as cuda or mps (default: cpu)")
    add("--seed", type=int, default=0, metavar="N", help="random seed (default: 0)")
    add("--resume", action="store_true", help="not needed: a model's replies in DIR are always reused")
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
    add_search_options(parser)


def run(args: Namespace) -> None:
    from kcgraph.api.learn import learn

    settings = {name: getattr(args, name) for name in _PASSED_ON} | model_options(args) | search_options(args)
    try:
        result = learn(args.log, args.out, progress=show_progress, **settings, **log_options(args))
    except KeyboardInterrupt:
        show_progress("Run the same command to go on. A model's replies so far are kept.")
        raise
    print(f"\n{result.summary()}")
