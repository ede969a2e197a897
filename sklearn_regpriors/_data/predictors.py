"""X with a last column of ones, for rows whose weights change at every Newton step."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from .. import _speed as speed
from .._accuracy import MAX_IMPLICIT_MEAN_OVER_SD
from .._linalg import Array
from .centring import (
    column_moments,
    shift_sparse,
    squared_entries,
    varies,
    weight_shares,
)
from .data import Data, take_rows
from .sparse_products import arrays_of, compiled

# Groups of columns, side by side. Each is an index, and a factor for each row.
type Scaled = Sequence[tuple[Array, Array]]


class Effort(NamedTuple):
    """How exactly a Gram matrix is wanted."""

    stride: int  # one row in so many stands for them all
    is_single: bool  # in precision


class Predictors(ABC):
    """``[X - centre, 1]``. Coefficients and residuals come as rows, one a class."""

    is_sparse = False
    n_rows: int
    n_columns: int

    @cached_property
    def derived(self) -> dict[str, Any]:
        """What one fold has computed from these columns, for the others to use."""
        return {}

    @property
    def n_entries(self) -> int:
        return self.n_rows * self.n_columns

    @abstractmethod
    def apply(self, coefs: Array) -> Array:
        """Return ``X coef`` for each row."""

    @abstractmethod
    def correlate(self, residuals: Array) -> Array:
        """Return ``X'r`` for each row."""

    @abstractmethod
    def block(
        self, index: Array, rows: Any = slice(None), dtype: Any = np.float64
    ) -> Array:
        """Return these columns, in rising order, as the rows of a new dense array."""

    def features(self, index: Array) -> Any:
        """Return these columns as a matrix of their own, sparse if X is."""
        return self.block(index).T

    def take(self, index: Array) -> Predictors:
        """Return these columns, gathered for fast access. The ones must be last."""
        return Gathered(np.ascontiguousarray(self.block(index)))

    def row_slices(self, n_columns: int, stride: int = 1) -> Iterator[slice]:
        step = speed.newton_chunk_rows(max(n_columns, 1)) * stride
        return (slice(i, i + step, stride) for i in range(0, self.n_rows, step))

    def gram(self, groups: Scaled, effort: Effort) -> Array:
        """Return the Gram matrix of the scaled columns."""
        gram: Any = None
        dtype = np.float32 if effort.is_single else np.float64
        for rows in self.row_slices(sum(len(x) for x, _ in groups), effort.stride):
            blocks = [self.block(index, rows, dtype) for index, _ in groups]
            for block, (_, factors) in zip(blocks, groups):
                block *= factors[rows].astype(dtype, copy=False)
            block = block if len(blocks) == 1 else np.concatenate(blocks)
            product = block.dot(block.T).astype(np.float64, copy=False)
            gram = product if gram is None else np.add(gram, product, out=gram)
        return gram if effort.stride == 1 else gram * effort.stride

    def squares(self, weights: Array) -> Array:
        """Return the diagonal of ``X' diag(weights) X``."""
        index, total = np.arange(self.n_columns), np.zeros(self.n_columns)
        for rows in self.row_slices(self.n_columns):
            block = self.block(index, rows)
            total += np.square(block, out=block) @ weights[rows]
        return total


class Gathered(Predictors):
    """A centred copy, with the columns as the rows of `matrix`."""

    def __init__(self, matrix: Array) -> None:
        self._matrix, (self.n_columns, self.n_rows) = matrix, matrix.shape

    @classmethod
    def of(cls, X: Array, centre: Any = 0.0) -> Gathered:
        n, p = X.shape
        matrix = np.empty((p + 1, n), order="F" if p > n and X.flags.carray else "C")
        np.subtract(X, centre, out=matrix[:-1].T, dtype=np.float64)
        matrix[-1] = 1
        return cls(matrix)

    def apply(self, coefs: Array) -> Array:
        return coefs.dot(self._matrix)

    def correlate(self, residuals: Array) -> Array:
        return residuals.dot(self._matrix.T)

    def block(
        self, index: Array, rows: Any = slice(None), dtype: Any = np.float64
    ) -> Array:
        if isinstance(rows, slice):
            return self._matrix[index, rows].astype(dtype, copy=False)
        return self._matrix.take(rows, axis=1)[index].astype(dtype, copy=False)


