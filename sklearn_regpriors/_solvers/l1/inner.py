"""Solve the elastic net on a working set, by the cheapest of three methods.

The active set is exact, and keeps its factor along a path. Newton's method on the
dual takes its place for supports far larger than the number of rows. Where these are
costly, coordinate descent goes first, for as long as they would have taken.
"""

import numpy as np

from ... import _speed as speed
from ..._accuracy import EXACT_TOL
from ..._linalg import Array, count
from ..problem import Box, Penalty, Solution
from .descent import coordinate_descent
from .dual import dual_newton
from .working_set import WorkingSet

SWEEPS_AN_ITERATION = 10  # as `max_iter` counts them


class InnerSolver:
    def __init__(self, work: WorkingSet, box: Box, max_iter: int) -> None:
        self.work, self.box, self.max_iter = work, box, max_iter
        self._too_few_sweeps = 0.0  # the most that have failed to converge

    def solve(
        self,
        l1s: Array,
        l2: Array,
        tol: float,
        is_rough: bool,
        n_penalties: int,
        with_df: bool,
    ) -> tuple[Solution, float]:
        """Return the first one or more solutions, and the tolerance that they meet.

        `l1s` has rows on the working set, and `l2` covers all columns. `n_penalties`
        is how many will share a factorisation. If `is_rough`, a few sweeps will do.
        """
        work, box = self.work, self.box.of(self.work.index)
        penalty = Penalty(l1s[0], l2[work.index])
        if len(work) and (
            result := self._iterate(penalty, box, tol, is_rough, n_penalties)
        ):
            coef = work.active.coef[None].copy()
            return Solution(coef, np.full(1, np.nan), *result), tol
        solution = work.active.solve(
            work.gram(), work.index, l1s, l2, box, tol, with_df, n_penalties
        )
        return solution, min(tol, EXACT_TOL)

    def _iterate(
        self, penalty: Penalty, box: Box, tol: float, is_rough: bool, n_penalties: int
    ) -> tuple[int, bool] | None:
        """Return the iterations and convergence, or None for the active set's turn."""
        work, rows, coef = self.work, self.work.rows, self.work.active.coef
        n, columns = rows.n_rows, work.columns
        by_dual = speed.prefers_dual(n, count(coef * penalty.l2))
        exact_cost = speed.exact_cost(
            n, rows.n_features, len(work), columns.sparse_entries, by_dual, n_penalties
        )
        budget = exact_cost / columns.sweep_cost
        least = speed.least_sweeps(0 if is_rough else self._too_few_sweeps)
        by_descent = budget >= least and (
            rows.is_sparse
            or not speed.nearly_interpolates(n, count(coef[penalty.l2 == 0]))
        )
        if not (by_descent or by_dual):
            return None
        work.active.forget_factor()
        problem = (columns, rows.y[0], penalty, box, self._slack(penalty, tol), coef)
        if by_descent:
            limit = self.max_iter * SWEEPS_AN_ITERATION
            most = int(min(speed.MIN_SWEEPS if is_rough else budget, limit))
            sweeps, converged = coordinate_descent(*problem, most, budget < limit)
            if converged or is_rough or sweeps == limit:
                return -(-sweeps // SWEEPS_AN_ITERATION), converged or is_rough
            self._too_few_sweeps = max(self._too_few_sweeps, budget)
        if by_dual:
            most = min(self.max_iter, speed.MAX_DUAL_STEPS)
            steps, converged = dual_newton(*problem, most)
            if converged or steps == self.max_iter:
                return steps, converged
        return None

    def _slack(self, penalty: Penalty, tol: float) -> Array:
        """Return how far each optimality condition may be off."""
        rows = self.work.rows
        largest = np.sqrt(rows.yty[0]) * rows.norms[self.work.index] + 1e-280
        # Half, since a sweep measures each violation before the later steps move it.
        slack = tol / 2 * np.where(penalty.l1 > 0, penalty.l1, 1e-4 * largest)
        return slack + 1e-12 * largest
