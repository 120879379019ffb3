"""Results go to stdout and progress to stderr."""

import json
import sys
from typing import Any


def show_progress(message: str) -> None:
    """Print one line of progress."""
    print(message, file=sys.stderr, flush=True)


def show_json(value: Any) -> None:
    """Print a result for other programs to read."""
    print(json.dumps(value, indent=2, allow_nan=False))
