"""Which KC was at fault in a wrong answer: by mastery or, where there is code, by the correct solutions.

No label says which code belongs to which KC. The Q-matrix does: a shape of code belongs to a KC as far as it
is more common in the solutions of that KC's items than in those of other items.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, partial

import numpy as np

from kcgraph.arrays import Bools, Floats
from kcgraph.data.log import Log
from kcgraph.kt.tracer import Trace

Piece = tuple[str, ...]
Splitter = Callable[[str], Iterable[Piece]]
"""Cuts code into small overlapping pieces."""

_COMMENT = r"//[^\n]*|\#[^\n]*|/\*.*?(?:\*/|\Z)"
_TOKEN = re.compile(_COMMENT + r"""|("[^"\n]*"|'[^'\n]*'|\w+|[<>=!]=|&&|\|\||[^\s(){};,:])""", re.DOTALL)
_MAX_SOLUTIONS = 50
_KEYWORD_SHARE = 1 / 3
_BASE_WEIGHT = 0.01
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


def token_triples(code: str) -> Iterable[Piece]:
    """Runs of three tokens, less comments, brackets and case. This needs no parser."""
    tokens = [token for token in _TOKEN.findall(code.casefold()) if token]
    return zip(tokens, tokens[1:], tokens[2:], strict=False)


class Solutions:
    """The correct submissions to each item in some logs."""

    def __init__(self, logs: Sequence[Log], split: Splitter) -> None:
        self._split = split
        codes, self._items_of = _correct_code(logs)
        self._solutions = {item: [set(split(code)) for code in own] for item, own in codes.items()}
        words = Counter(
            word
            for own in self._solutions.values()
            for word in {w for s in own for piece in s for w in piece}
        )
        self._keywords = {word for word, items in words.items() if items > _KEYWORD_SHARE * len(codes)}
        self._all_shares = self._shares(codes)
        self._kc_shares = {kc: self._shares(items) for kc, items in self._items_of.items()}

    def _shape(self, piece: Piece) -> Piece:
        """A piece without its numbers, its strings, and the names that few items use."""

        def general(word: str) -> str:
            if word.isdigit():
                return "0"
            if word[0] in "\"'":
                return '""'
            return "_" if word.isidentifier() and word not in self._keywords else word

        return tuple(map(general, piece))

    def _shares(self, items: Iterable[str]) -> dict[Piece, float]:
        """For each shape, the share of an item's solutions that have it, summed over these items."""
        shares: dict[Piece, float] = defaultdict(float)
        for item in sorted(items):
            for solution in self._solutions[item]:
                for shape in set(map(self._shape, solution)):
                    shares[shape] += 1 / len(self._solutions[item])
        return shares

    def weight(self, piece: Piece, kc: str) -> float:
        """How far a piece of a solution belongs to a KC."""
        if kc not in self._items_of:
            return _BASE_WEIGHT
        shape, items = self._shape(piece), len(self._items_of[kc])
        inside = self._kc_shares[kc].get(shape, 0.0)
        outside = (self._all_shares[shape] - inside) / max(len(self._solutions) - items, 1)
        return _BASE_WEIGHT + max(inside / items - outside, 0.0)

    def overlap(self, log: Log, tags: Bools) -> Floats:
        """(tags,) The largest share of any one solution, weighted for the tag's KC, that its answer has.

        NaN for tags that were not asked for, that have no code, or whose item nobody solved.
        """
        overlap = np.full(len(log.tag_kc), np.nan)
        asked: dict[str, list[int]] = defaultdict(list)
        for answer in np.unique(log.tag_answer[tags]):
            asked[log.items[log.item[answer]]].append(answer)
        for item, answers in asked.items():
            score = self._scorer(item)
            for answer in answers:
                if score and log.code is not None and log.code[answer]:
                    own = slice(log.tag_start[answer], log.tag_start[answer + 1])
                    overlap[own] = score(log.code[answer], [log.kcs[kc] for kc in log.tag_kc[own]])
        return overlap

    def _scorer(self, item: str) -> Callable[[str, list[str]], list[float]] | None:
        solutions = [solution for solution in self._solutions.get(item, []) if solution]
        if not solutions:
            return None
        row = {piece: index for index, piece in enumerate(sorted(set().union(*solutions)))}
        has = np.array([[piece in solution for solution in solutions] for piece in row])

        @cache
        def shares(kc: str) -> Floats:
            weights = has * np.array([[self.weight(piece, kc)] for piece in row])
            return weights / weights.sum(axis=0)

        def score(code: str, kcs: list[str]) -> list[float]:
            present = sorted({row[piece] for piece in self._split(code) if piece in row})
            return [min(shares(kc)[present].sum(axis=0).max(), 1.0) for kc in kcs]

        return score


def _correct_code(logs: Sequence[Log]) -> tuple[dict[str, set[str]], dict[str, set[str]]]:
    """Some distinct solutions for each item, and each KC's items among those."""
    codes: dict[str, set[str]] = defaultdict(set)
    items_of: dict[str, set[str]] = defaultdict(set)
    for log in logs:
        for answer in np.flatnonzero(log.correct == 1):
            item = log.items[log.item[answer]]
            if log.code is not None and log.code[answer] and len(codes[item]) < _MAX_SOLUTIONS:
                codes[item].add(log.code[answer])
                for kc in log.tag_kc[log.tag_start[answer] : log.tag_start[answer + 1]]:
                    items_of[log.kcs[kc]].add(item)
    return codes, items_of
