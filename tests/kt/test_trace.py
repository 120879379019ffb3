import json

import numpy as np
import polars as pl
import pytest

import kcgraph
from kcgraph.cli.main import main
from kcgraph.errors import KcgraphError
from kcgraph.kt.bkt import BKT


def course(seed):
    return kcgraph.simulate(seed=seed, kcs=4, students=40, answers=15, multi_kc=0.4).log


@pytest.fixture(scope="module")
def answers():
    return course(0)


@pytest.fixture
def fitted_on(monkeypatch):
    """The students of every log that BKT is fitted on."""
    seen, fit = [], BKT.fit
    monkeypatch.setattr(BKT, "fit", lambda log, options: seen.append(set(log.students)) or fit(log, options))
    return seen


def test_predictions_follow_the_test_file_and_a_saved_model_repeats_them(
    answers, tmp_path, capsys, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    is_test = pl.col("student").is_in(answers["student"].unique().sort()[:10].to_list())
    test = answers.filter(is_test).sample(fraction=1, shuffle=True, seed=0)
    test.write_csv("test.csv")
    answers.filter(~is_test).write_csv("train.csv")
    assert main(["trace", "train.csv", "--test", "test.csv", "--out", "model"]) == 0
    assert capsys.readouterr().out.startswith("AUC 0.")
    written = pl.read_csv("model/predictions.csv", schema_overrides=test["student", "item"].schema)
    assert written.columns == ["student", "item", "correct", "predicted"]
    assert written.drop("predicted").equals(test["student", "item", "correct"])
    assert main(["trace", "test.csv", "--load", "model", "--out", "again", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["students"] == 10
    assert (tmp_path / "again/predictions.csv").read_bytes() == (
        tmp_path / "model/predictions.csv"
    ).read_bytes()


def test_with_no_test_log_a_fifth_of_the_students_are_held_out(answers, fitted_on):
    result = kcgraph.trace(answers, model="bkt")
    scored = set(result.predictions["student"])
    assert len(scored) == 8
    assert fitted_on == [set(answers["student"]) - scored]
    assert result.mastery["student"].n_unique() == 40


@pytest.mark.parametrize("how", ["folds", "the training log as test"])
def test_no_student_is_scored_by_a_model_that_saw_them(answers, fitted_on, how):
    result = kcgraph.trace(answers, model="bkt", **{"folds": 5} if how == "folds" else {"test": answers})
    everyone, *folds = fitted_on
    assert sorted(student for fold in folds for student in everyone - fold) == sorted(everyone)
    assert len(result.predictions) == len(answers)


def test_another_class_with_the_same_ids_is_an_ordinary_test_log(answers, fitted_on):
    assert set(course(1)["student"]) & set(answers["student"])
    kcgraph.trace(answers, course(1), model="bkt")
    assert len(fitted_on) == 1


def test_a_loaded_model_reports_unseen_items_and_kcs(answers, tmp_path, fitted_on):
    kcgraph.trace(answers, model="bkt", out=tmp_path)
    extra = answers.head(1).with_columns(
        item=pl.lit("new item"), kc=pl.lit("new KC"), time=pl.lit(999, pl.Int64)
    )
    result = kcgraph.trace(pl.concat([answers, extra]), load=tmp_path)
    assert (result.metrics.unseen_items, result.metrics.unseen_kcs) == (["new item"], ["new KC"])
    assert "1 unseen KC" in result.summary()
    assert len(fitted_on) == 1


def test_kc_labels_are_scored_by_cross_validation_and_never_reach_the_model(answers):
    labels = answers.unique(["student", "item"], maintain_order=True).select(
        "student", "item", pl.col("kc").str.split("~~").list.first(), demonstrated="correct"
    )
    result = kcgraph.trace(answers, model="bkt", kc_labels=labels, first_attempts=True, drop_cheating=True)
    assert result.metrics.answers == len(labels)
    assert result.kc_scores.filter(measure="KC", signal="after")["low"][0] > 0.7
    assert "adjusted KC" in result.summary()
    plain = kcgraph.trace(answers, model="bkt", folds=5, first_attempts=True)
    assert plain.predictions.equals(result.predictions)
    assert plain.blame.equals(result.blame)


def test_a_second_run_leaves_no_table_of_the_first(answers, tmp_path):
    kcgraph.trace(answers, model="bkt", out=tmp_path, student=answers["student"][0])
    assert len(pl.read_csv(tmp_path / "steps.csv")) == 16 * 4
    kcgraph.trace(answers, model="bkt", out=tmp_path)
    assert not (tmp_path / "steps.csv").exists()


def test_a_file_that_trace_did_not_write_is_not_written_over(answers, tmp_path):
    (tmp_path / "mastery.csv").write_text("of another command")
    with pytest.raises(KcgraphError, match=r"mastery\.csv"):
        kcgraph.trace(answers, out=tmp_path)


def test_students_who_are_always_right_get_predictions_and_no_auc(answers, tmp_path):
    kcgraph.trace(answers, model="bkt", out=tmp_path)
    result = kcgraph.trace(answers.with_columns(correct=1), load=tmp_path)
    assert result.summary().startswith("No AUC")
    assert np.isfinite(result.metrics.log_loss)


@pytest.mark.parametrize(
    ("choices", "message"),
    [
        ({"load": "model", "model": "bkt"}, "leave out"),
        ({"folds": 1}, "at least 2"),
        ({"seed": -1}, "--seed"),
        ({"student": "nobody"}, "no student 'nobody'"),
    ],
)
def test_choices_that_cannot_work_are_refused(answers, choices, message):
    with pytest.raises(KcgraphError, match=message):
        kcgraph.trace(answers, **choices)


def test_too_few_students_are_refused(answers):
    with pytest.raises(KcgraphError, match="at least 5 students"):
        kcgraph.trace(answers.head(30))


def test_a_log_with_no_kc_tags_is_traced_by_item(answers):
    result = kcgraph.trace(answers.drop("kc"), model="bkt")
    assert set(result.mastery["kc"]) == set(answers["item"])
    assert "each item stands as its own" in result.summary()


def test_an_input_is_not_written_over(answers, tmp_path):
    answers.write_csv(tmp_path / "steps.csv")
    with pytest.raises(KcgraphError, match="is an input"):
        kcgraph.trace([tmp_path / "steps.csv"], out=tmp_path)


def test_a_failed_write_leaves_the_earlier_results_whole(answers, tmp_path, monkeypatch):
    def fail(*_):
        raise OSError(28, "disk full")

    kcgraph.trace(answers, model="bkt", out=tmp_path)
    earlier = {path: path.read_bytes() for path in tmp_path.glob("[!.]*")}
    monkeypatch.setattr("kcgraph.api.trace.write_csv", fail)
    with pytest.raises(KcgraphError, match="disk full"):
        kcgraph.trace(answers, model="bkt", out=tmp_path, seed=1)
    assert {path: path.read_bytes() for path in tmp_path.glob("[!.]*")} == earlier
