"""Sums over students, for every pair of KCs at once."""

import numpy as np

from kcgraph.arrays import Floats, Ints

_BLOCK_CELLS = 2**22
_SPARSE_COST = 400
"""How many dense multiplications take as long as a sparse one."""
_CHEAP = 2e10
"""Dense multiplications that take less time than importing SciPy."""


def pair_sums(row: Ints, kc: Ints, values: Floats, kcs: int, others: Floats | None = None) -> Floats:
    """(kcs, kcs) float32: the sum over rows of one KC's value times another's, or times its ``others``.

    A row is usually a student. The arrays list each (row, KC) at most once, sorted by row. What they leave
    out counts as 0.
    """
    counts = np.bincount(row)
    sides = [values] if others is None else [values, others]
    if len(counts) * kcs**2 > _CHEAP + _SPARSE_COST * (counts @ counts):
        from scipy.sparse import csr_array

        tables = [csr_array((side.astype(np.float32), (row, kc)), (len(counts), kcs)) for side in sides]
        return (tables[0].T @ tables[-1]).toarray()
    sums = np.zeros((kcs, kcs), np.float32)
    height = max(1, _BLOCK_CELLS // max(kcs, 1))
    for first in range(0, len(counts), height):
        part = slice(*np.searchsorted(row, [first, first + height]))
        blocks = np.zeros((len(sides), min(height, len(counts) - first), kcs), np.float32)
        for block, side in zip(blocks, sides, strict=True):
            block[row[part] - first, kc[part]] = side[part]
        sums += blocks[0].T @ blocks[-1]
    return sums
