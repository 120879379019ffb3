"""The three agents. Each has a rule, which decides where there is no model or no valid reply."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from kcgraph.agents.interview import Interview
from kcgraph.agents.replies import Decision, GameReply, NegativeReply, PositiveReply
from kcgraph.arrays import Pair
from kcgraph.errors import KcgraphError
from kcgraph.files import PathLike
from kcgraph.optimizer.controls import Controls, Options
from kcgraph.optimizer.search import Summary
from kcgraph.prompts.prompt import AGENT_TASKS, read_instructions

USELESS = 0.1
"""By rule, a model that is trusted less than this is not asked again."""
STUCK = 2
"""Generations without a better graph before the rules change course. One alone is often chance."""
GENERATIONS_SHOWN = 3


@dataclass(frozen=True)
class Turn:
    """What an agent is told after a generation."""

    summary: Summary
    controls: Controls
    """As the agents before it left them."""
    history: Sequence[dict[str, float]]
    interview: Interview
    """Its way to the model."""
    wanted: tuple[int, int] = (0, 0)
    """The calls that the Positive and the Negative Agent could still use."""
    is_ample: bool = True
    """Whether the budget covers them."""
    trust: float | None = None
    """How far the model's verdicts so far agree with the other sources."""

    def search(self, factor: str) -> dict[str, Any]:
        """The state of the search, for the prompt of the agent that sets a factor."""
        summary = self.summary
        # Four digits are enough for a model, and few enough that processors agree on a replayed question.
        recent = [
            {"value": round(100 * row[factor]), "best_loss": float(f"{row['best_loss']:.4g}")}
            for row in self.history[-GENERATIONS_SHOWN:]
        ]
        success = {group: round(100 * share) for group, share in summary.success.items()}
        return {
            "generation": summary.generation,
            "recent": recent,
            "diversity": round(summary.diversity, 3),
            "success": success,
        }

    @property
    def share(self) -> float:
        """The Positive Agent's share of the calls, by rule. They find wrong edges as well as missing ones."""
        return 0.8 if self.is_ample else 1.0

    @property
    def is_heard(self) -> bool:
        """Whether a decision with nothing to ask about still goes through the caller, onto the record."""
        interview = self.interview
        if not interview.caller.has_model:
            return True
        is_opening = self.summary.generation == 0 and self.is_ample
        return interview.caller.calls_left > 0 and (interview.steer or is_opening)


Agent = Callable[[Turn], Controls]
"""Gives the controls for the next generation."""


def game(turn: Turn) -> Controls:
    """Set AP, and share the next calls between the other two agents, or stop them."""
    interview, (value, reason) = turn.interview, _pressure(turn.summary, turn.controls.ap)
    is_useless = turn.trust is not None and turn.trust < USELESS
    reason = (
        "The model's verdicts do not agree with the data, so it is not asked again." if is_useless else reason
    )
    reply = GameReply(
        reason=reason,
        value=round(100 * value),
        share=round(100 * turn.share),
        stop=is_useless,
    )
    # The last calls are better spent on the map than on how to spend them.
    if turn.is_heard or (any(turn.wanted) and interview.caller.calls_left > interview.round):
        data = {"search": turn.search("ap")}
        if any(turn.wanted):
            data["open"] = {
                "skills": len(interview.agenda.kcs),
                "pairs": len(interview.agenda.pairs),
                "calls_left": interview.caller.calls_left,
                "agreement": None if turn.trust is None else round(100 * turn.trust),
            }
        reply = next(iter(interview.ask("game", turn.summary.generation, [data], reply)), reply)
    # Until the model has been heard once, nobody knows what it is worth.
    interview.stopped |= reply.stop and turn.trust is not None
    interview.allot(reply.share / 100, (0, 0) if interview.stopped else turn.wanted)
    return replace(turn.controls, ap=reply.value / 100)


def positive(turn: Turn) -> Controls:
    """Set PF, and ask for the prerequisites of the least settled KCs."""
    summary, interview = turn.summary, turn.interview
    value, reason, edges = _press(
        summary, turn.controls.pf, summary.helpful, "Adding edges that lower the loss"
    )
    questions = (
        interview.agenda.on_kcs(interview.allotted["positive"]) or [{"course": [], "ask": []}] * turn.is_heard
    )
    value, named = _consult(
        turn, "positive", "pf", questions, PositiveReply(skills=[], reason=reason, value=value)
    )
    return replace(turn.controls, pf=value / 100, promote=(*edges, *named))


