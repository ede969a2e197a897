"""Centred moments of ``[X, y]``, which merge exactly."""

from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .. import _speed as speed
from .._linalg import Array, squared_norms
from .centring import (
    centred,
    has_small_mean,
    scaled_rows,
    shift_sparse,
    weight_shares,
    weight_sums,
)
from .data import Data
from .sparse_products import sparse_gram


class Moments(NamedTuple):
    """Weighted moments. The mean is held in two parts, for twice the digits."""

    n_rows: int
    weight: float
    log_weight: float
    shift: Array
    shifted_mean: Array
    scatter: Array  # the sums of squares and products about the mean
    # Kept only by streams, and only while y is fitted all but exactly:
    root: Array | None = None  # any A with ``A'A = scatter``, for twice its digits
    hashes: Array | None = None  # of the distinct rows of X, up to p + 2

    @classmethod
    def empty(cls, width: int) -> Moments:
        zeros = np.zeros(width)
        return cls(0, 0.0, 0.0, zeros, zeros, np.zeros((width, width)))

    @classmethod
    @np.errstate(all="ignore")  # `checked` names the cause
    def of(cls, data: Data) -> Moments:
        """Accumulate the data in float64, in one pass and without a copy of it."""
        n, width = data.n_rows, data.X.shape[1] + data.y.shape[1]
        if not n:
            return cls.empty(width)
        if data.is_sparse:
            return _of_sparse(data.compact())
        if n * width < speed.SMALL_ENTRIES:
            return _of_copy(data.compact())
        return reduce(cls.merge, map(_of_dense, data.chunks()))

    def checked(self, data: Data) -> Moments:
        """Return these moments of some of `data`, unless a value is out of range."""
        if self.n_rows:
            squares = self.scatter.diagonal() / self.weight + self.mean**2
            largest = np.maximum.reduceat(squares, (0, data.X.shape[1]))
            data.check_magnitude(*largest.tolist())
        return self

    @property
    def mean(self) -> Array:
        return self.shift + self.shifted_mean

    def mean_from(self, other: Moments) -> Array:
        """Return this mean minus the other's, without cancellation."""
        return (self.shift - other.shift) + (self.shifted_mean - other.shifted_mean)

    def times(self, factor: float) -> Moments:
        """Return the moments with each row's weight multiplied."""
        log_weight = self.log_weight + self.n_rows * np.log(factor)
        mean = self.shift, self.shifted_mean
        return Moments(
            self.n_rows, self.weight * factor, log_weight, *mean, self.scatter * factor
        )

    def merge(self, other: Moments) -> Moments:
        """Return the moments of both sets of rows, by the pairwise update.

        ``S = S1 + S2 + (w1 w2 / w) d d'``, where d is the gap between the means
        (Chan, Golub & LeVeque 1979).
        """
        if not (self.n_rows and other.n_rows):
            return self if self.n_rows else other
        if other.weight > self.weight:  # the heavier part's shift is the nearer one
            return other.merge(self)
        weight = self.weight + other.weight
        gap = other.mean_from(self)
        between = gap * np.sqrt(self.weight / weight * other.weight)
        scatter = np.multiply.outer(between, between)
        scatter += self.scatter
        scatter += other.scatter
        return Moments(
            self.n_rows + other.n_rows,
            weight,
            self.log_weight + other.log_weight,
            self.shift,
            self.shifted_mean + gap * (other.weight / weight),
            scatter,
            _joined([self.root, other.root, between[None]]),
            _joined([self.hashes, other.hashes]),
        )


def _joined(parts: list[Any]) -> Array | None:
    return None if parts[0] is None or parts[1] is None else np.concatenate(parts)


def _of_copy(data: Data) -> Moments:
    """One product gives the sums too, by a column of ones."""
    (n, p), weights = data.X.shape, data.weights
    columns = np.empty((p + data.y.shape[1] + 1, n))  # by columns, which centre faster
    columns[:p], columns[p:-1], columns[-1] = data.X.T, data.y.T, 1.0
    weight, log_weight = weight_sums(weights, n)
    shift = columns[:-1].dot(columns[-1] if weights is None else weights) / weight
    columns[:-1] -= shift[:, None]
    if weights is not None:
        columns *= np.sqrt(weights)
    products = columns.dot(columns.T)
    shifted_mean = products[-1, :-1] / weight
    scatter = products[:-1, :-1] - products[:-1, -1:] * shifted_mean
    return Moments(n, weight, log_weight, shift, shifted_mean, scatter)


def _of_dense(chunk: Data) -> Moments:
    X, weights = np.asarray(chunk.X, dtype=np.float64), chunk.weights
    shares = weight_shares(weights, len(X))
    mean = shares @ X
    least_variance = squared_norms(X[:32] - mean) / 32 / 4  # a sample, with a margin
    if weights is None and has_small_mean(mean, least_variance).all():
        return _with_targets(chunk, X, X.T @ X, 0 * mean, mean)  # saves a pass
    X = X - mean
    shifted_mean = shares @ X
    if weights is not None:
        X *= np.sqrt(weights)[:, None]
    return _with_targets(chunk, X, X.T @ X, mean, shifted_mean)


def _of_sparse(data: Data) -> Moments:
    X, shift, mean, _ = shift_sparse(data.X, weight_shares(data.weights, data.n_rows))
    if data.weights is not None:
        X = scaled_rows(X.tocsr(), np.sqrt(data.weights))
    return _with_targets(data, X, sparse_gram(X), shift, mean)


def _with_targets(
    data: Data, X: Array, gram: Array, shift: Array, shifted_mean: Array
) -> Moments:
    """Join y's moments to those of X, which is shifted and weighted already."""
    p = len(gram)
    y, *y_mean = centred(data.y, data.weights)
    weight, log_weight = weight_sums(data.weights, len(y))
    scatter = np.empty((p + y.shape[1],) * 2)
    along_axis = shifted_mean * np.sqrt(weight)
    np.multiply.outer(along_axis, -along_axis, out=scatter[:p, :p])
    scatter[:p, :p] += gram
    scatter[p:, :p] = y.T @ X
    scatter[:p, p:] = scatter[p:, :p].T
    scatter[p:, p:] = y.T @ y
    shift, shifted_mean = map(np.concatenate, zip((shift, shifted_mean), y_mean))
    return Moments(len(y), weight, log_weight, shift, shifted_mean, scatter)
