"""Runs made by hand, so that tests of the outputs do not depend on what ``learn`` finds."""

from dataclasses import replace
from functools import cache

import numpy as np
import polars as pl

from kcgraph.evidence.held_out import HeldOut
from kcgraph.graphs.graph import KC, Edge, KCGraph
from kcgraph.kt.bkt import BKT
from kcgraph.kt.tracer import FitOptions
from kcgraph.report.overview import Overview
from kcgraph.run import Run
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec

HOSTILE = [
    "</script><script>window.hacked=1</script>",
    "=1+1",
    "'=x",
    '"a", b & c\\',
    "007",
    "$x {y}",
    "分数 é",
]


def random_dag(size, density, seed):
    rng = np.random.default_rng(seed)
    label = rng.permutation(size).tolist()
    return [(label[a], label[b]) for b in range(size) for a in range(b) if rng.random() < density]


def supported(prerequisite, dependent, confidence=0.98, **fields):
    effect = {"rate_with": 0.8, "rate_without": 0.4, "students": 40}
    return Edge(prerequisite, dependent, "supported", confidence, "answers", **effect | fields)


def guess(prerequisite, dependent, confidence=0.3, **fields):
    return Edge(prerequisite, dependent, "suggested", confidence, "pathways", **{"students": 40} | fields)


def graph_of(edges, others=()):
    ids = sorted({*others, *(kc for edge in edges for kc in (edge.prerequisite, edge.dependent))})
    return KCGraph(tuple(KC(kc, kc, 40, 400) for kc in ids), tuple(edges))


def chain_of(ids):
    return graph_of([supported(ids[place], ids[place + 1]) for place in range(len(ids) - 1)])


def arithmetic():
    """count -> add -> multiply -> divide, add -> subtract -> divide, add -> money; time is thin."""
    names = {
        "count": "Counting",
        "add": "Addition",
        "subtract": "Subtraction",
        "multiply": "Multiplication",
        "divide": "Division",
        "money": "Money",
    }
    edges = (
        supported(
            "add",
            "multiply",
            0.99,
            recurrence=0.75,
            model_opinion=0.8,
            model_reason="It is repeated addition.",
        ),
        Edge("add", "money", "suggested", 0.7, "pathways", students=35),
        supported("add", "subtract", 0.85, direction_known=False),
        supported("count", "add", 0.987654, rate_with=0.9, rate_without=0.3),
        supported("multiply", "divide"),
        Edge("subtract", "divide", "required", 1.0, "user", students=40),
    )
    kcs = [KC(kc, name, 40, 400) for kc, name in sorted(names.items())]
    return KCGraph((*kcs, KC("time", "Telling the time", 2, 3, thin=True)), edges)


def mastery_of(students):
    """From {student: {kc: mastery}}."""
    rows = [
        (student, kc, p, 10, round(0.2 + 0.7 * p, 2), "mastered" if p >= 0.5 else "weak")
        for student, kcs in students.items()
        for kc, p in kcs.items()
    ]
    return pl.DataFrame(rows, ["student", "kc", "mastery", "answers", "success_rate", "state"], orient="row")


@cache
def tiny_tracer():
    return BKT.fit(simulate_course(CourseSpec(kcs=2, students=5, answers=6)).log, FitOptions())


def saved_run(run, folder):
    run = replace(run, fitted=tiny_tracer())
    run.save(folder)
    return run


def run_of(graph, mastery=None, transcript=None, **overview):
    if mastery is None:
        mastery = mastery_of(
            {
                f"pupil-{student:x}": {
                    kc.id: 0.9 if depth < student % 4 else 0.1
                    for kc, depth in zip(graph.kcs, graph.depth, strict=True)
                }
                for student in range(12)
            }
        )
    use = {
        "backend": "mock",
        "calls": 0,
        "input_tokens": 0,
        "output_tokens": 0,
        "fallbacks": 0,
        "stopped": None,
    }
    fields = {
        "format": "log",
        "students": 40,
        "answers": 2400,
        "ordered": True,
        "dropped": {"blank result": 3},
        "notes": ["Row order was taken as time."],
        "stop": "converged",
        "generations": 2,
        "evaluations": 90,
        "loss": -50.0,
        "held_out": HeldOut(12, 480, 0.6, 0.57),
        "empty_reason": None,
        "model_use": use,
        "settings": {"seed": 0, "threshold": 0.5},
        "provenance": {"kcgraph": "0.1.0"},
    }
    history = pl.DataFrame(
        [(g, 30 * (g + 1), -40.0 - 5 * g, -20.0 - 9 * g, 0.3, 0.4 + g / 10, 0.6, 0.4) for g in range(3)],
        ["generation", "evaluations", "best_loss", "mean_loss", "diversity", "ap", "pf", "nf"],
        orient="row",
    )
    decision = {
        "generation": 1,
        "agent": "game",
        "decision": {"value": 0.5, "reason": "The loss fell."},
        "fallback": None,
    }
    return Run(
        graph,
        Overview(**fields | overview),
        mastery,
        history,
        transcript or [{"format_version": 1}, decision],
    )
