"""Where a log is read, and sums over students and independent runs are computed: here, or on Dask."""

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from os import cpu_count
from pkgutil import resolve_name
from typing import Any, TypeVar

from threadpoolctl import threadpool_limits

from kcgraph import __version__
from kcgraph.data.log import AnyLog
from kcgraph.data.read import LogOptions, LogSource, read_log
from kcgraph.errors import KcgraphError
from kcgraph.progress import Progress

THREADS = min(cpu_count() or 1, 8)
CONNECT_SECONDS = 10

Value = TypeVar("Value")
Result = TypeVar("Result")
Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterable[Any]]
"""Applies a function to each of some values and gives the results in order, as ``map`` does."""


@contextmanager
def threads() -> Iterator[Mapper]:
    """A mapper on this machine's cores."""
    with _pool() as pool:
        yield pool.map


@contextmanager
def _pool() -> Iterator[Executor]:
    """BLAS gets one thread, so that its sums do not depend on the number of cores."""
    with threadpool_limits(1), ThreadPoolExecutor(THREADS) as pool:
        yield pool


def _streamed(
    pool: Executor, function: Callable[[Value], Result], values: Iterable[Value]
) -> Iterator[Result]:
    """Like ``pool.map``, but only a few values and results are in memory at once."""
    waiting: deque[Future[Result]] = deque()
    for value in values:
        waiting.append(pool.submit(function, value))
        if len(waiting) > THREADS:
            yield waiting.popleft().result()
    while waiting:
        yield waiting.popleft().result()


@dataclass(frozen=True)
class Workers:
    """Where the sums over students are computed."""

    map: Mapper = map
    keep: Mapper = map
    """Like ``map``, but a result may stay where it was made. ``map`` takes such results as its values."""
    client: Any = None
    """Dask's, on a cluster."""

    def read_log(self, source: LogSource, options: LogOptions, progress: Progress) -> AnyLog:
        """The log. Parquet files that every worker of a cluster can see are read there, and stay there."""
        if self.client is None:
            return read_log(source, **options)
        from kcgraph.data.parquet import ParquetLog

        if (files := ParquetLog.of(source, options)) and (own := files.versions()):
            seen = self.client.run(files.versions)
            if all(found == own for found in seen.values()):
                return files.read(len(seen), partial(_submit_at, self.client, sorted(seen)), progress)
            progress("Not every worker has the same files at the same paths, so they are read here")
        return read_log(source, **options)


@contextmanager
def open_workers(address: str | None) -> Iterator[Workers]:
    """The workers of the Dask scheduler at this address, or local threads."""
    with _pool() as pool:
        if address is None:
            yield Workers(partial(_streamed, pool), pool.map)
        else:
            with _connected(address) as client:
                yield Workers(partial(_gather, client), partial(_submit, client), client)


def spread(
    function: Callable[[Value], Result],
    values: Iterable[Value],
    cluster: str | None = None,
    jobs: int | None = None,
) -> Iterator[tuple[Value, Result]]:
    """Each value with its result, as they finish. For runs of Python code, which threads do not speed up.

    They run on the Dask scheduler at ``cluster``, or in ``jobs`` processes: by default one for each core, and
    with 1 in this process. The function may be a closure, and the calling script needs no main guard.
    """
    values = list(values)
    if cluster is None:
        import joblib

        # After Ctrl-C or a failure, joblib warns of the tasks that it abandons.
        warnings.filterwarnings("ignore", ".* tasks (which|have been)", UserWarning, "joblib")

        processes = max(1, min(jobs or joblib.cpu_count(), len(values)))
        tasks = (joblib.delayed(_numbered)(function, *entry) for entry in enumerate(values))
        for number, result in joblib.Parallel(processes, return_as="generator_unordered")(tasks):
            yield values[number], result
    else:
        with _connected(cluster) as client:
            from distributed import as_completed

            futures = dict(zip(_submit(client, function, values), values, strict=True))
            for future in as_completed(futures, loop=client.loop):
                yield futures[future], future.result()


def _numbered(function: Callable[[Value], Result], number: int, value: Value) -> tuple[int, Result]:
    return number, function(value)


@contextmanager
def _connected(address: str) -> Iterator[Any]:
    """A client of a cluster that can do the work. Failures of the cluster become clear errors."""
    try:
        from distributed import Client, KilledWorker
    except ModuleNotFoundError:
        raise KcgraphError(
            '--cluster needs Dask. In your clone of kcgraph, run: pip install ".[cluster]"'
        ) from None
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise KcgraphError(f"No Dask scheduler answers at {address}: {error}") from error
    with client:
        try:
            client.wait_for_workers(1, timeout=CONNECT_SECONDS)
        except TimeoutError:
            raise KcgraphError(
                f"The Dask scheduler at {address} has no workers. Start one: dask worker {address}"
            ) from None
        _check_installed(client)
        try:
            yield client
        except (CancelledError, KilledWorker) as error:
            raise KcgraphError(f"The cluster could not finish the work: {error}") from error


def _check_installed(client: Any) -> None:
    """The scheduler unpacks the tasks too, so it needs this kcgraph as much as the workers do."""
    probe = resolve_name, "kcgraph:__version__"
    found = {f"worker {at}": version for at, version in client.run(*probe, on_error="return").items()}
    try:
        found["scheduler"] = client.run_on_scheduler(*probe)
    except (ImportError, AttributeError):
        found["scheduler"] = None
    for machine, version in found.items():
        if version != __version__:
            has = f"has kcgraph {version}" if isinstance(version, str) else "has no kcgraph"
            raise KcgraphError(
                f"The Dask {machine} {has}. Install kcgraph {__version__} beside the scheduler and "
                "every worker, and restart them."
            )


def _submit(client: Any, function: Callable[[Any], Any], values: Iterable[Any]) -> list[Any]:
    # The values travel inside the tasks, so the scheduler can redo whatever a lost worker held.
    return [client.submit(function, value, pure=False) for value in values]


def _gather(client: Any, function: Callable[[Any], Any], values: Iterable[Any]) -> Iterator[Any]:
    futures = deque(_submit(client, function, values))
    while futures:
        yield futures.popleft().result()


def _submit_at(
    client: Any, workers: Sequence[str], place: int, function: Callable[..., Any], *values: Any
) -> Any:
    """Start a task on one of these workers or, if that one is lost, on another.

    Left to itself, Dask spreads many small tasks evenly, and so copies the answers to every worker.
    """
    wish = [workers[place % len(workers)]]
    return client.submit(function, *values, pure=False, workers=wish, allow_other_workers=True)
