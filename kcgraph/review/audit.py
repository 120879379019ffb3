"""What the answers say of each edge of an existing curriculum map."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import polars as pl

from kcgraph.review.verdict import Finding, Verdict
from kcgraph.wording import counted, printable

_HEADINGS: dict[Verdict, str] = {
    "reversed": "The answers point the other way",
    "missing": "The map lacks",
    "cannot tell": "The answers cannot tell",
    "supported": "The answers support",
}
_COLUMNS = {
    **dict.fromkeys(("prerequisite", "dependent", "verdict", "reason"), pl.String),
    **dict.fromkeys(("rate_with", "rate_without"), pl.Float64),
    "students": pl.Int64,
    **dict.fromkeys(("did_well_from", "effect", "effect_low", "effect_high"), pl.Float64),
    "more_students": pl.Int64,
}
_LEGEND = "Rates are success on the second skill: students who did well on the first, against the rest."
_SHOWN = 15


@dataclass(frozen=True)
class Audit:
    """A finding for each edge of the map, in its order, and then for each edge that it lacks."""

    findings: tuple[Finding, ...]
    names: dict[str, str]
    """Readable names by KC id, where the log has them."""

    @property
    def edges(self) -> pl.DataFrame:
        """The findings as a table."""
        return pl.DataFrame(self.as_json()["edges"], _COLUMNS)

    def as_json(self) -> dict[str, Any]:
        """The findings, for other programs."""
        return {"edges": [finding.as_json() for finding in self.findings]}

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
            if findings:
                lines += ["", f"{_HEADINGS[verdict]}:"]
            lines += [line for finding in findings[:_SHOWN] for line in self._lines(finding)]
            if len(findings) > _SHOWN:
                lines.append(f"  and {len(findings) - _SHOWN} more (--out FILE lists all)")
        if any(finding.plain_words() for finding in self.findings):
            lines += ["", _LEGEND]
        return "\n".join(map(printable, lines))

    def _lines(self, finding: Finding) -> list[str]:
        first, second = (self.names.get(kc, kc) for kc in (finding.prerequisite, finding.dependent))
        figures = [
            finding.plain_words(),
            finding.effect_words() and f"at equal ability, {finding.effect_words()}",
            f"about {finding.more_students:,} more students to tell" if finding.more_students else "",
        ]
        verdict = f"  {first} -> {second}: {finding.reason}"
        return [verdict, f"    {'; '.join(filter(None, figures))}"] if any(figures) else [verdict]
