"""Scales by cross-validation, for L1 priors, bounds and very large data."""

from bisect import bisect_left
from typing import NamedTuple

import numpy as np
from sklearn.utils import Bunch

from .. import _speed as speed
from .._linalg import Array
from .._model import Fit, Model
from .._priors import ElasticPrior
from .._solvers import Ray, Solution
from .grid import Grid, grid_along
from .k_fold import k_fold_curve
from .leave_one_out import newton_curve
from .search import Search
from .walk import Curve, first_least

_RIDGE_SHARES = (1 / 64, 1 / 16, 1 / 4, 1 / 2)  # of the best pure ridge's λ2
_MIXED_STEPS = 10 ** (-np.arange(-2, 22) / 8)  # multiples of the best pure lasso's λ1
_LEAST_GAIN = 1e-3  # of the error, for which one more mixture is tried
_MOST_DF = 0.9  # as a share of the rows, in a fit that the noise is estimated from


class Line(NamedTuple):
    """A searched ray, with the penalties at each point of its curve."""

    ray: Ray
    curve: Curve
    lambda1: Array
    lambda2: Array

    @property
    def least(self) -> float:
        return self.curve.error.min()


def by_cross_validation(model: Model, search: Search) -> Fit:
    """Choose the penalties by held-out error, and sigma2 from their fit's residuals.

    A given scale is a penalty only once sigma2 is known. So sigma2 comes from a search
    that learns all the scales, and a second search then holds the given ones fixed.
    """
    prior, given_sigma2 = model.prior, model.likelihood.sigma2
    solution = None
    if given_sigma2 is not None:
        sigma2, record = given_sigma2[0], None
    elif search.noise:
        sigma2, record = search.noise
    else:
        lines = _search(model, search, prior.relaxed() if prior.given else prior, 0.0)
        sigma2, solution = _noise_variance(model, search, lines)
        record = _record(search, lines, sigma2) if lines else None
    if prior.learned and (prior.given or solution is None):
        record = _record(search, _search(model, search, prior, sigma2), sigma2)
    learned = {
        name: record[name][record.best_index] for name in prior.learned if record
    }
    if prior.given or solution is None:
        return model.fit(sigma2, **learned)[0]._replace(search=record)
    return model.fits_of(solution, [sigma2], [learned])[0]._replace(search=record)


def _search(
    model: Model, search: Search, prior: ElasticPrior, sigma2: float
) -> list[Line]:
    """Search each learned scale with the other one flat, and then their mixtures."""
    lines = []
    for name in prior.learned:
        ray, is_l1 = prior.ray(name, sigma2), name == "b"
        grid = grid_along(model.solver, name, ray)
        # There each point is a solve of its own.
        if not is_l1 and ("b" in prior.given or prior.box.constraints):
            grid = grid.thinned(speed.L1_STRIDE)
        curve_of = newton_curve if search.criterion == "loo" else k_fold_curve
        curve = curve_of(model, search, "lasso" if is_l1 else "ridge", ray, grid)
        lines.append(Line(ray, curve, curve.ts * is_l1, curve.ts * (not is_l1)))
    if len(lines) == 2:
        lines += _mixtures(model, search, prior, sigma2, *lines)
    return lines


def _mixtures(
    model: Model,
    search: Search,
    prior: ElasticPrior,
    sigma2: float,
    lasso: Line,
    ridge: Line,
) -> list[Line]:
    """Walk the valley between the two pure optima, from the better one's end."""
    lambda1, lambda2 = (line.curve.ts[line.curve.best()] for line in (lasso, ridge))
    from_lasso = lasso.least <= ridge.least
    if from_lasso:  # ridge may have seen no signal at all, and chosen a vast λ2
        typical = grid_along(model.solver, "tau2", ridge.ray).weak_column
        lambda2 = min(lambda2, 2 * typical)
    lines, least = [], min(lasso.least, ridge.least)
    grid = Grid(lambda1 * _MIXED_STEPS, 0.0, "local")
    for share in _RIDGE_SHARES if from_lasso else _RIDGE_SHARES[::-1]:
        ray = prior.ray("b", sigma2, lambda2=share * lambda2)
        curve = k_fold_curve(model, search, "elastic net", ray, grid)
        lines.append(
            Line(ray, curve, curve.ts, np.full(len(curve.ts), share * lambda2))
        )
        if lines[-1].least > least * (1 - _LEAST_GAIN):
            break
        least = lines[-1].least
    return lines


def _pick(search: Search, lines: list[Line]) -> tuple[int, int]:
    """Return the chosen line and the chosen point on it."""
    best = first_least(np.array([line.least for line in lines]))
    return best, lines[best].curve.pick(search.one_se)


def _record(search: Search, lines: list[Line], sigma2: float) -> Bunch:
    line, point = _pick(search, lines)
    best = point + sum(len(other.lambda1) for other in lines[:line])
    columns = ((x.lambda1, x.lambda2, x.curve.error, x.curve.se) for x in lines)
    lambda1, lambda2, error, se = map(np.concatenate, zip(*columns))
    return search.record(lambda1, lambda2, sigma2, error, se, best)


def _noise_variance(
    model: Model, search: Search, lines: list[Line]
) -> tuple[float, Solution]:
    """Return the dispersion at or just above the chosen penalty, and the fit at it."""
    problem, solver = model.problem, model.solver
    if not lines:  # every scale is flat or pinned
        solution = solver.solve(model.prior.penalty())
        return model.likelihood.dispersion(solver, solution)[0], solution
    line, point = _pick(search, lines)
    ray, ts = lines[line].ray, lines[line].curve.ts[point::-1]

    def is_trusted(solution: Solution) -> bool:
        return solution.df[0] <= _MOST_DF * problem.n_rows - problem.intercept

    chosen = solution = solver.solve(ray.at(ts[0]))
    if not is_trusted(chosen) and len(ts) > 1:
        first = bisect_left(
            ts, True, 1, len(ts) - 1, key=lambda t: is_trusted(solver.solve(ray.at(t)))
        )
        solution = solver.solve(ray.at(ts[first]))
    return model.likelihood.dispersion(solver, solution)[0], chosen
