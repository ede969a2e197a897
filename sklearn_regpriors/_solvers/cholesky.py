"""Compiled helpers that keep R, the Cholesky factor of some columns of a Gram matrix.

R is the leading k by k block of `factor`, and `order` lists its columns.
"""

import numpy as np

from .._compile import helper
from .._linalg import Array

ROUNDING = 1e-14  # of a gradient or a pivot, relative to the terms that it sums
BLOCK = 24  # columns that join R in one pass over it


@helper
def forward(factor: Array, k: int, x: Array) -> None:
    """Solve ``R'z = x`` in place, two rows of R at a time."""
    for i in range(0, k - 1, 2):
        a = x[i] = x[i] / factor[i, i]
        b = x[i + 1] = (x[i + 1] - a * factor[i, i + 1]) / factor[i + 1, i + 1]
        row, below = np.uint64(i), np.uint64(i + 1)
        for j in range(np.uint64(i + 2), np.uint64(k)):
            x[j] -= a * factor[row, j] + b * factor[below, j]
    if k % 2:
        x[k - 1] /= factor[k - 1, k - 1]


@helper
def backward(factor: Array, k: int, z: Array, x: Array) -> None:
    """Solve ``Rx = z``, two rows of R at a time."""
    if k % 2:
        x[k - 1] = z[k - 1] / factor[k - 1, k - 1]
    for i in range(k - k % 2 - 2, -1, -2):
        a, b = z[i], z[i + 1]
        row, below = np.uint64(i), np.uint64(i + 1)
        for j in range(np.uint64(i + 2), np.uint64(k)):
            a -= factor[row, j] * x[j]
            b -= factor[below, j] * x[j]
        x[i + 1] = b / factor[i + 1, i + 1]
        x[i] = (a - factor[i, i + 1] * x[i + 1]) / factor[i, i]


@helper
def _substitute(factor: Array, first: int, last: int, x: Array) -> None:
    """Like `forward`, within a small block on the diagonal of R."""
    for i in range(np.uint64(first), np.uint64(last)):
        total = x[i]
        for row in range(np.uint64(first), i):
            total -= x[row] * factor[row, i]
        x[i] = total / factor[i, i]


@helper
def _eliminate(factor: Array, first: int, k: int, x: Array, y: Array) -> None:
    """Subtract four rows of R from two vectors, three times as fast as one by one."""
    a, b = np.uint64(first), np.uint64(first + 1)
    c, d = np.uint64(first + 2), np.uint64(first + 3)
    xa, xb, xc, xd, ya, yb, yc, yd = x[a], x[b], x[c], x[d], y[a], y[b], y[c], y[d]
    for j in range(np.uint64(first + 4), np.uint64(k)):
        ra, rb, rc, rd = factor[a, j], factor[b, j], factor[c, j], factor[d, j]
        x[j] -= xa * ra + xb * rb + xc * rc + xd * rd
        y[j] -= ya * ra + yb * rb + yc * rc + yd * rd


@helper
def _project(
    gram: Array, factor: Array, order: Array, k: int, columns: Array, block: Array
) -> None:
    """Start new columns of R: `forward` on those of the Gram, in one pass over R."""
    size = len(columns)
    for c in range(size + size % 2):
        for i in range(k):
            block[c, i] = gram[columns[c], order[i]] if c < size else 0.0
    for first in range(0, k, 4):
        last = first + 4 if first + 4 < k else k
        for c in range(size):
            _substitute(factor, first, last, block[c])
        for c in range(0, size if last < k else 0, 2):
            _eliminate(factor, first, k, block[c], block[c + 1])


@helper
def _append(
    gram: Array,
    l2: Array,
    factor: Array,
    order: Array,
    first: int,
    k: int,
    block: Array,
) -> float:
    """Extend R by column ``order[k]``. Return the share of it that is new.

    `block` holds R's columns from `first` on, and then this one, as `_project` left it.
    """
    j, x = order[k], block[k - first]
    for i in range(first, k):
        total = gram[j, order[i]]
        for row in range(i):
            total -= block[i - first, row] * x[row]
        x[i] = total / factor[i, i]
    whole = pivot = gram[j, j] + l2[j]
    for i in range(k):
        factor[i, k] = x[i]
        pivot -= x[i] * x[i]
    # A dependent column gets a tiny pivot: the next step then runs along the null
    # direction until some coefficient leaves.
    factor[k, k] = np.sqrt(pivot if pivot > ROUNDING * whole else ROUNDING * whole)
    return pivot / whole


@helper
def join(
    gram: Array,
    l2: Array,
    factor: Array,
    order: Array,
    k: int,
    columns: Array,
    least_new: Array,
    skips: bool,
    block: Array,
) -> int:
    """Extend R by the columns that have a large enough new share, and return k.

    Unless it `skips` a column that has not, it stops there.
    """
    first = k
    for c in range(len(columns)):
        if c % BLOCK == 0:
            first = k
            _project(gram, factor, order, k, columns[c : c + BLOCK], block)
        for i in range(first if c % BLOCK > k - first else 0):  # fill a skipped place
            block[k - first, i] = block[c % BLOCK, i]
        order[k] = columns[c]
        new = _append(gram, l2, factor, order, first, k, block)
        if new > least_new[c] and k + 1 + skips < len(factor):
            k += 1
        elif not skips:
            break
    return k


@helper
def remove(factor: Array, order: Array, k: int, gone: int, z: Array) -> None:
    """Delete a column of R by Givens rotations, which turn z as well."""
    one = np.uint64(1)
    for i in range(np.uint64(gone + 1)):
        for j in range(np.uint64(gone), np.uint64(k - 1)):
            factor[i, j] = factor[i, j + one]
    for i in range(gone, k - 1):
        a, b = factor[i, i], factor[i + 1, i + 1]
        length = np.sqrt(a * a + b * b)
        c, s = a / length, b / length
        row, below = np.uint64(i), np.uint64(i + 1)
        for j in range(row, np.uint64(k - 1)):
            a, b = factor[row, j], factor[below, j + one]
            factor[row, j] = c * a + s * b
            factor[below, j] = c * b - s * a
        z[i], z[i + 1] = c * z[i] + s * z[i + 1], c * z[i + 1] - s * z[i]
        order[i] = order[i + 1]


@helper
def shrinkage(
    l2: Array, factor: Array, order: Array, k: int, i: int, x: Array
) -> float:
    """Return what column i of R adds to ``trace(diag(l2) inv(R'R))``."""
    for row in range(k):
        x[row] = 1.0 if row == i else 0.0
    forward(factor, k, x)
    backward(factor, k, x, x)
    total = 0.0
    for row in range(k):
        total += l2[order[row]] * x[row] * x[row]
    return total / x[i]
