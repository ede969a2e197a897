"""The spike-and-slab estimator, and its plan."""

from dataclasses import dataclass, field
from numbers import Real
from typing import Any

import numpy as np
from sklearn.utils import check_random_state

from .._data import Fold, Folds, LeastSquares
from .._inference import Posterior, sampled_posteriors
from .._inputs.per_feature import Layout, is_integer, require
from .._limits import MAX_EXPECTED_EFFECTS, check_sampler_size
from .._linalg import Array
from .._priors import SpikeAndSlabPrior
from .._sampler import Settings
from .._search import Tracker
from .attributes import posterior_attributes
from .docstrings import with_shared_docs
from .plan import Plan, warn_of_failures
from .regressor import Regressor


@with_shared_docs
@dataclass(eq=False, repr=False)
class SpikeAndSlabRegressor(Regressor):
    """Linear regression with a few large effects on top of many small ones.

    Each coefficient is ``prior_mean + small + γ large``. The small effect has the
    variance `tau2`, the large one has `slab_tau2`, and γ is 1 for about `n_effects` of
    the features. The fit is the posterior mean, and tells how probable each large
    effect is.

    Parameters
    ----------
    n_effects : "auto" or float, default="auto"
        The number of large effects that you expect, at most 500.
    {sigma2}
    {shared}
    random_state : int, RandomState or None, default=0
        Seeds the sampler. Another seed changes the results only slightly.
    n_jobs : int or None, default=None
        The number of threads that run the sampler's four chains. None follows
        joblib's setting, or on large problems takes as many as BLAS has.
    slab_tau2 : "auto" or float, default="auto"
        The variance of a large effect.
    tau2 : "auto" or float, default="auto"
        The variance of a small effect. 0 gives the classical spike and slab. As a
        per-feature value, either variance may mark flat features with `inf`.
    n_draws : int, default=1000
        The number of posterior draws that are kept. The sampler runs for as long as it
        needs; four times the draws halves its error.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The posterior mean, in the data's units.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept, or 0.
    inclusion_probability_ : ndarray shaped like `coef_`
        The probability that each feature has a large effect. It is 1 for a flat
        feature, and 0 for a pinned one.
    n_effects_ : float or ndarray of shape (n_targets,)
        The posterior mean of the number of large effects, flat features apart.
    slab_tau2_, tau2_, sigma2_ : float or ndarray of shape (n_targets,)
        The variances: as given, or else their posterior medians.
    posterior_ : Posterior
        Intervals, draws, and the `inclusion` probability of a set of features.
    n_iter_ : int
        The sampler's iterations, over all chains.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Only where X had string column names.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_regpriors import SpikeAndSlabRegressor
    >>> rng = np.random.default_rng(0)
    >>> X = rng.normal(size=(50, 200))
    >>> y = 2 * X[:, 3] - X[:, 70] + 0.5 * rng.normal(size=50)
    >>> model = SpikeAndSlabRegressor().fit(X, y)
    >>> np.flatnonzero(model.inclusion_probability_ > 0.9).tolist()
    [3, 70]
    """

    _scale_names = ("slab_tau2", "tau2")
    _summary_facts = ("n_effects", "slab_tau2", "tau2", "sigma2")

    n_effects: Any = "auto"
    slab_tau2: Any = field(default="auto", kw_only=True)
    tau2: Any = field(default="auto", kw_only=True)
    n_draws: int = field(default=1000, kw_only=True)

    def _plan(
        self, layout: Layout, can_factorise: bool, grouped: bool, track: Tracker
    ) -> SamplingPlan:
        self._check_settings()
        valid = is_integer(self.n_draws) and 20 <= self.n_draws <= 1_000_000
        require(valid, "n_draws", "an integer from 20 to a million", self.n_draws)
        if grouped:
            raise ValueError(
                "SpikeAndSlabRegressor treats the rows as independent, so it "
                "cannot use groups."
            )
        scales = {"n_effects": self._n_effects(layout.features.size)}
        is_flat = np.False_
        for name in self._scale_names:
            scales[name], flat = _common_variance(
                name, layout.scale(name, getattr(self, name))
            )
            is_flat = is_flat | flat
        size, mean, bounds = self._prior_shape(layout, np.False_)
        size = np.where(is_flat & (size > 0), np.inf, size)[()]
        prior = SpikeAndSlabPrior(layout.features.size, scales, size, mean, bounds)
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        settings = Settings(
            int(self.n_draws), self.n_draws / 1000, seed, self.n_jobs, set()
        )
        sigma2 = layout.noise_variance(self.sigma2)
        return SamplingPlan(
            layout, self.fit_intercept, self.standardize, prior, sigma2, settings, track
        )

    def _n_effects(self, n_features: int) -> np.float64:
        if isinstance(value := self.n_effects, str) and value == "auto":
            return np.float64(np.nan)
        most = min(n_features, MAX_EXPECTED_EFFECTS)
        valid = isinstance(value, Real) and 0 <= float(value) <= most
        allowed = f'"auto" or a number from 0 to {most}, for {n_features} feature(s)'
        require(valid, "n_effects", allowed, value)
        return np.float64(value)


def _common_variance(name: str, scale: Any) -> tuple[np.float64, Any]:
    """Return the one value of the features that are not flat, and which are flat."""
    values = np.unique(scale[scale != np.inf])
    if len(values) > 1 or scale.ndim > 1:
        raise ValueError(
            f"{name} must be one value for all features and targets, or inf for a flat "
            "feature. Give their ratios as relative_scale, where 0 pins a feature."
        )
    return values[0] if len(values) else np.float64(0), scale == np.inf


@dataclass(eq=False)
class SamplingPlan(Plan):
    prior: SpikeAndSlabPrior
    sigma2: Array | None
    settings: Settings
    track: Tracker

    def check_size(self, n_rows: int) -> None:
        check_sampler_size(n_rows, self.prior.n_features, self.settings.n_draws)

    def fit(
        self, problem: LeastSquares, folds: Folds[Fold] | None, last_coef: Array | None
    ) -> dict[str, Any]:
        prior = (
            self.prior.standardized(problem.x_std) if self.standardize else self.prior
        )
        targets = sampled_posteriors(
            problem, prior, self.sigma2, self.settings, self.track
        )
        posterior = Posterior(targets, self.layout.single, self.layout.features.labels)
        is_candidate = np.full(prior.n_features, prior.relative_scale < np.inf)
        inclusion = posterior._stack(lambda t: t.inclusion)
        variances = posterior._stack(lambda t: np.median(t.draws.variances, axis=0)).T
        given = self.sigma2, prior.scales["tau2"], prior.scales["slab_tau2"]
        for i, value in enumerate(given):  # exactly, and not through their logarithms
            if value is not None and not np.isnan(value).any():
                variances[i] = np.squeeze(value)
        warn_of_failures(self.settings.failures)
        n_effects = inclusion @ is_candidate
        share = n_effects / max(is_candidate.sum(), 1)
        typical = np.sqrt(variances[1] + share * variances[2])[..., None]
        size = np.where(is_candidate, prior.relative_scale, 0)
        prior_sd: Any = np.where(is_candidate, size * typical, np.inf)
        mean_weight = problem.weight / problem.n_rows
        return posterior_attributes(posterior, prior_sd, problem.x_std, mean_weight) | {
            "coef_": posterior.mean.copy(),
            "intercept_": posterior.intercept_mean.copy(),
            "inclusion_probability_": inclusion.copy(),
            "n_effects_": n_effects,
            **dict(zip(("sigma2_", "tau2_", "slab_tau2_"), variances)),
            "n_iter_": max(t.draws.n_iter for t in targets),
        }
