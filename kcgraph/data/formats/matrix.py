"""A mark sheet: a row for each student and a column for each item, with or without headers."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from kcgraph.data import names
from kcgraph.data.answers import Answers, NotALogError, Roles, positions_in, unread_note
from kcgraph.data.cells import RIGHT, number
from kcgraph.data.formats.wide import (
    STATISTIC,
    ItemColumn,
    row_roles,
    settle_repeated_students,
    student_rows,
    wide_answers,
)
from kcgraph.data.options import Settings
from kcgraph.data.qmatrix import matching_names
from kcgraph.data.roles import free_columns
from kcgraph.data.table import Table
from kcgraph.data.times import day_in_title
from kcgraph.errors import KcgraphError

_ROW_NAMES = {
    "out_of": (*names.OUT_OF, "marks", "points"),
    "kc": names.KC,
    "key": names.KEY,
    "text": ("question text", "text"),
    "quiz": names.QUIZ,
    "date": ("date",),
}
_LABELS = {names.key_of(name): role for role, known in _ROW_NAMES.items() for name in known}
"""The rows that are about the items, by the name at one end."""
_ALSO_PEOPLE = ("max", "key", "tag", "date", "marks")
_ALSO_SKILLS = names.words("time, number, percent, percentage, mean, median, average, averages")
_NOT_ITEMS = (
    *(*names.PERSON, *names.CLASS, *names.QUIZ, *names.TIME, *names.ATTEMPT, *names.KC, *names.CORRECT),
    *names.words("""percent, percentage, overall, level, rank, gender, sex, age, year, index, no, nr, number,
        unnamed 0, sen, send, eal, ell, iep, pp, fsm, pupil premium, present, absent, attendance, status"""),
)
_NOT_MARKS = re.compile(
    r"^(total|max|rt)(?![a-z])|^(time|duration|attempts?|hints?)[\W_]*q?#|(\bcount|\btotal)\b|possible points"
    r"|^[^#]+/#|#.*(?<![a-z])(time|rt|secs?|seconds|duration|confidence|feedback|comment|attempts|hints|max)\W*$"
)
_UNIT = r"(?:marks?|pts?|points?|p\.|punkte?|puntos?)"
_FULL_MARK = re.compile(
    rf"(?i)(.+?)\s*(?:\s/|(?<=\d)/|\sout of|[(\[]\s*(?:/|out of|max\.?)|<.*maxpoints:"
    rf"|[(\[-]\s*(?=[\d.,]+ ?{_UNIT}))"
    r"\s*([\d.,]*\d)[a-z. ]*[)\]>]?"
)
_BRACKETED_NUMBER = re.compile(r"(.+?)\s*[(\[]([1-9]\d?)[)\]]")
_FULL_MARKS_ROW = re.compile(r"(?i)total|possible|availab|max|worth|punkte|puntos")
_TRUE_OR_FALSE = r"(?i)^(yes|no|true|false|y|n)$"
_QUESTION = r"(?i)^(q|question)\W{0,2}\d+"
_SUMMARY_ROWS = 5

_Labels = dict[str, Sequence[str | None]]


def read_matrix(table: Table, settings: Settings) -> Answers | None:
    """Rows such as ``Out of``, ``Skill`` and ``Key`` may stand among the students or above the header."""
    if table.headerless:
        return _read_headerless(table, settings)
    if settings.columns.keys() & {"item", "kc", "correct", "out_of", "code"}:
        return None
    table = _turned(table) or table
    if table.share(0, _QUESTION) > 0.5 and table.find(*names.PERSON) is None:
        return None
    questions = sum(bool(re.match(_QUESTION, name)) for name in table.header)
    if table.find(*names.ITEM, *(() if questions > 1 else (*names.KC, "correct", "is correct"))) is not None:
        return None
    labels, label_rows = _label_rows(table)
    items = _item_columns(table, settings, labels)
    taken = {column.position for column in items}
    roles = row_roles(table, settings, taken)
    first = next((at for at, cells in enumerate(table.sample) if cells), 0)
    if roles["student"] is None and first not in taken:
        is_distinct = len(set(table.sample[first])) > 0.8 * len(table.sample[first])
        roles["student"] = table.text(first) if is_distinct else None
    taken |= {at for cells in roles.values() for at in positions_in(cells)}
    unread = sorted(free_columns(table, settings, taken))
    if len(items) < 2 or not _is_understood(table, roles, items, unread):
        return None
    _refuse_responses(table, settings, items)
    drop = {"not a student": pl.col("row").is_in([*label_rows, *_summary_rows(table, items, label_rows)])}
    rows = student_rows(table, settings, roles, drop)
    settle_repeated_students(table, settings, rows)
    rows.notes += [*unread_note(table, unread), *_max_note(table, labels, label_rows)]
    _refuse_ticks(table, settings, items, rows.frame["row"])
    return wide_answers(table, settings, rows, items)


def _read_headerless(table: Table, settings: Settings) -> Answers:
    firsts = table.grid["c0"]
    is_odd = pl.select(settings.marking.result(pl.lit(firsts), settings.max_score or 1).is_nan()).to_series()
    has_ids = bool(is_odd.sum() > len(firsts) / 2)
    if has_ids and firsts.n_unique() <= len(firsts) / 2 and len(table.header) <= 6:
        raise NotALogError(f"{table.name} has no header. Add a first row such as student,item,kc,correct.")
    has_ids &= firsts.n_unique() > len(firsts) / 2
    # A trailing separator makes an empty column that is no item.
    width = max(at for at, cells in enumerate(table.grid.drop("row"), 1) if cells.count())
    items = [ItemColumn(at, str(at + 1 - has_ids)) for at in range(has_ids, width)]
    rows = student_rows(table, settings, {"student": table.text(0) if has_ids else None})
    return wide_answers(table, settings, rows, items)


def _turned(table: Table) -> Table | None:
    """A sheet with a row for each question and a column for each student, the other way round."""
    if table.find(*names.PERSON, "correct", "is correct") is not None or len(table.header) < 3:
        return None
    lists_questions = table.find(*names.ITEM) == 0 or table.share(0, _QUESTION) > 0.5
    if not lists_questions or len(set(table.sample[0])) < len(table.sample[0]):
        return None
    about = [at for at, key in enumerate(table.keys) if key in _LABELS and at]
    marks = [
        at for at in range(1, len(table.header)) if at not in about and table.share(at, r"^.{1,5}$") > 0.5
    ]
    # A Q-matrix has this shape too, but is mostly 0 or blank.
    above_zero = sum(cell.strip("0.,") != "" for at in marks for cell in table.sample[at])
    is_dense = len(marks) >= 5 and above_zero >= min(0.35 * len(marks), 4) * len(table.sample[0])
    has_results = sum(table.share(at, r"^[\d.,]+$") > 0.5 for at in marks) >= 3
    if not is_dense and not (has_results and table.find(*names.KC) is not None):
        return None
    grid = table.grid.drop_nulls("c0")
    body = grid.select(f"c{at}" for at in about + marks).transpose(
        column_names=[f"c{at + 1}" for at in range(len(grid))]
    )
    body.insert_column(0, pl.Series("c0", [table.header[at] for at in about + marks]))
    note = "The sheet was read with a row for each question and a column for each student."
    return Table(f"{table.name} (turned)", ("student", *grid["c0"]), body.lazy(), notes=(*table.notes, note))


def _label_rows(table: Table) -> tuple[_Labels, list[int]]:
    """The cells of each row that is about the items, by role, and the numbers of those rows."""
    grid = table.grid
    ends = grid if len(grid) < 20 else pl.concat([grid.head(10), grid.tail(10)])
    labels: _Labels = {}
    numbers = []
    for row, *cells in [*((0, *title) for title in table.titles), *ends.rows()]:
        filled = [cell for cell in cells if cell] or [""]
        first = filled[0] if names.key_of(filled[0]) in _LABELS else filled[-1]
        role = _LABELS.get(names.key_of(first))
        if row and first.lower() in _ALSO_PEOPLE and _is_student(table, row, cells, cells.index(first)):
            continue
        if role and len(filled) > (2 if role in ("quiz", "date") else 1):
            cells[cells.index(first)] = None
            labels[role] = [cell or None for cell in cells]
            numbers.append(row)
    for row, *cells in [*((0, *title) for title in table.titles[-1:]), *grid.head(1).rows()]:
        if "out_of" not in labels and _holds_full_marks(table, row, cells):
            labels["out_of"] = cells
            numbers.append(row)
    if "quiz" not in labels and "date" in labels and len(set(table.header)) < len(table.header):
        labels["quiz"] = [cell and cell.removesuffix(" 00:00:00") for cell in labels["date"]]
    if "quiz" not in labels and table.titles and len(set(table.header)) < len(table.header):
        # Quizzes side by side each have a Q1, under a merged cell with their name.
        labels["quiz"] = [cell or None for cell in table.titles[-1]]
    for role, label in labels.items():
        padded = pl.Series(label, dtype=pl.String).extend_constant(None, len(table.header))
        labels[role] = (padded.forward_fill() if role in ("quiz", "date") else padded).to_list()
    return labels, numbers


def _is_student(table: Table, row: int, cells: Sequence[str | None], at: int) -> bool:
    """Whether a row named Max or Key is a person's: it is among students, or cannot be the full marks."""
    others = {
        place: names.key_of(name)
        for place, name in table.grid.select("row", f"c{at}").drop_nulls().rows()
        if place != row and not re.search(STATISTIC, name)
    }
    students = [place for place, key in others.items() if key not in (*_LABELS, "min")]
    if not students or students[0] < row < students[-1]:
        return bool(students)
    if (name := str(cells[at]).lower()) != "max":
        return name != "key" and "0" in cells
    are_stated = any(_LABELS.get(key) == "out_of" for key in others.values()) and row < students[-1]
    are_stated |= any(map(_FULL_MARK.fullmatch, table.header))
    are_stated |= sum(map(bool, map(_BRACKETED_NUMBER.fullmatch, table.header))) > 1
    has_surname = sum(bool(re.match(r"\D{2}", cell or "")) for cell in cells) > 1
    marks = table.grid.filter(pl.col("row").is_in([row, *students])).select("row", number(pl.exclude("row")))
    beaten = marks.select((pl.exclude("row") > pl.exclude("row").filter(pl.col("row") == row).first()).sum())
    return are_stated or has_surname or "0" in cells or max(beaten.row(0)) > 1


