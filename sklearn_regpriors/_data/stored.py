"""The one copy of X, dense or sparse, that all folds and targets share."""

from abc import ABC, abstractmethod
from copy import copy
from functools import cached_property
from typing import Any

import numpy as np

from .. import _speed as speed
from .._linalg import Array, squared_norms
from .centring import (
    as_float64,
    scaled_rows,
    shift_dense,
    shift_sparse,
    varies,
    weight_shares,
)
from .columns import Columns, DenseColumns, SparseColumns
from .data import take_rows
from .sparse_products import sparse_gram


class StoredMatrix(ABC):
    """The user's X less `shift`, which leaves no mean large enough to cancel.

    It is a copy only where that or float64 needs one.
    """

    is_sparse: bool
    X: Any

    @np.errstate(all="ignore")  # `Data.check_magnitude` names the cause
    def __init__(self, X: Any, weights: Array | None, intercept: bool) -> None:
        self.weights, self.intercept = weights, intercept
        shares = weight_shares(weights, X.shape[0])
        shifted = shift_sparse if self.is_sparse else shift_dense
        self.X, self.shift, self.mean, variance = shifted(X, shares)
        mean = self.shift + self.mean
        self.largest_square = float((variance + mean**2).max())
        self.x_std = rms = np.sqrt(variance * varies(variance, mean))
        if not intercept:
            self.X = X if self.is_sparse else as_float64(X)
            rms = np.hypot(self.x_std, mean)
            self.shift = self.mean = np.zeros_like(mean)
        self.norms = rms * np.sqrt(X.shape[0] if weights is None else weights.sum())
        self._last_kernel: tuple[bytes | None, Array] | None = None
        self._transformed: tuple[Array, StoredMatrix] | None = None

    @abstractmethod
    def premultiply(self, vectors: Array) -> Array:
        """Return ``vectors X``."""

    def kernel(self, sizes: Array | None) -> Array:
        """Return ``X diag(sizes²) X'``, or ``XX'`` for None. The last one is kept."""
        key = None if sizes is None else sizes.tobytes()
        if (last := self._last_kernel) is None or last[0] != key:
            last = self._last_kernel = key, self._kernel(sizes)
        return last[1]

    @abstractmethod
    def _kernel(self, sizes: Array | None) -> Array: ...

    @abstractmethod
    def gather(
        self, index: Array, rows: Array | None, mean: Array, root: Array, axis: Array
    ) -> Columns:
        """Return these columns of these rows, less `mean` and times `root`."""

    def for_gathering(self, rows: Array | None) -> tuple[StoredMatrix, Array | None]:
        """Return the matrix and its rows from which these rows are gathered fastest."""
        return self, rows

    def transformed(self, basis: Array) -> StoredMatrix:
        """Return ``(X - mean) basis``, computed once for all the folds."""
        if self._transformed is None or self._transformed[0] is not basis:
            used = basis * (self.norms > 0)[:, None]
            X = self.X @ used - self.mean @ used
            root = 1 if self.weights is None else np.sqrt(self.weights)[:, None]
            X *= squared_norms(X * root) > 1e-26 * self.norms**2 @ used**2  # rounding
            self._transformed = basis, DenseMatrix(X, self.weights, self.intercept)
        return self._transformed[1]


class DenseMatrix(StoredMatrix):
    is_sparse = False

    def _kernel(self, sizes: Array | None) -> Array:
        if sizes is None:
            return self.X @ self.X.T
        kernel = np.zeros((len(self.X),) * 2)
        for block in speed.column_blocks(len(self.X), np.flatnonzero(sizes)):
            scaled = take_rows(self.X.T, block).T
            scaled *= sizes[block]
            kernel += scaled @ scaled.T
        return kernel

    def premultiply(self, vectors: Array) -> Array:
        if 1 < len(vectors) <= speed.FEW_VECTORS:
            return np.array([vector @ self.X for vector in vectors])
        return vectors @ self.X

    def gather(
        self, index: Array, rows: Array | None, mean: Array, root: Array, axis: Array
    ) -> DenseColumns:
        X = self.X
        if X.flags.f_contiguous:
            matrix = X.T.take(index, axis=0)
            matrix = matrix if rows is None else matrix.take(rows, axis=1)
            matrix -= mean[:, None]
        else:
            matrix = np.empty((len(index), len(root)))
            step = speed.transposed_rows(len(index))
            for start in range(0, len(root), step):
                part = slice(start, start + step)
                if rows is None:
                    block = X[part].take(index, axis=1)
                else:
                    block = X.take(rows[part, None] * X.shape[1] + index)
                np.subtract(block.T, mean[:, None], out=matrix[:, part])
        if self.weights is not None:
            matrix *= root
        return DenseColumns(matrix)


class SparseMatrix(StoredMatrix):
    is_sparse = True

    def _kernel(self, sizes: Array | None) -> Array:
        columns = self.X.T.tocsr()
        return sparse_gram(columns if sizes is None else scaled_rows(columns, sizes))

    @cached_property
    def _by_columns(self) -> Any:
        return self.X.tocsc()

    def for_gathering(self, rows: Array | None) -> tuple[StoredMatrix, Array | None]:
        if rows is None or not speed.copies_sparse(self.X.nnz):
            return self, rows
        own_rows = copy(self)
        own_rows._by_columns = self._by_columns[rows]
        return own_rows, None

    @cached_property
    def _transpose(self) -> Any:
        return self.X.T

    def premultiply(self, vectors: Array) -> Array:
        return np.ascontiguousarray((self._transpose @ vectors.T).T)

    def gather(
        self, index: Array, rows: Array | None, mean: Array, root: Array, axis: Array
    ) -> SparseColumns:
        matrix = self._by_columns[:, index]
        matrix = matrix if rows is None else matrix[rows]
        if self.weights is not None:
            matrix.data = matrix.data * root[matrix.indices]
        return SparseColumns(matrix.T, mean * (root @ axis), axis)
