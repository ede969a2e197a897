"""An L1 path on a working set, for data whose X'X would cost too much.

As with the strong rules (Tibshirani et al. 2012), gradients along the path predict
which columns will enter, and the optimality (KKT) conditions of all the others are
checked afterwards: here by one matrix product for a batch of penalties.
"""

import numpy as np

from ... import _speed as speed
from ..._accuracy import EXACT_TOL, ROUGH_TOL
from ..._data import Rows
from ..._linalg import Array, count
from ..compiled import compiled
from ..problem import Box, Ray, Solution, Stopping
from .inner import InnerSolver
from .working_set import WorkingSet


class Screening:
    def __init__(
        self, rows: Rows, box: Box, stopping: Stopping, start: Array | None
    ) -> None:
        self.rows, self.box, self.stopping = rows, box, stopping
        self.work = work = WorkingSet(rows, stopping.max_iter)
        self._inner = InnerSolver(work, box, stopping.max_iter)
        self._batch = speed.FIRST_CHECKED_PENALTIES
        self._rounding = 1e-14 * np.sqrt(rows.yty[0]) * rows.norms + 1e-300
        # The last one or two gradients, and their places on the ray.
        self._gradients, self._ts = rows.xty, np.zeros(1)
        if start is not None:
            work.add(np.flatnonzero(start), work.index)
            work.active.coef[:] = start[work.index]
            self._gradients = rows.gradient(start[None])

    def begin(self, t: Array) -> None:
        """Start a stretch of path at t, which may not continue the last one."""
        if not t[0] < self._ts[-1]:
            self._gradients, self._ts = self._gradients[-1:], t

    def solve(
        self, ray: Ray, ts: Array, n_penalties: int, with_df: bool
    ) -> Solution | None:
        """Solve for the first one or more of `ts`, or None if X'X would be cheaper."""
        (tol, max_iter, _), work = self.stopping, self.work
        ts, n_iter, factor = ts[: self._batch], 0, np.inf
        while growth := self._grow(ray, ts[-1:]):
            worst_ratio, is_far = growth
            l1s = ray.base.l1[work.index] + ts[:, None] * ray.direction.l1[work.index]
            # Far from the solution, get there through stronger penalties.
            factor = min(worst_ratio, factor) * speed.CONTINUATION
            is_far &= n_penalties == 1 and n_iter + 1 < max_iter
            if not (is_far and factor > 0.5 / speed.CONTINUATION and l1s.all()):
                factor = 1.0
            asked = max(tol, ROUGH_TOL) if is_far else tol
            (values, df, steps, converged, *_), met = self._inner.solve(
                l1s * factor, ray.base.l2, asked, asked > tol, n_penalties, with_df
            )
            n_good = self._count_optimal(values, met, ray, ts[: len(values)])
            n_good *= factor == 1 and met <= tol
            n_iter += steps
            if n_good or n_iter >= max_iter or not converged:
                good, converged = slice(max(n_good, 1)), n_good > 0 and converged
                n_iter, index = min(n_iter, max_iter), work.index.copy()
                return Solution(values[good], df[good], n_iter, converged, index)
            ts = ts[: max(len(ts) // 2, 1)]
        return None

    def _count_optimal(self, values: Array, tol: float, ray: Ray, ts: Array) -> int:
        """Return how many leading solutions are optimal for the other columns too."""
        rows, work = self.rows, self.work
        gradients = rows.X.correlate(rows.y - work.columns.apply(values))
        ratios = self._kkt_ratios(gradients, ray, ts)
        ratios[:, work.index] = 0
        failed = (ratios.max(axis=1) > 1 + tol).nonzero()[0]
        n_good = int(failed[0]) if len(failed) else len(ts)
        if tol > EXACT_TOL:  # an iterative method, which takes one at a time
            self._batch = 1
        elif len(failed):
            self._batch = max(n_good, self._batch // 2, 1)
        else:
            self._batch = max(
                self._batch, speed.more_checked_penalties(len(ts), rows.n_features)
            )
        self._remember(gradients[: n_good + 1], ts[: n_good + 1])
        return n_good

    def _remember(self, gradients: Array, ts: Array) -> None:
        """Keep the last two gradients along the ray, to extrapolate from."""
        if len(ts) > 1:
            self._gradients, self._ts = gradients[-2:].copy(), ts[-2:]
        elif ts[0] < self._ts[-1]:
            self._gradients = np.array([self._gradients[-1], gradients[0]])
            self._ts = np.array([self._ts[-1], ts[0]])
        else:
            self._gradients, self._ts = gradients, ts

    def _kkt_ratios(self, gradients: Array, ray: Ray, ts: Array) -> Array:
        l1, slope = ray.base.l1, ray.direction.l1
        return compiled().kkt_ratios(
            gradients, l1, slope, ts, self._rounding, self.box[:2]
        )

    def _grow(self, ray: Ray, t: Array) -> tuple[float, bool] | None:
        """Add the columns likely to move by t, or return None if they are too many.

        Returns the worst KKT ratio, and whether the support is far from complete.
        """
        work, n, p = self.work, self.rows.n_rows, self.rows.n_features
        guess = self._gradients[-1:]
        if len(self._ts) > 1 and t[0] < self._ts[1]:  # gradients are piecewise linear
            ahead = (t[0] - self._ts[1]) / (self._ts[1] - self._ts[0])
            guess = guess + (guess - self._gradients[0]) * ahead
        ratios = self._kkt_ratios(guess, ray, t)[0]
        at_zero = (work.active.coef == 0) & (work.active.sign == 0)
        idle = (at_zero & (ratios[work.index] < speed.LEAVING_RATIO)).nonzero()[0]
        ratios[work.index] = 0
        new = (ratios > speed.JOINING_RATIO).nonzero()[0]
        support, n_violators = len(work) - count(at_zero), len(new)
        if len(new) > (room := speed.max_joining(p, support)):
            new = np.sort(new[np.argpartition(ratios[new], -room)[-room:]])
        size = len(work) + max(len(new) - len(idle), 0)
        worst = float(ratios.max())
        if not self.rows.is_sparse and speed.switches_to_gram(
            n, p, n_violators, size, worst
        ):
            return None
        if speed.drops_idle(len(idle) - len(new), len(work)):
            work.drop(idle)
            idle = idle[:0]
        if len(new):
            work.add(new, idle)
        return worst, speed.is_far(count(ratios > 1), support)
