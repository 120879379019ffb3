"""Short names for KCs, from the phrases that recur in their items."""

from collections.abc import Iterable, Iterator, Sequence

import polars as pl

from kcgraph.naming.unspaced import SCRIPTS

LONGEST_PHRASE = 3
CANDIDATES = 12
_UNSPACED_START = rf"^[{''.join(SCRIPTS)}\p{{Katakana}}]"


def best_phrases(words: pl.DataFrame, terms: pl.DataFrame) -> dict[int, list[tuple[str, list[int]]]]:
    """For each KC, its best runs of adjacent words as written, each with its terms.

    ``words`` are the corpus's words with a ``kc`` each, in order within a KC. ``terms`` is ``score_terms``.
    """
    words = words.join(terms.select("kc", "term", "salience"), ["kc", "term"], maintain_order="left")
    runs = pl.concat([_runs(words, length) for length in range(1, LONGEST_PHRASE + 1)])
    phrases = runs.group_by("kc", "key", maintain_order=True).agg(
        pl.col("terms", "phrase", "salience").first(),
        weight=pl.col("weight").sum(),
        items=pl.col("item").n_unique(),
    )
    # Words that are side by side in one item only are seldom a term.
    recurs = pl.col("items") > 1
    longest_one_off = pl.when(recurs.any().over("kc")).then(1).otherwise(2)
    phrases = phrases.filter(recurs | (pl.col("terms").list.len() <= longest_one_off))
    score = (pl.col("weight") * pl.col("salience")).round(6)
    phrases = phrases.sort(score, descending=True, maintain_order=True).select("kc", "phrase", "terms")
    best: dict[int, list[tuple[str, list[int]]]] = {}
    for kc, phrase, parts in phrases.group_by("kc", maintain_order=True).head(CANDIDATES).iter_rows():
        best.setdefault(kc, []).append((phrase, parts))
    return best


def _runs(words: pl.DataFrame, length: int) -> pl.DataFrame:
    def parts(column: str) -> list[pl.Expr]:
        return [pl.col(column).shift(-offset) for offset in range(length)]

    is_run = pl.all_horizontal(
        parts("place")[-1] == pl.col("place") + length - 1,
        *(parts(same)[-1] == pl.col(same) for same in ("kc", "text")),
    )
    gap = pl.when(pl.col("form").str.contains(_UNSPACED_START)).then(pl.lit("")).otherwise(pl.lit(" "))
    spaced = [pl.concat_str(form, gap) for form in parts("form")]
    runs = words.with_columns(
        terms=pl.concat_list(parts("term")),
        key=pl.concat_str(parts("term"), separator=" "),
        phrase=pl.concat_str(spaced).str.strip_chars(),
        salience=pl.sum_horizontal(parts("salience")),
    )
    is_varied = pl.col("terms").list.n_unique() == length
    # Options often follow each other with nothing but a capital between them.
    capitals = [word.str.contains(r"^\p{Lu}\p{Ll}") for word in parts("written")]
    is_one_phrase = ~pl.any_horizontal(False, *capitals[1:]) | (capitals[0] & (length == 2))
    return runs.filter(is_run, is_varied, is_one_phrase).select(
        "kc", "item", "key", "terms", "phrase", "salience", "weight"
    )


def name_options(phrases: Sequence[tuple[str, list[int]]]) -> Iterator[str]:
    """Ever longer names from a KC's best phrases. Each has two words or more, if the KC has."""
    chosen: list[str] = []
    used: set[int] = set()
    for phrase, terms in phrases:
        if used.isdisjoint(terms) and len(chosen) < 3:
            chosen.append(phrase if chosen else phrase[0].upper() + phrase[1:])
            used.update(terms)
            if len(used) > 1:
                yield ", ".join(chosen)
    if len(used) == 1:
        yield chosen[0]


def distinct_names(options: dict[str, list[str]], taken: Iterable[str]) -> dict[str, str]:
    """For each KC id, its first option that is free in any letter case, or else one with the id added."""
    used = {name.casefold() for name in taken}
    names = {}
    for kc, choices in options.items():
        name = next((choice for choice in choices if choice.casefold() not in used), choices[0])
        while name.casefold() in used:
            name = f"{name} ({kc})"
        used.add(name.casefold())
        names[kc] = name
    return names
