"""The tracers by name. Nothing is imported until it is asked for, so listing them loads no NumPy."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

from kcgraph.errors import KcgraphError

if TYPE_CHECKING:
    from kcgraph.kt.tracer import Tracer

TRACERS = {
    "history": "kcgraph.kt.history:HistoryTracer",
    "proficiency": "kcgraph.kt.proficiency:ProficiencyTracer",
    "mastery": "kcgraph.kt.mastery:MasteryTracer",
    "sitting": "kcgraph.kt.sitting:SittingTracer",
    "bkt": "kcgraph.kt.bkt:BKT",
    "dkt": "kcgraph.kt.deep.models:DKT",
    "kcdkt": "kcgraph.kt.deep.models:KCDKT",
    "codedkt": "kcgraph.kt.deep.models:CodeDKT",
    "codekcdkt": "kcgraph.kt.deep.models:CodeKCDKT",
}
"""Each tracer's ``module:class``."""

DEFAULT_PREDICTOR = "history"
"""The tracer that ``trace`` fits unless it is told otherwise."""
DEFAULT_TRACER = "proficiency"
"""The tracer behind the mastery of ``learn``, unless it is told otherwise."""
MASTERED = 0.6
"""The default threshold: a KC is mastered from this chance of a right answer up."""
THRESHOLD_HELP = f"the chance of a right answer from which a KC counts as mastered (default: {MASTERED})"

_DEEP_PACKAGES = ("torch", "tree_sitter", "tree_sitter_java", "tree_sitter_python")


def tracer_class(name: str) -> type[Tracer]:
    """The tracer of this name."""
    if name not in TRACERS:
        raise KcgraphError(f"There is no tracer named {name!r}. Choose from {', '.join(TRACERS)}.")
    module, _, class_name = TRACERS[name].partition(":")
    try:
        return getattr(import_module(module), class_name)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] not in _DEEP_PACKAGES:
            raise
        raise KcgraphError(
            f"The tracer {name!r} needs {error.name}, which is not installed. "
            'In your clone of kcgraph, run: pip install ".[deep]"'
        ) from None


def tracer_name(tracer: Tracer) -> str:
    """The name under which a tracer's class is registered."""
    names = {place: name for name, place in TRACERS.items()}
    return names[f"{type(tracer).__module__}:{type(tracer).__name__}"]


def check_threshold(threshold: float) -> None:
    """Refuse a threshold of mastery that is no chance."""
    if not 0 < threshold < 1:
        raise KcgraphError(f"--threshold must be a chance between 0 and 1, such as 0.8, not {threshold:g}.")
