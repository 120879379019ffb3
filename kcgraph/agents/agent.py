"""The three agents: what each is shown, and what it may decide."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any

from pydantic import Field, ValidationInfo, field_validator

from kcgraph.agents import rules
from kcgraph.agents.caller import Question
from kcgraph.agents.schema import Answer, Reason
from kcgraph.arrays import Pair
from kcgraph.optimizer.controls import Controls
from kcgraph.optimizer.summary import STAKES_SHOWN, Stake, Summary
from kcgraph.prompts.prompt import Glossary, Prompt

GENERATIONS_SHOWN = 4
Row = dict[str, float]
"""One generation of the history."""


class Decision(Answer):
    """The Game Agent's reply. The reason comes first, so that a model thinks before it decides."""

    reason: Reason
    value: float = Field(ge=0, le=1)


class FeedbackDecision(Decision):
    """A feedback agent's reply. It names edges by their numbers in the prompt."""

    edges: list[Annotated[int, Field(ge=1, le=STAKES_SHOWN)]] = Field(max_length=STAKES_SHOWN)

    @field_validator("edges")
    @classmethod
    def _listed(cls, edges: list[int], info: ValidationInfo) -> list[int]:
        if info.context and max(edges, default=0) > len(info.context["edges"]):
            raise ValueError("name only edges that are listed")
        return list(dict.fromkeys(edges))


@dataclass(frozen=True)
class Agent:
    """An agent sets one factor of ``Controls``, and a feedback agent also one list of edges."""

    name: str
    rule: Callable[[Summary, Controls], rules.Ruling]
    factor: str
    edge_list: str | None = None
    stakes: Callable[[Summary], tuple[Stake, ...]] = lambda summary: ()
    """The edges that it may choose from."""

    def key(self, generation: int) -> str:
        """Identifies a decision in the transcript."""
        return f"search/{generation}/{self.name}"

    def question(
        self, summary: Summary, controls: Controls, history: Sequence[Row], glossary: Glossary
    ) -> Question[Decision]:
        """What the agent is asked after a generation, with the rule's answer."""
        ruling, stakes = self.rule(summary, controls), self.stakes(summary)
        data = _progress(summary, history, self.factor)
        by_rule = Decision(reason=ruling.reason, value=ruling.value)
        if self.edge_list:
            data |= _edges_at_stake(stakes, glossary)
            numbers = [stakes.index(edge) + 1 for edge in ruling.edges]
            by_rule = FeedbackDecision(reason=ruling.reason, value=ruling.value, edges=numbers)

        def notes(decision: Decision) -> dict[str, Any]:
            shown: dict[str, Any] = {"value": decision.value, "reason": decision.reason}
            if self.edge_list:
                shown["edges"] = [list(map(glossary.name, arc)) for arc in self._arcs(decision, summary)]
            return {"generation": summary.generation, "agent": self.name, "decision": shown}

        return Question(self.key(summary.generation), Prompt(self.name, data), by_rule, notes)

    def changes(self, decision: Decision, summary: Summary) -> dict[str, Any]:
        """The fields of ``Controls`` that a decision sets."""
        edges = {self.edge_list: tuple(self._arcs(decision, summary))} if self.edge_list else {}
        return {self.factor: decision.value, **edges}

    def _arcs(self, decision: Decision, summary: Summary) -> list[Pair]:
        stakes = self.stakes(summary)
        numbers = decision.edges if isinstance(decision, FeedbackDecision) else []
        return [(stakes[number - 1].parent, stakes[number - 1].node) for number in numbers]


AGENTS = (
    Agent("game", rules.game, "ap"),
    Agent("positive", rules.positive, "pf", "promote", lambda summary: summary.helpful),
    Agent("negative", rules.negative, "nf", "remove", lambda summary: summary.harmful),
)


def _rounded(value: float) -> float:
    """Four digits: enough for a model, and few enough that processors agree on a replayed question."""
    return float(f"{value:.4g}")


def _progress(summary: Summary, history: Sequence[Row], factor: str) -> dict[str, Any]:
    return {
        "generation": summary.generation,
        "recent": [
            {"value": row[factor], "best_loss": _rounded(row["best_loss"])}
            for row in history[-GENERATIONS_SHOWN:]
        ],
        "mean_loss": _rounded(summary.mean_loss),
        "generations_stalled": summary.stalled,
        "diversity": round(summary.diversity, 3),
        "success": {
            "refining": round(summary.superior_success, 2),
            "positive": round(summary.positive_success, 2),
            "negative": round(summary.negative_success, 2),
        },
    }


def _edges_at_stake(stakes: Sequence[Stake], glossary: Glossary) -> dict[str, Any]:
    edges = [
        {
            "number": number,
            "prerequisite": glossary.name(stake.parent),
            "dependent": glossary.name(stake.node),
            "saves": float(f"{stake.credit:.2g}"),
            "share": round(stake.share, 2),
        }
        for number, stake in enumerate(stakes, 1)
    ]
    return {"edges": edges, "descriptions": glossary.describe((s.parent, s.node) for s in stakes)}
