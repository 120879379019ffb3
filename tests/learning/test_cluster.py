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

import polars as pl
import pytest

import kcgraph
from kcgraph import workers as cluster
from kcgraph.data.log import RemoteLog
from kcgraph.data.parquet import ParquetLog
from kcgraph.data.sampling import shards
from kcgraph.progress import silent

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


@pytest.fixture(scope="module")
def address(tmp_path_factory):
    with cluster_in(tmp_path_factory.mktemp("cluster"), workers=2) as (address, _):
        yield address


@pytest.fixture(autouse=True)
def in_another_folder_than_the_workers(tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path_factory.mktemp("client"))


@pytest.fixture(scope="module")
def small():
    return kcgraph.simulate(kcs=5, students=100, answers=40, seed=1).log


def in_files(log):
    """A folder of three files, each with some answers of every student."""
    folder = Path("log")
    folder.mkdir()
    for number in range(3):
        log.gather_every(3, number).write_parquet(folder / f"{number}.parquet")
    return folder


def learned(log, name, **options):
    kcgraph.learn(log, name, **options)
    return [Path(name, file).read_bytes() for file in ("graph.json", "edges.csv", "mastery.csv")]


def keep_the_log_from_the_client(monkeypatch):
    monkeypatch.setattr(cluster, "read_log", lambda *_, **__: pytest.fail("The client read the log."))
    monkeypatch.setattr(RemoteLog, "whole", lambda _: pytest.fail("The client fetched the log."))


def test_the_graph_is_the_local_one_even_if_a_worker_dies_with_its_pieces(tmp_path, monkeypatch):
    folder = in_files(kcgraph.simulate(kcs=10, students=2000, answers=100, seed=3).log)
    local = learned(folder, "local", repeats=2)
    keep_the_log_from_the_client(monkeypatch)

    def kill_a_worker(message):
        if "Weighing every set" in message:
            with distributed.Client(address, set_as_default=False) as client:
                pieces = [str(keys).count("attempt-") for keys in client.has_what().values()]
            assert pieces == [2, 2]
            workers[0].kill()

    with cluster_in(tmp_path, workers=2) as (address, workers):
        assert learned(folder, "whole", repeats=2, cluster=address) == local
        assert learned(folder, "broken", repeats=2, cluster=address, progress=kill_a_worker) == local
        assert sum(worker.poll() is not None for worker in workers) == 1


def test_a_list_of_files_with_a_qmatrix_and_item_text_stays_on_the_workers(address, small, monkeypatch):
    files, tags = sorted(in_files(small.drop("kc")).iterdir()), small.select("item", "kc").unique()
    tags.write_csv("qmatrix.csv")
    options = {"qmatrix": "qmatrix.csv", "items": tags.select("item", text="Simplify " + pl.col("kc"))}
    local = learned(files, "local", **options)
    keep_the_log_from_the_client(monkeypatch)
    assert learned(files, "remote", cluster=address, **options) == local


@pytest.mark.parametrize("source", ["log", "log/0.parquet"])
def test_shards_are_shared_out_among_the_workers(address, small, source):
    in_files(small)
    with cluster.open_workers(address) as workers:
        log = workers.read_log(source, {}, silent)
        found = list(workers.map(lambda shard: (len(shard), os.getpid()), shards(log, 400)))
    assert sum(answers for answers, _ in found) == len(log) == len(pl.read_parquet(source))
    assert len({process for _, process in found}) == 2


@pytest.mark.parametrize("options", [{"unordered": True}, {"tracer": "bkt"}], ids=str)
def test_what_needs_the_whole_log_fetches_it(address, small, options):
    folder = in_files(small)
    assert learned(folder, "remote", cluster=address, **options) == learned(folder, "local", **options)


def test_other_files_and_those_that_a_worker_sees_differently_are_read_here(address, small, monkeypatch):
    small.write_csv("log.csv")
    folder, local, lines = in_files(small), learned("log.csv", "local"), []
    monkeypatch.setattr(ParquetLog, "read", lambda *_: pytest.fail("A worker read the log."))
    assert learned("log.csv", "text", cluster=address) == local
    local = learned(folder, "files")
    monkeypatch.setattr("kcgraph.data.parquet._files", lambda _: [folder / "0.parquet"])
    assert learned(folder, "apart", cluster=address, progress=lines.append) == local
    assert any("Not every worker has the same files" in line for line in lines)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda path: path.write_text("no parquet"), "1.parquet cannot be read"),
        (
            lambda path: pl.read_parquet(path).with_columns(correct=pl.lit("maybe")).write_parquet(path),
            "1.parquet, row 1: 'maybe'",
        ),
        (Path.unlink, "1.parquet does not exist"),
    ],
)
def test_an_error_in_a_file_has_the_local_message(address, small, spoil, cause):
    files, messages = sorted(in_files(small).iterdir()), set()
    spoil(files[1])
    for place in (None, address):
        with pytest.raises(kcgraph.KcgraphError, match=cause) as caught:
            kcgraph.learn(files, cluster=place)
        messages.add(str(caught.value))
    assert len(messages) == 1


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


def test_independent_runs_are_spread_over_processes_or_a_cluster(address):
    for place in ({"jobs": 2}, {"cluster": address}):
        results = dict(cluster.spread(lambda value: (value**2, os.getpid()), range(4), **place))
        assert {value: square for value, (square, _) in results.items()} == {0: 0, 1: 1, 2: 4, 3: 9}
        assert os.getpid() not in {process for _, process in results.values()}
    assert list(cluster.spread(abs, [])) == []
