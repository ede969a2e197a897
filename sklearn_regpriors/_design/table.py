"""The user's rows, never modified and read a chunk at a time."""

import math
from collections.abc import Iterator
from copy import copy
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from .._linalg import EPS, Array, has_any, probe_vector

_CHUNK_ENTRIES = 1 << 19
_MAX_DENSE_FACTOR, _MAX_SPARSE_FACTOR = 10_000, 4_000
_LARGEST, _SMALLEST = 1e100, 1e-100


class Table(NamedTuple):
    """X, 2-D y and weights, with the `index` of the rows in use (None for all)."""

    X: Any
    y: Array
    weights: Array | None = None
    index: Any = None

    @property
    def n_rows(self) -> int:
        return len(self.y if self.index is None else self.index)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @property
    def can_factorise(self) -> bool:
        limit = _MAX_SPARSE_FACTOR if self.is_sparse else _MAX_DENSE_FACTOR
        return min(self.n_rows, self.X.shape[1]) <= limit

    @classmethod
    def unlabelled(cls, X: Any) -> "Table":
        return cls(X, np.empty((X.shape[0], 0)))

    def subset(self, rows: Array) -> "Table":
        """Select by position among the rows in use, without copying them."""
        return self._replace(index=rows if self.index is None else self.index[rows])

    def take(self, rows: Any) -> "Table":
        """Return the rows at these positions as a table of their own."""
        rows = rows if self.index is None else self.index[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Table(_take_rows(self.X, rows), self.y[rows], weights)

    def compact(self) -> "Table":
        return self if self.index is None else self.take(slice(None))

    def chunks(self) -> Iterator["Table"]:
        """Yield dense chunks, long enough for a matrix product to run at speed."""
        width = self.X.shape[1] + self.y.shape[1]
        # The merge after each chunk costs as much as some hundred rows.
        at_speed = min(
            16 * width, max(self.n_rows // 8, 3000), 16 * _CHUNK_ENTRIES // width
        )
        step = max(_CHUNK_ENTRIES // width, at_speed, 1)
        table = self._replace(X=self.X.tocsr()) if self.is_sparse else self
        for start in range(0, self.n_rows, step):
            chunk = table.take(slice(start, start + step))
            yield chunk._replace(X=chunk.X.toarray()) if self.is_sparse else chunk

    def count_distinct_rows(self) -> int:
        """Count the rows of X that differ, by a random mark that equal rows share."""
        probe = probe_vector(self.X.shape[1])
        marks = [(chunk.X * probe).sum(axis=1) for chunk in self.chunks()]
        return len(np.unique(np.concatenate(marks)))

    def check_magnitude(self, x_squares: Array, y_squares: Array) -> None:
        """Name the cause where mean squares, needed anyway, are out of range."""
        for name, squares in (("X", x_squares), ("y", y_squares)):
            largest = squares.max()
            if _SMALLEST**2 < largest < _LARGEST**2:
                continue
            values = getattr(self.compact(), name)
            assert_all_finite(values, input_name=name)
            if not largest < 1 or 0 < abs(values).max() < 1e5 * _SMALLEST:
                raise ValueError(
                    f"{name} holds values too {'small' if largest < 1 else 'large'} "
                    f"to square safely. Rescale it to between {_SMALLEST:g} and "
                    f"{_LARGEST:g} in size."
                )
        x, y = float(x_squares.max()), float(y_squares.max())
        if x and y and abs(math.log10(x) - math.log10(y)) > 240:
            raise ValueError(
                "X and y differ by a factor too large (over 1e120) for a prior "
                "variance to be held. Rescale one of them."
            )


def _take_rows(X: Any, rows: Any) -> Any:
    """Index rows in the order that suits the memory layout."""
    if sparse.issparse(X) or isinstance(rows, slice):
        return X[rows]
    if X.flags.f_contiguous:
        return X.T.take(rows, axis=1).T
    return X.take(rows, axis=0) if X.flags.c_contiguous else X[rows]


def varies(variance: Array, mean: Array) -> Array:
    """Tell which columns are more than the rounding error of a constant."""
    return variance > (2 * EPS * mean) ** 2 + 1e-50 * _SMALLEST**2


def is_tame(mean: Array, variance: Array) -> Array:
    """Tell which columns can be centred implicitly, at the cost of a digit or less."""
    return mean * mean <= 16 * variance


def shift_full_columns(X: Any, share: Array) -> tuple[Any, Array, Array, Array]:
    """Centre those sparse columns that are not tame: they are nearly full anyway.

    Returns the matrix, what was subtracted, and its columns' mean and variance.
    """

    def mean_and_variance(X: Any) -> tuple[Array, Array]:
        columns = X.T
        mean = columns @ share
        return mean, np.maximum(squared_entries(columns) @ share - mean**2, 0.0)

    mean, variance = mean_and_variance(X)
    origin = np.where(is_tame(mean, variance), 0.0, mean)
    if not has_any(origin):
        return X, origin, mean, variance
    X = X - sparse.csr_array(np.ones((X.shape[0], 1))) @ sparse.csr_array(origin[None])
    return X, origin, *mean_and_variance(X)


def squared_entries(X: Any) -> Any:
    return _with_entries(X, X.data**2)


def scaled_rows(csr: Any, factors: Array) -> Any:
    return _with_entries(csr, csr.data * factors.repeat(np.diff(csr.indptr)))


def _with_entries(X: Any, data: Array) -> Any:
    X = copy(X)  # far cheaper than the constructor, with its checks
    X.data = data
    return X
