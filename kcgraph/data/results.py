"""The ways in which people write that an answer was right, wrong, partly right or not given."""

import polars as pl

RIGHT = ("true", "t", "yes", "y", "correct", "right", "pass", "passed", "success", "✓", "✔")
RIGHT_ABROAD = ("wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar", "ja", "oui", "sí", "si", "sim")
WRONG = ("false", "f", "no", "n", "incorrect", "wrong", "fail", "failed", "failure", "hint", "✗", "✘")
WRONG_ABROAD = ("falsch", "faux", "falso", "onwaar", "nein", "non", "nee", "não")
MISSING = (
    *(
        "",
        "-",
        "--",
        "\N{EN DASH}",
        "\N{EM DASH}",
        ".",
        "?",
        "na",
        "n/a",
        "#n/a",
        "<na>",
        "nan",
        "null",
        "none",
    ),
    *("\\n", "ex", "excused", "absent", "missing", "skipped", "requires grading", "not yet graded"),
)
_WORDS = dict.fromkeys(RIGHT + RIGHT_ABROAD, 1.0) | dict.fromkeys(WRONG + WRONG_ABROAD, 0.0)


def _plain(cells: pl.Expr) -> pl.Expr:
    return cells.str.strip_chars().str.normalize("NFKC")


def number(cells: pl.Expr) -> pl.Expr:
    """A small number, with a decimal point or comma; null where the text is not one."""
    return _plain(cells).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)


def is_missing(cells: pl.Expr) -> pl.Expr:
    """Whether a cell is blank, or says in so many words that it has no value."""
    return cells.str.strip_chars().str.to_lowercase().is_in(MISSING).fill_null(True)


def result(cells: pl.Expr, out_of: pl.Expr | float = 1.0) -> pl.Expr:
    """From 0 (wrong) to 1 (right). Null where the result is missing, and NaN where it is not a result."""
    text = _plain(cells).str.to_lowercase()
    share = pl.coalesce(
        number(text) / out_of,
        text.replace_strict(_WORDS, default=None, return_dtype=pl.Float64),
        number(text.str.extract(r"^(.+)%$")) / 100,
        number(text.str.extract(r"^([^/]+)/[^/]+$")) / number(text.str.extract(r"^[^/]+/([^/]+)$")),
    )
    checked = pl.when(share.is_between(0, 1)).then(share).otherwise(float("nan"))
    return pl.when(~is_missing(cells)).then(checked).cast(pl.Float32)
