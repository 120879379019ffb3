"""``kcgraph experiment``"""

import json
import re
import shutil
from dataclasses import replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from scipy import stats

import kcgraph
from kcgraph import KcgraphError, experiment
from kcgraph.cli.main import main
from kcgraph.experiments.problems import BlackBox
from kcgraph.graphs.edge_list import read_edges

SIX = ["full", "published", "no-game", "no-positive", "no-negative", "fixed"]
FLAGS = ["experiment", "--truth", "truth.csv", "--population", "10", "--generations", "4", "--jobs", "1"]
study = partial(experiment, truth="truth.csv", seeds=1, population=10, generations=4, jobs=1)


def files(folder):
    return {path.relative_to(folder): path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def factors(result, variant):
    """The values that AP, PF and NF took after the first generation."""
    rows = result.history.filter(pl.col("generation") > 0, variant=variant)
    return [set(rows[name]) for name in ("ap", "pf", "nf")]


@pytest.fixture(scope="module")
def course(tmp_path_factory):
    folder = tmp_path_factory.mktemp("course")
    kcgraph.simulate(folder, kcs=12, students=100, answers=100)
    return {"truth": folder / "truth.csv", "log": folder / "log.csv"}


def test_the_command_runs_backends_by_variants_by_seeds(capsys):
    assert main([*FLAGS, "--llm", "mock", "--llm", "mock:truth.csv", "--seeds", "2", "--out", "out"]) == 0
    results, (shown, progress) = pl.read_csv("out/results.csv"), capsys.readouterr()
    assert results.columns[:4] == ["backend", "variant", "seed", "loss"]
    assert sorted(results.select("backend", "variant", "seed").rows()) == sorted(
        (backend, variant, seed)
        for backend in ("mock", "mock:truth.csv")
        for variant in SIX
        for seed in (0, 1)
    )
    assert results["reads_truth"].all()
    assert "read the true graph" in shown
    assert Path("out/summary.md").read_text(encoding="utf-8") in shown
    assert "Run 24 of 24" in progress
    assert len(list(Path("out").glob("runs/*/*/transcript.jsonl"))) == 24
    assert len(ElementTree.parse("out/convergence.svg").findall(".//{*}polyline")) == 12
    f1 = kcgraph.compare("out/runs/mock/published-1", "truth.csv").f1
    assert results.filter(backend="mock", variant="published", seed=1)["loss"].item() == pytest.approx(
        1 - f1, abs=1e-6
    )


def test_intervals_are_students_and_changes_are_paired_by_seed():
    result = study(seeds=4, variants=["full", "fixed"])
    full, fixed = (result.results.filter(variant=name)["loss"].to_numpy() for name in ("full", "fixed"))
    row = result.means.row(1, named=True)
    for name, test in (("loss", stats.ttest_1samp(fixed, 0)), ("change", stats.ttest_rel(fixed, full))):
        assert (row[f"{name}_low"], row[f"{name}_high"]) == pytest.approx(
            test.confidence_interval(), abs=1e-5
        )


def test_each_variant_switches_off_what_it_names(steady):
    result = study(llm=steady(77), ap=0.3, pf=0.2, nf=0.1)
    assert factors(result, "full") == factors(result, "published") == [{0.77}] * 3
    assert factors(result, "no-game") == [{0.3}, {0.77}, {0.77}]
    assert factors(result, "no-positive") == [{0.77}, {0.2}, {0.77}]
    assert factors(result, "no-negative") == [{0.77}, {0.77}, {0.1}]
    assert factors(result, "fixed") == [{0.3}, {0.2}, {0.1}]
    assert result.results["loss"][0] != result.results["loss"][1]


def test_the_search_follows_the_factors_that_the_agents_set(steady):
    result = study(llm=[steady(0, "idle"), steady(100, "keen")], variants="no-game", seeds=3, generations=25)
    idle, keen = result.means["loss"]
    assert keen < idle - 0.03


def test_the_search_follows_the_edges_that_a_model_names():
    by_rule, knowing = study(llm=["mock", "mock:truth.csv"], variants="full", seeds=3).means["loss"]
    assert knowing < by_rule - 0.1


def test_a_model_on_a_server_is_called_counted_and_replayed(server, capsys):
    Path("prompts").mkdir()
    Path("prompts/game.txt").write_text("My own words.")
    common = [*FLAGS, "--seeds", "1", "--prompts", "prompts"]
    model = ["--llm", "local:tiny", "--base-url", server.url, "--temperature", "0.3", "--out", "paid"]
    assert main([*common, *model, "--dry-run"]) == 0
    expected = int(re.search(r"about (\d+)", capsys.readouterr().out)[1])
    assert not Path("paid").exists()
    server.bodies.clear()
    assert main([*common, *model, "--llm", "mock"]) == 0
    assert f"local:tiny will take about {expected} calls" in capsys.readouterr().err
    paid = pl.read_csv("paid/results.csv").filter(backend="local:tiny")
    asked = [body for body in server.bodies if "response_format" in body]
    assert paid["calls"].sum() == len(asked) == pytest.approx(expected, rel=0.25)
    assert paid["input_tokens"].to_list() == (100 * paid["calls"]).to_list()
    assert paid["fallbacks"].sum() == 0
    assert {body["temperature"] for body in asked} == {0.3}
    assert sum("My own words." in body["messages"][0]["content"] for body in asked) == 16

    server.bodies.clear()
    assert main([*common, "--llm", "replay:paid/runs/local-tiny", "--out", "all"]) == 0
    assert pl.read_csv("all/results.csv").drop("backend").equals(paid.drop("backend"))
    shutil.copy("paid/runs/local-tiny/no-game-0/transcript.jsonl", "kept.jsonl")
    assert main([*common, "--llm", "replay:kept.jsonl", "--out", "one"]) == 0
    assert (
        pl.read_csv("one/results.csv").drop("backend").equals(paid.filter(variant="no-game").drop("backend"))
    )
    assert server.bodies == []
    with pytest.raises(KcgraphError, match="matches no run"):
        study(llm="replay:kept.jsonl", population=12)
    with pytest.raises(KcgraphError, match="several backends"):
        study(llm="replay:paid")


def test_an_interrupted_study_pays_for_nothing_twice_and_ends_the_same(steady):
    whole, broken, resumed = steady(77), steady(77, lasts=17), steady(77)
    study(out="whole", llm=whole)
    with pytest.raises(KcgraphError, match="no credit"):
        study(out="parts", llm=broken)
    study(out="parts", llm=resumed)
    assert len(broken.requests) + len(resumed.requests) == len(whole.requests)
    assert files("parts") == files("whole")


def test_more_seeds_add_to_a_study():
    study(out="out", variants="full")
    lines = []
    result = study(out="out", variants="full", seeds=3, progress=lines.append)
    assert lines[0] == "3 runs, of which 2 to make"
    assert result.results.equals(study(variants="full", seeds=3).results)


def constant(value):
    return lambda turn: replace(turn.controls, ap=value)


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("population", {"population": 12}),
        ("pf", {"pf": 0.9}),
        ("temperature", {"temperature": 1}),
        ("truth", {"truth": [("k1", "k0")]}),
        ("agents", {"agents": {"game": constant(0.2)}}),
        ("agents", {"agents": {"game": attrgetter("controls")}}),
        ("agents", {"agents": None}),
    ],
)
def test_other_settings_are_not_mixed_with_earlier_results(name, changed):
    same = partial(study, out="out", variants="full", agents={"game": constant(0.7)})
    assert factors(same(), "full")[0] == {0.7}
    before = files("out")
    same(agents={"game": constant(0.7)})
    with pytest.raises(KcgraphError, match=rf"other settings \({name}\)"):
        same(**changed)
    assert files("out") == before