class InPlace(Predictors):
    """The user's dense X, which is never copied whole.

    Unless it `is_plain`, so float64 with no mean large enough to cancel, each product
    converts and centres it a chunk at a time.
    """

    def __init__(self, X: Array, centre: Array, is_plain: bool) -> None:
        self._X, self._centre, self._is_plain = X, centre, is_plain
        self.n_rows, self.n_columns = len(X), len(centre) + 1

    def _chunks(self) -> Iterator[tuple[slice, Array]]:
        for rows in self.row_slices(self.n_columns):
            yield rows, self._X[rows] - self._centre

    def apply(self, coefs: Array) -> Array:
        slopes, levels = coefs[:, :-1], coefs[:, -1:]
        if not self._is_plain:
            return np.hstack([slopes @ X.T for _, X in self._chunks()]) + levels
        fitted = slopes @ self._X.T
        fitted += levels - slopes @ self._centre[:, None]
        return fitted

    def correlate(self, residuals: Array) -> Array:
        sums = residuals.sum(axis=1, keepdims=True)
        if self._is_plain:
            return np.hstack([residuals @ self._X - sums * self._centre, sums])
        products = sum(residuals[:, rows] @ X for rows, X in self._chunks())
        return np.hstack([products, sums])

    def block(
        self, index: Array, rows: Any = slice(None), dtype: Any = np.float64
    ) -> Array:
        X, p = take_rows(self._X, rows), len(self._centre)
        features = index[: index.searchsorted(p)]
        order: Any = "C" if self._X.flags.f_contiguous else "F"
        block = np.empty((len(index), len(X)), dtype, order)
        columns = X.T if len(features) == p else take_rows(X.T, features)
        np.subtract(columns, self._centre[features, None], out=block[: len(features)])
        block[len(features) :] = 1
        return block


class SparsePredictors(Predictors):
    """Only columns with a large mean, which are nearly full, have been centred."""

    is_sparse = True

    def __init__(self, X: Any) -> None:
        self._X, self._transpose = X, X.T
        self.n_rows, self.n_columns = X.shape[0], X.shape[1] + 1

    @cached_property
    def _by_columns(self) -> Any:
        return self._X.tocsc()

    @property
    def n_entries(self) -> int:
        return self._X.nnz + self.n_rows

    def apply(self, coefs: Array) -> Array:
        if len(coefs) > 1:  # SciPy is as fast for one vector, but not for several
            return compiled().sparse_apply(*self._by_rows, np.ascontiguousarray(coefs))
        return np.add((self._X @ coefs[:, :-1].T).T, coefs[:, -1:], order="C")

    def correlate(self, residuals: Array) -> Array:
        if len(residuals) > 1:
            residuals = np.ascontiguousarray(residuals)
            return compiled().sparse_correlate(
                *self._by_rows, residuals, self.n_columns
            )
        sums = residuals.sum(axis=1, keepdims=True)
        return np.hstack([(self._transpose @ residuals.T).T, sums])

    def block(
        self, index: Array, rows: Any = slice(None), dtype: Any = np.float64
    ) -> Array:
        X, p = self._X.tocsr()[rows], self.n_columns - 1
        features = X[:, index[index < p]].toarray().T
        return np.vstack(
            [features, np.ones((len(index) - len(features), X.shape[0]))], dtype=dtype
        )

    def features(self, index: Array) -> Any:
        X = self._by_columns[:, index[index < self.n_columns - 1]]
        if X.shape[1] == len(index):
            return X
        return sparse.hstack([X, sparse.csc_array(np.ones((self.n_rows, 1)))], "csc")

    def take(self, index: Array) -> Predictors:
        return SparsePredictors(self.features(index[:-1]))

    def gram(self, groups: Scaled, effort: Effort) -> Array:
        slots, m = np.full((len(groups), self.n_columns), -1), 0
        for row, (index, _) in zip(slots, groups):
            row[index] = np.arange(m, m := m + len(index))
        factors = np.array([factors for _, factors in groups])
        upper = compiled().sparse_gram(*self._by_rows, slots, factors, effort.stride, m)
        return (upper + np.triu(upper, 1).T) * effort.stride

    @cached_property
    def _by_rows(self) -> tuple[Array, Array, Array]:
        X = self._X.tocsr()
        return arrays_of(X if X.has_sorted_indices else X.sorted_indices())

    def squares(self, weights: Array) -> Array:
        return np.append(squared_entries(self._transpose) @ weights, weights.sum())


class Described(NamedTuple):
    X: Predictors
    centre: Array
    std: Array  # 0 for a constant column
    rms: Array  # about the mean, or about 0 without an intercept


@np.errstate(all="ignore")  # `Data.check_magnitude` names the cause
def predictors_of(data: Data, intercept: bool) -> Described:
    """Return the predictors of compact data, in the form that suits their size."""
    X, (n, p) = data.X, data.X.shape
    shares = weight_shares(data.weights, n)
    if data.is_sparse:
        shifted, centre, mean, variance = shift_sparse(X, shares)
        mean = mean + centre
    else:
        centre, variance = mean, _ = column_moments(data, shares)
    data.check_magnitude((variance + mean**2).max(), np.square(data.y).max())
    std = np.sqrt(variance * varies(variance, mean))
    centre, rms = (centre, std) if intercept else (0 * mean, np.hypot(std, mean))
    if data.is_sparse:
        return Described(
            SparsePredictors(shifted if intercept else X), centre, std, rms
        )
    is_mild = (abs(centre) <= MAX_IMPLICIT_MEAN_OVER_SD * rms) | (rms == 0)
    is_plain = X.dtype == np.float64 and X.flags.forc and bool(is_mild.all())
    if speed.copies_predictors(n, p, is_plain):
        return Described(Gathered.of(X, centre), centre, std, rms)
    return Described(InPlace(X, centre, is_plain), centre, std, rms)
