"""Some columns of a design, each contiguous in memory, as the rows of a matrix."""

from functools import cached_property
from typing import Any

import numpy as np

from .. import _speed as speed
from .._linalg import Array, project_out, squared_norms
from .centring import scaled_rows, squared_entries
from .sparse_products import sparse_gram, sparse_product


class DenseColumns:
    """Columns that are weighted and centred explicitly."""

    sparse_entries = None

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix

    def __getitem__(self, index: Any) -> DenseColumns:
        return DenseColumns(self.matrix[index])

    @property
    def sweep_cost(self) -> float:
        m, n = self.matrix.shape
        return speed.sweep_cost(n, m, n * m, is_sparse=False)

    def toarray(self) -> Array:
        return self.matrix

    def squares(self) -> Array:
        return squared_norms(self.matrix.T)

    def apply(self, coefs: Array) -> Array:
        return coefs @ self.matrix

    def correlate(self, residual: Array) -> Array:
        return self.matrix @ residual

    def cross(self, other: DenseColumns) -> Array:
        return self.matrix @ other.matrix.T

    def kernel(self, prior_sd: Array) -> Array:
        scaled = self.matrix * prior_sd[:, None]
        return scaled.T @ scaled

    def storage(self) -> tuple[Array, Array | None, Array, Array, Array]:
        """Return the arrays of `SparseColumns`. No indices means that all are there."""
        m, n = self.matrix.shape
        return self.matrix.ravel(), None, np.arange(m + 1) * n, np.zeros(m), np.zeros(n)


class SparseColumns:
    """Weighted columns, centred implicitly: ``matrix - outer(along_axis, axis)``."""

    def __init__(self, matrix: Any, along_axis: Array, axis: Array) -> None:
        self.matrix, self.along_axis, self.axis = matrix, along_axis, axis
        self.sparse_entries = matrix.nnz

    @cached_property
    def _transpose(self) -> Any:
        return self.matrix.T

    def __getitem__(self, index: Any) -> SparseColumns:
        return SparseColumns(self.matrix[index], self.along_axis[index], self.axis)

    @property
    def sweep_cost(self) -> float:
        m, n = self.matrix.shape
        return speed.sweep_cost(n, m, self.sparse_entries, is_sparse=True)

    def toarray(self) -> Array:
        return self.matrix.toarray() - np.multiply.outer(self.along_axis, self.axis)

    def squares(self) -> Array:
        squares = squared_entries(self.matrix) @ np.ones(len(self.axis))
        return np.maximum(squares - self.along_axis**2, 0.0)

    def apply(self, coefs: Array) -> Array:
        fitted = (self._transpose @ coefs.T).T
        return fitted - np.multiply.outer(coefs @ self.along_axis, self.axis)

    def correlate(self, residual: Array) -> Array:
        return self.matrix @ residual - self.along_axis * (self.axis @ residual)

    def cross(self, other: SparseColumns) -> Array:
        if other is self:
            product = sparse_gram(self._transpose)
        else:
            product = sparse_product(self.matrix, other._transpose)
        product -= np.multiply.outer(self.along_axis, other.along_axis)
        return product

    def kernel(self, prior_sd: Array) -> Array:
        return project_out(
            sparse_gram(scaled_rows(self.matrix, prior_sd)), self.axis[None]
        )

    def storage(self) -> tuple[Array, Array | None, Array, Array, Array]:
        X = self.matrix
        indices, indptr = X.indices.astype(np.uint32), X.indptr.astype(np.int64)
        return X.data, indices, indptr, self.along_axis, self.axis


type Columns = Any  # either class; the two are never mixed
