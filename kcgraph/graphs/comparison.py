"""How well one set of edges matches another. Either may have cycles, as maps drawn by people do."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np

from kcgraph.arrays import Bools
from kcgraph.graphs.dag import digraph, reachability
from kcgraph.wording import counted, percent, printable

IdPair = tuple[str, str]

_SHOWN = 20


@dataclass(frozen=True)
class Overlap:
    """Agreement on one kind of link. Two empty graphs agree fully; one empty graph scores 0."""

    precision: float
    recall: float
    f1: float
    found: int
    reference: int
    shared: int


@dataclass(frozen=True)
class Comparison(Overlap):
    """The scores of directed edges, more lenient scores over links and paths, and the edges that differ."""

    undirected: Overlap
    reachability: Overlap
    """Counts every ordered pair of KCs that a path joins, so it compares the two transitive closures."""
    implied_share: float
    """Of the found edges, those that an edge or a path of the reference implies."""
    backward_share: float
    """Of the found edges, those that the reference implies only the other way round."""
    reversed: list[IdPair]
    """Found edges that the reference has the other way round."""
    extra: list[IdPair]
    """Found edges between KCs that the reference does not link."""
    missing: list[IdPair]
    """The reference's edges that were not found, apart from the reversed ones."""
    shared_kcs: int

    def summary(self) -> str:
        """The scores as a table, and the differing edges."""
        lines = [
            f"Found {counted(self.found, 'edge')}; the reference has {self.reference:,}; "
            f"{self.shared:,} in both.",
            "",
            f"{'':20}precision  recall     F1",
        ]
        rows = {
            "directed edges": self,
            "ignoring direction": self.undirected,
            "reachability": self.reachability,
        }
        lines += [f"{name:20}{s.precision:9.3f}{s.recall:8.3f}{s.f1:7.3f}" for name, s in rows.items()]
        if self.found:
            lines += [
                "",
                f"Along its paths, the reference implies {percent(self.implied_share)} of the found edges, "
                f"and reverses {percent(self.backward_share)}.",
            ]
        if self.found and self.reference and not self.shared_kcs:
            lines += ["", "The two graphs have no KC in common. Do they use the same ids or names?"]
        differing = {
            "Reversed (as found)": self.reversed,
            "Extra (not in the reference)": self.extra,
            "Missing (only in the reference)": self.missing,
        }
        for title, pairs in differing.items():
            if pairs:
                lines += ["", f"{title}: {len(pairs):,}"]
                lines += [printable(f"  {first} -> {second}") for first, second in pairs[:_SHOWN]]
            if len(pairs) > _SHOWN:
                lines.append(f"  and {len(pairs) - _SHOWN:,} more (--json lists all)")
        return "\n".join(lines)


def compare_edges(found: Iterable[IdPair], reference: Iterable[IdPair]) -> Comparison:
    """Compare two collections of (prerequisite, dependent) pairs."""
    ours, theirs = set(found), set(reference)
    our_kcs, their_kcs = ({kc for pair in pairs for kc in pair} for pairs in (ours, theirs))
    our_links, their_links = ({frozenset(pair) for pair in pairs} for pairs in (ours, theirs))
    position = {kc: place for place, kc in enumerate(our_kcs | their_kcs)}
    our_paths, their_paths = _paths(position, ours), _paths(position, theirs)
    first, second = np.array([(position[a], position[b]) for a, b in ours], int).reshape(-1, 2).T
    forward, backward = their_paths[first, second], their_paths[second, first]
    flipped = {(a, b) for a, b in ours - theirs if (b, a) in theirs}
    return Comparison(
        **vars(_scores(len(ours), len(theirs), len(ours & theirs))),
        undirected=_scores(len(our_links), len(their_links), len(our_links & their_links)),
        reachability=_scores(
            int(our_paths.sum()), int(their_paths.sum()), int((our_paths & their_paths).sum())
        ),
        implied_share=int(forward.sum()) / max(len(ours), 1),
        backward_share=int((backward & ~forward).sum()) / max(len(ours), 1),
        reversed=sorted(flipped),
        extra=sorted(ours - theirs - flipped),
        missing=sorted((a, b) for a, b in theirs - ours if (b, a) not in flipped),
        shared_kcs=len(our_kcs & their_kcs),
    )


def _scores(found: int, reference: int, shared: int) -> Overlap:
    if not found and not reference:
        return Overlap(1.0, 1.0, 1.0, 0, 0, 0)
    f1 = 2 * shared / (found + reference)
    return Overlap(shared / max(found, 1), shared / max(reference, 1), f1, found, reference, shared)


def _paths(position: Mapping[str, int], pairs: Iterable[IdPair]) -> Bools:
    return reachability(digraph(len(position), ((position[a], position[b]) for a, b in pairs)))
