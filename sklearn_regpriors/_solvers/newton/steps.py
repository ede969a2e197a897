"""Choose the coefficients of a Newton step, and the method that finds it."""

from collections.abc import Callable

import numpy as np

from ... import _accuracy as accuracy
from ... import _speed as speed
from ..._linalg import Array, count
from ..compiled import compiled
from ..problem import Box, Penalty, Stopping
from .conjugate import ConjugateGradients
from .hessian import Hessian
from .problem import Objective, Point
from .working import WorkingProblem

_FORCING = 0.03  # the share of its error that an iterative step may leave
_NO_PATH = np.zeros(1)


def kkt_ratios(gradient: Array, penalty: Penalty, box: Box, floor: Array) -> Array:
    """Return each feasible gradient over its L1 weight: past 1, a zero must move."""
    l1 = penalty.l1
    return compiled().kkt_ratios(gradient[None], l1, l1, _NO_PATH, floor, box[:2])[0]


def working_set(ratios: Array, is_kept: Array, n_rows: int) -> tuple[Array, bool]:
    """Return those kept and the likeliest to join, and if that has all that must."""
    new = np.flatnonzero(
        (ratios > speed.newton_joining_ratio(n_rows, len(ratios))) & ~is_kept
    )
    room = speed.max_newton_joining(n_rows, len(ratios), count(is_kept))
    is_complete = True
    if len(new) > room:
        order = np.argpartition(ratios[new], -room)
        is_complete, new = ratios[new[order[:-room]]].max() < 0.99, new[order[-room:]]
    chosen = is_kept.copy()
    chosen[new] = True
    return chosen, is_complete


