"""``kcgraph experiment``"""

from argparse import ArgumentParser, Namespace

from kcgraph.cli.options import add_log_options, log_options, show_progress
from kcgraph.cli.search_options import add_search_options, search_options

_PASSED_ON = ("seeds", "log", "directions_given", "base_url", "max_calls", "jobs", "cluster", "dry_run")


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("--truth", required=True, metavar="FILE", help="the true graph: any map, or matrices in a .npy file")
    add("--out", required=True, metavar="DIR", help="the folder for the results; its finished runs are kept")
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
    add("--cluster", metavar="ADDRESS", help="a Dask scheduler to run on")
    add("--dry-run", action="store_true", help="only say about how many calls the study will take")
    add = parser.add_argument_group("language models").add_argument
    add(
        "--llm",
        action="append",
        metavar="SPEC",
        help="mock (the default: offline, by rule), mock:FILE, openai:MODEL, anthropic:MODEL, local:MODEL, "
        "or replay: and a transcript or an earlier study's folder; may be repeated",
    )
    add("--base-url", metavar="URL", help="the server of the local models")
    add("--max-calls", type=int, metavar="N", help="most calls in one run (default: enough for all agents)")
    add_search_options(parser)
    add_log_options(parser)


def run(args: Namespace) -> None:
    from kcgraph.api.experiment import experiment

    settings = {name: getattr(args, name) for name in _PASSED_ON} | search_options(args)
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
