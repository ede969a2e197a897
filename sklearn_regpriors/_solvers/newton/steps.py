"""Choose the coefficients of a Newton step, and the method that finds it."""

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


def working_set(ratios: Array, is_kept: Array) -> tuple[Array, bool]:
    """Return those kept and the likeliest to join, and if that has all that must."""
    new = np.flatnonzero((ratios > speed.NEWTON_JOINING_RATIO) & ~is_kept)
    room, is_complete = speed.max_joining(len(ratios), count(is_kept)), True
    if len(new) > room:
        order = np.argpartition(ratios[new], -room)
        is_complete, new = ratios[new[order[:-room]]].max() < 0.99, new[order[-room:]]
    chosen = is_kept.copy()
    chosen[new] = True
    return chosen, is_complete


class Steps:
    def __init__(
        self, objective: Objective, box: Box, norms: Array, max_iter: int
    ) -> None:
        X, self._k = objective.X, objective.loss.n_outputs
        self._X, self._box, self._max_iter = X, box, max_iter
        self._free = box.free
        self._all, self._floor = np.flatnonzero(self._free), 1e-13 * norms + 1e-300
        self._hessian: Hessian | None = None
        self._iterates = speed.newton_iterates(
            X.n_rows, X.n_entries, self._k, len(self._all)
        )
        self._is_resolved = True  # by a Cholesky factor
        self._last = self._rate = 0.0
        self.is_exact = True  # whether the last step had a current Hessian

    def begin(self, penalty: Penalty) -> None:
        self._is_smooth = not (self._box.is_bounded or count(penalty.l1))
        self._last = self._rate = 0.0

    def record(self, start: Point, end: Point, decrement: float, length: float) -> None:
        self._rate = decrement / self._last if self._last else 0.0
        self._last = decrement
        if length < 1:
            self._hessian = None
        elif self._hessian:
            self._hessian.record(start, end, decrement)

    def target(self, point: Point, penalty: Penalty) -> tuple[Array, bool]:
        """Return the model's minimiser, and whether no column was left out of it."""
        if self._hessian and not self._hessian.serves(self._rate):
            self._hessian, self._last = None, 0.0
        if self._is_smooth:
            return self._smooth_target(point, penalty), True
        ratios = kkt_ratios(point.gradient, penalty, self._box, self._floor)
        is_complete, hessian = True, self._hessian
        if not hessian or count(ratios > 0.99) > count(ratios[hessian.index] > 0.99):
            is_kept = self._free & ((point.coef != 0) | (penalty.l1 == 0))
            if speed.keeps_all_columns(self._X.n_rows, len(self._all)):
                is_kept = self._free
            chosen, is_complete = working_set(ratios, is_kept)
            index = np.flatnonzero(chosen)
            if not len(index):
                return point.coef, True
            if not self._suits_hessian(len(index), count(point.coef * penalty.l2)):
                self._hessian, self.is_exact = None, True
                tol = self._inner_tol(point, penalty)
                return self._working(point, index, tol).target(penalty), is_complete
            hessian = self._hessian = Hessian(point, index, self._box, self._max_iter)
        self.is_exact = hessian.drift < speed.SMALL_DRIFT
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
        self.is_exact = True
        if not len(self._all):
            return point.coef
        if self._iterates:
            method = self._conjugate_gradients(point, penalty)
            target = method.target(_FORCING)
            if method.converged or not speed.affords_hessian(len(self._all)):
                return target
            self._iterates = False
        if self._is_resolved:
            if not self._hessian or len(self._hessian.index) < len(self._all):
                self._hessian = Hessian(point, self._all, self._box, self._max_iter)
            if (found := self._hessian.smooth_target(point, penalty.l2)) is not None:
                self.is_exact = self._hessian.drift < speed.SMALL_DRIFT
                return found
            self._hessian, self._is_resolved = None, False
        return self._working(point, self._all, accuracy.EXACT_TOL).target(penalty)

    def _conjugate_gradients(
        self, point: Point, penalty: Penalty
    ) -> ConjugateGradients:
        most = self._max_iter
        if speed.affords_hessian(len(self._all)):
            most = min(
                most, speed.products_a_hessian(len(self._all), self._X.is_sparse)
            )
        return ConjugateGradients(point, penalty.l2, self._free, most)

    def current_hessian(self, point: Point, most_drift: float) -> Hessian:
        if not self._hessian or self._hessian.drift > most_drift:
            index = self._hessian.index if self._hessian else self._all
            self._hessian = Hessian(point, index, self._box, self._max_iter)
        return self._hessian

    def df(self, point: Point, penalty: Penalty) -> float:
        """Return the trace of the hat matrix of the coefficients that can move."""
        moving = self._box.moving(point.coef, penalty.l1)
        index, n_with_l2 = np.flatnonzero(moving), count(penalty.l2[moving])
        if not len(index) or (not n_with_l2 and not self._is_smooth):
            return min(len(index), self._X.n_rows * self._k)
        if self._is_smooth and self._iterates:
            return self._conjugate_gradients(point, penalty).df()
        if self._hessian:
            hessian = self.current_hessian(point, accuracy.DF_DRIFT)
            if (shrinkage := hessian.shrinkage(moving, penalty.l2)) is not None:
                return len(index) - shrinkage
        return self._working(point, index, accuracy.EXACT_TOL).df(penalty)
