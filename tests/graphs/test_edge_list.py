import json

import networkx as nx
import pandas as pd
import polars as pl
import pytest

from kcgraph import KcgraphError, export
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
        (",a,b,c\na,0,1,0\nb,0,0,1\nd,0,0,0\n", "not both one row and one column: 'd', 'c'"),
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


def written(tmp_path, text, name="map.csv"):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return tmp_path / name


@pytest.mark.parametrize(
    "text",
    [
        "from,to\nA,C\nB,C\nC,D\n",
        "Id,Target,Source,Weight\n0,C,A,3\n1,C,B,3\n2,D,C,3\n",
        "kc_from,kc_to\nA,C\nB,C\nC,D\n",
        "Parent skill,Child skill\nA,C\nB,C\nC,D\n",
        "Pre-requisite ID,Dependant ID\nA,C\nB,C\nC,D\n",
        "prerequisite_skill,skill\nA,C\nB,C\nC,D\n",
        'Skill,Needs\nA,\nB,none\nC,"A, B"\nD,C\n',
        'Skill,Needs\nC,"A, B"\nD,C\n',
        "Our map\n\nTopic,Skill,Depends on\nNumber,A,-\nNumber,C,A; B\nAlgebra,D,C\n",
        'Skill,Prerequisites\nC,"A\nB"\nD,C\n',
        "name,prerequisites\nA,[]\nC,\"['A', 'B']\"\nD,['C']\n",
        "KC,Prerequisite 1,Prerequisite 2\nC,A,B\nD,C,\n",
        "id,skill,requires\n1,A,\n2,C,A|B\n3,D,C\n",
        "id,name,requires\nA,Adding,\nC,Counting,A|B\nD,Dividing,C\n",
        "Skill,Leads to\nA,C\nB,C\nC,D\nD,\n",
        "prerequisite,A,B,C,D\nA,0,0,1,0\nB,0,0,1,0\nC,0,0,0,1\nD,0,0,0,0\n",
        ",d,c,b,a\nA,,x,,-\nB,,X,-,\n\nC,x,-,,\nD,-,,,\n",
        "dependent;A;B;C;D\nA;1;0;0;0\nB;0;1;0;0\nC;1,0;1,0;1;0\nD;0;0;1;1\n",
        "A,B,C,D\n0,0,1,0\n0,0,1,0\n0,0,0,1\n0,0,0,0\n",
    ],
)
def test_the_usual_layouts_give_the_same_edges(tmp_path, text):
    edges = read_edges(written(tmp_path, text))
    assert sorted(edges.pairs) == [("A", "C"), ("B", "C"), ("C", "D")]
    assert {edge.confidence for edge in edges.edges} == {None}


def test_needs_may_be_given_by_id_beside_the_names(tmp_path):
    edges = read_edges(written(tmp_path, "id,skill,needs\n1,Adding,\n2,Doubling,1\n"))
    assert (edges.pairs, edges.names) == ([("1", "2")], {"1": "Adding", "2": "Doubling"})


def test_a_name_with_a_comma_stays_whole(tmp_path):
    path = written(tmp_path, 'Skill,Needs\n"Mean, mode",\nBox plots,"Mean, mode, Range"\n')
    assert read_edges(path).pairs == [("Mean, mode", "Box plots"), ("Range", "Box plots")]
    path = written(tmp_path, 'Skill,Needs\nBox plots,"Mean, mode"\n')
    assert read_edges(path, known=["Mean, mode"]).pairs == [("Mean, mode", "Box plots")]
    assert read_edges([("a, b", "c"), ("a", "c"), ("[x]", "c")]).kcs == ["[x]", "a", "a, b", "c"]


def test_our_own_matrix_reads_back_whatever_the_names(tmp_path):
    pairs = list(nx.utils.pairwise([*HOSTILE, "prerequisite", "dependent"]))
    assert set(read_edges(export(pairs, tmp_path / "map.csv").path).pairs) == set(pairs)


def test_a_matrix_keeps_its_weights_and_its_lone_kcs(tmp_path):
    edges = read_edges(written(tmp_path, ",a,b,c\na,0,0.4,0\nb,0,0,0\nc,0,0,0\n"))
    assert [(edge.dependent, edge.confidence) for edge in edges.edges] == [("b", 0.4)]
    assert edges.kcs == ["a", "b", "c"]


