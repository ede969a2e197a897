"""Sparse rows, in the user's CSR or CSC format."""

from typing import Any

import numpy as np

from .._linalg import Array, sparse_gram
from .columns import SparseColumns
from .rows import Rows
from .table import shift_full_columns


class Sparse(Rows):
    def _as_stored(self, X: Any) -> Any:
        return X

    def _shift(self, X: Any, share: Array) -> tuple[Any, Array, Array, Array]:
        return shift_full_columns(X, share)

    def columns(self, index: Array) -> SparseColumns:
        matrix = self._once("csc", self.table.X.tocsc)[:, index]
        if self.table.index is not None:
            matrix = matrix[self.table.index]
        if self.table.weights is not None:
            matrix.data *= self.root[matrix.indices]
        mass = self.offset[index] * np.sqrt(self.weight)
        return SparseColumns(matrix.T, mass, self.unit)

    def _plain_kernel(self) -> Array:
        return sparse_gram(self.table.X.T)

    def _times_x(self, vectors: Array) -> Array:
        transpose = self._once("transpose", self.table.X.transpose)
        return np.ascontiguousarray((transpose @ vectors.T).T)
