"""Ridge by preconditioned conjugate gradients, for data too large to factorise."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ... import _accuracy as accuracy
from ..._data import Rows
from ..._linalg import Array, count, median, probe_vector
from ..problem import Solution
from .direct import shared_df


def conjugate_gradients(
    rows: Rows,
    l2: Array,
    free: Array,
    tol: float,
    max_iter: int,
    start: Array | None,
    with_df: bool,
) -> Solution:
    """Solve ``(X'X + diag(l2)) w = X'y`` for each target (Barrett et al. 1994).

    `df` is Hutchinson's (1989) estimate ``z'Hz`` of the hat matrix's trace, from one
    vector z of random signs.
    """
    X, steps, pinned = rows.X, [1], np.flatnonzero(~free)
    inverse_diagonal = free / _preconditioner(rows, l2, free)
    # X'X + diag(l2) is at least diag(l2), so the residual bounds the error.
    least = np.where(free, np.where(l2 > 0, l2, accuracy.WEAK_L2 * rows.norms**2), 1.0)

    def multiply(coef: Array) -> Array:
        image = X.correlate(X.apply(coef[None]))[0]
        image += l2 * coef
        image[pinned] = 0
        return image

    def solve(rhs: Array, coef: Array | None, tol: float) -> Array:
        coef, taken = _iterate(
            multiply, rhs * free, coef, inverse_diagonal, least, tol, max_iter
        )
        steps.append(taken)
        return coef

    starts: Any = [None] * rows.n_targets
    if start is not None and l2[free].all():  # else it would spoil the least norm
        starts = start * free
    coefs = [solve(rhs, coef, 10 * tol) for rhs, coef in zip(rows.xty, starts)]
    trace, n_free = np.nan, count(free)
    if with_df and n_free > rows.n_rows:  # the smaller space gives the steadier one
        rhs = X.correlate(np.sign(probe_vector(rows.n_rows))[None])[0]
        trace = rhs @ solve(rhs, None, accuracy.TRACE_TOL)
    elif with_df:
        rhs = np.sign(probe_vector(len(l2))) * np.sqrt(l2)
        trace = n_free - rhs @ solve(rhs, None, accuracy.TRACE_TOL)
    solution = shared_df(np.array(coefs), min(trace, n_free, rows.n_contrasts))
    return Solution(*solution[:2], min(max(steps), max_iter), max(steps) <= max_iter)


def preconditioning_diagonal(squares: Array, l2: Array, n_rows: int) -> Array:
    """Return that of ``X'X + l2``, or for wide data the prior with outliers levelled.

    A multiple of the prior keeps the iterates in the row space, where wide data is
    well conditioned. `l2` has a row for each output.
    """
    is_penalised = l2 > 0
    if (width := count(is_penalised[0]) / n_rows) <= 1:
        return squares + l2
    ratios = (squares / np.where(is_penalised, l2, 1))[is_penalised]
    return np.maximum(l2, squares / (1 + 2 * width * median(ratios)))


def _preconditioner(rows: Rows, l2: Array, free: Array) -> Array:
    """One value for all the flat columns leads to their least norm."""
    squares, flat = rows.norms**2, free & (l2 == 0)
    diagonal = preconditioning_diagonal(squares, (l2 * free)[None], rows.n_rows)[0]
    return np.where(free & ~flat, diagonal, squares[flat].mean() if flat.any() else 1)


def _iterate(
    multiply: Callable[[Array], Array],
    rhs: Array,
    start: Array | None,
    inverse_diagonal: Array,
    least: Array,
    tol: float,
    max_iter: int,
) -> tuple[Array, int]:
    """Unlike SciPy's, this stops on a bound for the solution's relative error."""
    coef = np.zeros(len(rhs)) if start is None else start.copy()
    residual = rhs.copy() if start is None else rhs - multiply(coef)
    direction, previous, step = np.zeros(len(rhs)), 1.0, np.empty(len(rhs))
    energy = abs(coef.dot(rhs + residual))  # it rises to w'(X'X + l2)w
    for iteration in range(max_iter + 1):
        size = residual.dot(np.multiply(residual, inverse_diagonal, out=step))
        if size <= tol**2 * energy and (  # the first test is weaker, and free
            (residual / least) @ residual <= tol**2 * (coef * least) @ coef
        ):
            return coef, iteration
        direction *= size / previous
        direction += step
        image, previous = multiply(direction), size
        length = size / (direction @ image)
        coef += np.multiply(direction, length, out=step)
        residual -= np.multiply(image, length, out=step)
        energy += length * size
    return coef, max_iter + 1
