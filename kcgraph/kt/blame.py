"""Which KC was at fault in a wrong answer."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from kcgraph.arrays import Bools, Floats
from kcgraph.data.log import Log
from kcgraph.kt.solutions import Solutions, Splitter, token_triples
from kcgraph.kt.tracer import Trace

_OTHER_CAUSES = 0.2
"""The chance of a wrong answer although every KC was applied rightly: a slip, or a skill with no tag."""


@dataclass(frozen=True, eq=False)
class Blame:
    """For the tags that are ``in_doubt``."""

    score: Floats
    """(tags,) From 0 to 1; the higher, the likelier that the KC was at fault."""
    from_code: Bools
    """(tags,) Whether the score comes from the submitted code, and not from mastery."""
    pieces: str
    """What was compared in the code: ``syntax`` or ``tokens``."""


def in_doubt(log: Log) -> Bools:
    """(tags,) The tags of answers that have several KCs and fall short of full credit."""
    return ((log.correct < 1) & (np.diff(log.tag_start) > 1))[log.tag_answer]


def mastery_blame(log: Log, trace: Trace) -> Floats:
    """(tags,) The chance that each KC failed, if its answer was wrong and needed all of its KCs."""
    applied = np.clip(trace.before, 0.02, 0.98)
    right = (1 - _OTHER_CAUSES) * np.multiply.reduceat(applied, log.tag_start[:-1])
    return (1 - applied) / (1 - right[log.tag_answer])


def assign_blame(log: Log, trace: Trace, others: Sequence[Log] = ()) -> Blame:
    """Blame from the code where this log or the others hold a solution to the item, and else from mastery."""
    score, tags = mastery_blame(log, trace), in_doubt(log)
    if log.code is None or not tags.any():
        return Blame(score, np.zeros_like(tags), "tokens")
    pieces, split = _splitter([code for code in log.code if code])
    overlap = Solutions([*others, log], split).overlap(log, tags)
    from_code = ~np.isnan(overlap)
    return Blame(np.where(from_code, 1 - overlap, score), from_code, pieces)


def _splitter(submissions: list[str]) -> tuple[str, Splitter]:
    """Paths in the syntax tree, which do a little better than tokens but need the ``deep`` extra."""
    try:
        from kcgraph.kt.deep.syntax import detect_language, syntax_paths
    except ModuleNotFoundError:
        return "tokens", token_triples
    return "syntax", partial(syntax_paths, language=detect_language(submissions))
