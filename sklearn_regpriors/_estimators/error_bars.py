"""Choose the posterior of a MAP fit: that of its stated prior, or a more cautious one.

Where the user gives a scale, the posterior is that of the stated prior. Where all are
learned, the user has stated no belief, and the error bars must hold without one.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .. import _speed as speed
from .._data import LeastSquares
from .._inference import (
    Debiasing,
    GaussianPosterior,
    TargetPosterior,
    averaged_over_scale,
    sampled_posteriors,
    truncated,
)
from .._limits import MAX_DRAWN_ENTRIES
from .._linalg import Array, count
from .._model import Fit, Model
from .._priors import CovariancePrior, ElasticPrior, SpikeAndSlabPrior
from .._sampler import Settings
from .._search import (
    Search,
    maximise_evidence,
)
from .._solvers import Spectrum

_N_DRAWS, _EFFORT = 1000, 0.1  # intervals need less agreement than probabilities do
# Beside the estimator's defaults, these allow more effects of a middling size, which
# the MAP finds and whose intervals would else fall short.
_TYPICAL_STRENGTH, _TYPICAL_EFFECTS = 4.0, 30.0
_MAX_REACH = 3.0  # of a feature's prior effect on y, over that of the median one


def posteriors(
    model: Model, fits: list[Fit], search: Search, random_state: Any
) -> list[TargetPosterior]:
    """Return the posterior of each of the model's targets."""
    if isinstance(prior := model.prior, CovariancePrior) and prior.limits:
        stopping = model.solver.stopping
        free = Model.of(
            model.original, model.likelihood, prior.without_limits(), stopping
        )
        refits = [
            one.fit(fit.sigma2, **{name: fit.scales[name] for name in prior.learned})[0]
            for one, fit in zip(free.each_target(), fits)
        ]
        return [
            within_limits(posterior, prior.filled(**fit.scales), stopping.failures)
            for posterior, fit in zip(
                posteriors(free, refits, search, random_state), fits
            )
        ]
    targets = list(zip(model.each_target(), fits))
    if is_as_stated(model.prior, search):
        return [one.posterior(fit) for one, fit in targets]
    if model.prior.is_gaussian:
        found: list[TargetPosterior] = [
            averaged(model, i, fit, one.posterior(fit, _known_evidence(model, fit)))
            for i, (one, fit) in enumerate(targets)
        ]
        return debiased(model, found, sizes_of(model.prior), None)
    sampler = SpikeAndSlab(model, search, random_state)
    return sampler.debiased(
        [
            replace(sampled, log_evidence=one.log_evidence(fit))
            for sampled, (one, fit) in zip(sampler.posteriors(), targets)
        ]
    )


def within_limits(posterior: Any, prior: ElasticPrior, failures: set[str]) -> Any:
    """Give a posterior the bounds that `without_limits` left out of its prior."""
    if isinstance(prior, CovariancePrior) and prior.limits:
        return truncated(posterior, prior, failures)
    return posterior


def _known_evidence(model: Model, fit: Fit) -> float | None:
    """Return the search's, unless flat features must be checked for collinearity."""
    has_flat = np.isinf(sizes_of(model.prior)).any()
    return None if has_flat or np.isnan(fit.log_evidence) else fit.log_evidence


def is_as_stated(prior: ElasticPrior, search: Search) -> bool:
    is_bayesian_lasso = search.criterion == "evidence" and not prior.is_gaussian
    return bool(prior.given) or not prior.learned or is_bayesian_lasso


def sizes_of(prior: ElasticPrior) -> Array:
    """Return each relative scale: inf where the prior is flat, and 0 where pinned."""
    l1, l2 = prior.penalty(lambda1=1, lambda2=1)
    return np.where(
        prior.box.free, np.where(l1 + l2 > 0, prior.relative_scale, np.inf), 0
    )


