"""Sources add up, each as far as it agrees with the others."""

from itertools import permutations

import networkx as nx
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from kcgraph.evidence.edges import described, direct_edges
from kcgraph.evidence.statements import Verdict, Verdicts
from tests.evidence.handmade import answers_loss, loss_of, mapped, tree
from tests.evidence.test_sources import log_of

KCS = 40
TRUTH = tree(KCS)
HALF_SEEN = dict.fromkeys(TRUTH[::2], 0.7)
IDS = [f"k{kc}" for kc in range(KCS)]


def proposing(edges):
    shown = {kc: set(range(KCS)) - {kc} for kc in range(KCS)}
    return Verdicts(shown, dict.fromkeys(edges, Verdict(1.0, "why")))


def test_a_sound_model_adds_the_edges_that_the_answers_miss():
    loss = answers_loss(KCS, HALF_SEEN)
    assert set(mapped(loss)) == set(HALF_SEEN)
    assert set(mapped(loss.with_verdicts(proposing(TRUTH)))) == set(TRUTH)


@pytest.mark.parametrize(
    "edges", [tree(KCS, 1), list(permutations(range(KCS), 2))], ids=["random", "yes to all"]
)
def test_a_useless_model_or_rough_map_changes_nothing(edges):
    assert set(mapped(answers_loss(KCS, HALF_SEEN).with_verdicts(proposing(edges)))) == set(HALF_SEEN)
    assert set(mapped(answers_loss(KCS, HALF_SEEN, dict.fromkeys(edges)))) == set(HALF_SEEN)


def test_a_contrary_model_is_trusted_on_links_and_not_on_directions():
    loss = answers_loss(KCS, HALF_SEEN).with_verdicts(proposing([(b, a) for a, b in TRUTH]))
    assert loss.trust["model"].link > 0.6
    assert loss.trust["model"].direction < 0.05
    assert set(HALF_SEEN) <= set(mapped(loss))
    assert {edge for edge in mapped(loss) if loss.chance[edge] >= 0.5} == set(HALF_SEEN)


def test_a_judge_that_confirms_every_edge_adds_no_confidence():
    loss = answers_loss(KCS, HALF_SEEN)
    judged = {edge: Verdict(sure) for a, b in HALF_SEEN for edge, sure in (((a, b), 1.0), ((b, a), 0.0))}
    np.testing.assert_allclose(
        loss.with_verdicts(Verdicts(judged=judged)).total.link_chance(), loss.total.link_chance(), atol=0.01
    )


def test_a_rough_map_of_a_few_kcs_leaves_the_rest_alone():
    loss = answers_loss(KCS, HALF_SEEN, {TRUTH[1]: None})
    assert set(mapped(loss)) == {*HALF_SEEN, TRUTH[1]}
    assert loss.chance[TRUTH[1]] >= 0.5


def test_no_source_grants_support_or_takes_it_away():
    chances = dict.fromkeys(TRUTH[:30], 0.95)
    verdicts = proposing([*TRUTH[1:], TRUTH[0][::-1]])
    loss = answers_loss(KCS, chances).with_verdicts(verdicts)
    edges = dict(zip(mapped(loss), described(loss, verdicts, mapped(loss), IDS), strict=True))
    assert {pair for pair, edge in edges.items() if edge.status == "supported"} == set(chances)
    assert (edges[TRUTH[-1]].basis, edges[TRUTH[-1]].model_reason) == ("model", "why")
    assert edges[TRUTH[0]].model_opinion == -1


def unlocking_log():
    rng = np.random.default_rng(0)
    children = nx.DiGraph(TRUTH)

    def walk(kc):
        opened = [child for child in rng.permutation(list(children[kc])) if rng.random() < 0.7]
        return [kc, kc, *(later for child in opened for later in walk(child))]

    return log_of([walk(rng.integers(KCS)) for _ in range(3000)], items=3)


def test_names_that_agree_with_nothing_get_no_weight_and_do_no_harm():
    log, rng = unlocking_log(), np.random.default_rng(0)
    codes = ["".join(rng.choice(list("abcdef"), 8)) for _ in range(KCS)]
    plain, coded = loss_of(log), loss_of(log, codes)
    assert coded.trust["names"].link < 0.1
    assert coded.trust["pathways"] == plain.trust["pathways"]
    assert len(set(mapped(coded)) & set(TRUTH)) > 0.8 * len(TRUTH)


@pytest.mark.parametrize(
    ("chances", "kept"),
    [
        ((0.8, 0.8, 0.6), {(0, 1), (1, 2)}),
        ((0.8, 0.4, 0.7), {(0, 1), (0, 2)}),
        ((0.4, 0.35, 0.3), {(0, 1), (1, 2), (0, 2)}),
    ],
    ids=["the shortcut", "the weak step", "no guess"],
)
def test_of_a_path_and_its_shortcut_the_weakest_goes(chances, kept):
    loss = answers_loss(KCS, dict(zip([(0, 1), (1, 2), (0, 2)], chances, strict=True)))
    assert set(direct_edges(loss, [(0, 1), (1, 2), (0, 2)])) == kept


PAIRS = st.tuples(st.integers(0, 6), st.integers(0, 6)).filter(lambda pair: pair[0] != pair[1])


@settings(derandomize=True, max_examples=40, deadline=None, database=None)
@given(
    st.dictionaries(PAIRS, st.floats(0.01, 0.89)),
    st.dictionaries(PAIRS, st.none() | st.floats(0, 1)),
    st.sets(PAIRS),
)
def test_any_evidence_gives_an_acyclic_map_that_keeps_the_constraints(chances, prior, forbidden):
    required = ((0, 1), (1, 2))
    loss = answers_loss(7, chances, prior, required=required, forbidden=tuple(forbidden - set(required)))
    edges = set(mapped(loss))
    assert nx.is_directed_acyclic_graph(nx.DiGraph(edges))
    assert edges >= set(required)
    assert not edges & forbidden - set(required)
    assert np.all(loss.chance + loss.chance.T <= 1.0001)
