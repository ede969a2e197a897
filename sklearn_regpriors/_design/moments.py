"""Centred moments of ``[X, y]``, which merge exactly."""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np

from .._linalg import Array, sparse_gram, squared_norms
from .table import Table, is_tame, scaled_rows, shift_full_columns


class Moments(NamedTuple):
    """Weighted moments. The mean is ``origin + offset``, to twice the precision."""

    n_rows: int
    weight: float
    log_weight: float
    origin: Array
    offset: Array
    scatter: Array

    @classmethod
    def empty(cls, width: int) -> "Moments":
        zeros = np.zeros(width)
        return cls(0, 0.0, 0.0, zeros, zeros, np.zeros((width, width)))

    @classmethod
    def of(cls, table: Table) -> "Moments":
        """Accumulate a table in float64, in one pass and without a copy of it."""
        if not table.n_rows:
            return cls.empty(table.X.shape[1] + table.y.shape[1])
        with np.errstate(all="ignore"):  # check_magnitude names the cause
            if table.is_sparse:
                return _of_sparse(table.compact())
            return reduce(cls.merge, map(_of_dense, table.chunks()))

    def checked(self, table: Table) -> "Moments":
        """Return these moments of `table`, unless its values are out of range."""
        if self.n_rows:
            p = table.X.shape[1]
            with np.errstate(all="ignore"):
                squares = self.scatter.diagonal() / self.weight + self.mean**2
            table.check_magnitude(squares[:p], squares[p:])
        return self

    @property
    def mean(self) -> Array:
        return self.origin + self.offset

    def mean_from(self, other: "Moments") -> Array:
        """Return this mean minus the other's, without cancellation."""
        return (self.origin - other.origin) + (self.offset - other.offset)

    def merge(self, other: "Moments") -> "Moments":
        """Return the moments of both sets of rows, by Chan's update."""
        if not (self.n_rows and other.n_rows):
            return self if self.n_rows else other
        if other.weight > self.weight:  # the heavier origin is the nearer one
            return other.merge(self)
        weight = self.weight + other.weight
        gap = other.mean_from(self)
        lever = gap * np.sqrt(self.weight / weight * other.weight)
        scatter = np.multiply.outer(lever, lever)
        scatter += self.scatter
        scatter += other.scatter
        return Moments(
            self.n_rows + other.n_rows,
            weight,
            self.log_weight + other.log_weight,
            self.origin,
            self.offset + gap * (other.weight / weight),
            scatter,
        )


def _of_dense(chunk: Table) -> Moments:
    X, weights = np.asarray(chunk.X, dtype=np.float64), chunk.weights
    n = len(X)
    share = np.full(n, 1 / n) if weights is None else weights / weights.sum()
    origin = offset = share @ X
    if weights is None and is_tame(origin, squared_norms(X[:32] - origin) / 128).all():
        origin = np.zeros(len(offset))  # small means cannot cancel: save a pass
    else:
        X = X - origin
        offset = share @ X
        if weights is not None:
            X *= np.sqrt(weights)[:, None]
    return _assemble(chunk, X, X.T @ X, origin, offset)


def _of_sparse(table: Table) -> Moments:
    weights = np.ones(table.n_rows) if table.weights is None else table.weights
    X, origin, offset, _ = shift_full_columns(table.X, weights / weights.sum())
    if table.weights is not None:
        X = scaled_rows(X.tocsr(), np.sqrt(weights))
    return _assemble(table, X, sparse_gram(X), origin, offset)


def _assemble(
    table: Table, X: Array, gram: Array, origin: Array, offset: Array
) -> Moments:
    """Join y's moments to those of X, which is shifted and weighted already."""
    p = len(gram)
    y, y_origin, y_offset = centred_targets(table.y, table.weights)
    weight, log_weight = weight_sums(table.weights, len(y))
    scatter = np.empty((p + y.shape[1],) * 2)
    mass = offset * np.sqrt(weight)
    np.subtract(gram, np.multiply.outer(mass, mass), out=scatter[:p, :p])
    scatter[p:, :p] = y.T @ X
    scatter[:p, p:] = scatter[p:, :p].T
    scatter[p:, p:] = y.T @ y
    origin = np.concatenate([origin, y_origin])
    offset = np.concatenate([offset, y_offset])
    return Moments(len(y), weight, log_weight, origin, offset, scatter)


def centred_targets(y: Array, weights: Array | None) -> tuple[Array, Array, Array]:
    """Return ``sqrt(w) (y - mean)``, and the mean in two parts."""
    share = np.full(len(y), 1 / len(y)) if weights is None else weights / weights.sum()
    origin = share @ y
    y = y - origin
    offset = share @ y
    y -= offset
    return y if weights is None else y * np.sqrt(weights)[:, None], origin, offset


def weight_sums(weights: Array | None, n_rows: int) -> tuple[float, float]:
    """Return the sum of the weights and of their logarithms."""
    if weights is None:
        return float(n_rows), 0.0
    return float(weights.sum()), float(np.log(weights).sum())


def cyclic_moments(table: Table, n_folds: int) -> list[Moments]:
    """Return the moments of each fold, with row i in fold ``i mod n_folds``."""
    whole = table.compact()
    folds = (whole.take(slice(start, None, n_folds)) for start in range(n_folds))
    return [Moments.of(fold).checked(whole) for fold in folds]


def merge_cyclic(first: Sequence[Moments], then: Sequence[Moments]) -> list[Moments]:
    """Join the cyclic folds of consecutive rows, as if dealt out in one go."""
    seen = sum(fold.n_rows for fold in first)
    return [fold.merge(then[(i - seen) % len(then)]) for i, fold in enumerate(first)]
