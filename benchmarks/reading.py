"""The CPU time and peak memory of reading a log, on Linux. ``python -m benchmarks.reading DATA``"""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl

READ = r"""
import re, sys, time
from kcgraph.data.read import read_log
start = time.process_time()
read_log(sys.argv[1], need_kcs=False)
print(time.process_time() - start, re.search(r"VmHWM:\s*(\d+)", open("/proc/self/status").read())[1])
"""
RUNS = 3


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


def measure(path: Path) -> tuple[float, int]:
    """The median seconds and megabytes of fresh processes."""
    command = [sys.executable, "-P", "-c", READ, str(path)]
    runs = [subprocess.check_output(command, text=True).split() for _ in range(RUNS)]
    seconds, kilobytes = np.median(np.array(runs, float), axis=0)
    return seconds, int(kilobytes) >> 10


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


if __name__ == "__main__":
    main(Path(sys.argv[1]))
