"""Keywords for each KC, from a unigram model of its items against one of all the others."""

import numpy as np
import polars as pl
from scipy import sparse

from kcgraph.arrays import Floats
from kcgraph.naming.corpus import Corpus
from kcgraph.naming.vectors import nearest, scaled_rows, tf_idf

KEYWORDS = 10
TOPIC_WORDS = 6
"""The first keywords give the KC's subject, which related KCs may share. The rest set it apart from them."""
RELATED_KCS = 10
SMOOTHING = 0.1


def score_terms(corpus: Corpus, members: sparse.csr_array) -> pl.DataFrame:
    """``kc, term, share, contrast, salience, score`` for each term of each KC. ``members`` is (kcs, items).

    ``share`` is P(w | KC) and ``contrast`` is log(P(w | KC) / P(w | other KCs)), so their product is the
    score of Goutte, Léger and Durand. ``salience`` says how well the word would do in a name.
    """
    # An item with several KCs is only partly about each.
    parts = scaled_rows(corpus.counts, members.sum(axis=0))
    counts = (members @ parts).sorted_indices()
    kc, term = counts.tocoo().coords
    size, everywhere = counts.sum(axis=1), counts.sum(axis=0)
    share = counts.data / size[kc]
    elsewhere = (everywhere[term] - counts.data + SMOOTHING) / (
        size.sum() - size[kc] + SMOOTHING * len(everywhere)
    )
    contrast = np.log(share / elsewhere)
    termhood = _termhood(corpus, members)[term]
    # Any word that is commoner here than elsewhere may give the subject, since more contrast only favours
    # rare words. But a word that most KCs have must be much commoner: it is likely part of a template.
    spread = np.bincount(term)[term] / len(size)
    weight = termhood * np.clip(contrast / spread**2, 0.01, 1)
    # A KC with a few items meets its subject's words too seldom to rank them, so related KCs add theirs.
    related = nearest(tf_idf(counts), RELATED_KCS).power(2) @ scaled_rows(counts, size)
    score = (share + related[kc, term]) * weight
    columns = {
        "share": share,
        "contrast": contrast,
        "salience": weight * np.sqrt(np.maximum(contrast, 1)),
        "score": score,
    }
    return pl.DataFrame({"kc": kc, "term": term, **columns}).cast({"kc": pl.UInt32, "term": pl.UInt32})


def _termhood(corpus: Corpus, members: sparse.csr_array) -> Floats:
    """(terms,) High for words that recur across a KC's items, and for acronyms; low for a name in a story."""
    holders = members @ corpus.counts.sign()
    recurrence = holders.sum(axis=0) / np.maximum(holders.sign().sum(axis=0), 1)
    term = corpus.words["term"].to_numpy()
    capitals = corpus.words["written"].str.contains(r"^\p{Lu}{2,}s?$").to_numpy()
    return recurrence * (1 + np.bincount(term, capitals) / np.bincount(term))


def choose_keywords(terms: pl.DataFrame) -> pl.DataFrame:
    """Up to ``KEYWORDS`` rows of ``score_terms`` for each KC, best first."""
    ranked = terms.sort("kc", "score", "term", descending=[False, True, False])
    ranked = ranked.with_columns(topic=pl.int_range(pl.len()).over("kc") < TOPIC_WORDS)
    paper_score = pl.col("share") * pl.col("contrast")
    is_own = (paper_score == paper_score.max().over("term")) & ~pl.col("topic").any().over("term")
    tier = pl.when("topic").then(0).when(is_own).then(1).otherwise(2)
    ranked = ranked.with_columns(tier=tier).sort("kc", "tier", maintain_order=True)
    return ranked.group_by("kc", maintain_order=True).head(KEYWORDS)
