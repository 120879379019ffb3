import io
import re
from xml.etree import ElementTree

import networkx as nx
import polars as pl
import pytest

from kcgraph import KcgraphError, export
from kcgraph.cli.main import main
from tests.runs.handmade import HOSTILE, arithmetic, chain_of, run_of, saved_run

SVG = "{http://www.w3.org/2000/svg}"


@pytest.fixture
def run(tmp_path):
    return saved_run(run_of(arithmetic()), tmp_path / "run")


@pytest.fixture
def hostile(tmp_path):
    return saved_run(run_of(chain_of(HOSTILE)), tmp_path / "hostile")


def test_graphml_opens_in_networkx_with_its_attributes(run, hostile, tmp_path):
    graph = nx.read_graphml(export(run.folder, tmp_path / "map.graphml").path)
    assert dict(graph.edges) == dict(run.graph.edges)
    assert graph.nodes["time"]["label"] == "Telling the time"
    assert set(nx.parse_graphml(export(hostile, format="graphml").text)) == set(HOSTILE)


def test_dot_and_mermaid_draw_each_status_differently(run):
    dot, mermaid = (export(run, format=name).text for name in ("dot", "mermaid"))
    assert '"add" -> "money" [style=dashed' in dot
    assert '"subtract" -> "divide" [style=bold' in dot
    assert '"add" [label="Addition"]' in dot
    assert {'kc0["Addition"]', "kc0 -.-> kc3", "kc5 ==> kc2", "kc1 --> kc0"} <= set(
        map(str.strip, mermaid.splitlines())
    )


def test_names_stay_text_in_dot_and_mermaid(hostile):
    assert r'"\"a\", b & c\\" [label="\"a\", b &amp; c\\"]' in export(hostile, format="dot").text
    labels = re.findall(r'\["([^"<>]*)"\]', export(hostile, format="mermaid").text)
    assert {re.sub(r"#(\d+);", lambda code: chr(int(code[1])), label) for label in labels} == set(HOSTILE)


def test_svg_is_well_formed_whatever_the_names():
    names = [*HOSTILE, "bell\x07"]
    drawing = ElementTree.fromstring(export(list(nx.utils.pairwise(names)), format="svg").text)
    titles = {title.text for title in drawing.findall(f"{SVG}g[@class='kc']/{SVG}title")}
    assert titles == {*HOSTILE, "bell "}
    assert len(drawing.findall(f"{SVG}g[@class='edge required']")) == len(names) - 1


def test_the_matrix_has_prerequisites_in_rows_and_no_formula():
    text = export([("=1+1", "prerequisite"), ("=1+1", "b")], format="matrix").text
    assert text == "prerequisite,'=1+1,b,prerequisite\n'=1+1,0,1,1\nb,0,0,0\nprerequisite,0,0,0\n"


def test_the_command_prints_chosen_statuses(run, capsys):
    assert main(["export", str(run.folder), "--format", "matrix", "--status", "supported"]) == 0
    matrix = pl.read_csv(io.StringIO(capsys.readouterr().out))
    assert matrix.drop("prerequisite").to_numpy().sum() == 4
    assert matrix.shape == (7, 8)


def test_an_export_never_replaces_the_run(run):
    before = (run.folder / "edges.csv").read_bytes()
    for source in (run.folder, run.folder / "edges.csv"):
        with pytest.raises(KcgraphError, match="would be lost"):
            export(source, run.folder / "edges.csv")
    assert (run.folder / "edges.csv").read_bytes() == before


def test_an_unknown_format_and_a_cycle_are_refused(run, tmp_path):
    with pytest.raises(KcgraphError, match="Choose --format from graphml"):
        export(run, tmp_path / "map.png")
    with pytest.raises(KcgraphError, match="cycle: 'b' -> 'a' -> 'b'"):
        export([("a", "b"), ("b", "a")], format="svg")


def test_an_edge_list_exports_what_it_holds_and_invents_nothing(tmp_path):
    path = tmp_path / "map.csv"
    path.write_text("prerequisite,dependent,status,confidence\na,b,suggested,0.4\n", encoding="utf-8")
    graph = nx.parse_graphml(export(path, format="graphml").text)
    assert graph.edges["a", "b"] == {"status": "suggested", "confidence": 0.4}
    for row, field in (("b,c,sure,0.9", "status"), ("b,c,supported,NaN", "confidence")):
        path.write_text(
            f"prerequisite,dependent,status,confidence\na,b,suggested,0.4\n{row}\n", encoding="utf-8"
        )
        with pytest.raises(KcgraphError, match=f"row 3: .*{field}"):
            export(path, format="dot")


def test_past_the_limit_on_kcs_only_the_linear_formats_are_written():
    chain = list(nx.utils.pairwise(range(5001)))
    assert export(chain, format="dot").edges == 5000
    with pytest.raises(KcgraphError, match="5,001 KCs, and the limit for matrix is 5,000"):
        export(chain, format="matrix")
