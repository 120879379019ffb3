"""The largest input that kcgraph takes."""

import polars as pl

from kcgraph.errors import KcgraphError

MAX_ANSWERS = 100_000_000
MAX_KCS = 5_000


def refuse_too_many_answers(count: int, source: str) -> None:
    """Stop if ``source`` has more rows than kcgraph can hold."""
    if count > MAX_ANSWERS:
        raise KcgraphError(
            f"{source} has about {count:,} rows, and the limit is {MAX_ANSWERS:,}. "
            "Use a sample of the students, with all of their answers."
        )


def refuse_too_many_kcs(kcs: pl.Series) -> None:
    """Stop if there are more KCs than kcgraph can search, which usually means the wrong column."""
    if len(kcs) > MAX_KCS:
        raise KcgraphError(
            f"Found {len(kcs):,} or more KCs, such as {kcs[0][:60]!r}, and the limit is {MAX_KCS:,}. "
            "If free text or an id was taken for the KC, name the right column with --column kc=NAME."
        )
