"""The proximal Newton method (Lee, Sun & Saunders 2014), with a line search.

Each step minimises the penalty plus a quadratic model of the loss. The *decrement* is
the fall that the step's slope promises. It is about twice the excess over the optimum.
"""

import math
from enum import Enum

import numpy as np

from ... import _accuracy as accuracy
from ... import _speed as speed
from ..._linalg import Array, count
from ..problem import Box, Penalty
from .leave_one_out import left_out_losses
from .problem import Objective, Point
from .steps import Steps

_MAX_STEPS = 100  # or more for a large max_iter; a few dozen reach any smooth fit
_SUFFICIENT_FALL, _MAX_HALVINGS = 1e-4, 60
_SAFE_STEP = 1e-7  # a decrement, over the objective, that needs no line search


class End(Enum):
    CONVERGED = "converged"
    STOPPED = "stopped"
    SEPARATED = "separated"  # the flat features can lower the loss without end


class Newton:
    """Minimises over the columns of one objective, each time from the last `coef`.

    All its penalties are zero in the same places as the first.
    """

    def __init__(
        self,
        objective: Objective,
        box: Box,
        norms: Array,
        penalty: Penalty,
        coef: Array,
        max_iter: int,
    ) -> None:
        self.objective, self._box, self.coef = objective, box, coef
        self._point: Point | None = None
        self._steps = Steps(objective, box, norms, penalty, max_iter)
        self._max_steps, self.n_iter = min(max_iter, _MAX_STEPS + max_iter // 20), 0
        self._is_flat = box.free & (penalty.l1 + penalty.l2 == 0)
        self._has_flat = count(
            self._is_flat.reshape(objective.loss.n_outputs, -1)[:, :-1]
        )
        self._largest = 0.0  # of the objective's values
        self._rounding = objective.loss.rounding(objective.weights)
        self._path: list[tuple[float, Array]] = []  # the last solutions, by log t

    @property
    def point(self) -> Point:
        if self._point is None:
            self._point = self.objective.at(self.coef)
        return self._point

    def release_memory(self) -> None:
        self._point = None

    def forget_the_loss(self) -> None:
        """Drop all but `coef`, since the loss has changed."""
        self._point = None
        self._steps.turn_exact()

    def df(self, penalty: Penalty) -> float:
        return self._steps.df(self.coef, lambda: self.point, penalty)

    def left_out_losses(self, penalty: Penalty) -> Array:
        hessian = self._steps.current_hessian(self.point)
        root = hessian.root(penalty.l2)
        return left_out_losses(self.point, hessian.index, root, hessian.stride)

    def minimise(self, penalty: Penalty, tol: float, t: float) -> End:
        """Stop within about ``tol²`` of the objective. `t` is the place on a path."""
        place = math.log(t) if t else math.nan
        self._extrapolate(place, penalty)
        # Along an exact path, each Hessian serves too many steps to stint on.
        is_fold = tol >= accuracy.FOLD_TOL
        share = tol**2
        if is_fold and self._steps.iterates:
            share = max(share, accuracy.FOLD_EXCESS)
        self._steps.begin(share, samples_rows=is_fold or not self._path)
        end = self._iterate(penalty, share)
        self._path = [
            *(x for x in self._path[-2:] if x[0] != place),
            (place, self.coef),
        ]
        return end

    def _extrapolate(self, place: float, penalty: Penalty) -> None:
        """Follow the parabola through the last solutions, if they are near."""
        if len(self._path) < 3 or self._box.constraints:
            return
        (a, first), (b, second), (c, third) = self._path
        if not (0 < c - place < min(speed.MAX_EXTRAPOLATION, 2 * (a - b), 2 * (b - c))):
            return
        slope = (third - second) / (c - b)
        bend = (slope - (second - first) / (b - a)) / (c - a)
        guess = third + (place - c) * (slope + (place - b) * bend)
        signs = np.sign([first, second, third, guess]) * (penalty.l1 > 0)
        if count(signs != signs[0]):  # the path has a kink
            return
        if self._box.is_bounded:
            guess = np.clip(guess, *self._box[:2])
        self._steps.record_jump(guess - self.coef)
        self.coef, self._point = guess, None

    def _iterate(self, penalty: Penalty, share: float) -> End:
        point, steps = self.point, self._steps
        value = point.loss + penalty.of(point.coef)
        self._largest = max(self._largest, value)
        for n_iter in range(1, self._max_steps + 1):
            self.n_iter = n_iter
            target, is_complete = steps.target(point, penalty)
            decrement = point.gradient.dot(step := target - point.coef)
            decrement -= penalty.slope(point.coef, target)
            noise = accuracy.STUCK * abs(value) + self._rounding
            if not decrement > accuracy.EPS * noise:
                if abs(decrement) <= noise or not steps.turn_exact():
                    return End.CONVERGED
                continue
            is_done = is_complete and decrement * steps.rate(decrement) <= share * abs(
                value
            )
            is_faint = decrement <= max(1e3 * share, 1e-20) * self._largest
            if (is_done or is_faint) and self._recedes(point, step, decrement):
                if is_faint:  # until then, one wild value could account for it
                    return End.SEPARATED
                is_done = False
            if (
                is_done
                and decrement < _SAFE_STEP * value
                and self.objective.loss.is_smooth
            ):
                self.coef, self._point = target, None
                return End.CONVERGED
            start, before = point, value
            point, value, length = self._search(
                start, target, penalty, value, decrement
            )
            self.coef, self._point = point.coef, point
            is_stuck = (
                value >= before and decrement < noise and steps.is_stalled(decrement)
            )
            steps.record(start, point, decrement, length, is_complete)
            if is_stuck or (is_done and length == 1):
                return End.CONVERGED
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
        length, allowed = (
            1.0,
            value + abs(value) * accuracy.LOSS_ROUNDING + self._rounding,
        )
        for _ in range(_MAX_HALVINGS):
            found = point.loss + penalty.of(point.coef)
            if found <= allowed - _SUFFICIENT_FALL * length * decrement:
                return point, found, length
            length *= 0.5 if found < 10 * value else 0.2
            coef = start.coef + length * (end.coef - start.coef)
            point = self.objective.at(coef, start.eta + length * (end.eta - start.eta))
        return start, value, 0.0

    def _recedes(self, start: Point, step: Array, decrement: float) -> bool:
        """Tell whether the step's flat part fits rows far better, and none worse."""
        if not self._has_flat:
            return False
        X, loss, weights, _ = self.objective
        wall = np.where(step > 0, self._box.upper, self._box.lower)
        flat = (step * (np.isinf(wall) & self._is_flat)).reshape(loss.n_outputs, -1)
        harm = loss.harm(X.apply(flat)) * (weights > 0)
        gain = start.terms.loss.dot(weights * (harm < -0.1))
        return gain > 0.1 * decrement and harm.max() < -1e-2 * harm.min()
