"""The loss ``max(low r, high r)`` of each residual r."""

from typing import Self

import numpy as np

from ..._accuracy import NULL_RESIDUAL
from ..._linalg import Array, count, median
from ..newton.loss import Loss, Terms
from ..newton.problem import Objective, Point
from ..problem import Box, Penalty

_WILD = 1e3  # median deviations


class PiecewiseLinearLoss(Loss):
    is_of_classes, is_smooth = False, False

    def __init__(self, y: Array, low: float, high: float, unit: float) -> None:
        self.y, self.low, self.high, self.unit = y, low, high, unit
        self.spread = median(abs(y - (middle := median(y))))
        # A wild y adds a constant that would drown the rest, so that is left out.
        reach = _WILD * (self.spread or np.inf)
        self._tame = np.clip(y, middle - reach, middle + reach)
        self._wild = np.flatnonzero(self._tame != y)

    def of_rows(self, rows: Array | slice) -> Self:
        return type(self)(self.y[rows], self.low, self.high, self.unit)

    def linear(self, slopes: Array, eta: Array) -> Array:
        """Return ``slope r`` for each row, less the constants of the wild ones."""
        values, wild = slopes * (self._tame - eta[0]), self._wild
        if len(wild):
            excess = self.y[wild] - self._tame[wild]
            values[wild] += (
                slopes[wild] - np.where(excess > 0, self.high, self.low)
            ) * excess
        return values

    def terms(self, eta: Array) -> Terms:
        slopes = np.where(self.y > eta, self.high, self.low)
        return Terms(self.linear(slopes[0], eta), slopes, np.zeros(eta.shape))


def point_with(objective: Objective, coef: Array, eta: Array, slopes: Array) -> Point:
    """Return the point whose rows have these slopes, which at a kink are a choice."""
    terms = objective.loss.terms(eta)._replace(residual=slopes[None])
    return Point(objective, coef, eta, terms)


def count_interpolated(point: Point, box: Box, penalty: Penalty) -> int:
    """Return the number of rows that a fit passes through: its df (Li & Zhu 2008)."""
    (_, loss, weights, _), slopes = point.objective, point.terms.residual
    assert isinstance(loss, PiecewiseLinearLoss)
    is_within = (loss.low < slopes) & (slopes < loss.high)
    is_within |= abs(loss.y - point.eta) <= NULL_RESIDUAL * loss.spread  # at a tie
    return min(count(is_within * weights), count(box.moving(point.coef, penalty.l1)))
