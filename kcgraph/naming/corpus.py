"""Item text, ready to be counted."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import polars as pl
from scipy import sparse

from kcgraph.naming.words import content_words, plain_text

LEAD = 3
"""A word counts for half after this many others: a question names its subject before its options."""


@dataclass(frozen=True, eq=False)
class Corpus:
    """The words of some items."""

    items: tuple[str, ...]
    passages: pl.DataFrame
    """``item, text``: the item's index, and its question, hint or feedback without markup."""
    words: pl.DataFrame
    """The passages' ``content_words``, with ``item``, ``weight`` and ``term``: the index of the stem."""

    @classmethod
    def of(cls, items: tuple[str, ...], passages: pl.DataFrame) -> Corpus:
        """From ``item, text`` rows, where ``item`` is an id. Rows of other items are left out."""
        index = pl.DataFrame({"id": items}, {"id": pl.String}).with_row_index("item")
        passages = passages.rename({"item": "id"}).join(index, "id", maintain_order="left")
        passages = passages.select("item", text=plain_text(passages["text"]))
        words = content_words(passages["text"])
        earlier = pl.int_range(pl.len()).over("text")
        words = words.with_columns(
            item=passages["item"].gather(words["text"]),
            weight=LEAD / (LEAD + earlier),
            term=pl.col("stem").rank("dense") - 1,
        )
        return cls(items, passages, words)

    @cached_property
    def counts(self) -> sparse.csr_array:
        """(items, terms) The weight of each term in each item."""
        item, term, weight = (self.words[column].to_numpy() for column in ("item", "term", "weight"))
        shape = len(self.items), np.max(term, initial=0) + 1
        return sparse.csr_array((weight, (item.astype(int), term.astype(int))), shape)
