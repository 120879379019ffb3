"""From an item's text, with its HTML and LaTeX, to the terms that tell its subject."""

# ruff: noqa: RUF001

from __future__ import annotations

import html
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import log

import numpy as np
import polars as pl
from bm25s import stopwords
from scipy import sparse
from selectolax.lexbor import LexborHTMLParser
from Stemmer import Stemmer

LEAD = 3
"""A word counts for half after this many others: a question names its subject before its options."""
ASKED = 0.3
"""What a word gains in the sentence that asks the question, which may come after a long story."""
LONGEST_WORD = 40
"""Anything longer is encoded data."""

# The longer lists that libraries offer drop subjects too: "area", "line", "number", "mean", "interest".
_MORE_ENGLISH = """
according across almost along already also although always among another anyone anything around behind beside
best better cannot could done eg either else enough etc even ever every get gets give given gives go goes
going got however ie instead least less let like likely made make makes many may might mr mrs ms much must
need needs neither never none often one ones onto others per please quite rather really said say says see
several shall since someone something sometimes still take therefore though three throughout thus toward
towards two unless upon us use used uses using versus via vs want way well whatever whereas whether whose
within without would yet
"""
_QUESTION_WORDS = """
al answer answers based choice choices choose click complete contains correct correctly describe describes
determine enter et false feedback find following hint hints incorrect indicate kind option options question
questions refers select show shown shows sorry statement statements suppose thing things true try wrong yes
combien cómo cuál cuáles cuánto cuántos folgende folgenden hoeveel quais qual quali quanto quel quelle quelles
quels seguente seguenti seguinte siguiente siguientes suivant suivante waar welke какие какое сколько это
"""
ENGLISH_STOP_WORDS = frozenset((*stopwords.STOPWORDS_EN_PLUS, *_MORE_ENGLISH.split()))
_ALWAYS_DROPPED = sorted({*ENGLISH_STOP_WORDS, *_QUESTION_WORDS.split()})
_STOP_WORDS = {
    "english": sorted(ENGLISH_STOP_WORDS),
    "danish": stopwords.STOPWORDS_DANISH,
    "dutch": stopwords.STOPWORDS_DUTCH,
    "french": stopwords.STOPWORDS_FRENCH,
    "german": stopwords.STOPWORDS_GERMAN,
    "italian": stopwords.STOPWORDS_ITALIAN,
    "norwegian": stopwords.STOPWORDS_NORWEGIAN,
    "portuguese": stopwords.STOPWORDS_PORTUGUESE,
    "russian": stopwords.STOPWORDS_RUSSIAN,
    "spanish": stopwords.STOPWORDS_SPANISH,
    "swedish": stopwords.STOPWORDS_SWEDISH,
    "turkish": stopwords.STOPWORDS_TURKISH,
}
"""By the name of the language's Snowball stemmer."""
_COURSE_VOTES = 1.5
"""The stop words by which the course's main language leads in each passage."""
_CHINESE_PARTICLES = "下列|以下|什么|多少|哪个|哪些|[的是吗呢请]"
_OF = ("of", "de", "des", "du", "del", "della", "di", "da", "do", "van")
_ARTICLES = ("a", "an", "the", "la", "las", "los", "un", "una", "um", "uma", "de", "het", "een")

