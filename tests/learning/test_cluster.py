"""A real Dask scheduler and two worker processes, on loopback."""

import json
import socket
import subprocess
import sys
import time

import pytest

import kcgraph
from kcgraph import workers as cluster

distributed = pytest.importorskip("distributed")

LOOPBACK = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]


@pytest.fixture
def dask(tmp_path):
    """The scheduler's address, and the workers' processes."""
    command, contact = [sys.executable, "-m", "dask"], tmp_path / "scheduler.json"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    shared = [*LOOPBACK, "--scheduler-file", contact]
    processes = [subprocess.Popen([*command, "scheduler", "--port", "0", *shared], **quiet)]
    worker = [*command, "worker", *shared, "--no-nanny", "--nthreads", "1", "--local-directory", tmp_path]
    processes += [subprocess.Popen(worker, **quiet) for _ in range(2)]
    try:
        deadline = time.monotonic() + 90
        while not (contact.exists() and contact.read_text().endswith("}")) and time.monotonic() < deadline:
            time.sleep(0.1)
        address = json.loads(contact.read_text())["address"]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=90)
        yield address, processes[1:]
    finally:
        for process in processes:
            process.kill()
            process.wait()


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
