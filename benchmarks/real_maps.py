"""How right the maps of real logs are: beside "taught first", with each part left out, and with models."""

from __future__ import annotations

from argparse import ArgumentParser
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import numpy as np
import polars as pl

from benchmarks.common import markdown_table
from benchmarks.fit_defaults import fit_defaults
from benchmarks.real_logs import PLATFORMS, RealLog, real_logs
from kcgraph.agents.agenda import Agenda
from kcgraph.agents.backends.backend import Backend
from kcgraph.agents.backends.mock import MapBackend
from kcgraph.agents.caller import Caller
from kcgraph.agents.settings import DEFAULT_MAX_CALLS
from kcgraph.agents.team import Steering, Team
from kcgraph.evidence.edges import direct_edges
from kcgraph.evidence.loss import Loss
from kcgraph.evidence.source import Defaults, fitted_defaults
from kcgraph.graphs.constraints import Constraints
from kcgraph.graphs.graph import LIKELY
from kcgraph.inference import Inference, Job, infer, search_loss
from kcgraph.optimizer.climb import hill_climb
from kcgraph.simulator.courses import simulate_course
from kcgraph.simulator.spec import CourseSpec

Row = tuple[str, object]
BANDS = (0, 0.3, LIKELY, 0.8, 1.01)


def mapped(
    real: RealLog,
    model: Backend | None = None,
    team: Team | None = None,
    calls: int = DEFAULT_MAX_CALLS,
    defaults: Defaults | None = None,
) -> tuple[Inference, int]:
    """The map, and the calls that it took."""
    loss = Loss.of(real.evidence, Constraints(), defaults or fitted_defaults())
    caller = model and Caller(model, calls)
    inference = search_loss(replace(real.job, steering=Steering(team=team or Team())), loss, caller)
    return inference, caller.model_use["calls"] if caller else 0


def knowing(ids: Sequence[str], edges: np.ndarray) -> MapBackend:
    """A model that is certain of the edges of a matrix."""
    return MapBackend([(ids[a], ids[b]) for a, b in np.argwhere(edges).tolist()])


