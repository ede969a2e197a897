"""One learned variance beside given ones.

A few given ones are a low-rank change to one spectrum. Many need a factorisation for
each candidate.
"""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import optimize
from sklearn.utils import Bunch

from .. import _speed as speed
from .._accuracy import NEARLY_EXACT
from .._inference import log_evidence_offset
from .._linalg import Array, residual_squares
from .._model import Fit, Model
from .._priors import weak_prior
from .._solvers import Profile, Ray, Spectrum, prior_sd_of
from .evidence import log_density_of_repeats, maximise_evidence
from .gaussian import curve_record, peak_at_given_scales
from .grid import Grid, grid_along
from .k_fold import k_fold_curve
from .leave_one_out import leave_one_out, profiled_leave_one_out
from .search import BY_EVIDENCE, Search
from .walk import Curve, Walk


class Candidate(NamedTuple):
    sigma2: float  # the best one
    lambda2: float
    score: float
    log_evidence: float


Evidence = Callable[[float], Candidate]


def beside_given_scales(model: Model, search: Search) -> Fit:
    grid = grid_along(model.solver, "tau2", model.prior.ray("tau2"))
    if search.criterion in BY_EVIDENCE:
        evidence, candidates = _evidence_along(
            model, grid.thinned(speed.EVIDENCE_STRIDE)
        )
        if search.criterion == "posterior":
            evidence = _times_weak_prior(model, evidence)
        (sigma2, *_, log_evidence), record = _maximise(search, evidence, candidates)
    else:
        assert model.likelihood.sigma2 is not None
        sigma2, log_evidence = model.likelihood.sigma2[0], np.nan
        ray, grid = model.prior.ray("tau2", sigma2), grid.thinned(speed.RIDGE_STRIDE)
        if search.criterion == "loo":
            evaluate = partial(_leave_one_out, model, ray, model.solver.profile(ray))
            batch = len(grid.main) if model.solver.profile(ray) else 1
            curve = Walk(model, ray, grid).run(search, "ridge", batch, evaluate)
        else:
            curve = k_fold_curve(model, search, "ridge", ray, grid)
        record = curve_record(search, curve, sigma2)
    fit = model.fit(sigma2, tau2=record.tau2[record.best_index])[0]
    return fit._replace(search=record, log_evidence=log_evidence)


def _leave_one_out(model: Model, ray: Ray, profile: Profile | None, ts: Array) -> Curve:
    if profile:
        error, se = profiled_leave_one_out(profile, ray, ts)
    else:
        one = np.ones(1)
        error, se = leave_one_out(
            model.spectrum(ray.at(ts[0]).l2).accurate_for(one), one
        )
    return Curve(ts, error[0], se[0], 0 * ts)


def _evidence_along(model: Model, grid: Grid) -> tuple[Evidence, Array]:
    """Return the evidence, at its best sigma2, and candidates from strong to weak."""
    problem, ray = model.problem, model.prior.ray("tau2", sigma2=1)
    if profile := model.solver.profile(ray):
        profile.spectrum(ray, grid.main[:1])
        products = profile.unreached
        rss = residual_squares(
            products[:-1, :-1], products[-1:, :-1], products[-1, -1:]
        )[0]
        if not products.any() or rss > NEARLY_EXACT * problem.yty[0]:  # else it cancels
            lambdas = np.concatenate([grid.main, grid.tail])
            return partial(_profiled_evidence, model, ray, profile), np.log(lambdas)

    def evidence(log_precision: float) -> Candidate:
        peak = peak_at_given_scales(
            model, model.prior.filled(tau2=np.exp(-log_precision)), with_vectors=False
        )
        sigma2, score = peak.sigma2[0], peak.log_evidence[0]
        whole = score + log_density_of_repeats(peak.spectrum, sigma2)
        return Candidate(sigma2, sigma2 * np.exp(log_precision), score, whole)

    variance = max(problem.yty[0] / problem.n_rows, problem.noise_floor[0])
    return evidence, np.log(grid.main / variance)


def _times_weak_prior(model: Model, evidence: Evidence) -> Evidence:
    ray = model.prior.ray("tau2", sigma2=1)
    if profile := model.solver.profile(ray):
        learned = profile.spectrum(ray, np.array([np.inf]))
    else:
        learned = model.spectrum(np.where(ray.base.l2 > 0, np.inf, ray.direction.l2))
    values, n = learned.eigenvalues, learned.count_observations()

    def posterior(place: float) -> Candidate:
        found = evidence(place)
        prior = weak_prior(values, n, np.array([found.lambda2]))[0]
        return found._replace(score=found.score + prior)

    return posterior if len(values) else evidence


def _profiled_evidence(
    model: Model, ray: Ray, profile: Profile, log_lambda: float
) -> Candidate:
    """Return the small problem's evidence, plus the terms of the other columns."""
    lam = np.exp(log_lambda)
    others = profile.spectrum(ray, lam[None])
    small = profile.small_problem(profile.products(lam), others.count_observations())
    prior_sd = prior_sd_of(small, ray.base.l2[profile.index], small.norms > 0)
    peak = maximise_evidence(
        Spectrum(small, prior_sd), model.likelihood.sigma2, is_fixed=True
    )
    log_det = np.log1p(others.eigenvalues / lam).sum() + others.flat_log_det
    offset = log_evidence_offset(model.problem) - log_det / 2
    sigma2, score = peak.sigma2[0], peak.log_evidence[0] + offset
    repeats = sum(log_density_of_repeats(x, sigma2) for x in (others, peak.spectrum))
    return Candidate(sigma2, lam, score, score + repeats)


def _maximise(
    search: Search, evidence: Evidence, candidates: Array
) -> tuple[Candidate, Bunch]:
    """Scan the candidates, and polish the best by Brent's method."""
    seen = {}

    def cost(candidate: float) -> float:
        seen[candidate] = evidence(candidate)
        return -seen[candidate].score

    costs = []
    with search.track("evidence", len(candidates)) as step_done:
        for candidate in candidates:
            costs.append(cost(candidate))
            if step_done():
                break
    best = int(np.argmin(costs))
    around = (
        candidates[min(best + 1, len(candidates) - 1)],
        candidates[max(best - 1, 0)],
    )
    optimize.minimize_scalar(cost, bounds=around, options={"xatol": 1e-7})
    found = [seen[x] for x in sorted(seen, reverse=True)]
    sigma2, lambda2, score, _ = np.array(found).T
    best = score.argmax()
    return found[best], search.record(0 * lambda2, lambda2, sigma2, score, None, best)
