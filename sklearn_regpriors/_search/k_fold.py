"""K-fold error along a ray of penalties, with the folds run in step."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from joblib import effective_n_jobs

from .._design import Design, Gram
from .._linalg import Array, has_any
from .._solvers import Krylov, Ray, Solver, Spectrum, prefers_iteration, scale_of
from .grid import Curve, Grid, walk
from .task import Task

_FOLD_TOL = 1e-3  # for the iterative methods; folds only rank the candidates

# From a fold's own penalties to its errors, and the share of rows that it has used up.
FoldRun: TypeAlias = Callable[[Array], tuple[Array, Array]]


class KFoldError:
    """The folds of one target. `spectra` is a cache that the targets share."""

    def __init__(self, whole: Task, target: int, spectra: dict[Any, Spectrum]) -> None:
        self._whole, self._target, self._spectra = whole, target, spectra
        self.task = task = whole.select(target)
        self.converged = True
        self._shares = [fold.train.weight / task.design.weight for fold in task.folds]
        self._solvers = [
            Solver(fold.train, task.prior.box, max(task.tol, _FOLD_TOL), task.max_iter)
            for fold in task.folds
        ]

    def along(self, name: str, ray: Ray, grid: Grid) -> Curve:
        """Return the curve, with each fold's penalty in proportion to its weight."""
        design, k = self.task.design, len(self._shares)
        if not k:  # one row: nothing speaks for a weaker penalty
            return Curve(grid.main[:1], *np.zeros((3, 1)))
        runs, batch = self._runs(ray, grid)
        is_wide = grid.kind == "l1" and design.n_features > design.n_rows

        def evaluate(ts: Array) -> Curve:
            results = self._map(lambda i: runs[i](ts * self._shares[i]), range(k))
            errors, filled = np.array(results).swapaxes(0, 1)
            mean = errors.sum(axis=0) / k
            se = np.hypot.reduce(errors - mean, initial=0) / np.sqrt(k * max(k - 1, 1))
            return Curve(ts, mean, se, filled.min(axis=0) * is_wide)

        return walk(self.task, name, grid, batch, evaluate)

    def _runs(self, ray: Ray, grid: Grid) -> tuple[list[FoldRun], int]:
        """Return the cheapest way to run each fold, and how many penalties at once."""
        design, folds, prior = self.task.design, self.task.folds, self.task.prior
        n, p, each = design.n_rows, design.n_features, range(len(folds))
        if not (prior.is_bounded or any(map(has_any, (*ray.base, ray.slope.l1)))):
            scale = scale_of(design, ray.slope.l2, prior.box.free)
            if prefers_iteration(design) and scale.max() < np.inf:
                return [partial(_by_krylov, Krylov(*f[:2], scale)) for f in folds], 2
            if design.can_factorise:
                batch = max(min(n // 8, 2_000_000 // p), 200_000 // p, 8)
                return [partial(self._by_spectrum, i, scale) for i in each], batch
        rays = [ray._replace(base=ray.base.times(share)) for share in self._shares]
        batch = _batch_size(design, is_dear=grid.kind != "l1")
        return [partial(self._by_solver, i, rays[i]) for i in each], batch

    def _by_solver(self, i: int, ray: Ray, ts: Array) -> tuple[Array, Array]:
        fold, solver = self.task.folds[i], self._solvers[i]
        solution = solver.follow(ray, ts)
        solver.release_memory()
        self.converged &= solution.converged
        filled = (solution.values != 0).sum(axis=1) / fold.train.n_rows
        return fold.error(solution.values, solution.columns), filled

    def _by_spectrum(self, i: int, scale: Array, ts: Array) -> tuple[Array, Array]:
        key = i, scale.tobytes()
        spectrum = self._spectra.get(key) or Spectrum(self._whole.folds[i].train, scale)
        spectrum = self._spectra[key] = spectrum.accurate_for(ts)
        coefs = spectrum.coefs(ts, slice(self._target, self._target + 1))
        return self.task.folds[i].error(coefs, None), 0 * ts

    def _map(self, function: Callable[[int], Any], items: Iterable[int]) -> list[Any]:
        if self.task.n_jobs in (None, 1):
            return list(map(function, items))
        with ThreadPoolExecutor(effective_n_jobs(self.task.n_jobs)) as pool:
            return list(pool.map(function, items))


def _by_krylov(krylov: Krylov, ts: Array) -> tuple[Array, Array]:
    return krylov.error(ts), 0 * ts


def _batch_size(design: Design, is_dear: bool) -> int:
    """Balance the cost of a call against that of running past the turn."""
    p = design.n_features
    if p <= 50:
        return 16 if is_dear else 256
    if is_dear or not design.can_factorise:
        return 3 if p < 1000 else 2
    return 16 if isinstance(design, Gram) or design.n_rows * p < 5e5 else 4
