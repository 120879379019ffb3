from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from kcgraph.arrays import logit, sigmoid
from kcgraph.data.build import build_log
from kcgraph.errors import KcgraphError
from kcgraph.kt.metrics import auc
from kcgraph.kt.registry import tracer_class
from kcgraph.kt.tracer import FitOptions

torch = pytest.importorskip("torch")
syntax = pytest.importorskip("kcgraph.kt.deep.syntax")

JAVA = "public int f(int a) { if (a > 1 && a < 9) { return 2; } return 0; }"
PYTHON = "def f(a):\n    if 1 < a < 9:\n        return 2\n    return 0\n"


def fit(name, log, **options):
    return tracer_class(name).fit(log, FitOptions(**options))


@pytest.fixture(scope="module")
def dkt(coded_log):
    return fit("dkt", coded_log.of_students(np.arange(40)))


def test_dkt_mastery_is_the_mean_prediction_over_the_items_of_the_kc(dkt, coded_log):
    own = coded_log.of_students(np.array([50]))
    history = [(own.items[i], own.correct[a]) for a, i in enumerate(own.item[:5])]
    kcs = {item: [] for item in dkt.items}
    for item, kc in dkt.catalogue.qmatrix - 1:
        kcs[dkt.items[item]].append(dkt.kcs[kc])
    # One student for each item of the KC, who meets it after the same five answers.
    items = [item for item in kcs if dkt.kcs[0] in kcs[item]]
    rows = [(last, i, "~~".join(kcs[i]), float(c)) for last in items for i, c in [*history, (last, 1)]]
    probe = build_log(pl.DataFrame(rows, ["student", "item", "kc", "correct"], orient="row"))
    assert dkt.steps(own)[5, 0] == pytest.approx(dkt.trace(probe).predicted[5::6].mean(), abs=1e-5)


def test_the_kc_layer_learns_which_kc_an_item_leans_on():
    rng = np.random.default_rng(0)
    skill = rng.random((200, 2)) < 0.5
    kinds = [("a", "a", 0), ("b", "b", 1), ("mostly a", "a~~b", 0), ("mostly b", "a~~b", 1)] * 2
    rows = [
        (f"s{s}", item, kc, float(skill[s, needed] ^ (rng.random() < 0.05)))
        for s in range(len(skill))
        for item, kc, needed in kinds
    ]
    log = build_log(pl.DataFrame(rows, ["student", "item", "kc", "correct"], orient="row"))
    model = fit("kcdkt", log)
    strength = model.network.head.strength(torch.arange(1, 7)).detach().numpy()[:, 0]
    weights = np.zeros((4, 2))
    weights[tuple(model.catalogue.qmatrix.T - 1)] = strength
    weights /= weights.sum(axis=1, keepdims=True)
    assert weights[:2].tolist() == [[1, 0], [0, 1]]
    assert min(weights[2, 0], weights[3, 1]) > 0.6
    trace = model.trace(log)
    shares = weights[log.item[log.tag_answer], log.tag_kc] * logit(trace.before)
    np.testing.assert_allclose(trace.predicted, sigmoid(np.bincount(log.tag_answer, shares)), atol=1e-3)


@pytest.mark.parametrize("name", ["codedkt", "codekcdkt"])
def test_code_models_learn_what_only_the_code_tells(name):
    results = np.random.default_rng(0).random((120, 6)) < 0.5
    code = np.where(np.roll(results, -1, axis=1), JAVA, JAVA.replace("a > 1 && a < 9", "1 < a < 9"))
    frame = {"student": np.arange(120).repeat(6).astype(str), "kc": "a", "correct": results.ravel() * 1.0}
    log = build_log(pl.DataFrame(frame | {"code": code.ravel()}))
    test = log.of_students(np.arange(90, 120))
    assert auc(test.correct, fit(name, log.of_students(np.arange(90))).trace(test).predicted) > 0.9


def test_a_history_longer_than_a_batch_is_read_whole(dkt, coded_log):
    pair = coded_log.of_students(np.arange(2))
    long = pair.take(np.arange(9000) % 16)
    predicted = dkt.trace(long).predicted
    np.testing.assert_allclose(predicted[8192:8208], predicted[8000:8016], atol=1e-4)
    assert np.ptp(predicted[-16:]) > 0


def test_training_reports_epochs_stops_early_and_leaves_torch_as_it_was(coded_log):
    lines, state, threads = [], torch.get_rng_state(), torch.get_num_threads()
    fit("dkt", coded_log.of_students(np.arange(10)), progress=lines.append)
    assert lines[0].startswith("Epoch 1:")
    assert len(lines) < 50
    assert torch.equal(state, torch.get_rng_state())
    assert threads == torch.get_num_threads()


@pytest.mark.parametrize("device", ["toaster", "cuda:99"])
def test_an_unusable_device_is_named(coded_log, device):
    with pytest.raises(KcgraphError, match=device):
        fit("dkt", coded_log, device=device)


def test_a_code_model_asks_for_the_code(coded_log):
    with pytest.raises(KcgraphError, match="'code' column"):
        fit("codedkt", replace(coded_log, code=None))


@pytest.mark.parametrize(("code", "language"), [(JAVA, "java"), (PYTHON, "python")])
def test_the_language_is_recognised_and_broken_code_keeps_most_paths(code, language):
    broken = code.replace("return 0", "return (0")
    assert syntax.detect_language([code, broken]) == language
    whole = set(syntax.syntax_paths(code, language))
    assert len(whole & set(syntax.syntax_paths(broken, language))) > len(whole) / 2


def test_empty_odd_and_deeply_nested_code_is_read(coded_log):
    log = coded_log.of_students(np.arange(3))
    code = np.array([None, "", "\x00é漢", "x = " + "(" * 3000 + "1" + ")" * 3000] * 12, object)
    model = fit("codedkt", replace(log, code=code))
    for submissions in (code, np.full(len(log), "", object)):
        assert np.isfinite(model.trace(replace(log, code=submissions)).predicted).all()


def test_fits_in_two_threads_give_the_same_model(coded_log):
    log = coded_log.of_students(np.arange(6))
    with ThreadPoolExecutor(2) as pool:
        one, other = pool.map(lambda name: fit(name, log).trace(log).predicted, ["dkt", "dkt"])
    assert np.array_equal(one, other)
