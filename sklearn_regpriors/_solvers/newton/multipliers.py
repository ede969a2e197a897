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
_OUTSIDE_CURVATURE = 0.2  # times the band's width; it keeps a Hessian definite


class PiecewiseLinearLoss(Loss):
    """``max(low r, high r)`` of the residual r, or its envelope within a `band`."""

    is_of_classes, is_smooth = False, False
    band = 0.0
    multipliers: Array

    def __init__(self, y: Array, low: float, high: float, unit: float) -> None:
        self.y, self.low, self.high, self.unit = y, low, high, unit

    def of_rows(self, rows: Array | slice) -> Self:
        return type(self)(self.y[rows], self.low, self.high, self.unit)

    def exact(self, eta: Array) -> Array:
        residual = self.y - eta[0]
        return np.maximum(self.low * residual, self.high * residual)

    def terms(self, eta: Array) -> Terms:
        residual, band, last = self.y - eta, self.band, self.multipliers
        wanted = last + residual / band
        slope = np.clip(wanted, self.low, self.high)
        loss = slope * residual - band / 2 * np.square(slope - last)
        curvature = np.where(
            slope == wanted, 1 / band, _OUTSIDE_CURVATURE * min(band, 1)
        )
        return Terms(loss[0], slope, curvature)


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
        return self._loss.exact(method.point.eta)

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
            exact, loss.multipliers = loss.exact(point.eta), point.terms.residual
            excess = (exact - loss.multipliers[0] * (loss.y - point.eta[0])) @ weights
            gap = max(excess - rounding, 0) / (
                exact @ weights + penalty.of(method.coef) + 1e-300
            )
            if gap <= wanted and (asked == tol or tol >= accuracy.FOLD_TOL):
                return end
            if gap > wanted:
                loss.band = max(loss.band * _NARROWING, _NARROWEST)
        return End.STOPPED