# "a<b and c>d" and "List<String>" are not HTML.
_IS_HTML = re.compile(
    r"""(?i)</[a-z][\w:-]*>|<(?:br|hr|p|li) ?/?>|<!--|<[a-z][\w:-]*\s+[\w:-]+=["'\w][^<>]*>"""
)
# Formulas within HTML often leave theirs unescaped, and a parser would swallow the text that follows.
_LESS_THAN = re.compile(r"(?i)<(?![!?/]|[a-z][\w:-]*(?:\s[^<>=]*=[^<>]*|\s*/?)>)")
_INLINE_TAGS = ["a", "abbr", "b", "code", "em", "font", "i", "mark", "s", "small", "span", "strong", "u"]
_NOT_PROSE = (
    (r"(?i)\b(?:https?://|www\.|data:\w+/)[!-~]+|@@PLUGINFILE@@\S*|\[/?(?:latex|tex|mathjax\w*)\]", " "),
    (r"\$\$", " "),
    (r"\$([^$\s][^$]*[^$\s]|[^$\s])\$(\D|$)", " ${1}${2}"),
    (r"\\(?:begin|end)\{[^}]*\}(?:\{[lcr| ]+\})?", " "),
    (r"\\(?:color|textcolor|label|ref|hspace|vspace|includegraphics)\*?(?:\[[^\]]*\])?\{[^}]*\}", " "),
    (r"\\\\", " "),
    (r"\\((?:arc)?(?:sin|cos|tan)h?|cot|sec|csc|log|ln|exp|lim|det|gcd)(\b|[_\d])", " ${1} ${2}"),
    (r"\\[A-Za-z]+|\\[()\[\],;!]|[{}]", " "),
    (r"[\u00ad\u200b]", ""),
    (r"[\s\p{Cc}]+", " "),
)

_UNSPACED_SCRIPTS = (r"\p{Han}", r"\p{Hiragana}", r"\p{Thai}", r"\p{Lao}", r"\p{Khmer}", r"\p{Myanmar}")
_UNSPACED = "".join(_UNSPACED_SCRIPTS)
_KATAKANA = r"\p{Katakana}ー"
_TOKEN = "|".join(
    [
        rf"(?:[A-Za-z]-)?[\p{{L}}\p{{M}}\u200c--[{_UNSPACED}{_KATAKANA}]]+",
        f"[{_KATAKANA}]+",
        *(rf"[{script}--\d]+" for script in _UNSPACED_SCRIPTS),
        r"\S",
    ]
)
# A letter with its marks, and with the Thai and Lao vowels that are written before or after it.
_SYLLABLE = r"[เ-ไເ-ໄ]?\p{L}[\p{M}ะาำະາຳ]*"
_LONGEST_HAN_WORD = 5
_LONGEST_UNSPACED_WORD = 8


@dataclass(frozen=True, eq=False)
class Corpus:
    """The words of some items."""

    items: tuple[str, ...]
    passages: pl.DataFrame
    """``item, text``: the item's index, and its question, hint or feedback without markup."""
    words: pl.DataFrame
    """The passages' ``content_words``, with each one's ``item`` and ``weight``."""

    @classmethod
    def of(cls, items: tuple[str, ...], passages: pl.DataFrame) -> Corpus:
        """From ``item, text`` rows, where ``item`` is an id. Rows of other items are left out."""
        passages = indexed(passages, items)
        passages = passages.select("item", text=plain_text(passages["text"]))
        words = content_words(passages["text"])
        earlier = pl.int_range(pl.len()) - pl.col("passage").search_sorted(pl.col("passage"))
        weight = LEAD / (LEAD + earlier) + ASKED * pl.col("asks")
        item = passages["item"].gather(words["passage"])
        return cls(items, passages, words.with_columns(item=item, weight=weight))

    @cached_property
    def counts(self) -> sparse.csr_array:
        """(items, terms) The weight of each term in each item."""
        item, term, weight = (self.words[column].to_numpy() for column in ("item", "term", "weight"))
        return sparse.csr_array((weight, (item, term)), (len(self.items), np.max(term, initial=0) + 1))


def indexed(rows: pl.DataFrame, items: Sequence[str]) -> pl.DataFrame:
    """The rows whose ``item`` is one of ``items``, with its index in place of its id."""
    index = pl.col("item").cast(pl.Enum(items), strict=False).to_physical().cast(pl.UInt32)
    return rows.with_columns(index).drop_nulls("item")


def plain_text(texts: pl.Series) -> pl.Series:
    """Text on one line, without markup. Formulas keep their letters, numbers and function names."""
    # Twice, because exports often hold HTML that was escaped once more.
    texts = pl.Series([_without_html(_without_html(text)) for text in texts], dtype=pl.String)
    for pattern, replacement in _NOT_PROSE:
        texts = texts.str.replace_all(pattern, replacement)
    return texts.str.normalize("NFC").str.strip_chars()


