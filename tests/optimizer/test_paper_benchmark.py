"""The race against the paper's baselines counts fairly."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.paper.baselines import run_baseline
from kcgraph.experiments.problems import BlackBox
from kcgraph.graphs.edge_list import read_edges

TRUTH = read_edges(np.argwhere(np.tril(np.random.default_rng(0).random((8, 8)) < 0.5, -1)).tolist())


@pytest.mark.parametrize("name", ["MSEA", "GEO", "EESHHO"])
def test_a_baseline_spends_exactly_its_budget_and_improves(name):
    box, scored = BlackBox.of(TRUTH, seed=0), []
    counted = replace(box, loss=lambda vectors: scored.extend(box.loss(vectors)) or box.loss(vectors))
    assert run_baseline(name, counted, 620, seed=0) == min(scored) < min(scored[:50])
    assert len(scored) == 620