class Steps:
    def __init__(
        self,
        objective: Objective,
        box: Box,
        norms: Array,
        penalty: Penalty,
        max_iter: int,
    ) -> None:
        X, self._k = objective.X, objective.loss.n_outputs
        self._X, self._box, self._norms, self._max_iter = X, box, norms, max_iter
        self._free, self._floor = box.free, 1e-13 * norms + 1e-300
        self._all = np.flatnonzero(self._free)
        self._is_smooth = not (box.is_bounded or count(penalty.l1))
        self._keeps_all = speed.keeps_all_columns(X.n_rows, len(self._all))
        self._hessian: Hessian | None = None
        is_plain = self._is_smooth and not box.constraints
        self.iterates = is_plain and speed.newton_iterates(len(self._all))
        self._iteration = ConjugateGradients(self._free)
        self._most_products = speed.products_before_hessians(len(self._all), self._k)
        self._is_resolved = True  # by a Cholesky factor
        self._may_be_rough, self._has_smooth_loss = True, objective.loss.is_smooth

    def begin(self, share: float, samples_rows: bool) -> None:
        """Start on a fit that is to end within this share of the objective."""
        self._share, self._samples_rows = share, samples_rows
        self._iteration.n_products = 0
        if self._hessian and self._hessian.stride > 1 and not samples_rows:
            self._hessian = None
        self._last = 0.0  # the last decrement, if its step was taken in full
        self._rate = 0.0  # the ratio of the last two decrements of this Hessian
        self._n_served = 1

    def rate(self, decrement: float) -> float:
        """Return a cautious guess at the ratio of the next decrement to this one."""
        if not self._has_smooth_loss:
            return 1.0
        if self._excess is not None:
            return min(self._excess / decrement, 1)
        if self._last:
            return min(max(4 * decrement / self._last, 1e-6), 1)
        return (
            min(max(30 * self._hessian.expected_rate(decrement), 1e-4), 1)
            if self._hessian
            else 1
        )

    def is_stalled(self, decrement: float) -> bool:
        """Tell whether the decrement has ceased to fall, under the best of Hessians."""
        hessian = self._hessian
        is_exact = not hessian or not (
            hessian.is_rough or hessian.drift > speed.SMALL_DRIFT
        )
        return is_exact and decrement > 0.1 * self._last

    def turn_exact(self) -> bool:
        """Give up rough Hessians. Tell whether the last one was such, or was old."""
        hessian, self._hessian, self._may_be_rough = self._hessian, None, False
        return bool(hessian and (hessian.is_rough or hessian.drift))

    def record_jump(self, step: Array) -> None:
        if self._hessian:
            self._hessian.record_jump(step)

    def record(
        self,
        start: Point,
        end: Point,
        decrement: float,
        length: float,
        is_complete: bool,
    ) -> None:
        self._rate = decrement / self._last if self._last and self._n_served else 0.0
        self._last, self._n_served = decrement * (length == 1 and is_complete), 1
        if not (hessian := self._hessian):
            return
        # A slow step where the loss is all but quadratic shows a Hessian to be wrong.
        is_near = hessian.expected_rate(decrement) < 0.05
        if hessian.is_rough and (
            length < 0.1 or (is_near and (length < 1 or self._rate > 0.5))
        ):
            self.turn_exact()
        elif length < 1:
            self._hessian = None
        else:
            hessian.record(start, end, decrement)

    def _new_hessian(self, point: Point, index: Array) -> Hessian:
        self._hessian = found = Hessian(
            point,
            index,
            self._box,
            self._max_iter,
            self._may_be_rough,
            self._samples_rows,
        )
        self._n_served = 0
        if found.is_rough and not found.is_sound(self._norms):
            self.turn_exact()
            return self._new_hessian(point, index)
        return found

    def target(self, point: Point, penalty: Penalty) -> tuple[Array, bool]:
        """Return the model's minimiser, and whether no column was left out of it."""
        if self._hessian and not self._hessian.serves(self._rate):
            self._hessian = None
        self._excess: float | None = None  # of the target, where its method knows it
        if not len(self._all):
            return point.coef, True
        if constraints := self._box.constraints:
            whole = self._hessian or self._new_hessian(point, self._all)
            inverse = whole.inverse(penalty.l2)
            slope = point.gradient - penalty.l2 * point.coef
            free = point.coef + inverse.expand(inverse.factors(slope[None]))[0]
            return constraints.nearest(free, inverse, point.coef), True
        if self._is_smooth:
            return self._smooth_target(point, penalty), True
        hessian, is_complete = self._hessian, True
        if self._keeps_all:
            hessian = hessian or self._new_hessian(point, self._all)
            return hessian.sparse_target(point, penalty), True
        ratios = kkt_ratios(point.gradient, penalty, self._box, self._floor)
        if not hessian or count(ratios > 0.99) > count(ratios[hessian.index] > 0.99):
            is_kept = self._free & ((point.coef != 0) | (penalty.l1 == 0))
            chosen, is_complete = working_set(ratios, is_kept, self._X.n_rows)
            if not len(index := np.flatnonzero(chosen)):
                return point.coef, True
            if not self._suits_hessian(len(index), count(point.coef * penalty.l2)):
                self._hessian, tol = None, self._inner_tol(point, penalty)
                return self._working(point, index, tol).target(penalty), is_complete
            hessian = self._new_hessian(point, index)
        return hessian.sparse_target(point, penalty), is_complete

    def _suits_hessian(self, m: int, n_with_l2: int) -> bool:
        X = self._X
        if speed.prefers_dual(X.n_rows * self._k, n_with_l2):
            return False
        return speed.prefers_hessian(X.n_rows, X.n_entries / X.n_columns, self._k, m)

    def _inner_tol(self, point: Point, penalty: Penalty) -> float:
        """Return a share of the worst violation, over its L1 weight."""
        slope = abs(point.gradient - penalty.l2 * point.coef)
        counted = (penalty.l1 > 0) & self._box.moving(point.coef, 0 * slope)
        excess = slope[counted] / penalty.l1[counted] - 1
        excess = np.where(point.coef[counted] == 0, excess, abs(excess))
        return np.clip(_FORCING * excess.max(initial=0), 1e-9, accuracy.ROUGH_TOL)

    def _working(self, point: Point, index: Array, tol: float) -> WorkingProblem:
        stopping = Stopping(tol, self._max_iter, set())  # the outer loop judges it
        return WorkingProblem(point, index, self._box, stopping)

    def _smooth_target(self, point: Point, penalty: Penalty) -> Array:
        if self.iterates:
            method = self._iteration
            most = min(self._max_iter, self._most_products - method.n_products)
            target, self._excess = method.target(
                point, penalty.l2, self._share, int(most)
            )
            self.iterates = method.n_products < self._most_products
            return target
        while self._is_resolved:
            hessian = self._hessian or self._new_hessian(point, self._all)
            if (found := hessian.smooth_target(point, penalty.l2)) is not None:
                return found
            self._is_resolved = self.turn_exact()
        return self._working(point, self._all, accuracy.EXACT_TOL).target(penalty)

    def current_hessian(self, point: Point) -> Hessian:
        """Return one of all the free coefficients, from about this point."""
        if self._hessian and self._hessian.drift < speed.SMALL_DRIFT:
            return self._hessian
        return self._new_hessian(point, self._all)

    def df(self, coef: Array, point: Callable[[], Point], penalty: Penalty) -> float:
        """Return the trace of the hat matrix of the coefficients that can move."""
        if constraints := self._box.constraints:
            whole = Hessian(point(), self._all, self._box, self._max_iter)
            inverse = whole.inverse(penalty.l2)
            free = len(self._all) - inverse.diagonal() @ penalty.l2
            return free - constraints.lost_df(coef, inverse, penalty.l2)
        moving = self._box.moving(coef, penalty.l1)
        if not (m := count(moving)) or not (
            self._is_smooth or count(penalty.l2[moving])
        ):
            return min(m, self._X.n_rows * self._k)
        if self.iterates:
            return self._iteration.df(point(), penalty.l2, self._max_iter)
        if hessian := self._hessian:
            shrinkage = hessian.shrinkage(moving, penalty.l2)
            error = (shrinkage or 0) * hessian.expected_rate(0) ** 0.5
            share = speed.df_tolerance(self._X.n_rows, m)
            if shrinkage is None or error > share * (m - shrinkage):
                self._hessian = Hessian(
                    point(), hessian.index, self._box, self._max_iter
                )
                shrinkage = self._hessian.shrinkage(moving, penalty.l2)
            if shrinkage is not None:
                return m - shrinkage
        working = self._working(point(), np.flatnonzero(moving), accuracy.EXACT_TOL)
        return working.df(penalty)
