"""``mock``, the default, which runs the agents on their rules; and ``mock:FILE``, which knows one map."""

from __future__ import annotations

import json
from collections import defaultdict
from pathlib import Path
from typing import Any

from kcgraph.agents.backends.backend import HOSTED_ROOM, Backend, Reply, Request
from kcgraph.agents.replies import MOST_PREREQUISITES
from kcgraph.errors import KcgraphError
from kcgraph.graphs.edge_list import EdgeSource, read_edges
from kcgraph.graphs.lookup import KCLookup
from kcgraph.prompts.prompt import Glossary, tokens


class MockBackend:
    """Replies with the rule's answer, in the JSON that a model would send."""

    name = "mock"
    instant = True

    def complete(self, request: Request) -> Reply:
        return Reply(request.by_rule.model_dump_json(), calls=0)


class MapBackend:
    """A model whose knowledge is an edge list. It answers what a prompt asks, and steers by the rules.

    It is certain of an edge that has no confidence. One that the list lacks is less likely than any on it.
    """

    instant = True

    def __init__(self, edges: EdgeSource, name: str = "mock:map", room: int = HOSTED_ROOM) -> None:
        self.name, self.room = name, room
        self._edges = read_edges(edges)
        stated = [edge.confidence for edge in self._edges.edges if edge.confidence is not None]
        self._unlisted = min(stated, default=0) / 2
        self._known: tuple[Glossary | None, dict[str, dict[str, float]]] = None, {}

    def complete(self, request: Request) -> Reply:
        prompt, reply = request.prompt, request.by_rule.model_dump()
        if prompt.glossary and "ask" in prompt.data:
            needs, course = self._needs(prompt.glossary), set(prompt.data["course"])
            reply["skills"] = [_skill(skill, needs[skill], course) for skill in prompt.data["ask"]]
        if prompt.glossary and "pairs" in prompt.data:
            reply["pairs"] = [
                self._judge(pair, self._needs(prompt.glossary)) for pair in prompt.data["pairs"]
            ]
        text = json.dumps(reply, ensure_ascii=False)
        return Reply(text, tokens(request.system + prompt.user), tokens(text))

    def _needs(self, glossary: Glossary) -> dict[str, dict[str, float]]:
        """Each KC's prerequisites and the confidence in them, by the labels that prompts use."""
        if self._known[0] is not glossary:
            located = self._edges.located(
                KCLookup(glossary.ids, dict(zip(glossary.ids, glossary.names, strict=True)))
            )
            if self._edges.edges and not located:
                raise KcgraphError(f"{self.name} knows none of the course's KCs, by id or by name.")
            needs: dict[str, dict[str, float]] = defaultdict(dict)
            for edge in self._edges.edges:
                if edge.prerequisite in located and edge.dependent in located:
                    first, second = (
                        glossary.labels[located[kc]] for kc in (edge.prerequisite, edge.dependent)
                    )
                    needs[second][first] = 1.0 if edge.confidence is None else edge.confidence
            self._known = glossary, needs
        return self._known[1]

    def _judge(self, pair: dict[str, Any], needs: dict[str, dict[str, float]]) -> dict[str, Any]:
        first, second = pair["first"], pair["second"]
        chances = {"first": needs[second].get(first, 0), "second": needs[first].get(second, 0)}
        choice = max(chances, key=chances.__getitem__)
        if chances[choice]:
            reason, confidence = "The map has this edge.", chances[choice]
        else:
            choice, reason, confidence = "neither", "The map does not join them.", 1 - self._unlisted
        return {
            "pair": pair["pair"],
            "reason": reason,
            "prerequisite": choice,
            "confidence": round(100 * confidence),
        }


def _skill(skill: str, needs: dict[str, float], course: set[str]) -> dict[str, Any]:
    named = sorted((name for name in needs if name in course), key=lambda name: -needs[name])[
        :MOST_PREREQUISITES
    ]
    return {
        "skill": skill,
        "reason": "The map has this edge." if named else "The map gives it no prerequisite here.",
        "prerequisites": [{"name": name, "confidence": round(100 * needs[name])} for name in named],
    }


def open_mock(file: str) -> Backend:
    """The backend for ``mock``. ``file`` is what follows a colon."""
    return MapBackend(Path(file).expanduser(), f"mock:{Path(file).name}") if file else MockBackend()
