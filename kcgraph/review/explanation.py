"""The result of ``explain``, and its words."""

from __future__ import annotations

import textwrap
from dataclasses import asdict, dataclass
from typing import Any, Literal

from kcgraph.graphs.graph import SMALLEST_GROUP, Edge, Source
from kcgraph.report.edge_words import SOURCE_NAMES, confidence_of
from kcgraph.review.verdict import SMALL_GAP, WEAKER, Finding, Verdict
from kcgraph.wording import chance, counted, percent, printable

Standing = Literal[
    "edge",
    "required",
    "forbidden",
    "reverse required",
    "reverse won",
    "twins",
    "implied",
    "cycle",
    "outranked",
    "too few students",
    "under the bar",
]

_WIDTH = 100
_VERDICTS: dict[Verdict, str] = {
    "supported": "They support it",
    "reversed": "They point the other way",
    "cannot tell": "They cannot tell",
}


@dataclass(frozen=True)
class SourceEvidence:
    """What one source says of one edge."""

    says: str
    log_odds: float | None = None
    """What it added to the edge's. None for a silent source."""
    weight: float | None = None
    """How far the run trusted the source, where 1 is fully."""
    reason: str = ""
    """A language model's own words."""


@dataclass(frozen=True)
class Direction:
    """The case for and against one edge."""

    names: tuple[str, str]
    """Of the prerequisite and the dependent."""
    edge: Edge | None
    """The map's edge, if it has this one."""
    standing: Standing
    why: str
    """The standing, in sentences."""
    path: list[str]
    """The ids along a path of the map between the two KCs, either way. Empty for an edge."""
    confidence: float | None
    """The chance of this direct edge, from all sources. None where the run did not keep it."""
    sources: dict[Source, SourceEvidence]
    finding: Finding
    """The verdict of the answers alone, and their figures, as ``audit`` gives them."""

    def as_json(self) -> dict[str, Any]:
        """The finding's fields, and then the rest."""
        return self.finding.as_json() | {
            "prerequisite_name": self.names[0],
            "dependent_name": self.names[1],
            "is_edge": self.edge is not None,
            "edge": self.edge and asdict(self.edge),
            "standing": self.standing,
            "why": self.why,
            "path": self.path,
            "confidence": self.confidence,
            "sources": {source: asdict(evidence) for source, evidence in self.sources.items()},
        }


@dataclass(frozen=True, repr=False)
class Explanation:
    """All the evidence on a pair of KCs."""

    forward: Direction
    """That the first is a prerequisite of the second."""
    backward: Direction
    notes: list[str]
    """What the run lacks."""

    def as_json(self) -> dict[str, Any]:
        """The same, for other programs."""
        return {"forward": self.forward.as_json(), "backward": self.backward.as_json(), "notes": self.notes}

    def summary(self) -> str:
        """The text that ``kcgraph explain`` prints."""
        forward, finding = self.forward, self.forward.finding
        answer = "It is on the map." if forward.edge else "It is not on the map."
        verdict = f"{_VERDICTS[finding.verdict]}: {finding.reason}."
        sections = [
            [
                f"Is {forward.names[0]} a prerequisite of {forward.names[1]}?",
                *_prose(f"{answer} {forward.why}"),
            ],
            self._table(),
            ["Success rates", *_prose(*self._rates())],
            ["The answers alone", *_prose(f"{verdict} {'' if self.notes else _outlook(forward)}")],
            _prose(*self.notes),
        ]
        return "\n\n".join("\n".join(map(printable, lines)) for lines in sections if lines)

    __repr__ = summary

    def _table(self) -> list[str]:
        """Each source's evidence, in two columns, and any reason that a model gave."""
        both = self.forward, self.backward
        if not self.forward.sources:
            return []
        rows = [["The evidence", "This way", "The other way"]]
        rows += [
            [f"  {name}", *(way.sources[source].says for way in both)]
            for source, name in SOURCE_NAMES.items()
        ]
        rows.append(["  Chance, all together", *map(_confidence, both)])
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        reasons = dict.fromkeys(way.sources["model"].reason for way in both)
        quoted = _prose(*(f"The model's reason: {reason}" for reason in reasons if reason))
        return ["   ".join(map(str.ljust, row, widths)).rstrip() for row in rows] + quoted

    def _rates(self) -> list[str]:
        """Paragraphs on the plain rates and the effect at equal ability."""
        finding, (first, second) = self.forward.finding, self.forward.names
        if finding.students is None:
            return [f"Fewer than {SMALLEST_GROUP} students answered both skills, so no figures are shown."]
        both = f"{counted(finding.students, 'student')} answered both skills."
        if finding.did_well_from is None:
            paragraphs = [f"{both} Too few did well on {first}, or too few did not, to compare them."]
        else:
            paragraphs = [
                f"{both} On {second}, those with at least {percent(finding.did_well_from)} right on {first} "
                f"scored {finding.plain_words()} for the rest.",
                _adjustment(finding),
            ]
        if (reverse := self.backward.finding).effect_words():
            paragraphs.append(
                f"The other way, on {first}: {reverse.plain_words()}; at equal ability, "
                f"{reverse.effect_words()}. A link shows both ways, so rates do not tell which comes first."
            )
        edge = self.forward.edge
        if edge and edge.rate_with is not None and edge.rate_without is not None:
            in_report = f"{percent(edge.rate_with)} against {percent(edge.rate_without)}"
            if in_report != finding.plain_words():
                paragraphs.append(
                    f"The report has {in_report}: it counts each answer by how the student stood then."
                )
        return paragraphs


def _prose(*paragraphs: str) -> list[str]:
    wrapper = textwrap.TextWrapper(_WIDTH, "  ", "  ", break_on_hyphens=False)
    return [line for paragraph in paragraphs for line in wrapper.wrap(paragraph.strip())]


def _confidence(direction: Direction) -> str:
    if direction.standing in ("required", "forbidden"):
        return f"{direction.standing} by you"
    return f"{confidence_of(direction.edge)}%" if direction.edge else chance(direction.confidence or 0)


def _adjustment(finding: Finding) -> str:
    """The effect at equal ability, and why it is not the plain gap."""
    if finding.effect is None or finding.gap is None:
        return "Too few of them answered other skills to tell how much of that is general ability."
    if finding.effect < finding.gap - SMALL_GAP / 2:
        why = "That is less, because those who did well on the first are stronger on other skills too."
    elif finding.effect > finding.gap + SMALL_GAP / 2:
        why = "That is more, because differences in general ability hide part of it."
    else:
        why = "So general ability explains little of it."
    return f"At equal ability, the gap is {finding.effect_words()}. {why}"


def _outlook(direction: Direction) -> str:
    """What more students would change."""
    finding = direction.finding
    if direction.standing == "forbidden":
        return "As you ruled it out, they were not weighed in full; kcgraph audit does that."
    if finding.reason == WEAKER:
        return "That is enough for an arrow that you propose, though not for one picked out of all pairs."
    if finding.more_students == 0:
        return "No more students are needed."
    if finding.students is None:
        return "That is too few to tell how many would settle it."
    if finding.more_students is None:
        return "No realistic number of students would show that it is a prerequisite."
    return f"About {finding.more_students:,} more students would settle it, if it is a prerequisite."
