"""The method of multipliers (Rockafellar 1976), for many coefficients.

Each round minimises the loss with its kink rounded off over a band, and shifted by the
rows' multipliers u. The slopes that it ends with are the next u. They satisfy the
optimality conditions of the penalty, so ``Σ weight (loss(r) - u r)`` is a duality gap.
"""

from typing import Any, Self

import numpy as np

from ... import _accuracy as accuracy
from ..._linalg import Array
from ..newton.loop import End, Newton
from ..newton.loss import Loss, Start, Terms
from ..newton.problem import Objective
from ..problem import Box, Penalty
from .loss import PiecewiseLinearLoss, count_interpolated, point_with

_MAX_ROUNDS = 100
_NARROWING, _WIDENING, _NARROWEST = 0.3, 25.0, 1e-7  # of the band
_OUTSIDE_CURVATURE = 0.1
_NEGLIGIBLE = 1e-2  # of the null loss; a fit through all rows has none of its own


class _Envelope(Loss):
    is_of_classes, is_smooth = False, False

    def __init__(self, exact: PiecewiseLinearLoss) -> None:
        self.exact, self.unit = exact, exact.unit
        self.band, self.multipliers = 1 / _WIDENING, np.zeros((1, len(exact.y)))

    def of_rows(self, rows: Array | slice) -> Self:
        return type(self)(self.exact.of_rows(rows))

    def start(self, weights: Array, offset: Array | None) -> Start:
        return self.exact.start(weights, offset)

    def rounding(self, weights: Array) -> float:
        return self.exact.rounding(weights)

    def terms(self, eta: Array) -> Terms:
        exact, band, last = self.exact, self.band, self.multipliers
        wanted = last + (exact.y - eta) / band
        slope = np.clip(wanted, exact.low, exact.high)
        loss = exact.linear(slope[0], eta) - band / 2 * np.square(slope[0] - last[0])
        # Outside the band, some of the majorising curvature keeps a Hessian definite.
        outside = _OUTSIDE_CURVATURE * slope / np.where(slope == wanted, 1, wanted)
        return Terms(loss, slope, np.where(slope == wanted, 1 / band, outside))


class Multipliers:
    """It takes the arguments of `Newton`, and has its methods."""

    def __init__(self, objective: Objective, box: Box, *others: Any) -> None:
        assert isinstance(objective.loss, PiecewiseLinearLoss)
        self._objective, self._box = objective, box
        self._envelope = _Envelope(objective.loss)
        self._newton = Newton(objective._replace(loss=self._envelope), box, *others)
        self.coef, self.n_iter = self._newton.coef, 0

    def release_memory(self) -> None:
        self._newton.release_memory()
        del self.point

    def df(self, penalty: Penalty) -> float:
        return count_interpolated(self.point, self._box, penalty)

    def minimise(self, penalty: Penalty, tol: float, t: float) -> End:
        envelope, newton = self._envelope, self._newton
        exact, weights = envelope.exact, self._objective.weights
        least = _NEGLIGIBLE * exact.spread * (exact.high - exact.low) * weights.sum()
        wanted = tol if tol >= accuracy.FOLD_TOL else min(tol, accuracy.EXACT_TOL)
        rounding, gap = envelope.rounding(weights), 1.0
        envelope.band = min(envelope.band * _WIDENING, 1)
        for _ in range(_MAX_ROUNDS):
            newton.forget_the_loss()
            asked = tol if gap <= 30 * wanted else max(tol, min(0.03 * gap**0.5, 0.01))
            end = newton.minimise(penalty, asked, 0.0)
            self.coef, self.n_iter, eta = newton.coef, newton.n_iter, newton.point.eta
            envelope.multipliers = slopes = newton.point.terms.residual
            self.point = point_with(self._objective, self.coef, eta, slopes[0])
            excess = self.point.loss - exact.linear(slopes[0], eta) @ weights
            value = self.point.loss + penalty.of(self.coef)
            gap = max(excess - rounding, 0) / (abs(value) + least + 1e-300)
            if gap <= wanted and (asked == tol or tol >= accuracy.FOLD_TOL):
                return end
            if gap > wanted:
                envelope.band = max(envelope.band * _NARROWING, _NARROWEST)
        return End.STOPPED
