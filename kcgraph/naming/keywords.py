"""From the text of each KC's items to its keywords, its name and its typical items."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import sparse

from kcgraph.arrays import Floats
from kcgraph.naming.text import Corpus, indexed
from kcgraph.naming.vectors import largest_in_rows, membership, nearest, scaled_rows, tf_idf
from kcgraph.wording import counted

KEYWORDS = 10
TOPIC_WORDS = 6
"""The first keywords give the KC's subject, which related KCs may share. The rest set it apart from them."""
RELATED_KCS = 10
"""A KC's words are ranked with the help of this many of the KCs that are most like it."""
LENDERS = 20
"""It may borrow a keyword from this many."""
LEAST_LENDERS = 3
"""That word must be the first keyword of this many: one or two may differ from the KC by that very word."""
LEAST_SUPPORT = 0.5
"""The least sum of their cosines with the KC."""
SMOOTHING = 0.1
CANDIDATES = 20
"""Names are made from this many of a KC's best terms, and its keywords."""
LONGEST_PHRASE = 3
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
    """Best first, in lower case. The last may come from related KCs rather than from its own items."""
    items: int
    typical_items: tuple[str, ...]
    """The ids of the items that are most like the rest."""
    examples: tuple[str, ...]
    """The start of the text of each typical item."""


def describe_kcs(corpus: Corpus, tags: pl.DataFrame, taken: Iterable[str] = ()) -> list[NamedKC]:
    """Describe the KCs of some ``item, kc`` ids, in order of id. No name is one of those ``taken``."""
    kcs = tags["kc"].unique().sort().to_list()
    tags = indexed(tags.select(pl.col("kc").rank("dense") - 1, "item"), corpus.items)
    tags = tags.unique().sort("kc", "item")
    sizes = np.bincount(tags["kc"], minlength=len(kcs)).tolist()
    if not corpus.words["item"].is_in(tags["item"].implode()).any():
        return [NamedKC(kc, kc, (), size, (), ()) for kc, size in zip(kcs, sizes, strict=True)]
    members = sparse.csr_array((np.ones(len(tags)), tags.to_numpy().T), (len(kcs), len(corpus.items)))
    typical = _typical_items(corpus, members)
    questions = dict(corpus.passages.filter(pl.col("text") != "").unique("item", keep="first").iter_rows())
    # An item with several KCs is only partly about each.
    counts = (members @ scaled_rows(corpus.counts, members.sum(axis=0))).sorted_indices()
    related = nearest(tf_idf(counts), LENDERS)
    terms = _best_terms(_score_terms(counts, related, _termhood(corpus, members)))
    words = _uses(terms, corpus, tags)
    keywords, phrases = _with_borrowed(_keywords(words), terms, counts, related), _phrases(words)
    # The KCs with most items choose first, and so get the shortest names.
    options = {kcs[k]: list(_name_options(phrases[k])) for k in sorted(phrases, key=lambda k: (-sizes[k], k))}
    names = distinct_names(options, [*taken, *kcs])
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


def _typical_items(corpus: Corpus, members: sparse.csr_array) -> list[list[int]]:
    """For each KC, the items with words that are closest to its mean."""
    vectors = tf_idf(corpus.counts)
    typical = []
    for items in np.split(members.indices, members.indptr[1:-1]):
        own = vectors[items]
        similarity = (own @ own.sum(axis=0)).round(6)
        best = np.argsort(-similarity, kind="stable")[:TYPICAL_ITEMS]
        typical.append(items[best[similarity[best] > 0]].tolist())
    return typical


def _excerpt(text: str) -> str:
    return text if len(text) <= EXCERPT else text[: EXCERPT - 1].rstrip() + "…"


