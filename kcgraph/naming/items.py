"""The file of item text: ``item, text``, and perhaps ``kc``, hints and feedback."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from kcgraph.data import names
from kcgraph.data.qmatrix import matching_names
from kcgraph.data.table import Table, TableSource, read_table
from kcgraph.data.tags import kc_lists, split_cells
from kcgraph.errors import KcgraphError
from kcgraph.wording import listed

TEXT = (
    *("text", "item text", "question text", "problem text", "body", "problem body", "stem", "prompt"),
    *("content", "question", "problem"),
)
_MORE_TEXT = re.compile(r"(correct|incorrect|general)?(hint|feedback|explanation)s?(text)?\d*")


@dataclass(frozen=True, eq=False)
class ItemText:
    """What a file of item text holds."""

    name: str
    """What messages call the file."""
    passages: pl.DataFrame
    """``item, text``: all the questions, then the hints and feedback."""
    tags: pl.DataFrame
    """``item, kc``. It is empty where the file has no KCs."""

    @property
    def items(self) -> tuple[str, ...]:
        """The ids of the items that have text or a KC, sorted."""
        return tuple(pl.concat([self.passages["item"], self.tags["item"]]).unique().sort())

    def passages_of(self, items: Collection[str]) -> pl.DataFrame:
        """The passages of a log's items, under the ids that the log has for them."""
        offered = self.passages["item"].unique(maintain_order=True).to_list()
        found = matching_names(items, set(offered))
        if not found:
            raise KcgraphError(
                f"No item of the log is in {self.name}. The log has {listed(items, 3)}; "
                f"the item text has {listed(offered, 3)}."
            )
        ids = pl.DataFrame({"id": list(found), "item": list(found.values())})
        return self.passages.join(ids, "item", maintain_order="left").select(item="id", text="text")


def open_items(source: TableSource) -> Table:
    """The table in a file of item text or of KC names."""
    return read_table(source, known=(*names.ITEM, *names.KC, *TEXT, "name"))


def cells_of(table: Table, **positions: int | None) -> pl.DataFrame:
    """The table's ``labels`` in these columns."""
    return table.labels(positions)


def read_item_text(table: Table) -> ItemText:
    """Read a row for each item, or for each item and KC. With no item column, the row's number is the id."""
    table.required(*TEXT)
    text = table.find(*TEXT)
    item = next((at for name in (*names.ITEM, "id") if (at := table.find(name)) not in (None, text)), None)
    more = [at for at, name in enumerate(table.header) if _MORE_TEXT.fullmatch(names.key_of(name))]
    texts = {f"text{at}": at for at in (text, *more)}
    cells = cells_of(table, item=item, kc=table.find(*names.KC), **texts)
    if item is None:
        cells = cells.with_columns(item=pl.col("row").cast(pl.String))
    elif len(unnamed := cells.filter(pl.col("item").is_null())):
        raise KcgraphError(f"{table.name}, row {unnamed['row'][0]}: the item is blank.")
    passages = pl.concat(cells.select("item", text=column) for column in texts).drop_nulls()
    if passages.is_empty():
        raise KcgraphError(f"{table.name} has no text under its header.")
    lists, _ = split_cells(set(cells["kc"].drop_nulls()))
    tags = cells.select("item", kc_lists(pl.col("kc").replace(lists))).explode("kc").drop_nulls()
    return ItemText(table.name, passages.unique(maintain_order=True), tags.unique(maintain_order=True))
