from dataclasses import replace
from xml.etree import ElementTree

import pytest

from kcgraph.evidence.held_out import HeldOut
from tests.runs.handmade import arithmetic, graph_of, guess, run_of, saved_run, supported


def test_a_run_gives_a_networkx_graph_frames_and_a_drawing():
    run = run_of(arithmetic())
    assert run.graph.edges["add", "money"]["status"] == "suggested"
    assert run.graph.nodes["time"]["thin"]
    assert run.edges.select("prerequisite", "dependent").rows() == list(run.graph.edges)
    assert run.kcs.select("name", "mastered_share", "depth", "leads_to").row(0) == ("Addition", 0.5, 1, 4)
    assert "Multiplication" in ElementTree.fromstring(run._repr_svg_()).itertext()


def test_the_summary_says_what_was_read_and_found_and_where_it_is(tmp_path):
    summary = saved_run(run_of(arithmetic()), tmp_path).summary()
    for fact in (
        "Read 2,400 answers by 40 students on 7 KCs.",
        "Row order was taken as time.",
        "Left out 3 rows: blank result.",
        "4 supported by the answers, 1 required by you, 1 likely but not shown by the answers alone",
        "90% right with the prerequisite, 30% without",
        "direction unclear",
        "Too little data to judge 1 KC: Telling the time.",
        "converged after 2 generations",
        str(tmp_path / "report.html"),
    ):
        assert fact in summary
    assert summary.index("Counting -> Addition") < summary.index("Addition -> Money")


def test_an_empty_graph_comes_with_its_reason():
    run = run_of(graph_of([], ["a", "b"]), empty_reason="No KC helps to predict another.")
    assert "Found no prerequisites.\nNo KC helps to predict another." in run.summary()
    assert run.edges.columns[:4] == ["prerequisite", "dependent", "status", "confidence"]


@pytest.mark.parametrize(
    ("held_out", "words"),
    [
        (HeldOut(12, 80, 0.6, 0.57), "5.00% better than no graph"),
        (HeldOut(12, 80, 0.6, 0.603), "0.50% worse than no graph"),
        (HeldOut(12, 80, 0.6, 0.6), "no better than no graph"),
        (HeldOut(3, 30, 0.6, 0.57), "too few students"),
        (None, "too few students"),
    ],
)
def test_the_held_out_gain_is_told_whichever_way_it_falls(held_out, words):
    assert words in (run_of(arithmetic(), held_out=held_out)).summary()


def test_the_summary_counts_the_use_of_a_model():
    use = {"backend": "local:llama", "calls": 12, "input_tokens": 9000, "output_tokens": 400, "fallbacks": 1}
    summary = (run_of(arithmetic(), stop="budget", model_use=use | {"stopped": "it kept failing"})).summary()
    assert "local:llama: 12 calls, 9,000 input and 400 output tokens, 1 fallback" in summary
    assert "no longer called: it kept failing." in summary
    assert "used up its budget" in summary


def test_the_summary_counts_guesses_and_lists_none():
    summary = run_of(graph_of([supported("a", "b"), guess("b", "c", 0.499)])).summary()
    assert "Found 1 prerequisite, supported by the answers. There is 1 guess" in summary
    assert "a -> b" in summary
    assert "b -> c" not in summary


def test_with_only_guesses_the_summary_names_the_sources_that_were_lacking():
    lacking_all = run_of(graph_of([guess("a", "b")])).summary()
    assert "Found no likely prerequisites." in lacking_all
    assert all(remedy in lacking_all for remedy in ("--prior", "--llm", "more students"))
    with_a_map = run_of(graph_of([guess("a", "b", from_prior=0.4)])).summary()
    assert "--prior" not in with_a_map


def test_a_sound_map_of_many_students_comes_with_no_caution():
    graph = graph_of([supported("a", "b")])
    assert "only the strongest prerequisites" in run_of(graph).summary()
    many = replace(graph, kcs=tuple(replace(kc, students=500) for kc in graph.kcs))
    assert "What would help" not in run_of(many).summary()


def test_the_summary_tells_of_required_edges_and_of_twins():
    required = [replace(supported(*pair), status="required") for pair in ("ab", "bc")]
    graph = graph_of([replace(required[0], answers_support=True), required[1]], "d")
    summary = run_of(graph, twins=[["a", "d", "same skill"], ["c", "d", "mutual"]]).summary()
    assert "support 1 of the 2 that you required: a -> b." in summary
    assert "behave as one skill: a / d." in summary
    assert "help each other both ways: c / d." in summary
