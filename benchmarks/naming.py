"""Keywords against the labels that people gave the KCs: ``python -m benchmarks.naming --data FOLDER``.

``FOLDER/naming/SET`` holds ``items.csv`` (or ``.csv.gz``) and ``labels.csv``. Labels are read only to score.
"""

import argparse
import re
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import polars as pl

import kcgraph
from benchmarks.common import markdown_table
from kcgraph.naming.items import open_items, read_item_text
from kcgraph.naming.keywords import KEYWORDS
from kcgraph.naming.text import ENGLISH_STOP_WORDS, Corpus, indexed, tokenize

Keywords = dict[str, list[str]]


def word_counts(words: pl.DataFrame, tags: pl.DataFrame) -> pl.DataFrame:
    """``kc, word, count``, with the word's count ``everywhere`` and the KC's ``size``."""
    counts = words.join(tags, "item").group_by("kc", "word").agg(count=pl.len().cast(pl.Float64))
    count = pl.col("count")
    return counts.with_columns(everywhere=count.sum().over("word"), size=count.sum().over("kc"))


def top(counts: pl.DataFrame, score: pl.Expr) -> Keywords:
    ranked = counts.sort(score.round(12), "word", descending=[True, False])
    return dict(ranked.group_by("kc").agg(pl.col("word").head(KEYWORDS)).iter_rows())


def methods(path: Path) -> tuple[dict[str, Keywords], pl.DataFrame]:
    """Each method's keywords, and the counts of all words."""
    text = read_item_text(open_items(path))
    corpus = Corpus.of(text.items, text.passages)
    tags = indexed(text.tags, corpus.items)
    tokens = tokenize(corpus.passages["text"]).filter(pl.col("word").str.len_chars() > 1)
    every = word_counts(tokens.with_columns(item=corpus.passages["item"].gather(tokens["passage"])), tags)
    content = word_counts(corpus.words, tags)
    count, everywhere, size = pl.col("count"), pl.col("everywhere"), pl.col("size")
    elsewhere = (everywhere - count + 1) / (count.sum() - size + pl.col("word").n_unique())
    paper = count / size * (count / size / elsewhere).log()
    return {
        "kcgraph": {kc.kc: list(kc.keywords) for kc in kcgraph.name(path).kcs},
        "Paper's score": top(every, paper),
        "Paper's score, no stop words": top(content, paper),
        "c-TF-IDF": top(content, count * (1 + count.sum() / pl.col("kc").n_unique() / everywhere).log()),
        "Most frequent words": top(content, count),
    }, every


def hit_rate(keywords: Keywords, labels: dict[str, str], first: int, key: Callable[[str], str]) -> float:
    """The share of labelled KCs with a word of the label, other than a function word, among the first few."""
    hits = []
    for kc, label in labels.items():
        wanted = set(re.findall("[a-z]{3,}", label.lower())) - ENGLISH_STOP_WORDS
        hits.append(not set(map(key, wanted)).isdisjoint(map(key, keywords.get(kc, [])[:first])))
    return float(np.mean(hits))


def rows(folder: Path) -> Iterator[list[object]]:
    found, counts = methods(next(folder.glob("items.csv*")))
    labels = dict(pl.read_csv(folder / "labels.csv").iter_rows())
    share = {(kc, word): count / everywhere for kc, word, count, everywhere, _ in counts.iter_rows()}
    for method, keywords in found.items():
        uses = Counter(word for words in keywords.values() for word in words)
        yield [
            folder.name,
            method,
            hit_rate(keywords, labels, KEYWORDS, lambda word: word[:5]),
            hit_rate(keywords, labels, KEYWORDS, lambda word: word.removesuffix("s")[:5]),
            hit_rate(keywords, labels, 3, lambda word: word[:5]),
            sum(count == 1 for count in uses.values()) / uses.total(),
            len(uses) / uses.total(),
            float(np.mean([share.get((kc, word), 0) for kc, words in keywords.items() for word in words])),
        ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="FOLDER")
    folders = sorted((parser.parse_args().data / "naming").iterdir())
    header = [
        "Set",
        "Method",
        "Hit in 10",
        "Plurals alike",
        "Hit in 3",
        "Specificity",
        "Diversity",
        "Concentration",
    ]
    print(markdown_table(header, [row for folder in folders for row in rows(folder)]))


if __name__ == "__main__":
    main()
