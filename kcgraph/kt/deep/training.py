"""Training a network until held-out students stop improving."""

from collections.abc import Iterator
from contextlib import contextmanager
from copy import deepcopy
from threading import Lock

import numpy as np
import torch
from torch import Tensor, nn

from kcgraph.errors import KcgraphError
from kcgraph.kt.deep.batches import Batch, EncodedLog
from kcgraph.kt.deep.layers import Network
from kcgraph.kt.holdout import validation_students
from kcgraph.kt.tracer import FitOptions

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