def test_a_case_package_gives_what_precedes_what(tmp_path):
    def link(kind, origin, destination):
        ends = {"originNodeURI": {"identifier": origin}, "destinationNodeURI": {"identifier": destination}}
        return {"associationType": kind, **ends}

    items = [
        {"identifier": "u1", "humanCodingScheme": "3.NF.1", "fullStatement": "Unit fractions"},
        {"identifier": "u2", "fullStatement": "Equivalent fractions"},
    ]
    package = {"CFItems": items, "CFAssociations": [link("isChildOf", "u2", "u1")]}
    with pytest.raises(KcgraphError, match="no association of the type 'precedes'"):
        read_edges(written(tmp_path, json.dumps(package), "case.json"))
    package["CFAssociations"].append(link("precedes", "u1", "u2"))
    edges = read_edges(written(tmp_path, json.dumps(package), "case.json"))
    assert edges.pairs == [("3.NF.1", "u2")]
    assert edges.names == {"3.NF.1": "Unit fractions", "u2": "Equivalent fractions"}
    with pytest.raises(KcgraphError, match="not a 1EdTech CASE package"):
        read_edges(written(tmp_path, "[1]", "other.json"))


@pytest.mark.parametrize(
    ("header", "cells", "expected"),
    [
        ("Confidence (0-1)", ["0.8", "", "1"], [0.8, None, 1]),
        ("confidence", ["80%", "5 %", "0.5"], [0.8, 0.05, 0.5]),
        ("confidence", ["80", "1", "100"], [0.8, 0.01, 1]),
        ("Confidence (%)", ["8", "1", "0"], [0.08, 0.01, 0]),
    ],
)
def test_a_confidence_is_a_share_or_a_percentage(tmp_path, header, cells, expected):
    rows = "".join(f"a,b{row},{cell}\n" for row, cell in enumerate(cells))
    edges = read_edges(written(tmp_path, f"from,to,{header}\n{rows}")).edges
    assert [edge.confidence for edge in edges] == pytest.approx(expected)


@pytest.mark.parametrize("cells", [("0.5", "80"), ("1", "5"), ("1", "high"), ("1", "-0.1"), ("1", "NaN")])
def test_a_confidence_on_no_clear_scale_is_refused(tmp_path, cells):
    with pytest.raises(KcgraphError, match=f"row 3: the confidence is '{cells[1]}'"):
        read_edges(written(tmp_path, "from,to,confidence\na,b,{}\nb,c,{}\n".format(*cells)))


def test_a_guess_stays_a_guess_and_a_row_added_by_hand_is_firm(tmp_path):
    text = "prerequisite,dependent,status,confidence\na,b,suggested,0.2\nb,c,,0.3\nc,d,,\n"
    (firm,) = read_edges(written(tmp_path, text)).as_graph().likely.edges
    assert (firm.prerequisite, firm.status) == ("c", "required")


def test_verdicts_are_applied_for_every_reader(tmp_path):
    text = "prerequisite,dependent,Your verdict\nb,c,\na,b,Accept\nb,c,rejected\nd,c,reverse\nd,e,\n"
    assert read_edges(written(tmp_path, text)).pairs == [("a", "b"), ("c", "d"), ("d", "e")]
    with pytest.raises(KcgraphError, match="row 7: 'maybe' is not a verdict"):
        read_edges(written(tmp_path, text + "e,f,maybe\n"))
    with pytest.raises(KcgraphError, match="opposite verdict on 'a' -> 'b'"):
        read_edges(written(tmp_path, text + "a,b,reject\n"))


def test_the_findings_of_an_audit_are_not_verdicts(tmp_path):
    text = "prerequisite,dependent,verdict,reason\na,b,reversed,why\nb,c,cannot tell,why\n"
    assert read_edges(written(tmp_path, text)).pairs == [("a", "b"), ("b", "c")]


@pytest.mark.parametrize(
    "text",
    [
        "source,target,weight\nA,B,1\nB,C,2\nA,C,0\n",
        "source,target,prerequisite\nA,B,yes\nB,C,yes\nC,A,no\n",
        "source,relation,target\nB,requires,A\nB,precedes,C\nA,is related to,C\n",
        "Skill / Needs,A,B,C\nA,0,0,0\nB,1,0,0\nC,0,1,0\n",
        "Skill,Prior knowledge\nB,A\nC,B\n",
    ],
)
def test_a_map_may_say_what_its_pairs_mean(tmp_path, text):
    (tmp_path / "map.csv").write_text(text, encoding="utf-8")
    assert read_edges(tmp_path / "map.csv").pairs == [("A", "B"), ("B", "C")]
