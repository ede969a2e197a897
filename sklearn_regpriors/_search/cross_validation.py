"""Scales by cross-validation, for L1 priors, bounds and very large data."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import Bunch

from .._linalg import Array
from .._prior import Prior, swap_gaussian, swap_laplace
from .._solvers import Ray, Solution, Spectrum
from .grid import Curve, Grid, lambda1_grid, lambda2_grid
from .k_fold import KFoldError
from .task import Estimate, Task, residual_variance, search_record

_RIDGE_SHARES = (1 / 64, 1 / 16, 1 / 4, 1 / 2)  # of the best pure ridge's λ2
_MIXED_STEPS = 10 ** (-np.arange(-2, 22) / 8)  # multiples of the best pure lasso's λ1
_MOST_DF = 0.9


class Line(NamedTuple):
    """A searched ray, with the penalties at each point of its curve."""

    ray: Ray
    curve: Curve
    lambda1: Array
    lambda2: Array

    @property
    def least(self) -> float:
        return self.curve.error.min()


def by_cross_validation(task: Task) -> list[Estimate]:
    spectra: dict[Any, Spectrum] = {}
    targets = range(len(task.design.yty))
    return [_Search(KFoldError(task, target, spectra)).run() for target in targets]


class _Search:
    def __init__(self, folds: KFoldError) -> None:
        self.folds, self.task = folds, folds.task
        self.solver = self.task.solver()

    def run(self) -> Estimate:
        task, prior = self.task, self.task.prior
        has_given = prior.gives_b or prior.gives_tau2
        solution, lambda1, lambda2, search = None, 0.0, 0.0, None
        if task.sigma2 is None:
            lines = self._lines(prior.relaxed() if has_given else prior, 0.0)
            sigma2, solution = self._noise_variance(lines)
        else:
            sigma2, lines = task.sigma2[0], []
        learns = prior.learns_b or prior.learns_tau2
        if learns and (has_given or not lines):
            lines = self._lines(prior, sigma2)
        if lines:
            search = self._record(lines, sigma2)
        if search and learns:
            lambda1, lambda2 = (
                search[k][search.best_index] for k in ("lambda1", "lambda2")
            )
        if has_given or solution is None:
            solution = self.solver.solve(prior.penalty(sigma2, lambda1, lambda2))
        assert solution.df is not None
        return Estimate(
            solution.values[0],
            solution.df[0],
            sigma2,
            swap_laplace(lambda1, sigma2),
            swap_gaussian(lambda2, sigma2),
            search,
            solution.n_iter,
            solution.converged and self.folds.converged,
        )

    def _lines(self, prior: Prior, sigma2: float) -> list[Line]:
        lines = []
        if prior.learns_b:
            ray = prior.along_lambda1(sigma2)
            curve = self.folds.along("lasso", ray, lambda1_grid(self.solver, ray))
            lines.append(Line(ray, curve, curve.ts, 0 * curve.ts))
        if prior.learns_tau2:
            ray = prior.along_lambda2(sigma2)
            grid = lambda2_grid(self.task.design, ray)
            if prior.gives_b:  # each point is a solve of its own
                grid = grid._replace(main=grid.main[::3])
            curve = self.folds.along("ridge", ray, grid)
            lines.append(Line(ray, curve, 0 * curve.ts, curve.ts))
        if len(lines) == 2:
            lines += self._mixtures(prior, sigma2, *lines)
        return lines

    def _mixtures(
        self, prior: Prior, sigma2: float, lasso: Line, ridge: Line
    ) -> list[Line]:
        """Walk the valley between the two pure optima, from the better one's end."""
        lambda1, lambda2 = (line.curve.ts[line.curve.best()] for line in (lasso, ridge))
        from_lasso = lasso.least <= ridge.least
        if from_lasso:  # ridge may have seen no signal at all, and chosen a vast λ2
            typical = lambda2_grid(self.task.design, ridge.ray).weak_column
            lambda2 = min(lambda2, 2 * typical)
        lines, least = [], min(lasso.least, ridge.least)
        for share in _RIDGE_SHARES if from_lasso else _RIDGE_SHARES[::-1]:
            ray = prior.along_lambda1(sigma2, share * lambda2)
            grid = Grid(lambda1 * _MIXED_STEPS, 0.0, "local")
            curve = self.folds.along("elastic net", ray, grid)
            lines.append(
                Line(ray, curve, curve.ts, np.full(len(curve.ts), share * lambda2))
            )
            if lines[-1].least > least * (1 - 1e-3):
                break
            least = lines[-1].least
        return lines

    def _pick(self, lines: list[Line]) -> tuple[int, int]:
        least = min(line.least for line in lines) * (1 + 1e-10)
        best = next(i for i, line in enumerate(lines) if line.least <= least)
        return best, lines[best].curve.pick(self.task.one_se)

    def _record(self, lines: list[Line], sigma2: float) -> Bunch:
        line, point = self._pick(lines)
        best = point + sum(len(other.lambda1) for other in lines[:line])
        columns = ((x.lambda1, x.lambda2, x.curve.error, x.curve.se) for x in lines)
        lambda1, lambda2, error, se = map(np.concatenate, zip(*columns))
        return search_record("cv", lambda1, lambda2, sigma2, error, se, best)

    def _noise_variance(self, lines: list[Line]) -> tuple[float, Solution]:
        """Return ``RSS / (n - df)`` at or just above the pick, and the pick's fit."""
        design = self.task.design
        if lines:
            line, point = self._pick(lines)
            ray, ts = lines[line].ray, lines[line].curve.ts
            penalties = map(ray.at, ts[point::-1])
        else:
            penalties = map(self.task.prior.penalty, [0.0])
        fits = map(self.solver.solve, penalties)
        picked = fit = next(fits)
        while fit.df[0] + design.intercept > _MOST_DF * design.n_rows:  # type: ignore[index]
            if (stronger := next(fits, None)) is None:
                break
            fit = stronger
        return float(
            residual_variance(design, design.rss(fit.values), fit.df)[0]
        ), picked
