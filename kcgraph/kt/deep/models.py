"""The four deep tracers: with or without the KC layer, and with or without the submitted code."""

from __future__ import annotations

from typing import Any, ClassVar, Self

import numpy as np
import torch

from kcgraph.arrays import Floats
from kcgraph.data.log import Log
from kcgraph.kt.deep.batches import Catalogue, EncodedLog
from kcgraph.kt.deep.layers import Head, ItemHead, KCHead, Network
from kcgraph.kt.deep.training import check_device, reproducibly, train
from kcgraph.kt.ids import positions
from kcgraph.kt.tracer import FitOptions, Trace, Tracer

_READ_ANSWERS = 8192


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
