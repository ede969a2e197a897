"""The proximal Newton method (Lee, Sun & Saunders 2014), with a line search.

Each step minimises the penalty plus a quadratic model of the loss. The *decrement* is
the fall that the step's slope promises. It is about twice the excess over the optimum.
"""

from enum import Enum

import numpy as np

from ... import _accuracy as accuracy
from ... import _speed as speed
from ..._linalg import Array, count
from ..problem import Box, Penalty
from .leave_one_out import left_out_losses
from .problem import Objective, Point
from .steps import Steps

MAX_STEPS = 200  # a few dozen reach a separable fit under the weakest of priors
_SUFFICIENT_FALL, _MAX_HALVINGS = 1e-4, 60


class End(Enum):
    CONVERGED = "converged"
    STOPPED = "stopped"
    SEPARATED = "separated"  # the flat features can lower the loss without end


class Newton:
    """Minimises over the columns of one objective, each time from the last `point`."""

    def __init__(
        self, objective: Objective, box: Box, norms: Array, coef: Array, max_iter: int
    ) -> None:
        self.objective, self._box, self.coef = objective, box, coef
        self._point: Point | None = None
        self._steps = Steps(objective, box, norms, max_iter)
        self._max_steps = min(max_iter, MAX_STEPS)
        self.n_iter, self._largest = 0, 0.0  # of the objective's values
        self._rounding = objective.loss.rounding(objective.weights)

    @property
    def point(self) -> Point:
        if self._point is None:
            self._point = self.objective.at(self.coef)
        return self._point

    def release_memory(self) -> None:
        self._point = None

    def df(self, penalty: Penalty) -> float:
        return self._steps.df(self.point, penalty)

    def left_out_losses(self, penalty: Penalty) -> Array:
        hessian = self._steps.current_hessian(self.point, speed.SMALL_DRIFT)
        return left_out_losses(self.point, hessian.index, hessian.root(penalty.l2))

    def minimise(self, penalty: Penalty, tol: float) -> End:
        """Stop once the error is about ``10 tol`` posterior standard deviations."""
        point, last = self.point, 0.0
        value = point.loss + penalty.of(point.coef)
        self._largest = max(self._largest, value)
        share = tol**2 * min(100 / self.objective.X.n_rows, 1)
        self._steps.begin(penalty)
        for n_iter in range(1, self._max_steps + 1):
            self.n_iter = n_iter
            target, is_complete = self._steps.target(point, penalty)
            decrement = point.gradient.dot(step := target - point.coef)
            decrement -= penalty.slope(point.coef, target)
            if not decrement > accuracy.EPS * (accuracy.EPS * value + self._rounding):
                return End.CONVERGED
            start, before = point, value
            point, value, length = self._search(
                start, target, penalty, value, decrement
            )
            self.coef, self._point = point.coef, point
            # The next decrement is predicted from the last two.
            rate = min(max(10 * decrement / last, 1e-6), 1) if last else 1
            is_done = is_complete and decrement * rate <= share * value
            if value >= before and (rate == 1 or length < 1) and self._steps.is_exact:
                is_done |= decrement < accuracy.STUCK * value + self._rounding
            is_faint = decrement <= max(1e3 * share, 1e-20) * self._largest
            if (is_done or is_faint) and self._recedes(start, step, penalty, decrement):
                if is_faint:  # until then, one wild value could account for it
                    return End.SEPARATED
            elif is_done:
                return End.CONVERGED
            self._steps.record(start, point, decrement, length)
            last = decrement * (length == 1 and is_complete)
        return End.STOPPED

    def _search(
        self,
        start: Point,
        target: Array,
        penalty: Penalty,
        value: float,
        decrement: float,
    ) -> tuple[Point, float, float]:
        """Backtrack from `target` until Armijo's rule holds, but for rounding error."""
        end = point = self.objective.at(target)
        length, allowed = 1.0, value * (1 + accuracy.LOSS_ROUNDING) + self._rounding
        for _ in range(_MAX_HALVINGS):
            found = point.loss + penalty.of(point.coef)
            if found <= allowed - _SUFFICIENT_FALL * length * decrement:
                return point, found, length
            length *= 0.5 if found < 10 * value else 0.2
            coef = start.coef + length * (end.coef - start.coef)
            point = self.objective.at(coef, start.eta + length * (end.eta - start.eta))
        return start, value, 0.0

    def _recedes(
        self, start: Point, step: Array, penalty: Penalty, decrement: float
    ) -> bool:
        """Tell whether the step's flat part fits rows far better, and none worse."""
        X, loss, weights, _ = self.objective
        wall = np.where(step > 0, self._box.upper, self._box.lower)
        flat = step * (np.isinf(wall) & (penalty.l1 + penalty.l2 == 0))
        if not count((flat := flat.reshape(loss.n_outputs, -1))[:, :-1]):
            return False
        harm = loss.harm(X.apply(flat)) * (weights > 0)
        gain = start.terms.loss.dot(weights * (harm < -0.1))
        return gain > 0.1 * decrement and harm.max() < -1e-2 * harm.min()
