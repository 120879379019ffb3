"""One student's diagnosis."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import networkx as nx
import numpy as np
import polars as pl

from kcgraph.arrays import Ints
from kcgraph.diagnosis.causes import Block, CauseFinder
from kcgraph.graphs.graph import KCGraph
from kcgraph.wording import chance, counted, first_few, percent, printable

_CHAINS = 3
"""Kept for each weak KC. A KC that is asked about keeps them all."""
_LONGEST_LINE = 5


@dataclass(frozen=True)
class Standing:
    """Where a student stands on one KC. Mastery and success rate are None if they never attempted it."""

    kc: str
    name: str
    mastery: float | None
    answers: int
    success_rate: float | None
    state: str
    """``mastered``, ``weak`` or ``unknown``."""

    def __str__(self) -> str:
        if self.mastery is None or self.success_rate is None:
            return f"{self.name} (never attempted)"
        # Rounded down, so that a weak KC never reads as the threshold.
        mastery = percent(int(round(100 * self.mastery, 6)) / 100)
        results = f"{percent(self.success_rate)} right in {counted(self.answers, 'answer')}"
        return f"{self.name} (mastery {mastery}; {results})"


@dataclass(frozen=True)
class RootCause(Standing):
    """A weak KC whose prerequisites are probably learned."""

    probability: float
    """That it is not mastered while all its prerequisites are."""
    holds_back: list[str]
    """The weak KCs whose chains lead back to it."""
    unknown_prerequisites: list[str]
    """Its prerequisites whose state is unknown. The trouble could start there."""


@dataclass(frozen=True)
class Chain:
    """A path through weak KCs."""

    kcs: list[str]
    """From a root cause to the KC explained."""
    suggested: list[tuple[str, str]]
    """Its edges that are only suggested."""


@dataclass(frozen=True)
class Explained(Standing):
    """A KC, and the ways back from it to root causes."""

    chains: list[Chain]
    """The likeliest first. A root cause has a chain that holds only itself."""


@dataclass(frozen=True)
class StudentDiagnosis:
    """Why one student is stuck, and what they can practise next."""

    student: str
    focus: Explained | None
    """The KC that was asked about. The next three lists then hold only what leads to it."""
    root_causes: list[RootCause]
    """The first to check on top: mostly the likeliest."""
    weak: list[Explained]
    """Prerequisites first."""
    ready: list[Standing]
    """Root causes, and then unknown KCs that were begun or unlocked, whose prerequisites are all mastered."""
    mastered: list[str]
    unknown: list[str]
    """KCs never attempted, or with too few answers to tell. They are not weak."""
    names: dict[str, str]
    notes: list[str]

    def summary(self) -> str:
        """The diagnosis in a teacher's words."""
        mastered, unknown, kcs = len(self.mastered), len(self.unknown), len(self.names)
        lines = [
            f"Student {self.student}, of {counted(kcs, 'KC')}: {mastered:,} mastered, "
            f"{kcs - mastered - unknown:,} weak, {unknown:,} unknown.",
            *self.notes,
        ]
        if self.focus:
            lines.append(f"{self.focus} is {self.focus.state}.")
        chains = self._full_chains(self.focus) if self.focus else self._short_chains()
        parts = {
            "Root causes, the first to check on top:": [
                line for root in self.root_causes for line in self._root(root)
            ],
            "Back to the root (<- means builds on):": chains,
            "Ready to practise next:": [self._named([kc.kc for kc in self.ready])] if self.ready else [],
        }
        if self.unknown and not self.focus:
            parts["Unknown, with too few answers or none:"] = [self._named(self.unknown)]
        for title, part in parts.items():
            if part:
                lines += ["", title, *(f"  {line}" for line in part)]
        return "\n".join(map(printable, lines))

    def _named(self, kcs: list[str], most: int = 8) -> str:
        return first_few([self.names[kc] for kc in kcs], most)

    def _root(self, root: RootCause) -> list[str]:
        holds = f" It holds back {self._named(root.holds_back, 3)}." if root.holds_back else ""
        lines = [str(root), f"    {chance(root.probability)} likely to be a root.{holds}"]
        chains = [chain.kcs for kc in self.weak if kc.kc == root.kc for chain in kc.chains]
        if weak := list(dict.fromkeys(kcs[-2] for kcs in chains if len(kcs) > 1)):
            lines.append(
                f"    What it builds on looks weak too, but may be learned by now: {self._named(weak)}."
            )
        if root.unknown_prerequisites:
            lines.append(f"    Test first what it builds on: {self._named(root.unknown_prerequisites)}.")
        return lines

    def _short_chains(self) -> list[str]:
        lines = []
        for kc in self.weak:
            if chains := [chain for chain in kc.chains if len(chain.kcs) > 1]:
                names = [self.names[link] for link in chains[0].kcs[-2::-1]]
                if len(names) > _LONGEST_LINE:
                    names[2:-2] = [f"({len(names) - 4} more)"]
                lines += [str(kc), "    <- " + " <- ".join(names), *self._caution(chains[0])]
            if len(chains) > 1:
                lines.append(
                    f"    It also goes back to {self._named([chain.kcs[0] for chain in chains[1:]])}."
                )
        return lines

    def _full_chains(self, focus: Explained) -> list[str]:
        weak = {kc.kc: kc for kc in self.weak}
        lines = []
        for chain in focus.chains:
            if back := chain.kcs[-2::-1]:
                lines += [focus.name, *(f"    <- {weak[link]}" for link in back), *self._caution(chain)]
        return lines

    def _caution(self, chain: Chain) -> list[str]:
        edges = [f"{self.names[first]} -> {self.names[second]}" for first, second in chain.suggested]
        return [f"    This rests on what is only suggested: {first_few(edges, 2)}."] if edges else []


