"""The user's rows, never modified and read a chunk at a time."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite

from .. import _limits as limits
from .. import _speed as speed
from .._accuracy import LARGEST, SMALLEST
from .._linalg import Array, probe_vector


class Data(NamedTuple):
    """X, 2-D y and weights, with the `index` of the rows in use (None for all)."""

    X: Any
    y: Array
    weights: Array | None = None
    index: Any = None

    @classmethod
    def unlabelled(cls, X: Any, weights: Array | None = None) -> Data:
        return cls(X, np.empty((X.shape[0], 0)), weights)

    @property
    def n_rows(self) -> int:
        return len(self.y if self.index is None else self.index)

    @property
    def is_sparse(self) -> bool:
        return not isinstance(self.X, np.ndarray)

    @property
    def can_factorise(self) -> bool:
        return limits.can_factorise(self.n_rows, self.X.shape[1], self.is_sparse)

    def subset(self, rows: Array) -> Data:
        """Select by position among the rows in use, without copying them."""
        return Data(*self[:3], rows if self.index is None else self.index[rows])

    def take(self, rows: Any) -> Data:
        """Return the rows at these positions as data of their own."""
        rows = rows if self.index is None else self.index[rows]
        weights = None if self.weights is None else self.weights[rows]
        return Data(take_rows(self.X, rows), self.y[rows], weights)

    def compact(self) -> Data:
        return self if self.index is None else self.take(slice(None))

    def chunks(self) -> Iterator[Data]:
        """Yield dense chunks, long enough for a matrix product to run at speed."""
        n, is_sparse = self.n_rows, self.is_sparse
        step = speed.chunk_rows(n, self.X.shape[1] + self.y.shape[1])
        data = self._replace(X=self.X.tocsr()) if is_sparse else self
        for start in range(0, n, step):
            chunk = data._rows_between(start, start + step)
            yield chunk._replace(X=chunk.X.toarray()) if is_sparse else chunk

    def _rows_between(self, start: int, stop: int) -> Data:
        """Like `take`, but neighbouring rows, as in a fold's block, are not copied."""
        if (
            self.index is not None
            and (np.diff(rows := self.index[start:stop]) == 1).all()
        ):
            return Data(*self[:3]).take(slice(rows[0], rows[-1] + 1))
        return self.take(slice(start, stop))

    def linear_predictor(self, coef: Array, intercept: Any) -> Array:
        """Return ``intercept + X coef``, with a column for each row of a 2-D `coef`."""
        if self.X.dtype == np.float64 and self.index is None:
            eta = self.X @ coef.T
        else:  # a chunk at a time, so that float64 needs no copy of X
            eta = np.concatenate([chunk.X @ coef.T for chunk in self.chunks()])
        eta += intercept
        return eta

    def distinct_rows(self) -> Array:
        """Return a random hash for each of the rows of X that differ."""
        return np.unique(self.row_hashes())

    def row_hashes(self) -> Array:
        probe = probe_vector(self.X.shape[1])
        if self.is_sparse:
            return self.compact().X.tocsr().sorted_indices() @ probe
        hashes = [
            np.multiply(part.X, probe, order="C").sum(1) for part in self.chunks()
        ]
        return np.concatenate(hashes)

    def fingerprint(self) -> tuple[Any, ...]:
        """Return what tells these rows from any others, at the cost of one pass."""
        probe, start = probe_vector(self.X.shape[0]), 0
        if self.X.dtype == np.float64:
            return probe @ self.X, *self[1:]
        chunks = self._replace(index=None).chunks()
        sums = sum(probe[start : (start := start + x.n_rows)] @ x.X for x in chunks)
        return sums, *self[1:]

    def check_magnitude(self, x_square: float, y_square: float) -> None:
        """Name the cause where the largest mean squares are out of range."""
        for name, largest in (("X", x_square), ("y", y_square)):
            if SMALLEST**2 < largest < LARGEST**2:
                continue
            values = getattr(self.compact(), name)
            assert_all_finite(values, input_name=name)
            if not largest < 1 or 0 < abs(values).max() < 1e5 * SMALLEST:
                raise ValueError(
                    f"{name} holds values too {'small' if largest < 1 else 'large'} "
                    f"to square safely. Rescale it to between {SMALLEST:g} and "
                    f"{LARGEST:g} in size."
                )
        both = x_square and y_square
        if both and abs(math.log10(x_square) - math.log10(y_square)) > 240:
            raise ValueError(
                "X and y differ by a factor too large (over 1e120) for a prior "
                "variance to be held. Rescale one of them."
            )


def take_rows(X: Any, rows: Any) -> Any:
    """Index rows in the order that suits the memory layout."""
    if isinstance(rows, slice) or sparse.issparse(X):
        return X[rows]
    if X.flags.f_contiguous:
        return X.T.take(rows, axis=1).T
    return X.take(rows, axis=0) if X.flags.c_contiguous else X[rows]