def test_a_changed_map_is_another_model():
    shutil.copy("truth.csv", "map.csv")
    study(out="out", llm="mock:map.csv", variants="full")
    Path("map.csv").write_text("prerequisite,dependent\nk1,k0\n")
    with pytest.raises(KcgraphError, match=r"other settings \(llm\)"):
        study(out="out", llm="mock:map.csv", variants="full")


def test_a_users_file_is_not_replaced_and_no_call_is_made(steady):
    Path("out").mkdir()
    Path("out/results.csv").write_text("mine")
    with pytest.raises(KcgraphError, match="would be lost"):
        study(out="out", llm=steady(77, lasts=0))
    assert files("out") == {Path("results.csv"): b"mine"}


def test_processes_give_the_same_files_as_one(server):
    small = partial(study, llm=["mock:truth.csv", "local:tiny"], base_url=server.url, variants="full")
    small(out="one")
    small(out="two", jobs=2)
    assert files("one") == files("two")


def test_a_cluster_gives_the_same_files():
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 1, "processes": False, "dashboard_address": None, "host": "127.0.0.1"}
    with distributed.LocalCluster(protocol="tcp", **settings) as cluster:
        study(out="there", cluster=cluster.scheduler_address)
    study(out="here")
    assert files("there") == files("here")


