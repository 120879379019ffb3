"""The networks of Shi et al. (EDM 2024): LSTMs over a student's answers, and two ways to read their state.

Whatever belongs to one item or KC is an offset from a shared value, and starts at zero. So an unseen item is
predicted from its KCs, and an unseen KC from the student's general record.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from kcgraph.kt.deep.batches import Batch, Catalogue
from kcgraph.kt.deep.syntax import BUCKETS

_WIDTH = 64
_CODE_WIDTH = 16
_DROPOUT = 0.2
_KC_LAYER_GAIN = 8.0
"""``W'`` must travel much further than other weights. Unscaled, it has barely moved when training stops."""
_MAX_SCORE = 10.0
_MAX_CELLS = 4_000_000

Reader = Callable[[Tensor, int], Tensor]
"""From (n, width) states and a KC to the (n,) mastery of that KC."""


def _offsets(count: int, width: int) -> nn.Embedding:
    """Rows 1 to ``count`` are learned. Row 0, for unseen ids, stays zero."""
    table = nn.Embedding(count + 1, width, padding_idx=0)
    nn.init.zeros_(table.weight)
    return table


def _over_time(lstm: nn.LSTM, inputs: Tensor, batch: Batch) -> Tensor:
    """(students, steps + 1, width) State ``t`` has seen the first ``t`` answers, and nothing later."""
    padded = inputs.new_zeros(int(batch.student[-1]) + 1, int(batch.step.max()) + 2, inputs.shape[1])
    return lstm(padded.index_put((batch.student, batch.step + 1), inputs))[0]


class AnswerEncoder(nn.Module):
    """An LSTM over each answer's item, KCs and result."""

    def __init__(self, catalogue: Catalogue) -> None:
        super().__init__()
        # Half of each row stands for a right answer and half for a wrong one.
        self.shared = nn.Parameter(0.5 * torch.randn(2 * _WIDTH))
        self.kc = _offsets(len(catalogue.kcs), 2 * _WIDTH)
        self.item = _offsets(int(catalogue.vector.max()), 2 * _WIDTH)
        self.lstm = nn.LSTM(_WIDTH, _WIDTH, batch_first=True)

    def forward(self, batch: Batch) -> Tensor:
        both = self.shared + batch.mean(self.kc(batch.tag_kc), batch.tag_answer) + self.item(batch.vector)
        wrong, right = both.chunk(2, dim=1)
        return _over_time(self.lstm, torch.lerp(wrong, right, batch.correct[:, None]), batch)


class CodeEncoder(nn.Module):
    """An LSTM over submissions, each the mean of its syntax paths under attention that knows the result."""

    def __init__(self) -> None:
        super().__init__()
        self.parts = nn.Embedding(BUCKETS, _CODE_WIDTH)
        self.combine = nn.Linear(3 * _CODE_WIDTH, _CODE_WIDTH)
        self.queries = nn.Parameter(torch.zeros(2, _CODE_WIDTH))
        self.lstm = nn.LSTM(_CODE_WIDTH, _CODE_WIDTH, batch_first=True)

    def forward(self, batch: Batch) -> Tensor:
        vectors = torch.tanh(self.combine(self.parts(batch.paths).flatten(1)))
        if_wrong, if_right = (vectors @ self.queries.T).chunk(2, dim=1)
        scores = torch.lerp(if_wrong, if_right, batch.correct[batch.path_answer, None])
        attention = scores.clamp(-_MAX_SCORE, _MAX_SCORE).exp()
        return _over_time(self.lstm, batch.mean(vectors, batch.path_answer, attention), batch)


class Head(nn.Module):
    """Reads a state: as the log odds of the next answer (``forward``), and as mastery (``reader``)."""

    def __init__(self, catalogue: Catalogue, width: int) -> None:
        super().__init__()
        self.catalogue = catalogue
        self.shared = nn.Parameter(torch.zeros(width))
        self.kc = _offsets(len(catalogue.kcs), width)

    def reader(self) -> Reader:
        """The mastery function for the present weights."""
        return lambda states, kc: torch.sigmoid(states @ (self.shared + self.kc.weight[kc]))


class ItemHead(Head):
    """One output for each item. A KC's mastery is the mean prediction over its items (section 2.2)."""

    def __init__(self, catalogue: Catalogue, width: int) -> None:
        super().__init__(catalogue, width)
        self.item = _offsets(int(catalogue.vector.max()), width)
        self.ease = _offsets(len(catalogue.items), 1)

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        weights = self.shared + batch.mean(self.kc(batch.tag_kc), batch.tag_answer) + self.item(batch.vector)
        return (states * weights).sum(1) + self.ease(batch.item)[:, 0]

    def reader(self) -> Reader:
        item, kc = torch.as_tensor(self.catalogue.qmatrix).T
        weights = self.shared + self.item(torch.as_tensor(self.catalogue.vector))
        weights = weights.index_add(0, item, self.kc(kc) / item.bincount()[item, None])
        by_kc = item[kc.argsort(stable=True)].split(kc.bincount(minlength=len(self.kc.weight)).tolist())

        def mastery(states: Tensor, kc: int) -> Tensor:
            items = by_kc[kc] if len(by_kc[kc]) else item.new_zeros(1)
            outputs, ease = weights[items].T, self.ease(items).T
            parts = states.split(max(_MAX_CELLS // len(items), 1))
            return torch.cat([torch.sigmoid(part @ outputs + ease).mean(1) for part in parts])

        return mastery


class KCHead(Head):
    """The KC layer: ``y = sigmoid(K W)`` with ``W = normalize(sigmoid(W') * Q)`` (equations 1 and 2).

    ``W'`` is kept only where the Q-matrix has a 1. Mastery is ``sigmoid(K)``.
    """

    def __init__(self, catalogue: Catalogue, width: int) -> None:
        super().__init__(catalogue, width)
        self.raw_weight = _offsets(len(catalogue.qmatrix), 1)

    def strength(self, pairs: Tensor) -> Tensor:
        """(pairs, 1) ``sigmoid(W')``"""
        return torch.sigmoid(_KC_LAYER_GAIN * self.raw_weight(pairs))

    def forward(self, states: Tensor, batch: Batch) -> Tensor:
        outputs = self.shared + self.kc(batch.tag_kc)
        knowledge = (states.index_select(0, batch.tag_answer) * outputs).sum(1, keepdim=True)
        return batch.mean(knowledge, batch.tag_answer, self.strength(batch.tag_pair))[:, 0]


class Network(nn.Module):
    """The encoders side by side, under one head."""

    def __init__(self, catalogue: Catalogue, head: type[Head]) -> None:
        super().__init__()
        self.answers = AnswerEncoder(catalogue)
        self.code = CodeEncoder() if catalogue.language else None
        self.dropout = nn.Dropout(_DROPOUT)
        self.head = head(catalogue, _WIDTH + (_CODE_WIDTH if self.code else 0) + 1)

    def states(self, batch: Batch) -> Tensor:
        """(students, steps + 1, width) The last entry of a state is a constant 1, for the outputs' biases."""
        states = self.answers(batch)
        if self.code:
            states = torch.cat([states, self.code(batch)], dim=2)
        return nn.functional.pad(self.dropout(states), (0, 1), value=1.0)

    def forward(self, batch: Batch) -> Tensor:
        """(answers,) The log odds of each answer, from the state before it."""
        return self.head(self.states(batch)[batch.student, batch.step], batch)
