"""How the time and memory of ``kcgraph trace`` grow with the log. Needs Linux or macOS.

python -m benchmarks.tracing_scale [--students N ...] [--model NAME]
"""

import argparse
import os
import subprocess
import sys
import time

from benchmarks.common import OUT, markdown_table

FOLDER = OUT / "tracing_scale"
COMMAND = [sys.executable, "-m", "kcgraph"]


def measure(students: int, model: str) -> list[object]:
    course = ["--kcs", "116", "--answers", "500", "--multi-kc", "0.2", "--students", str(students)]
    subprocess.run([*COMMAND, "simulate", "--out", FOLDER, *course], check=True, capture_output=True)
    start = time.perf_counter()
    command = [*COMMAND, "trace", FOLDER / "log.csv", "--model", model, "--out", FOLDER / "model"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        raise subprocess.CalledProcessError(status, command)
    seconds, cpu = time.perf_counter() - start, usage.ru_utime + usage.ru_stime
    megabytes = usage.ru_maxrss >> (20 if sys.platform == "darwin" else 10)
    return [f"{500 * students:,}", f"{seconds:.1f}", f"{cpu:.1f}", megabytes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--students", type=int, nargs="+", default=[200, 2000, 20000])
    parser.add_argument("--model", default="history")
    args = parser.parse_args()
    rows = [measure(students, args.model) for students in args.students]
    print(markdown_table(["Answers", "Seconds", "CPU seconds", "Peak MB"], rows))


if __name__ == "__main__":
    main()
