"""The four deep tracers: with or without the KC layer, and with or without the submitted code."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from threading import Lock
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn

from kcgraph.arrays import Floats
from kcgraph.data.log import Log
from kcgraph.errors import KcgraphError
from kcgraph.kt.deep.batches import Batch, Catalogue, EncodedLog
from kcgraph.kt.deep.layers import Head, ItemHead, KCHead, Network
from kcgraph.kt.subsets import validation_students
from kcgraph.kt.tracer import FitOptions, Trace, Tracer, positions

_READ_ANSWERS = 8192
_RATE = 0.01
_BATCH_ANSWERS = 4096
_MIN_BATCHES = 8
_MAX_EPOCHS = 100
_PATIENCE = 4
_MIN_GAIN = 1e-4
_PRIOR_PRECISION = 2.0
"""Of a normal prior on every weight."""
_TORCH_SETTINGS = Lock()
"""The seed and the number of threads belong to the whole process, so models take turns."""


class DeepTracer(Tracer):
    """It trains on the chosen device, and then reads logs on the CPU."""

    head: ClassVar[type[Head]]
    reads_code: ClassVar[bool] = False

    def __init__(self, catalogue: Catalogue) -> None:
        self.catalogue, self.items, self.kcs = catalogue, catalogue.items, catalogue.kcs
        self.network = Network(catalogue, self.head).eval()

    @classmethod
    def fit(cls, log: Log, options: FitOptions) -> Self:
        check_device(options.device)
        with reproducibly(options.seed):
            model = cls(Catalogue.of(log, cls.reads_code))
            train(model.network.to(options.device), EncodedLog(log, model.catalogue, options.device), options)
        model.network.cpu()
        return model

    def trace(self, log: Log) -> Trace:
        encoded = EncodedLog(log, self.catalogue)
        predicted, mastery = np.empty(len(log), np.float32), np.empty((2, len(log.tag_kc)), np.float32)
        with reproducibly(), torch.no_grad():
            read = self.network.head.reader()
            for students in encoded.groups(np.arange(len(log.students)), _READ_ANSWERS):
                batch = encoded.batch(students)
                states = self.network.states(batch)
                before, after = (states[batch.student, batch.step + seen] for seen in (0, 1))
                predicted[batch.answers] = torch.sigmoid(self.network.head(before, batch)).numpy()
                kcs, counts = batch.tag_kc.unique(return_counts=True)
                by_kc = batch.tag_kc.argsort().split(counts.tolist())
                for kc, tags in zip(kcs.tolist(), by_kc, strict=True):
                    answers = batch.tag_answer[tags]
                    values = read(torch.cat([before[answers], after[answers]]), kc)
                    mastery[:, batch.tags[tags.numpy()]] = values.view(2, -1).numpy()
        return Trace(predicted, *mastery)

    def steps(self, log: Log) -> Floats:
        """Every answer moves every KC."""
        with reproducibly(), torch.no_grad():
            states = self.network.states(EncodedLog(log, self.catalogue).batch(np.zeros(1, int)))[0]
            read = self.network.head.reader()
            return torch.stack([read(states, kc + 1) for kc in positions(log.kcs, self.kcs)], dim=1).numpy()

    def state(self) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
        settings = {"items": self.items, "kcs": self.kcs, "language": self.catalogue.language}
        weights = {name: value.numpy() for name, value in self.network.state_dict().items()}
        return settings, weights | {"qmatrix": self.catalogue.qmatrix, "vector": self.catalogue.vector}

    @classmethod
    def from_state(cls, settings: dict[str, Any], arrays: dict[str, np.ndarray]) -> Self:
        items, kcs = tuple(settings["items"]), tuple(settings["kcs"])
        with reproducibly():
            model = cls(Catalogue(items, kcs, arrays["qmatrix"], arrays["vector"], settings["language"]))
        model.network.load_state_dict(
            {name: torch.tensor(arrays[name]) for name in model.network.state_dict()}
        )
        return model


class DKT(DeepTracer):
    """Deep knowledge tracing (Piech et al. 2015)."""

    head = ItemHead


class KCDKT(DeepTracer):
    """DKT that predicts through a layer with one value for each KC."""

    head = KCHead


class CodeDKT(DKT):
    """DKT that also reads the submitted code."""

    reads_code = True


class CodeKCDKT(KCDKT):
    """KCDKT that also reads the submitted code."""

    reads_code = True


@contextmanager
def reproducibly(seed: int = 0) -> Iterator[None]:
    """Seed torch, and give it one thread so that sums do not depend on the machine. Both are then undone."""
    with _TORCH_SETTINGS, torch.random.fork_rng():
        threads = torch.get_num_threads()
        torch.set_num_threads(1)
        torch.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_num_threads(threads)


def check_device(device: str) -> None:
    """Refuse a device that torch cannot compute on."""
    try:
        torch.zeros(1, device=device).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise KcgraphError(f"torch cannot use the device {device!r}: {str(error).splitlines()[0]}") from None


def train(network: Network, encoded: EncodedLog, options: FitOptions) -> None:
    """Leave the network with the weights of its best epoch."""
    held_out = validation_students(encoded.log, options.seed)
    checked = int(held_out[encoded.log.student].sum())
    answers = len(encoded.log) - checked
    size = min(_BATCH_ANSWERS, answers // _MIN_BATCHES + 1)
    groups = list(encoded.groups(np.flatnonzero(~held_out), size))
    checks = list(encoded.groups(np.flatnonzero(held_out), _BATCH_ANSWERS))
    optimizer = torch.optim.Adam(network.parameters(), _RATE, weight_decay=_PRIOR_PRECISION / answers)
    rng = np.random.default_rng(options.seed)
    best_loss, best_epoch, best = np.inf, 0, deepcopy(network.state_dict())
    for epoch in range(1, _MAX_EPOCHS + 1):
        network.train()
        for group in rng.permutation(len(groups)):
            optimizer.zero_grad()
            (_total_loss(network, encoded.batch(groups[group])) * len(groups) / answers).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1.0)
            optimizer.step()
        network.eval()
        with torch.no_grad():
            loss = sum(_total_loss(network, encoded.batch(group)).item() for group in checks) / checked
        options.progress(f"Epoch {epoch}: log loss {loss:.4f} on validation students")
        if loss < best_loss - _MIN_GAIN:
            best_loss, best_epoch, best = loss, epoch, deepcopy(network.state_dict())
        elif epoch - best_epoch < _PATIENCE:
            optimizer.param_groups[0]["lr"] /= 2
        else:
            break
    network.load_state_dict(best)


def _total_loss(network: Network, batch: Batch) -> Tensor:
    return nn.functional.binary_cross_entropy_with_logits(network(batch), batch.correct, reduction="sum")
