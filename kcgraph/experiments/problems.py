"""What an experiment searches: the paper's loss, which reads the true graph, or our own, from a log."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, replace
from itertools import combinations
from math import ceil
from pathlib import Path

import networkx as nx
import numpy as np

from kcgraph.agents.agenda import Agenda
from kcgraph.agents.backends.backend import DEFAULT_ROOM
from kcgraph.agents.caller import Caller
from kcgraph.agents.interview import ROUNDS, Interview
from kcgraph.agents.settings import DEFAULT_MAX_CALLS
from kcgraph.agents.team import Steering, Team
from kcgraph.arrays import Floats, Ints, Pair
from kcgraph.data.log import Log
from kcgraph.errors import KcgraphError
from kcgraph.evidence.loss import Loss
from kcgraph.graphs.dag import digraph
from kcgraph.graphs.edge_list import EdgeList, EdgeSource, ListedEdge, read_edges
from kcgraph.graphs.lookup import KCLookup
from kcgraph.inference import Job, infer, search_loss
from kcgraph.optimizer.controls import Options
from kcgraph.optimizer.search import BLACK_BOX_POPULATION, BlackBoxSearch, Outcome
from kcgraph.optimizer.space import EdgeSpace
from kcgraph.progress import Progress
from kcgraph.prompts.prompt import Glossary
from kcgraph.wording import counted
from kcgraph.workers import open_workers

EVALUATIONS = 5000
"""The paper's budget for one run."""
MOST_KCS = 500
"""On the paper's loss, where any two KCs may be joined. A larger population lowers it."""


@dataclass(frozen=True)
class Truth:
    """One or more true graphs on the same KCs."""

    graphs: Sequence[EdgeList]
    has_names: bool
    """If not, a model can know nothing of the KCs, and is only asked to steer."""

    @classmethod
    def read(cls, source: EdgeSource) -> Truth:
        """Any map, or a NumPy file of adjacency matrices whose rows are the prerequisites."""
        is_numpy = isinstance(source, str | os.PathLike) and Path(source).suffix.lower() == ".npy"
        graphs = _from_matrices(Path(source)) if is_numpy else [read_edges(source)]
        for graph in graphs:
            if not graph.edges:
                raise KcgraphError("The true graph has no edge, so there is nothing to find.")
            for edge in graph.edges:
                if edge.prerequisite == edge.dependent:
                    raise KcgraphError(f"{edge.where}: {edge.dependent!r} cannot be its own prerequisite.")
        return cls(graphs, has_names=not is_numpy)

    @property
    def digest(self) -> str:
        """The same for any two files that are read as the same graphs."""
        first = self.graphs[0]
        names = [(kc, first.names.get(kc, kc)) for kc in first.kcs]
        return digest([names, self.has_names, *(sorted(graph.pairs) for graph in self.graphs)])


@dataclass(frozen=True)
class Solution:
    """The end of one run."""

    edges: list[tuple[str, str]]
    loss: float
    """1 - F1 against the true graph."""
    outcome: Outcome
    graph: int = 0
    """Which of several true graphs it was."""


@dataclass(frozen=True, eq=False)
class BlackBox:
    """The paper's loss against one true graph. The KCs are shuffled, so their numbers give nothing away."""

    glossary: Glossary
    space: EdgeSpace
    loss: Callable[[Ints], Floats]

    @classmethod
    def of(cls, truth: EdgeList, seed: int, directions_given: bool = False) -> BlackBox:
        """With ``directions_given``, a pair can be joined only along a true order: the paper's one bit."""
        ids = np.random.default_rng([seed, 1]).permutation(np.array(truth.kcs, object)).tolist()
        index = {kc: place for place, kc in enumerate(ids)}
        edges = [(index[first], index[second]) for first, second in truth.pairs]
        possible = ~np.eye(len(ids), dtype=bool)
        if directions_given:
            rank = np.argsort(list(nx.topological_sort(digraph(len(ids), edges))))
            possible = rank[:, None] < rank
        parent, child = np.nonzero(possible)
        space = EdgeSpace(len(ids), parent, child)
        is_true = space.among(edges)

        def loss(vectors: Ints) -> Floats:
            present = space.present(vectors)
            return 1 - 2 * (present & is_true).sum(axis=1) / (present.sum(axis=1) + len(edges))

        return cls(Glossary(ids, [truth.names.get(kc, kc) for kc in ids]), space, loss)


