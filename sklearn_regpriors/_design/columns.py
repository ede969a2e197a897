"""Some columns of a design, each contiguous in memory, as the rows of a matrix."""

from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from .._linalg import Array, sparse_gram, squared_norms
from .table import scaled_rows, squared_entries


class DenseColumns:
    """Columns that are weighted and centred explicitly."""

    def __init__(self, matrix: Array) -> None:
        self.matrix = matrix

    def __getitem__(self, index: Any) -> "DenseColumns":
        return DenseColumns(self.matrix[index])

    @property
    def sweep_cost(self) -> float:
        return 1.5 * self.matrix.size

    def toarray(self) -> Array:
        return self.matrix

    def squares(self) -> Array:
        return squared_norms(self.matrix.T)

    def apply(self, coefs: Array) -> Array:
        return coefs @ self.matrix

    def correlate(self, residual: Array) -> Array:
        return self.matrix @ residual

    def cross(self, other: "DenseColumns") -> Array:
        return self.matrix @ other.matrix.T

    def kernel(self, scale: Array) -> Array:
        scaled = self.matrix * scale[:, None]
        return scaled.T @ scaled

    def storage(self) -> tuple[Array, Array | None, Array, Array, Array]:
        """Return CSR arrays (no indices: all are there), masses and unit vector."""
        m, n = self.matrix.shape
        return self.matrix.ravel(), None, np.arange(m + 1) * n, np.zeros(m), np.zeros(n)


class SparseColumns:
    """Weighted columns, centred implicitly: ``matrix - outer(mass, unit)``."""

    def __init__(self, matrix: Any, mass: Array, unit: Array) -> None:
        self.matrix, self.mass, self.unit = matrix, mass, unit

    @cached_property
    def _transpose(self) -> Any:
        return self.matrix.T

    def __getitem__(self, index: Any) -> "SparseColumns":
        return SparseColumns(self.matrix[index], self.mass[index], self.unit)

    @property
    def n_entries(self) -> int:
        return self.matrix.nnz

    @property
    def sweep_cost(self) -> float:
        """In multiply-adds of a dense loop."""
        return 8.0 * self.matrix.nnz + 100 * len(self.mass) + 10 * len(self.unit)

    def toarray(self) -> Array:
        return self.matrix.toarray() - np.multiply.outer(self.mass, self.unit)

    def squares(self) -> Array:
        squares = squared_entries(self.matrix) @ np.ones(len(self.unit))
        return np.maximum(squares - self.mass**2, 0.0)

    def apply(self, coefs: Array) -> Array:
        fitted = (self._transpose @ coefs.T).T
        return fitted - np.multiply.outer(coefs @ self.mass, self.unit)

    def correlate(self, residual: Array) -> Array:
        return self.matrix @ residual - self.mass * (self.unit @ residual)

    def cross(self, other: "SparseColumns") -> Array:
        if other is self:
            product = sparse_gram(self._transpose)
        else:
            product = (self.matrix @ other._transpose).toarray()
        product -= np.multiply.outer(self.mass, other.mass)
        return product

    def kernel(self, scale: Array) -> Array:
        return centre_kernel(sparse_gram(scaled_rows(self.matrix, scale)), self.unit)

    def storage(self) -> tuple[Array, Array | None, Array, Array, Array]:
        X = self.matrix
        indices, indptr = X.indices.astype(np.uint32), X.indptr.astype(np.int64)
        return X.data, indices, indptr, self.mass, self.unit


Columns: TypeAlias = Any  # either class; the two are never mixed


def centre_kernel(kernel: Array, unit: Array) -> Array:
    """Project the intercept's direction out of ``XX'``, in place."""
    mass = kernel @ unit
    mass -= unit * (unit @ mass / 2)
    kernel -= np.column_stack([mass, unit]) @ np.vstack([unit, mass])
    return kernel
