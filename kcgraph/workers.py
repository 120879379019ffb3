"""The workers that compute the sums over students: this machine's cores, or a Dask cluster."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from os import cpu_count
from typing import Any

from threadpoolctl import threadpool_limits

from kcgraph.errors import KcgraphError

MAX_THREADS = 8

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Applies a function to each of some values and gives the results in order, as ``map`` does."""


@contextmanager
def threads() -> Iterator[Mapper]:
    """A mapper on this machine's cores. BLAS gets one thread, so its sums do not depend on their number."""
    with threadpool_limits(1), ThreadPoolExecutor(min(cpu_count() or 1, MAX_THREADS)) as pool:
        yield pool.map


@dataclass(frozen=True)
class Workers:
    """Where the sums over students are computed."""

    map: Mapper = map
    keep: Mapper = map
    """Like ``map``, but a result may stay where it was made. ``map`` takes such results as its values."""


CONNECT_SECONDS = 10


@contextmanager
def open_workers(address: str | None) -> Iterator[Workers]:
    """The workers of the Dask scheduler at this address, or local threads."""
    with threads() as mapper:
        if address is None:
            yield Workers(mapper, mapper)
        else:
            with _connect(address) as client:
                yield _on_cluster(client)


def _connect(address: str) -> Any:
    try:
        from distributed import Client
    except ModuleNotFoundError:
        raise KcgraphError(
            '--cluster needs Dask. In your clone of kcgraph, run: pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise KcgraphError(f"No Dask scheduler answers at {address}: {error}") from error
    try:
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except TimeoutError:
        client.close()
        raise KcgraphError(
            f"The Dask scheduler at {address} has no workers. Start one: dask worker {address}"
        ) from None
    return client


def _on_cluster(client: Any) -> Workers:
    from distributed import KilledWorker

    def keep(function: Callable[[Any], Any], values: Iterable[Any]) -> list[Any]:
        # The values travel inside the tasks, so the scheduler can redo whatever a lost worker held.
        return [client.submit(function, value, pure=False) for value in values]

    def gather(function: Callable[[Any], Any], values: Iterable[Any]) -> Iterator[Any]:
        futures = deque(keep(function, values))
        try:
            while futures:
                yield futures.popleft().result()
        except (CancelledError, KilledWorker) as error:
            raise KcgraphError(f"The cluster could not finish the work: {error}") from error

    return Workers(gather, keep)
