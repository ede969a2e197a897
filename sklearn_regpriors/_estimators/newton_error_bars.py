"""The error bars of Gaussian noise, given to pseudo-data once those suit them."""

from dataclasses import replace

import numpy as np

from .._inference import (
    NOT_CONVERGED,
    GaussianPosterior,
    PseudoData,
    SampledPosterior,
    TargetPosterior,
)
from .._model import Fit, Model
from .._priors import ElasticPrior
from .._search import (
    EXACT,
    LARGE_ETA,
    ROUGH,
    SAMPLED,
    Search,
    Sweeps,
    gaussian_model,
    over_variances,
    settle,
    silent,
)
from .._solvers import Stopping
from .error_bars import (
    SpikeAndSlab,
    averaged,
    debiased,
    is_as_stated,
    sizes_of,
    within_limits,
)

# Classes say little against effects that are all tiny. At 1, 90% intervals covered 76%
# of 300 effects in 100 rows; at 2, a few large effects came out too large.
_WEAK_PRIOR_POWER = 1.5
_TALL, _MOST_NARROWING = (
    5,
    3.0,
)  # rows for each feature; a factor on the chosen variance


class PseudoDataErrorBars:
    def __init__(
        self,
        pseudo: PseudoData,
        fit: Fit,
        search: Search,
        stopping: Stopping,
        is_of_classes: bool,
    ) -> None:
        self._is_of_classes = is_of_classes
        self._pseudo, self._fit, self._search = pseudo, fit, search
        # The draws of several classes also serve the predictions, which it would spoil.
        self._debiases = pseudo.n_outputs == 1
        # Only the last sweep's failures count, so the sweeps have a log of their own.
        self._failures = stopping.failures
        self._stopping = stopping._replace(failures=set())

    def of(self, prior: ElasticPrior, seed: int) -> TargetPosterior:
        found: TargetPosterior
        if is_as_stated(prior, self._search):
            found = self._at(prior.filled(**self._fit.scales), EXACT)
            found = found if prior.given else replace(found, conflict="")
        elif prior.is_gaussian:
            free = prior.without_limits()
            found = replace(self._averaged(free), conflict="", log_evidence=np.nan)
            model = self._model(free)
            if self._debiases:
                found = debiased(model, [found], sizes_of(model.prior), None)[0]
            if prior.box.constraints:
                self._pseudo.mixture = None  # its draws would leave the bounds
            found = within_limits(found, prior, self._stopping.failures)
        else:
            found = self._sampled(prior, seed)
        self._failures.update(self._stopping.failures)
        return found

    def _model(self, prior: ElasticPrior) -> Model:
        return gaussian_model(self._pseudo, prior, self._fit.sigma2, self._stopping)

    def _at(self, prior: ElasticPrior, sweeps: Sweeps) -> GaussianPosterior:
        def posterior_of() -> GaussianPosterior:
            self._stopping.failures.clear()
            model = self._model(prior.without_limits())
            found = model.posterior(model.fit(self._fit.sigma2)[0])
            return within_limits(found, prior, self._stopping.failures)

        found, converged = settle(self._pseudo, posterior_of, sweeps, self._search)
        if not converged:
            self._stopping.failures.add(NOT_CONVERGED)
        return replace(found, log_evidence=self._pseudo.log_evidence)

    def _averaged(self, prior: ElasticPrior) -> GaussianPosterior:
        pseudo, sigma2, tau2 = self._pseudo, self._fit.sigma2, self._fit.scales["tau2"]

        def at(factor: float, sweeps: Sweeps = ROUGH) -> GaussianPosterior:
            return self._at(prior.filled(tau2=tau2 * factor), sweeps)

        at_mode = at(1)
        # Features in unlike units can mislead the evidence, but not held-out error.
        is_tall = pseudo.problem.n_rows > _TALL * prior.n_features
        narrowing = _MOST_NARROWING if is_tall and not prior.groups else np.inf
        if not pseudo.depends_on_the_prior:
            model = self._model(prior)
            fit = model.fit(sigma2, tau2=tau2)[0]
            lam = sigma2 / np.max(tau2, where=np.isnan(prior.scales["tau2"]), initial=0)
            return averaged(model, 0, fit, at_mode, narrowing * lam)
        if pseudo.typical_size > LARGE_ETA:  # as a MAP of separable classes may be
            tau2 = tau2 * (LARGE_ETA / pseudo.typical_size) ** 2
            at_mode = at(1)
        model = self._model(prior)
        values = model.spectrum(prior.filled(tau2=tau2).penalty(1).l2).eigenvalues
        if not len(values):
            return at_mode
        n = model.problem.n_contrasts
        return over_variances(pseudo, at, values, n, sigma2, narrowing * sigma2)

    def _sampled(self, prior: ElasticPrior, seed: int) -> TargetPosterior:
        pseudo, quiet = self._pseudo, self._search._replace(track=silent)
        power = _WEAK_PRIOR_POWER if self._is_of_classes else 1
        samplers: list[SpikeAndSlab] = []  # the last one

        def posterior_of() -> SampledPosterior:
            self._stopping.failures.clear()
            samplers[:] = [SpikeAndSlab(self._model(prior), quiet, seed, power)]
            return samplers[0].posteriors()[0]

        found = settle(pseudo, posterior_of, SAMPLED, self._search)[0]
        if self._is_of_classes:
            found = found.of_classes(pseudo.problem.n_rows, pseudo.precision)
        return samplers[0].debiased([found])[0] if self._debiases else found
