"""One ridge fit for every target, by Cholesky. None means too few digits that way."""

import numpy as np

from ... import _accuracy as accuracy
from ... import _speed as speed
from ..._data import LeastSquares, Rows
from ..._linalg import Array, as_slice, count, diagonal, inverse_cholesky, squared_norms
from ..problem import Solution
from .reduction import dominant


def primal_cholesky(
    problem: LeastSquares, l2: Array, prior_sd: Array
) -> Solution | None:
    """Solve the normal equations, ``(X'X + diag(l2)) w = X'y``.

    Where X'X has lost digits, iterative refinement with residuals from the rows
    regains them (the corrected semi-normal equations, Björck 1987).
    """
    index = prior_sd.nonzero()[0]
    matrix, l2 = problem.gram_of(index), l2[index]
    diagonal(matrix)[:] += l2
    root, inflation = inverse_cholesky(matrix)
    # Refinement cannot find a least norm, so flat columns get less leeway.
    prior = "proper" if count(l2) == len(l2) else "flat"
    most = accuracy.MAX_REFINED_INFLATION[prior]
    if inflation > (most if problem.has_residuals else accuracy.MAX_INFLATION):
        return None
    coefs, index = np.zeros(problem.xty.shape), as_slice(index, problem.n_features)
    coefs[:, index] = problem.xty[:, index] @ root.T @ root
    is_free = speed.refinement_is_free(problem.n_rows, problem.n_features)
    refines = inflation > accuracy.REFINE_FROM_INFLATION[prior]
    if problem.has_residuals and (refines or (is_free and prior == "flat")):
        for _ in range(1 + (inflation > accuracy.MAX_INFLATION)):
            gradient = problem.gradient(coefs)[:, index] - l2 * coefs[:, index]
            coefs[:, index] += (step := gradient @ root.T @ root)
        if inflation > accuracy.MAX_REFINED_INFLATION["flat"] and count(
            abs(step).max(1) > accuracy.EXACT_TOL * abs(coefs).max(1)
        ):
            return None
    return shared_df(coefs, len(l2) - squared_norms(root) @ l2)


def dual_cholesky(rows: Rows, prior_sd: Array) -> Solution | None:
    """Solve ``(X D X' + I) c = y``, where ``w = D X'c`` and D is the prior's variance.

    This is the kernel form of ridge (Rifkin & Lippert 2007).
    """
    if dominant(rows, prior_sd).any():
        return None
    matrix, axis = rows.X.kernel(prior_sd), rows.X.axis
    # Centring leaves the kernel singular along the axis, where y has no part.
    lift = rows.intercept * matrix.diagonal().mean()
    matrix += np.multiply.outer(axis * lift, axis)
    diagonal(matrix)[:] += 1
    root, inflation = inverse_cholesky(matrix)
    if inflation > accuracy.MAX_INFLATION:
        return None
    coefs = rows.X.correlate(rows.y @ root.T @ root) * prior_sd**2
    return shared_df(coefs, len(root) - squared_norms(root).sum() - lift / (1 + lift))


def shared_df(coefs: Array, df: float) -> Solution:
    """Return fits that share their df. It is given even where there is no target."""
    return Solution(coefs, np.full(max(len(coefs), 1), max(df, 0.0)))
