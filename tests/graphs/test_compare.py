import json

import networkx as nx
import pytest

from kcgraph import KcgraphError, compare
from kcgraph.cli.main import main
from tests.runs.handmade import arithmetic, run_of, saved_run


def test_scores_and_differences_of_a_worked_example():
    result = compare([("a", "b"), ("c", "b"), ("a", "d")], [("a", "b"), ("b", "c"), ("c", "d"), ("e", "d")])
    assert (result.precision, result.recall, result.f1) == pytest.approx((1 / 3, 1 / 4, 2 / 7))
    assert result.undirected.f1 == pytest.approx(4 / 7)
    assert (result.reachability.precision, result.reachability.recall) == pytest.approx((2 / 3, 2 / 7))
    assert (result.reversed, result.extra, result.missing) == (
        [("c", "b")],
        [("a", "d")],
        [("c", "d"), ("e", "d")],
    )


@pytest.mark.parametrize("seed", range(5))
def test_reachability_matches_networkx_on_graphs_with_cycles(seed):
    graphs = [nx.gnm_random_graph(15, 20, seed + shift, directed=True) for shift in (0, 100)]
    ours, theirs = ({(a, b) for a in graph for b in nx.descendants(graph, a)} for graph in graphs)
    scores = compare(*graphs).reachability
    assert (scores.found, scores.reference, scores.shared) == (len(ours), len(theirs), len(ours & theirs))


def test_empty_graphs():
    assert compare([], []).f1 == 1
    assert compare([], [("a", "b")]).f1 == compare([("a", "b")], []).f1 == 0


def test_graphs_on_different_ids_say_so():
    assert "no KC in common" in compare([("a", "b")], [("1", "2")]).summary()


def test_the_command_scores_chosen_statuses_against_a_map_written_in_names(tmp_path, capsys):
    saved_run(run_of(arithmetic()), tmp_path / "run")
    (tmp_path / "map.csv").write_text(
        "prerequisite,dependent\nCounting,Addition\nAddition,Money\n", encoding="utf-8"
    )
    command = ["compare", str(tmp_path / "run"), str(tmp_path / "map.csv")]
    assert main([*command, "--status", "supported", "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert (result["precision"], result["recall"], result["missing"]) == (0.25, 0.5, [["add", "money"]])
    assert main(command) == 0
    assert "directed edges          0.333   1.000  0.500" in capsys.readouterr().out


def test_choosing_by_status_needs_statuses():
    with pytest.raises(KcgraphError, match="has no status"):
        compare([("a", "b")], [], status="supported")
    with pytest.raises(KcgraphError, match="no status 'sure'"):
        compare([], [], status="sure")


def test_paths_of_the_reference_imply_or_reverse_found_edges():
    result = compare([("a", "c"), ("a", "b"), ("d", "b"), ("a", "x")], nx.path_graph("abcd", nx.DiGraph))
    assert (result.implied_share, result.backward_share) == (0.5, 0.25)
    assert "implies 50% of the found edges, and reverses 25%" in result.summary()


def test_graphs_too_large_for_their_paths_are_refused():
    with pytest.raises(KcgraphError, match="10,001 KCs"):
        compare(nx.utils.pairwise(range(10_001)), [])
