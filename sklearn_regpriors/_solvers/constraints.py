"""Bounds on linear functions of the coordinates, as a correlated prior's bounds become.

A quadratic is least, within them, at the point nearest to its free minimiser in the
metric of its Hessian. That is non-negative least squares (Lawson & Hanson 1974).
"""

from typing import NamedTuple, Protocol

import numpy as np
from scipy import optimize

from .._linalg import Array, count, squared_norms

_ROUNDING, _ON_BOUND = 1e-13, 1e-9  # of a value, relative to the terms that it sums
_MAX_ROUNDS = 50


class Metric(Protocol):
    """An inverse Hessian ``FF'``."""

    def factors(self, rows: Array) -> Array:
        """Return ``rows F``."""

    def expand(self, steps: Array) -> Array:
        """Return ``steps F'``."""


class Constraints(NamedTuple):
    """``normals u >= floors``."""

    normals: Array
    floors: Array

    def on(self, index: Array) -> "Constraints":
        """Return those of these coordinates, where the others are 0."""
        return self._replace(normals=self.normals[:, index])

    def slack(self, point: Array) -> Array:
        """Return each one's, relative to the size of its terms."""
        size = np.sqrt(squared_norms(self.normals.T * point[:, None]))
        return (self.normals @ point - self.floors) / (size + abs(self.floors) + 1e-300)

    def hold_at(self, point: Array) -> bool:
        return not count(self.slack(point) < -_ROUNDING)

    def nearest(self, point: Array, metric: Metric) -> Array:
        """Return the nearest point within them, which may need only a few of them."""
        found, is_used = point, np.zeros(len(self.floors), dtype=bool)
        for _ in range(_MAX_ROUNDS):
            if not count(is_new := (self.slack(found) < -_ROUNDING) & ~is_used):
                break
            is_used |= is_new
            normals = self.normals[is_used]
            gaps = self.floors[is_used] - normals @ point
            step = _least_distance(metric.factors(normals), gaps)
            found = point + metric.expand(step[None])[0]
        return found

    def lost_df(self, point: Array, metric: Metric, l2: Array) -> float:
        """Return the degrees of freedom that those which bind at the fit take away."""
        if not count(binds := self.slack(point) < _ON_BOUND):
            return 0.0
        rows = metric.factors(self.normals[binds])
        rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-300
        _, sizes, directions = np.linalg.svd(rows, full_matrices=False)
        held = metric.expand(directions[sizes > _ON_BOUND])
        return len(held) - squared_norms(held) @ l2


def _least_distance(rows: Array, gaps: Array) -> Array:
    """Return the shortest z with ``rows z >= gaps``."""
    norms = np.linalg.norm(rows, axis=1) + 1e-150
    rows, gaps = rows / norms[:, None], gaps / norms
    target, length = np.append(np.zeros(rows.shape[1]), 1), gaps.max()
    for _ in range(3):  # it has the most digits in units of its own length
        system = np.vstack([rows.T, gaps / length])
        weights = optimize.nnls(system, target, maxiter=100 * len(gaps) + 100)[0]
        residual = system @ weights - target
        if -residual[-1] > 1e-2:
            return -residual[:-1] / residual[-1] * length
        length /= np.sqrt(max(-residual[-1], 1e-8))
    raise ValueError(
        "No coefficients that prior_covariance allows lie within the bounds. Move the "
        "prior_mean inside them, or add a little to the covariance's diagonal."
    )
