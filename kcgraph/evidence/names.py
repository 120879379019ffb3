"""The KCs' names: alike names belong together, and a name that extends another comes after it.

Names are compared by their runs of characters, which needs no dictionary and so works in any language.
"""

from __future__ import annotations

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence

import numpy as np

from kcgraph.arrays import Floats, Ints
from kcgraph.evidence.pair_sums import pair_sums
from kcgraph.evidence.source import Features

LONGEST_SERIES = 10
"""More names than this that differ only in a number are ids, and not levels of one skill."""
UNNUMBERED = 0.75
"""A name with no number comes after "0.5" and before "1" or "2"."""
_LETTERS_READ = 200


def name_features(names: Sequence[str]) -> Features | None:
    """None where the names are mere ids."""
    names = [unicodedata.normalize("NFKC", name[:_LETTERS_READ]) for name in names]
    words = [_words(name) for name in names]
    if len({own for own in words if len("".join(own)) > 1}) < 2:
        return None
    shared, size = _shared_weight(words)
    if not shared.any():
        return None
    cosine, contained = shared / np.sqrt(np.outer(size, size)), shared / size[:, None]
    steps = _series(names, words)
    follows, skips = (steps == 1).astype(np.float32), (np.abs(steps) > 1).astype(np.float32)
    return Features(
        "names", [np.log(cosine + 0.05), follows, skips], [contained - contained.T], has_rivals=False
    )


def _words(name: str) -> tuple[str, ...]:
    """Its runs of letters. camelCase is cut too."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold()
    return tuple("".join(c if unicodedata.category(c)[0] in "LM" else " " for c in spaced).split())


def _runs(word: str) -> set[str]:
    # A Chinese or Japanese word is only two characters or so, and has no spaces around it.
    sizes = (1, 2, 3) if unicodedata.east_asian_width(word[0]) == "W" else (3, 4, 5)
    spaced = f" {word} "
    return {spaced[start : start + size] for size in sizes for start in range(len(spaced) + 1 - size)} - {" "}


def _shared_weight(words: Sequence[tuple[str, ...]]) -> tuple[Floats, Floats]:
    """The inner products of the names' TF-IDF vectors, and each one's with itself."""
    holders = defaultdict(list)
    for kc, own in enumerate(words):
        for run in sorted(set().union(*map(_runs, own))):
            holders[run].append(kc)
    counts = np.array([len(kcs) for kcs in holders.values()])
    rows, kcs = np.repeat(np.arange(len(counts)), counts), np.concatenate(list(holders.values()))
    shared = pair_sums(rows, kcs, np.log(len(words) / counts)[rows], len(words))
    size = np.diag(shared) + np.float32(1e-6)
    np.fill_diagonal(shared, 0)
    return shared, size


def _series(names: Sequence[str], words: Sequence[tuple[str, ...]]) -> Ints:
    """How many steps the column's name comes after the row's, in a series such as "Area 1", "Area 2"."""
    lengths, series = Counter(words), defaultdict(list)
    for kc, (name, own) in enumerate(zip(names, words, strict=True)):
        if own and lengths[own] <= LONGEST_SERIES:
            found = tuple(map(float, re.findall(r"\d+(?:\.\d+)?", name)))
            series[own].append((found or (UNNUMBERED,), kc))
    steps = np.zeros((len(names), len(names)), np.int8)
    for members in series.values():
        numbers, kcs = zip(*members, strict=True)
        rank = np.array([sorted(set(numbers)).index(own) for own in numbers])
        steps[np.ix_(kcs, kcs)] = rank - rank[:, None]
    return steps
