"""``--status``, which ``compare`` and ``export`` share."""

from argparse import ArgumentParser

from kcgraph.graphs.graph import STATUSES


def add_status_option(parser: ArgumentParser) -> None:
    """Add the flag. Its value is a list, which is empty for all edges."""
    parser.add_argument(
        "--status",
        action="append",
        choices=STATUSES,
        default=[],
        help="use only the edges of this status; may be repeated (default: all edges)",
    )
