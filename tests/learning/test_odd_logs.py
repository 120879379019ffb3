"""Whatever the shape of a log, the graph is acyclic, direct and within the user's constraints."""

import networkx as nx
import numpy as np
import polars as pl
import pytest

import kcgraph


def odd_log(rng):
    """Rare KCs, lopsided students, shared items, partial credit, and KCs that all get right or wrong."""
    kcs, students, items = rng.integers(2, 25), rng.integers(12, 120), rng.integers(3, 60)
    student = np.repeat(np.arange(students), 2 + rng.geometric(1 / rng.choice([2, 10, 40]), students))
    item = rng.choice(items, len(student), p=rng.dirichlet(np.full(items, rng.choice([0.3, 5]))))
    item[:2] = 0, 1
    tags = [
        "~~".join(f"k{k}" for k in {i % kcs, *rng.integers(kcs, size=rng.poisson(0.4))}) for i in range(items)
    ]
    parts = rng.choice([1, 1, 5])
    correct = rng.binomial(parts, rng.beta(0.4, 0.4, items)[item]) / parts
    correct[:2] = 0, 1
    return pl.DataFrame(
        {"student": student, "item": item, "kc": np.array(tags)[item], "correct": correct}
    ).with_columns(time=pl.int_range(pl.len()))


@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("unordered", [False, True])
def test_any_log_gives_a_sound_graph(seed, unordered, tmp_path):
    required = [("k0", "k1")] * (seed % 2)
    log = odd_log(np.random.default_rng(seed))
    run = kcgraph.learn(log, tmp_path, require=required, forbid=[("k1", "k0")], unordered=unordered)
    assert set(run.graph.edges) == set(nx.transitive_reduction(run.graph).edges) >= set(required)
    assert ("k1", "k0") not in run.graph.edges
    assert len(run.edges.filter(status="supported")) <= 1
    assert run.edges["confidence"].is_between(0, 1).all()
    assert run.mastery["mastery"].is_between(0, 1).all()