def _without_html(text: str) -> str:
    if "<" not in text or not _IS_HTML.search(text):
        return html.unescape(text)
    page = LexborHTMLParser(_LESS_THAN.sub("&lt;", text))
    page.strip_tags(["script", "style", "svg", "annotation"])
    page.unwrap_tags(_INLINE_TAGS)
    page.merge_text_nodes()
    return page.text(separator=" ")


def tokenize(passages: pl.Series) -> pl.DataFrame:
    """``passage, written, word``: every word and sign of some plain texts, in reading order.

    ``passage`` is the position in ``passages``, and ``word`` is in lower case.
    """
    written = passages.str.replace_all(_CHINESE_PARTICLES, ",").str.extract_all(_TOKEN)
    tokens = pl.DataFrame({"written": written}).with_row_index("passage").explode("written").drop_nulls()
    runs = tokens["written"].unique(maintain_order=True)
    runs = runs.filter(runs.str.contains(f"^[{_UNSPACED}]"))
    if len(runs):
        split = pl.DataFrame({"written": runs, "words": _segmented(runs)})
        tokens = tokens.join(split, "written", "left", maintain_order="left").explode("words")
        tokens = tokens.select("passage", written=pl.coalesce("words", "written"))
    return tokens.with_columns(word=pl.col("written").str.to_lowercase())


def content_words(passages: pl.Series) -> pl.DataFrame:
    """The tokens that can be keywords, with four more columns.

    ``term`` is the index of the word's stem. ``opens`` is true where no word comes straight before, as at the
    start of a sentence, and ``asks`` where the sentence ends in a question mark or a colon. ``joint`` is what
    ties the word to the row before in one phrase, and null if nothing does.
    """
    tokens = tokenize(passages)
    is_stop_word, language = _stop_words(tokens)
    word = pl.col("word")
    # Beside kanji, hiragana spell Japanese endings and particles.
    has_kanji = passages.str.contains(r"\p{Han}").gather(tokens["passage"])
    is_ending = word.str.contains(r"^\p{Hiragana}") & has_kanji
    tokens = tokens.with_columns(
        is_content=word.str.len_chars().is_between(2, LONGEST_WORD) & ~is_stop_word & ~is_ending
    )
    opens = ~_before("written", 1).str.contains(r"^\p{L}").fill_null(False)
    ends = word.is_in(list(".!?:。！？：")) | pl.col("passage").is_last_distinct()
    asks = pl.when(ends).then(word.is_in(list("?:？："))).backward_fill()
    tokens = tokens.with_columns(opens=opens, asks=asks, joint=_joint())
    words = tokens.filter("is_content").drop("is_content")
    vocabulary = words["word"].unique()
    stems = pl.Series(Stemmer(language).stemWords(vocabulary), dtype=pl.String)
    return words.with_columns(term=word.replace_strict(vocabulary, stems.rank("dense") - 1))


def _stop_words(tokens: pl.DataFrame) -> tuple[pl.Series, str]:
    """Whether each token is a stop word, and the language that the course has most stop words of.

    A list other than the English one applies only to passages in its language: "die" and "son" are subjects
    in English.
    """
    lists = pl.DataFrame(
        {"language": list(_STOP_WORDS), "word": [sorted(set(w)) for w in _STOP_WORDS.values()]}
    )
    found = tokens.with_row_index("token").filter(pl.col("word").str.len_chars() > 1)
    found = found.join(lists.explode("word"), "word")
    totals = dict(found["language"].value_counts().iter_rows())
    main = max(_STOP_WORDS, key=lambda language: totals.get(language, 0))
    votes = pl.col("votes")
    found = found.with_columns(
        votes=pl.len().over("passage", "language") + _COURSE_VOTES * (pl.col("language") == main)
    )
    found = found.filter(votes == votes.max().over("passage"), votes > _COURSE_VOTES)
    return tokens["word"].is_in(_ALWAYS_DROPPED).scatter(found["token"].unique(), True), main


def _before(column: str, steps: int) -> pl.Expr:
    """The value this many tokens earlier, if that is in the same passage."""
    return pl.when(pl.col("passage").shift(steps) == pl.col("passage")).then(pl.col(column).shift(steps))


