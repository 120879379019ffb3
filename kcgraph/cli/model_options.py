"""The flags of the commands that can use a language model."""

from argparse import ArgumentParser, Namespace
from typing import Any

from kcgraph.agents.settings import DEFAULT_MAX_CALLS


def add_model_options(parser: ArgumentParser, *, search: bool = True) -> None:
    """Add the flags. ``search`` is for commands that run the LangGraph search, which can be traced."""
    group = parser.add_argument_group("language model")
    group.add_argument(
        "--llm",
        default="mock",
        metavar="SPEC",
        help="mock (the default: offline, by rule), openai:MODEL, anthropic:MODEL, local:MODEL"
        + (" or replay:FILE" if search else ""),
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