def _score_terms(counts: sparse.csr_array, related: sparse.csr_array, termhood: Floats) -> pl.DataFrame:
    """``kc, term, rank, divergence, salience`` for each entry of the (kcs, terms) ``counts``.

    ``divergence`` is P(w | KC) log(P(w | KC) / P(w | other KCs)), after Goutte, Léger and Durand (EDM 2015).
    With few items it favours one-off words, so ``rank`` (from 0) follows another score. ``salience`` says
    how well one use of the word would do in a name.
    """
    kc, term = counts.tocoo().coords
    size, everywhere = counts.sum(axis=1), counts.sum(axis=0)
    share = counts.data / size[kc]
    elsewhere = (everywhere[term] - counts.data + SMOOTHING) / (
        size.sum() - size[kc] + SMOOTHING * len(everywhere)
    )
    log_ratio = np.log(share / elsewhere)
    # Any word that is commoner here than elsewhere may give the subject, since a higher ratio only favours
    # rare words. But a word that most KCs have must be much commoner: it is likely part of a template.
    spread = np.bincount(term)[term] / len(size)
    weight = termhood[term] * np.clip(log_ratio / spread**2, 0.01, 1)
    # A KC with a few items meets its subject's words too seldom to rank them, so related KCs add theirs.
    nearby = largest_in_rows(related, RELATED_KCS).power(2) @ scaled_rows(counts, size)
    score = (share + nearby[kc, term]) * weight
    # A word that leads some KC's ranking is one of the course's own terms, and so suits a name.
    prominence = np.zeros(len(everywhere))
    np.maximum.at(prominence, term, score / np.bincount(kc, score)[kc])
    salience = weight * np.sqrt(np.maximum(log_ratio, 1) * prominence[term])
    terms = pl.DataFrame(
        {"kc": kc, "term": term, "rank": score, "divergence": share * log_ratio, "salience": salience}
    )
    rank = pl.col("rank").rank("ordinal", descending=True).over("kc") - 1
    return terms.with_columns(pl.col("kc", "term").cast(pl.UInt32), rank)


def _termhood(corpus: Corpus, members: sparse.csr_array) -> Floats:
    """(terms,) High for words that recur across a KC's items, and for acronyms; low for a name in a story."""
    holders = members @ corpus.counts.sign()
    recurrence = holders.sum(axis=0) / np.maximum(holders.sign().sum(axis=0), 1)
    term = corpus.words["term"].to_numpy()
    capitals = corpus.words["written"].str.contains(r"^\p{Lu}{2,}s?$").to_numpy()
    return recurrence * (1 + np.bincount(term, capitals) / np.bincount(term))


def _best_terms(terms: pl.DataFrame) -> pl.DataFrame:
    """Each KC's best terms, ranked anew: topic words, then those that mark it more than any other KC."""
    is_topic = pl.col("rank") < TOPIC_WORDS
    divergence = pl.col("divergence")
    is_own = (divergence == divergence.max().over("term")) & ~is_topic.any().over("term")
    terms = terms.sort("kc", ~is_topic, ~is_own, "rank")
    rank = pl.int_range(pl.len()).over("kc")
    terms = terms.filter((pl.col("rank") < CANDIDATES) | (rank < KEYWORDS))
    return terms.select("kc", "term", "salience", rank=rank)


def _uses(terms: pl.DataFrame, corpus: Corpus, tags: pl.DataFrame) -> pl.DataFrame:
    """A row for each use of a KC's terms, in reading order. ``place`` is the word's row in the corpus."""
    written = pl.col("written")
    forms = corpus.words.group_by("written").agg(pl.col("word").first(), pl.col("opens").all())
    # A word keeps capitals that it always has, unless they may only mean that it starts a sentence.
    capitalised = forms.filter(
        pl.col("word").is_unique(), written.str.contains(r".\p{Lu}") | ~pl.col("opens")
    )
    usual = pl.when(written.is_in(capitalised["written"].implode())).then("written").otherwise("word")
    places = corpus.words.select("item", "term").with_row_index("place")
    uses = places.join(tags, "item").join(terms, ["kc", "term"]).sort("kc", "place")
    return uses.hstack(corpus.words[uses["place"]].select("weight", "joint", word=usual))


def _keywords(words: pl.DataFrame) -> dict[int, list[str]]:
    """For each KC, its first terms, each in the form that it has most often."""
    forms = words.filter(pl.col("rank") < KEYWORDS).group_by("kc", "rank").agg(pl.col("word").mode().min())
    return dict(forms.sort("rank").group_by("kc").agg(pl.col("word").str.to_lowercase()).iter_rows())


