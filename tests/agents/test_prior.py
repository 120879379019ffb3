"""What a model's opinions may and may not do to a graph."""

from itertools import permutations

import numpy as np
import pytest
from benchmarks.judges import ScriptedJudge, scores
from kcgraph.evidence.assembly import assemble
from kcgraph.evidence.opinions import MOST_LOG_ODDS, opinion_log_odds, pairs_to_judge

from kcgraph.agents.backends.mock import MockBackend
from kcgraph.evidence.answers.gains import Evidence, members
from kcgraph.evidence.answers.support import Scales
from kcgraph.graphs.constraints import Constraints
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec

KCS = 8
FOUND = [(0, 1), (1, 2), (2, 3)]
GAINS = dict.fromkeys(FOUND, 30.0) | {(1, 0): 20.0, (4, 5): 2.0}
CANDIDATES = np.array([[other for other in range(KCS) if other != kc] for kc in range(KCS)])
ALONE = np.array([[GAINS.get((other, kc), 0.0) for other in row] for kc, row in enumerate(CANDIDATES)])
EVIDENCE = Evidence(CANDIDATES, ALONE @ members(KCS - 1).T, penalty=5.0)


def endorsing(*pairs):
    return {pair: 1.0 if pair in pairs else -1.0 for pair in permutations(range(KCS), 2)}


def links(opinions, pathways=(), **constraints):
    found = assemble(EVIDENCE, FOUND, pathways, Constraints(**constraints), opinions)
    return {link.pair: link for link in found}


def test_the_pair_nearest_the_bar_is_judged_first_and_the_clearest_last():
    pairs = pairs_to_judge(EVIDENCE)
    assert pairs[0] == (4, 5) and pairs[-3:] == FOUND and len(set(pairs)) == KCS * (KCS - 1) // 2


def test_an_endorsed_edge_is_only_suggested_and_surer_where_the_answers_lean_its_way():
    graph = links(endorsing(*FOUND, (4, 5), (6, 7)))
    assert {(graph[pair].status, graph[pair].basis) for pair in [(4, 5), (6, 7)]} == {("suggested", "model")}
    assert graph[4, 5].confidence > graph[6, 7].confidence and not graph[6, 7].direction_known


@pytest.mark.parametrize("seed", range(10))
def test_no_opinions_change_a_supported_edge(seed):
    rng = np.random.default_rng(seed)
    opinions = {pair: rng.uniform(-1, 1) for pair in endorsing()} | {(1, 0): 1.0, (0, 1): -1.0}
    assert {pair: link for pair, link in links(opinions).items() if link.status == "supported"} == links({})


def test_a_forbidden_edge_is_never_suggested():
    assert (4, 5) not in links(endorsing(*FOUND, (4, 5)), forbidden=((4, 5),))


def test_an_opinion_is_bounded_and_counts_as_far_as_the_model_agrees_with_the_answers():
    scales = Scales(EVIDENCE, FOUND)
    agreeing, contrary, lone, flatterer = (
        opinion_log_odds(scales, opinions)
        for opinions in (
            endorsing(*FOUND, (6, 7)),
            endorsing(*[pair[::-1] for pair in FOUND], (6, 7)),
            endorsing((0, 1)),
            dict.fromkeys(endorsing(), 1.0),
        )
    )
    assert agreeing[6, 7] > contrary[6, 7] + 1
    assert max(map(abs, lone.values())) == MOST_LOG_ODDS
    assert flatterer[6, 7] == pytest.approx(0)


def test_a_model_that_doubts_a_pathway_lowers_its_confidence():
    pathways = [(6, 7, 0.9)]
    assert links(endorsing(*FOUND), pathways)[6, 7].confidence < links({}, pathways)[6, 7].confidence


def test_a_judge_that_is_mostly_right_improves_the_graph_of_one_class():
    course = simulate_course(CourseSpec(kcs=12, students=60, answers=120), 1)
    alone, judged = scores(course, MockBackend()), scores(course, ScriptedJudge(course.truth, 0.75))
    assert judged[0] >= alone[0] + 0.1 and judged[1] == alone[1]
