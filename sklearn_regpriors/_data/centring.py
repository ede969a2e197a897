"""Subtracting means without losing digits, and without filling in a sparse X."""

from copy import copy
from typing import Any

import numpy as np
from scipy import sparse

from .._accuracy import EPS, MAX_MEAN_OVER_SD, SMALLEST
from .._linalg import Array, squared_norms
from .data import Data


def varies(variance: Array, mean: Any) -> Array:
    """Tell which columns are more than the rounding error of a constant."""
    return variance > (2 * EPS * mean) ** 2 + 1e-50 * SMALLEST**2


def has_small_mean(mean: Array, variance: Array) -> Array:
    """Tell which columns can be centred implicitly, after their products are taken."""
    return mean * mean <= MAX_MEAN_OVER_SD**2 * variance


def weight_shares(weights: Array | None, n_rows: int) -> Array:
    return np.full(n_rows, 1 / n_rows) if weights is None else weights / weights.sum()


def weight_sums(weights: Array | None, n_rows: int) -> tuple[float, float]:
    """Return the sum of the weights and of their logarithms."""
    if weights is None:
        return float(n_rows), 0.0
    return float(weights.sum()), float(np.log(weights).sum())


def centred(values: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    """Return ``sqrt(w) (values - mean)``, and the mean as a sum of two parts."""
    shares = weight_shares(weights, len(values))
    shift = shares @ values
    values = values - shift
    shifted_mean = shares @ values
    values -= shifted_mean
    if weights is not None:
        values *= np.sqrt(weights)[:, None]
    return values, shift, shifted_mean


def as_float64(X: Array) -> Array:
    return np.asarray(X, dtype=np.float64, order=None if X.flags.forc else "C")


def _mean_and_variance(X: Array, shares: Array) -> tuple[Array, Array]:
    mean = shares @ X
    if shares.min() == shares.max():
        squares = squared_norms(X) * shares[0]
    else:
        squares = np.einsum("i,ij,ij->j", shares, X, X)
    return mean, np.maximum(squares - mean**2, 0.0)


def column_moments(data: Data, shares: Array) -> tuple[Array, Array]:
    """Return the mean and variance of a dense X's columns, without a copy of it."""
    if data.X.dtype == np.float64:
        mean, variance = _mean_and_variance(data.X, shares)
        if has_small_mean(mean, variance).all():
            return mean, variance
    shift, sums, start = None, np.zeros((2, data.X.shape[1])), 0
    for chunk in data.chunks():
        part = shares[start : (start := start + chunk.n_rows)]
        shift = part @ chunk.X / part.sum() if shift is None else shift
        X = chunk.X - shift
        sums[0] += part @ X
        sums[1] += part @ np.square(X, out=X)
    return shift + sums[0], np.maximum(sums[1] - sums[0] ** 2, 0.0)


def shift_dense(X: Array, shares: Array) -> tuple[Array, Array, Array, Array]:
    """Return X, centred if any mean is large; that shift; and its mean and variance."""

    stored = as_float64(X)
    mean, variance = _mean_and_variance(stored, shares)
    if has_small_mean(mean, variance).all():
        return stored, np.zeros_like(mean), mean, variance
    X = np.subtract(
        stored, mean, out=None if np.may_share_memory(stored, X) else stored
    )
    return X, mean, *_mean_and_variance(X, shares)


def shift_sparse(X: Any, shares: Array) -> tuple[Any, Array, Array, Array]:
    """Like `shift_dense`, for the columns with a large mean, which are nearly full."""

    def mean_and_variance(X: Any) -> tuple[Array, Array]:
        columns = X.T
        mean = columns @ shares
        return mean, np.maximum(squared_entries(columns) @ shares - mean**2, 0.0)

    mean, variance = mean_and_variance(X)
    shift = np.where(has_small_mean(mean, variance), 0.0, mean)
    if not shift.any():
        return X, shift, mean, variance
    X = X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(shift[None])
    return X, shift, *mean_and_variance(X)


def squared_entries(X: Any) -> Any:
    return _with_entries(X, X.data**2)


def scaled_rows(csr: Any, factors: Array) -> Any:
    return _with_entries(csr, csr.data * factors.repeat(np.diff(csr.indptr)))


def _with_entries(X: Any, entries: Array) -> Any:
    X = copy(X)  # far cheaper than the constructor, with its checks
    X.data = entries
    return X