def _joint() -> pl.Expr:
    """A space, a hyphen, or the words in "area *of a* circle"."""
    written, first, second = pl.col("written"), _before("word", 1), _before("word", 2)
    # Options often follow each other with nothing but a capital between them.
    starts_option = written.str.contains(r"^\p{Lu}\p{Ll}") & _before("written", 1).str.contains(r"^\p{Ll}")
    ends_phrase = ~_before("is_content", -1).fill_null(False)
    is_unspaced = written.str.contains(f"^[{_UNSPACED}{_KATAKANA}]")
    space = pl.when(is_unspaced).then(pl.lit("")).otherwise(pl.lit(" "))
    return (
        pl.when(_before("is_content", 1))
        .then(pl.when(~starts_option).then(space))
        .when(_before("is_content", 2) & (first == "-"))
        .then(first)
        .when(_before("is_content", 2) & first.is_in(_OF) & ends_phrase)
        .then(" " + first + " ")
        .when(_before("is_content", 3) & second.is_in(_OF) & first.is_in(_ARTICLES) & ends_phrase)
        .then(" " + second + " " + first + " ")
    )


def _segmented(runs: pl.Series) -> pl.Series:
    """The list of words in each of some distinct runs of a script that is written without spaces.

    No dictionary is needed: a string is likely to be a word when it is met after many different characters
    and before many different characters. The lesser of the two counts is its *accessor variety*.
    """
    table = pl.DataFrame({"syllables": runs.str.extract_all(_SYLLABLE), "han": runs.str.contains(r"\p{Han}")})
    table = table.select(
        "syllables", longest=pl.when("han").then(_LONGEST_HAN_WORD).otherwise(_LONGEST_UNSPACED_WORD)
    )
    variety = _accessor_variety(table)
    return pl.Series(
        [_split(syllables, longest, variety) for syllables, longest in table.iter_rows()],
        dtype=pl.List(pl.String),
    )


def _accessor_variety(table: pl.DataFrame) -> dict[str, int]:
    """Of every string of two or more syllables for which it exceeds one."""
    syllables = table.with_row_index("run").explode("syllables")
    run, syllable = pl.col("run"), pl.col("syllables")

    def neighbour(offset: int) -> pl.Expr:
        # The edge of each run counts as a neighbour of its own.
        return pl.when(run.shift(-offset) == run).then(syllable.shift(-offset)).otherwise(run.cast(pl.String))

    variety: dict[str, int] = {}
    for length in range(2, _LONGEST_UNSPACED_WORD + 1):
        strings = (
            syllables.with_columns(
                string=pl.concat_str([syllable.shift(-offset) for offset in range(length)]),
                left=neighbour(-1),
                right=neighbour(length),
            )
            .filter(run.shift(1 - length) == run, pl.col("longest") >= length)
            .group_by("string")
            .agg(variety=pl.min_horizontal(pl.col("left").n_unique(), pl.col("right").n_unique()))
        )
        variety.update(strings.filter(pl.col("variety") > 1).iter_rows())
    return variety


def _split(syllables: Sequence[str], longest: int, variety: dict[str, int]) -> list[str]:
    """The split that covers most of the run with likely words. What lies between them is kept whole."""
    best, start_of = [0.0], [0]
    for end in range(1, len(syllables) + 1):
        score, start = max(
            (best[start] + (end - start) * log(variety.get("".join(syllables[start:end]), 1)), start)
            for start in range(max(0, end - longest), end)
        )
        best.append(score)
        start_of.append(start)
    pieces: list[list[str]] = [[]]
    end = len(syllables)
    while end:
        start = start_of[end]
        if end - start > 1:
            pieces += [list(syllables[start:end]), []]
        else:
            pieces[-1].insert(0, syllables[start])
        end = start
    return [word for piece in reversed(pieces) for word in _shortened(piece, longest)]


def _shortened(syllables: list[str], longest: int) -> list[str]:
    """A stretch that is too long for one word, in pieces of a usual word's length."""
    size = longest if len(syllables) <= longest else longest // 2
    return ["".join(syllables[start : start + size]) for start in range(0, len(syllables), size)]
