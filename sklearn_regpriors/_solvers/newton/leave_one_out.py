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


def left_out_losses(point: Point, index: Array, root: Array, stride: int) -> Array:
    """Return each row's weighted loss. `root` is F, with ``F'F = inv(H + l2)``.

    What leaving out adds is found only for one row in `stride`, which stands for all.
    """
    (X, loss, weights, _), some = point.objective, slice(None, None, stride)
    variances = _row_variances(X, index, root, loss.n_outputs, stride)
    hessians = loss.hessian(point.terms.curvature[:, some], weights[some]).matrices()
    residuals, counted = point.residual.T[some, :, None], weights[some] * stride
    if loss.n_outputs == 1:
        complement = 1 - variances * hessians
        change = variances * residuals / np.maximum(complement, _LEAST_COMPLEMENT)
        # A row that flat features fit by themselves says nothing about the penalty.
        counted = counted * (complement[:, 0, 0] > _LEAST_COMPLEMENT)
    else:
        identity = np.eye(loss.n_outputs) * (1 + _LEAST_COMPLEMENT)
        change = np.linalg.solve(identity - variances @ hessians, variances @ residuals)
    left_out = loss.of_rows(some).terms(point.eta[:, some] - change[..., 0].T).loss
    losses = point.terms.loss * weights
    losses[some] += (left_out - point.terms.loss[some]) * counted
    return losses


def _row_variances(
    X: Predictors, index: Array, root: Array, k: int, stride: int
) -> Array:
    """Return the covariance of each row's k outputs, (n, k, k)."""
    q, parts = X.n_columns, []
    if k == 1:
        blocks = (X.block(index, rows) for rows in X.row_slices(q, stride))
        return np.concatenate([squared_norms(root @ b) for b in blocks])[:, None, None]
    covariance = np.zeros((k * q, k * q))
    covariance[np.ix_(index, index)] = root.T @ root
    for rows in X.row_slices(k * q, stride):
        block = X.block(np.arange(q), rows)
        parts.append(variances := np.empty((block.shape[1], k, k)))
        for a in range(k):
            images = covariance[a * q :, a * q : (a + 1) * q] @ block
            found = np.einsum("bji,ji->ib", images.reshape(k - a, q, -1), block)
            variances[:, a, a:] = variances[:, a:, a] = found
    return np.concatenate(parts)
