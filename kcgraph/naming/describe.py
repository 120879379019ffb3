"""From the text of each KC's items to its name, keywords and typical items."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from kcgraph.naming.corpus import Corpus
from kcgraph.naming.keywords import choose_keywords, score_terms
from kcgraph.naming.phrases import best_phrases, distinct_names, name_options
from kcgraph.naming.vectors import tf_idf
from kcgraph.wording import counted

TYPICAL_ITEMS = 3
EXCERPT = 200
SHOWN = 10


@dataclass(frozen=True)
class NamedKC:
    """What the text of a KC's items says about it."""

    kc: str
    name: str
    """No two KCs have the same. It is the id where the items have no words."""
    keywords: tuple[str, ...]
    """Best first, in lower case."""
    items: int
    typical_items: tuple[str, ...]
    """The ids of the items that are most like the rest."""
    examples: tuple[str, ...]
    """The start of the text of each typical item."""


def describe_kcs(corpus: Corpus, tags: pl.DataFrame, taken: Iterable[str] = ()) -> list[NamedKC]:
    """Describe the KCs of some ``item, kc`` ids, in order of id. No name is one of those ``taken``."""
    kcs = tags["kc"].unique().sort().to_list()
    index = pl.DataFrame({"id": corpus.items}, {"id": pl.String}).with_row_index("item")
    pairs = tags.select(id="item", kc=pl.col("kc").rank("dense") - 1).join(index, "id")
    pairs = pairs.select("kc", "item").unique().sort("kc", "item")
    sizes = np.bincount(pairs["kc"], minlength=len(kcs)).tolist()
    words = _in_usual_form(pairs.join(corpus.words, "item").sort("kc", "place"))
    if words.is_empty():
        return [NamedKC(kc, kc, (), size, (), ()) for kc, size in zip(kcs, sizes, strict=True)]
    members = sparse.csr_array((np.ones(len(pairs)), pairs.to_numpy().T), (len(kcs), len(corpus.items)))
    terms = score_terms(corpus, members)
    forms = words.select("kc", "term", pl.col("form").str.to_lowercase()).unique()
    chosen = choose_keywords(terms).join(forms, ["kc", "term"], maintain_order="left")
    keywords = dict(chosen.group_by("kc").agg("form").iter_rows())
    phrases = best_phrases(words, terms)
    # The KCs with most items choose first, and so get the shortest names.
    options = {kcs[k]: list(name_options(phrases[k])) for k in sorted(phrases, key=lambda k: (-sizes[k], k))}
    names = distinct_names(options, [*taken, *kcs])
    typical = _typical_items(corpus, members)
    questions = dict(corpus.passages.filter(pl.col("text") != "").unique("item", keep="first").iter_rows())
    return [
        NamedKC(
            kc=kc,
            name=names.get(kc, kc),
            keywords=tuple(keywords.get(k, ())),
            items=sizes[k],
            typical_items=tuple(corpus.items[item] for item in typical[k]),
            examples=tuple(_excerpt(questions[item]) for item in typical[k]),
        )
        for k, kc in enumerate(kcs)
    ]


def _in_usual_form(words: pl.DataFrame) -> pl.DataFrame:
    """Add ``form``: the term as its KC most often spells it, with capitals only if it always has them."""
    spelling = pl.col("word").mode().min().over("kc", "term")
    always = pl.col("written").n_unique().over("word") == 1
    # One capital may only mean that the word starts a sentence.
    keeps_case = always & (pl.col("written").str.contains(r".\p{Lu}") | ~pl.col("opens").all().over("word"))
    words = words.with_columns(cased=pl.when(keeps_case).then("written").otherwise("word"), spelling=spelling)
    return words.with_columns(
        form=pl.col("cased").filter(pl.col("word") == pl.col("spelling")).first().over("kc", "term")
    )


def _typical_items(corpus: Corpus, members: sparse.csr_array) -> list[list[int]]:
    """For each KC, the items with words that are closest to its mean."""
    vectors = tf_idf(corpus.counts)
    typical = []
    for items in np.split(members.indices, members.indptr[1:-1]):
        own = vectors[items]
        closeness = (own @ own.sum(axis=0)).round(6)
        best = np.argsort(-closeness, kind="stable")[:TYPICAL_ITEMS]
        typical.append(items[best[closeness[best] > 0]].tolist())
    return typical


def _excerpt(text: str) -> str:
    return text if len(text) <= EXCERPT else text[: EXCERPT - 1].rstrip() + "…"


def overview(kcs: Sequence[NamedKC]) -> list[str]:
    """Lines for a summary: the largest KCs, each with its name and first keywords."""
    lines = []
    for kc in sorted(kcs, key=lambda kc: -kc.items)[:SHOWN]:
        title = kc.name if kc.name == kc.kc else f"{kc.kc}  {kc.name}"
        keywords = f": {' '.join(kc.keywords[:5])}" if kc.keywords else ""
        lines.append(f"  {title} ({counted(kc.items, 'item')}){keywords}")
    return lines + [f"  and {len(kcs) - SHOWN:,} more"] * (len(kcs) > SHOWN)
