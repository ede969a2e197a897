"""Approximate leave-one-out for a ridge penalty (Rahnama Rad & Maleki 2020).

One Newton step from the full fit undoes row i: its η moves by
``-inv(I - V_i W_i) V_i r_i``, for its Hessian W_i, residual r_i and the variance
``V_i = x_i' inv(H + l2) x_i``. For Gaussian noise that is exact.
"""

import numpy as np

from ..._data import Predictors
from ..._linalg import Array, squared_norms
from .problem import Point

_LEAST_COMPLEMENT = 1e-8  # of a row's leverage


def left_out_losses(point: Point, index: Array, root: Array) -> Array:
    """Return each row's weighted loss. `root` is F, with ``F'F = inv(H + l2)``."""
    X, loss, weights, _ = point.objective
    variances = _row_variances(X, index, root, loss.n_outputs)
    hessians, residuals = point.hessian.matrices(), point.residual.T[..., None]
    if loss.n_outputs == 1:
        complement = 1 - variances * hessians
        change = variances * residuals / np.maximum(complement, _LEAST_COMPLEMENT)
        # A row that flat features fit by themselves says nothing about the penalty.
        weights = weights * (complement[:, 0, 0] > _LEAST_COMPLEMENT)
    else:
        identity = np.eye(loss.n_outputs) * (1 + _LEAST_COMPLEMENT)
        change = np.linalg.solve(identity - variances @ hessians, variances @ residuals)
    return loss.terms(point.eta - change[..., 0].T).loss * weights


def _row_variances(X: Predictors, index: Array, root: Array, k: int) -> Array:
    """Return the covariance of each row's k outputs, (n, k, k)."""
    variances, q = np.empty((X.n_rows, k, k)), X.n_columns
    if k == 1:
        for rows in X.row_slices(q):
            variances[rows, 0, 0] = squared_norms(root @ X.block(index, rows))
        return variances
    covariance = np.zeros((k * q, k * q))
    covariance[np.ix_(index, index)] = root.T @ root
    for rows in X.row_slices(k * q):
        block = X.block(np.arange(q), rows)
        for a in range(k):
            images = covariance[a * q :, a * q : (a + 1) * q] @ block
            found = np.einsum("bji,ji->ib", images.reshape(k - a, q, -1), block)
            variances[rows, a, a:] = variances[rows, a:, a] = found
    return variances