class SpikeAndSlab:
    """Its posteriors, with all scales learned, for a model whose MAP has an L1 prior.

    Cross-validation tunes the mode, and says nothing true of the coefficients.
    """

    def __init__(
        self,
        model: Model,
        search: Search,
        random_state: Any,
        weak_prior_power: float = 1.0,
    ) -> None:
        self._model, self._track = model, search.track
        self._weak_prior_power = weak_prior_power
        self._size = _levelled(sizes_of(model.prior), model.problem.norms)
        n_draws = int(np.clip(MAX_DRAWN_ENTRIES / len(self._size), 20, _N_DRAWS))
        seed = check_random_state(random_state).randint(2**31 - 1)
        failures = model.solver.stopping.failures
        self._settings = Settings(n_draws, _EFFORT, seed, search.n_jobs, failures)

    def posteriors(self) -> list[Any]:
        model, prior = self._model, self._model.prior
        return self._sample(
            model.original,
            model.likelihood.sigma2,
            self._size,
            prior.mean,
            prior.bounds,
        )

    def debiased(self, found: list[TargetPosterior]) -> list[TargetPosterior]:
        return debiased(self._model, found, self._size, self._sample)

    def _sample(
        self,
        problem: LeastSquares,
        sigma2: Array | None,
        size: Array,
        mean: Any,
        bounds: Any,
    ) -> list[Any]:
        scales = dict.fromkeys(("n_effects", "slab_tau2", "tau2"), np.float64(np.nan))
        typical = _TYPICAL_STRENGTH, _TYPICAL_EFFECTS, self._weak_prior_power
        prior = SpikeAndSlabPrior(len(size), scales, size, mean, bounds, *typical)
        return sampled_posteriors(problem, prior, sigma2, self._settings, self._track)


def debiased(
    model: Model,
    found: list[TargetPosterior],
    size: Array,
    sample: Callable[..., Any] | None,
) -> list[TargetPosterior]:
    # A move of a bounded coefficient could cross its bound, so those take no part.
    size = np.where(model.prior.box.has_bound, 0, size)
    flat, others = np.flatnonzero(size == np.inf), np.where(size < np.inf, size, 0)
    if not (len(flat) and count(others * model.problem.norms)):
        return found
    if (basis := model.prior.basis) is None:
        predictors = _predictors(model.original, flat, others, sample)
    else:  # a flat feature is its own coordinate, times a factor
        predictors = _predictors(model.problem, flat, others, sample) @ basis.T
        predictors /= basis[flat, flat, None]
    for i, (one, posterior) in enumerate(zip(model.each_target(), found)):
        if debiasing := Debiasing.of(one.original, flat, predictors):
            sigma2 = posterior.noise_variance * one.problem.weight / one.problem.n_rows
            found[i] = posterior.debiased(debiasing, sigma2)
    return found


def _levelled(size: Array, norms: Array) -> Array:
    """Return relative scales under which no column's units can hide its effect."""
    if not count(acts := (size > 0) & (size < np.inf) & (norms > 0)):
        return size
    levelled, reach = size.copy(), size[acts] * norms[acts]
    typical = np.median(reach)
    levelled[acts] = (
        np.clip(reach, typical / _MAX_REACH, typical * _MAX_REACH) / norms[acts]
    )
    return levelled


def _predictors(
    problem: LeastSquares, flat: Array, size: Array, sample: Callable[..., Any] | None
) -> Array:
    """Regress each flat feature on the shrunken ones, under a prior like y's."""
    problem = problem.with_targets(flat).select(slice(len(flat)))
    if sample and len(flat) <= speed.MAX_SAMPLED_FLAT:
        return np.array(
            [t.mean for t in sample(problem, None, size, np.float64(0), None)]
        )
    spectrum = Spectrum(problem, size * (problem.norms > 0))
    peak = maximise_evidence(spectrum, None, has_prior=True)
    return peak.spectrum.coefs(peak.lam)


def averaged(
    model: Model,
    target: int,
    fit: Fit,
    at_mode: GaussianPosterior,
    most_lambda: float = np.inf,
) -> GaussianPosterior:
    """Average over the common variance. Groups keep their ratios to it."""
    prior, sigma2 = model.prior, model.likelihood.sigma2
    l2_at_mode = prior.filled(**fit.scales).penalty(fit.sigma2).l2
    if prior.groups:
        tau2 = np.where(np.isnan(prior.scales["tau2"]), fit.scales["tau2"], 1)
        prior = replace(prior, relative_scale=prior.relative_scale * np.sqrt(tau2))
    l2 = prior.penalty(lambda2=1).l2
    # The mode may lie among eigenvalues that only an SVD resolves.
    spectrum = model.spectrum(l2).accurate_for(l2_at_mode.max() / l2.max(keepdims=True))
    given = None if sigma2 is None else sigma2[target]
    return averaged_over_scale(
        at_mode, spectrum, target, prior, given, fit.sigma2, most_lambda
    )
