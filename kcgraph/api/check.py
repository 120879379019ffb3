"""Show how a log is read, and whether it has enough data."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Unpack

import numpy as np
import polars as pl

from kcgraph.data.build import MissingKcsError
from kcgraph.data.log import KC_SEPARATOR, Log
from kcgraph.data.read import LogOptions, LogSource, read_log
from kcgraph.data.sufficiency import THIN_STUDENTS, shortfall, thin_kcs, verdict
from kcgraph.errors import KcgraphError
from kcgraph.files import PathLike, write_csv
from kcgraph.wording import listed


@dataclass(frozen=True)
class Check:
    """How a log was read."""

    format: str
    students: int
    answers: int
    items: int
    kcs: int
    dropped: Mapping[str, int]
    """Rows left out, by reason. In a table with a column for each item, ``no result`` counts cells."""
    ordered: bool
    mean_result: float
    """From 0 to 1."""
    notes: tuple[str, ...]
    thin_kcs: tuple[str, ...]
    """The KCs that too few students answered."""
    enough: bool
    """Whether ``learn`` takes the log."""
    verdict: str
    columns: Mapping[str, str]
    """The file's column for each role."""

    def summary(self) -> str:
        """What was read, what was dropped and assumed, and the verdict."""
        facts = {
            "Format": self.format,
            "Students": f"{self.students:,}",
            "Answers": f"{self.answers:,} ({self.mean_result:.0%} correct, "
            f"{'in time order' if self.ordered else 'in no order'})",
            "Items": f"{self.items:,}",
            "KCs": f"{self.kcs:,}",
            "Dropped": ", ".join(f"{count:,} ({reason})" for reason, count in self.dropped.items())
            or "nothing",
        }
        notes = list(self.notes)
        if 0 < len(self.thin_kcs) < self.kcs:
            notes.append(
                f"Too thin to judge, with under {THIN_STUDENTS} students: {listed(self.thin_kcs, 5)}."
            )
        table = "\n".join(f"{name:<10}{value}" for name, value in facts.items())
        return "\n\n".join(filter(None, [table, "\n".join(notes), self.verdict]))


def check(log: LogSource, *, template: PathLike | None = None, **options: Unpack[LogOptions]) -> Check:
    """Read a log as ``learn`` would, and say what came of it.

    ``template`` is a new file that gets an ``item,kc`` row for each item, with any KCs that are known
    filled in. Once completed, it serves as ``qmatrix``.
    """
    if template is not None:
        if Path(template).exists():
            raise KcgraphError(
                f"{template} exists already, and may hold your work. Give the template a new name."
            )
        write_csv(_template(read_log(log, need_kcs=False, **options)), template)
    try:
        read = read_log(log, **options)
    except MissingKcsError:
        read = read_log(log, need_kcs=False, **options)
    return Check(
        format=read.reading.format,
        students=len(read.students),
        answers=len(read),
        items=len(read.items),
        kcs=len(read.kcs),
        dropped=dict(read.reading.dropped),
        ordered=read.ordered,
        mean_result=round(float(read.correct.mean(dtype=float)), 4),
        notes=read.reading.notes,
        thin_kcs=tuple(
            read.kc_names.get(read.kcs[kc], read.kcs[kc]) for kc in np.flatnonzero(thin_kcs(read))
        ),
        enough=shortfall(read) is None,
        verdict=verdict(read),
        columns=dict(read.reading.columns),
    )


def _template(log: Log) -> pl.DataFrame:
    """Each item with the KCs of its first answer, in the order in which the file first has them."""
    in_file_order = np.argsort(log.row, kind="stable")
    firsts = in_file_order[np.sort(np.unique(log.item[in_file_order], return_index=True)[1])]
    tags = (log.tag_kc[log.tag_start[answer] : log.tag_start[answer + 1]] for answer in firsts)
    kcs = [KC_SEPARATOR.join(log.kcs[kc] for kc in answer_kcs) or None for answer_kcs in tags]
    items = [log.items[item] for item in log.item[firsts]]
    return pl.DataFrame({"item": items, "kc": kcs}, {"item": pl.String, "kc": pl.String})
