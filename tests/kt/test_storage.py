import json
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import kcgraph
from kcgraph.errors import KcgraphError
from kcgraph.kt.registry import tracer_class
from kcgraph.kt.storage import load_tracer

STORED = Path(__file__).parent / "stored"


@pytest.mark.parametrize("name", ["bkt", "history", "kcdkt", "mastery", "sitting"])
def test_a_model_stored_in_format_1_predicts_as_it_did(name):
    if name == "kcdkt":
        pytest.importorskip("torch")
    predicted = kcgraph.trace(STORED / "log.csv", load=STORED / name).predictions["predicted"]
    np.testing.assert_allclose(predicted, pl.read_csv(STORED / "predicted.csv")[name], atol=1e-4)


@pytest.mark.parametrize(
    ("file", "content", "message"),
    [
        ("model.json", json.dumps({"format_version": 2}), "format version 2.*Update kcgraph"),
        ("model.json", "{", "model.json is damaged"),
        ("model.json", "[]", "model.json is damaged"),
        ("model.safetensors", "cut short", "model.safetensors is damaged"),
    ],
)
def test_a_newer_or_damaged_model_is_refused(tmp_path, file, content, message):
    shutil.copytree(STORED / "bkt", tmp_path, dirs_exist_ok=True)
    (tmp_path / file).write_text(content, encoding="utf-8")
    with pytest.raises(KcgraphError, match=message):
        load_tracer(tmp_path)


def test_a_folder_with_no_model_says_so(tmp_path):
    with pytest.raises(KcgraphError, match="holds no saved model"):
        load_tracer(tmp_path)


def test_an_unknown_tracer_gets_the_list_of_names():
    with pytest.raises(KcgraphError, match="history, proficiency"):
        tracer_class("dtk")


def test_names_need_no_numpy_and_a_deep_model_without_torch_gives_the_install_line():
    script = (
        "import sys; from kcgraph.kt.registry import tracer_class; assert 'numpy' not in sys.modules; "
        "sys.modules['torch'] = None; tracer_class('dkt')"
    )
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert 'pip install ".[deep]"' in error
