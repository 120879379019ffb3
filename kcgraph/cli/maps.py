"""The commands that make, test and convert a map."""

import shlex
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import asdict

from kcgraph.cli.options import (
    add_log_options,
    add_model_options,
    add_search_options,
    add_shared,
    log_options,
    model_options,
    search_options,
    show_json,
    show_progress,
)
from kcgraph.graphs.export import FORMATS
from kcgraph.kt.registry import DEFAULT_TRACER, MASTERED, TRACERS

_MAP_HELP = "a run folder, or a map such as prerequisite,dependent rows"


def demo_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--out",
        default="kcgraph-demo",
        metavar="DIR",
        help="the folder for the results (default: %(default)s)",
    )


def run_demo(args: Namespace) -> None:
    from kcgraph.api.demo import demo

    result = demo(args.out, progress=show_progress)
    print(f"\n{result.summary()}")
    print(f"To see where the class is stuck, run: kcgraph diagnose {shlex.quote(args.out)}")


_LEARN_PASSED_ON = (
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


def learn_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_shared(parser, "log", "--out")
    add("--prior", metavar="FILE", help="a rough map, as evidence: prerequisite,dependent[,confidence]")
    add("--require", metavar="FILE", help="edges that the map must have")
    add("--forbid", metavar="FILE", help="edges that it must not have")
    add("--verdicts", metavar="FILE", help="the edges that you accepted, rejected or reversed in a report")
    add("--items", metavar="FILE", help="item text, or KC names, for KCs that have only ids")
    add("--tracer", metavar="NAME", help=f"{', '.join(TRACERS)} (default: {DEFAULT_TRACER})")
    add("--repeats", type=int, default=0, metavar="N", help="rerun on N random halves of the students")
    add("--resume", action="store_true", help="not needed: a model's replies are always reused")
    add_shared(parser, "--threshold", "--device", "--seed", "--cluster")
    add_log_options(parser)
    add_model_options(parser)
    add_search_options(parser)


def run_learn(args: Namespace) -> None:
    from kcgraph.api.learn import learn

    settings = (
        {name: getattr(args, name) for name in _LEARN_PASSED_ON} | model_options(args) | search_options(args)
    )
    try:
        result = learn(args.log, args.out, progress=show_progress, **settings, **log_options(args))
    except KeyboardInterrupt:
        show_progress("Run the same command to go on. A model's replies so far are kept.")
        raise
    print(f"\n{result.summary()}")


def draft_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "kcs", metavar="KCS", help="a list of skills, one on each line; a table of kc, name; or item text"
    )
    parser.add_argument("--out", required=True, metavar="FILE", help="the CSV file of the map")
    add_model_options(parser, search=False)


def run_draft(args: Namespace) -> None:
    from kcgraph.api.draft import draft

    print(draft(args.kcs, args.out, progress=show_progress, **model_options(args)).summary())
    print(f"The map is in {args.out}. Check and edit it, then give it to plan --map or learn --prior.")


def audit_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_shared(parser, "log")
    add("graph", metavar="MAP", help=_MAP_HELP)
    add("--out", metavar="FILE", help="write every finding to this CSV file")
    add(
        "--threshold",
        type=float,
        default=MASTERED,
        metavar="P",
        help="the share of right answers from which a student did well on a skill (default: %(default)s)",
    )
    add_shared(parser, "--json", "--seed")
    add_log_options(parser)


def run_audit(args: Namespace) -> None:
    from kcgraph.api.audit import audit

    result = audit(
        args.log,
        args.graph,
        args.out,
        threshold=args.threshold,
        seed=args.seed,
        progress=show_progress,
        **log_options(args),
    )
    if args.json:
        show_json(result.as_json())
    else:
        print(result.summary())


def explain_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add_shared(parser, "run")
    add("a", metavar="A", help="the skill that may come first, by its id or name")
    add("b", metavar="B", help="the skill that may build on it")
    add_shared(parser, "--json")


def run_explain(args: Namespace) -> None:
    from kcgraph.api.explain import explain

    explanation = explain(args.run, args.a, args.b)
    if args.json:
        show_json(explanation.as_json())
    else:
        print(explanation.summary())


def compare_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("found", metavar="MAP", help=_MAP_HELP)
    parser.add_argument("reference", metavar="REFERENCE", help="the map to score it against")
    add_shared(parser, "--status", "--json")


def run_compare(args: Namespace) -> None:
    from kcgraph.api.compare import compare

    comparison = compare(args.found, args.reference, status=args.status)
    if args.json:
        show_json(asdict(comparison))
    else:
        print(comparison.summary())


def export_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="MAP", help=_MAP_HELP)
    parser.add_argument("--out", metavar="FILE", help="where to write (default: standard output)")
    parser.add_argument("--format", type=str.lower, choices=FORMATS, help="default: by the ending of --out")
    add_shared(parser, "--status")


def run_export(args: Namespace) -> None:
    from kcgraph.api.export import export

    exported = export(args.run, args.out, format=args.format, status=args.status)
    if args.out:
        print(exported.summary())
    else:
        # These formats are UTF-8, whatever the console's encoding is.
        sys.stdout.buffer.write(exported.text.encode("utf-8"))
