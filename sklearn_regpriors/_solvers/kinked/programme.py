"""Rows and a penalty as one linear or quadratic programme, for the simplex method."""

from typing import NamedTuple

import numpy as np

from ..._linalg import Array, count, diagonal, probe_vector
from ..problem import Box, Penalty

# Residuals are moved by about this share of their spread, since ties would stall it.
_JITTER = 1e-11
_RIDGE = 1e-10  # of the metric that measures directions, for collinear columns


class Kinks(NamedTuple):
    """The terms ``max(low r, high r)`` of ``r = y - A'w``."""

    A: Array  # (m, n)
    y: Array
    low: Array
    high: Array

    def joined(self, other: Kinks) -> Kinks:
        if not len(other.y):
            return self
        return Kinks(*(np.concatenate(pair, axis=-1) for pair in zip(self, other)))


class Vertex(NamedTuple):
    coef: Array
    slopes: Array  # of the rows
    n_steps: int


def solve(
    rows: Kinks, penalty: Penalty, box: Box, start: Array, spread: float, max_steps: int
) -> Vertex:
    """Minimise from a start within the box. `spread` is that of y."""
    from .kernels import simplex  # numba is slow to import

    n, m, gram = len(rows.y), len(start), rows.A.dot(rows.A.T)
    # A column may be empty in these rows. Its size then hardly matters.
    squares = np.where(gram.diagonal() > 0, gram.diagonal(), 1)
    diagonal(gram)[:] = squares * (1 + _RIDGE)
    basis, sizes = np.eye(m, 2 * m), np.sqrt(squares / n)
    basis[:, m:] = np.linalg.cholesky(gram)

    column, places, priors = _prior_kinks(penalty.l1, box, sizes)
    A, y, low, high = rows.joined(priors).joined(_walls(box, sizes))
    A, coef, jitter = np.ascontiguousarray(A), start.copy(), _JITTER * spread
    residuals = y - coef.dot(A)
    tied_rows = np.flatnonzero(abs(residuals[:n]) < jitter / 10)[: 2 * m]
    ties = np.append(n + np.flatnonzero(coef[column] == places), tied_rows)
    residuals[:n] += jitter * probe_vector(n)
    slopes = np.where((residuals > 0) & (high < np.inf) | (low == -np.inf), high, low)

    gradient_sizes = sizes * (rows.high - rows.low).sum() + penalty.l2 * abs(coef)
    data = A, low, high, penalty.l2, sizes, gradient_sizes
    state = coef, residuals, slopes, A.dot(slopes) - penalty.l2 * coef
    n_steps, held = simplex(data, state, basis, ties, max_steps)

    basis, held = basis[held >= 0, :m], held[held >= 0]
    coef += (y[held] - coef.dot(A[:, held])).dot(basis)  # which undoes the jitter
    if len(column):
        is_on = abs(coef[column] - places) * sizes[column] < jitter / 10
        is_on[held[held >= n] - n] = True
        coef = np.clip(coef, box.lower, box.upper)
        coef[column[is_on]] = places[is_on]
    return Vertex(coef, slopes[:n], n_steps)


def _walls(box: Box, sizes: Array) -> Kinks:
    """Return any constraints, as kinks with an endless slope."""
    normals, floors = box.constraints or (np.empty((0, len(sizes))), sizes[:0])
    lengths = np.linalg.norm(normals / sizes, axis=1) + 1e-150
    zeros = np.zeros(len(floors))
    return Kinks(normals.T / lengths, floors / lengths, zeros, zeros + np.inf)


def _prior_kinks(l1: Array, box: Box, sizes: Array) -> tuple[Array, Array, Kinks]:
    """Return the L1 penalty and the bounds as kinks, and their columns and places."""
    (lower, upper, is_bounded, _), m = box, len(l1)
    if not (is_bounded or count(l1)):
        none = l1[:0]
        return none.astype(np.intp), none, Kinks(np.empty((m, 0)), none, none, none)
    zero, wall = np.zeros(m), np.full(m, np.inf)
    at_zero = zero, np.where(upper == 0, -wall, -l1), np.where(lower == 0, wall, l1)
    places, low, high = np.hstack([at_zero, (lower, zero, wall), (upper, -wall, zero)])
    is_used = (low < high) & np.isfinite(places)
    is_used[m:] &= places[m:] != 0
    column = np.flatnonzero(is_used) % m
    size, places = sizes[column], places[is_used]  # scaled to be like the other rows
    A = (np.arange(m)[:, None] == column) * size
    kinks = Kinks(A, places * size, low[is_used] / size, high[is_used] / size)
    return column, places, kinks
