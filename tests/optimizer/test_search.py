"""The search on loss tables."""

from copy import deepcopy
from dataclasses import astuple, fields, replace
from itertools import permutations

import networkx as nx
import numpy as np
import pytest

from benchmarks.paper.tables import FAMILIES, course_like, noise, total_loss, two_way
from kcgraph.optimizer.climb import hill_climb
from kcgraph.optimizer.controls import Additions, Controls, Options
from kcgraph.optimizer.search import TableSearch
from kcgraph.optimizer.table import LossTable, Scorer, members

SWITCHES = [Additions(), Additions.none(), *(Additions(**{each.name: False}) for each in fields(Additions))]


def exact_loss(table):
    return Scorer(table, prune=False).exact_loss(list(range(len(table.loss))))


def is_same(state, other):
    return all(map(np.array_equal, astuple(state), astuple(other)))


def additive(gains, nodes):
    """A table from each (parent, node) edge's gain."""
    parents = [[parent for parent, child in gains if child == node] for node in range(nodes)]
    width = max(map(len, parents))
    candidates = np.array([own + [-1] * (width - len(own)) for own in parents])
    gain = np.array([[gains.get((parent, node), 0) for parent in own] for node, own in enumerate(candidates)])
    return LossTable(
        candidates, np.where((candidates < 0) @ members(width).T, np.inf, -gain @ members(width).T)
    )


