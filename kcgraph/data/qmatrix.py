"""The Q-matrix: which KCs each item needs."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

import polars as pl

from kcgraph.data import limits, names
from kcgraph.data.answers import positions_in
from kcgraph.data.cells import Marking, is_blank, number, trimmed
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.names import key_of
from kcgraph.data.roles import kc_column, numbering_column, quiz_column
from kcgraph.data.table import Table, TableSource, read_tables
from kcgraph.data.tags import split_cells
from kcgraph.errors import KcgraphError
from kcgraph.files import unescaped
from kcgraph.wording import listed

_LABEL_COLUMNS = {"", "id", "index", *map(key_of, names.ITEM + names.KC)}
_TITLES = (
    r"(?s)(\d+): .*",  # a Canvas question, by its id
    r"(?s)\d+: (.*)",  # or by its text
    r"(.*) \(\d+\)",  # a Canvas assignment, by its title
    r".* \((\d+)\)",  # or by its id
    r"(\d+)\.0",  # a number that has been through a column of floats
    r"(.*?)\s*/[\d.,]+",  # a column header with its maximum mark
    r"(?i)(.*?)[\s_]*[(\[]?(?:score|marks?|points)[)\]]?",  # or with what it holds
    names.QUESTION_NUMBER,
)
_TOTAL_ROW = r"(?i)^totals?$"
_QUIZ_SEPARATOR = ": "
_OPTIONAL_COLUMNS = {
    "kc_name": ("name", *names.KC_NAME),
    "date": ("date", "quiz date", "datum", "fecha"),
    "out_of": (*names.OUT_OF, "marks", "points"),
    "text": names.ITEM_TEXT,
}


@dataclass(frozen=True)
class QMatrix:
    """Items and their KCs, in the order of the file."""

    name: str
    tags: Mapping[str, tuple[str, ...]]
    """The KCs of each item. Items that the file does not name are numbered from 1."""
    kcs: tuple[str, ...]
    """Every KC that the file names, with or without an item."""
    kc_names: Mapping[str, str] = field(default_factory=dict)
    named: bool = True
    """Whether the file names its items."""
    transposed: QMatrix | None = None
    """The other way to read a grid: with a column for each item."""
    has_quiz_column: bool = False
    starts_again: bool = False
    """Whether an item comes again further down, as Q1 does in a list of several quizzes."""
    quiz_dates: Mapping[str, str] = field(default_factory=dict)
    out_of: Mapping[str, float] = field(default_factory=dict)
    """The full marks of items."""
    texts: Mapping[str, str] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @cached_property
    def _by_quiz(self) -> dict[str, dict[str, str]]:
        """For each quiz, the item that each of its questions is. An item's name starts with its quiz."""
        quizzes: dict[str, dict[str, str]] = {}
        for item in self.tags:
            quiz, separator, question = item.partition(_QUIZ_SEPARATOR)
            if separator and (
                self.has_quiz_column or not (quiz.isdecimal() or re.match(names.QUESTION_NUMBER, quiz))
            ):
                quizzes.setdefault(quiz, {})[question] = item
        return quizzes

    @property
    def quizzes(self) -> list[str]:
        """The quizzes, in the order of the file."""
        return list(self._by_quiz)

    @property
    def questions(self) -> list[str]:
        """Every name that it gives to a question, with and without the quiz."""
        asked = (question for questions in self._by_quiz.values() for question in questions)
        return list(dict.fromkeys([*self.tags, *asked])) if self.named else []

    def telling_questions(self, *, may_be_lone_quiz: bool) -> dict[str, str]:
        """The item of each question that needs no quiz beside it: a title, or any of its only quiz."""
        asked = [pair for questions in self._by_quiz.values() for pair in questions.items()]
        uses = Counter(question for question, _ in asked)
        return {
            question: item
            for question, item in asked
            if (may_be_lone_quiz and len(self._by_quiz) == 1)
            or (uses[question] == 1 and not re.match(names.QUESTION_NUMBER, question))
        }

    def quiz_named(self, label: str) -> str | None:
        """Its name for a quiz: the longest whose words are in the label, or else the one that holds them."""
        label, words = _words(label), {quiz: _words(quiz) for quiz in self._by_quiz}
        if within := [quiz for quiz in words if words[quiz].strip() and words[quiz] in label]:
            return max(within, key=lambda quiz: (words[quiz].count(" "), label.rindex(words[quiz])))
        around = [quiz for quiz in words if label.strip() and label in words[quiz]]
        return around[0] if len(around) == 1 else None

    def of_quiz(self, label: str) -> dict[str, str]:
        """The item that each question of a quiz is, if it has that quiz."""
        return self._by_quiz.get(self.quiz_named(label) or "", {})

    def matched(
        self, items: Collection[str], item_order: Sequence[str] = ()
    ) -> tuple[QMatrix, dict[str, str]]:
        """The reading that fits a log's items, and each item's name in it.

        Items match by name or, where one side has no names, by their position in ``item_order``.
        """
        readings = [self] if self.transposed is None else [self, self.transposed]
        by_name = [(reading, matching_names(items, reading.tags)) for reading in readings if reading.named]
        best = max(by_name, key=lambda pair: _closeness(pair[1]), default=None)
        if best and len(best[1]) == len(items):
            return best
        # Before a partial match of names: numbers that count from 0 and from 1 nearly match, one place off.
        order = item_order or (sorted(items, key=int) if all(item.isdecimal() for item in items) else ())
        numbered = _counts_up(item_order)
        for reading in readings:
            by_place = not reading.named or (item_order and (numbered or _counts_up(list(reading.tags))))
            if len(order) == len(reading.tags) and by_place:
                return reading, dict(zip(order, reading.tags, strict=True))
        if best and (best[1] or self.named):
            return best
        raise KcgraphError(
            f"{self.name} has {len(self.tags):,} rows and no item names, which does not fit the log's "
            f"{len(item_order or items):,} items. Add a first column that names the items."
        )


