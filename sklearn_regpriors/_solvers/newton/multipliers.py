"""A loss with a kink, exactly, by the method of multipliers (Rockafellar 1976).

Each round minimises the loss with its kink rounded off over a band, and shifted by the
rows' multipliers u. The slopes that it ends with are the next u. They satisfy the
optimality conditions of the penalty, so ``Σ weight (loss(r) - u r)`` is a duality gap.
"""

from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from ... import _accuracy as accuracy
from ..._linalg import Array, count
from ..problem import Box, Penalty, Stopping
from .loop import End
from .loss import Loss, Terms
from .problem import Observations
from .solver import Method, NewtonSolver

_MAX_ROUNDS = 100
_NARROWING, _WIDENING, _NARROWEST = 0.3, 25.0, 1e-7  # of the band
_OUTSIDE_CURVATURE = 0.1
_WILD = 1e3  # median deviations


class PiecewiseLinearLoss(Loss):
    """``max(low r, high r)`` of the residual r, or its envelope within a `band`."""

    is_of_classes, is_smooth = False, False
    band = 0.0
    multipliers: Array

    def __init__(self, y: Array, low: float, high: float, unit: float) -> None:
        self.y, self.low, self.high, self.unit = y, low, high, unit
        # A wild y adds a constant that would drown the rest, so that is left out.
        reach = _WILD * (np.median(abs(y - (middle := np.median(y)))) or np.inf)
        self._tame = np.clip(y, middle - reach, middle + reach)
        self._wild = np.flatnonzero(self._tame != y)

    def of_rows(self, rows: Array | slice) -> Self:
        return type(self)(self.y[rows], self.low, self.high, self.unit)

    def slopes(self, eta: Array) -> Array:
        return np.where(self.y > eta[0], self.high, self.low)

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
        band, last = self.band, self.multipliers
        wanted = last + (self.y - eta) / band
        slope = np.clip(wanted, self.low, self.high)
        loss = self.linear(slope[0], eta) - band / 2 * np.square(slope[0] - last[0])
        # Outside the band, some of the majorising curvature keeps a Hessian definite.
        outside = _OUTSIDE_CURVATURE * slope / np.where(slope == wanted, 1, wanted)
        return Terms(loss, slope, np.where(slope == wanted, 1 / band, outside))


class MultiplierSolver(NewtonSolver):
    def __init__(
        self,
        problem: Observations,
        box: Box,
        stopping: Stopping,
        start: Array | None = None,
    ) -> None:
        loss = problem.objective.loss
        assert isinstance(loss, PiecewiseLinearLoss)
        self._loss = loss = copy(loss)  # the folds share the original
        loss.band, loss.multipliers = 1 / _WIDENING, np.zeros((1, len(loss.y)))
        own = replace(problem, objective=problem.objective._replace(loss=loss))
        super().__init__(own, box, stopping, start)

    def _losses(self, method: Method) -> Array:
        eta = method.point.eta
        return self._loss.linear(self._loss.slopes(eta), eta)

    def _df(self, method: Method, penalty: Penalty) -> float:
        """Return the number of rows that the fit passes through (Li & Zhu 2008)."""
        loss, weights = self._loss, self._objective.weights
        is_within = (loss.low < loss.multipliers) & (loss.multipliers < loss.high)
        return min(
            count(is_within * weights), count(self._box.moving(method.coef, penalty.l1))
        )

    def _run(self, method: Method, penalty: Penalty, tol: float, t: float) -> End:
        loss, weights = self._loss, self._objective.weights
        wanted = tol if tol >= accuracy.FOLD_TOL else min(tol, accuracy.EXACT_TOL)
        rounding, gap = loss.rounding(weights), 1.0
        loss.band = min(loss.band * _WIDENING, 1)
        for _ in range(_MAX_ROUNDS):
            method.forget_the_loss()
            asked = tol if gap <= 30 * wanted else max(tol, min(0.03 * gap**0.5, 0.01))
            end = method.minimise(penalty, asked, 0.0)
            point = method.point
            eta, loss.multipliers = point.eta, point.terms.residual
            excess = (
                (loss.slopes(eta) - loss.multipliers[0]) * (loss.y - eta[0]) @ weights
            )
            value = self._losses(method) @ weights + penalty.of(method.coef)
            gap = max(excess - rounding, 0) / (abs(value) + 1e-300)
            if gap <= wanted and (asked == tol or tol >= accuracy.FOLD_TOL):
                return end
            if gap > wanted:
                loss.band = max(loss.band * _NARROWING, _NARROWEST)
        return End.STOPPED
