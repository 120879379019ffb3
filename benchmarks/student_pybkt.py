"""Microseconds of CPU for an update of pyBKT's ``Roster``: ``python student_pybkt.py LOG``.

Like ``tracing_pybkt.py``, this runs as a script in pyBKT's own environment.
"""

import sys
import time

import pandas as pd
from pyBKT.models import Model, Roster


def main(path: str) -> None:
    log = pd.read_csv(path).astype({"correct": int})
    model = Model(seed=0, num_fits=1, parallel=False)
    model.fit(data=log.assign(order_id=log.index, user_id=log["student"], skill_name=log["kc"]))
    roster = Roster(list(log["student"].unique()), list(log["kc"].unique()), model=model)
    rows = log[["kc", "student", "correct"]].to_numpy().tolist()
    start = time.process_time()
    for row in rows:
        roster.update_state(*row)
    print(round(1e6 * (time.process_time() - start) / len(rows)))


if __name__ == "__main__":
    main(*sys.argv[1:])