def _counts_up(items: Sequence[str]) -> bool:
    """Whether the names only number the items, from 0 or 1, as R and pandas do."""
    return any(list(items) == [str(at + start) for at in range(len(items))] for start in (0, 1))


def item_name(quiz: str, question: str) -> str:
    """The name of a question that has its number, or its title, in one quiz only."""
    return f"{quiz.replace(_QUIZ_SEPARATOR, ' - ')}{_QUIZ_SEPARATOR}{question}"


def _words(name: str) -> str:
    """Its words and numbers, each between spaces."""
    words = re.findall(r"[^\W\d_]+|\d+", name.casefold())
    return f" {' '.join(word.lstrip('0') or '0' for word in words)} "


def matching_names(wanted: Collection[str], offered: Collection[str]) -> dict[str, str]:
    """For each wanted name, the offered one that is the same or, beyond doubt, another spelling of it."""
    offered = dict.fromkeys(offered)
    found = {name: name for name in wanted if name in offered}
    if len(found) == len(wanted):
        return found
    left = [_by_spelling([name for name in side if name not in found]) for side in (wanted, offered)]
    pairs = {(left[0][key], left[1][key]) for key in left[0].keys() & left[1].keys()}
    uses = Counter(name for name, _ in pairs)
    return found | {name: other for name, other in sorted(pairs) if uses[name] == 1}


def _closeness(matches: Mapping[str, str]) -> tuple[int, int]:
    return sum(name == other for name, other in matches.items()), len(matches)


def _by_spelling(names: list[str]) -> dict[str, str]:
    """Each spelling that only one name has, and that name. Numbers keep their punctuation."""
    owners = defaultdict(set)
    for name in names:
        titles = (match[1] for pattern in _TITLES if (match := re.fullmatch(pattern, name)))
        for spelling in (name, *titles):
            owners[re.sub(r"(?<!\d)[\s._:]+|[\s._:]+(?!\d)", "", spelling.casefold())].add(name)
    return {key: min(owner) for key, owner in owners.items() if key and len(owner) == 1}


def read_qmatrix(source: TableSource, encoding: str | None = None) -> QMatrix:
    """Read ``item,kc`` or ``quiz,item,kc`` rows, or a grid of 0 and 1, named or not, either way round."""
    return qmatrix_in(read_tables(source, (*names.ITEM, *names.KC, *names.QUIZ), encoding))


