"""Scales for a Gaussian prior without bounds, from exact factorisations."""

from collections.abc import Callable, Iterator
from itertools import repeat
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._linalg import Array
from .._prior import Prior, swap_gaussian
from .._solvers import Spectrum, prefers_iteration, scale_of
from .evidence import Peak, level_noise, maximise_evidence
from .grid import Curve, lambda2_grid, walk
from .k_fold import KFoldError
from .leave_one_out import leave_one_out
from .task import Estimate, Task, search_record


def by_factorisation(task: Task) -> list[Estimate]:
    """Learn sigma2 alone, or with one variance where no finite one is given."""
    prior = task.prior
    if not prior.learns_tau2:
        estimates = _at_peak(peak_of_given_scales(task, prior), tied=True)
        if prior.gives_tau2:
            return estimates
        # Least squares, for which the solver's refinement keeps a digit or two more.
        coefs = task.solver().solve(prior.penalty(1.0)).values
        return [fit._replace(offsets=coef) for fit, coef in zip(estimates, coefs)]
    spectrum = spectrum_of(task, prior.penalty(0, 0, 1).l2)
    if task.criterion == "evidence":
        return _at_peak(maximise_evidence(spectrum, task.sigma2), tied=False)
    return _by_held_out_error(task, spectrum)


def spectrum_of(task: Task, l2: Array) -> Spectrum:
    return Spectrum(task.design, scale_of(task.design, l2, task.prior.box.free))


def peak_of_given_scales(task: Task, prior: Prior) -> Peak:
    """Return the evidence's maximum over sigma2, or its value at the given one."""
    spectrum = spectrum_of(task, prior.penalty(1.0).l2)
    return maximise_evidence(spectrum, task.sigma2, tied=True)


def _at_peak(peak: Peak, tied: bool) -> list[Estimate]:
    spectrum, tau2 = peak.spectrum, swap_gaussian(peak.lam, peak.sigma2)
    coefs, dfs = spectrum.coefs(peak.lam), spectrum.df(peak.lam)
    searches = repeat(None) if tied else _curves_through(peak)
    return list(map(Estimate, coefs, dfs, peak.sigma2, repeat(np.inf), tau2, searches))


def _curves_through(peak: Peak) -> Iterator[Bunch]:
    """Yield each target's search, with its maximum in place of the nearest point."""
    targets = np.arange(len(peak.lam))
    best = abs(np.log(peak.grid[:, None] / peak.lam)).argmin(axis=0)
    lambda2 = np.repeat(peak.grid[None], len(targets), axis=0)
    sigma2, score = peak.grid_sigma2.T.copy(), peak.grid_log_evidence.T.copy()
    lambda2[targets, best], sigma2[targets, best] = peak.lam, peak.sigma2
    score[targets, best] = peak.log_evidence
    table = search_record("evidence", 0 * lambda2, lambda2, sigma2, score, None, 0)
    names = [name for name, value in table.items() if np.ndim(value)]
    for index, *rows in zip(best.tolist(), *(table[name] for name in names)):
        search = Bunch(**table)
        search.update(zip(names, rows), best_index=index)
        yield search


def _by_held_out_error(task: Task, spectrum: Spectrum) -> list[Estimate]:
    """Pick λ2 by held-out error, and the sigma2 at which the evidence is level."""
    ray, k = task.prior.along_lambda2(), len(task.design.yty)
    grid, cache = lambda2_grid(task.design, ray), dict[Any, Any]()

    def one_row_out(target: int) -> Callable[[Array], Curve]:
        def evaluate(ts: Array) -> Curve:
            if ts[0] not in cache:
                cache[ts[0]] = leave_one_out(spectrum.accurate_for(ts), ts)
            return Curve(ts, cache[ts[0]][0][target], cache[ts[0]][1][target], 0 * ts)

        return evaluate

    if not prefers_iteration(task.design):  # the whole curve is cheap: never stop early
        grid = grid._replace(weak_column=0.0)
    curves = [
        walk(task, "ridge", grid, len(grid.main), one_row_out(target))
        if task.criterion == "loo"
        else KFoldError(task, target, cache).along("ridge", ray, grid)
        for target in range(k)
    ]
    lam = np.array([curve.ts[curve.pick(task.one_se)] for curve in curves])
    spectrum = spectrum.accurate_for(lam)
    coefs, dfs = spectrum.coefs(lam), spectrum.df(lam)
    sigma2 = level_noise(spectrum, lam) if task.sigma2 is None else task.sigma2
    return [
        Estimate(coef, df, noise, np.inf, noise / t, record_of(task, curve, noise))
        for coef, df, noise, t, curve in zip(coefs, dfs, sigma2, lam, curves)
    ]


def record_of(task: Task, curve: Curve, sigma2: float) -> Bunch:
    ts, error, se, _ = curve
    return search_record(
        task.criterion, 0 * ts, ts, sigma2, error, se, curve.pick(task.one_se)
    )


def fit_at(task: Task, tau2: Any, sigma2: float, search: Bunch | None) -> Estimate:
    solution = task.solver().solve(task.prior.filled(tau2=tau2).penalty(sigma2))
    assert solution.df is not None
    return Estimate(solution.values[0], solution.df[0], sigma2, np.inf, tau2, search)
