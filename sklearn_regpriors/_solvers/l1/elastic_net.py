"""The path of a lasso or an elastic net: on a working set, or on the whole X'X."""

import numpy as np

from ... import _speed as speed
from ..._data import LeastSquares
from ..._linalg import Array, count
from ..problem import Box, Penalty, Ray, Solution, Stopping, concatenate
from ..routing import as_screened
from .active_set import ActiveSet
from .screening import Screening


class ElasticNet:
    """Solutions for one target, each starting from the last."""

    def __init__(
        self, problem: LeastSquares, box: Box, stopping: Stopping, start: Array | None
    ) -> None:
        self._problem = problem
        self._box, self._tol = box.pin(problem.norms == 0), stopping.tol
        start = None if start is None else np.clip(start, *self._box[:2])
        coef = np.zeros(problem.n_features) if start is None else start
        self._all_columns = ActiveSet(problem, coef, stopping.max_iter)
        rows = as_screened(problem)
        self._screening = rows and Screening(rows, self._box, stopping, start)

    def path(self, ray: Ray, ts: Array, with_df: bool) -> Solution:
        """Solve at each t. `df` is NaN where it would need one more factorisation."""
        if self._screening:
            self._screening.begin(ts[:1])
        parts, done, l2_varies = [], 0, count(ray.direction.l2)
        while done < len(ts):
            if l2_varies:  # so each t needs a factor of its own
                fixed = Ray(Penalty(ray.base.l1, ray.at(ts[done]).l2), ray.direction)
                parts.append(self._solve(fixed, ts[done : done + 1], 1, with_df))
            else:
                parts.append(self._solve(ray, ts[done:], len(ts), with_df))
            done += len(parts[-1].values)
            if with_df and np.isnan(parts[-1].df[-1]):
                parts[-1].df[-1] = self._active.last_df()
        return concatenate(parts, len(self._box.lower))

    @property
    def _active(self) -> ActiveSet:
        return self._screening.work.active if self._screening else self._all_columns

    def _solve(self, ray: Ray, ts: Array, n_penalties: int, with_df: bool) -> Solution:
        """Return the solutions for the first one or more of `ts`; l2 is the base's."""
        active = self._all_columns
        if self._screening:
            if solution := self._screening.solve(ray, ts, n_penalties, with_df):
                return solution
            work, self._screening = self._screening.work, None
            active.coef[:] = 0
            active.coef[work.index] = work.active.coef
        gram = self._problem.padded_gram
        ts = ts[: speed.penalties_a_call(len(gram)), None]
        l1s, l2 = ray.base.l1 + ts * ray.direction.l1, ray.base.l2
        options = self._box, self._tol, with_df, n_penalties
        return active.solve(gram, slice(None), l1s, l2, *options)

    def release_memory(self) -> None:
        """Drop the gathered columns, if they are a good part of X."""
        work = self._screening and self._screening.work
        if work and speed.releases_columns(len(work), len(self._box.lower)):
            work.release_columns()
