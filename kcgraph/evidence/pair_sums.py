"""Sums over students, for every pair of KCs at once."""

import numpy as np

from kcgraph.arrays import Floats, Ints

_BLOCK_CELLS = 2**22
_SPARSE_COST = 400
"""How many dense multiplications take as long as a sparse one."""
_CHEAP = 2e10
"""Dense multiplications that take less time than importing SciPy."""


def pair_sums(student: Ints, kc: Ints, values: Floats, kcs: int) -> Floats:
    """(kcs, kcs) float32: the sum over students of their value for one KC times that for another.

    The arrays list each (student, KC) at most once, sorted by student. What they leave out counts as 0.
    """
    counts = np.bincount(student)
    if len(counts) * kcs**2 > _CHEAP + _SPARSE_COST * (counts @ counts):
        from scipy.sparse import csr_array

        table = csr_array((values.astype(np.float32), (student, kc)), shape=(len(counts), kcs))
        return (table.T @ table).toarray()
    sums = np.zeros((kcs, kcs), np.float32)
    height = max(1, _BLOCK_CELLS // max(kcs, 1))
    for first in range(0, len(counts), height):
        part = slice(*np.searchsorted(student, [first, first + height]))
        block = np.zeros((min(height, len(counts) - first), kcs), np.float32)
        block[student[part] - first, kc[part]] = values[part]
        sums += block.T @ block
    return sums
