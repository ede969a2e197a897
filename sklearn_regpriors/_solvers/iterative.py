"""Ridge by conjugate gradients, for data too large to factorise."""

from collections.abc import Callable

import numpy as np

from .._design import Rows
from .._linalg import Array
from .problem import Solution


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
    weights = free / np.where(free, squares + l2, 1.0)

    def multiply(coef: Array) -> Array:
        return design.correlate(design.apply(coef[None]))[0] + l2 * coef

    def solve(rhs: Array, coef: Array | None, tol: float) -> tuple[Array, int]:
        return _conjugate_gradients(multiply, rhs, coef, gain, weights, tol, max_iter)

    starts = [None] * len(design.yty) if start is None else list(start * free)
    results = [solve(rhs, coef, tol / 10) for rhs, coef in zip(design.xty, starts)]
    n_iter, df = max(count for _, count in results), None
    if with_df:  # Hutchinson: the trace of the hat matrix H is the mean of s'Hs
        signs = np.random.default_rng(0).choice([-1.0, 1.0], (1, design.n_rows))
        rhs = design.correlate(signs)[0]
        df = np.full(len(results), rhs @ solve(rhs, None, 2e-2)[0])
    coefs = np.array([coef for coef, _ in results])
    return Solution(coefs, None, df, max(min(n_iter, max_iter), 1), n_iter <= max_iter)


def _preconditioner(design: Rows, l2: Array, free: Array) -> Array:
    """Return the diagonal, or for wide data the prior with outliers levelled.

    A multiple of the prior keeps the iterates in the row space, where wide data is
    well conditioned, and ends at the least norm when the prior is flat.
    """
    squares, penalised = design.norms**2, free & (l2 > 0)
    if not penalised.any():
        return np.ones(len(l2))
    excess = np.count_nonzero(free) / design.n_rows
    if excess <= 1:
        return np.where(free, squares + l2, 1.0)
    typical = 1 + 2 * excess * np.median(squares[penalised] / l2[penalised])
    return np.where(free, np.maximum(l2, squares / typical), 1.0)


def _conjugate_gradients(
    multiply: Callable[[Array], Array],
    rhs: Array,
    start: Array | None,
    gain: Array,
    weights: Array,
    tol: float,
    max_iter: int,
) -> tuple[Array, int]:
    """Unlike SciPy's, this stops on a weighted residual that ignores units."""
    coef = np.zeros(len(rhs)) if start is None else start.copy()
    residual = rhs.copy() if start is None else rhs - multiply(coef)
    goal = tol**2 * (rhs * weights) @ rhs
    direction, previous = np.zeros(len(rhs)), 1.0
    for iteration in range(max_iter + 1):
        if (residual * weights) @ residual <= goal:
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