def _with_borrowed(
    keywords: dict[int, list[str]], terms: pl.DataFrame, counts: sparse.csr_array, related: sparse.csr_array
) -> dict[int, list[str]]:
    """The last keyword gives way to the usual first keyword of related KCs, if the KC's items lack that.

    Items often take the subject of their unit for granted. A KC with too few words to fill its keywords
    borrows none: its items follow a template, which leaves out only what does not apply.
    """
    leads = terms.filter(rank=0).select("kc", "term")
    written = {term: keywords[kc][0] for kc, term in leads.iter_rows()}
    lead = np.full(counts.shape[0], -1)
    lead[leads["kc"]] = leads["term"]
    led_by = membership(lead, counts.shape[1])
    support = (related @ led_by) * (related.sign() @ led_by >= LEAST_LENDERS)
    subjects = largest_in_rows(support * (support >= LEAST_SUPPORT), 1)
    return keywords | {
        kc: [*keywords[kc][:-1], written[term]]
        for kc, term in zip(*subjects.nonzero(), strict=True)
        if len(keywords[kc]) == KEYWORDS and not counts[kc, term]
    }


def _phrases(words: pl.DataFrame) -> dict[int, list[tuple[str, list[int]]]]:
    """For each KC, the runs of its words as written, best first, each with its terms."""
    phrases = pl.concat(_runs(words, length) for length in range(1, LONGEST_PHRASE + 1))
    # Words that are side by side in one item only are seldom a term.
    recurs = pl.col("items") > 1
    longest_one_off = pl.when(recurs.any().over("kc")).then(1).otherwise(2)
    phrases = phrases.filter(recurs | (pl.col("terms").list.len() <= longest_one_off))
    phrases = phrases.sort(pl.col("score").round_sig_figs(6), descending=True, maintain_order=True)
    found: dict[int, list[tuple[str, list[int]]]] = {}
    for kc, phrase, parts in phrases.select("kc", "phrase", "terms").iter_rows():
        found.setdefault(kc, []).append((phrase, parts))
    return found


def _runs(words: pl.DataFrame, length: int) -> pl.DataFrame:
    """``kc, terms, phrase, items, score`` for each distinct run of this many joined words."""

    def parts(column: str) -> list[pl.Expr]:
        return [pl.col(column).shift(-offset).alias(f"{column}{offset}") for offset in range(length)]

    keys = [f"term{offset}" for offset in range(length)]
    joined = (joint + word for joint, word in zip(parts("joint")[1:], parts("word")[1:], strict=True))
    runs = words.with_columns(
        *parts("term"),
        phrase=pl.concat_str("word", *joined),
        score=pl.col("weight") * pl.sum_horizontal(parts("salience")),
    )
    is_run = (parts("place")[-1] == pl.col("place") + length - 1) & (parts("kc")[-1] == pl.col("kc"))
    runs = runs.filter(is_run, pl.col("phrase").is_not_null())
    runs = runs.group_by("kc", *keys, maintain_order=True).agg(
        pl.col("phrase").mode().min(), pl.col("score").sum(), items=pl.col("item").n_unique()
    )
    runs = runs.with_columns(terms=pl.concat_list(keys)).drop(keys)
    return runs.filter(pl.col("terms").list.n_unique() == length)


def _name_options(phrases: Sequence[tuple[str, list[int]]]) -> Iterator[str]:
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


def overview(kcs: Sequence[NamedKC]) -> list[str]:
    """Lines for a summary: the largest KCs, each with its name and first keywords."""
    lines = []
    for kc in sorted(kcs, key=lambda kc: -kc.items)[:SHOWN]:
        title = kc.name if kc.name == kc.kc else f"{kc.kc}  {kc.name}"
        keywords = f": {' '.join(kc.keywords[:5])}" if kc.keywords else ""
        lines.append(f"  {title} ({counted(kc.items, 'item')}){keywords}")
    return lines + [f"  and {len(kcs) - SHOWN:,} more"] * (len(kcs) > SHOWN)