def _max_note(table: Table, labels: _Labels, label_rows: list[int]) -> list[str]:
    """Where each item is worth one mark, a row of full marks looks just like a student who got all right."""
    if {cell for cell in labels.get("out_of", ()) if cell} != {"1"}:
        return []
    return [
        f"Row {row}, named Max, was taken for the full marks. If it is a student, add a surname or initial."
        for row, *cells in table.grid.filter(pl.col("row").is_in(label_rows)).rows()
        if "Max" in cells
    ]


def _holds_full_marks(table: Table, row: int, cells: Sequence[str | None]) -> bool:
    """Whether a row on top, with no name or one such as Possible, is numbers from 1 up, and not all 1."""
    below = table.grid.filter(pl.col("row") > row)
    tops = {at: cell for at, cell in enumerate(cells[: len(table.header)]) if at and cell}
    if not len(below) or not tops or set(tops.values()) == {"1"}:
        return False
    if not all(re.fullmatch(r"[/(\[ ]*[1-9]\d*[)\]]?", cell) for cell in tops.values()):
        return False
    if row and not cells[0]:
        return bool(below["c0"][0]) and not below["c0"][0].isdecimal()
    return (not cells[0] or bool(_FULL_MARKS_ROW.search(cells[0]))) and _are_reached(below, tops)


