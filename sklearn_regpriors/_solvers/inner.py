"""Solve the elastic net on a working set, by the cheapest of three methods.

The active set is exact, and keeps its factor along a path. Newton's method on the
dual takes its place for supports far larger than the number of rows. Where these are
dear, coordinate descent goes first, for as long as they would have taken.
"""

from typing import NamedTuple

import numpy as np

from .._design import Rows
from .._linalg import Array, count, has_any
from .descent import MIN_SWEEPS, descend
from .dual import dual_newton
from .problem import Box, Penalty
from .working_set import WorkingSet

EXACT = 1e-10  # the tolerance of the active set, where a tight one is free
ROUGH = 3e-2  # a tolerance that only guides the working set, and need not be met
_MAX_SPARSE_FACTOR = 8000
_ALWAYS_EXACT = 5e5  # entries of X
_SWEEPS_AN_ITERATION = 10


class Outcome(NamedTuple):
    values: Array  # on the working set, for the first one or more penalties
    df: Array  # NaN where the method does not give it
    n_iter: int
    converged: bool
    tol: float  # that it was solved to


class InnerSolver:
    def __init__(self, work: WorkingSet, box: Box, max_iter: int) -> None:
        self.work, self.box, self.max_iter = work, box, max_iter
        self._y_norm = float(np.sqrt(work.design.yty[0]))
        self._factored_l2, self._tracked = np.empty(0), False
        self._stalled_after = 0.0  # the most sweeps that have proved too few

    def solve(
        self, l1s: Array, l2: Array, tol: float, n_steps: int, with_df: bool
    ) -> Outcome:
        """`l1s` has rows on the working set; `l2` covers all columns.

        `n_steps` is how many penalties will share a factorisation.
        """
        work, box = self.work, self.box
        if not work.is_everything:
            box = Box(box.lower[work.index], box.upper[work.index])
            penalty = Penalty(l1s[0], l2[work.index])
            if len(work) and (result := self._iterate(penalty, box, tol, n_steps)):
                return Outcome(work.coef[None].copy(), np.full(1, np.nan), *result, tol)
        # Tracking df doubles the work; for one large fit a factorisation is faster.
        with_df = with_df and (n_steps > 1 or len(work) <= 150)
        return self._active_set(l1s, l2, box, min(tol, EXACT), with_df)

    def _budget(self, by_dual: bool, n_steps: int) -> float:
        """Return the cost of the exact method, in sweeps."""
        design, columns = self.work.design, self.work.columns
        n, m = design.n_rows, len(self.work)
        size, length = (n, m) if by_dual else (m, n)
        if design.is_sparse and size > _MAX_SPARSE_FACTOR:
            return np.inf
        if n * design.n_features < _ALWAYS_EXACT:
            return 0
        # In multiply-adds of a plain loop, of which BLAS does several at once.
        product = length * size**2 / 12
        if design.is_sparse:
            product = min(product, 30 * columns.n_entries**2 / length)
            product += 20 * size**2 + 2e6
        if by_dual:
            return (2 * product + n**3 / 4) / columns.sweep_cost
        cost = product + min(m, 1.3 * n) ** 3 / 12
        return cost / min(n_steps, 10) / columns.sweep_cost

    def _iterate(
        self, penalty: Penalty, box: Box, tol: float, n_steps: int
    ) -> tuple[int, bool] | None:
        """Return the iterations and convergence, or None for the active set's turn."""
        work, design = self.work, self.work.design
        assert isinstance(design, Rows)
        by_dual = count(work.coef * penalty.l2) > max(1.5 * design.n_rows, 150)
        budget = self._budget(by_dual, n_steps)
        worthwhile = budget >= max(MIN_SWEEPS, 4 * self._stalled_after * (tol < ROUGH))
        if not design.is_sparse:  # near interpolation, dense sweeps do not pay
            worthwhile &= count(work.coef[penalty.l2 == 0]) < 0.8 * design.n_rows
        if not (worthwhile or by_dual):
            return None
        work.forget_factor()
        size = self._y_norm * design.norms[work.index] + 1e-280
        # Half, since a sweep measures each violation before the later steps move it.
        slack = (
            tol / 2 * np.where(penalty.l1 > 0, penalty.l1, 1e-4 * size) + 1e-12 * size
        )
        problem = (work.columns, design.y[0], penalty, box, slack, work.coef)
        if worthwhile:
            limit = self.max_iter * _SWEEPS_AN_ITERATION
            most = min(MIN_SWEEPS, limit) if tol == ROUGH else int(min(budget, limit))
            sweeps, converged = descend(*problem, most, may_give_up=budget < limit)
            converged |= tol == ROUGH
            if converged or sweeps == limit:
                return -(-sweeps // _SWEEPS_AN_ITERATION), converged
            self._stalled_after = max(self._stalled_after, budget)
        if by_dual:
            steps, converged = dual_newton(*problem, min(self.max_iter, 200))
            if converged or steps == self.max_iter:
                return steps, converged
        return None

    def _active_set(
        self, l1s: Array, l2: Array, box: Box, tol: float, with_df: bool
    ) -> Outcome:
        from .kernels import active_set

        work, design, index = self.work, self.work.design, self.work.index
        has_l2 = has_any(l2)
        track = with_df and has_l2
        if track:  # a pivot that is mostly rounding would spoil the running sum
            track = not has_any((l2 > 0) & (l2 < 1e-7 * design.norms**2))
        is_same = l2 is self._factored_l2 or np.array_equal(l2, self._factored_l2)
        if not is_same or (track and not self._tracked):
            work.forget_factor()
        self._factored_l2, self._tracked = l2, track
        # Without l2, the free columns stay independent, so the rows bound their number.
        work.reserve_factor(
            min(len(work), len(work) if has_l2 else design.n_rows + 8) + 2
        )
        data = (work.gram(), design.xty[0][index], design.norms[index], self._y_norm)
        options = (tol, self.max_iter, track)
        coefs, df = out = np.empty(l1s.shape), np.empty(len(l1s))
        work.n_free, work.shrunk, rounds = active_set(
            data, l1s, l2[index], tuple(box), work.state, options, out
        )
        if has_l2 and not track:
            df[:] = np.nan
        n_iter = min(max(rounds, 1), self.max_iter)
        return Outcome(coefs, df, n_iter, rounds <= self.max_iter, tol)
