"""How much of each KC's part of a correct solution a wrong submission already has.

No label says which code belongs to which KC. The Q-matrix does: a shape of code belongs to a KC as far as it
is more common in the solutions of that KC's items than in those of other items.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from functools import cache

import numpy as np

from kcgraph.arrays import Bools, Floats
from kcgraph.data.log import Log

Piece = tuple[str, ...]
Splitter = Callable[[str], Iterable[Piece]]
"""Cuts code into small overlapping pieces."""

_COMMENT = r"//[^\n]*|\#[^\n]*|/\*.*?(?:\*/|\Z)"
_TOKEN = re.compile(_COMMENT + r"""|("[^"\n]*"|'[^'\n]*'|\w+|[<>=!]=|&&|\|\||[^\s(){};,:])""", re.DOTALL)
_MAX_SOLUTIONS = 50
_KEYWORD_SHARE = 1 / 3
_BASE_WEIGHT = 0.01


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
