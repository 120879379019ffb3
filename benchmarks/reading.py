"""The CPU time and peak memory of reading a log, and the memory of ``learn`` on a cluster, on Linux.

``python -m benchmarks.reading DATA``
"""

import re
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

import kcgraph

READ = """
import sys, time
from kcgraph.data.read import read_log
start = time.process_time()
read_log(sys.argv[1], need_kcs=False)
print(time.process_time() - start, open("/proc/self/status").read())
"""
LEARN = """
import sys, kcgraph
kcgraph.learn(sys.argv[1], cluster=sys.argv[2] or None)
print(open("/proc/self/status").read())
"""
RUNS = 3
WORKERS = 4


def long_log(answers: int, path: Path) -> Path:
    """Students with 300 answers each, to 2,000 items on 100 KCs."""
    rng, at = np.random.default_rng(0), np.arange(answers)
    item = rng.integers(2000, size=answers)
    numbers = {"student": at // 300, "item": item, "kc": item % 100, "correct": rng.integers(2, size=answers)}
    ids = {role: pl.lit(role[0]) + pl.col(role).cast(pl.String) for role in ("student", "item", "kc")}
    pl.DataFrame(numbers | {"time": at % 300}).with_columns(**ids).write_csv(path)
    return path


def matrix(students: int, items: int, path: Path) -> Path:
    marks = np.random.default_rng(0).integers(2, size=(students, items))
    pl.DataFrame(marks, [f"Q{at}" for at in range(items)]).with_row_index("id").write_csv(path)
    return path


def by_month(folder: Path) -> Path:
    """10 million answers in eight files, each with some of every student's."""
    log = kcgraph.simulate(kcs=116, students=20_000, answers=500, order="curriculum").log
    folder.mkdir()
    for (month,), rows in log.group_by(pl.col("time") // 63):
        rows.write_parquet(folder / f"{month}.parquet")
    return folder


def output(program: str, *arguments: Path | str) -> str:
    return subprocess.check_output([sys.executable, "-P", "-c", program, *arguments], text=True)


def peak(status: str) -> int:
    """The most megabytes that a process has held, from its status file."""
    return int(re.findall(r"VmHWM:\s*(\d+)", status)[0]) >> 10


def measure(path: Path) -> tuple[float, int]:
    """The median seconds and megabytes of fresh processes."""
    runs = [output(READ, path) for _ in range(RUNS)]
    seconds, megabytes = np.median([(float(run.split()[0]), peak(run)) for run in runs], axis=0)
    return seconds, int(megabytes)


def on_cluster(folder: Path) -> tuple[int, list[int]]:
    """The megabytes of ``learn``'s client, and of each worker."""
    from distributed import Client, LocalCluster

    local = {"host": "127.0.0.1", "dashboard_address": None, "memory_limit": 0}
    with LocalCluster(n_workers=WORKERS, threads_per_worker=1, **local) as cluster, Client(cluster) as client:
        own = peak(output(LEARN, folder, cluster.scheduler_address))
        return own, sorted(map(peak, client.run(Path("/proc/self/status").read_text).values()))


def main(data: Path) -> None:
    with TemporaryDirectory() as scratch:
        cases = {
            "Junyi, 3.4M answers, parquet": data / "junyi-ordered" / "log.parquet",
            "1M answers, CSV": long_log(10**6, Path(scratch, "1m.csv")),
            "10M answers, CSV": long_log(10**7, Path(scratch, "10m.csv")),
            "30 students by 2,000 items": matrix(30, 2000, Path(scratch, "matrix.csv")),
        }
        for name, path in cases.items():
            print("| {} | {:.2f} s | {:,} MB |".format(name, *measure(path)))
        folder = by_month(Path(scratch, "months"))
        print(f"learn, 10M answers in 8 files: {peak(output(LEARN, folder, '')):,} MB in one process")
        print("On a cluster: the client {:,} MB, the workers {} MB".format(*on_cluster(folder)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
