"""Fit the defaults of the one loss on reference maps, and write kcgraph/evidence/defaults.json.

This reads true graphs. ``benchmarks.real_maps`` reports each log with its platform left out of the fit too.
"""

from __future__ import annotations

import json
import re
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import kcgraph.evidence
from benchmarks.real_logs import RealLog, real_logs
from kcgraph.arrays import Bools, Floats, sigmoid
from kcgraph.evidence.loss import Loss
from kcgraph.evidence.source import Defaults, Features
from kcgraph.evidence.statements import Verdict, Verdicts
from kcgraph.evidence.trust import agreements
from kcgraph.graphs.constraints import Constraints, RoughMap

Example = tuple[Features, Bools]
EXPONENTS = {"power": 2.0, "repetition": 3.0, "caution": 1.5}
"""Where their fit starts. It is pulled back toward these, as three logs say little."""
PULL = 0.01


def fit_defaults(logs: Sequence[RealLog]) -> Defaults:
    """Each source by itself, and then how they are weighed."""
    ordered = [each for each in logs if each.log.ordered]
    # A source's model describes it at its best. Agreement lowers its weight from there.
    best = max(ordered, key=lambda each: each.f1(each.taught_first()))
    unordered = [best.without_order(), *(each for each in logs if not each.log.ordered)]
    defaults = {
        "order": _fit_source([(best.evidence.pathways, best.truth)]),
        "attempts": _fit_source([(each.evidence.pathways, each.truth) for each in unordered]),
        "names": _fit_source([(each.evidence.names, each.truth) for each in logs if each.evidence.names]),
    }
    link, direction = agreements(
        *(own.scores(defaults) for own in (best.evidence.pathways, best.evidence.names))
    )
    usual = {"names_agree_on_links": link.seen, "names_agree_on_directions": direction.seen}
    drafts = {each.name: _draft(each) for each in logs if (each.folder / "draft.csv").exists()}

    def with_exponents(values: Floats) -> Defaults:
        weights = usual | dict(zip(EXPONENTS, values, strict=True))
        return defaults | {"weights": {name: round(float(value), 2) for name, value in weights.items()}}

    def misfit(values: Floats) -> float:
        total = PULL * float(np.square(values - list(EXPONENTS.values())).sum())
        for each in logs:
            loss = Loss.of(each.evidence, Constraints(), with_exponents(values))
            losses = [loss, *([loss.with_verdicts(drafts[each.name])] if each.name in drafts else [])]
            total += np.mean([_log_loss(own.chance, each.truth) for own in losses])
        return total

    start, bounds = np.array(list(EXPONENTS.values())), [(0.5, 6)] * len(EXPONENTS)
    simplex = np.vstack([start, start + 0.5 * np.eye(len(start))])
    options = {"initial_simplex": simplex, "maxfev": 40}
    return with_exponents(minimize(misfit, start, method="Nelder-Mead", bounds=bounds, options=options).x)


def _draft(real: RealLog) -> Verdicts:
    """The verdicts of a model that knows the log's draft, and is asked about every KC."""
    kcs, stated = (
        set(range(len(real.truth))),
        RoughMap.read(real.folder / "draft.csv", real.log.kcs, {}).confidence,
    )
    return Verdicts({kc: kcs - {kc} for kc in kcs}, {pair: Verdict(value) for pair, value in stated.items()})


def _log_loss(chance: Floats, truth: Bools) -> float:
    return float(-np.log(np.where(truth, chance, 1 - chance) + 1e-6).sum() / truth.sum())


def _fit_source(examples: Sequence[Example]) -> dict[str, list[float]]:
    weights = {"edge": _fit_edges([(features.edge, truth) for features, truth in examples])}
    if examples[0][0].has_rivals:
        weights["rivals"] = _fit_edges(
            [(own.rival_features(weights["edge"]), truth) for own, truth in examples]
        )
    rows = np.vstack(
        [
            np.column_stack([each[truth] for each in own.direction_features(own.chances(weights))])
            for own, truth in examples
        ]
    )
    return weights | {"direction": _logistic(rows, np.ones(len(rows)))}


def _fit_edges(examples: Sequence[tuple[Sequence[Floats], Bools]]) -> list[float]:
    """Each log has an intercept of its own, which is not kept."""
    rows, labels = [], []
    for number, (features, truth) in enumerate(examples):
        pairs = ~np.eye(len(truth), dtype=bool)
        columns = [*features, *(np.arange(len(examples)) == number)]
        rows.append(np.column_stack([np.broadcast_to(column, truth.shape)[pairs] for column in columns]))
        labels.append(truth[pairs])
    return _logistic(np.vstack(rows).astype(float), np.concatenate(labels))[: -len(examples)]


def _logistic(rows: Floats, labels: np.ndarray, ridge: float = 0.3) -> list[float]:
    weights = np.zeros(rows.shape[1])
    for _ in range(30):
        chance = sigmoid(rows @ weights)
        curvature = (rows.T * (chance * (1 - chance))) @ rows + ridge * np.eye(len(weights))
        step = np.linalg.solve(curvature, rows.T @ (labels - chance) - ridge * weights)
        weights += step / max(1, np.abs(step).max() / 2)
        if np.abs(step).max() < 1e-3:
            break
    return weights.round(2).tolist()


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the benchmark data folder")
    parser.add_argument("--cached", action="store_true", help="reuse the answers' findings of the last run")
    args = parser.parse_args()
    text = json.dumps(fit_defaults(list(real_logs(args.data, cached=args.cached).values())), indent=2)
    text = re.sub(r"\[[^]]*\]", lambda numbers: json.dumps(json.loads(numbers[0])), text)
    Path(kcgraph.evidence.__file__).with_name("defaults.json").write_text(text + "\n", encoding="utf-8")
    print(text)


if __name__ == "__main__":
    main()
