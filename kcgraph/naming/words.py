"""From an item's text, with its HTML and LaTeX, to the words that tell its subject."""

import html

import polars as pl

from kcgraph.naming import stopwords
from kcgraph.naming.unspaced import SCRIPTS, split_runs

LONGEST_WORD = 40
"""Anything longer is encoded data."""

# Only known tags are removed, and only with well-formed attributes, so "a<b and c>d" is left alone.
_INLINE_TAGS = "a|abbr|b|big|code|em|font|i|mark|s|small|span|strong|tt|u"
_OTHER_TAGS = (
    "article|audio|blockquote|body|br|button|caption|center|col|colgroup|dd|div|dl|dt|figcaption|figure|form|"
    "h[1-6]|head|hr|html|iframe|img|input|label|li|link|meta|ol|option|p|pre|section|select|source|sub|sup|"
    r"table|tbody|td|textarea|tfoot|th|thead|title|tr|ul|video|math|semantics|m[inos]|m[a-z]{2,9}|\w+:\w+"
)
_BARE_ATTRIBUTE = r"\s+(?:allowfullscreen|checked|controls|disabled|hidden|nowrap|selected)"
_ATTRIBUTES = rf"""(?:\s+[\w:.-]+\s*=\s*(?:"[^"]*"|'[^']*'|[^\s<>]+)|{_BARE_ATTRIBUTE})*\s*/?>"""
_HTML = (
    (r"(?is)<!--.*?-->|<[!?][a-z][^>]*>", " "),
    (r"(?is)<(?:script|style|svg|annotation)\b.*?</(?:script|style|svg|annotation)>", " "),
    (rf"(?i)</?(?:{_INLINE_TAGS}){_ATTRIBUTES}", ""),
    (rf"(?i)</?(?:{_OTHER_TAGS}){_ATTRIBUTES}", " "),
    (r"""</?[\w-]+(?:\s+[\w:.-]+="[^"]*")+\s*/?>|</[\w-]+>""", " "),
    (r"(?i)\b(?:https?://|www\.|data:\w+/)[!-~]+|@@PLUGINFILE@@\S*|\[/?(?:latex|tex|mathjax\w*)\]", " "),
)
_LATEX = (
    (r"\$\$", " "),
    (r"\$([^$\s][^$]*[^$\s]|[^$\s])\$(\D|$)", " ${1}${2}"),
    (r"\\(?:begin|end)\{[^}]*\}(?:\{[lcr| ]+\})?", " "),
    (r"\\(?:color|textcolor|label|ref|hspace|vspace|includegraphics)\*?(?:\[[^\]]*\])?\{[^}]*\}", " "),
    (r"\\\\", " "),
    (r"\\((?:arc)?(?:sin|cos|tan)h?|cot|sec|csc|log|ln|exp|lim|det|gcd)(\b|[_\d])", " ${1} ${2}"),
    (r"\\[A-Za-z]+|\\[()\[\],;!]|[{}]", " "),
)

_UNSPACED = "".join(SCRIPTS)
_KATAKANA = r"\p{Katakana}ー"
_LETTER = rf"[\p{{L}}\p{{M}}\u200c--[{_UNSPACED}{_KATAKANA}]]"
_TOKEN = "|".join(
    [rf"(?:[A-Za-z]-)?{_LETTER}+", f"[{_KATAKANA}]+", *(rf"[{script}--\d]+" for script in SCRIPTS), r"\S"]
)
_ENDINGS = (("ies", "y"), ("s", ""), ("es", ""), ("ed", "e"), ("ed", ""), ("ing", "e"), ("ing", ""))


def plain_text(texts: pl.Series) -> pl.Series:
    """Text on one line, without markup. Formulas keep their letters, numbers and function names."""
    # Twice, because exports often hold HTML that was escaped once more.
    for _ in range(2):
        texts = _replaced(texts.fill_null(""), _HTML)
        texts = pl.Series([html.unescape(text) for text in texts], dtype=pl.String)
    texts = _replaced(texts, _LATEX).str.normalize("NFC")
    return texts.str.replace_all(r"[\u00ad\u200b]", "").str.replace_all(r"[\s\p{Cc}]+", " ").str.strip_chars()


def _replaced(texts: pl.Series, rules: tuple[tuple[str, str], ...]) -> pl.Series:
    for pattern, replacement in rules:
        texts = texts.str.replace_all(pattern, replacement)
    return texts


def tokens_of(texts: pl.Series) -> pl.DataFrame:
    """``text, place, written, word, opens``: every word and sign of some plain texts, in reading order.

    ``text`` is the position in ``texts``, ``place`` counts through them all, and ``word`` is in lower case.
    ``opens`` is true where no word comes straight before, as at the start of a sentence.
    """
    written = texts.str.replace_all(stopwords.PARTICLES, ",").str.extract_all(_TOKEN)
    tokens = pl.DataFrame({"written": written}).with_row_index("text").explode("written").drop_nulls()
    runs = tokens["written"].unique(maintain_order=True)
    runs = runs.filter(runs.str.contains(f"^[{_UNSPACED}]"))
    if len(runs):
        split = pl.DataFrame({"written": runs, "words": split_runs(runs)})
        tokens = tokens.join(split, "written", "left", maintain_order="left").explode("words")
        tokens = tokens.select("text", written=pl.coalesce("words", "written"))
    follows_word = pl.col("written").shift().over("text").str.contains(r"^\p{L}").fill_null(False)
    return tokens.with_row_index("place").with_columns(
        word=pl.col("written").str.to_lowercase(), opens=~follows_word
    )


def content_words(texts: pl.Series) -> pl.DataFrame:
    """The rows of ``tokens_of`` that can be keywords, and each one's ``stem``: its form without an ending."""
    word = pl.col("word")
    words = tokens_of(texts).filter(word.str.len_chars().is_between(2, LONGEST_WORD))
    words = _without_grammar(words).filter(~word.is_in(sorted(stopwords.ALWAYS)))
    vocabulary = set(words["word"].unique())
    stems = {known: _stem(known, vocabulary) for known in vocabulary}
    return words.with_columns(stem=word.replace_strict(stems, return_dtype=pl.String))


def _without_grammar(words: pl.DataFrame) -> pl.DataFrame:
    """Drop the function words of the language that each text has most function words of."""
    lists = pl.DataFrame({"word": [sorted(listed) for listed in stopwords.BY_LANGUAGE]})
    found = words.join(lists.with_row_index("language").explode("word"), "word")
    votes = found.with_columns(votes=pl.len().over("text", "language"))
    grammar = votes.filter(pl.col("votes") == pl.col("votes").max().over("text"))
    # Beside kanji, hiragana spell Japanese endings and particles.
    word = pl.col("word")
    is_ending = word.str.contains(r"^\p{Hiragana}") & word.str.contains(r"^\p{Han}").any().over("text")
    return words.filter(~is_ending).join(grammar, "place", how="anti", maintain_order="left")


def _stem(word: str, vocabulary: set[str]) -> str:
    """A word loses an ending only if the rest is a word of these texts too, which is safe in any language."""
    for ending, replacement in _ENDINGS:
        base = word.removesuffix(ending) + replacement
        if word.endswith(ending) and len(base) > 2 and base in vocabulary:
            return _stem(base, vocabulary)
    return word
