"""Newton's method on Dask data: each step is a pass that gives moments.

The moments are those of the pseudo-data at the last fit, on which the Gaussian searches
learn the scales anew until the fit is near (performance iteration; Gu 1992).
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from .._accuracy import LOSS_ROUNDING
from .._data import Data, Gram, Moments, split_moments
from .._inference import (
    PseudoData,
    Sites,
    TargetPosterior,
    as_data,
    laplace_sites,
    marginals_of,
    propagated,
)
from .._inputs.arrays import require_rows
from .._inputs.dask_input import Partitions
from .._inputs.offset import offset_of
from .._likelihoods import Family, Gaussian
from .._linalg import Array, count
from .._model import Fit, Model
from .._priors import ElasticPrior
from .._search import Search, learn, silent
from .._solvers import SEPARATED, Loss, Stopping

_MAX_PASSES, _MAX_LEARNING_PASSES, _MAX_FIRST_HALVINGS = 60, 12, 3
_NEAR = 1e-3  # the mean squared change of η, below which the scales are kept
_SLOW_PASSES = 6  # of tiny steps at a linear rate, as only separation explains
_SITE_UPDATES = 3


class Sums(NamedTuple):
    """What a pass adds up, besides the moments."""

    loss: float
    pearson: float
    weight: float
    n_fractions: float  # of the values of y that are not whole numbers


class Passes(PseudoData):
    """One target's fit, and then the pseudo-data of its posterior."""

    def __init__(
        self,
        partitions: Partitions,
        family: Family,
        target: int,
        intercept: bool,
        offset: int | None,
    ) -> None:
        self._partitions, self._intercept = partitions._replace(n_targets=1), intercept
        self._family, self._target = family.select(slice(target, target + 1)), target
        self._sums = self._read(partial(_first_sites, offset, intercept), 1.0, 1)
        self.mean_weight = self._sums.weight / self.problem.n_rows
        self.is_whole = not self._sums.n_fractions

    def _read(self, sites_of: Callable[..., Any], sigma2: float, n_folds: int) -> Sums:
        change = partial(_pseudo_rows, self._family, self._target, sites_of, sigma2)
        stream, sums = self._partitions.reduce(n_folds, change)
        require_rows(stream.n_rows)
        parts, p = stream.folds(), stream.n_features
        self._moments = reduce(Moments.merge, parts)
        self.problem, self._folds = split_moments(parts, p, self._intercept)
        return Sums(*sums)

    def fit(
        self, prior: ElasticPrior, search: Search, stopping: Stopping, n_folds: int
    ) -> Fit:
        learns, n_slow, last = bool(prior.learned), 0, 0.0
        fit = self._step(prior, search._replace(criterion=None), stopping, None)
        null = prior.coefficients(zero := 0 * fit.coordinates)
        level = self.problem.y_mean[0] - self.problem.x_mean @ null
        base, base_loss = (
            fit._replace(coef=null, intercept=level, coordinates=zero),
            self._sums.loss,
        )
        with search.track("passes", min(_MAX_PASSES, stopping.max_iter)) as step_done:
            for n_passes in range(1, min(_MAX_PASSES, stopping.max_iter) + 1):
                sites_of = partial(_laplace_sites, fit.coef, fit.intercept)
                self._sums = self._read(sites_of, 1.0, n_folds if learns else 1)
                penalty = prior.filled(**fit.scales).penalty(fit.sigma2)
                value = self._sums.loss + penalty.of(fit.coordinates)
                allowed = (base_loss + penalty.of(base.coordinates)) * (
                    1 + LOSS_ROUNDING
                )
                # The first base is only a bound, as each partition had its own level.
                if value > allowed and (
                    base.coordinates is not zero or n_passes <= _MAX_FIRST_HALVINGS
                ):
                    fit, last = _halfway(base, fit), 0.0
                    continue
                base, base_loss = fit, self._sums.loss
                fit = self._step(
                    prior,
                    search if learns else search._replace(criterion=None),
                    stopping,
                    base,
                )
                decrement = self._squared_change(base, fit)
                learns &= (
                    decrement > _NEAR * self.problem.weight
                    and n_passes < _MAX_LEARNING_PASSES
                )
                rate, last = min(10 * decrement / last, 1) if last else 1, decrement
                unit = value
                is_tiny = decrement < 1e-3 * unit or value < 1e-3 * self.mean_weight
                n_slow = (n_slow + 1) * (rate == 1 and is_tiny)
                if n_slow > _SLOW_PASSES and count(
                    prior.box.free & (sum(penalty) == 0)
                ):
                    raise ValueError(SEPARATED)
                if (
                    step_done()
                    or decrement * rate
                    <= stopping.tol**2 * unit + 1e-24 * self.problem.weight
                ):
                    break
            else:
                stopping.report_limit()
        return fit._replace(n_iter=n_passes + 1)

    def _step(
        self, prior: ElasticPrior, search: Search, stopping: Stopping, last: Fit | None
    ) -> Fit:
        """Fit the pseudo-data. With no criterion, keep the last learned penalties."""
        problem, given = self.problem, self._family.sigma2
        unused = max(problem.n_contrasts - (last.df if last else 0), 1)
        sigma2 = (
            max(self._sums.pearson / unused, 1e-30 * self.mean_weight)
            if given is None
            else given[0]
        )
        folds = self._folds if search.criterion == "cv" else None
        model = Model.of(problem, Gaussian(np.array([sigma2])), prior, stopping, folds)
        if search.criterion:
            return learn(model, search._replace(track=silent))[0]
        if last is None:  # a mild penalty, for a start
            size = 1 / (problem.x_std.max() or 1)
            return model.fit(sigma2, b=sigma2 * size, tau2=sigma2 * size**2)[0]
        scales = {
            name: last.scales[name] * sigma2 / last.sigma2 for name in prior.learned
        }
        return model.fit(sigma2, **scales)[0]._replace(search=last.search)

    def _squared_change(self, first: Fit, second: Fit) -> float:
        """Return that of η, summed over the pseudo-data."""
        problem, step = self.problem, second.coef - first.coef
        level = second.intercept - first.intercept + problem.x_mean @ step
        return step @ problem.gram @ step + problem.weight * level**2

    def at(self, sigma2: float) -> "Passes":
        """Return these pseudo-data, for posteriors under this dispersion."""
        self._sigma2 = sigma2
        return self

    def update(
        self, posterior: TargetPosterior, damping: float, most_leverage: float
    ) -> None:
        """Keep no sites: find them from the posterior's marginals, in one pass."""
        sites_of = partial(_propagated_sites, posterior, most_leverage)
        old = self._moments
        self._read(sites_of, self._sigma2, 1)
        if damping < 1:
            self._moments = (
                old.times(1 - damping)
                .merge(self._moments.times(damping))
                ._replace(n_rows=old.n_rows)
            )
            self.problem = Gram.of(self._moments, len(posterior.mean), self._intercept)


