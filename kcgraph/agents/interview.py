"""The agents' dealings with a model: the questions of a round, and the verdicts that come of them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from math import ceil
from typing import Any

from kcgraph.agents.agenda import Agenda
from kcgraph.agents.caller import Caller
from kcgraph.agents.question import Question
from kcgraph.agents.replies import D, Decision, NegativeReply, PositiveReply, with_length
from kcgraph.arrays import Pair
from kcgraph.evidence.statements import Verdict, Verdicts
from kcgraph.graphs.graph import LIKELY
from kcgraph.prompts.prompt import Glossary, Prompt

ROUNDS = 6
"""Calls are spread over about so many generations, so that later questions follow from earlier ones."""
LEAST_ROUND = 6
"""Smaller rounds would spend too many of the calls on the Game Agent."""
_NO_REPLY: dict[str, Decision] = {
    "positive": PositiveReply(skills=[], reason="", value=0),
    "negative": NegativeReply(pairs=[], reason="", value=0),
}


class Interview:
    """All that a model is asked in one search.

    A model is called only while there are KCs or edges to ask about, unless it is to ``steer`` every
    generation, as in the paper.
    """

    def __init__(
        self,
        caller: Caller,
        glossary: Glossary,
        instructions: Mapping[str, str] | None = None,
        *,
        steer: bool = False,
    ) -> None:
        self.caller = caller
        self.agenda = Agenda(glossary, caller.room)
        self.verdicts = Verdicts()
        self.steer = steer
        self.stopped = False
        """Whether the Game Agent has ended the questions."""
        self.allotted = {"positive": 0, "negative": 0}
        """Each feedback agent's calls in this round."""
        self.idle: set[str] = set()
        """The agents that ask the model nothing."""
        self._instructions = instructions or {}
        self.round = LEAST_ROUND
        """The calls that the Game Agent shares out each time."""
        self._asked: set[str] = set()

    def open_calls(self) -> tuple[int, int]:
        """The calls that each feedback agent could use. One that left its last calls unused wants none."""
        self.idle |= {task for task, calls in self.allotted.items() if calls}
        on_kcs, on_pairs = self.agenda.calls() if self.caller.calls_left and not self.stopped else (0, 0)
        return on_kcs * ("positive" not in self.idle), on_pairs * ("negative" not in self.idle)

    def begin(self, wanted: int) -> None:
        """Choose the size of a round, and say what is to come."""
        wanted = min(wanted, self.caller.calls_left)
        self.round = max(LEAST_ROUND, ceil(wanted / ROUNDS))
        if not self.steer:
            # The Game Agent takes a call in each round, and verdicts put some more edges in doubt.
            self.caller.announce(wanted + 2 * ceil(wanted / self.round))

    def is_ample(self, wanted: tuple[int, int]) -> bool:
        """Whether the budget covers what is open, with the other agents' own calls."""
        return self.caller.calls_left >= sum(wanted) + 2 + sum(wanted) // self.round

    def allot(self, share: float, wanted: tuple[int, int]) -> None:
        """Share out a round's calls. What one agent cannot use goes to the other."""
        calls = min(self.round, self.caller.calls_left)
        positive = min(wanted[0], max(round(share * calls), calls - wanted[1]))
        self.allotted = {"positive": positive, "negative": min(wanted[1], calls - positive)}

    def ask(self, task: str, generation: int, data: Sequence[dict[str, Any]], by_rule: D) -> list[D]:
        """An agent's replies to some questions. Their verdicts are kept."""
        questions = [
            self._question(f"search/{generation}/{task}/{number}", task, each, by_rule, generation)
            for number, each in enumerate(data, 1)
        ]
        if task in self.allotted:
            self.allotted[task] = 0
        if not all(map(self.caller.is_recorded, questions)) and self._recall(questions):
            return []
        return self._hear(questions)

    def edges_of(self, data: dict[str, Any], reply: Decision) -> list[Pair]:
        """The edges that a reply proposes, or that it calls wrong."""
        verdicts = Verdicts()
        _read(data, reply, self.agenda.glossary, verdicts)
        wrong = [
            edge
            for edge, verdict in verdicts.judged.items()
            if verdict.confidence < LIKELY and edge in self.agenda.edges
        ]
        return [edge for edge, verdict in verdicts.proposed.items() if verdict.confidence >= LIKELY] + wrong

    def _question(
        self, key: str, task: str, data: dict[str, Any], by_rule: D, generation: int | None
    ) -> Question[D]:
        glossary = self.agenda.glossary

        def notes(reply: D) -> dict[str, Any]:
            edges = [[glossary.labels[kc] for kc in edge] for edge in self.edges_of(data, reply)]
            decision = {"value": reply.value / 100, "reason": reply.reason, "edges": edges}
            return {"generation": generation, "agent": task, "decision": decision}

        shown: Callable[[D], dict[str, Any]] | None = None if generation is None else notes
        prompt = Prompt(task, data, self._instructions.get(task), glossary)
        by_rule = with_length(by_rule, len(data.get("ask", data.get("pairs", ()))))
        return Question(key, prompt, by_rule, shown, self.agenda.reply_tokens(data))

    def _hear(self, questions: Sequence[Question[D]]) -> list[D]:
        replies = self.caller.ask_all(questions)
        for question, reply in zip(questions, replies, strict=True):
            self._asked.add(question.prompt.digest)
            self.agenda.close(question.prompt.data)
            _read(question.prompt.data, reply, self.agenda.glossary, self.verdicts)
        return replies

    def _recall(self, coming: Sequence[Question[Any]]) -> bool:
        """Take over an earlier run's verdicts on these KCs, once this run has left that one's course.

        So no KC or edge is paid for twice, and a replay survives another seed or optimizer.
        """
        known = self._asked | {question.prompt.digest for question in coming}
        earlier = [
            self._question(f"earlier/{number}", each.task, each.sent, _NO_REPLY[each.task], None)
            for number, each in enumerate(self.caller.earlier, 1)
            if each.task in _NO_REPLY
            and each.sent
            and each.asked not in known
            and self.agenda.is_open(each.sent)
        ]
        earlier = list(filter(self.caller.is_recorded, earlier))
        self._hear(earlier)
        return bool(earlier)


def _read(data: dict[str, Any], reply: Decision, glossary: Glossary, verdicts: Verdicts) -> None:
    """Add a reply's verdicts. What it says of anything that it was not shown is passed over."""
    if isinstance(reply, PositiveReply) and reply.skills:
        asked, course = (glossary.find_all(data[part]) for part in ("ask", "course"))
        for skill in reply.skills:
            if (kc := glossary.find(skill.skill)) is None or kc not in asked:
                continue
            verdicts.shown[kc] = course - {kc}
            for named in skill.prerequisites:
                if (other := glossary.find(named.name)) is not None and other in verdicts.shown[kc]:
                    verdicts.proposed[other, kc] = Verdict(named.confidence / 100, skill.reason)
    if isinstance(reply, NegativeReply):
        pairs = {pair["pair"]: pair for pair in data["pairs"]}
        for said in reply.pairs:
            if said.pair not in pairs or said.prerequisite == "unknown":
                continue
            first, second = (glossary.find(pairs[said.pair][side]) for side in ("first", "second"))
            if first is None or second is None:
                continue
            sure = said.confidence / 100
            chances = {"first": (sure, 0.0), "second": (0.0, sure), "neither": ((1 - sure) / 2,) * 2}
            for edge, chance in zip(
                ((first, second), (second, first)), chances[said.prerequisite], strict=True
            ):
                verdicts.judged[edge] = Verdict(chance, said.reason)
