"""Designs that work from the rows, with weights and centring applied lazily."""

from collections.abc import Iterator
from copy import copy
from functools import cached_property, reduce
from operator import iadd
from typing import Any, Self

import numpy as np

from .._linalg import Array, sparse_gram, squared_norms
from .base import Design, centred_chunks
from .columns import Columns, DenseColumns, SparseColumns, centre_kernel
from .gram import Gram
from .moments import Moments, centred_targets, weight_sums
from .table import Table, is_tame, shift_full_columns, varies

_BLOCK_ENTRIES = 1 << 18


class Rows(Design):
    """What dense and sparse rows share. Folds share one X, and differ by index.

    The stored X is the user's less `origin`, chosen so that no mean is left that is
    large enough to cancel. It is a copy only where that or float64 needs one.
    """

    table: Table
    y: Array  # (k, n)
    unit: Array  # (n,) the direction of the intercept, zero without one

    def __init__(self, table: Table, intercept: bool) -> None:
        table, self.intercept = table.compact(), intercept
        weights = np.ones(table.n_rows) if table.weights is None else table.weights
        with np.errstate(all="ignore"):  # check_magnitude names the cause
            X, origin, offset, variance = self._shift(table.X, weights / weights.sum())
            mean = origin + offset
            table.check_magnitude(variance + mean**2, squared_norms(table.y))
        self.spread = np.sqrt(variance * varies(variance, mean))
        if not intercept:
            X, origin = self._as_stored(table.X), np.zeros_like(mean)
            offset = origin
        self.origin = origin
        self._use(table._replace(X=X), offset)
        rms = self.spread if intercept else np.hypot(self.spread, mean)
        self.norms = rms * np.sqrt(self.weight)
        self._shared: dict[str, Any] = {}

    def _shift(self, X: Any, share: Array) -> tuple[Any, Array, Array, Array]:
        """Return the X to store, its origin, and its columns' mean and variance."""
        raise NotImplementedError

    def _as_stored(self, X: Any) -> Any:
        return X

    def columns(self, index: Array) -> Columns:
        """Return these columns, gathered for fast access."""
        raise NotImplementedError

    def _use(self, table: Table, offset: Array | None = None) -> None:
        rows = slice(None) if table.index is None else table.index
        weights = None if table.weights is None else table.weights[rows]
        self.table, self.n_rows = table, table.n_rows
        self.weight, self.log_weight = weight_sums(weights, self.n_rows)
        self.root = np.ones(self.n_rows) if weights is None else np.sqrt(weights)
        self.unit = self.root * (self.intercept / np.sqrt(self.weight))
        if offset is None:
            offset = self._sum_rows(self.unit[None])[0] / np.sqrt(self.weight)
        self.offset, self.x_mean = offset, self.origin + offset
        if self.intercept:
            y, *mean = centred_targets(table.y[rows], weights)
            self.y_mean = mean[0] + mean[1]
            y *= varies(squared_norms(y) / self.weight, self.y_mean)
        else:
            y, self.y_mean = table.y[rows] * self.root[:, None], 0 * table.y[0]
        self._set_targets(np.ascontiguousarray(y.T))

    def _set_targets(self, y: Array) -> None:
        self.y, self.yty = y, squared_norms(y.T)
        vars(self).pop("xty", None)

    def _select(self, one: slice) -> None:
        self.y = self.y[one]

    def _subtract(self, coef: Array) -> None:
        self._set_targets(self.y - self.apply(coef[None]))

    def subset(self, rows: Array, centre: Self | None = None) -> Self:
        """Return the problem of some rows, centred on their mean or on `centre`'s."""
        design = copy(self)
        vars(design).pop("gram", None)
        table = self.table.subset(rows)
        design._use(table, None if centre is None else centre.offset)
        if centre is not None:
            y = (table.y[table.index] - centre.y_mean).T * design.root
            design._set_targets(y)
        return design

    @cached_property
    def xty(self) -> Array:  # type: ignore[override]
        return self.correlate(self.y)

    @cached_property
    def gram(self) -> Array:  # type: ignore[override]
        if self.n_rows * self.n_features <= _BLOCK_ENTRIES:
            columns = self.columns(np.arange(self.n_features))
            return columns.cross(columns)
        moments = Moments.of(self.table._replace(y=self.table.y[:, :1]))
        return Gram(moments, self.n_features, self.intercept).gram

    def gram_of(self, index: Array) -> Array:
        if "gram" in vars(self) or 5 * len(index) > 4 * self.n_features:
            return super().gram_of(index)
        columns = self.columns(index)
        return columns.cross(columns)

    def _sum_rows(self, vectors: Array) -> Array:
        """Return ``vectors sqrt(w) X`` for the stored, uncentred X."""
        X, index = self.table.X, self.table.index
        vectors = vectors * self.root
        if index is not None:
            vectors = np.array([np.bincount(index, v, X.shape[0]) for v in vectors])
        return self._times_x(vectors)

    def _times_x(self, vectors: Array) -> Array:
        raise NotImplementedError

    def correlate(self, residuals: Array) -> Array:
        """Return ``X'r`` for each row r."""
        along_unit = np.multiply.outer(residuals @ self.unit, self.unit)
        return self._sum_rows(residuals - along_unit)

    def apply(self, coefs: Array, index: Array | None = None) -> Array:
        """Return ``X coef`` for each solution, given on `index` or on all columns."""
        if index is not None:
            return self._apply_columns(coefs, index)
        return self.centred((self.table.X @ coefs.T).T, coefs)

    def centred(self, product: Array, coefs: Array) -> Array:
        """Turn the stored X times `coefs`, over all its rows, into ``X coef``."""
        if self.table.index is not None:
            product = product[..., self.table.index]
        return (product - (coefs @ self.offset)[..., None]) * self.root

    def _apply_columns(self, coefs: Array, index: Array) -> Array:
        raise NotImplementedError

    def rss(self, coefs: Array) -> Array:
        return squared_norms((self.y - self.apply(coefs)).T)

    def gradient(self, coefs: Array) -> Array:
        return self.correlate(self.y - self.apply(coefs))

    def column_blocks(self, index: Array) -> Iterator[Array]:
        """Split `index` into blocks of columns that are cheap to hold densely."""
        step = max(_BLOCK_ENTRIES // self.n_rows, min(self.n_rows, 1024))
        return (index[start : start + step] for start in range(0, len(index), step))

    def kernel(self, scale: Array) -> Array:
        """Return ``X diag(scale²) X'``."""
        used = scale[self.norms > 0]
        if used.min() < used.max():
            return self._scaled_kernel(scale)
        if "XX'" not in self._shared:  # one product serves every fold
            self._shared["XX'"] = self._plain_kernel()
        kernel, rows = self._shared["XX'"], self.table.index
        if rows is not None:
            kernel = kernel.take(rows, axis=0).take(rows, axis=1)
        kernel = kernel * (self.root * used[0] ** 2)
        if self.table.weights is not None:
            kernel *= self.root[:, None]
        return centre_kernel(kernel, self.unit)

    def _plain_kernel(self) -> Array:
        raise NotImplementedError

    def _scaled_kernel(self, scale: Array) -> Array:
        index = np.flatnonzero(scale)
        blocks = [index] if self.is_sparse else self.column_blocks(index)
        return reduce(iadd, (self.columns(b).kernel(scale[b]) for b in blocks))

    def blocks(self, columns: Any) -> Iterator[tuple[Array, Array, Array]]:
        table, start = self.table._replace(y=self.table.y[:, :0]), 0
        for X, _, weights in centred_chunks(
            table, columns, self.offset, 0 * self.offset
        ):
            yield X, self.y[:, start : start + len(X)].T, weights
            start += len(X)

    def transformed(self, basis: Array) -> "Dense":
        basis = basis * (self.norms > 0)[:, None]
        X, y = (self.apply(basis.T) / self.root).T, (self.y / self.root).T
        X *= squared_norms(X * self.root[:, None]) > 1e-26 * self.norms**2 @ basis**2
        weights = None if self.table.weights is None else self.root**2
        return Dense(Table(X, y, weights), self.intercept)


class Dense(Rows):
    def _as_stored(self, X: Array) -> Array:
        return np.asarray(X, dtype=np.float64, order=None if X.flags.forc else "C")

    def _shift(self, X: Array, share: Array) -> tuple[Array, Array, Array, Array]:
        stored = self._as_stored(X)
        mean, variance = _mean_and_variance(stored, share)
        if is_tame(mean, variance).all():
            return stored, np.zeros_like(mean), mean, variance
        X = np.subtract(stored, mean, out=None if stored is X else stored)
        return X, mean, *_mean_and_variance(X, share)

    def _gather(self, index: Array) -> Array:
        X, rows, offset = self.table.X, self.table.index, self.offset[index, None]
        if X.flags.f_contiguous:
            matrix = X.T.take(index, axis=0)
            matrix = matrix if rows is None else matrix.take(rows, axis=1)
            matrix -= offset
        else:  # transpose in blocks that stay in the cache
            matrix = np.empty((len(index), self.n_rows))
            step = max(30_000 // (len(index) + 1), 16)
            for start in range(0, self.n_rows, step):
                part = slice(start, start + step)
                if rows is None:
                    block = X[part].take(index, axis=1)
                else:
                    block = X.take(rows[part, None] * X.shape[1] + index)
                np.subtract(block.T, offset, out=matrix[:, part])
        if self.table.weights is not None:
            matrix *= self.root
        return matrix

    def columns(self, index: Array) -> DenseColumns:
        return DenseColumns(self._gather(index))

    def _apply_columns(self, coefs: Array, index: Array) -> Array:
        return coefs @ self._gather(index)

    def _plain_kernel(self) -> Array:
        return self.table.X @ self.table.X.T

    def _times_x(self, vectors: Array) -> Array:
        if 1 < len(vectors) <= 3:  # a matrix product would first repack all of X
            return np.array([vector @ self.table.X for vector in vectors])
        return vectors @ self.table.X


class Sparse(Rows):
    def _shift(self, X: Any, share: Array) -> tuple[Any, Array, Array, Array]:
        return shift_full_columns(X, share)

    def _times_x(self, vectors: Array) -> Array:
        if "X'" not in self._shared:
            self._shared["X'"] = self.table.X.T
        return np.ascontiguousarray((self._shared["X'"] @ vectors.T).T)

    def _plain_kernel(self) -> Array:
        return sparse_gram(self.table.X.T)

    def _gather(self, index: Array) -> Any:
        if "csc" not in self._shared:
            self._shared["csc"] = self.table.X.tocsc()
        matrix = self._shared["csc"][:, index]
        if self.table.index is not None:
            matrix = matrix[self.table.index]
        if self.table.weights is not None:
            matrix.data *= self.root[matrix.indices]
        return matrix.T

    def columns(self, index: Array) -> SparseColumns:
        return SparseColumns(self._gather(index), self.unit)

    def _apply_columns(self, coefs: Array, index: Array) -> Array:
        shift = np.multiply.outer(coefs @ self.offset[index], self.root)
        return coefs @ self._gather(index) - shift


def _mean_and_variance(X: Array, share: Array) -> tuple[Array, Array]:
    mean = share @ X
    if share.min() == share.max():
        squares = squared_norms(X) * share[0]
    else:
        squares = np.einsum("i,ij,ij->j", share, X, X)
    return mean, np.maximum(squares - mean**2, 0.0)
