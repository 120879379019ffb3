"""pyBKT on a log: ``python tracing_pybkt.py TRAIN TEST OUT [forgets]``.

pyBKT 1.4.3 needs older releases of NumPy and scikit-learn than kcgraph, so this runs as a script in an
environment of its own. It treats an answer's KCs as ``bkt`` does: a row for each, and the mean prediction.
"""

import sys
from pathlib import Path

import pandas as pd
from pyBKT.models import Model


def tag_rows(path: str) -> pd.DataFrame:
    """A row for each answer and KC, under pyBKT's names."""
    log = pd.read_csv(path).rename(columns={"student": "user_id"})
    tags = log.assign(order_id=log.index, skill_name=log["kc"].str.split("~~")).explode("skill_name")
    return tags.reset_index(drop=True)


def main(train: str, test: str, out: str, *variant: str) -> None:
    # One random start, in place of the default five, is pyBKT at its fastest.
    model = Model(seed=0, num_fits=1)
    model.fit(data=tag_rows(train), forgets="forgets" in variant)
    tags = model.predict(data=tag_rows(test)).rename(columns={"correct_predictions": "predicted"})
    tags.groupby("order_id")[["correct", "predicted"]].mean().to_csv(Path(out, "predictions.csv"))


if __name__ == "__main__":
    main(*sys.argv[1:])
