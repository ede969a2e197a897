"""The pseudo-data of Dask rows, as moments that each pass computes anew."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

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
from .._likelihoods import Family
from .._linalg import Array
from .._solvers import Loss

_SITE_UPDATES = 3
_ABSENT_LEVEL = 5.0  # in size, for a partition with one class or no counts


class Sums(NamedTuple):
    """What a pass adds up, besides the moments."""

    loss: float
    pearson: float
    weight: float
    n_fractions: Array


class Passes(PseudoData):
    def __init__(
        self,
        partitions: Partitions,
        family: Family,
        target: int,
        intercept: bool,
        offset: int | None,
    ) -> None:
        self._partitions, self._intercept = partitions._replace(n_targets=1), intercept
        self.family, self._target = family.select(slice(target, target + 1)), target
        self.sums = self._read(partial(_first_sites, offset, intercept), 1.0, 1)
        self.mean_weight = self.sums.weight / self.problem.n_rows

    def _read(self, sites_of: Callable[..., Any], sigma2: float, n_folds: int) -> Sums:
        change = partial(_pseudo_rows, self.family, self._target, sites_of, sigma2)
        stream, sums = self._partitions.reduce(n_folds, change)
        require_rows(stream.n_rows)
        parts, p = stream.folds(), stream.n_features
        self._moments = reduce(Moments.merge, parts)
        self.problem, self.folds = split_moments(parts, p, self._intercept)
        return Sums(sums[0], sums[1], sums[2], sums[3:])

    def linearise(self, coef: Array, intercept: float, n_folds: int) -> None:
        """Make a pass, for the quadratic approximation at this fit."""
        self.sums = self._read(partial(_laplace_sites, coef, intercept), 1.0, n_folds)

    def at(self, sigma2: float) -> Passes:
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
        self._move = old, self._moments
        self.move(damping)

    def move(self, share: float) -> None:
        old, new = self._move
        if share < 1:
            new = (
                old.times(1 - share).merge(new.times(share))._replace(n_rows=old.n_rows)
            )
        self._moments = new
        self.problem = Gram.of(new, self.problem.n_features, self._intercept)


def _pseudo_rows(
    family: Family, target: int, sites_of: Callable[..., Any], sigma2: float, data: Data
) -> tuple[Data, Array]:
    """Return a partition's pseudo-data, and its `Sums`."""
    y = data.y[:, target]
    loss = family.loss(y)
    weights = np.ones(len(y)) if data.weights is None else data.weights
    eta, sites = sites_of(data, loss, weights / sigma2)
    terms = loss.terms(eta)
    pearson = family.pearson(terms, eta) @ weights
    sums = terms.loss @ weights, pearson, weights.sum()
    fractions = family.count_fractions(y, weights)
    return as_data(data, sites, sigma2), np.append(sums, fractions)


def _first_sites(
    offset: int | None, intercept: bool, data: Data, loss: Loss, weights: Array
) -> tuple[Array, Sites]:
    """Start from the partition's own null fit, with precisions that are the weights.

    The moments then tell the features' standard deviations.
    """
    eta = offset_of(data.X, offset)[None]
    start = loss.start(weights, eta)
    if intercept:
        eta = eta + np.where(
            start.is_absent, np.sign(start.levels) * _ABSENT_LEVEL, start.levels
        )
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