def shuffled(edges: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As many edges, between KCs taken at random."""
    return edges[np.ix_(*[rng.permutation(len(edges))] * 2)]


def rows_of(real: RealLog, left_out: Defaults) -> Iterator[Row]:
    def f1(of: RealLog = real, *arguments: object, **options: object) -> float:
        return real.f1(mapped(of, *arguments, **options)[0].edges)

    offline, _ = mapped(real)
    likely = [edge for edge, chance in offline.chances.items() if chance >= LIKELY]
    yield "Taught first", real.f1(real.taught_first()) if real.log.ordered else None
    yield "Offline", real.f1(offline.edges)
    yield "Offline, platform left out of the fit", f1(defaults=left_out)
    yield "Likely edges", len(likely)
    yield "Share of them implied", mean(float(real.implied[edge]) for edge in likely) if likely else None
    yield "Share reversed", mean(float(real.implied[edge[::-1]]) for edge in likely) if likely else None
    answers = real.evidence.answers
    silent = replace(answers, supported={}, log_odds=np.full_like(answers.log_odds, -20))
    for source, nothing in (("answers", silent), ("pathways", None), ("names", None)):
        yield f"No {source}", f1(replace(real, evidence=replace(real.evidence, **{source: nothing})))
    yield "Greedy climbing", real.f1(direct_edges(offline.loss, hill_climb(offline.loss.table())))

    ids, truth = real.log.kcs, real.truth
    models = {"reference": truth, "contrary": truth.T, "random": shuffled(truth, np.random.default_rng(0))}
    for name, edges in (models | {"yes to all": ~np.eye(len(ids), dtype=bool)}).items():
        yield f"Model: {name}", f1(real, knowing(ids, edges))
    if (real.folder / "draft.csv").exists():
        draft = pl.read_csv(real.folder / "draft.csv")
        inference, calls = mapped(real, model := MapBackend(draft))
        yield "Model: draft", real.f1(inference.edges)
        yield "  its calls", calls
        yield "  platform left out of the fit", f1(real, model, defaults=left_out)
        yield "  greedy climbing", real.f1(direct_edges(inference.loss, hill_climb(inference.loss.table())))
        for agent in vars(Team()):
            yield f"  no {agent} agent", f1(real, model, Team(**{agent: None}))
        yield (
            "  reversed",
            f1(real, MapBackend(draft.rename({"prerequisite": "dependent", "dependent": "prerequisite"}))),
        )


def calls_needed(real: RealLog, model: Backend) -> list[object]:
    """The calls and F1 of asking about every KC and edge; then the least budget that comes within 0.005 of
    that F1, by the agents' choice and with the KCs in random order."""
    with patch("kcgraph.agents.agenda.SETTLED", 0):
        inference, most = mapped(real, model, Team(game=None))
    goal = real.f1(inference.edges)

    def least() -> int | None:
        return next(
            (
                n
                for n in range(2, most + 1, 2)
                if real.f1(mapped(real, model, calls=n)[0].edges) > goal - 0.005
            ),
            None,
        )

    chosen = least()
    with patch.object(Agenda, "_doubt", lambda _: np.random.default_rng(0).random(len(real.truth)) + 1):
        return [most, goal, chosen, least()]


def calibration(logs: Sequence[RealLog]) -> str:
    marks = np.array(
        [
            (chance, real.truth[e], real.implied[e])
            for real in logs
            for e, chance in mapped(real)[0].chances.items()
        ]
    )
    bands = np.digitize(marks[:, 0], BANDS)
    rows = [
        [f"from {BANDS[band - 1]}", int((bands == band).sum()), *marks[bands == band].mean(axis=0)]
        for band in np.unique(bands)
    ]
    return markdown_table(["Confidence", "Edges", "Mean confidence", "Direct", "Implied"], rows)


def one_class(seeds: range) -> str:
    """Sixty students. The model knows about 75% of the edges, and has as many wrong ones as it misses."""
    scores = []
    for seed in seeds:
        order = ("random", "curriculum")[seed % 2]
        course, rng = (
            simulate_course(CourseSpec(kcs=12, students=60, answers=120, order=order), seed),
            np.random.default_rng(seed),
        )
        ids, job = course.log.kcs, Job(course.log, course.log.kcs)
        truth = np.array([[(a, b) in course.truth for b in ids] for a in ids])
        is_missed = rng.random(truth.shape) < 0.25
        models = (truth & ~is_missed | shuffled(truth & is_missed, rng), shuffled(truth, rng), truth.T)
        offline = infer(job)
        maps = [offline, *(search_loss(job, offline.loss, Caller(knowing(ids, edges))) for edges in models)]
        scores.append([2 * sum(truth[e] for e in own.edges) / (len(own.edges) + truth.sum()) for own in maps])
    return markdown_table(["Offline", "75% right", "Random", "Contrary"], [np.mean(scores, axis=0)])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data folder")
    parser.add_argument("--cached", action="store_true", help="reuse the answers' findings of the last run")
    parser.add_argument("--first-seed", type=int, default=9000)
    args = parser.parse_args()
    logs, columns = real_logs(args.data, cached=args.cached), {}
    for names in PLATFORMS.values():
        left_out = fit_defaults([real for name, real in logs.items() if name not in names])
        columns |= {name: dict(rows_of(logs[name], left_out)) for name in names}
    labels = next(iter(columns.values()))
    print(
        markdown_table(
            ["F1", *columns], [[label, *(own.get(label) for own in columns.values())] for label in labels]
        )
    )
    rows = [
        [f"{name}, {file}", *calls_needed(logs[name], MapBackend(logs[name].folder / f"{file}.csv"))]
        for name in ("junyi-ordered", "assist09-named")
        for file in ("draft", "truth")
    ]
    print(f"\n{markdown_table(['Model', 'Calls for all', 'F1', 'Calls by choice', 'In random order'], rows)}")
    print(
        f"\n{calibration(list(logs.values()))}\n\n{one_class(range(args.first_seed, args.first_seed + 20))}"
    )


if __name__ == "__main__":
    main()
