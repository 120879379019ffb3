import numpy as np
import polars as pl
import pytest

import kcgraph
from benchmarks.discovery import adjusted_rand
from kcgraph import KcgraphError
from kcgraph.cli.main import main
from kcgraph.data.read import read_log
from kcgraph.naming import discovery


def course(**settings):
    return kcgraph.simulate(seed=5, **{"kcs": 8, "students": 400, "answers": 100} | settings).log


def agreement(found, log):
    both = found.qmatrix.join(log.select("item", true="kc").unique(), "item")
    return adjusted_rand(both["kc"], both["true"])


def coin_flips(items, students=30):
    log = pl.DataFrame({"student": range(students)}).join(items.select("item"), how="cross")
    return log.with_columns(correct=np.random.default_rng(0).integers(2, size=len(log)))


@pytest.mark.parametrize("order", ["random", "curriculum", "adaptive", "sitting"])
def test_planted_kcs_and_their_number_are_found(order):
    log = course(order=order)
    found = kcgraph.discover(log.drop("kc"))
    assert agreement(found, log) > 0.9
    assert len(found.kcs) == 8
    assert "cannot tell" not in found.summary()


def test_an_exam_is_read_from_a_matrix_or_from_rows_with_no_time():
    log = course(order="sitting")
    assert agreement(kcgraph.discover(log.pivot("item", index="student", values="correct")), log) > 0.9
    assert agreement(kcgraph.discover(log.drop("kc").sort("student", "item")), log) > 0.9


def test_a_handful_of_students_are_not_said_to_sort_many_items():
    found = kcgraph.discover(course(order="sitting", students=10, items_per_kc=30), unordered=True)
    assert set(found.qmatrix["basis"]) == {"guess"}


def test_tags_in_the_log_change_nothing():
    log = course()
    tagged = kcgraph.discover(log.with_columns(pl.col("kc").shuffle(0)))
    assert tagged.qmatrix.equals(kcgraph.discover(log.drop("kc")).qmatrix)


@pytest.mark.parametrize("students", [1, 15, 400])
@pytest.mark.parametrize("order", ["random", "curriculum"])
@pytest.mark.parametrize("kcs", [1, 3, 13, 30])
def test_the_number_of_kcs_can_be_set(kcs, order, students):
    assert (
        kcgraph.discover(course(order=order, students=students, answers=200), kcs=kcs)
        .qmatrix["kc"]
        .n_unique()
        == kcs
    )


def test_a_small_class_is_grouped_by_what_it_practises_together():
    log = course(order="curriculum", students=20)
    found = kcgraph.discover(log.drop("kc"))
    assert agreement(found, log) > 0.9
    assert set(found.qmatrix["basis"]) == {"order"}


def test_stray_items_do_not_use_up_the_number_of_kcs_asked_for():
    rng = np.random.default_rng(0)
    topics = [(s, f"{kc}{item}", kc) for s in range(20) for kc in "abc" for item in rng.integers(5, size=20)]
    strays = [(20 + pair, f"stray{pair}{item}", None) for pair in range(3) for item in "xyxy"]
    log = pl.DataFrame(topics + strays, ["student", "item", "kc"], orient="row")
    log = log.with_columns(correct=rng.integers(2, size=len(log)))
    assert agreement(kcgraph.discover(log.drop("kc"), kcs=3), log.drop_nulls()) == 1


@pytest.mark.parametrize("spread", [0, 1.5])
def test_no_kcs_are_made_up_from_noise_one_ability_or_a_sorted_file(spread):
    rng = np.random.default_rng(1)
    logit = spread * rng.normal(size=(1000, 1)) * rng.uniform(0.5, 1.5, 40) + rng.normal(size=40)
    log = coin_flips(pl.DataFrame({"item": range(40)}), 1000).sort("student", "item")
    found = kcgraph.discover(log.with_columns(correct=(rng.logistic(size=logit.shape) < logit).ravel()))
    assert len(found.kcs) == 1
    assert "cannot tell" in found.summary()


def test_items_beyond_those_compared_in_pairs_join_the_right_kc(monkeypatch):
    monkeypatch.setattr(discovery, "CORE_ITEMS", 40)
    log = course(items_per_kc=8, students=800)
    assert agreement(kcgraph.discover(log.drop("kc")), log) > 0.85


def test_text_groups_and_names_items_where_the_answers_cannot(item_text):
    found = kcgraph.discover(coin_flips(item_text), items=item_text.drop("kc"))
    assert agreement(found, item_text) == 1
    assert found.qmatrix.filter(item="k2-0")["kc"][0] == "Straight line"
    assert set(found.qmatrix["basis"]) == {"text"}


@pytest.mark.parametrize("order", ["random", "curriculum"])
def test_misleading_text_gives_way_to_the_answers(order):
    log = course(order=order)
    items = log.select("item").unique().sort("item")
    items = items.with_columns(
        text=pl.Series(["apples baskets", "trains stations", "coins purses", "cakes ovens"] * 8)
    )
    assert agreement(kcgraph.discover(log.drop("kc"), items=items), log) > 0.9


def test_the_file_is_a_qmatrix_for_the_same_log(tmp_path, capsys):
    log, out = tmp_path / "log.csv", tmp_path / "q.csv"
    course().drop("kc").write_csv(log)
    assert main(["discover", str(log), "--out", str(out)]) == 0
    assert "32 items in 8 KCs" in capsys.readouterr().out
    assert read_log(log, qmatrix=out).kcs == tuple(f"KC{number}" for number in range(1, 9))


@pytest.mark.parametrize("target", ["log.csv", "tagged-by-hand.csv"])
def test_a_file_that_discover_did_not_write_is_kept(item_text, tmp_path, capsys, target):
    coin_flips(item_text).write_csv(tmp_path / "log.csv")
    item_text.select("item", "kc").write_csv(tmp_path / "tagged-by-hand.csv")
    before = (tmp_path / target).read_bytes()
    assert main(["discover", str(tmp_path / "log.csv"), "--out", str(tmp_path / target)]) == 1
    assert target in capsys.readouterr().err
    assert (tmp_path / target).read_bytes() == before


@pytest.mark.parametrize(
    ("items", "options", "message"),
    [
        (1, {}, "only one item"),
        (3, {"kcs": 4}, "from 1 to 3"),
        (3, {"kcs": 0}, "from 1 to 3"),
        (3, {"llm": "openai:any"}, "--items"),
        (3, {"qmatrix": "q.csv"}, "Leave out --qmatrix"),
    ],
)
def test_what_cannot_be_done_is_refused(item_text, items, options, message):
    with pytest.raises(KcgraphError, match=message):
        kcgraph.discover(coin_flips(item_text.head(items)), **options)