def test_with_a_log_the_truth_only_scores(course):
    full = partial(study, variants="full", generations=None, population=None, **course)
    loss = full(out="right").results["loss"].item()
    backward = [pair[::-1] for pair in read_edges(course["truth"]).pairs]
    result = full(out="wrong", truth=backward)
    assert not result.results["reads_truth"].any()
    assert result.results["loss"].item() > loss
    assert len({Path(out, "runs/mock/full-0/edges.csv").read_text() for out in ("right", "wrong")}) == 1
    assert loss == pytest.approx(
        1 - kcgraph.compare(kcgraph.learn(course["log"]), course["truth"]).f1, abs=1e-6
    )


def test_with_a_log_the_agents_verdicts_improve_the_map_and_replay_in_learn(course):
    result = study(
        out="out", llm=f"mock:{course['truth']}", variants=["full", "fixed"], generations=20, **course
    )
    full, fixed = result.results["loss"]
    assert full < 0.6 * fixed
    (transcript,) = Path("out").glob("runs/*/full-0/transcript.jsonl")
    replayed = kcgraph.learn(course["log"], llm=f"replay:{transcript}", population=10)
    assert kcgraph.compare(replayed, transcript.parent).f1 == 1


def test_seeds_go_round_the_matrices_of_a_numpy_file():
    np.save("graphs.npy", [np.eye(4, k=1), np.eye(4, k=-2)])
    result = study(truth="graphs.npy", out="out", seeds=3, variants="full", generations=None, population=None)
    assert result.results["graph", "edges", "loss"].rows() == [(0, 3, 0), (1, 2, 0), (0, 3, 0)]
    assert read_edges("out/runs/mock/full-1").pairs == [("2", "0"), ("3", "1")]
    assert json.loads(Path("out/runs/mock/full-1/result.json").read_text())["settings"]["generations"] == 99


def test_a_model_only_steers_where_kcs_have_no_names(steady):
    np.save("graph.npy", np.eye(12, k=1))
    result = study(truth="graph.npy", llm=steady(77))
    assert result.results["calls"].to_list() == [12, 12, 8, 8, 8, 0]
    assert result.expected_calls == {"steady": 48}


def test_a_run_that_is_out_of_calls_says_so(steady):
    result = study(llm=steady(77), variants="full", max_calls=5)
    assert result.results["calls", "out_of_calls"].row(0) == (5, True)
    assert "The rules took over in 1 run" in result.summary()


def test_kc_numbers_give_no_direction_away_unless_directions_are_given():
    truth = read_edges(np.argwhere(np.tril(np.ones((30, 30)), -1)).tolist())
    box, given = BlackBox.of(truth, 0), BlackBox.of(truth, 0, directions_given=True)
    assert box.loss(np.repeat([[1], [-1]], box.space.pairs, axis=1)) == pytest.approx(0.5, abs=0.2)
    assert given.loss(given.space.vectors(np.ones((1, 435), bool))) == 0


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"seeds": 0, "jobs": 0}, "--seeds must be .*; --jobs must be"),
        ({"variants": "best"}, "--variant must be one of full, "),
        ({"llm": ["mock", "mock"]}, "same backend twice"),
        ({"llm": ["mock", "gpt"]}, "--llm must be"),
        ({"llm": "replay:none.jsonl"}, "no transcript"),
        ({"base_url": "http://127.0.0.1:1/v1"}, "only with --llm local"),
        ({"unordered": True}, "need --log"),
        ({"truth": []}, "no edge"),
        ({"truth": [("a", "a")]}, "its own prerequisite"),
        ({"truth": [("a", "b"), ("b", "a")], "directions_given": True}, "cycle"),
        ({"truth": [(kc, kc + 1) for kc in range(500)]}, "at most 500"),
        ({"truth": "missing.npy"}, "cannot be read"),
        ({"truth": "weights.npy"}, "must hold 0 and 1"),
    ],
)
def test_bad_input_is_refused_and_leaves_nothing(settings, cause):
    np.save("weights.npy", np.full((3, 3), 0.5))
    with pytest.raises(KcgraphError, match=cause):
        study(out="out", **settings)
    assert not Path("out").exists()
