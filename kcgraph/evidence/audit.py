"""What the answers say of each edge of an existing curriculum map."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from math import log
from typing import Any, Literal

import polars as pl

from kcgraph.arrays import Pair
from kcgraph.data.sufficiency import THIN_STUDENTS
from kcgraph.evidence.answers.findings import Findings
from kcgraph.evidence.edges import DIRECTION_LOG_ODDS
from kcgraph.graphs.dag import digraph, reachability
from kcgraph.wording import counted, percent, printable

Verdict = Literal["supported", "reversed", "cannot tell", "missing"]

CONFIRMING_GAIN = log(20)
"""An edge that a map proposes needs less than one picked out of all pairs: odds of twenty to one."""
_HEADINGS: dict[Verdict, str] = {
    "reversed": "The answers point the other way",
    "missing": "The map lacks",
    "cannot tell": "The answers cannot tell",
    "supported": "The answers support",
}
_SHOWN = 15


@dataclass(frozen=True)
class Finding:
    """The verdict on one edge."""

    prerequisite: str
    dependent: str
    verdict: Verdict
    reason: str
    rate_with: float | None = None
    rate_without: float | None = None
    students: int = 0


@dataclass(frozen=True)
class Audit:
    """A finding for each edge of the map, in its order, and then for each edge that it lacks."""

    findings: tuple[Finding, ...]
    names: dict[str, str]
    """Readable names by KC id, where the log has them."""

    @property
    def edges(self) -> pl.DataFrame:
        """The findings as a table."""
        kinds = [pl.String] * 4 + [pl.Float64] * 2 + [pl.Int64]
        schema = dict(zip(Finding.__annotations__, kinds, strict=True))
        return pl.DataFrame(self.as_json()["edges"], schema).with_columns(pl.col(pl.Float64).round(3))

    def as_json(self) -> dict[str, Any]:
        """The findings, for other programs."""
        return {"edges": [asdict(finding) for finding in self.findings]}

    def summary(self) -> str:
        """The findings by verdict, those that call for a change first."""
        found = {verdict: [f for f in self.findings if f.verdict == verdict] for verdict in _HEADINGS}
        counts = {verdict: len(findings) for verdict, findings in found.items()}
        lines = [
            f"Of the map's {counted(len(self.findings) - counts['missing'], 'edge')}, the answers support "
            f"{counts['supported']}, point the other way on {counts['reversed']}, and cannot tell on "
            f"{counts['cannot tell']}. They show {counts['missing']} more."
        ]
        for verdict, findings in found.items():
            lines += ["", f"{_HEADINGS[verdict]}:"] * bool(findings) + list(
                map(self._line, findings[:_SHOWN])
            )
            if len(findings) > _SHOWN:
                lines.append(f"  and {len(findings) - _SHOWN} more (--out FILE lists all)")
        return "\n".join(map(printable, lines))

    def _line(self, finding: Finding) -> str:
        first, second = (self.names.get(kc, kc) for kc in (finding.prerequisite, finding.dependent))
        line = f"  {first} -> {second}: {finding.reason}"
        if (
            finding.verdict in ("supported", "missing")
            and finding.rate_with
            and finding.rate_without is not None
        ):
            line += f" ({percent(finding.rate_with)} right with it, {percent(finding.rate_without)} without)"
        return line


class Auditor:
    """Judges pairs against the graph that the answers support."""

    def __init__(self, findings: Findings) -> None:
        self._findings = findings
        directed = [pair for pair, support in findings.supported.items() if support.direction_known]
        self._directed = set(directed)
        self._leads = reachability(digraph(len(findings.log_odds), directed))

    def judge(self, pair: Pair, students: int) -> tuple[Verdict, str]:
        """The verdict on an edge of the map, and its reason."""
        findings, reverse = self._findings, (pair[1], pair[0])
        if self._leads[pair]:
            return (
                "supported",
                "a direct prerequisite" if pair in self._directed else "a prerequisite by way of other KCs",
            )
        if self._leads[reverse]:
            return "reversed", "the first builds on the second"
        if pair in findings.supported or reverse in findings.supported:
            return "cannot tell", "the two are linked, but either could come first"
        if students < THIN_STUDENTS:
            return "cannot tell", f"only {counted(students, 'student')} answered both"
        rival = max(
            findings.prior_log_odds + CONFIRMING_GAIN, findings.log_odds[reverse] + DIRECTION_LOG_ODDS
        )
        if findings.log_odds[pair] >= rival:
            return "supported", "a prerequisite, on weaker evidence"
        return "cannot tell", "the evidence is too weak either way"
