"""The lasso and elastic net, with bounds: working sets around three inner methods.

The working set is solved for a batch of penalties, and one matrix product then
checks all the other columns for the whole batch.
"""

import numpy as np

from .._design import Design, Rows
from .._linalg import Array
from .descent import descend
from .dual import dual_newton
from .problem import Box, Penalty, Ray, Solution, concatenate
from .working_set import WorkingSet

_MAX_SPARSE_FACTOR = 5000
_MIN_SWEEPS = 40  # descent is tried where a factorisation costs this many sweeps
_SWEEPS_AN_ITERATION = 10
_CONTINUATION = 0.3
_EXACT = 1e-10  # the tolerance of the active set, where a tight one is free


class ElasticNet:
    """Solutions for one target, each starting from the last."""

    def __init__(self, design: Design, box: Box, tol: float, max_iter: int) -> None:
        self.design, self.tol, self.max_iter = design, tol, max_iter
        self.box = box.pin(design.norms == 0)
        self.work = WorkingSet(design)
        self._y_norm = float(np.sqrt(design.yty[0]))
        self._floor = 1e-14 * self._y_norm * design.norms + 1e-300
        self._factor_key: tuple[Array, bool] | None = None
        self._descent_stalled = False
        self._batch = 8
        # The last gradients, with their places on the ray.
        self._gradients, self._ts = design.xty, np.zeros(1)

    def start_from(self, coef: Array) -> None:
        coef = np.clip(coef, *self.box)
        if not self.work.is_everything:
            self.work.add(np.flatnonzero(coef), np.empty(0, dtype=np.intp))
            self._gradients = self.design.gradient(coef[None])
        self.work.coef[:] = coef[self.work.index]

    def follow(self, ray: Ray, ts: Array, with_df: bool) -> Solution:
        """Solve at each t. `df` is NaN where it would need a factorisation more."""
        parts, done = [], 0
        if not (ts[0] < self._ts[-1] and len(ts) > 1):
            self._gradients, self._ts = self._gradients[-1:], ts[:1]
        varies = ray.slope.l2.any()
        while done < len(ts):
            if varies:
                fixed = Penalty(ray.base.l1, ray.at(ts[done]).l2)
                part = self._solve(
                    Ray(fixed, ray.slope), ts[done : done + 1], 1, with_df
                )
            else:
                size = len(ts) if self.work.is_everything else self._batch
                part = self._solve(ray, ts[done : done + size], len(ts), with_df)
            parts.append(part)
            done += len(part.values)
        return concatenate(parts, self.design.n_features)

    def _solve(self, ray: Ray, ts: Array, n_steps: int, with_df: bool) -> Solution:
        """Return the solutions for the first one or more of `ts`; l2 is the base's."""
        design, work, n_iter = self.design, self.work, 0
        inflation = np.inf
        while True:
            worst = 0.0 if work.is_everything else self._grow(ray, ts)
            if work.is_everything:
                return self._solve_working_set(ray, ts, n_steps, with_df, self.tol)
            assert isinstance(design, Rows)
            # Far from the solution, get there through stronger penalties.
            inflation = (
                min(worst, inflation) * _CONTINUATION if ray.at(ts[0]).l1.all() else 0
            )
            rough = inflation > 1 and len(ts) == 1 and n_iter + 1 < self.max_iter
            inflation = inflation if rough else 0.0
            goal = ray._replace(base=Penalty(ray.at(ts[0]).l1 * inflation, ray.base.l2))
            tol = self.tol if worst < 1.02 or n_steps > 1 else max(self.tol, 1e-2)
            if rough:
                part = self._solve_working_set(goal, 0 * ts, n_steps, with_df, tol)
            else:
                part = self._solve_working_set(ray, ts, n_steps, with_df, tol)
            ts = ts[: len(part.values)]
            gradients = design.correlate(design.y - work.columns.apply(part.values))
            ratios = self._pressure(gradients, ray, ts)
            ratios[:, work.index] = 0
            assert part.df is not None
            iterative = bool(np.isnan(part.df[0]))
            failed = ratios.max(axis=1) > 1 + (self.tol if iterative else _EXACT)
            failed[0] |= rough or (iterative and tol > self.tol)
            n_good = int(failed.argmax()) if failed.any() else len(ts)
            n_iter += part.n_iter
            self._remember(gradients, ts, n_good)
            if n_good or n_iter >= self.max_iter or not part.converged:
                count = max(n_good, 1)
                return Solution(
                    part.values[:count],
                    work.index.copy(),
                    part.df[:count],
                    min(n_iter, self.max_iter),
                    n_good > 0 and part.converged,
                )
            ts = ts[: max(len(ts) // 2, 1)]

    def _remember(self, gradients: Array, ts: Array, n_good: int) -> None:
        """Keep two gradients to extrapolate from, and adapt the batch."""
        if n_good == len(ts):
            self._batch = min(max(self._batch, len(ts) * 3 // 2 + 1), 32)
        else:
            self._batch = max(n_good, self._batch // 2, 1)
        last = min(n_good + 1, len(ts))
        if last > 1:
            self._gradients, self._ts = gradients[last - 2 : last], ts[last - 2 : last]
        elif ts[0] < self._ts[-1]:
            self._gradients = np.vstack([self._gradients[-1], gradients[0]])
            self._ts = np.array([self._ts[-1], ts[0]])
        else:
            self._gradients, self._ts = gradients[:1], ts[:1]

    def _pressure(self, gradients: Array, ray: Ray, ts: Array) -> Array:
        from .kernels import pressure

        l1, slope, box = ray.base.l1, ray.slope.l1, tuple(self.box)
        return pressure(gradients, l1, slope, ts, self._floor, box)

    def _grow(self, ray: Ray, ts: Array) -> float:
        """Add the columns likely to move by the last t. Return the top pressure."""
        work, design = self.work, self.design
        now, t = self._gradients[-1], ts[-1]
        guess = now
        if len(self._ts) > 1:
            ahead = (t - self._ts[1]) / (self._ts[1] - self._ts[0])
            guess = now + (now - self._gradients[0]) * ahead
        ratios = self._pressure(np.array([guess, now]), ray, np.array([t, ts[0]]))
        score = np.maximum(ratios[0], ratios[1]) if ts[0] >= self._ts[-1] else ratios[0]
        resting = (work.coef == 0) & (work.sign == 0)
        idle = np.flatnonzero(resting & (score[work.index] < 0.8))
        score[work.index] = 0
        new = np.flatnonzero(score > 0.85)
        support = len(work) - np.count_nonzero(resting)
        room = max(int(3 * np.sqrt(design.n_features)), support)
        if len(new) > room:
            new = new[np.argpartition(score[new], -room)[-room:]]
        size = len(work) + max(len(new) - len(idle), 0)
        p = design.n_features
        if design.n_rows >= 5 * p and size > p / 4 and not design.is_sparse:
            work.take_everything()
        elif len(new):
            work.add(np.sort(new), idle)
        return float(score.max())

    def _solve_working_set(
        self, ray: Ray, ts: Array, n_steps: int, with_df: bool, tol: float
    ) -> Solution:
        """Solve for all of `ts` by the active set, or for the first by another way."""
        work, index = self.work, self.work.index
        l1s = ray.base.l1[index] + ts[:, None] * ray.slope.l1[index]
        l2, box = ray.base.l2[index], Box(self.box.lower[index], self.box.upper[index])
        if not work.is_everything and len(work):
            penalty = Penalty(l1s[0], l2)
            outcome = self._solve_by_rows(penalty, box, n_steps, tol)
            if outcome is not None:
                work.forget_factor()
                return Solution(
                    work.coef[None].copy(), None, np.full(1, np.nan), *outcome
                )
        return self._solve_by_active_set(l1s, ray.base.l2, box, with_df)

    def _solve_by_rows(
        self, penalty: Penalty, box: Box, n_steps: int, tol: float
    ) -> tuple[int, bool] | None:
        """Descend for as long as an exact method would take, then turn to that.

        Returns the iterations and convergence, or None for the active set's turn.
        """
        work, design = self.work, self.design
        assert isinstance(design, Rows)
        n, m, columns = design.n_rows, len(work), work.columns
        support = np.count_nonzero(work.coef)
        by_dual = support > max(1.5 * n, 150)
        size = n if by_dual else m
        # Costs in multiply-adds of a plain loop; a path shares one factor.
        entries = columns.n_entries * columns.cost_of_entry
        product = min(entries * size / 12, 3 * entries**2 / (m if by_dual else n) / 4)
        if by_dual:
            exact_cost = 2 * product + n**3 / 4
        else:
            exact_cost = (product + min(m, 2 * n) ** 3 / 20) / min(n_steps, 10)
        sweeps = int(exact_cost / (entries + 1e5))
        affordable = not design.is_sparse or size <= _MAX_SPARSE_FACTOR
        if (
            affordable
            and not by_dual
            and (sweeps < _MIN_SWEEPS or self._descent_stalled)
        ):
            return None
        weight = penalty.l1 + 1e-4 * self._y_norm * design.norms[work.index] * (
            penalty.l1 == 0
        )
        slack = tol * weight + 100 * self._floor[work.index]
        problem = (columns, design.y[0], penalty, box, slack, work.coef)
        limit = self.max_iter * _SWEEPS_AN_ITERATION
        if not affordable or (sweeps >= _MIN_SWEEPS and not self._descent_stalled):
            count, converged = descend(
                *problem, min(sweeps, limit) if affordable else limit
            )
            if converged or count == limit:
                return -(-count // _SWEEPS_AN_ITERATION), converged
            self._descent_stalled = True
            work.forget_factor()
        if by_dual:
            count, converged = dual_newton(*problem, min(self.max_iter, 200))
            if converged or count == self.max_iter:
                return count, converged
            work.forget_factor()
        return None

    def _solve_by_active_set(
        self, l1s: Array, l2: Array, box: Box, with_df: bool
    ) -> Solution:
        from .kernels import active_set

        work, design, index = self.work, self.design, self.work.index
        key, track = self._factor_key, with_df and bool(l2.any())
        if key and (track > key[1] or not (l2 is key[0] or np.array_equal(l2, key[0]))):
            work.forget_factor()
        self._factor_key = l2, track
        data = (work.gram(), design.xty[0][index], design.norms[index], self._y_norm)
        state = (
            work.coef,
            work.sign,
            work.factor,
            work.order,
            work.n_free,
            work.shrunk,
        )
        options = (min(self.tol, _EXACT), self.max_iter, track)
        coefs, df = out = np.empty(l1s.shape), np.empty(len(l1s))
        work.n_free, work.shrunk, rounds = active_set(
            data, l1s, l2[index], tuple(box), state, options, out
        )
        n_iter = min(max(rounds, 1), self.max_iter)
        return Solution(coefs, None, df, n_iter, rounds <= self.max_iter)