def constrained(table, rng):
    """Fix a chain through a third of the nodes, and take away a quarter of the other candidates."""
    chain = rng.permutation(len(table.loss))[: len(table.loss) // 3 + 1].tolist()
    fixed = tuple(zip(chain, chain[1:], strict=False))  # noqa: RUF007
    candidates, loss = np.full_like(table.candidates, -1), np.full_like(table.loss, np.inf)
    for node, row in enumerate(table.candidates):
        kept = [c for c, parent in enumerate(row) if (parent, node) not in fixed and rng.random() > 0.25]
        candidates[node, : len(kept)] = row[kept]
        loss[node, : 1 << len(kept)] = table.loss[node, members(len(kept)) @ (1 << np.array(kept, dtype=int))]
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
        outcome = TableSearch(table, seed).run()
        assert outcome.stop == "converged"
        assert is_acyclic(table, outcome.edges)
        assert total_loss(table, outcome.edges) == pytest.approx(exact_loss(table))


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("generations", [0, 1, 40])
def test_is_never_worse_than_greedy_however_soon_it_stops(family, generations):
    rng = np.random.default_rng(generations)
    table = constrained(FAMILIES[family](40, rng), rng)
    search = TableSearch(table, options=Options(max_generations=generations))
    edges = search.run().edges
    assert is_acyclic(table, edges)
    assert total_loss(table, edges) <= total_loss(table, hill_climb(table)) + 1e-6


def test_evolution_alone_beats_greedy_where_parents_only_help_together():
    table = FAMILIES["teams"](25, np.random.default_rng(0))
    alone = Additions(polishing=False, reordering=False, greedy_floor=False)
    search = TableSearch(table, options=Options(additions=alone))
    assert search.run().loss < min(search.start().losses[0], total_loss(table, hill_climb(table)))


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
        for vector, loss in zip(state.vectors, state.losses, strict=True):
            edges = space.listed(space.present(vector))
            assert len(edges) == np.count_nonzero(vector)
            assert is_acyclic(table, edges)
            assert total_loss(table, edges) == pytest.approx(loss)


def test_a_search_made_anew_at_every_generation_matches_an_unbroken_one():
    table = two_way(20, np.random.default_rng(0))
    search = TableSearch(table, seed=5)
    unbroken = restored = search.start()
    while not unbroken.stop:
        unbroken = search.step(unbroken, Controls())
        restored = TableSearch(table, seed=5).step(restored, Controls())
        assert is_same(restored, unbroken)
    assert search.summary(restored) == search.summary(unbroken)


def test_a_step_leaves_its_state_and_the_table_alone():
    table = course_like(20, np.random.default_rng(0))
    loss, search = table.loss.copy(), TableSearch(table, seed=-1)
    state = search.start()
    before = deepcopy(state)
    assert is_same(search.step(state, Controls()), search.step(state, Controls()))
    assert is_same(state, before)
    assert np.array_equal(table.loss, loss)


@pytest.mark.parametrize("width", [0, 1])
def test_no_useful_candidate_converges_at_once_on_the_empty_graph(width):
    table = LossTable(np.array([[1], [0]])[:, :width], np.zeros((2, 1 << width)))
    search = TableSearch(table)
    summary = search.summary(search.step(search.start(), Controls()))
    assert (summary.stop, summary.generation, summary.best_loss, summary.helpful) == ("converged", 1, 0, ())
    assert search.best_edges(search.start()) == hill_climb(table) == []


@pytest.mark.parametrize("family", FAMILIES)
def test_no_graph_beats_the_lower_bound(family):
    rng = np.random.default_rng(0)
    for nodes in (4, 8, 13, 14):
        table = constrained(FAMILIES[family](nodes, rng), rng)
        assert (
            table.loss.min(axis=1).sum() - 1e-6
            <= Scorer(table, True).lower_bound()
            <= exact_loss(table) + 1e-6
        )


def test_a_proved_optimum_ends_the_search_after_one_generation():
    chain = {(node, node + 1): 2.0 for node in range(99)}
    table = additive(chain | {(2, 0): 1.0, (51, 50): 3.0}, 100)
    outcome = TableSearch(table).run()
    assert (outcome.stop, outcome.generations, outcome.loss) == ("converged", 1, -199)
    assert set(outcome.edges) ^ set(chain) == {(50, 51), (51, 50)}


def test_a_cycle_too_long_to_prove_waits_out_the_patience():
    outcome = TableSearch(additive({(node, (node + 1) % 30): 1.0 + node for node in range(30)}, 30)).run()
    assert outcome.edges == [(node, (node + 1) % 30) for node in range(1, 30)]
    assert outcome.generations >= Options.patience


def test_a_population_moves_to_another_table_less_the_edges_that_it_lacks():
    first = TableSearch(additive({(0, 1): 1.0, (1, 2): 1.0}, 3))
    second = TableSearch(additive({(1, 2): 5.0, (2, 0): 2.0}, 3))
    moved = second.adopt(first.step(first.start(), Controls()), first.evolution.space)
    assert (second.best_edges(moved), moved.losses[0], moved.stop) == ([(1, 2)], -5, None)
    assert second.best_edges(second.step(moved, Controls())) == [(1, 2), (2, 0)]


def test_says_when_the_budget_ended_it():
    table = two_way(30, np.random.default_rng(0))
    outcome = TableSearch(table, options=Options(max_generations=2)).run()
    assert (outcome.stop, outcome.generations) == ("budget", 2)


def test_look_ups_count_as_evaluations():
    table = two_way(12, np.random.default_rng(0))

    def spent(**additions):
        options = Options(10, max_generations=4, additions=replace(Additions.none(), **additions))
        return TableSearch(table, options=options).run().evaluations

    assert spent() == 50
    for addition in ("node_selection", "polishing", "reordering", "greedy_floor"):
        assert spent(**{addition: True}) > 50


@pytest.mark.parametrize("family", ["two-way", "noise", "course-like"])
def test_hill_climbing_takes_the_best_legal_single_move_each_time(family):
    rng = np.random.default_rng(1)
    table = constrained(FAMILIES[family](11, rng), rng)
    candidates = [
        (parent, node) for node, row in enumerate(table.candidates.tolist()) for parent in row if parent >= 0
    ]
    edges = set()
    while True:
        moves = [(edges ^ {edge}) - {edge[::-1]} for edge in candidates]
        moves.sort(key=lambda move: total_loss(table, move))
        best = next(move for move in moves if is_acyclic(table, move))
        if total_loss(table, best) >= total_loss(table, edges):
            break
        edges = best
    assert hill_climb(table) == sorted(edges)
