"""What is worth asking a model next, and how much of it fits in one call."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from math import ceil
from typing import Any

import numpy as np

from kcgraph.arrays import Floats, Pair
from kcgraph.prompts.prompt import Glossary, tokens

SETTLED = 0.1
"""A KC or an edge whose chances have less variance than this, about nine to one, is not worth a question."""
CHECKS = 4
"""In the first round, one KC in so many is a settled one: only those show whether the model is sound."""
FIXED_TOKENS = 900
"""For the instructions, the state of the search and the end of the reply."""
SKILL_TOKENS, PAIR_TOKENS = 110, 60
"""For the reply on one KC, apart from the names in it, and on one pair."""
MOST_SKILLS, MOST_PAIRS = 16, 24
"""In one call. A longer list gets less care from a model, however much room it has."""


class Agenda:
    """The KCs and the edges that have not been asked about, with the least settled first."""

    def __init__(self, glossary: Glossary, room: int) -> None:
        self.glossary = glossary
        self._room = room
        self._tokens = np.array([tokens(label) + 3 for label in glossary.labels])
        self._asked_kcs: set[int] = set()
        self._asked_pairs: set[frozenset[int]] = set()
        self._chance: Floats = np.zeros((0, 0))
        self.edges: Sequence[Pair] = ()

    def review(self, chance: Floats, edges: Sequence[Pair]) -> None:
        """Take in each edge's chance, (kcs, kcs), and the best graph."""
        self._chance, self.edges = chance, edges

    def is_open(self, data: dict[str, Any]) -> bool:
        """Whether a question has a KC or a pair of this course that has not been asked about."""
        kcs, pairs = self._subjects(data)
        return bool(kcs - self._asked_kcs or pairs - self._asked_pairs)

    def close(self, data: dict[str, Any]) -> None:
        """Take a question's KCs or pairs off the agenda, whatever came of it."""
        kcs, pairs = self._subjects(data)
        self._asked_kcs |= kcs
        self._asked_pairs |= pairs

    def _subjects(self, data: dict[str, Any]) -> tuple[set[int], set[frozenset[int]]]:
        pairs = (self.glossary.find_all([pair["first"], pair["second"]]) for pair in data.get("pairs", ()))
        return self.glossary.find_all(data.get("ask", ())), {
            frozenset(pair) for pair in pairs if len(pair) == 2
        }

    @property
    def kcs(self) -> list[int]:
        """Those whose prerequisites are unsettled."""
        doubt = self._doubt()
        return [
            kc
            for kc in np.argsort(-doubt, kind="stable").tolist()
            if doubt[kc] >= SETTLED and kc not in self._asked_kcs
        ]

    @property
    def pairs(self) -> list[Pair]:
        """The doubtful edges. Those into a KC that was asked about come last: the model has had its say."""
        doubt = {edge: round(float(self._chance[edge] * (1 - self._chance[edge])), 3) for edge in self.edges}
        doubtful = [
            edge for edge in doubt if doubt[edge] >= SETTLED and frozenset(edge) not in self._asked_pairs
        ]
        return sorted(doubtful, key=lambda edge: (edge[1] in self._asked_kcs, -doubt[edge]))

    def calls(self) -> tuple[int, int]:
        """About how many calls the open KCs would take, and how many the open edges."""
        return ceil(len(self.kcs) / self._skills_a_call), ceil(len(self.pairs) / self._pairs_a_call)

    def on_kcs(self, calls: int) -> list[dict[str, Any]]:
        """The data of up to so many questions on KCs."""
        size, kcs = self._skills_a_call, self.kcs if calls else []
        waiting = kcs[: calls * size]
        if not self._asked_kcs and len(kcs) > len(waiting):
            checks = self._best_settled(len(waiting) // CHECKS, waiting)
            waiting = waiting[: len(waiting) - len(checks)] + checks
        return self._in_batches(waiting)

    def on_every_kc(self) -> list[dict[str, Any]]:
        """The same for the whole course, settled or not."""
        return self._in_batches(list(range(len(self._tokens))))

    def _in_batches(self, waiting: list[int]) -> list[dict[str, Any]]:
        """Related KCs go together, so that they can share a list to choose from."""
        size, questions = self._skills_a_call, []
        while waiting:
            nearness = (self._chance[waiting[0], waiting] + self._chance[waiting, waiting[0]]).round(4)
            nearness[0] = np.inf
            batch = [waiting[place] for place in np.argsort(-nearness, kind="stable")[:size]]
            waiting = [kc for kc in waiting if kc not in batch]
            labels = [sorted(self.glossary.labels[kc] for kc in kcs) for kcs in (batch, self._course(batch))]
            questions.append(
                {"course": labels[1], "ask": labels[0], "about": self.glossary.describe(sorted(batch))}
            )
        return questions

    def on_pairs(self, calls: int) -> list[dict[str, Any]]:
        """The same for edges. The order within a pair does not tell the model which way the map leans."""
        size, labels = self._pairs_a_call, self.glossary.labels
        edges, questions = self.pairs[: calls * size], []
        for batch in (edges[start : start + size] for start in range(0, len(edges), size)):
            named = sorted(sorted(labels[kc] for kc in edge) for edge in batch)
            pairs = [{"pair": number, "first": a, "second": b} for number, (a, b) in enumerate(named, 1)]
            questions.append({"pairs": pairs, "about": self.glossary.describe(sorted(set().union(*batch)))})
        return questions

    def reply_tokens(self, data: dict[str, Any]) -> int:
        """Room for the reply to a question."""
        return 150 + len(data.get("ask", ())) * self._skill_reply + len(data.get("pairs", ())) * PAIR_TOKENS

    def _doubt(self) -> Floats:
        # Rounded, so that the last bits of a sum cannot change the questions of a replayed run.
        return (self._chance * (1 - self._chance)).sum(axis=0, dtype=float).round(3)

    def _best_settled(self, count: int, taken: list[int]) -> list[int]:
        surest = np.argsort(-self._chance.max(axis=0).round(3), kind="stable").tolist()
        return [kc for kc in surest if kc not in taken][:count]

    @cached_property
    def _name(self) -> int:
        """The tokens of a long name."""
        return int(np.quantile(self._tokens, 0.9))

    @cached_property
    def _about(self) -> int:
        """Those of a KC's name and description in a question."""
        texts = self.glossary.describe(range(len(self._tokens))).values()
        return self._name + (self._name + max(map(tokens, texts)) if texts else 0)

    @property
    def _skill_reply(self) -> int:
        return SKILL_TOKENS + 3 * self._name

    @property
    def _skills_a_call(self) -> int:
        """They take up to half of the room. The list to choose from has the rest."""
        return int(
            np.clip((self._room - FIXED_TOKENS) // 2 // (self._about + self._skill_reply), 1, MOST_SKILLS)
        )

    @property
    def _pairs_a_call(self) -> int:
        each = 2 * (self._about + int(self._tokens.max()) - self._name) + 25 + PAIR_TOKENS
        return int(np.clip((self._room - FIXED_TOKENS) // each, 1, MOST_PAIRS))

    def _course(self, batch: list[int]) -> list[int]:
        """All KCs where they fit, or else each asked KC's likeliest neighbours in turn."""
        room = self._room - FIXED_TOKENS - len(batch) * (self._about + self._skill_reply)
        if self._tokens.sum() <= room:
            return list(range(len(self._tokens)))
        near = (self._chance[batch] + self._chance[:, batch].T).round(5)
        rank = np.argsort(np.argsort(-near, axis=1, kind="stable"), axis=1).min(axis=0)
        order = np.argsort(rank, kind="stable")
        return order[: max(2, int(np.searchsorted(np.cumsum(self._tokens[order]), room)))].tolist()
