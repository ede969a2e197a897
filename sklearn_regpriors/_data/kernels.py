"""The compiled loop of a sparse Hessian."""

import numpy as np

from .._compile import kernel
from .._linalg import Array


@kernel
def sparse_gram(
    data: Array,
    indices: Array,
    indptr: Array,
    slots: Array,
    factors: Array,
    stride: int,
    m: int,
) -> Array:
    """Return the upper triangle of the Gram matrix of groups of scaled columns.

    Group g puts column j of ``[X, 1]`` in ``slots[g, j]``, unless that is -1, and
    multiplies row i by ``factors[g, i]``. X is CSR.
    """
    gram = np.zeros((m, m))
    places, values = np.empty(m, np.uint32), np.empty(m)
    for i in range(0, len(indptr) - 1, stride):
        size = 0
        for g in range(len(slots)):
            factor = factors[g, i]
            if factor == 0:
                continue
            for entry in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                slot = slots[g, np.uint32(indices[entry])]
                if slot >= 0:
                    places[size], values[size] = slot, factor * data[entry]
                    size += 1
            if slots[g, -1] >= 0:
                places[size], values[size] = slots[g, -1], factor
                size += 1
        for a in range(size):
            row, value = gram[places[a]], values[a]
            for b in range(np.uint64(a), np.uint64(size)):
                row[places[b]] += value * values[b]
    return gram
