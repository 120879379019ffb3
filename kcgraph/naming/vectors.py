"""The sparse-matrix steps that naming and discovery share."""

import numpy as np
from scipy import sparse

from kcgraph.arrays import Floats, Ints

_LISTED = 200
_BLOCK = 2000


def membership(cluster: Ints, clusters: int | None = None) -> sparse.csr_array:
    """(rows, clusters) A 1 in the column of each row's cluster. A row of cluster -1 is empty."""
    rows = np.flatnonzero(cluster >= 0)
    shape = (len(cluster), cluster.max() + 1 if clusters is None else clusters)
    return sparse.csr_array((np.ones(len(rows), np.float32), (rows, cluster[rows])), shape)


def renumbered(cluster: Ints) -> Ints:
    """The same clusters, numbered from 0 with no gap."""
    return np.unique(cluster, return_inverse=True)[1]


def scaled_rows(matrix: sparse.csr_array, divisors: Floats) -> sparse.csr_array:
    """Each row over its divisor. An empty row may have a divisor of 0."""
    return sparse.csr_array(sparse.diags_array(1 / np.maximum(divisors, 1e-12)) @ matrix)


def unit_rows(matrix: sparse.csr_array) -> sparse.csr_array:
    """Rows of length 1, whose products are cosines."""
    return scaled_rows(matrix, np.sqrt(matrix.power(2).sum(axis=1)))


def tf_idf(counts: sparse.csr_array) -> sparse.csr_array:
    """(documents, words) Unit rows in which a word counts for less the more documents have it."""
    documents = np.bincount(counts.indices, minlength=counts.shape[1])
    rarity = np.log((counts.shape[0] + 1) / np.maximum(documents, 1))
    return unit_rows(counts.sqrt() @ sparse.diags_array(rarity))


def largest_in_rows(matrix: sparse.csr_array, count: int) -> sparse.csr_array:
    """Only the ``count`` largest entries of each row."""
    kept = matrix.copy()
    for row in np.flatnonzero(np.diff(kept.indptr) > count):
        values = kept.data[kept.indptr[row] : kept.indptr[row + 1]]
        values[np.argsort(-values, kind="stable")[count:]] = 0
    kept.eliminate_zeros()
    return kept


def nearest(vectors: sparse.csr_array, count: int) -> sparse.csr_array:
    """(rows, rows) Each row's cosine with the ``count`` others that are most like it.

    A word leads only to the rows in which it weighs most, so that the work grows as the input does.
    """
    index = largest_in_rows(vectors.T.tocsr(), _LISTED)
    blocks = [
        largest_in_rows(vectors[start : start + _BLOCK] @ index, count + 1)
        for start in range(0, vectors.shape[0], _BLOCK)
    ]
    return without_diagonal(sparse.vstack(blocks, format="csr"))


def without_diagonal(matrix: sparse.csr_array) -> sparse.csr_array:
    return sparse.csr_array(matrix - sparse.diags_array(matrix.diagonal()))
