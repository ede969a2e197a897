"""The problem that the solvers take, and the record that they return.

They minimise ``|y - Xw|² / 2 + sum(l1 |w|) + sum(l2 w²) / 2`` over a box. That is
half the documented objective, so ``l1 = λ1 / 2`` and ``l2 = λ2``.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .._linalg import Array, count
from .constraints import Constraints


class Penalty(NamedTuple):
    """Finite, non-negative weights for each column."""

    l1: Array
    l2: Array

    def times(self, factor: float) -> Penalty:
        return Penalty(self.l1 * factor, self.l2 * factor)

    def on(self, index: Array) -> Penalty:
        return Penalty(self.l1[index], self.l2[index])

    def of(self, coef: Array) -> float:
        return self.l1.dot(abs(coef)) + (self.l2 * coef).dot(coef) / 2

    def slope(self, coef: Array, target: Array) -> float:
        """Return the change on the way to `target`, with the L2 part linearised."""
        return self.l1.dot(abs(target) - abs(coef)) + (self.l2 * coef).dot(
            target - coef
        )


class Ray(NamedTuple):
    """The penalties ``base + t direction``."""

    base: Penalty
    direction: Penalty

    def at(self, t: float) -> Penalty:
        (l1, l2), direction = self
        return Penalty(l1 + t * direction.l1, l2 + t * direction.l2)

    def entries(self, gradient: Array, box: Box, index: Array) -> Array:
        """Return the t at which this gradient would move these columns off zero."""
        feasible = np.maximum(gradient * (box.upper > 0), -gradient * (box.lower < 0))
        return (feasible - self.base.l1)[index] / self.direction.l1[index]


class Box(NamedTuple):
    """Bounds that contain 0. Equal bounds pin a coefficient."""

    lower: Array
    upper: Array
    is_bounded: bool  # whether any coefficient that is not pinned has a finite bound
    constraints: Constraints | None = None  # in place of bounds, and only for a ridge

    @classmethod
    def between(cls, lower: Array, upper: Array) -> Box:
        return cls(lower, upper, bool(count(cls(lower, upper, True).has_bound)))

    @staticmethod
    @lru_cache(maxsize=1)
    def unbounded(size: int) -> Box:
        return Box(np.full(size, -np.inf), np.full(size, np.inf), False)

    @property
    def free(self) -> Array:
        return self.lower < self.upper

    @property
    def has_bound(self) -> Array:
        return self.free & np.isfinite(np.minimum(-self.lower, self.upper))

    def contains(self, coefs: Array) -> bool:
        return not count((coefs < self.lower) | (coefs > self.upper))

    def moving(self, coef: Array, l1: Array) -> Array:
        """Tell which coefficients are at neither a kink nor a bound."""
        return (self.lower < coef) & (coef < self.upper) & ((coef != 0) | (l1 == 0))

    def of(self, index: Array) -> Box:
        constraints = self.constraints and self.constraints.on(index)
        return Box(self.lower[index], self.upper[index], self.is_bounded, constraints)

    def pin(self, pinned: Array) -> Box:
        if not count(pinned):
            return self
        box = Box.between(*(np.where(pinned, 0.0, side) for side in self[:2]))
        return box._replace(constraints=self.constraints)


class Stopping(NamedTuple):
    """When iteration ends, and the log of what ended short.

    Every method of one fit writes to the same log, so no caller can drop the news.
    """

    tol: float
    max_iter: int
    failures: set[str]

    def accept(self, solution: Solution) -> Solution:
        if not solution.converged:
            self.report_limit()
        return solution

    def report_limit(self) -> None:
        message = f"The fit did not converge in max_iter={self.max_iter}."
        self.failures.add(f"{message} Raise max_iter.")


class Solution(NamedTuple):
    """One row of `values` for each penalty, or for each target."""

    values: Array
    df: Array  # without the intercept; NaN where it was not computed
    n_iter: int = 1
    converged: bool = True
    columns: Array | None = None  # those that `values` covers; None for all
    levels: Array | None = None  # by Newton's method: each output's η at `x_mean`

    def dense(self, n_features: int) -> Solution:
        if self.columns is None:
            return self
        coefs = np.zeros((len(self.values), n_features))
        coefs[:, self.columns] = self.values
        return Solution(coefs, *self[1:4])


def concatenate(parts: list[Solution], n_features: int) -> Solution:
    """Stack solutions, on the columns that any of them covers."""
    if len(parts) == 1:
        return parts[0]
    columns, covers = None, [part.columns for part in parts if part.columns is not None]
    if len(covers) == len(parts):
        columns = np.bincount(np.concatenate(covers)).nonzero()[0]
        places, n_features = map(columns.searchsorted, covers), len(columns)
        parts = [part._replace(columns=place) for part, place in zip(parts, places)]
    return Solution(
        np.vstack([part.dense(n_features).values for part in parts]),
        np.concatenate([part.df for part in parts]),
        max(part.n_iter for part in parts),
        all(part.converged for part in parts),
        columns,
    )
