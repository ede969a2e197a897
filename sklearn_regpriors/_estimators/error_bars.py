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
    NOT_CONVERGED,
    Debiasing,
    GaussianPosterior,
    PseudoData,
    TargetPosterior,
    averaged_over_scale,
    sampled_posteriors,
)
from .._limits import MAX_DRAWN_ENTRIES
from .._linalg import Array, count
from .._model import Fit, Model
from .._priors import ElasticPrior, SpikeAndSlabPrior
from .._sampler import Settings
from .._search import (
    EXACT,
    LARGE_ETA,
    SAMPLED,
    Search,
    gaussian_model,
    maximise_evidence,
    over_variances,
    settle,
    silent,
)
from .._solvers import Spectrum, Stopping

_N_DRAWS, _EFFORT = 1000, 0.1  # intervals need less agreement than probabilities do
# Beside the estimator's defaults, these allow more effects of a middling size, which
# the MAP finds and whose intervals would else fall short.
_TYPICAL_STRENGTH, _TYPICAL_EFFECTS = 4.0, 30.0
_MAX_REACH = 3.0  # of a feature's prior effect on y, over that of the median one


def posteriors(
    model: Model, fits: list[Fit], search: Search, random_state: Any
) -> list[TargetPosterior]:
    """Return the posterior of each of the model's targets."""
    at_modes = [one.posterior(fit) for one, fit in zip(model.each_target(), fits)]
    if _is_as_stated(model.prior, search):
        return list(at_modes)
    if model.prior.is_gaussian:
        found = [_averaged(model, i, *x) for i, x in enumerate(zip(fits, at_modes))]
        return _debiased(model, list(found), _size(model.prior), None)
    sampled, size, sample = _sampled(model, search, random_state)
    sampled = [
        replace(a, log_evidence=b.log_evidence) for a, b in zip(sampled, at_modes)
    ]
    return _debiased(model, sampled, size, sample)


class PseudoDataErrorBars:
    """The posterior that `posteriors` gives the pseudo-data, once they suit it."""

    def __init__(
        self,
        pseudo: PseudoData,
        sigma2: float,
        search: Search,
        stopping: Stopping,
        seed: int,
    ) -> None:
        self._pseudo, self._sigma2, self._search, self._seed = (
            pseudo,
            sigma2,
            search,
            seed,
        )
        self._failures, self._quiet = stopping.failures, search._replace(track=silent)
        self._stopping = stopping._replace(
            failures=set()
        )  # only the last sweep's count

    def of(self, prior: ElasticPrior, fit: Fit) -> TargetPosterior:
        found: TargetPosterior
        if _is_as_stated(prior, self._search):
            found = self._at(prior.filled(**fit.scales))
            found = found if prior.given else replace(found, conflict="")
        elif prior.is_gaussian:
            found = replace(self._averaged(prior, fit.scales["tau2"]), conflict="")
            model = self._model(prior)
            found = _debiased(
                model, [replace(found, log_evidence=np.nan)], _size(prior), None
            )[0]
        else:
            found = self._sampled(prior)
        self._failures.update(self._stopping.failures)
        return found

    def _model(self, prior: ElasticPrior) -> Model:
        return gaussian_model(self._pseudo, prior, self._sigma2, self._stopping)

    def _at(self, prior: ElasticPrior) -> GaussianPosterior:
        def posterior_of() -> GaussianPosterior:
            self._stopping.failures.clear()
            model = self._model(prior)
            return model.posterior(model.fit(self._sigma2)[0])

        found, converged = settle(self._pseudo, posterior_of, EXACT, self._search)
        if not converged:
            self._stopping.failures.add(NOT_CONVERGED)
        return replace(found, log_evidence=self._pseudo.log_evidence)

    def _averaged(self, prior: ElasticPrior, tau2: Any) -> GaussianPosterior:
        at_mode = self._at(prior.filled(tau2=tau2))
        if (
            excess := self._pseudo.typical_size / LARGE_ETA
        ) > 1 and self._pseudo.depends_on_the_prior:
            at_mode = self._at(prior.filled(tau2=(tau2 := tau2 / excess**2)))
        model = self._model(prior)
        if not self._pseudo.depends_on_the_prior:
            fit = model.fit(self._sigma2, tau2=tau2)[0]
            return _averaged(model, 0, fit, at_mode)
        values = model.spectrum(prior.filled(tau2=tau2).penalty(1).l2).eigenvalues
        if not len(values):
            return at_mode
        return over_variances(
            self._pseudo,
            lambda factor: self._at(prior.filled(tau2=tau2 * factor)),
            values,
            model.problem.n_contrasts,
            self._sigma2,
        )

    def _sampled(self, prior: ElasticPrior) -> TargetPosterior:
        last: list[Any] = []

        def posterior_of() -> TargetPosterior:
            self._stopping.failures.clear()
            last[:] = (
                (model := self._model(prior)),
                *_sampled(model, self._quiet, self._seed),
            )
            return last[1][0]

        settle(self._pseudo, posterior_of, SAMPLED, self._search)
        return _debiased(*last)[0]


