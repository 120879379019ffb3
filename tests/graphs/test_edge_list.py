import networkx as nx
import pandas as pd
import polars as pl
import pytest

from kcgraph import KcgraphError
from kcgraph.graphs.edge_list import read_edges
from tests.runs.handmade import HOSTILE, chain_of, run_of, saved_run

PAIRS = [("007", "7"), ("7", "NA")]


def test_every_kind_of_source_gives_the_same_pairs(tmp_path):
    run = saved_run(run_of(chain_of(["007", "7", "NA"])), tmp_path)
    columns = {"prerequisite": ["007", "7"], "dependent": ["7", "NA"]}
    sources = [run, tmp_path, str(tmp_path / "edges.csv"), run.graph, nx.DiGraph(PAIRS), PAIRS, iter(PAIRS)]
    for source in [*sources, pl.DataFrame(columns), pd.DataFrame(columns)]:
        assert read_edges(source).pairs == PAIRS


def test_names_that_a_spreadsheet_would_run_are_guarded_and_come_back_unchanged(tmp_path):
    run = saved_run(run_of(chain_of(HOSTILE)), tmp_path)
    cells = pl.read_csv(tmp_path / "edges.csv", infer_schema=False).unpivot()["value"].drop_nulls()
    assert not cells.str.contains("^[=+@]").any()
    assert read_edges(tmp_path).pairs == read_edges(run).pairs == list(nx.utils.pairwise(HOSTILE))


def test_a_file_as_a_spreadsheet_saves_it(tmp_path):
    text = "My map\r\n\r\nDependent;Prerequisite;Status;Confidence\r\nb ;a;Suggested;0,5\r\n;;;\r\nb;a;;\r\n"
    (tmp_path / "map.csv").write_bytes(text.encode("utf-8-sig"))
    (edge,) = read_edges(tmp_path / "map.csv").edges
    assert (edge.prerequisite, edge.dependent, edge.status, edge.confidence) == ("a", "b", "suggested", 0.5)


def test_a_list_may_be_empty(tmp_path):
    (tmp_path / "map.csv").write_text("prerequisite,dependent\n", encoding="utf-8")
    for source in (tmp_path / "map.csv", [], nx.DiGraph()):
        assert read_edges(source).pairs == []


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("prerequisite,dependent\na,b\nc,\n", "row 3: the dependent is blank"),
        ("a,b\nb,c\n", "no column 'prerequisite'"),
        ("", "is empty"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, text, message):
    (tmp_path / "map.csv").write_text(text, encoding="utf-8")
    with pytest.raises(KcgraphError, match=message):
        read_edges(tmp_path / "map.csv")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (nx.Graph(PAIRS), "undirected"),
        (("ab", "cd"), "'ab' is not one"),
        ([("a", "b", "c")], "is not one"),
        (3, "not int"),
    ],
)
def test_what_is_no_edge_list_is_refused(source, message):
    with pytest.raises(KcgraphError, match=message):
        read_edges(source)