def _are_reached(grid: pl.DataFrame, tops: Mapping[int, str]) -> bool:
    """Whether these may be the full marks of their columns: in half of them, that is the highest mark."""
    highest = grid.select(number(pl.col(f"c{at}")).max() for at in tops).row(0)
    reached = [
        mark for mark, top in zip(highest, tops.values(), strict=True) if mark == int(top.strip("/()[] "))
    ]
    return 2 * len(reached) >= len(tops) and max(reached, default=0) > 1


def _item_columns(table: Table, settings: Settings, labels: _Labels) -> list[ItemColumn]:
    """The columns that are tagged, have a full mark, are numbered as questions, or mostly hold results.

    The first kinds are items whatever their marks are, so that one out of range is an error and not a loss.
    """
    columns = {at: _column(table, at, labels) for at in free_columns(table, settings) if table.header[at]}
    columns |= _with_bracketed_marks(table, columns)
    tagged = matching_names([column.item for column in columns.values()], settings.tagged_items)
    stems = _stems(table, columns)
    results = _result_columns(table, settings, {at: columns[at].out_of for at in stems})
    results |= {at for at in stems if columns[at].key}
    sizes = Counter(stems.values())
    numbered = {at for at, stem in stems.items() if "#" in stem and sizes[stem] > 1}
    marked = {stems[at] for at in numbered if at in results}
    marked |= {
        stems[at] for at in numbered if stems[at] not in marked and table.share(at, r"^-?[\d.,]+$") > 0.5
    }
    series = {at for at in numbered if stems[at] in marked}
    scores = {at for at in series if re.search("score|mark|point|correct|result", stems[at])}
    if scores and len(numbered) >= 2 * len(scores):
        # Beside "Q1 score", "Q1" is the response.
        return [columns[at] for at in sorted(scores)]
    if len(series) > len(results - series):
        # Beside numbered questions, a column of yes and no is about the student.
        first, last = min(series), max(series)
        results = {at for at in results if first < at < last or "#" in stems[at]}
    stated = {at for at in stems if columns[at].out_of or columns[at].kc}
    stated |= {at for at, column in columns.items() if column.item in tagged}
    return [columns[at] for at in sorted(stated | series | results)]


