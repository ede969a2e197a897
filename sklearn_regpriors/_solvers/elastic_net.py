"""The lasso and elastic net, with bounds, by working sets.

The working set is solved for a batch of penalties, and one matrix product then
checks all the other columns for the whole batch.
"""

from functools import cached_property

import numpy as np

from .._design import Design, Rows
from .._linalg import Array, count, has_any
from .inner import EXACT, ROUGH, InnerSolver, Outcome
from .problem import Box, Penalty, Ray, Solution, concatenate
from .working_set import WorkingSet

_LIKELY = 0.92  # the pressure from which a column joins the working set
_CHEAP_GRAM = 2e7  # n p²
_CONTINUATION = 0.2


def _has_cheap_gram(design: Design) -> bool:
    if not isinstance(design, Rows):
        return True
    n, p, n_targets = design.n_rows, design.n_features, design.table.y.shape[1]
    return (p < 600 and n * p * p < _CHEAP_GRAM) or p < min(n, n_targets)


class ElasticNet:
    """Solutions for one target, each starting from the last."""

    def __init__(self, design: Design, box: Box, tol: float, max_iter: int) -> None:
        self.design, self.tol, self.max_iter = design, tol, max_iter
        work = WorkingSet(design, _has_cheap_gram(design))
        self.inner = InnerSolver(work, box.pin(design.norms == 0), max_iter)
        self._batch = 8
        # The last one or two gradients, and their places on the ray.
        self._gradients, self._ts = design.xty, np.zeros(1)

    def start_from(self, coef: Array) -> None:
        coef, work = np.clip(coef, *self.inner.box), self.inner.work
        if not work.is_everything:
            work.add(np.flatnonzero(coef), np.empty(0, dtype=np.intp))
            self._gradients = self.design.gradient(coef[None])
        work.coef[:] = coef[work.index]

    def follow(self, ray: Ray, ts: Array, with_df: bool) -> Solution:
        """Solve at each t. `df` is NaN where it would need a factorisation more."""
        if not ts[0] < self._ts[-1]:
            self._gradients, self._ts = self._gradients[-1:], ts[:1]
        parts, done, varies = [], 0, has_any(ray.slope.l2)
        while done < len(ts):
            if varies:
                fixed = ray._replace(base=Penalty(ray.base.l1, ray.at(ts[done]).l2))
                part = self._solve(fixed, ts[done : done + 1], 1, with_df)
            else:
                size = self._batch
                if self.inner.work.is_everything:  # only so that Ctrl-C is seen
                    size = 1 + 10**8 // self.design.n_features**2
                part = self._solve(ray, ts[done : done + size], len(ts), with_df)
            parts.append(part)
            done += len(part.values)
        return concatenate(parts, self.design.n_features)

    def _solve(self, ray: Ray, ts: Array, n_steps: int, with_df: bool) -> Solution:
        """Return the solutions for the first one or more of `ts`; l2 is the base's."""
        inner, n_iter, inflation = self.inner, 0, np.inf
        while True:
            worst, is_far = (
                (0.0, False) if inner.work.is_everything else self._grow(ray, ts)
            )
            index = inner.work.index
            l1s = ray.base.l1[index] + ts[:, None] * ray.slope.l1[index]
            if inner.work.is_everything:
                out = inner.solve(l1s, ray.base.l2, self.tol, n_steps, with_df)
                return Solution(out.values, None, out.df, out.n_iter, out.converged)
            # Far from the solution, get there through stronger penalties.
            inflation = min(worst, inflation) * _CONTINUATION
            is_far &= n_steps == 1 and n_iter + 1 < self.max_iter
            if not (is_far and inflation > 2.5 and l1s.all()):
                inflation = 1.0
            tol = ROUGH if is_far and self.tol < ROUGH else self.tol
            out = inner.solve(l1s * inflation, ray.base.l2, tol, n_steps, with_df)
            n_good = self._check(out, ray, ts[: len(out.values)])
            n_good *= inflation == 1 and out.tol <= self.tol
            n_iter += out.n_iter
            if n_good or n_iter >= self.max_iter or not out.converged:
                rows, converged = slice(max(n_good, 1)), n_good > 0 and out.converged
                n_iter = min(n_iter, self.max_iter)
                return Solution(
                    out.values[rows], index.copy(), out.df[rows], n_iter, converged
                )
            ts = ts[: max(len(ts) // 2, 1)]

    def _check(self, out: Outcome, ray: Ray, ts: Array) -> int:
        """Return how many leading solutions are optimal for the other columns too."""
        design, work = self.design, self.inner.work
        assert isinstance(design, Rows)
        gradients = design.correlate(design.y - work.columns.apply(out.values))
        ratios = self._pressure(gradients, ray, ts)
        ratios[:, work.index] = 0
        failed = (ratios.max(axis=1) > 1 + out.tol).nonzero()[0]
        n_good = int(failed[0]) if len(failed) else len(ts)
        if out.tol > EXACT:  # an iterative method, which takes one at a time
            self._batch = 1
        elif len(failed):
            self._batch = max(n_good, self._batch // 2, 1)
        else:
            most = min(max(2_000_000 // design.n_features, 1), 32)
            self._batch = min(max(self._batch, len(ts) * 3 // 2 + 1), most)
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

    @cached_property
    def _rounding(self) -> Array:
        return 1e-14 * np.sqrt(self.design.yty[0]) * self.design.norms + 1e-300

    def _pressure(self, gradients: Array, ray: Ray, ts: Array) -> Array:
        from .kernels import pressure

        box = tuple(self.inner.box)
        return pressure(gradients, ray.base.l1, ray.slope.l1, ts, self._rounding, box)

    def _grow(self, ray: Ray, ts: Array) -> tuple[float, bool]:
        """Add the columns likely to move by the last t.

        Returns the top pressure, and whether the support is still far from complete.
        """
        work, design, t = self.inner.work, self.design, ts[-1:]
        guess = self._gradients[-1:]
        if len(self._ts) > 1 and t[0] < self._ts[1]:  # gradients are piecewise linear
            ahead = (t[0] - self._ts[1]) / (self._ts[1] - self._ts[0])
            guess = guess + (guess - self._gradients[0]) * ahead
        score = self._pressure(guess, ray, t)[0]
        resting = (work.coef == 0) & (work.sign == 0)
        idle = (resting & (score[work.index] < _LIKELY - 0.05)).nonzero()[0]
        score[work.index] = 0
        new, p = (score > _LIKELY).nonzero()[0], design.n_features
        support, violators = len(work) - count(resting), len(new)
        room = max(int(1.5 * np.sqrt(p)) + 8, support)
        if len(new) > room:
            new = np.sort(new[np.argpartition(score[new], -room)[-room:]])
        size = len(work) + max(len(new) - len(idle), 0)
        # Where most columns will be needed, or tall ones copied, take the whole Gram.
        is_tall, is_small = design.n_rows >= 5 * p, p <= min(design.n_rows * 1.3, 800)
        needs_most = violators > p * (0.5 if is_tall else 0.8 if is_small else 1)
        if not design.is_sparse and (needs_most or (is_tall and size > p / 5)):
            self.inner.work = work.widened()
            return 0.0, False
        if len(idle) - len(new) > 50 + len(work) / 4:
            work.drop(idle)
            idle = idle[:0]
        if len(new):
            work.add(new, idle)
        return float(score.max()), bool(count(score > 1) > 0.1 * support)
