"""What is known just before an answer: how hard its item is, and how the student has done so far."""

from dataclasses import replace
from itertools import islice

import numpy as np

from kcgraph.arrays import Floats, Ints, logit, sigmoid
from kcgraph.data.log import Log
from kcgraph.kt.chain import Chains
from kcgraph.kt.tracer import Trace, mean_over_tags

_KC_DECAYS = (0.0, 0.5, 0.8, 1.0)
_STUDENT_DECAYS = (0.0, 0.5, 0.8, 0.95, 0.99, 1.0)
_ITEM_DECAYS = (0.0, 1.0)
_SHRINKAGES = (0.5, 3.0)
"""Prior precisions of an item's ease, in logits. The network learns which to trust."""


def item_sums(log: Log, chains: Trace, group: Ints, groups: int) -> Floats:
    """(groups, 3) For groups of answers: their surplus over the chains' predictions, its variance, their number."""
    expected = chains.predicted
    values = (log.correct - expected, expected * (1 - expected), None)
    return np.stack([np.bincount(group, value, groups) for value in values], axis=1).astype(np.float32)


def features(log: Log, chains: Trace, kc_logit: Floats, sums: Floats) -> Floats:
    """(answers, features) None depends on the answer's own result, or on a later one.

    ``kc_logit`` (tags,) is the log odds of success on each KC, and ``sums`` (answers, 3) holds the
    ``item_sums`` of each answer's item, both from other students.
    """
    eases = [sums[:, 0] / (sums[:, 1] + shrinkage) for shrinkage in _SHRINKAGES]
    base = mean_over_tags(log, kc_logit)
    expected = sigmoid(base + eases[0])
    results = np.stack([log.correct - expected, 2 * log.correct - 1], axis=1)
    each = np.arange(len(log) + 1)
    by_student = replace(log, kcs=("",), tag_start=each, tag_kc=np.zeros_like(log.item))
    by_item = replace(log, kcs=log.items, tag_start=each, tag_kc=log.item)
    return np.column_stack(
        [
            *eases,
            base,
            np.log1p(sums[:, 2]),
            sums[:, 2] == 0,
            np.log(np.diff(log.tag_start), dtype=np.float32),
            logit(chains.predicted),
            logit(np.minimum.reduceat(chains.before, log.tag_start[:-1]), 0.01),
            _record(log, results, _KC_DECAYS),
            _record(by_student, results, _STUDENT_DECAYS)[:, :-1],
            _record(by_item, results, _ITEM_DECAYS),
        ]
    )


def _record(log: Log, results: Floats, decays: tuple[float, ...]) -> Floats:
    """A student's earlier (answers, k) results on the same KC, averaged over an answer's KCs.

    The columns are their shrunk means at each rate of decay, the log of their number, whether there are
    none, and the log of the answers since the last of them.
    """
    chains = Chains.of(log)
    answer, step = log.tag_answer[chains.tag], chains.step
    decay = np.repeat(np.float32(decays), results.shape[1])
    seen = np.tile(results[answer], len(decays))
    sums, previous = np.zeros_like(seen), answer.copy()
    for now, earlier in islice(chains.steps(), 1, None):
        sums[now] = decay * sums[earlier] + seen[earlier]
        previous[now] = answer[earlier]
    weight = np.cumsum(decay ** np.arange(len(chains.step_start))[:, None], axis=0, dtype=np.float32)
    counts = np.column_stack([np.log1p(step), step == 0, np.log1p(answer - previous)]).astype(np.float32)
    return mean_over_tags(log, chains.by_tag(np.hstack([sums / (weight[step] + decay), counts])))
