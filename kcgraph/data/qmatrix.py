"""The Q-matrix: which KCs each item needs."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import polars as pl

from kcgraph.data import names
from kcgraph.data.log import KC_SEPARATOR
from kcgraph.data.results import is_missing, result
from kcgraph.data.table import Table, TableSource, key_of, read_table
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
)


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
        numbered = any(list(item_order) == [str(at + start) for at in range(len(order))] for start in (0, 1))
        for reading in readings:
            if len(order) == len(reading.tags) and (not reading.named or (numbered and item_order)):
                return reading, dict(zip(order, reading.tags, strict=True))
        if best and best[1]:
            return best
        if self.named:
            raise KcgraphError(
                f"No item of the log is in {self.name}. The log has "
                f"{listed(item_order or sorted(items), 3)}; the Q-matrix has {listed(self.tags, 3)}."
            )
        raise KcgraphError(
            f"{self.name} has {len(self.tags):,} rows and no item names, which does not fit the log's "
            f"{len(item_order or items):,} items. Add a first column that names the items."
        )


def matching_names(wanted: Collection[str], offered: Collection[str]) -> dict[str, str]:
    """For each wanted name, the offered one that is the same or, beyond doubt, another spelling of it."""
    found = {name: name for name in wanted if name in offered}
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
    """Read ``item,kc`` rows, or a grid of 0 and 1 with or without names, either way round."""
    table = read_table(source, (*names.ITEM, *names.KC), encoding)
    cells = table.cells()
    if table.path is not None:
        cells = cells.with_columns(unescaped(pl.col(pl.String)))
    if not len(cells):
        raise KcgraphError(f"{table.name} has no rows under its header.")
    item, kc = table.find(*names.ITEM), table.find(*names.KC)
    if item is not None and kc is not None:
        qmatrix = _from_rows(table, cells, item, kc)
    elif len(table.header) == 2 and _not_flags(cells["c1"]).all():
        first = [] if _names_columns(table) else [(table.header_row, *table.header)]
        qmatrix = _from_rows(table, pl.concat([pl.DataFrame(first, cells.schema, orient="row"), cells]), 0, 1)
    else:
        qmatrix = _from_grid(table, cells)
    if not any(qmatrix.tags.values()):
        raise KcgraphError(
            f"{table.name} gives no item a KC. Fill in its kc column, with ~~ between several."
        )
    return qmatrix


def _names_columns(table: Table) -> bool:
    return table.header_row == 0 or table.find(*names.ITEM, *names.KC) is not None


def _from_rows(table: Table, cells: pl.DataFrame, item: int, kc: int) -> QMatrix:
    tags: dict[str, dict[str, None]] = {}
    kc_names = {}
    name = table.find("name", *names.KC_NAME)
    for _, *row in cells.iter_rows():
        kcs = [part.strip() for part in (row[kc] or "").split(KC_SEPARATOR) if part.strip()]
        if row[item] is not None:
            tags.setdefault(row[item], {}).update(dict.fromkeys(kcs))
        if name not in (None, kc) and row[name] and len(kcs) == 1:
            kc_names[kcs[0]] = row[name]
    every_kc = tuple(dict.fromkeys(kc for kcs in tags.values() for kc in kcs))
    return QMatrix(table.name, {item: tuple(kcs) for item, kcs in tags.items()}, every_kc, kc_names)


def _flags(cells: pl.Expr) -> pl.Expr:
    """Above 0 where a cell ties an item to a KC, and NaN where it is not a flag."""
    return pl.when(cells.str.to_lowercase() == "x").then(1.0).otherwise(result(cells))


def _not_flags(cells: pl.Series) -> pl.Series:
    filled = cells.to_frame("cell").filter(~is_missing(pl.col("cell")))
    return filled.select(_flags(pl.col("cell")).is_nan()).to_series()


def _from_grid(table: Table, cells: pl.DataFrame) -> QMatrix:
    header = pl.select(unescaped(pl.lit(pl.Series(table.header)))).to_series().to_list()
    used = [at for at, name in enumerate(header) if name or cells[f"c{at}"].count()]
    says_labels = not table.headerless and key_of(header[used[0]]) in _LABEL_COLUMNS
    has_labels = says_labels or 2 * _not_flags(cells[f"c{used[0]}"]).sum() >= len(cells)
    labels = cells[f"c{used.pop(0)}"].fill_null("").to_list() if has_labels else None
    for at in list(used):
        faulty = _not_flags(cells[f"c{at}"])
        if len(faulty) > 1 and faulty.all() and not cells[f"c{at}"].str.contains(r"^\d+$").all():
            used.remove(at)
        elif faulty.any():
            row, cell = cells.filter(_flags(pl.col(f"c{at}")).is_nan()).select("row", f"c{at}").row(0)
            raise KcgraphError(
                f"{table.name}, row {row}: {cell[:40]!r} is not 0 or 1. A Q-matrix is a grid of 0 and 1, "
                "or has the columns item and kc."
            )
    if not used:
        raise KcgraphError(f"{table.name} is neither a grid of 0 and 1 nor has the columns item and kc.")
    grid = cells.select(_flags(pl.col(f"c{at}")).fill_null(0).alias(f"c{at}") > 0 for at in used).rows()
    columns = None if table.headerless else [header[at] for at in used]
    transposed = _grid_reading(table.name, list(zip(*grid, strict=True)), columns, labels)
    return _grid_reading(table.name, grid, labels, columns, transposed)


def _grid_reading(
    name: str,
    grid: Sequence[Sequence[bool]],
    items: list[str] | None,
    kcs: list[str] | None,
    transposed: QMatrix | None = None,
) -> QMatrix:
    kcs = kcs or [f"KC{number}" for number in range(1, len(grid[0]) + 1)]
    tags: dict[str, tuple[str, ...]] = {}
    for item, row in zip(items or map(str, range(1, len(grid) + 1)), grid, strict=True):
        tags[item] = (*tags.get(item, ()), *(kc for kc, needed in zip(kcs, row, strict=True) if needed))
    return QMatrix(name, tags, tuple(kcs), named=items is not None, transposed=transposed)
