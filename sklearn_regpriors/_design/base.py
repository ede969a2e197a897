"""The interface that every solver sees."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from copy import copy
from typing import Any, Self

import numpy as np

from .._linalg import EPS, Array, has_any
from .table import Table


class Design(ABC):
    """A least-squares problem with the weights and the intercept taken out.

    X stands for ``sqrt(w) (X - x_mean)`` here and in the solvers, and y likewise.
    Coefficients come as rows: an array (m, p) holds m solutions.
    """

    table: Table | None  # None where only moments were kept
    intercept: bool
    n_rows: int
    weight: float
    log_weight: float
    x_mean: Array  # (p,), zero without an intercept
    y_mean: Array  # (k,)
    spread: Array  # (p,) standard deviations, 0 for a constant column
    norms: Array  # (p,) of the columns, 0 for one that says nothing
    xty: Array  # (k, p)
    yty: Array  # (k,)
    gram: Array  # (p, p)

    @property
    def n_features(self) -> int:
        return len(self.norms)

    @property
    def dof(self) -> int:
        """The observations that the intercept leaves."""
        return self.n_rows - self.intercept

    @property
    def is_sparse(self) -> bool:
        return self.table is not None and self.table.is_sparse

    @property
    def can_factorise(self) -> bool:
        return self.table is None or self.table.can_factorise

    @property
    def magnitude(self) -> Array:
        """The columns' norms before centring, which set their rounding error."""
        return np.hypot(self.norms, np.sqrt(self.weight) * self.x_mean)

    @property
    def noise_floor(self) -> Array:
        """The smallest noise variance that the digits of each target can show."""
        total = self.yty + self.weight * self.y_mean**2
        return np.maximum(total * (EPS**2 / self.n_rows), 1e-240)

    def select(self, target: int) -> Self:
        """Return the problem of one target, sharing everything about X."""
        if len(self.yty) == 1:
            return self
        one, design = slice(target, target + 1), copy(self)
        design.y_mean, design.xty = self.y_mean[one], self.xty[one]
        design.yty = self.yty[one]
        design._select(one)
        return design

    def without_target(self) -> Self:
        """Return the problem with ``X'y = 0``, which costs nothing to solve."""
        design = copy(self)
        design.xty = np.zeros((1, self.n_features))
        return design

    def minus(self, coef: Array) -> Self:
        """Return the problem with ``y - X coef`` for y."""
        if not has_any(coef):
            return self
        design = copy(self)
        design.y_mean = self.y_mean - self.x_mean @ coef
        design._subtract(coef)
        return design

    def gram_of(self, index: Array) -> Array:
        """Return a new array with the Gram matrix of these columns, in rising order."""
        if len(index) == self.n_features:
            return self.gram.copy()
        return self.gram.take(index, axis=0).take(index, axis=1)

    @abstractmethod
    def _select(self, one: slice) -> None: ...

    @abstractmethod
    def _subtract(self, coef: Array) -> None: ...

    @abstractmethod
    def transformed(self, basis: Array) -> "Design":
        """Return the problem with ``X basis`` for X."""

    @abstractmethod
    def rss(self, coefs: Array) -> Array:
        """Return the RSS of each solution: all for one target, or one a target."""

    @abstractmethod
    def gradient(self, coefs: Array) -> Array:
        """Return ``X'(y - X coef)`` for each solution, from the rows if possible."""

    @abstractmethod
    def blocks(self, columns: Any) -> Iterator[tuple[Array, Array, Array]]:
        """Yield dense ``X[:, columns]``, y and weights, some rows at a time."""


def centred_chunks(
    table: Table, columns: Any, origin: Array, offset: Array
) -> Iterator[tuple[Array, Array, Array]]:
    """Yield weighted chunks of X and y, less a mean of ``[X, y]`` in two parts."""
    p = table.X.shape[1]
    for chunk in table.chunks():
        X = chunk.X[:, columns] - origin[:p][columns]
        X -= offset[:p][columns]
        y = chunk.y - origin[p:] - offset[p:]
        if chunk.weights is None:
            yield X, y, np.ones(len(y))
        else:
            root = np.sqrt(chunk.weights)[:, None]
            yield X * root, y * root, chunk.weights
