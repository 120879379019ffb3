"""What the commands share: flags, results on stdout and progress on stderr."""

from __future__ import annotations

import json
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING, Any

from kcgraph.agents.settings import DEFAULT_MAX_CALLS
from kcgraph.kt.registry import MASTERED, THRESHOLD_HELP

if TYPE_CHECKING:
    from kcgraph.data.options import LogOptions

STATUSES = ("supported", "suggested", "required")
"""As in ``graphs.graph``, which would load NumPy for ``--help``."""
LLM_HELP = "mock (the default, offline), mock:FILE, openai:MODEL, anthropic:MODEL, local:MODEL"
_CODES = {
    "right": "a right answer",
    "wrong": "a wrong answer",
    "partial": "half marks",
    "missing": "no answer",
}
_SEARCH_OPTIONS = ("population", "generations", "ap", "pf", "nf", "temperature", "prompts")
_SHARED: dict[str, dict[str, Any]] = {
    "log": {"nargs": "+", "metavar": "LOG", "help": "students' answers: one or more files, or a folder"},
    "run": {"metavar": "RUN", "help": "the --out folder of kcgraph learn"},
    "--out": {"required": True, "metavar": "DIR", "help": "the folder for the results"},
    "--json": {"action": "store_true", "help": "print the result as JSON"},
    "--seed": {"type": int, "default": 0, "metavar": "N", "help": "random seed (default: 0)"},
    "--threshold": {"type": float, "default": MASTERED, "metavar": "P", "help": THRESHOLD_HELP},
    "--device": {"default": "cpu", "help": "where a deep tracer trains, such as cuda or mps (default: cpu)"},
    "--cluster": {"metavar": "ADDRESS", "help": "a Dask scheduler to compute on"},
    "--status": {
        "action": "append",
        "choices": STATUSES,
        "default": [],
        "help": "use only the edges of this status; may be repeated",
    },
}


def add_shared(parser: ArgumentParser, *names: str) -> None:
    """Add arguments that mean the same in several commands."""
    for name in names:
        parser.add_argument(name, **_SHARED[name])


def add_log_options(parser: ArgumentParser) -> None:
    """Add the flags. The command adds the argument that names the log."""
    group = parser.add_argument_group("log options")
    group.add_argument(
        "--qmatrix",
        metavar="FILE",
        help="the KCs of each item: item,kc or quiz,item,kc rows, or a grid of 0 and 1",
    )
    group.add_argument("--unordered", action="store_true", help="the answers have no order, as in an exam")
    group.add_argument(
        "--column",
        action="append",
        type=_role_and_name,
        metavar="ROLE=NAME",
        help="the file's name for student, name, class, quiz, item, kc, correct, out_of, time or code; "
        "ROLE= ignores a column; may be repeated",
    )
    group.add_argument("--kc-model", metavar="NAME", help="the KC model to use, in a DataShop file")
    group.add_argument(
        "--date-order", choices=("dmy", "mdy", "ymd"), help="how to read dates such as 01/02/03"
    )
    group.add_argument(
        "--max-score", type=float, metavar="N", help="the mark for a right answer (default: 1)"
    )
    for flag, meaning in _CODES.items():
        group.add_argument(
            f"--{flag}",
            action="append",
            metavar="CODE",
            help=f"a code for {meaning}; may be repeated",
        )
    group.add_argument("--encoding", metavar="NAME", help="for files that are not Unicode (default: cp1252)")


def log_options(args: Namespace) -> LogOptions:
    """The flags as keyword arguments of ``read_log`` and of the public functions."""
    return {
        "qmatrix": args.qmatrix,
        "unordered": args.unordered,
        "columns": dict(args.column) if args.column else None,
        "kc_model": args.kc_model,
        "date_order": args.date_order,
        "max_score": args.max_score,
        "right": args.right,
        "wrong": args.wrong,
        "partial": args.partial,
        "missing": args.missing,
        "encoding": args.encoding,
    }


def _role_and_name(text: str) -> tuple[str, str]:
    role, equals, name = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected ROLE=NAME, such as student=Pupil, not {text!r}")
    return role.strip().lower(), name.strip()


def add_model_options(parser: ArgumentParser, *, search: bool = True) -> None:
    """Add the flags. ``search`` is for commands that run the LangGraph search, which can be traced."""
    group = parser.add_argument_group("model options")
    group.add_argument(
        "--llm",
        default="mock",
        metavar="SPEC",
        help=f"{LLM_HELP}{' or replay:FILE' if search else ''}",
    )
    group.add_argument("--base-url", metavar="URL", help="the server of a local model")
    group.add_argument(
        "--max-calls",
        type=int,
        default=DEFAULT_MAX_CALLS,
        metavar="N",
        help="most calls to the model, retries included (default: %(default)s)",
    )
    if search:
        group.add_argument(
            "--langsmith", action="store_true", help="upload a trace of the search to LangSmith"
        )


def model_options(args: Namespace) -> dict[str, Any]:
    """The flags as keyword arguments of the command's function."""
    return {
        name: getattr(args, name) for name in ("llm", "base_url", "max_calls", "langsmith") if name in args
    }


def show_progress(message: str) -> None:
    """Print one line of progress."""
    print(message, file=sys.stderr, flush=True)


def show_json(value: Any) -> None:
    """Print a result for other programs to read."""
    print(json.dumps(value, indent=2, allow_nan=False))


def add_search_options(parser: ArgumentParser) -> None:
    """Add the flags."""
    add = parser.add_argument_group("search options").add_argument
    add(
        "--population",
        type=int,
        metavar="N",
        help="graphs in each generation (default: by the number of KCs)",
    )
    add("--generations", type=int, metavar="N", help="most generations")
    add("--ap", type=float, metavar="X", help="first share of the population that refines (default: 0.4)")
    add("--pf", type=float, metavar="X", help="first rate of adding helpful edges (default: 0.6)")
    add("--nf", type=float, metavar="X", help="first rate of dropping harmful edges (default: 0.4)")
    add("--temperature", type=float, metavar="X", help="the model's, where its provider takes one")
    add("--prompts", metavar="DIR", help="your own game.txt, positive.txt or negative.txt")


def search_options(args: Namespace) -> dict[str, Any]:
    """The flags as keyword arguments of the command's function."""
    return {name: getattr(args, name) for name in _SEARCH_OPTIONS}
