"""The compiled loops over X or ``[X, 1]``, for X in CSR."""

from typing import Any

import numpy as np

from .._compile import in_place_kernel, kernel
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
    multiplies row i by ``factors[g, i]``.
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


@kernel
def sparse_apply(data: Array, indices: Array, indptr: Array, coefs: Array) -> Array:
    """Return the product with each row of `coefs`."""
    products = np.empty((len(coefs), len(indptr) - 1))
    for i in range(len(indptr) - 1):
        for k in range(len(coefs)):
            total = coefs[k, -1]
            for entry in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                total += data[entry] * coefs[k, np.uint32(indices[entry])]
            products[k, i] = total
    return products


@kernel
def sparse_correlate(
    data: Array, indices: Array, indptr: Array, residuals: Array, n_columns: int
) -> Array:
    """Return the transpose's product with each row of `residuals`."""
    products = np.zeros((len(residuals), n_columns))
    for i in range(len(indptr) - 1):
        for k in range(len(residuals)):
            residual = residuals[k, i]
            if residual == 0:  # as in the rows outside a fold
                continue
            products[k, -1] += residual
            for entry in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
                products[k, np.uint32(indices[entry])] += data[entry] * residual
    return products


@in_place_kernel
def sparse_product(left: Any, right: Any, is_symmetric: bool, out: Array) -> None:
    """Write the product of two matrices, each as its three arrays, over zeros.

    If it `is_symmetric`, one triangle is mirrored, and the indices must be sorted.
    """
    (data, indices, indptr), (values, places, starts) = left, right
    for i in range(len(out)):
        row, last = out[i], i if is_symmetric else out.shape[1]
        for entry in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            k, factor = np.int64(indices[entry]), data[entry]
            for other in range(np.uint64(starts[k]), np.uint64(starts[k + 1])):
                if places[other] > last:
                    break
                row[np.uint32(places[other])] += factor * values[other]
    if not is_symmetric:
        return
    for first in range(0, len(out), 8):  # a cache line of columns at a time
        for i in range(first + 1, len(out)):
            for j in range(first, min(first + 8, i)):
                out[j, i] = out[i, j]
