"""The simplex method, for few coefficients, on the rows that lie near the fit.

Of many rows, a sample gives a rough fit. The rows far above that are then summed into
one, and so are those far below. That changes nothing if they keep their sides, and any
that do not are put back (Portnoy & Koenker 1997).
"""

from functools import cached_property
from typing import Any

import numpy as np

from ... import _speed as speed
from ..._linalg import Array, count
from ..newton.loop import End
from ..newton.problem import Objective, Point
from ..problem import Box, Penalty
from .loss import PiecewiseLinearLoss, count_interpolated, point_with
from .multipliers import Multipliers
from .programme import Kinks, solve

_MAX_STEPS = 200  # for each coefficient; about five reach most fits


def kinked_method(objective: Objective, box: Box, *others: Any) -> Any:
    """Return the method that suits the size. It takes the arguments of `Newton`."""
    suits = speed.prefers_simplex(objective.X.n_rows, count(box.free))
    return (Simplex if suits else Multipliers)(objective, box, *others)


class Simplex:
    def __init__(
        self,
        objective: Objective,
        box: Box,
        norms: Array,
        penalty: Penalty,
        coef: Array,
        max_iter: int,
    ) -> None:
        assert isinstance(objective.loss, PiecewiseLinearLoss)
        self._objective, self._loss, self._box = objective, objective.loss, box
        self._index = np.flatnonzero(box.free)
        self._max_iter, self.coef, self.n_iter = min(max_iter, _MAX_STEPS), coef, 1
        self._near, self._slopes = self._index[:0], coef[:0]

    @cached_property
    def point(self) -> Point:
        eta, loss = self._objective.linear_predictor(self.coef), self._loss
        slopes = np.where(loss.y > eta[0], loss.high, loss.low)
        slopes[self._near] = self._slopes / self._objective.weights[self._near]
        return point_with(self._objective, self.coef, eta, slopes)

    def release_memory(self) -> None:
        vars(self).pop("point", None)

    def df(self, penalty: Penalty) -> float:
        return count_interpolated(self.point, self._box, penalty)

    def minimise(self, penalty: Penalty, tol: float, t: float) -> End:
        self.release_memory()
        if not (m := len(self._index)):
            return End.CONVERGED
        self.n_iter, (_, _, weights, offset) = 1, self._objective
        self._y = self._loss.y if offset is None else self._loss.y - offset[0]
        rows = np.flatnonzero(weights)
        if (size := speed.count_near_rows(len(rows), m)) == len(rows):
            return self._solve(rows, penalty)
        # A golden-ratio sequence is evenly spread, and follows no period of the rows.
        sample = rows[
            np.sort(np.arange(size) * 0.6180339887 % 1 * len(rows)).astype(int)
        ]
        self._solve(sample, penalty.times(weights[sample].sum() / weights.sum()))
        return self._solve_near(size, penalty)

    def _solve_near(self, size: int, penalty: Penalty) -> End:
        X, _, weights, _ = self._objective
        rough, residuals = self.coef, self._residuals()
        distances = np.where(weights > 0, abs(residuals), np.inf)
        is_above, is_near = residuals > 0, np.zeros(len(weights), dtype=bool)
        while True:
            size = min(size, count(weights))
            is_near[np.argpartition(distances, size - 1)[:size]] = True
            shares = np.array([is_above, ~is_above]) * (weights * ~is_near)
            totals = shares.sum(axis=1)
            shares, totals = shares[totals > 0], totals[totals > 0]
            far = self._kinks(
                X.correlate(shares)[:, self._index].T / totals,
                shares @ self._y / totals,
                totals,
            )
            end = self._solve(np.flatnonzero(is_near), penalty, far)
            has_crossed = ((self._residuals() > 0) != is_above) & (
                weights * ~is_near > 0
            )
            if end is End.STOPPED or not (n_crossed := count(has_crossed)):
                return end
            if n_crossed > size // 2:
                self.coef, size = rough, 2 * size
            else:
                is_near |= has_crossed

    def _residuals(self) -> Array:
        return self._y - self._objective.X.apply(self.coef[None])[0]

    def _kinks(self, A: Array, y: Array, weights: Array) -> Kinks:
        return Kinks(A, y, self._loss.low * weights, self._loss.high * weights)

    def _solve(self, rows: Array, penalty: Penalty, far: Kinks | None = None) -> End:
        (X, _, weights, _), index = self._objective, self._index
        chosen: Any = slice(None) if len(rows) == X.n_rows else rows
        kinks = self._kinks(X.block(index, chosen), self._y[chosen], weights[chosen])
        most = self._max_iter * len(index)
        found = solve(
            kinks.joined(far) if far else kinks,
            penalty.on(index),
            self._box.of(index),
            self.coef[index],
            self._loss.spread or abs(self._y).mean() or 1.0,
            most,
        )
        self.coef = np.zeros(len(self.coef))
        self.coef[index] = found.coef
        self._near, self._slopes = rows, found.slopes[: len(rows)]
        self.n_iter = max(self.n_iter, -(-found.n_steps // len(index)))
        return End.STOPPED if found.n_steps == most else End.CONVERGED