def qmatrix_in(tables: Sequence[Table]) -> QMatrix:
    """The Q-matrix among some sheets."""
    table = max(
        tables,
        key=lambda one: (
            is_tag_sheet(one),
            is_named_qmatrix(one),
            one.find(*names.ITEM, *names.KC) is not None,
        ),
    )
    if not len(table.grid) and len(table.header) != 2:
        raise KcgraphError(f"{table.name} has no rows under its header.")
    if is_tag_sheet(table):
        qmatrix = _from_tag_sheets([one for one in tables if is_tag_sheet(one)])
    elif len(table.header) == 2 and _not_flags(table.grid["c1"]).all():
        qmatrix = _from_two_columns(table)
    else:
        qmatrix = _from_grid(table, table.grid.with_columns(table.unguarded(pl.col(pl.String))))
    if not any(qmatrix.tags.values()):
        raise KcgraphError(
            f"{table.name} gives no item a KC. Fill in its kc column, with ~~ between several."
        )
    limits.refuse_long_names(pl.Series(qmatrix.kcs), "kc", table.name)
    return qmatrix


def is_tag_sheet(table: Table) -> bool:
    """Whether a table has a column of items and one of their KCs."""
    return table.find(*names.ITEM, "id") is not None and _kcs(table) is not None


def is_named_qmatrix(table: Table) -> bool:
    """Whether its sheet or file is called a Q-matrix."""
    return (
        re.fullmatch(r"q|.*qmatrix.*|tags|skills", key_of(table.sheet or Path(table.name).stem)) is not None
    )


def _kcs(table: Table) -> pl.Expr | None:
    return kc_column(table, range(len(table.header)), "subject id")


def _from_tag_sheets(tables: Sequence[Table]) -> QMatrix:
    """Rows of tags. Where several sheets have them, and no column names the quiz, each sheet is a quiz."""
    frames = []
    for table in tables:
        item = table.position(*names.ITEM, "id")
        others = set(range(len(table.header))) - {item, table.find(*names.KC)}
        roles = {"item": table.text(item), "kc": _kcs(table), "quiz": quiz_column(table, others)} | {
            role: table.joined(table.find_all(*known, among=others)[:1], "")
            for role, known in _OPTIONAL_COLUMNS.items()
        }
        if roles["quiz"] is None and roles["kc"] is not None:
            roles["quiz"] = numbering_column(table, others, table.text(item), roles["kc"])
        if roles["quiz"] is None and len(tables) > 1:
            roles["quiz"] = pl.lit(table.sheet or None)
        frame = table.select(**{role: trimmed(cells) for role, cells in roles.items() if cells is not None})
        # A quiz's name may stand only beside its first question, as merged cells leave it.
        frame = frame.with_columns(pl.col("^quiz$").forward_fill())
        frames.append(frame.with_columns(table.unguarded(pl.col(pl.String))))
    qmatrix = _from_rows(tables[0].name, pl.concat(frames, how="diagonal"))
    used = {at for cells in roles.values() for at in positions_in(cells)}
    if unread := [table.header[at] for at in range(len(table.header)) if at not in used and table.sample[at]]:
        return replace(qmatrix, notes=(*qmatrix.notes, f"Not read in the Q-matrix: {listed(unread, 5)}."))
    return qmatrix


def _from_two_columns(table: Table) -> QMatrix:
    """Items and their KCs under any header or none, or KCs and lists of their items."""
    rows = table.grid.drop("row").rows()
    if table.find(*names.KC) == 0:
        rows = [(item.strip(), kc) for kc, items in rows if items for item in re.split("[,;]", items)]
    elif table.header_row and table.find(*names.ITEM, *names.KC) is None:
        rows.insert(0, table.header)
    frame = pl.DataFrame(rows, {"item": pl.String, "kc": pl.String}, orient="row")
    return _from_rows(table.name, frame.with_columns(table.unguarded(pl.col(pl.String))))


def _from_rows(name: str, rows: pl.DataFrame) -> QMatrix:
    rows = rows.drop_nulls("item")
    lists, notes = split_cells(set(rows["kc"].drop_nulls()))
    tags: dict[str, dict[str, None]] = {}
    kc_names, dates, out_of, texts = {}, {}, {}, {}
    if "out_of" in rows:
        rows = rows.with_columns(number(pl.col("out_of")))
    for row in rows.iter_rows(named=True):
        item = item_name(row["quiz"], row["item"]) if row.get("quiz") else row["item"]
        cell = lists.get(row["kc"], row["kc"] or "")
        kcs = [part.strip() for part in cell.split(KC_SEPARATOR) if part.strip()]
        tags.setdefault(item, {}).update(dict.fromkeys(kcs))
        if row.get("kc_name") and len(kcs) == 1:
            kc_names[kcs[0]] = row["kc_name"]
        if row.get("quiz") and row.get("date"):
            dates[item.partition(_QUIZ_SEPARATOR)[0]] = row["date"]
        if row.get("out_of") is not None:
            out_of[item] = row["out_of"]
        if row.get("text"):
            texts[item] = row["text"]
    every_kc = tuple(dict.fromkeys(kc for kcs in tags.values() for kc in kcs))
    qmatrix = QMatrix(name, {item: tuple(kcs) for item, kcs in tags.items()}, every_kc, kc_names)
    return replace(
        qmatrix,
        has_quiz_column="quiz" in rows,
        starts_again=len(rows["item"].rle()) > rows["item"].n_unique(),
        quiz_dates=dates,
        out_of=out_of,
        texts=texts,
        notes=tuple(notes),
    )


