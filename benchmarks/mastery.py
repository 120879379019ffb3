"""Mastery on real logs, and its verdicts on short quizzes: ``python -m benchmarks.mastery --data FOLDER``.

On a real log the model sees the first 70% of each student's answers, with no graph. The AUC is for their next
answer on each KC that they had attempted, within KCs. An exam's answers are shuffled first, ten times.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.common import markdown_table
from kcgraph.data.log import KC_SEPARATOR, Log, log_frame
from kcgraph.data.read import read_log
from kcgraph.kt.metrics import auc
from kcgraph.kt.proficiency import ProficiencyTracer
from kcgraph.kt.tables import mastery_table
from kcgraph.kt.tracer import FitOptions
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec

REAL = {
    "assist09": ("train.csv.gz", None),
    "assist09-named": ("log.parquet", None),
    "junyi-ordered": ("log.parquet", None),
    "ecpe": ("responses.csv", "qmatrix.csv"),
    "fractions": ("data.txt", "q.txt"),
    "pie": ("responses.csv", "qmatrix.csv"),
    "timss03": ("responses.csv", "qmatrix.csv"),
}
SHUFFLES = 10
QUIZ_CLASSES = {12: 100, 30: 40, 60: 20}
"""How many classes of each size are simulated."""


def _table(log: Log, options: FitOptions) -> pl.DataFrame:
    return mastery_table(ProficiencyTracer.fit(log, options), log)


def _tags(log: Log) -> pl.DataFrame:
    tags = log_frame(log).select("student", pl.col("kc").str.split(KC_SEPARATOR), "correct")
    return tags.explode("kc")


def next_answer_aucs(log: Log, seed: int) -> list[float]:
    """For mastery, and for the recent share right (decay 0.7). A KC's AUC is weighted by its cases."""
    if not log.ordered:
        log = log.take(np.lexsort((np.random.default_rng(seed).random(len(log)), log.student)))
    is_early = log.place < 0.7 * np.diff(log.student_start)[log.student]
    early, key = log.of_answers(is_early), ("student", "kc")
    recent = _tags(early).group_by(key).agg(recent=pl.col("correct").ewm_mean(alpha=0.3).last().round(6))
    following = _tags(log.of_answers(~is_early)).unique(key, keep="first")
    cases = following.join(recent, key).join(_table(early, FitOptions(seed)), key)
    kcs = [kc for kc in cases.partition_by("kc") if kc["correct"].n_unique() > 1]
    aucs = [[auc(*kc["correct", name].to_numpy().T) for name in ("mastery", "recent")] for kc in kcs]
    return np.average(aucs, axis=0, weights=[len(kc) for kc in kcs]).tolist()


def contradictions(log: Log, seed: int) -> str:
    """Of the pairs with five answers or more that all agree, those whose state says the opposite."""
    pairs = _table(log, FitOptions(seed)).filter(
        pl.col("answers") >= 5, pl.col("success_rate").is_in([0.0, 1.0])
    )
    wrong = (pairs["state"] == "mastered") != (pairs["success_rate"] == 1)
    return f"{wrong.sum()} of {len(pairs):,}"


def wrong_verdicts(students: int, seed: int, ordered: bool) -> list[int]:
    """Those of mastery and of percent correct, with three answers on each of 12 KCs and the true map."""
    course = simulate_course(CourseSpec(kcs=12, students=students, order="sitting", items_per_kc=3), seed)
    table = _table(replace(course.log, ordered=ordered), FitOptions(edges=dict.fromkeys(course.truth, 1.0)))
    truth = pl.Series(np.where(course.mastered.ravel(), "mastered", "weak"))
    return [
        int((table["state"] != truth).sum()),
        int(((table["success_rate"] > 0.5) != (truth == "mastered")).sum()),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=1000)
    args, rows = parser.parse_args(), []
    for name, (answers, qmatrix) in REAL.items():
        log = read_log(args.data / name / answers, qmatrix=qmatrix and args.data / name / qmatrix)
        aucs = [next_answer_aucs(log, args.seed + turn) for turn in range(1 if log.ordered else SHUFFLES)]
        rows.append([name, *np.mean(aucs, axis=0), contradictions(log, args.seed)])
    print(markdown_table(["Log", "AUC, mastery", "AUC, recent share", "Contradicted"], rows), end="\n\n")
    rows = []
    for students, classes in QUIZ_CLASSES.items():
        seeds = range(args.seed, args.seed + classes)
        totals = [
            np.sum([wrong_verdicts(students, s, ordered) for s in seeds], 0) for ordered in (False, True)
        ]
        rows.append([students, *(ours / theirs for ours, theirs in totals)])
    print(markdown_table(["Students", "Wrong verdicts over percent correct's", "Read as ordered"], rows))


if __name__ == "__main__":
    main()
