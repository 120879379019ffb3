"""DataShop's student-step and transaction exports, and the KDD Cup files."""

import re

import polars as pl

from kcgraph.data.answers import Answers, long_answers
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.options import Settings
from kcgraph.data.results import is_missing, number
from kcgraph.data.table import Table
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

NAME = "datashop"
COLUMNS = ("Anon Student Id", "Problem Name", "Step Name", "First Attempt", "Outcome")

_RESULT = ("First Attempt", "Correct First Attempt", "Outcome")
_TIME = ("First Transaction Time", "Step Start Time", "Time")
# pandas and Polars add a suffix to a header that repeats.
_MODEL = re.compile(r"KC\s*[(\uff08](.*)[)\uff09](?:\.\d+|_duplicated_\d+)?", re.IGNORECASE)
_BUILT_IN = ("single-kc", "unique-step")
_OUTCOMES = {
    "ok": "correct",
    "error": "incorrect",
    "bug": "incorrect",
    "study": "",
    "ungraded": "",
    "unknown": "",
}


def matches(table: Table, settings: Settings) -> bool:
    has_model = any(map(_MODEL.fullmatch, table.header))
    is_tutor_log = has_model or table.has("Problem Name", "Step Name")
    return table.has("Anon Student Id") and is_tutor_log and table.find(*_RESULT) is not None


def read(table: Table, settings: Settings) -> Answers:
    models: dict[str, list[pl.Expr]] = {}
    for position, name in enumerate(table.header):
        if match := _MODEL.fullmatch(name):
            models.setdefault(match[1], []).append(table.text(position))
    is_tagged = models and settings.qmatrix is None and "kc" not in settings.columns
    model = _chosen(list(models), settings.kc_model, table) if is_tagged else None
    outcome = table.required(*_RESULT).str.to_lowercase()
    attempt, view = table.column("Attempt At Step"), table.column("Problem View")
    times = [pl.when(~is_missing(cells)).then(cells) for cells in table.columns(*_TIME)]
    answers = long_answers(
        table,
        settings,
        drop={} if attempt is None else {"not a first attempt": number(attempt).ne_missing(1)},
        student=table.required("Anon Student Id"),
        item=_joined(table.columns("Problem Name", "Step Name"), " / "),
        kc=_joined(models[model], KC_SEPARATOR) if model else None,
        correct=pl.when(outcome.str.contains("hint"))
        .then(pl.lit("hint"))
        .otherwise(outcome.replace(_OUTCOMES)),
        time=pl.coalesce(times) if times else None,
        # A step has one first attempt in each view, so a row that another sample repeats is a copy.
        order=pl.when(pl.coalesce(times).count() > 0).then(1 if view is None else view) if times else None,
    )
    if model and len(models) > 1:
        answers = answers.noting(f"The KC model is {model!r}. To choose another, use --kc-model.")
    return answers


def _joined(columns: list[pl.Expr], separator: str) -> pl.Expr | None:
    return pl.concat_str(columns, separator=separator, ignore_nulls=True) if columns else None


def _chosen(models: list[str], wanted: str | None, table: Table) -> str:
    """The model that the user wants, or else the default one, or else the only one that someone made."""
    if wanted in models:
        return wanted
    named = [model for model in models if model.casefold() == (wanted or "default").casefold()]
    made = [model for model in models if model.casefold() not in _BUILT_IN] or models
    if named or (wanted is None and len(made) == 1):
        return (named or made)[0]
    fault = f"has no KC model {wanted!r}" if wanted else f"has {len(made)} KC models and no default"
    raise KcgraphError(f"{table.name} {fault}. Choose one with --kc-model NAME: {listed(made, 100)}.")