def _stems(table: Table, columns: Mapping[int, ItemColumn]) -> dict[int, str]:
    """The columns that may be items, and their names with # for each number."""
    others = set(map(names.key_of, _NOT_ITEMS))
    stems = {
        at: stem
        for at in columns
        if not _NOT_MARKS.search(stem := re.sub(r"\d+(\(?[a-z]\)?(?![a-z]))?", "#", columns[at].item.lower()))
        and not re.search(names.SUMMARY, columns[at].item)
        and names.key_of(columns[at].item) not in others
    }
    return stems | {
        at: table.keys[at]
        for at in table.find_all(*_ALSO_SKILLS, among=columns)
        if table.share(at, "^[01]$") == 1
    }


def _column(table: Table, at: int, labels: _Labels) -> ItemColumn:
    """Its full mark and its date come from a row of them, or from a header such as ``Q1 /5``."""
    cells, header = {role: row[at] for role, row in labels.items()}, table.header[at]
    # Among other words, "may" is no month.
    if (date := day_in_title(header)) and (date == header or not date.isalpha()):
        cells["date"] = cells.get("date") or date
    match = _FULL_MARK.fullmatch(header)
    if match and header.startswith(f"{match[1]}/"):
        # With no space, the slash may belong to a fraction or a date.
        match = match if re.match(names.QUESTION_NUMBER, match[1]) and not match[1].isdecimal() else None
    top = re.search(r"\d+([.,]\d+)?", match[2] if match else cells.get("out_of") or "")
    return ItemColumn(
        at,
        match[1] if match else header,
        float(top[0].replace(",", ".")) if top else None,
        *(cells.get(role) for role in ("text", "kc", "key", "quiz", "date")),
    )


def _with_bracketed_marks(table: Table, columns: Mapping[int, ItemColumn]) -> dict[int, ItemColumn]:
    """``Q1 (4)`` may be a part of Q1 or an id, so only the marks can show that it is a full mark."""
    found = {
        at: match
        for at, column in columns.items()
        if column.out_of is None and (match := _BRACKETED_NUMBER.fullmatch(column.item))
    }
    tops = {at: match[2] for at, match in found.items()}
    if (
        not found
        or len({match[1] for match in found.values()}) < len(found)
        or not _are_reached(table.grid, tops)
    ):
        return {}
    return {at: replace(columns[at], item=match[1], out_of=float(match[2])) for at, match in found.items()}


