"""Parse the command line, run one command, and turn errors into short messages."""

import argparse
import ctypes
import gc
import io
import os
import platform
import sys
from collections.abc import Sequence
from typing import NoReturn

from kcgraph import __version__
from kcgraph.cli import maps, research, students
from kcgraph.errors import KcgraphError

COMMANDS = {
    "demo": "learn the graph of a built-in simulated maths course",
    "plan": "plan a class's next lesson from its quizzes",
    "learn": "learn a prerequisite graph from students' answers",
    "draft": "draft a map from the skills' names, with a language model",
    "check": "show how a file is read, and whether it has enough data",
    "diagnose": "find why a student, or a class, is stuck",
    "audit": "test an existing curriculum map against the answers",
    "explain": "show all the evidence on one pair of skills",
    "compare": "score one graph against another",
    "export": "write a graph as GraphML, DOT, Mermaid, SVG or a matrix",
    "trace": "fit a knowledge-tracing model and predict answers",
    "name": "name KCs from the text of their items",
    "discover": "propose KCs for items that have no tags",
    "experiment": "rerun the MAS-KCL paper's study, with any models",
    "simulate": "make a course whose graph is known",
}
"""Each has the functions ``NAME_arguments(parser)`` and ``run_NAME(args)``."""
_ALLOCATOR = {-8: 1, -3: 12 << 20, -1: 32 << 20}
"""glibc's M_ARENA_MAX, M_MMAP_THRESHOLD and M_TRIM_THRESHOLD. With these, threads reuse freed arrays."""
_FUNCTIONS = vars(maps) | vars(students) | vars(research)


def build_parser() -> argparse.ArgumentParser:
    """The parser of all commands."""
    parser = argparse.ArgumentParser(
        prog="kcgraph", description="Learn which skills depend on which, and why a student is stuck."
    )
    parser.add_argument("--version", action="version", version=f"kcgraph {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        add_command(command, name)
    return parser


def add_command(parser: argparse.ArgumentParser, name: str) -> None:
    """Give a parser the arguments of one command."""
    _FUNCTIONS[f"{name}_arguments"](parser)
    parser.set_defaults(run_command=_FUNCTIONS[f"run_{name}"])


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status."""
    arguments = list(sys.argv[1:] if arguments is None else arguments) or ["--help"]
    args = build_parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        args.run_command(args)
    except BrokenPipeError:  # The reader, such as head, has seen enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (KcgraphError, OSError) as error:
        print(f"kcgraph: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("kcgraph: interrupted", file=sys.stderr)
        return 130
    return 0


def command() -> NoReturn:
    """The ``kcgraph`` program."""
    # Importing LangGraph makes so many objects that the usual search for cycles is a noticeable cost.
    gc.set_threshold(200_000)
    if platform.libc_ver()[0] == "glibc":
        for parameter, value in _ALLOCATOR.items():
            ctypes.CDLL(None).mallopt(parameter, value)
    # Polars gives back the memory that reading took, before the fit needs it.
    os.environ.setdefault("_RJEM_MALLOC_CONF", "dirty_decay_ms:100,muzzy_decay_ms:0")
    status = main()
    gc.freeze()
    sys.exit(status)
