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

    def on(self, index: Array) -> Constraints:
        """Return those of these coordinates, where the others are 0."""
        return self._replace(normals=self.normals[:, index])

    def slack(self, point: Array) -> Array:
        """Return each one's, relative to the size of its terms."""
        size = np.sqrt(squared_norms(self.normals.T * point[:, None]))
        return (self.normals @ point - self.floors) / (size + abs(self.floors) + 1e-300)

    def hold_at(self, point: Array) -> bool:
        return not count(self.slack(point) < -_ROUNDING)

    def nearest(self, point: Array, metric: Metric, like: Array | None = None) -> Array:
        """Return the nearest point within them, which may need only a few of them.

        Those that bind at `like`, the answer to a similar problem, are tried first.
        """
        found, is_used = point, np.zeros(len(self.floors), dtype=bool)
        is_new, length = self.slack(point) < -_ROUNDING, 0.0
        if like is not None and count(is_new):
            binds = self.slack(like) < _ON_BOUND
            is_new = binds if count(binds & is_new) else is_new
        for _ in range(_MAX_ROUNDS):
            if not count(is_new):
                break
            is_used |= is_new
            normals = self.normals[is_used]
            gaps = self.floors[is_used] - normals @ point
            step = _least_distance(metric.factors(normals), gaps, length)
            length = float(np.linalg.norm(step))
            found = point + metric.expand(step[None])[0]
            is_new = (self.slack(found) < -_ROUNDING) & ~is_used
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


def _least_distance(rows: Array, gaps: Array, least: float) -> Array:
    """Return the shortest z with ``rows z >= gaps``, at least `least` long."""
    norms, is_used = np.linalg.norm(rows, axis=1) + 1e-150, rows.any(axis=0)
    rows, gaps = rows[:, is_used] / norms[:, None], gaps / norms
    z = np.zeros(len(is_used))
    target, length = np.append(np.zeros(rows.shape[1]), 1), max(gaps.max(), least)
    for _ in range(3):  # it has the most digits in units of its own length
        system = np.vstack([rows.T, gaps / length])
        weights = optimize.nnls(system, target, maxiter=100 * len(gaps) + 100)[0]
        residual = system @ weights - target
        if -residual[-1] > 1e-2:
            z[is_used] = -residual[:-1] / residual[-1] * length
            return z
        length /= np.sqrt(max(-residual[-1], 1e-8))
    raise ValueError(
        "No coefficients that prior_covariance allows lie within the bounds. Move the "
        "prior_mean inside them, or add a little to the covariance's diagonal."
    )
