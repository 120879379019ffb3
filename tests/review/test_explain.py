"""Any two KCs are explained, edge or not. The runs are made by hand, so that each case is certain."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import kcgraph
from kcgraph import explain
from kcgraph.cli.main import main
from kcgraph.evidence.edges import described
from kcgraph.evidence.statements import Verdict, Verdicts
from kcgraph.graphs.graph import KC, KCGraph
from kcgraph.review import pairs
from kcgraph.run import Run
from tests.evidence.handmade import answers_loss, mapped, tree

FORMAT_1 = Path(__file__).parents[1] / "runs" / "format_1"
IDS = list("abcdefghijklmnopqrst")
CHANCES = {
    **dict.fromkeys([(0, 1), (1, 2), (8, 9)], 0.95),
    **{(0, 2): 0.6, (3, 4): 0.02, (10, 11): 0.8, (11, 12): 0.6, (10, 12): 0.85},
}


def run_of(verdicts=None, students=40):
    """Only five students answered the last KC."""
    verdicts = verdicts or Verdicts()
    loss = answers_loss(len(IDS), CHANCES, required=((5, 6),), forbidden=((6, 7),)).with_verdicts(verdicts)
    edges = described(loss, verdicts, mapped(loss), IDS)
    overview = replace(
        kcgraph.load_run(FORMAT_1).overview,
        settings={"threshold": 0.6, "bar": loss.bar, "forbidden": [["g", "h"]]},
        twins=[["n", "o", "same skill"]],
        weights={source: list(trust) for source, trust in loss.trust.items()},
    )
    rng = np.random.default_rng(0)
    rows = [(f"s{s:03}", kc, rng.random()) for s in range(students) for kc in (IDS if s < 5 else IDS[:-1])]
    mastery = pl.DataFrame(rows, ["student", "kc", "success_rate"], orient="row")
    graph = KCGraph(tuple(KC(kc, f"Skill {kc.upper()}") for kc in IDS), tuple(edges))
    return Run(graph, overview, mastery, pl.DataFrame(), [], pairs=pairs.pair_table(loss, verdicts, IDS))


def text_of(explanation):
    return " ".join(explanation.summary().split())


@pytest.mark.parametrize(
    ("pair", "standing", "words"),
    [
        ("ab", "edge", "It is on the map. The answers alone show it."),
        ("fg", "required", "You required it."),
        ("gh", "forbidden", "You ruled it out."),
        ("gf", "reverse required", "You required the opposite arrow."),
        ("ba", "reverse won", "They point the other way"),
        ("on", "twins", "behave as one skill"),
        ("ac", "implied", "Skill A -> Skill B -> Skill C."),
        ("ca", "cycle", "Skill A -> Skill B -> Skill C."),
        ("lm", "outranked", "gave way to likelier arrows"),
        ("at", "too few students", "Fewer than 10 students"),
        ("de", "under the bar", "one needs over"),
    ],
)
def test_each_reason_for_an_arrow_or_its_absence_is_told(pair, standing, words):
    explanation = explain(run_of(), *pair)
    assert explanation.forward.standing == standing
    assert words in text_of(explanation)
    assert explanation.backward == explain(run_of(), *pair[::-1]).forward


def test_a_kc_is_given_by_its_id_or_its_name():
    run = run_of()
    assert explain(run, "skill a", "Skill C").forward.path == ["a", "b", "c"]
    with pytest.raises(kcgraph.KcgraphError, match="two different KCs"):
        explain(run, "a", "Skill A")
    with pytest.raises(kcgraph.KcgraphError, match="Did you mean 'Skill"):
        explain(run, "a", "Skil C")


def test_a_model_that_passed_over_a_pair_differs_from_one_that_never_saw_it():
    said = {pair: Verdict(0.9, "It \x1b[2Jfollows.") for pair in CHANCES}
    run = run_of(Verdicts({kc: set(range(13)) - {kc} for _, kc in CHANCES}, said))
    proposed, passed_over = explain(run, "a", "b"), explain(run, "d", "b")
    assert "it said 90%" in proposed.forward.sources["model"].says
    assert "The model's reason: It [2Jfollows." in text_of(proposed)
    assert "passed over" in passed_over.forward.sources["model"].says
    assert "not asked" in passed_over.backward.sources["model"].says
    assert explain(run_of(), "a", "b").forward.sources["model"].log_odds is None


def test_a_source_that_favours_an_edge_is_not_said_to_favour_its_reverse():
    shown = {kc: set(range(len(IDS))) - {kc} for kc in range(len(IDS))}
    explanation = explain(
        run_of(
            Verdicts(
                shown, dict.fromkeys([(0, 1), (1, 2), (8, 9), (10, 11), (10, 12), (15, 16)], Verdict(0.95))
            )
        ),
        "p",
        "q",
    )
    assert explanation.backward.sources["model"].log_odds > 0
    assert explanation.backward.sources["model"].says.startswith("for a link, but not this way")


def test_no_figure_is_given_for_fewer_than_ten_students():
    for way in ("forward", "backward"):
        shown = json.loads(json.dumps(explain(run_of(), "a", "t").as_json(), allow_nan=False))[way]
        figures = "students", "rate_with", "rate_without", "effect", "effect_low", "more_students"
        assert [shown[name] for name in figures] == [None] * len(figures)
        assert shown["sources"]["answers"]["log_odds"] is None
    split = explain(run_of(students=19), "a", "b").forward.finding
    assert (split.students, split.rate_with, split.rate_without) == (19, None, None)


def test_a_run_of_format_1_tells_what_it_has():
    direct = text_of(explain(FORMAT_1, "Addition", "Multiplication"))
    assert all(words in direct for words in ("99%", "80% of answers", "repeated addition", "Learn again"))
    implied = explain(FORMAT_1, "count", "multiply").forward
    assert (implied.path, implied.finding.verdict) == (["count", "add", "multiply"], "supported")
    assert explain(FORMAT_1, "money", "divide").forward.confidence is None


def test_the_command_prints_words_or_json(capsys):
    assert main(["explain", str(FORMAT_1), "add", "Multiplication"]) == 0
    assert capsys.readouterr().out.startswith("Is Addition a prerequisite of Multiplication?")
    assert main(["explain", str(FORMAT_1), "add", "Multiplication", "--json"]) == 0
    printed = json.loads(capsys.readouterr().out)
    assert (printed["forward"]["is_edge"], printed["backward"]["standing"]) == (True, "reverse won")


def test_a_large_course_keeps_each_kcs_likeliest_pairs_with_their_reverses(monkeypatch):
    ids, edges = [f"k{kc}" for kc in range(40)], tree(40)[::2]
    loss = answers_loss(40, dict.fromkeys(edges, 0.7))
    assert len(pairs.pair_table(loss, Verdicts(), ids)) == 40 * 39
    monkeypatch.setattr(pairs, "MOST_PAIRS", 12 * 40)
    kept = set(pairs.pair_table(loss, Verdicts(), ids).select(pairs.KEY).rows())
    assert len(kept) <= 12 * 40
    assert kept >= {(ids[a], ids[b]) for edge in edges for a, b in (edge, edge[::-1])}


def test_a_pair_that_a_large_course_did_not_keep_still_has_its_rates(monkeypatch):
    monkeypatch.setattr(pairs, "MOST_PAIRS", 8 * len(IDS))
    explanation = explain(run_of(), "p", "r")
    assert explanation.forward.finding.effect is not None
    assert "this is not among them" in text_of(explanation)
