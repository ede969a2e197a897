"""Scales for a Gaussian prior without bounds, from exact factorisations."""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize
from sklearn.utils import Bunch

from .._linalg import Array
from .._prior import Prior, swap_gaussian
from .._solvers import Spectrum, prefers_iteration, scale_of
from .evidence import Peak, level_noise, maximise_evidence
from .grid import Curve, lambda2_grid
from .held_out import KFoldError, leave_one_out, walk
from .task import Estimate, Task, search_record

_POOLING = 10.0  # pseudo-coefficients at the common variance, in each group
_MAX_GROUP_STEPS = 300


def by_factorisation(task: Task) -> list[Estimate]:
    prior = task.prior
    if not prior.learns_tau2:
        estimates = _at_peak(_given_scales(task, prior), tied=True)
        if prior.gives_tau2:
            return estimates
        # Least squares, for which the solver's refinement keeps a digit or two more.
        coefs = task.solver().solve(prior.penalty(1.0)).values
        return [fit._replace(offsets=coef) for fit, coef in zip(estimates, coefs)]
    if task.groups is None and not prior.gives_tau2:
        spectrum = _spectrum(task, prior.penalty(0, 0, 1).l2)
        if task.criterion == "evidence":
            return _at_peak(maximise_evidence(spectrum, task.sigma2), tied=False)
        return _by_held_out_error(task, spectrum)
    learn = _beside_given_scales if task.groups is None else _by_group
    return [learn(task.select(target)) for target in range(len(task.design.yty))]


def _spectrum(task: Task, l2: Array) -> Spectrum:
    return Spectrum(task.design, scale_of(task.design, l2, task.prior.box.free))


def _given_scales(task: Task, prior: Prior) -> Peak:
    """Return the evidence's maximum over sigma2, or its value at the given one."""
    spectrum = _spectrum(task, prior.penalty(1.0).l2)
    return maximise_evidence(spectrum, task.sigma2, tied=True)


def _at_peak(peak: Peak, tied: bool) -> list[Estimate]:
    spectrum, estimates = peak.spectrum, []
    coefs, dfs = spectrum.coefs(peak.lam), spectrum.df(peak.lam)
    for i, (lam, sigma2) in enumerate(zip(peak.lam, peak.sigma2)):
        search = None
        if not tied:
            best = np.count_nonzero(peak.grid > lam)
            lambda2, noise, score = (
                np.concatenate([curve[:best], [point], curve[best:]])
                for curve, point in (
                    (peak.grid, lam),
                    (peak.grid_sigma2[:, i], sigma2),
                    (peak.grid_log_evidence[:, i], peak.log_evidence[i]),
                )
            )
            search = search_record(
                "evidence", 0 * lambda2, lambda2, noise, score, None, best
            )
        estimates.append(
            Estimate(coefs[i], dfs[i], sigma2, np.inf, sigma2 / lam, search)
        )
    return estimates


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

    if not prefers_iteration(
        task.design, min(task.design.n_rows, task.design.n_features)
    ):
        grid = grid._replace(
            weak_column=0.0
        )  # the whole curve is cheap: never stop early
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
        Estimate(coef, df, noise, np.inf, noise / t, _record(task, curve, noise))
        for coef, df, noise, t, curve in zip(coefs, dfs, sigma2, lam, curves)
    ]


def _record(task: Task, curve: Curve, sigma2: float) -> Bunch:
    ts, error, se, _ = curve
    return search_record(
        task.criterion, 0 * ts, ts, sigma2, error, se, curve.pick(task.one_se)
    )


def _fit(task: Task, tau2: Any, sigma2: float, search: Bunch | None) -> Estimate:
    solution = task.solver().solve(task.prior.filled(tau2=tau2).penalty(sigma2))
    assert solution.df is not None
    return Estimate(solution.values[0], solution.df[0], sigma2, np.inf, tau2, search)


def _beside_given_scales(task: Task) -> Estimate:
    """Learn one variance beside given ones. Each candidate needs a factorisation."""
    prior, design = task.prior, task.design
    grid = lambda2_grid(design, prior.along_lambda2())
    grid = grid._replace(main=grid.main[::2])
    sigma2 = None if task.sigma2 is None else task.sigma2[0]
    if task.criterion == "evidence" or sigma2 is None:
        tau2, sigma2, search = _scan_evidence(task, grid.main[::2])
    if task.criterion != "evidence":
        ray = prior.along_lambda2(sigma2)

        def evaluate(ts: Array) -> Curve:
            one = np.ones(1)
            spectrum = _spectrum(task, ray.at(ts[0]).l2).accurate_for(one)
            error, se = leave_one_out(spectrum, one)
            return Curve(ts[:1], error[0], se[0], 0 * one)

        if task.criterion == "loo":
            curve = walk(task, "ridge", grid, 1, evaluate)
        else:
            curve = KFoldError(task, 0, {}).along("ridge", ray, grid)
        search = _record(task, curve, sigma2)
        tau2 = search.tau2[search.best_index]
    return _fit(task, tau2, sigma2, search)


def _scan_evidence(task: Task, lambdas: Array) -> tuple[float, float, Bunch]:
    """Scan the learned variance, at the best sigma2 for each, and polish the best."""
    design, seen = task.design, {}

    def cost(log_tau2: float) -> float:
        peak = _given_scales(task, task.prior.filled(tau2=np.exp(log_tau2)))
        seen[log_tau2] = peak.sigma2[0], peak.log_evidence[0]
        return -peak.log_evidence[0]

    variance = max(design.yty[0] / design.n_rows, design.noise_floor[0])
    logs = np.log(variance / lambdas)
    costs = []
    with task.track("evidence", len(logs)) as step_done:
        for x in logs:
            costs.append(cost(x))
            if step_done():
                break
    best = int(np.argmin(costs))
    around = logs[max(best - 1, 0)], logs[min(best + 1, len(logs) - 1)]
    optimize.minimize_scalar(cost, bounds=around, options={"xatol": 1e-7})
    tau2 = np.exp(sorted(seen))
    sigma2, score = np.array([seen[x] for x in sorted(seen)]).T
    lambda2, best = swap_gaussian(tau2, sigma2), score.argmax()
    search = search_record(
        "evidence", 0 * lambda2, lambda2, sigma2, score, None, int(best)
    )
    return tau2[best], sigma2[best], search


def _by_group(task: Task) -> Estimate:
    """Iterate MacKay's updates, with each group's variance pooled to the common one."""
    prior, design, groups = task.prior, task.design, task.groups
    assert groups is not None
    common = by_factorisation(task._replace(groups=None))[0]
    shape = prior.penalty(0, 0, 1).l2 * (design.norms > 0)
    tau2, converged = np.full(groups.max() + 1, common.tau2), False
    with task.track("groups", _MAX_GROUP_STEPS) as step_done:
        for _ in range(_MAX_GROUP_STEPS):
            peak = _given_scales(task, prior.filled(tau2=tau2[groups]))
            sigma2, spectrum = peak.sigma2, peak.spectrum
            coef, df = spectrum.coefs(sigma2)[0], spectrum.column_df(sigma2[0])
            size = np.bincount(groups, coef**2 * shape) + _POOLING * common.tau2
            new = size / (np.bincount(groups, df * (shape > 0)) + _POOLING)
            if converged := step_done() or bool(abs(np.log(new / tau2)).max() < 1e-7):
                break
            tau2 = new
    return _fit(task, tau2[groups], sigma2[0], common.search)._replace(
        converged=converged
    )