def _refuse_responses(table: Table, settings: Settings, items: Sequence[ItemColumn]) -> None:
    """Yes and No under a question, or T and F anywhere, may be what the students said."""
    said = [
        column
        for column in items
        if table.share(column.position, _TRUE_OR_FALSE if column.item.endswith("?") else "^[TF]$") > 0.9
    ]
    if 2 * len(said) > len(items) and not settings.marking.codes and not any(column.key for column in items):
        cells = {cell for column in said for cell in table.sample[column.position]}
        right = min(cells, key=lambda cell: (cell[0] not in "TtYy", cell))
        flag = "right" if right[0] in "TtYy" else "wrong"
        raise KcgraphError(
            f"{table.name}: {right!r} under {said[0].item[:60]!r} may be a response and not a mark. If so, "
            "add a row named Key with the right responses. If it is a mark, confirm that with "
            f"--{flag}={right}."
        )


def _refuse_ticks(table: Table, settings: Settings, items: Sequence[ItemColumn], rows: pl.Series) -> None:
    """A sheet that has only ticks and gaps would show that nobody was ever wrong."""
    cells = {cell for column in items for cell in table.sample[column.position]}
    if len(cells) != 1 or "" in settings.marking.codes or cells.pop().lower() not in ("1", *RIGHT):
        return
    marks = table.grid.filter(pl.col("row").is_in(rows.implode())).select(f"c{one.position}" for one in items)
    marks = marks.select(column for column in marks if column.count())
    gaps = marks.filter(pl.any_horizontal(pl.all().is_not_null())).select(pl.all().is_null()).to_numpy()
    if gaps.sum() >= max(3, gaps.size / 10) and marks.unpivot()["value"].n_unique() == 2:
        raise KcgraphError(
            f"{table.name} has right answers and blanks, but no wrong answer. If a blank is wrong, add "
            "--wrong= (with no code). If it was not attempted, add --missing=."
        )


def _result_columns(table: Table, settings: Settings, tops: Mapping[int, float | None]) -> set[int]:
    """Of some columns with their full marks, those in which most cells are results."""
    cells = pl.DataFrame(
        [
            (at, cell, top or settings.max_score or 1.0)
            for at, top in tops.items()
            for cell in table.sample[at][:30]
        ],
        {"at": pl.Int64, "cell": pl.String, "out_of": pl.Float64},
        orient="row",
    )
    fits = settings.marking.result(pl.col("cell"), pl.col("out_of")).is_not_nan()
    kinds = cells.drop("at").unique().with_columns(fits=fits)
    shares = cells.join(kinds, ["cell", "out_of"]).group_by("at").agg(pl.col("fits").mean())
    return set(shares.filter(pl.col("fits") > 0.5)["at"])


def _is_understood(table: Table, roles: Roles, items: list[ItemColumn], unread: list[int]) -> bool:
    """A log with a row for each answer, or a survey, may have two columns of yes and no as well."""
    if all(re.match(_QUESTION, column.item) or column.key or column.kc for column in items):
        return True
    ids = positions_in(roles["student"])
    repeat = len(ids) == 1 and 2 * len(set(table.sample[ids[0]])) <= len(table.sample[ids[0]])
    known = table.find_all(*_NOT_ITEMS)
    strange = [at for at in unread if table.sample[at] and at not in known]
    is_series = roles["quiz"] is not None or (roles["time"] is not None and not strange)
    return len(strange) <= len(items) and (is_series or not repeat)


def _summary_rows(table: Table, items: list[ItemColumn], label_rows: list[int]) -> list[int]:
    """Rows at the end that hold each column's sum or mean, whatever they are called."""
    grid = table.grid.filter(~pl.col("row").is_in(label_rows))
    columns = [grid[f"c{column.position}"] for column in items[:30]]
    stacked = pl.select(number(pl.lit(pl.concat(columns)).str.strip_suffix("%")))
    marks = stacked.to_numpy().reshape(len(columns), len(grid))
    for end in range(max(len(grid) - _SUMMARY_ROWS, 3), len(grid)):
        above, row = marks[:, :end], marks[:, end]
        sums, counts = np.nansum(above, axis=1), np.maximum(np.isfinite(above).sum(axis=1), 1)
        is_new = ~(above == row[:, None]).any(axis=1)
        summaries = ((sums, 0.01), (sums / counts, 0.051), (100 * sums / counts, 0.51))
        if is_new.mean() >= 0.5 and any(np.allclose(row, value, 0, margin) for value, margin in summaries):
            return grid["row"][end:].to_list()
    return []
