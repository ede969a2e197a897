"""Held-out error along a ray of penalties: K-fold, or exact leave-one-out."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from .._design import Gram
from .._linalg import Array
from .._solvers import Ray, Solution, Solver, Spectrum, scale_of
from .grid import Curve, Grid
from .task import Task

_FOLD_TOL = 1e-3  # for the iterative methods; folds only rank the candidates


def walk(
    task: Task,
    name: str,
    grid: Grid,
    batch: int,
    evaluate: Callable[[Array], Curve],
    stop: Callable[[Curve], int | None] | None = None,
) -> Curve:
    """Evaluate the grid in batches, until the error has clearly turned."""
    steps = [grid.main[i : i + batch] for i in range(0, len(grid.main), batch)]
    steps += [grid.tail[i : i + batch] for i in range(0, len(grid.tail), batch)]
    parts = []
    with task.track(name, len(steps)) as step_done:
        for ts in steps:
            parts.append(evaluate(ts))
            curve = Curve(*map(np.concatenate, zip(*parts)))
            count = stop(curve) if stop else grid.stop(curve, task.design)
            if step_done() or count:
                break
    return Curve(*(field[:count] for field in curve))


class KFoldError:
    """Runs the folds of one target in step. `spectra` is shared between targets."""

    def __init__(self, whole: Task, target: int, spectra: dict[Any, Spectrum]) -> None:
        self._whole, self._target, self._spectra = whole, target, spectra
        self.task = task = whole.select(target)
        self.converged = True
        self._solvers = [
            Solver(fold.train, task.prior.box, max(task.tol, _FOLD_TOL), task.max_iter)
            for fold in task.folds
        ]

    def along(
        self,
        name: str,
        ray: Ray,
        grid: Grid,
        stop: Callable[[Curve], int | None] | None = None,
    ) -> Curve:
        task, design = self.task, self.task.design
        if not task.folds:  # one row: nothing speaks for a weaker penalty
            return Curve(grid.main[:1], *np.zeros((3, 1)))
        penalised = ray.base.l1.any() or ray.base.l2.any() or ray.slope.l1.any()
        spectral = design.can_factorise and not (penalised or task.prior.box.binds)
        p = design.n_features
        if spectral:
            batch = max(2_000_000 // p, 8)
        elif stop or ray.slope.l2.any():
            batch = 2 if p > 50 else 16
        elif isinstance(design, Gram):
            batch = 256 if p <= 50 else 16
        else:
            batch = 16 if design.n_rows * p < 5e5 else 4 if design.can_factorise else 2
        shares = [fold.train.weight / design.weight for fold in task.folds]
        rays = [ray.times(share) for share in shares]

        def evaluate(ts: Array) -> Curve:
            def run(i: int) -> tuple[Array, Array]:
                if spectral:
                    solution = self._by_spectrum(i, ray, ts * shares[i])
                else:
                    solution = self._solvers[i].follow(rays[i], ts)
                    self._solvers[i].release_memory()
                self.converged &= solution.converged
                fold, values = task.folds[i], solution.values
                filled = np.count_nonzero(values, axis=1) / fold.train.n_rows
                return fold.error(values, solution.columns), filled

            errors, filled = np.array(self._map(run, range(len(rays)))).swapaxes(0, 1)
            mean, k = errors.sum(axis=0) / len(errors), len(errors)
            se = np.sqrt(((errors - mean) ** 2).sum(axis=0) / (k * max(k - 1, 1)))
            wide = grid.is_l1 and p > design.n_rows
            return Curve(ts, mean, se, filled.min(axis=0) * wide)

        return walk(task, name, grid, batch, evaluate, stop)

    def _by_spectrum(self, i: int, ray: Ray, ts: Array) -> Solution:
        train, key = self._whole.folds[i].train, (i, ray.slope.l2.tobytes())
        if key not in self._spectra:
            scale = scale_of(train, ray.slope.l2, self.task.prior.box.free)
            self._spectra[key] = Spectrum(train, scale)
        spectrum = self._spectra[key] = self._spectra[key].accurate_for(ts)
        return Solution(spectrum.coefs(ts, slice(self._target, self._target + 1)))

    def _map(self, function: Callable[[int], Any], items: Iterable[int]) -> list[Any]:
        if self.task.n_jobs in (None, 1):
            return list(map(function, items))
        with ThreadPoolExecutor(effective_n_jobs(self.task.n_jobs)) as pool:
            return list(pool.map(function, items))


def leave_one_out(spectrum: Spectrum, lam: Array) -> tuple[Array, Array]:
    """Return the weighted mean squared error and its standard error, each (k, L).

    Leaving row i out divides its residual by one less its leverage.
    """
    design, n_flat = spectrum.design, spectrum.n_flat
    shrunk = lam / (spectrum.values[:, None] + lam)
    sums = np.zeros((2, len(spectrum.z), len(lam)))
    for basis, misfit, weights in spectrum.left_vectors():
        # What no column reaches: rounding, not signal, for a row that is fitted alone.
        outside = (
            1 - design.intercept * weights / design.weight - (basis**2).sum(axis=1)
        )
        reached = outside < 1e-10
        outside[reached], misfit[reached] = 0, 0
        basis = basis[:, n_flat:]
        room = outside[:, None] + basis**2 @ shrunk
        room[reached & ((basis**2).sum(axis=1) < 1e-20)] = np.inf
        for target, z in enumerate(spectrum.z):
            squares = basis @ (z[:, None] * shrunk)
            squares += misfit[:, target, None]
            squares /= room
            squares *= squares
            sums[:, target] += (
                squares.sum(axis=0),
                np.einsum("ij,ij->j", squares, squares),
            )
    n = design.n_rows
    spread = np.sqrt(np.maximum(sums[1] - sums[0] ** 2 / n, 0) * n / max(n - 1, 1))
    return sums[0] / design.weight, spread / design.weight
