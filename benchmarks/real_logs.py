"""The real logs that have a reference map, and the figures by which a map of them is judged."""

from __future__ import annotations

import pickle
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from benchmarks.common import OUT
from kcgraph.arrays import Bools, Pair
from kcgraph.data.log import Log
from kcgraph.data.read import read_log
from kcgraph.evidence.answers.findings import Findings
from kcgraph.evidence.answers.study import study
from kcgraph.evidence.loss import Evidence
from kcgraph.evidence.pathways import Pathways
from kcgraph.graphs.constraints import RoughMap
from kcgraph.graphs.dag import digraph, reachability
from kcgraph.inference import Job
from kcgraph.kt.tracer import FitOptions
from kcgraph.workers import Workers

FILES = {"junyi-ordered": "log.parquet", "junyi": "log.csv.gz", "assist09-named": "log.parquet"}
PLATFORMS = {"Junyi": ("junyi-ordered", "junyi"), "ASSISTments": ("assist09-named",)}
"""Logs of one platform share students and edges, so they are left out of a fit together."""


@dataclass(frozen=True, eq=False)
class RealLog:
    """A log and its evidence. Only the scoring and the fit of the defaults may read the reference."""

    name: str
    folder: Path
    log: Log
    evidence: Evidence
    truth: Bools
    implied: Bools

    @property
    def job(self) -> Job:
        return Job(self.log, self.log.kcs)

    def f1(self, edges: Iterable[Pair]) -> float:
        right = [self.truth[edge] for edge in edges]
        return float(2 * sum(right) / (len(right) + self.truth.sum()))

    def taught_first(self) -> list[Pair]:
        """Each KC's prerequisite is the KC that students most often come from when they start it."""
        starts = Pathways.of(self.log, Workers()).starts
        return [(int(starts[:, kc].argmax()), kc) for kc in range(len(starts)) if starts[:, kc].any()]

    def without_order(self) -> RealLog:
        """The same log as if its rows were shuffled."""
        log = replace(self.log, ordered=False)
        return replace(
            self, log=log, evidence=Evidence.of(log, log.kcs, self.evidence.answers, {}, Workers())
        )


def real_logs(data: Path, *, cached: bool = False) -> dict[str, RealLog]:
    """With ``cached``, the answers' findings are those of the last run."""
    logs = {}
    for name, file in FILES.items():
        folder = data / name
        log = read_log(folder / file, unordered=name == "junyi")
        truth = _matrix(folder / "truth.csv", log)
        implied = reachability(digraph(len(truth), map(tuple, np.argwhere(truth))))
        if (folder / "implied.csv.gz").exists():
            implied |= _matrix(folder / "implied.csv.gz", log)
        evidence = Evidence.of(log, log.kcs, _findings(name, log, cached), {}, Workers())
        logs[name] = RealLog(name, folder, log, evidence, truth, implied)
    return logs


def _findings(name: str, log: Log, cached: bool) -> Findings:
    path = OUT / f"{name}.findings"
    if not (cached and path.exists()):
        OUT.mkdir(exist_ok=True)
        path.write_bytes(pickle.dumps(study(log, (), FitOptions(), Workers()).findings))
    return pickle.loads(path.read_bytes())


def _matrix(path: Path, log: Log) -> Bools:
    matrix = np.zeros((len(log.kcs), len(log.kcs)), bool)
    for pair in RoughMap.read(path, log.kcs, {}).confidence:
        matrix[pair] = True
    return matrix