def negative(turn: Turn) -> Controls:
    """Set NF, and ask which doubtful edges of the best graph are wrong or backward."""
    summary, interview = turn.summary, turn.interview
    value, reason, edges = _press(
        summary, turn.controls.nf, summary.harmful, "Dropping edges that raise the loss"
    )
    questions = interview.agenda.on_pairs(interview.allotted["negative"]) or [{"pairs": []}] * turn.is_heard
    value, named = _consult(
        turn, "negative", "nf", questions, NegativeReply(pairs=[], reason=reason, value=value)
    )
    return replace(turn.controls, nf=value / 100, remove=(*edges, *named))


@dataclass(frozen=True)
class Team:
    """The agents, in the order in which they decide. None turns one off, which keeps its factor fixed."""

    game: Agent | None = game
    positive: Agent | None = positive
    negative: Agent | None = negative


def _consult(
    turn: Turn, task: str, factor: str, questions: list[dict[str, Any]], by_rule: Decision
) -> tuple[int, list[Pair]]:
    """A feedback agent's value from the last of its replies, and the edges that they name."""
    data = [question | {"search": turn.search(factor)} for question in questions]
    replies = turn.interview.ask(task, turn.summary.generation, data, by_rule)
    edges = [
        edge
        for sent, reply in zip(data, replies, strict=False)
        for edge in turn.interview.edges_of(sent, reply)
    ]
    return [by_rule, *replies][-1].value, edges


def _pressure(summary: Summary, ap: float) -> tuple[float, str]:
    """Give more of the population to the side whose offspring do better."""
    refining, exploring = (
        summary.success["refining"],
        (summary.success["positive"] + summary.success["negative"]) / 2,
    )
    rates = f"{exploring:.0%} of the exploring graphs improved, and {refining:.0%} of those being refined"
    if summary.generation == 0:
        step, reason = -0.2, "The graphs are still random, so there is little to refine: most explore."
    elif exploring >= refining:
        step, reason = -0.1, f"{rates}, so exploring is favoured."
    else:
        step, reason = 0.1, f"{rates}, so refining is favoured."
    return min(max(ap + step, 0.1), 0.8), reason


def _press(
    summary: Summary, factor: float, edges: tuple[Pair, ...], action: str
) -> tuple[int, str, tuple[Pair, ...]]:
    """Push some edges for as long as that pays. In a stuck search they only crowd out other trials."""
    percent = round(100 * factor)
    if not edges:
        return percent, f"{action} would change no graph.", ()
    if summary.stalled >= STUCK:
        return (
            max(percent - 20, 20),
            f"{action} has stopped giving better graphs, so other changes get a turn.",
            (),
        )
    return min(percent + 30, 100), f"{action} can still improve some graphs, so it is done more often.", edges


@dataclass(frozen=True)
class Steering:
    """The size of the search, its first controls, its agents and their instructions."""

    options: Options = field(default_factory=Options)
    controls: Controls = field(default_factory=Controls)
    team: Team = field(default_factory=Team)
    instructions: Mapping[str, str] = field(default_factory=dict)
    langsmith: bool = False

    @classmethod
    def of(
        cls,
        population: int | None = None,
        generations: int | None = None,
        ap: float | None = None,
        pf: float | None = None,
        nf: float | None = None,
        prompts: PathLike | None = None,
        agents: Mapping[str, Agent | None] | None = None,
        langsmith: bool = False,
    ) -> Steering:
        """From the keywords of a public function, checked. None stands for the default."""
        factors: dict[str, Any] = {
            name: value for name, value in (("ap", ap), ("pf", pf), ("nf", nf)) if value is not None
        }
        faults = [
            f"--{name} must be from 0 to 1, not {value}"
            for name, value in factors.items()
            if not 0 <= value <= 1
        ]
        if population is not None and not 4 <= population <= 10_000:
            faults.append(f"--population must be from 4 to 10,000, not {population}")
        if generations is not None and generations < 1:
            faults.append(f"--generations must be 1 or more, not {generations}")
        faults += [
            f"there is no agent {name!r}: choose from {', '.join(AGENT_TASKS)}"
            for name in agents or ()
            if name not in AGENT_TASKS
        ]
        if faults:
            raise KcgraphError(f"{'; '.join(faults)}.")
        options = Options(population, generations or Options.max_generations)
        return cls(options, Controls(**factors), Team(**agents or {}), read_instructions(prompts), langsmith)
