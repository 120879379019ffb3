"""Ask and tell, the controls, and the search of a black box."""

from dataclasses import replace

import networkx as nx
import numpy as np
import pytest

from kcgraph.experiments.problems import BlackBox
from kcgraph.graphs.edge_list import read_edges
from kcgraph.optimizer.controls import Additions, Controls, Options
from kcgraph.optimizer.evolution import Evolution
from kcgraph.optimizer.search import BlackBoxSearch
from kcgraph.optimizer.space import EdgeSpace

TRUTH = np.tril(np.random.default_rng(0).random((16, 16)) < 0.5, -1)
PROBLEM = BlackBox.of(read_edges(np.argwhere(TRUTH).tolist()), seed=0)


def final(controls=None, additions=None, budget=800):
    options = Options(20, budget, budget, budget, additions or Additions())
    search = BlackBoxSearch(PROBLEM.space, PROBLEM.loss, 0, options)
    state = search.start()
    while not state.stop:
        state = search.step(state, controls or Controls())
    return search, state


def offspring_of_clones(controls, has_all=False, credit=0.0, mutation=False):
    """The edges of the offspring of 20 equal graphs, in a space that has no cycle."""
    space = EdgeSpace(12, *np.triu_indices(12, 1))
    evolution = Evolution(space, Options(additions=Additions(mutation=mutation)), size=20, seed=0)
    state = replace(
        evolution.empty(),
        vectors=np.full((20, space.pairs), has_all, dtype=np.int8),
        credit=np.full(space.pairs, credit),
        generation=0,
    )
    return space, space.present(evolution.ask(state, controls).vectors)


def test_pf_sets_how_often_the_better_explorers_add_a_helpful_edge():
    none, some, most = (offspring_of_clones(Controls(0.5, pf), credit=1.0)[1] for pf in (0, 0.4, 1))
    assert 0 == none.sum() < some.sum() < most.sum()
    assert np.flatnonzero(most.any(axis=1)).tolist() == [10, 11, 12, 13, 14]


def test_nf_sets_how_often_the_worse_explorers_drop_a_harmful_edge():
    none, some, most = (~offspring_of_clones(Controls(0.5, 1, nf), True, -1.0)[1] for nf in (0, 0.4, 1))
    assert 0 == none.sum() < some.sum() < most.sum()
    assert np.flatnonzero(most.any(axis=1)).tolist() == [15, 16, 17, 18, 19]


@pytest.mark.parametrize(("ap", "explorers"), [(0, 19), (0.25, 15), (0.8, 4), (1, 2)])
def test_ap_sets_how_many_explore_and_so_try_a_promoted_edge(ap, explorers):
    space, present = offspring_of_clones(Controls(ap, promote=((2, 5), (7, 3))))
    assert [space.listed(graph) for graph in present] == [[]] * (20 - explorers) + [[(2, 5)]] * explorers


def test_explorers_do_without_a_removed_edge():
    space, present = offspring_of_clones(Controls(0.5, remove=((2, 5),)), has_all=True)
    assert [space.listed(~graph) for graph in present] == [[]] * 10 + [[(2, 5)]] * 10


def test_only_mutation_brings_back_an_edge_that_the_population_has_lost():
    assert offspring_of_clones(Controls(), mutation=True)[1].any()
    assert not offspring_of_clones(Controls())[1].any()


def test_controls_out_of_range_are_refused_together():
    with pytest.raises(ValueError, match="ap, nf must be from 0 to 1"):
        Controls(ap=1.5, nf=float("nan"))


@pytest.mark.parametrize("density", [0.03, 0.1, 0.5])
def test_repair_drops_only_edges_on_cycles_and_never_a_fixed_one(density):
    rng = np.random.default_rng(0)
    fixed = [(9, 3), (3, 14), (14, 0)]
    space = EdgeSpace(20, *np.nonzero(~np.eye(20, dtype=bool)), fixed)
    present = rng.random((15, len(space.parent))) < density
    ranks = space.sort(present, rng)
    assert all((ranks[:, parent] < ranks[:, node]).all() for parent, node in fixed)
    for before, dropped in zip(present, present & ~space.in_order(ranks), strict=True):
        graph = nx.DiGraph([*fixed, *space.listed(before)])
        assert all(nx.has_path(graph, node, parent) for parent, node in space.listed(dropped))


def test_repair_follows_a_chain_longer_than_the_recursion_limit():
    space = EdgeSpace(5000, np.arange(1, 5000), np.arange(4999))
    assert space.in_order(space.sort(np.ones((1, 4999), bool), np.random.default_rng(0))).all()


def test_a_black_box_is_charged_for_exactly_the_graphs_that_it_scored():
    scored = []
    search = BlackBoxSearch(
        PROBLEM.space,
        lambda edges: scored.append(len(edges)) or PROBLEM.loss(edges),
        options=Options(20, max_evaluations=110),
    )
    state = search.start()
    while not state.stop:
        state = search.step(state, Controls())
    assert (state.stop, state.evaluations, sum(scored)) == ("budget", 100, 100)


def test_feedback_with_credit_recovers_a_planted_graph_sooner():
    ours = final()[1].losses[0]
    assert ours < 0.1
    assert ours < final(Controls(pf=0, nf=0))[1].losses[0]
    assert ours < final(additions=Additions(credit=False))[1].losses[0]


def test_the_edges_at_stake_are_mostly_what_they_claim():
    search, state = final(budget=400)
    summary, space = search.summary(state), PROBLEM.space

    def true_share(edges):
        alone = np.array([space.among([edge]) for edge in edges])
        return (PROBLEM.loss(space.vectors(alone)) < 1).mean()

    assert true_share(summary.helpful) > 0.5 > true_share(summary.harmful)


def test_a_black_box_stops_at_its_bound():
    options = Options(20, max_generations=500, patience=500)
    outcome = BlackBoxSearch(PROBLEM.space, PROBLEM.loss, 0, options, bound=0).run()
    assert (outcome.stop, outcome.loss) == ("converged", 0)
    assert outcome.generations < 500
