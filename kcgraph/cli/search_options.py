"""The flags that ``learn`` and ``experiment`` share."""

from argparse import ArgumentParser, Namespace
from typing import Any

_NAMES = ("population", "generations", "ap", "pf", "nf", "temperature", "prompts")


def add_search_options(parser: ArgumentParser) -> None:
    """Add the flags."""
    add = parser.add_argument_group("the search and its agents").add_argument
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
    return {name: getattr(args, name) for name in _NAMES}