class PaperProblem:
    """The search sees only each graph's total loss, and a model is asked in every generation."""

    reads_truth = True

    def __init__(self, truth: Truth, directions_given: bool, options: Options) -> None:
        self._truth, self._directions_given = truth, directions_given
        self._kcs, population = len(truth.graphs[0].kcs), options.population or BLACK_BOX_POPULATION
        if self._kcs > (most := int(MOST_KCS * min(1, BLACK_BOX_POPULATION / population) ** 0.5)):
            raise KcgraphError(
                f"The true graph has {self._kcs:,} KCs, and the paper's loss takes at most {most} with a "
                f"population of {population:,}. Give a part of the graph, or --log."
            )
        for graph in truth.graphs if directions_given else ():
            graph.as_graph()  # Refuses a cycle, which has no order.
        self.settings = {"truth": truth.digest, "log": None, "directions-given": directions_given}

    @staticmethod
    def options(population: int | None, generations: int | None) -> Options:
        """The paper's budget by default. Only the true graph ends a run early."""
        generations = generations or max(EVALUATIONS // (population or BLACK_BOX_POPULATION) - 1, 1)
        return Options(population, generations, patience=generations + 1)

    def prepare(self, progress: Progress) -> None:
        """Say what the loss is, before the runs."""
        progress("The loss reads the true graph, so this tests the search and not learning from students")

    def fingerprint(self, seed: int, steering: Steering) -> str:
        """Each question follows from the course of one run, so no other run can replay its transcript."""
        team = [agent is not None for agent in vars(steering.team).values()]
        return digest([self.settings, seed, astuple(steering.options), astuple(steering.controls), team])

    def expected_calls(self, steering: Steering, room: int) -> int:
        """Each agent asks once a generation. In the first rounds, questions on KCs and pairs take more."""
        generations = steering.options.max_generations
        calls = generations * sum(agent is not None for agent in vars(steering.team).values())
        if self._truth.has_names:
            box = BlackBox.of(self._truth.graphs[0], 0)
            pairs = list(combinations(range(self._kcs), 2))
            unsettled = _open_calls(box.glossary, room, np.full((self._kcs,) * 2, 0.5), pairs, steering.team)
            rounds = min(ceil(unsettled / 2), ROUNDS)
            calls += (unsettled - rounds) * min(generations, ROUNDS) // ROUNDS
        return calls

    def max_calls(self, steering: Steering) -> int:
        """The default for one run, with the usual budget to spare for retries."""
        return DEFAULT_MAX_CALLS + self.expected_calls(steering, DEFAULT_ROOM)

    def solve(self, seed: int, steering: Steering, caller: Caller) -> Solution:
        """One run. The seeds go round the true graphs in turn."""
        from kcgraph.agents.machine import Machine

        graph = seed % len(self._truth.graphs)
        box = BlackBox.of(self._truth.graphs[graph], seed, self._directions_given)
        search = BlackBoxSearch(box.space, box.loss, seed, steering.options, bound=0)
        interview = Interview(caller, box.glossary, steering.instructions, steer=True)
        interview.stopped = not self._truth.has_names
        caller.announce(self.expected_calls(steering, caller.room))
        outcome, _ = Machine(search, interview, steering=steering).run()
        return Solution(_by_id(outcome.edges, box.glossary.ids), outcome.loss, outcome, graph)


class LogProblem:
    """The loss that ``learn`` searches. The true graph only scores the graph that a run ends with.

    The evidence is weighed once, so that runs differ only in their search and their model's verdicts.
    """

    reads_truth = False
    _loss: Loss
    _edges: list[Pair]

    def __init__(self, truth: Truth, log: Log) -> None:
        graph, *others = truth.graphs
        if others:
            raise KcgraphError(f"--log needs one true graph, and --truth holds {len(truth.graphs)}.")
        self._job = Job(log, [log.kc_names.get(kc, kc) for kc in log.kcs])
        self._fingerprint = self._job.fingerprint
        located = graph.located(KCLookup(log.kcs, log.kc_names))
        self._true_edges = len(graph.pairs)
        self._findable = {(located[a], located[b]) for a, b in graph.pairs if {a, b} <= located.keys()}
        if not self._findable:
            raise KcgraphError("No edge of the true graph joins two KCs of the log, by id or by name.")
        self.settings = {"truth": truth.digest, "log": self._fingerprint, "directions-given": False}

    def prepare(self, progress: Progress) -> None:
        """Weigh the evidence, before the runs. They need no answers, so none travel to a worker."""
        log = self._job.log
        if lacking := self._true_edges - len(self._findable):
            progress(f"No run can find {counted(lacking, 'true edge')}, whose KCs the log lacks")
        with open_workers(None) as workers:
            inference = infer(self._job, workers, progress=progress)
        self._loss, self._edges = inference.loss, inference.outcome.edges
        self._job = replace(self._job, log=log.of_students(np.zeros(0, int)))

    def fingerprint(self, seed: int, steering: Steering) -> str:
        """That of ``learn``. Verdicts on KCs hold for any run on the same log."""
        return self._fingerprint

    def expected_calls(self, steering: Steering, room: int) -> int:
        """For the KCs and edges that are unsettled at first, and for the Game Agent's rounds."""
        glossary = Glossary(self._job.log.kcs, self._job.names)
        calls = _open_calls(glossary, room, self._loss.chance, self._edges, steering.team)
        return calls + min(ceil(calls / 2), ROUNDS) * bool(steering.team.game)

    def max_calls(self, steering: Steering) -> int:
        """The default for one run, as in ``learn``."""
        return DEFAULT_MAX_CALLS

    def solve(self, seed: int, steering: Steering, caller: Caller) -> Solution:
        """One run."""
        inference = search_loss(replace(self._job, seed=seed, steering=steering), self._loss, caller)
        edges = inference.edges
        f1 = 2 * len(self._findable.intersection(edges)) / (len(edges) + self._true_edges)
        return Solution(_by_id(edges, self._job.log.kcs), 1 - f1, inference.outcome)


Problem = PaperProblem | LogProblem


def _open_calls(glossary: Glossary, room: int, chance: Floats, edges: Sequence[Pair], team: Team) -> int:
    """Those that the feedback agents would take to ask about every unsettled KC and edge."""
    agenda = Agenda(glossary, room)
    agenda.review(chance, edges)
    on_kcs, on_pairs = agenda.calls()
    return on_kcs * bool(team.positive) + on_pairs * bool(team.negative)


def _from_matrices(path: Path) -> list[EdgeList]:
    try:
        matrices = np.lib.format.open_memmap(path, "r")
    except (OSError, ValueError) as error:
        raise KcgraphError(f"{path} cannot be read as a NumPy array of numbers: {error}") from None
    kcs = matrices.shape[-1] if matrices.ndim in (2, 3) and matrices.size else 0
    if matrices.shape[-2:] != (kcs, kcs) or not 0 < kcs <= MOST_KCS or not np.isin(matrices, (0, 1)).all():
        raise KcgraphError(
            f"{path} must hold 0 and 1 in the shape (KCs, KCs) or (graphs, KCs, KCs), with at most "
            f"{MOST_KCS} KCs. Its shape is {matrices.shape}."
        )
    names = {str(kc): str(kc) for kc in range(kcs)}
    return [
        EdgeList(tuple(ListedEdge(str(a), str(b), str(path)) for a, b in np.argwhere(matrix)), names)
        for matrix in matrices.reshape(-1, kcs, kcs)
    ]


def digest(value: object) -> str:
    """Tells plain JSON values apart."""
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def _by_id(edges: Sequence[Pair], ids: Sequence[str]) -> list[tuple[str, str]]:
    return sorted((ids[first], ids[second]) for first, second in edges)