def diagnose_student(
    finder: CauseFinder, rows: pl.DataFrame, focus: int | None, notes: list[str]
) -> StudentDiagnosis:
    """Explain the weak KCs in one student's rows of a mastery table, or only the KC at position ``focus``."""
    block, graph = next(finder.blocks(rows)), finder.graph
    weak, probability, standings = block.weak, finder.causes(block), _standings(graph, rows)
    targets = [kc for kc in range(len(graph.kcs)) if weak[kc, 0] or kc == focus]
    case = {kc: place for place, kc in enumerate(targets)}
    link, toward = finder.walk_back(weak, np.array(targets, int))
    link *= ~block.mastered[targets].T  # A KC that is mastered needs no explaining.
    bears = weak[:, 0] * (1.0 if focus is None else link[:, case[focus]])
    relevant = [kc for kc in finder.order if bears[kc]]
    (roots,) = finder.ranked(probability * bears[:, None])

    def explained(kc: int) -> Explained:
        causes = finder.ranked(probability * link[:, [case[kc]]])[0][: None if kc == focus else _CHAINS]
        return Explained(
            **vars(standings[kc]), chains=[_chain(finder, root, toward[:, case[kc]]) for root in causes]
        )

    def root_cause(root: int) -> RootCause:
        return RootCause(
            **vars(standings[root]),
            probability=round(float(probability[root, 0]), 3),
            holds_back=[graph.kcs[kc].id for kc in relevant if kc != root and link[root, case[kc]]],
            unknown_prerequisites=[
                graph.kcs[kc].id for kc in graph.digraph.pred[root] if standings[kc].state == "unknown"
            ],
        )

    return StudentDiagnosis(
        student=block.students[0],
        focus=None if focus is None else explained(focus),
        root_causes=[root_cause(root) for root in roots],
        weak=[explained(kc) for kc in relevant],
        ready=[standings[kc] for kc in _ready(finder, roots, block, focus)],
        mastered=[graph.kcs[kc].id for kc in np.flatnonzero(block.mastered)],
        unknown=[standing.kc for standing in standings if standing.state == "unknown"],
        names={kc.id: kc.name for kc in graph.kcs},
        notes=notes,
    )


def _standings(graph: KCGraph, rows: pl.DataFrame) -> list[Standing]:
    attempted = rows.filter(pl.col("answers") > 0).select("kc", "mastery", "answers", "success_rate", "state")
    figures = {kc: rest for kc, *rest in attempted.iter_rows()}
    return [Standing(kc.id, kc.name, *figures.get(kc.id, (None, 0, None, "unknown"))) for kc in graph.kcs]


def _chain(finder: CauseFinder, root: int, toward: Ints) -> Chain:
    path = [root]
    while toward[path[-1]] >= 0:
        path.append(int(toward[path[-1]]))
    edges = (finder.edges[pair] for pair in pairwise(path))
    return Chain(
        [finder.graph.kcs[kc].id for kc in path],
        [(edge.prerequisite, edge.dependent) for edge in edges if edge.status == "suggested"],
    )


def _ready(finder: CauseFinder, roots: list[int], block: Block, focus: int | None) -> list[int]:
    digraph, mastered = finder.graph.digraph, block.mastered[:, 0]
    unknown = np.flatnonzero(~mastered & ~block.weak[:, 0]).tolist()
    if focus is None:
        # That a KC has no known prerequisite is no reason to start it.
        unknown = [kc for kc in unknown if digraph.pred[kc] or not np.isnan(block.known[kc, 0])]
    else:
        on_the_way = set() if mastered[focus] else {focus, *nx.ancestors(digraph, focus)}
        unknown = [kc for kc in unknown if kc in on_the_way]
    unknown.sort(key=lambda kc: -finder.leads_to[kc])
    return [kc for kc in roots + unknown if mastered[list(digraph.pred[kc])].all()]