def _is_as_stated(prior: ElasticPrior, search: Search) -> bool:
    is_bayesian_lasso = search.criterion == "evidence" and not prior.is_gaussian
    return bool(prior.given) or not prior.learned or is_bayesian_lasso


def _size(prior: ElasticPrior) -> Array:
    """Return each relative scale: inf where the prior is flat, and 0 where pinned."""
    l1, l2 = prior.penalty(lambda1=1, lambda2=1)
    return np.where(
        prior.box.free, np.where(l1 + l2 > 0, prior.relative_scale, np.inf), 0
    )


def _sampled(
    model: Model, search: Search, random_state: Any
) -> tuple[list[Any], Array, Callable[..., Any]]:
    """Return the spike and slab's posteriors, its relative scales and its sampler.

    Cross-validation tunes the mode, and says nothing true of the coefficients.
    """
    prior, sample = model.prior, _sampler(model, search, random_state)
    size = _levelled(_size(prior), model.problem.norms)
    found = sample(
        model.original, model.likelihood.sigma2, size, prior.mean, prior.bounds
    )
    return found, size, sample


def _debiased(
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
    predictors = _predictors(model.original, flat, others, sample)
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


def _sampler(model: Model, search: Search, random_state: Any) -> Callable[..., Any]:
    """Return a function that gives spike-and-slab posteriors, with learned scales."""
    p, failures = model.prior.n_features, model.solver.stopping.failures
    n_draws = int(np.clip(MAX_DRAWN_ENTRIES / p, 20, _N_DRAWS))
    seed = check_random_state(random_state).randint(2**31 - 1)
    settings = Settings(n_draws, _EFFORT, seed, search.n_jobs, failures)
    scales = dict.fromkeys(("n_effects", "slab_tau2", "tau2"), np.float64(np.nan))

    def sample(
        problem: LeastSquares, sigma2: Array | None, size: Array, mean: Any, bounds: Any
    ) -> Any:
        typical = _TYPICAL_STRENGTH, _TYPICAL_EFFECTS
        prior = SpikeAndSlabPrior(p, scales, size, mean, bounds, *typical)
        return sampled_posteriors(problem, prior, sigma2, settings, search.track)

    return sample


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


def _averaged(
    model: Model, target: int, fit: Fit, at_mode: GaussianPosterior
) -> GaussianPosterior:
    """Average over the common variance. Groups keep their ratios to it."""
    prior, sigma2 = model.prior, model.likelihood.sigma2
    if prior.groups:
        tau2 = np.where(np.isnan(prior.scales["tau2"]), fit.scales["tau2"], 1)
        prior = replace(prior, relative_scale=prior.relative_scale * np.sqrt(tau2))
    spectrum = model.spectrum(prior.penalty(lambda2=1).l2)
    given = None if sigma2 is None else sigma2[target]
    return averaged_over_scale(at_mode, spectrum, target, prior, given, fit.sigma2)
