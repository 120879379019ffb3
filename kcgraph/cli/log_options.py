"""The flags of every command that reads a log."""

from __future__ import annotations

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kcgraph.data.options import LogOptions


def add_log_options(parser: ArgumentParser) -> None:
    """Add the flags. The command adds the argument that names the log."""
    group = parser.add_argument_group("reading the log")
    group.add_argument(
        "--qmatrix", metavar="FILE", help="the KCs of each item: item,kc rows or a grid of 0 and 1"
    )
    group.add_argument("--unordered", action="store_true", help="the answers have no order, as in an exam")
    group.add_argument(
        "--column",
        action="append",
        type=_role_and_name,
        metavar="ROLE=NAME",
        help="the file's name for student, item, kc, correct, time, code or out_of; may be repeated",
    )
    group.add_argument("--kc-model", metavar="NAME", help="the KC model to use, in a DataShop file")
    group.add_argument(
        "--date-order", choices=("dmy", "mdy", "ymd"), help="how to read dates such as 01/02/03"
    )
    group.add_argument(
        "--max-score", type=float, metavar="N", help="the mark for a right answer (default: 1)"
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
        "encoding": args.encoding,
    }


def _role_and_name(text: str) -> tuple[str, str]:
    role, equals, name = text.partition("=")
    if not equals:
        raise ArgumentTypeError(f"expected ROLE=NAME, such as student=Pupil, not {text!r}")
    return role.strip().lower(), name.strip()
