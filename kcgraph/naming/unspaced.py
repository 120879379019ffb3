"""Words in scripts that are written without spaces, found from the text itself with no dictionary.

A string is likely to be a word when it is met after many different characters and before many different
characters. The lesser of the two counts is its *accessor variety*.
"""

from collections.abc import Sequence
from math import log

import polars as pl

SCRIPTS = (r"\p{Han}", r"\p{Hiragana}", r"\p{Thai}", r"\p{Lao}", r"\p{Khmer}", r"\p{Myanmar}")
_LONGEST_HAN_WORD = 5
_LONGEST_WORD = 8
# A letter with its marks, and with the Thai and Lao vowels that are written before or after it.
_UNIT = r"[เ-ไເ-ໄ]?\p{L}[\p{M}ะาำະາຳ]*"


def split_runs(runs: pl.Series) -> pl.Series:
    """The list of words in each of some distinct runs of one script."""
    table = pl.DataFrame({"units": runs.str.extract_all(_UNIT), "han": runs.str.contains(SCRIPTS[0])})
    table = table.select("units", longest=pl.when("han").then(_LONGEST_HAN_WORD).otherwise(_LONGEST_WORD))
    variety = _accessor_variety(table)
    return pl.Series(
        [_split(units, longest, variety) for units, longest in table.iter_rows()], dtype=pl.List(pl.String)
    )


def _accessor_variety(table: pl.DataFrame) -> dict[str, int]:
    """Of every string of two or more units for which it exceeds one."""
    units = table.with_row_index("run").explode("units")
    run, unit = pl.col("run"), pl.col("units")

    def neighbour(offset: int) -> pl.Expr:
        # The edge of each run counts as a neighbour of its own.
        return pl.when(run.shift(-offset) == run).then(unit.shift(-offset)).otherwise(run.cast(pl.String))

    variety: dict[str, int] = {}
    for length in range(2, _LONGEST_WORD + 1):
        strings = (
            units.with_columns(
                string=pl.concat_str([unit.shift(-offset) for offset in range(length)]),
                left=neighbour(-1),
                right=neighbour(length),
            )
            .filter(run.shift(1 - length) == run, pl.col("longest") >= length)
            .group_by("string")
            .agg(variety=pl.min_horizontal(pl.col("left").n_unique(), pl.col("right").n_unique()))
        )
        variety.update(strings.filter(pl.col("variety") > 1).iter_rows())
    return variety


def _split(units: Sequence[str], longest: int, variety: dict[str, int]) -> list[str]:
    """The split that covers most of the run with likely words. What lies between them is kept whole."""
    best, start_of = [0.0], [0]
    for end in range(1, len(units) + 1):
        score, start = max(
            (best[start] + (end - start) * log(variety.get("".join(units[start:end]), 1)), start)
            for start in range(max(0, end - longest), end)
        )
        best.append(score)
        start_of.append(start)
    pieces: list[list[str]] = [[]]
    end = len(units)
    while end:
        start = start_of[end]
        if end - start > 1:
            pieces += [list(units[start:end]), []]
        else:
            pieces[-1].insert(0, units[start])
        end = start
    return [word for piece in reversed(pieces) for word in _shortened(piece, longest)]


def _shortened(units: list[str], longest: int) -> list[str]:
    """A stretch that is too long for one word, in pieces of a usual word's length."""
    size = longest if len(units) <= longest else longest // 2
    return ["".join(units[start : start + size]) for start in range(0, len(units), size)]
