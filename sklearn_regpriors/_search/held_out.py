"""Held-out error along a ray of penalties: K-fold, or exact leave-one-out."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from joblib import effective_n_jobs

from .._design import Design, Gram
from .._linalg import Array, has_any
from .._solvers import Krylov, Ray, Solver, Spectrum, prefers_iteration, scale_of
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
        is_ridge = not (
            task.prior.is_bounded or any(map(has_any, (*ray.base, ray.slope.l1)))
        )
        scale = (
            scale_of(design, ray.slope.l2, task.prior.box.free) if is_ridge else None
        )
        p = design.n_features
        iterates = prefers_iteration(design, min(design.n_rows, p))
        if (
            scale is not None
            and iterates
            and scale.max() < np.inf
            and task.folds[0].basis is None
        ):
            runs, batch = (
                [partial(_by_krylov, Krylov(*fold[:2], scale)) for fold in task.folds],
                2,
            )
        elif scale is not None and design.can_factorise:
            runs, batch = (
                [partial(self._by_spectrum, i, scale) for i in range(len(task.folds))],
                max(min(design.n_rows // 8, 2_000_000 // p), 200_000 // p, 8),
            )
        else:
            runs = [partial(self._by_solver, i, ray) for i in range(len(task.folds))]
            batch = _batch_size(design, is_dear=bool(stop) or has_any(ray.slope.l2))
        is_wide = grid.is_l1 and p > design.n_rows

        def evaluate(ts: Array) -> Curve:
            def run(i: int) -> tuple[Array, Array]:
                return runs[i](ts, task.folds[i].train.weight / design.weight)

            errors, filled = np.array(self._map(run, range(len(runs)))).swapaxes(0, 1)
            mean, k = errors.sum(axis=0) / len(errors), len(errors)
            se = np.sqrt(((errors - mean) ** 2).sum(axis=0) / (k * max(k - 1, 1)))
            return Curve(ts, mean, se, filled.min(axis=0) * is_wide)

        return walk(task, name, grid, batch, evaluate, stop)

    def _by_solver(
        self, i: int, ray: Ray, ts: Array, share: float
    ) -> tuple[Array, Array]:
        fold, solver = self.task.folds[i], self._solvers[i]
        if has_any(ray.base.l1) or has_any(ray.base.l2):
            ray = ray._replace(base=ray.base.times(share))
        solution = solver.follow(ray, ts * share)
        solver.release_memory()
        self.converged &= solution.converged
        filled = (solution.values != 0).sum(axis=1) / fold.train.n_rows
        return fold.error(solution.values, solution.columns), filled

    def _by_spectrum(
        self, i: int, scale: Array, ts: Array, share: float
    ) -> tuple[Array, Array]:
        key, lam = (i, scale.tobytes()), ts * share
        spectrum = self._spectra.get(key) or Spectrum(self._whole.folds[i].train, scale)
        spectrum = self._spectra[key] = spectrum.accurate_for(lam)
        coefs = spectrum.coefs(lam, slice(self._target, self._target + 1))
        return self.task.folds[i].error(coefs, None), 0 * ts

    def _map(self, function: Callable[[int], Any], items: Iterable[int]) -> list[Any]:
        if self.task.n_jobs in (None, 1):
            return list(map(function, items))
        with ThreadPoolExecutor(effective_n_jobs(self.task.n_jobs)) as pool:
            return list(pool.map(function, items))


def _by_krylov(krylov: Krylov, ts: Array, share: float) -> tuple[Array, Array]:
    return krylov.error(ts * share), 0 * ts


def _batch_size(design: Design, is_dear: bool) -> int:
    """Balance the cost of a call against that of running past the turn."""
    p = design.n_features
    if p <= 50:
        return 16 if is_dear else 256
    if is_dear or not design.can_factorise:
        return 3 if p < 1000 else 2
    return 16 if isinstance(design, Gram) or design.n_rows * p < 5e5 else 4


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
