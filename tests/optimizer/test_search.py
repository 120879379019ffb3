"""The search on loss tables."""

from dataclasses import fields, replace
from itertools import permutations

import networkx as nx
import numpy as np
import pytest
from kcgraph.agents.agent import AGENTS

from benchmarks.paper.answers import COURSES, course_tables
from benchmarks.paper.methods import run_agents
from benchmarks.paper.tables import FAMILIES, course_like, exact_loss, noise, total_loss, two_way
from kcgraph.optimizer.climb import hill_climb
from kcgraph.optimizer.controls import Additions, Controls, Options
from kcgraph.optimizer.search import TableSearch
from kcgraph.optimizer.state import State
from kcgraph.optimizer.table import LossTable

SWITCHES = [Additions(), Additions.none(), *(Additions(**{each.name: False}) for each in fields(Additions))]


def by_rule(summary, controls):
    for agent in AGENTS:
        ruling = agent.rule(summary, controls)
        edges = {agent.edge_list: tuple((e.parent, e.node) for e in ruling.edges)} if agent.edge_list else {}
        yield {agent.factor: ruling.value, **edges}


def finish(search):
    state, controls = search.start(), Controls()
    while not state.stop:
        for changes in list(by_rule(search.summary(state), controls)):
            controls = replace(controls, **changes)
        state = search.step(state, controls)
    return state


