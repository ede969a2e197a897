"""The interface that every solver sees."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from .._accuracy import EPS
from .._linalg import Array
from .data import Data
from .problem import Problem


class Chunk(NamedTuple):
    """Some rows of a problem, dense, centred and weighted."""

    X: Array
    y: Array
    weights: Array


@dataclass(eq=False)
class LeastSquares(Problem):
    """The problem ``|y - X coef|²``, with the weights and the intercept taken out.

    X stands for ``sqrt(w) (X - x_mean)`` here and in the solvers, and y likewise.
    Coefficients come as rows: an array (m, p) holds m solutions. A problem never
    changes; `select`, `minus` and the like return new ones, in any order.
    """

    data: Data | None  # the user's own rows; None where only moments were kept
    log_weight: float
    y_mean: Array  # (k,)

    @property
    def magnitude(self) -> Array:
        """The columns' norms before centring, which set their rounding error."""
        return np.hypot(self.norms, np.sqrt(self.weight) * self.x_mean)

    @property
    def noise_floor(self) -> Array:
        """The smallest noise variance that the digits of each target can show."""
        total = self.yty + self.weight * self.y_mean**2
        return np.maximum(total * (EPS**2 / self.n_rows), 1e-240)

    @property
    @abstractmethod
    def xty(self) -> Array:
        """``X'y``, of shape (k, p)."""

    @property
    @abstractmethod
    def gram(self) -> Array:
        """``X'X``, which must not be written to."""

    @property
    def padded_gram(self) -> Array:
        """A contiguous matrix whose leading block is `gram`."""
        return self.gram

    @property
    @abstractmethod
    def has_residuals(self) -> bool:
        """Whether `chunks` can be read, for residuals with digits that X'X lacks."""

    def count_distinct_rows(self) -> int:
        return self.n_rows if self.data is None else len(self.data.distinct_rows())

    def gram_of(self, index: Array) -> Array:
        """Return a new array with the Gram matrix of these columns, in rising order."""
        if len(index) == self.n_features:
            return self.gram.copy()
        return self.padded_gram.take(index, axis=0).take(index, axis=1)

    @abstractmethod
    def select(self, targets: slice) -> Self:
        """Return the problem of some targets, which shares everything about X."""

    @abstractmethod
    def with_targets(self, index: Array) -> Self:
        """Return the problem with these columns of X as targets too, before y."""

    @abstractmethod
    def rss(self, coefs: Array, columns: Array | None = None) -> Array:
        """Return the RSS of each solution: all for one target, or one a target.

        `columns` are those that `coefs` covers, where the others are zero.
        """

    @abstractmethod
    def gradient(self, coefs: Array) -> Array:
        """Return ``X'(y - X coef)`` for each solution, from the rows if possible."""

    @abstractmethod
    def chunks(self, columns: Any = slice(None)) -> Iterator[Chunk]:
        """Yield these columns of X, with y and the weights, some rows at a time."""


def centred_chunks(
    data: Data, columns: Any, shift: Array, shifted_mean: Array
) -> Iterator[Chunk]:
    """Yield weighted chunks of X and y, less a mean of ``[X, y]`` in two parts."""
    p = data.X.shape[1]
    for chunk in data.chunks():
        X = chunk.X[:, columns] - shift[:p][columns]
        X -= shifted_mean[:p][columns]
        y = chunk.y - shift[p:] - shifted_mean[p:]
        if chunk.weights is None:
            yield Chunk(X, y, np.ones(len(y)))
        else:
            root = np.sqrt(chunk.weights)[:, None]
            yield Chunk(X * root, y * root, chunk.weights)
