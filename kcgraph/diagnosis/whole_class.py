"""A class's diagnosis: its students, grouped by root cause."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from kcgraph.diagnosis.causes import CauseFinder
from kcgraph.wording import counted, first_few, printable

_GROUPS_SHOWN = 15


@dataclass(frozen=True)
class CauseGroup:
    """The students whose first root cause is one KC."""

    kc: str
    name: str
    students: list[str]
    also: int
    """How many other students have it among their root causes."""
    leads_to: int
    """How many KCs build on it."""


@dataclass(frozen=True)
class ClassDiagnosis:
    """Every student is in one group, or ``not_stuck``, or ``unknown``."""

    students: int
    focus: str | None
    """The name of the KC that was asked about. Only the students who are weak in it are then grouped."""
    groups: list[CauseGroup]
    """The largest first."""
    not_stuck: list[str]
    """Students with no weak KC, or who have mastered the one asked about."""
    unknown: list[str]
    """Students whose state is unknown on the KC asked about, or on every KC of the graph."""
    notes: list[str]

    def summary(self) -> str:
        """The groups, with the first few students of each."""
        stuck = sum(len(group.students) for group in self.groups)
        lines = [
            f"Weak in {self.focus or 'at least one KC'}: {stuck:,} of {counted(self.students, 'student')}."
        ]
        if self.unknown:
            lines.append(
                f"Too few answers to tell, or none, on {self.focus or 'every KC'}: {len(self.unknown):,}."
            )
        lines += self.notes
        if self.groups:
            lines += ["", "By their first root cause:"]
        for group in self.groups[:_GROUPS_SHOWN]:
            facts = [counted(len(group.students), "student")]
            if group.also:
                facts.append(f"a further cause for {group.also:,} more")
            if group.leads_to:
                facts.append(f"leads to {counted(group.leads_to, 'KC')}")
            lines += [f"  {group.name}: {'; '.join(facts)}", f"      {first_few(group.students, 12)}"]
        if rest := self.groups[_GROUPS_SHOWN:]:
            lines.append(f"  and {counted(len(rest), 'smaller group')} (--json lists all)")
        return "\n".join(map(printable, lines))


def diagnose_class(
    finder: CauseFinder, table: pl.DataFrame, focus: int | None, notes: list[str]
) -> ClassDiagnosis:
    """Group a mastery table's students by the cause of all their weak KCs, or of the KC at ``focus``."""
    members: dict[int, list[str]] = defaultdict(list)
    having = np.zeros(len(finder.graph.kcs), int)
    not_stuck: list[str] = []
    unknown: list[str] = []
    for block in finder.blocks(table):
        students, weak, score = block.students, block.weak, finder.causes(block)
        if focus is not None:
            score = score * finder.walk_back(weak, np.full(len(students), focus))[0] * weak[focus]
        judged = np.ravel((weak | block.mastered)[slice(None) if focus is None else [focus]].any(axis=0))
        for student, roots, is_judged in zip(students, finder.ranked(score), judged, strict=True):
            (members[roots[0]] if roots else not_stuck if is_judged else unknown).append(student)
        having += (score > 0).sum(axis=1)
    kcs = finder.graph.kcs
    return ClassDiagnosis(
        students=sum(map(len, [*members.values(), not_stuck, unknown])),
        focus=None if focus is None else kcs[focus].name,
        groups=[
            CauseGroup(
                kcs[kc].id,
                kcs[kc].name,
                members[kc],
                int(having[kc]) - len(members[kc]),
                finder.graph.leads_to[kc],
            )
            for kc in sorted(members, key=lambda kc: (-len(members[kc]), kc))
        ],
        not_stuck=not_stuck,
        unknown=unknown,
        notes=notes,
    )
