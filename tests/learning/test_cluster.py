"""A real Dask scheduler and two worker processes, on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import pytest

import kcgraph
from kcgraph import workers as cluster

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@contextmanager
def cluster_in(folder, workers):
    """The scheduler's address, and the workers' processes. They import first from ``folder``."""
    command, contact = [sys.executable, "-m", "dask"], folder / "scheduler.json"
    path = os.pathsep.join([str(folder), str(Path(kcgraph.__file__).parent.parent)])
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start = partial(subprocess.Popen, cwd=folder, env=os.environ | {"PYTHONPATH": path}, **quiet)
    shared = [*LOOPBACK, "--scheduler-file", contact]
    processes = [start([*command, "scheduler", "--port", "0", *shared])]
    worker = [*command, "worker", *shared, "--no-nanny", "--nthreads", "1", "--local-directory", folder]
    processes += [start(worker) for _ in range(workers)]
    try:
        deadline = time.monotonic() + 90
        while not (contact.exists() and contact.read_text().endswith("}")) and time.monotonic() < deadline:
            time.sleep(0.1)
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=90)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


@pytest.fixture
def dask(tmp_path):
    with cluster_in(tmp_path, workers=2) as started:
        yield started


def test_the_graph_is_the_local_one_even_if_a_worker_dies(dask, tmp_path):
    address, workers = dask
    log, folder = kcgraph.simulate(kcs=10, students=2000, answers=100, seed=3).log, tmp_path / "log"
    folder.mkdir()
    for number, part in enumerate(log.iter_slices(70_001)):
        part.write_parquet(folder / f"{number}.parquet")

    def learned(name, **options):
        kcgraph.learn(folder, tmp_path / name, repeats=2, **options)
        return [(tmp_path / name / file).read_bytes() for file in ("edges.csv", "mastery.csv")]

    def kill_a_worker(message):
        if "again" in message:
            with distributed.Client(address, set_as_default=False) as client:
                assert [len(held) > 0 for held in client.has_what().values()] == [True, True]
            workers[0].kill()

    local = learned("local")
    assert learned("whole", cluster=address) == local
    assert learned("broken", cluster=address, progress=kill_a_worker) == local
    assert workers[0].poll() is not None


def test_an_absent_scheduler_is_a_clear_error(course, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_SECONDS", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(kcgraph.KcgraphError, match="No Dask scheduler answers"):
            kcgraph.learn(course / "log.csv", cluster=f"tcp://127.0.0.1:{unused.getsockname()[1]}")


def test_a_cluster_without_kcgraph_is_a_clear_error(course, tmp_path):
    (tmp_path / "kcgraph.py").write_text("raise ModuleNotFoundError('No module named kcgraph')")
    refused = pytest.raises(kcgraph.KcgraphError, match=r"The Dask worker .* has no kcgraph")
    with cluster_in(tmp_path, workers=1) as (address, _), refused:
        kcgraph.learn(course / "log.csv", cluster=address)


def test_independent_runs_are_spread_over_processes_or_a_cluster(dask):
    for place in ({"jobs": 2}, {"cluster": dask[0]}):
        results = dict(cluster.spread(lambda value: (value**2, os.getpid()), range(4), **place))
        assert {value: square for value, (square, _) in results.items()} == {0: 0, 1: 1, 2: 4, 3: 9}
        assert os.getpid() not in {process for _, process in results.values()}
    assert list(cluster.spread(abs, [])) == []
