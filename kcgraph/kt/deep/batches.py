"""A log as tensors, a few students at a time."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from kcgraph.arrays import Ints, spans
from kcgraph.data.log import Log
from kcgraph.errors import KcgraphError
from kcgraph.kt.deep.syntax import detect_language, hashed_paths
from kcgraph.kt.tracer import positions

_OWN_VECTOR_ANSWERS = 25


@dataclass(frozen=True, eq=False)
class Catalogue:
    """The items and KCs of the training log. In a network their indices start at 1, and 0 is unseen."""

    items: tuple[str, ...]
    kcs: tuple[str, ...]
    qmatrix: Ints
    """(pairs, 2) The item and the KC of each 1 in the Q-matrix, sorted."""
    vector: Ints
    """(items + 1,) Each item's own vector. Rare items have none (0), as it would only learn noise."""
    language: str | None
    """Of the submitted code, for a model that reads it."""

    @classmethod
    def of(cls, log: Log, reads_code: bool) -> Catalogue:
        width = len(log.kcs) + 1
        pairs = np.unique((log.item[log.tag_answer] + np.int64(1)) * width + log.tag_kc + 1)
        common = np.bincount(log.item + 1, minlength=len(log.items) + 1) >= _OWN_VECTOR_ANSWERS
        language = detect_language(_submissions(log)) if reads_code else None
        qmatrix = np.column_stack(np.divmod(pairs, width))
        return cls(log.items, log.kcs, qmatrix, np.where(common, np.cumsum(common), 0), language)

    def pair(self, item: Ints, kc: Ints) -> Ints:
        """The row of ``qmatrix``, counted from 1, of each item and KC. 0 where it has none."""
        width = np.int64(len(self.kcs) + 1)
        known, wanted = self.qmatrix @ [width, 1], item * width + kc
        row = np.searchsorted(known, wanted).clip(max=len(known) - 1)
        return (row + 1) * (known[row] == wanted)


@dataclass(frozen=True, eq=False)
class Batch:
    """The whole histories of some students."""

    answers: Ints
    """(answers,) Their indices in the log."""
    tags: Ints
    """(tags,) Their indices in the log."""
    student: Tensor
    """(answers,) From 0 within the batch."""
    step: Tensor
    """(answers,) The number of earlier answers by the student."""
    item: Tensor
    vector: Tensor
    correct: Tensor
    paths: Tensor
    """(paths, 3) Empty unless the model reads code."""
    path_answer: Tensor
    """(paths,) From 0 within the batch."""
    tag_answer: Tensor
    """(tags,) From 0 within the batch."""
    tag_kc: Tensor
    tag_pair: Tensor

    def mean(self, values: Tensor, answer: Tensor, weight: Tensor | None = None) -> Tensor:
        """(answers, k) The mean of each answer's (n, k) values, by (n, 1) weights. Zero where it has none."""
        weight = torch.ones_like(values[:, :1]) if weight is None else weight
        weighted = torch.cat([weight * values, weight], dim=1)
        sums = weighted.new_zeros(len(self.answers), weighted.shape[1]).index_add(0, answer, weighted)
        return sums[:, :-1] / sums[:, -1:].clamp(min=1e-12)


class EncodedLog:
    """A log in the indices of a network."""

    def __init__(self, log: Log, catalogue: Catalogue, device: str = "cpu") -> None:
        self.log, self.device = log, device
        self.item = positions(log.items, catalogue.items)[log.item] + 1
        self.vector = catalogue.vector[self.item]
        self.tag_kc = positions(log.kcs, catalogue.kcs)[log.tag_kc] + 1
        self.tag_pair = catalogue.pair(self.item[log.tag_answer], self.tag_kc)
        self.paths: list[Ints] = []
        if catalogue.language:
            submissions = _submissions(log)
            distinct = {code: hashed_paths(code, catalogue.language) for code in set(submissions)}
            self.paths = [distinct[code] for code in submissions]

    def groups(self, students: Ints, size: int) -> Iterator[Ints]:
        """Students with histories of like length, about ``size`` answers a group. No history is cut."""
        lengths = np.diff(self.log.student_start)
        waiting = students[np.argsort(-lengths[students], kind="stable")]
        while len(waiting):
            group, waiting = np.split(waiting, [max(size // lengths[waiting[0]], 1)])
            yield group

    def batch(self, students: Ints) -> Batch:
        """The answers of these students."""
        log = self.log
        first = log.student_start[students]
        lengths = log.student_start[students + 1] - first
        answers = spans(first, lengths)
        tag_counts = log.tag_start[answers + 1] - log.tag_start[answers]
        tags = spans(log.tag_start[answers], tag_counts)
        paths = [self.paths[answer] for answer in answers] if self.paths else [np.zeros((0, 3), int)]

        def indices(values: Ints) -> Tensor:
            return torch.as_tensor(values, dtype=torch.long, device=self.device)

        return Batch(
            answers=answers,
            tags=tags,
            student=indices(np.repeat(np.arange(len(students)), lengths)),
            step=indices(answers - np.repeat(first, lengths)),
            item=indices(self.item[answers]),
            vector=indices(self.vector[answers]),
            correct=torch.as_tensor(log.correct[answers], device=self.device),
            paths=indices(np.concatenate(paths)),
            path_answer=indices(np.repeat(np.arange(len(paths)), list(map(len, paths)))),
            tag_answer=indices(np.repeat(np.arange(len(answers)), tag_counts)),
            tag_kc=indices(self.tag_kc[tags]),
            tag_pair=indices(self.tag_pair[tags]),
        )


def _submissions(log: Log) -> list[str]:
    if log.code is None:
        raise KcgraphError(
            "This tracer reads submitted code, and the log has no 'code' column. Use dkt or kcdkt."
        )
    return [code or "" for code in log.code]
