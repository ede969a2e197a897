"""The problem that the solvers take, and the record that they return.

They minimise ``|y - Xw|² / 2 + sum(l1 |w|) + sum(l2 w²) / 2`` over a box.
"""

from typing import NamedTuple

import numpy as np

from .._linalg import Array, has_any


class Penalty(NamedTuple):
    """Finite, non-negative weights for each column."""

    l1: Array
    l2: Array

    def times(self, factor: float) -> "Penalty":
        return Penalty(self.l1 * factor, self.l2 * factor)


class Ray(NamedTuple):
    """The penalties ``base + t slope``."""

    base: Penalty
    slope: Penalty

    def at(self, t: float) -> Penalty:
        base, slope = self
        return Penalty(base.l1 + t * slope.l1, base.l2 + t * slope.l2)


class Box(NamedTuple):
    """Bounds that contain 0. Equal bounds pin a coefficient."""

    lower: Array
    upper: Array

    @property
    def free(self) -> Array:
        return self.lower < self.upper

    @property
    def binds(self) -> bool:
        """Whether any coefficient that is not pinned has a finite bound."""
        return has_any(self.free & np.isfinite(np.minimum(-self.lower, self.upper)))

    def contains(self, coefs: Array) -> bool:
        return not has_any((coefs < self.lower) | (coefs > self.upper))

    def pin(self, pinned: Array) -> "Box":
        if not has_any(pinned):
            return self
        return Box(np.where(pinned, 0.0, self.lower), np.where(pinned, 0.0, self.upper))


class Solution(NamedTuple):
    """One row of `values` for each penalty, or for each target."""

    values: Array
    columns: Array | None = None  # those that `values` covers; None for all
    df: Array | None = None  # without the intercept; None unless asked for
    n_iter: int = 1
    converged: bool = True

    def dense(self, n_features: int) -> Array:
        if self.columns is None:
            return self.values
        coefs = np.zeros((len(self.values), n_features))
        coefs[:, self.columns] = self.values
        return coefs


def concatenate(parts: list[Solution], n_features: int) -> Solution:
    """Stack solutions, on the columns that any of them covers."""
    if len(parts) == 1:
        return parts[0]
    covers = [part.columns for part in parts if part.columns is not None]
    if len(covers) < len(parts):
        columns, values = None, np.vstack([part.dense(n_features) for part in parts])
    else:
        columns = np.unique(np.concatenate(covers))
        values = np.vstack(
            [
                part._replace(columns=columns.searchsorted(cover)).dense(len(columns))
                for part, cover in zip(parts, covers)
            ]
        )
    dfs = [part.df for part in parts if part.df is not None]
    return Solution(
        values,
        columns,
        np.concatenate(dfs) if dfs else None,
        max(part.n_iter for part in parts),
        all(part.converged for part in parts),
    )