def _halfway(base: Fit, fit: Fit) -> Fit:
    names = "coef", "intercept", "coordinates"
    return fit._replace(**{k: (getattr(base, k) + getattr(fit, k)) / 2 for k in names})


def _pseudo_rows(
    family: Family, target: int, sites_of: Callable[..., Any], sigma2: float, data: Data
) -> tuple[Data, Array]:
    """Return a partition's pseudo-data, and its `Sums`."""
    y = data.y[:, target]
    loss, weights = (
        family.loss(y),
        np.ones(len(y)) if data.weights is None else data.weights,
    )
    eta, sites = sites_of(data, loss, weights / sigma2)
    terms = loss.terms(eta)
    pearson = family.pearson(terms, eta) @ weights
    sums = terms.loss @ weights, pearson, weights.sum(), count(y % 1)
    return as_data(data, sites, sigma2), np.array(sums)


def _first_sites(
    offset: int | None, intercept: bool, data: Data, loss: Loss, weights: Array
) -> tuple[Array, Sites]:
    """Start from the partition's own null fit, with precisions that are the weights.

    The moments then tell the features' standard deviations.
    """
    eta = offset_of(data.X, offset)[None]
    start = loss.start(weights, eta)
    if intercept:
        eta = eta + np.where(start.is_absent, start.levels / 7, start.levels)
    _, residual, curvature = loss.terms(eta)
    response = eta + residual / np.average(curvature[0] + 1e-300, weights=weights)
    return eta, Sites(weights[:, None, None], (response * weights).T[..., None])


def _laplace_sites(
    coef: Array, intercept: float, data: Data, loss: Loss, weights: Array
) -> tuple[Array, Sites]:
    eta = data.linear_predictor(coef, intercept)[None]
    return eta, laplace_sites(loss, weights, eta)


def _propagated_sites(
    posterior: TargetPosterior,
    most_leverage: float,
    data: Data,
    loss: Loss,
    weights: Array,
) -> tuple[Array, Sites]:
    marginals = marginals_of(posterior, data)
    sites = laplace_sites(loss, weights, eta := marginals.mean[:, 0].T)
    for _ in range(_SITE_UPDATES):
        sites = propagated(loss, weights, sites, marginals, most_leverage)[0]
    return eta, sites
