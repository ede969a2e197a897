"""The design matrix of some rows, with weights and centring applied lazily."""

from functools import cached_property

import numpy as np

from .. import _speed as speed
from .._linalg import Array, project_out
from .centring import weight_sums
from .columns import Columns
from .data import Data
from .gram import Gram
from .moments import Moments
from .stored import StoredMatrix


class Design:
    """``sqrt(w) (stored X - mean)`` on `rows` (None for all), which is never formed.

    The mean is that of these rows, unless it is given.
    """

    def __init__(
        self, stored: StoredMatrix, rows: Array | None = None, mean: Array | None = None
    ) -> None:
        self.stored, self.rows = stored, rows
        self.n_rows = n = stored.X.shape[0] if rows is None else len(rows)
        weights = stored.weights
        self.weights = weights if weights is None or rows is None else weights[rows]
        self.weight, self.log_weight = weight_sums(self.weights, n)
        self.root = np.ones(n) if self.weights is None else np.sqrt(self.weights)
        # The unit vector of the intercept's column, or zero without one.
        self.axis = self.root * (stored.intercept / np.sqrt(self.weight))
        if mean is None:
            mean = self.correlate_centred(self.axis[None])[0] / np.sqrt(self.weight)
        self.mean = mean

    @property
    def data(self) -> Data:
        return Data.unlabelled(self.stored.X, self.stored.weights)._replace(
            index=self.rows
        )

    def transformed(self, basis: Array) -> Design:
        stored = self.stored.transformed(basis)
        mean = (self.mean - self.stored.mean) @ basis - stored.shift
        return Design(stored, self.rows, mean)

    def apply(self, coefs: Array) -> Array:
        """Return ``X coef`` for each solution."""
        return self.centred((self.stored.X @ coefs.T).T, coefs)

    def centred(self, product: Array, coefs: Array) -> Array:
        """Turn the stored X times `coefs`, over all its rows, into ``X coef``."""
        if self.rows is not None:
            product = product[..., self.rows]
        return (product - (coefs @ self.mean)[..., None]) * self.root

    def correlate(self, residuals: Array) -> Array:
        """Return ``X'r`` for each row r."""
        along_axis = np.multiply.outer(residuals @ self.axis, self.axis)
        return self.correlate_centred(residuals - along_axis)

    def correlate_centred(self, vectors: Array) -> Array:
        """Like `correlate`, for vectors that have no part along the axis."""
        if self.weights is not None:
            vectors = vectors * self.root
        if self.rows is not None:
            k, n = len(vectors), self.stored.X.shape[0]
            places = (np.arange(0, k * n, n)[:, None] + self.rows).ravel()
            vectors = np.bincount(places, vectors.ravel(), k * n).reshape(k, n)
        return self.stored.premultiply(vectors)

    def columns(self, index: Array) -> Columns:
        """Return these columns, gathered for fast access."""
        mean = self.mean[index]
        stored, rows = self._source
        return stored.gather(index, rows, mean, self.root, self.axis)

    @cached_property
    def _source(self) -> tuple[StoredMatrix, Array | None]:
        return self.stored.for_gathering(self.rows)

    @cached_property
    def gram(self) -> Array:
        p = len(self.mean)
        if self.n_rows * p > speed.BLOCK_ENTRIES:
            problem = Gram.of(Moments.of(self.data), p, self.stored.intercept)
            return np.ascontiguousarray(problem.gram)
        columns = self.columns(np.arange(p))
        return columns.cross(columns)

    def kernel(self, prior_sd: Array) -> Array:
        """Return ``X diag(prior_sd²) X'``."""
        kernel, factor = self._stored_kernel(prior_sd)
        if self.rows is not None:
            kernel = kernel.take(self.rows, axis=0).take(self.rows, axis=1)
        kernel = kernel * (self.root * factor**2)
        if self.weights is not None:
            kernel *= self.root[:, None]
        return project_out(kernel, self.axis[None])

    def cross_kernel(self, held_out: Design, prior_sd: Array) -> Array:
        """Return ``X diag(prior_sd²) H'``.

        H is made of other rows of the same stored matrix, centred on our mean.
        """
        kernel, factor = self._stored_kernel(prior_sd)
        assert self.rows is not None and held_out.rows is not None
        kernel, shares = kernel.take(self.rows, axis=0), self.axis * self.root
        at_mean = kernel.take(self.rows, axis=1) @ shares / np.sqrt(self.weight)
        cross = kernel.take(held_out.rows, axis=1) - at_mean[:, None]
        cross *= np.multiply.outer(self.root * factor**2, held_out.root)
        return cross - np.multiply.outer(self.axis, self.axis @ cross)

    def _stored_kernel(self, prior_sd: Array) -> tuple[Array, float]:
        """Return that of all the rows at the largest sd of 1, and that sd."""
        used = prior_sd[self.stored.norms > 0]
        factor = used.max() or 1.0  # so that all penalties of one shape share a kernel
        sizes = None if used.min() == factor else prior_sd / factor
        return self.stored.kernel(sizes), factor
