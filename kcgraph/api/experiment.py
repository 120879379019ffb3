"""Rerun the study of the MAS-KCL paper."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from kcgraph.agents.backends.backend import MOCK, Backend
from kcgraph.agents.team import Agent, Steering
from kcgraph.data.read import LogOptions, LogSource, read_log
from kcgraph.data.sufficiency import require_enough
from kcgraph.errors import KcgraphError
from kcgraph.experiments.problems import LogProblem, PaperProblem, Problem, Truth
from kcgraph.experiments.results import FILES, Experiment
from kcgraph.experiments.study import Design, file_of, is_free
from kcgraph.experiments.trials import COMMAND, PAPER_VARIANTS, VARIANTS, Trial, is_local, open_model
from kcgraph.files import OutputFolder, PathLike
from kcgraph.graphs.edge_list import EdgeSource
from kcgraph.progress import Progress, silent
from kcgraph.wording import counted, printable

MOST_SEEDS = 1000


def experiment(
    truth: EdgeSource,
    out: PathLike | None = None,
    *,
    llm: str | Backend | Iterable[str | Backend] = MOCK,
    seeds: int = 5,
    variants: str | Iterable[str] = (),
    log: LogSource | None = None,
    directions_given: bool = False,
    base_url: str | None = None,
    max_calls: int | None = None,
    temperature: float | None = None,
    prompts: PathLike | None = None,
    agents: Mapping[str, Agent | None] | None = None,
    population: int | None = None,
    generations: int | None = None,
    ap: float | None = None,
    pf: float | None = None,
    nf: float | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    dry_run: bool = False,
    progress: Progress = silent,
    **options: Unpack[LogOptions],
) -> Experiment:
    """Search under each backend and variant with each seed, and write the folder ``out`` if it is given.

    Without a ``log``, the loss is the paper's, which reads ``truth``. The keywords are the command's flags,
    and ``agents`` replaces an agent by name. Runs that ``out`` already holds are not made again.
    """
    llms = list(llm) if isinstance(llm, Iterable) and not isinstance(llm, str) else [llm]
    variants = list(dict.fromkeys([variants] if isinstance(variants, str) else variants or PAPER_VARIANTS))
    _check(llms, variants, seeds, jobs, max_calls, base_url)
    steering = Steering.of(population, generations, ap, pf, nf, prompts, agents)
    inputs = [truth, log, *map(file_of, llms), *options.values()]
    output = None if out is None else OutputFolder(out, COMMAND, FILES, inputs)
    with output.locked() if output else nullcontext():
        if log is None:
            steering = replace(steering, options=PaperProblem.options(population, generations))
        problem = _problem(truth, log, options, directions_given, steering)
        study = Design(
            problem, steering, max_calls, temperature, base_url, Path(out).absolute() if out else None
        )
        trials = [trial for each in llms for trial in study.plan(each, variants, seeds)]
        if agents or not all(isinstance(each, str) for each in llms):
            jobs = jobs or 1  # The user's own objects may keep notes, which another process would lose.
        result = _complete(study, trials, cluster, jobs, dry_run, progress)
        if output and not dry_run:
            with output.writing() as staged:
                result.write(staged)
    return result


def _check(
    llms: Sequence[str | Backend],
    variants: Sequence[str],
    seeds: int,
    jobs: int | None,
    max_calls: int | None,
    base_url: str | None,
) -> None:
    labels = {each if isinstance(each, str) else each.name for each in llms}
    faults = {
        "--llm must name a backend": not llms,
        "--llm names the same backend twice": len(labels) < len(llms),
        f"--variant must be one of {', '.join(VARIANTS)}": not set(variants) <= set(VARIANTS),
        f"--seeds must be from 1 to {MOST_SEEDS:,}, not {seeds}": not 1 <= seeds <= MOST_SEEDS,
        f"--jobs must be 1 or more, not {jobs}": jobs is not None and jobs < 1,
        f"--max-calls must be 0 or more, not {max_calls}": max_calls is not None and max_calls < 0,
        "--base-url goes only with --llm local:MODEL": base_url and not any(map(is_local, llms)),
    }
    if found := [fault for fault, applies in faults.items() if applies]:
        raise KcgraphError(f"{'; '.join(found)}.")


def _problem(
    truth: EdgeSource, log: LogSource | None, options: LogOptions, directions_given: bool, steering: Steering
) -> Problem:
    if unknown := options.keys() - LogOptions.__annotations__.keys():
        raise TypeError(f"experiment() got an unexpected keyword argument {min(unknown)!r}")
    if log is None:
        if any(options.values()):
            raise KcgraphError("The options for reading a log need --log.")
        return PaperProblem(Truth.read(truth), directions_given, steering.options)
    if directions_given:
        raise KcgraphError("--directions-given reads the true graph, so it does not go with --log.")
    graphs, answers = Truth.read(truth), read_log(log, **options)
    require_enough(answers)
    return LogProblem(graphs, answers)


def _complete(
    study: Design,
    trials: Sequence[Trial],
    cluster: str | None,
    jobs: int | None,
    dry_run: bool,
    progress: Progress,
) -> Experiment:
    """Make the runs that are not finished. Every backend is checked before the first of them."""
    results = {trial: trial.earlier() for trial in trials}
    waiting = [trial for trial, result in results.items() if result is None]
    progress(f"{counted(len(trials), 'run')}, of which {len(waiting):,} to make")
    llms = {trial.model: trial.llm for trial in waiting}
    backends = {model: open_model(llm, study.base_url) for model, llm in llms.items()}
    if waiting:
        study.problem.prepare(progress)
    expected = study.expected_calls(waiting, backends)
    for label, calls in expected.items():
        progress(f"{label} will take about {counted(calls, 'call')}, and at most {study.budget:,} a run")
    if waiting and not dry_run:
        # A server takes only so many calls at once, and one run already makes several.
        jobs = jobs or (None if all(map(is_free, backends.values())) else 1)
        for number, (trial, result) in enumerate(study.run(waiting, backends, cluster, jobs, progress), 1):
            results[trial] = result
            run = printable(f"{trial.label}, {trial.variant}, seed {trial.seed}")
            progress(f"Run {number:,} of {len(waiting):,} ({run}): loss {result.row['loss']:.1%}")
    return Experiment.of([result for result in results.values() if result], expected)