def _flags(cells: pl.Expr) -> pl.Expr:
    """Above 0 where a cell ties an item to a KC, and NaN where it is not a flag."""
    return pl.when(cells.str.to_lowercase() == "x").then(1.0).otherwise(Marking().result(cells))


def _not_flags(cells: pl.Series) -> pl.Series:
    filled = cells.to_frame("cell").filter(~is_blank(pl.col("cell")))
    return filled.select(_flags(pl.col("cell")).is_nan()).to_series()


def _from_grid(table: Table, cells: pl.DataFrame) -> QMatrix:
    header = pl.select(unescaped(pl.lit(pl.Series(table.header)))).to_series().to_list()
    named = table.find(*names.ITEM)
    quiz = None if named is None else table.find(*names.QUIZ)
    used = [at for at, name in enumerate(header) if (name or cells[f"c{at}"].count()) and at != quiz]
    label = used[0] if named is None else named
    says_labels = not table.headerless and key_of(header[label]) in _LABEL_COLUMNS
    labels = None
    if says_labels or 2 * _not_flags(cells[f"c{label}"]).sum() >= len(cells):
        used.remove(label)
        cells = cells.filter(~pl.col(f"c{label}").str.contains(_TOTAL_ROW).fill_null(False))
        labels = cells[f"c{label}"].fill_null("").to_list()
    if labels and quiz is not None:
        labels = list(map(item_name, cells[f"c{quiz}"].forward_fill().fill_null(""), labels))
    used = [at for at in used if _holds_flags(table, cells, at)]
    if not used:
        raise KcgraphError(f"{table.name} is neither a grid of 0 and 1 nor has the columns item and kc.")
    grid = cells.select(_flags(pl.col(f"c{at}")).fill_null(0).alias(f"c{at}") > 0 for at in used).rows()
    columns = None if table.headerless else [header[at] for at in used]
    transposed = _grid_reading(table.name, list(zip(*grid, strict=True)), columns, labels)
    qmatrix = _grid_reading(table.name, grid, labels, columns, transposed)
    return replace(qmatrix, has_quiz_column=quiz is not None)


def _holds_flags(table: Table, cells: pl.DataFrame, at: int) -> bool:
    """False for a column of text or totals, and an error for one that is flags only in part."""
    faulty = _not_flags(cells[f"c{at}"])
    is_text = len(faulty) > 1 and faulty.all() and not cells[f"c{at}"].str.contains(r"^\d+$").all()
    if faulty.any() and not is_text and not re.search(_TOTAL_ROW, table.header[at]):
        row, cell = cells.filter(_flags(pl.col(f"c{at}")).is_nan()).select("row", f"c{at}").row(0)
        raise KcgraphError(
            f"{table.name}, row {row}: {cell[:40]!r} is not 0 or 1. A Q-matrix is a grid of 0 and 1, "
            "or has the columns item and kc."
        )
    return not faulty.any()


def _grid_reading(
    name: str,
    grid: Sequence[Sequence[bool]],
    items: list[str] | None,
    kcs: list[str] | None,
    transposed: QMatrix | None = None,
) -> QMatrix:
    kcs = kcs or [f"KC{at}" for at in range(1, len(grid[0]) + 1)]
    tags: dict[str, tuple[str, ...]] = {}
    for item, row in zip(items or map(str, range(1, len(grid) + 1)), grid, strict=True):
        tags[item] = (*tags.get(item, ()), *(kc for kc, needed in zip(kcs, row, strict=True) if needed))
    return QMatrix(name, tags, tuple(kcs), named=items is not None, transposed=transposed)