def constrained(table, rng):
    """Fix a chain through a third of the nodes, and take away a quarter of the other candidates."""
    chain = rng.permutation(len(table.loss))[: len(table.loss) // 3 + 1].tolist()
    fixed = tuple(zip(chain, chain[1:], strict=False))  # noqa: RUF007
    candidates, loss = np.full_like(table.candidates, -1), np.full_like(table.loss, np.inf)
    for node, row in enumerate(table.candidates):
        kept = [c for c, parent in enumerate(row) if (parent, node) not in fixed and rng.random() > 0.25]
        candidates[node, : len(kept)] = row[kept]
        members = np.arange(1 << len(kept))[:, None] >> np.arange(len(kept)) & 1
        loss[node, : len(members)] = table.loss[node, members @ (1 << np.array(kept, dtype=int))]
    return LossTable(candidates, loss, fixed)


def is_acyclic(table, edges):
    return nx.is_directed_acyclic_graph(nx.DiGraph([*table.fixed, *edges]))


def test_the_exact_optimum_is_the_best_over_every_order_of_the_nodes():
    table = constrained(noise(5, np.random.default_rng(0)), np.random.default_rng(1))

    def best_in(order):
        before = [
            sum(1 << c for c, parent in enumerate(table.candidates[node]) if parent in order[:place])
            for place, node in enumerate(order)
        ]
        sets = np.arange(table.loss.shape[1])
        return sum(table.loss[node, sets & mask].min() for node, mask in zip(order, before, strict=True))

    orders = [o for o in permutations(range(5)) if all(o.index(a) < o.index(b) for a, b in table.fixed)]
    assert exact_loss(table) == pytest.approx(min(map(best_in, orders)))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("nodes", [2, 3, 6, 9, 10])
def test_finds_the_exact_optimum_up_to_ten_nodes(family, nodes):
    rng = np.random.default_rng(nodes)
    for seed in range(4):
        table = FAMILIES[family](nodes, rng)
        table = constrained(table, rng) if seed % 2 else table
        search = TableSearch(table, seed)
        state = finish(search)
        assert state.stop == "converged"
        assert is_acyclic(table, search.best_edges(state))
        assert total_loss(table, search.best_edges(state)) == pytest.approx(exact_loss(table))


def test_the_agents_reach_the_exact_optimum_of_the_loss_from_answers():
    tables = course_tables([replace(spec, kcs=10, students=300, answers=100) for spec in COURSES])
    optima = [exact_loss(table) for table in tables]
    assert min(optima) < 0
    assert [run_agents(TableSearch(table)).final for table in tables] == pytest.approx(optima)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("generations", [0, 1, 40])
def test_is_never_worse_than_greedy_however_soon_it_stops(family, generations):
    rng = np.random.default_rng(generations)
    table = constrained(FAMILIES[family](40, rng), rng)
    search = TableSearch(table, options=Options(max_generations=generations))
    edges = search.best_edges(finish(search))
    assert is_acyclic(table, edges)
    assert total_loss(table, edges) <= total_loss(table, hill_climb(table)) + 1e-6


def test_evolution_alone_beats_greedy_where_parents_only_help_together():
    table = FAMILIES["teams"](25, np.random.default_rng(0))
    alone = Additions(polishing=False, reordering=False, greedy_floor=False)
    search = TableSearch(table, options=Options(additions=alone))
    assert finish(search).losses[0] < min(search.start().losses[0], total_loss(table, hill_climb(table)))


@pytest.mark.parametrize("additions", SWITCHES)
def test_every_member_is_legal_and_rightly_scored_whatever_the_agents_ask(additions):
    rng = np.random.default_rng(3)
    table = constrained(two_way(14, rng), rng)
    search = TableSearch(table, options=Options(8, max_generations=6, additions=additions))
    space, state = search.evolution.space, search.start()
    while not state.stop:
        asked = [tuple(map(tuple, rng.integers(-2, 17, (60, 2)).tolist())) for _ in range(2)]
        against_fixed = tuple((node, parent) for parent, node in table.fixed)
        controls = Controls(*rng.choice([0, 0.5, 1], 3), asked[0] + against_fixed, asked[1] + table.fixed)
        before, state = state, search.step(state, controls)
        assert state.losses[0] <= before.losses[0]
        assert (np.diff(state.losses) >= 0).all()
        for vector, loss in zip(state.edges, state.losses, strict=True):
            edges = space.listed(space.present(vector))
            assert len(edges) == np.count_nonzero(vector)
            assert is_acyclic(table, edges)
            assert total_loss(table, edges) == pytest.approx(loss)


def test_a_search_restored_at_every_generation_matches_an_unbroken_one():
    table = two_way(20, np.random.default_rng(0))
    search = TableSearch(table, seed=5)
    unbroken = restored = search.start()
    while not unbroken.stop:
        unbroken = search.step(unbroken, Controls())
        restored = TableSearch(table, seed=5).step(State.from_bytes(restored.to_bytes()), Controls())
        assert restored.to_bytes() == unbroken.to_bytes()
    assert search.summary(State.from_bytes(restored.to_bytes())) == search.summary(unbroken)


def test_a_step_leaves_its_state_and_the_table_alone():
    table = course_like(20, np.random.default_rng(0))
    loss, search = table.loss.copy(), TableSearch(table, seed=-1)
    state = search.start()
    before = state.to_bytes()
    assert search.step(state, Controls()).to_bytes() == search.step(state, Controls()).to_bytes()
    assert state.to_bytes() == before
    assert np.array_equal(table.loss, loss)


@pytest.mark.parametrize("width", [0, 1])
def test_no_useful_candidate_converges_at_once_on_the_empty_graph(width):
    table = LossTable(np.array([[1], [0]])[:, :width], np.zeros((2, 1 << width)))
    search = TableSearch(table)
    summary = search.summary(search.step(search.start(), Controls()))
    assert (summary.stop, summary.generation, summary.best_loss, summary.helpful) == ("converged", 1, 0, ())
    assert search.best_edges(search.start()) == hill_climb(table) == []


def test_says_when_the_budget_ended_it():
    table = two_way(30, np.random.default_rng(0))
    state = finish(TableSearch(table, options=Options(max_generations=2)))
    assert (state.stop, state.generation) == ("budget", 2)


def test_look_ups_count_as_evaluations():
    table = two_way(12, np.random.default_rng(0))

    def spent(**additions):
        options = Options(10, max_generations=4, additions=replace(Additions.none(), **additions))
        return finish(TableSearch(table, options=options)).evaluations

    assert spent() == 50
    for addition in ("credit", "node_selection", "polishing", "reordering", "greedy_floor"):
        assert spent(**{addition: True}) > 50


@pytest.mark.parametrize("family", ["two-way", "noise", "course-like"])
def test_hill_climbing_takes_the_best_legal_single_move_each_time(family):
    rng = np.random.default_rng(1)
    table = constrained(FAMILIES[family](11, rng), rng)
    arcs = [
        (parent, node) for node, row in enumerate(table.candidates.tolist()) for parent in row if parent >= 0
    ]
    edges = set()
    while True:
        moves = [(edges ^ {arc}) - {arc[::-1]} for arc in arcs]
        moves.sort(key=lambda move: total_loss(table, move))
        best = next(move for move in moves if is_acyclic(table, move))
        if total_loss(table, best) >= total_loss(table, edges):
            break
        edges = best
    assert hill_climb(table) == sorted(edges)
