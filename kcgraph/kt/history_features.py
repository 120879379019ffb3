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
_PRECISIONS = (0.5, 3.0)
"""Prior precisions of an item's ease, in logits. The network learns which to trust."""


def item_sums(log: Log, chains: Trace, kc_logit: Floats, group: Ints, groups: int) -> Floats:
    """(groups, 8) The sums that ``_item_features`` needs, over groups of answers.

    ``kc_logit`` (tags,) is the log odds of success on each KC.
    """
    surplus, variance = log.correct - chains.predicted, chains.predicted * (1 - chains.predicted)
    standing = logit(chains.predicted) - mean_over_tags(log, kc_logit)
    step = np.arange(len(log), dtype=np.int32) - log.student_start.astype(np.int32)[log.student]
    previous = np.roll(2 * log.correct - 1, 1) * (step > 0)
    values = (
        None,
        surplus,
        variance,
        surplus * standing,
        variance * standing**2,
        standing,
        previous,
        np.log1p(step),
    )
    return np.stack([np.bincount(group, value, groups) for value in values], axis=1).astype(np.float32)


def _item_features(sums: Floats) -> list[Floats]:
    """An item's ease (the first two), how sharply it tells students apart, and who meets it when."""
    answers, surplus, variance, slope, slope_variance, *context = sums.T
    return [
        *(surplus / (variance + precision) for precision in _PRECISIONS),
        slope / (slope_variance + _PRECISIONS[-1]),
        *(total / (answers + 1) for total in context),
        np.log1p(answers),
        answers == 0,
    ]


def features(log: Log, chains: Trace, kc_logit: Floats, sums: Floats) -> Floats:
    """(answers, features) None depends on the answer's own result, or on a later one.

    The first is a fair prediction by itself, in log odds: that of the chains, plus the item's ease.
    ``sums`` (answers, 8) holds the ``item_sums`` of each answer's item, from other students.
    """
    item, base = _item_features(sums), mean_over_tags(log, kc_logit)
    expected = sigmoid(base + item[0])
    results = np.stack([log.correct - expected, 2 * log.correct - 1], axis=1)
    each = np.arange(len(log) + 1)
    # Standing all answers, or each item, in the place of a KC gives the record on those.
    by_student = replace(log, kcs=("",), tag_start=each, tag_kc=np.zeros_like(log.item))
    by_item = replace(log, kcs=log.items, tag_start=each, tag_kc=log.item)
    return np.column_stack(
        [
            logit(chains.predicted) + item[1],
            *item,
            base,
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
    decay = np.repeat(np.array(decays, np.float32), results.shape[1])
    seen = np.tile(results.take(answer, axis=0), len(decays))
    sums, previous = np.zeros_like(seen), answer.copy()
    for now, earlier in islice(chains.steps(), 1, None):
        sums[now] = decay * sums[earlier] + seen[earlier]
        previous[now] = answer[earlier]
    weight = np.cumsum(decay ** np.arange(len(chains.step_start))[:, None], axis=0, dtype=np.float32)
    counts = np.column_stack([np.log1p(step), step == 0, np.log1p(answer - previous)]).astype(np.float32)
    return mean_over_tags(log, chains.by_tag(np.hstack([sums / (weight[step] + decay), counts])))
