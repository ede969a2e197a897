"""Designs that work from the rows, with weights and centring applied lazily."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property, reduce
from operator import iadd
from typing import Any, Self

import numpy as np

from .._linalg import Array, squared_norms
from .base import Design, centred_chunks
from .columns import Columns, centre_kernel
from .gram import Gram
from .moments import Moments, centred_targets, weight_sums
from .table import Table, varies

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

    @abstractmethod
    def _as_stored(self, X: Any) -> Any:
        """Return X in a form that the products can use."""

    @abstractmethod
    def _shift(self, X: Any, share: Array) -> tuple[Any, Array, Array, Array]:
        """Return the X to store, its origin, and its columns' mean and variance."""

    @abstractmethod
    def _times_x(self, vectors: Array) -> Array:
        """Return ``vectors X`` for all rows of the stored X."""

    @abstractmethod
    def _plain_kernel(self) -> Array:
        """Return ``XX'`` for all rows of the stored X."""

    @abstractmethod
    def columns(self, index: Array) -> Columns:
        """Return these columns, gathered for fast access."""

    def _once(self, name: str, compute: Callable[[], Any]) -> Any:
        """Compute something of the stored X once for all the folds."""
        if name not in self._shared:
            self._shared[name] = compute()
        return self._shared[name]

    def _use(self, table: Table, offset: Array | None = None) -> None:
        rows = slice(None) if table.index is None else table.index
        weights = None if table.weights is None else table.weights[rows]
        self.table, self.n_rows = table, table.n_rows
        self._gram: list[Array] = []  # once computed, for all copies with these rows
        self.weight, self.log_weight = weight_sums(weights, self.n_rows)
        self.root = np.ones(self.n_rows) if weights is None else np.sqrt(weights)
        self.unit = self.root * (self.intercept / np.sqrt(self.weight))
        if offset is None:
            offset = self._sum_rows(self.unit[None])[0] / np.sqrt(self.weight)
        self.offset, self.x_mean = offset, self.origin + offset
        if self.intercept:
            y, *mean = centred_targets(table.y[rows], weights)
            self.y_mean = mean[0] + mean[1]
            y[:, ~varies(squared_norms(y) / self.weight, self.y_mean)] = 0
        else:
            y, self.y_mean = table.y[rows] * self.root[:, None], 0 * table.y[0]
        self._set_targets(y.T)

    def _set_targets(self, y: Array) -> None:
        self.y, self.yty = y, squared_norms(y.T)
        vars(self).pop("xty", None)

    def _select(self, one: slice) -> None:
        self.y = self.y[one]

    def _subtract(self, coef: Array) -> None:
        self._set_targets(self.y - self.apply(coef[None]))

    def subset(self, rows: Array, centre: "Rows | None" = None) -> Self:
        """Return the problem of some rows, centred on their mean or on `centre`'s."""
        design = copy(self)
        table = self.table.subset(rows)
        design._use(table, None if centre is None else centre.offset)
        if centre is not None:
            y = (table.y[table.index] - centre.y_mean).T * design.root
            design._set_targets(y)
        return design

    @cached_property
    def xty(self) -> Array:  # type: ignore[override]
        return self._sum_rows(self.y)

    @property
    def gram(self) -> Array:  # type: ignore[override]
        if not self._gram:
            self._gram.append(self._compute_gram())
        return self._gram[0]

    def _compute_gram(self) -> Array:
        if self.n_rows * self.n_features <= _BLOCK_ENTRIES:
            columns = self.columns(np.arange(self.n_features))
            return columns.cross(columns)
        moments = Moments.of(self.table._replace(y=self.table.y[:, :1]))
        return Gram(moments, self.n_features, self.intercept).gram

    def gram_of(self, index: Array) -> Array:
        if self._gram or 5 * len(index) > 4 * self.n_features:
            return super().gram_of(index)
        columns = self.columns(index)
        return columns.cross(columns)

    def _sum_rows(self, vectors: Array) -> Array:
        """Return ``vectors sqrt(w) X`` for the stored, uncentred X."""
        X, index = self.table.X, self.table.index
        if self.table.weights is not None:
            vectors = vectors * self.root
        if index is not None:
            vectors = np.array([np.bincount(index, v, X.shape[0]) for v in vectors])
        return self._times_x(vectors)

    def correlate(self, residuals: Array) -> Array:
        """Return ``X'r`` for each row r."""
        along_unit = np.multiply.outer(residuals @ self.unit, self.unit)
        return self._sum_rows(residuals - along_unit)

    def apply(self, coefs: Array) -> Array:
        """Return ``X coef`` for each solution."""
        return self.centred((self.table.X @ coefs.T).T, coefs)

    def centred(self, product: Array, coefs: Array) -> Array:
        """Turn the stored X times `coefs`, over all its rows, into ``X coef``."""
        if self.table.index is not None:
            product = product[..., self.table.index]
        return (product - (coefs @ self.offset)[..., None]) * self.root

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
        kernel, rows = self._once("kernel", self._plain_kernel), self.table.index
        if rows is not None:
            kernel = kernel.take(rows, axis=0).take(rows, axis=1)
        kernel = kernel * (self.root * used[0] ** 2)
        if self.table.weights is not None:
            kernel *= self.root[:, None]
        return centre_kernel(kernel, self.unit)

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

    def transformed(self, basis: Array) -> "Rows":
        from .dense import Dense  # a subclass

        basis = basis * (self.norms > 0)[:, None]
        X, y = (self.apply(basis.T) / self.root).T, (self.y / self.root).T
        rounding = 1e-26 * self.norms**2 @ basis**2  # where the columns cancel
        X *= squared_norms(X * self.root[:, None]) > rounding
        weights = None if self.table.weights is None else self.root**2
        return Dense(Table(X, y, weights), self.intercept)
