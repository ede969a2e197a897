"""Ridge by conjugate gradients, for data too large to factorise."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._design import Rows
from .._linalg import Array, count, probe_vector
from .problem import Solution

_PROBE_TOL = 0.1


def iterate_ridge(
    design: Rows,
    l2: Array,
    free: Array,
    tol: float,
    max_iter: int,
    start: Array | None,
    with_df: bool,
) -> Solution:
    """Solve the normal equations of each target; estimate `df` from a random one."""
    squares = design.norms**2
    gain = free / _preconditioner(design, l2, free)
    # X'X + diag(l2) is at least diag(l2), so the residual bounds the error.
    least = np.where(free, np.where(l2 > 0, l2, 1e-6 * squares), 1.0)

    def multiply(coef: Array) -> Array:
        return (design.correlate(design.apply(coef[None]))[0] + l2 * coef) * free

    def solve(rhs: Array, coef: Array | None, tol: float) -> tuple[Array, int]:
        return _conjugate_gradients(
            multiply, rhs * free, coef, gain, least, tol, max_iter
        )

    starts: Any = [None] * len(design.yty)
    if start is not None and l2[free].all():  # else it would spoil the least norm
        starts = start * free
    results = [solve(rhs, coef, 10 * tol) for rhs, coef in zip(design.xty, starts)]
    n_iter, df = max(steps for _, steps in results), None
    if with_df:
        # Hutchinson's trace estimate, in the smaller space, where it is steadier.
        n_free = count(free)
        if n_free > design.n_rows:
            rhs = design.correlate(np.sign(probe_vector(design.n_rows))[None])[0]
            trace = rhs @ solve(rhs, None, _PROBE_TOL)[0]
        else:
            rhs = np.sign(probe_vector(len(l2))) * np.sqrt(l2)
            trace = n_free - rhs @ solve(rhs, None, _PROBE_TOL)[0]
        df = np.full(len(results), np.clip(trace, 0, min(n_free, design.dof)))
    coefs = np.array([coef for coef, _ in results])
    return Solution(coefs, None, df, max(min(n_iter, max_iter), 1), n_iter <= max_iter)


def _preconditioner(design: Rows, l2: Array, free: Array) -> Array:
    """Return the diagonal, or for wide data the prior with outliers levelled.

    A multiple of the prior keeps the iterates in the row space, where wide data is
    well conditioned. One value for all flat columns leads to their least norm.
    """
    squares, penalised = design.norms**2, free & (l2 > 0)
    flat = free & ~penalised
    diagonal = np.where(
        penalised, squares + l2, squares[flat].mean() if flat.any() else 1
    )
    excess = count(penalised) / design.n_rows
    if excess > 1:
        typical = 1 + 2 * excess * np.median(squares[penalised] / l2[penalised])
        diagonal = np.where(penalised, np.maximum(l2, squares / typical), diagonal)
    return diagonal


def _conjugate_gradients(
    multiply: Callable[[Array], Array],
    rhs: Array,
    start: Array | None,
    gain: Array,
    least: Array,
    tol: float,
    max_iter: int,
) -> tuple[Array, int]:
    """Unlike SciPy's, this stops on a bound for the solution's relative error."""
    coef = np.zeros(len(rhs)) if start is None else start.copy()
    residual = rhs.copy() if start is None else rhs - multiply(coef)
    direction, previous = np.zeros(len(rhs)), 1.0
    for iteration in range(max_iter + 1):
        if (residual / least) @ residual <= tol**2 * (coef * least) @ coef:
            return coef, iteration
        step = residual * gain
        size = residual @ step
        direction *= size / previous
        direction += step
        image, previous = multiply(direction), size
        length = size / (direction @ image)
        coef += length * direction
        residual -= length * image
    return coef, max_iter + 1
