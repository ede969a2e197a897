"""Any likelihood as Gaussian pseudo-observations, which the Gaussian methods then take.

Each row's site is an observation of its η with some precision. So the approximate
posterior is that of least squares on *pseudo-data*, whose noise variance is sigma2.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import replace
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .. import _speed as speed
from .._data import Data, Gram, LeastSquares, Moments, least_squares
from .._linalg import Array
from .._priors import ElasticPrior
from .._solvers import Observations
from .base import TargetPosterior
from .gaussian import GaussianPosterior
from .joint import JointPosterior
from .quadrature import Marginals, Sites, contrasts, laplace_sites, propagated, spectral
from .skew import Linear, corrected_draws

_SHARP = 0.2  # a variance of η, within which a loss is all but quadratic
_SURE_ETA = 8.0


class Mixture(NamedTuple):
    """Posteriors at several scales, each about as skewed as the `central` one."""

    central: GaussianPosterior
    shares: Array
    means: Array  # (scales, p)
    stds: Array

    def spread(self, draws: Array, rng: Any) -> Array:
        """Move each draw of the central posterior to one of the scales."""
        which = rng.choice(len(self.shares), len(draws), p=self.shares)
        std = self.central.std
        scores = (draws - self.central.mean) / np.where(std > 0, std, np.inf)
        return self.means[which] + scores * self.stds[which]


class PseudoData(ABC):
    """It starts as the Laplace approximation at a fit, and `update` improves it."""

    problem: LeastSquares
    mean_weight: float  # of the user's rows
    depends_on_the_prior = False  # as it does where the rows' η are still uncertain
    typical_size = 0.0  # of a row's η, about that of the median row
    n_outputs = 1
    mixture: Mixture | None = None  # where the posterior was averaged over its scale
    log_evidence = np.nan  # of the true likelihood, as the last update found it

    @property
    def precision(self) -> float:
        """That of all the pseudo-rows' η, summed."""
        return self.problem.weight

    @abstractmethod
    def update(
        self, posterior: TargetPosterior, damping: float, most_leverage: float
    ) -> None:
        """Move the sites this share of the way to those that suit their posterior."""

    @abstractmethod
    def move(self, share: float) -> None:
        """Go this share of the last update's way instead."""

    def identified(self, prior: ElasticPrior) -> ElasticPrior:
        """Return the prior, less any direction that is flat and that no row reaches."""
        return prior

    def finished(
        self, posterior: TargetPosterior, prior: ElasticPrior, seed: int
    ) -> TargetPosterior | JointPosterior:
        return posterior


def as_data(data: Data, sites: Sites, sigma2: float) -> Data:
    """Return the pseudo-data of sites on one output."""
    precision = sites.precision[:, 0]
    return Data(data.X, sites.shift[:, 0] / precision, sigma2 * precision[:, 0])


def marginals_of(posterior: TargetPosterior, data: Data) -> Marginals:
    mean, variance = posterior.linear_predictor(data)
    return Marginals(mean[:, None, None], variance[:, None, None])


def pseudo_data(
    rows: Observations, coef: Array, intercept: Any, sigma2: float
) -> PseudoData:
    eta = rows.data.linear_predictor(coef.reshape(rows.n_outputs, -1), intercept).T
    # Beside a boundary that separates the classes, few rows would have any curvature.
    if rows.objective.loss.is_of_classes:
        eta = eta / max(np.median(abs(eta)) / _SURE_ETA, 1)
    kind = _OneOutput if rows.n_outputs == 1 else _Classes
    return kind(rows, np.ascontiguousarray(eta), sigma2)


class _InMemory(PseudoData):
    """The intercepts are taken out by centring.

    Given w, the contrasts of η at the centre of X are Gaussian, with the mean
    ``level - slopes w``.
    """

    _level: Array  # (d, 1)
    _slopes: Array  # (d, K p)
    _level_covariance: Array

    def __init__(self, rows: Observations, eta: Array, sigma2: float) -> None:
        self._rows, self._sigma2 = rows, sigma2
        self._loss, self._weights = rows.objective.loss, rows.objective.weights / sigma2
        self.mean_weight, self.n_outputs = rows.weight / rows.n_rows, rows.n_outputs
        self._sites = laplace_sites(self._loss, self._weights, eta)
        self.problem = self._problem()

    def update(
        self, posterior: TargetPosterior, damping: float, most_leverage: float
    ) -> None:
        old, marginals = self._sites, self._marginals(posterior)
        new, log_mass = propagated(
            self._loss, self._weights, old, marginals, most_leverage
        )
        spread = marginals.covariance[:, 0, 0] * old.precision[:, 0, 0]
        self.depends_on_the_prior = spread.sum() > _SHARP * old.precision[:, 0, 0].sum()
        gaps = marginals.mean - np.median(marginals.mean, axis=0)
        size = np.median(gaps[..., 0] ** 2 + marginals.covariance.diagonal(0, 1, 2))
        self.typical_size = np.sqrt(size)
        self.log_evidence = posterior.log_evidence + log_mass + self._log_width()
        self._move = old, new
        self.move(damping)

    def move(self, share: float) -> None:
        self._sites = Sites(*(a + share * (b - a) for a, b in zip(*self._move)))
        self.problem = self._problem()

    def _designs(self) -> Iterator[tuple[slice, Array]]:
        """Yield, some rows at a time, the derivatives (n, d, K p) of η in w."""
        X, basis = self._rows.objective.X, contrasts(self._rows.n_outputs)
        step = 4 * speed.BLOCK_ENTRIES // self._slopes.size + 1
        for start in range(0, X.n_rows, step):
            rows = slice(start, start + step)
            block = X.block(np.arange(X.n_columns - 1), rows).T
            design = basis[:, :, None] * block[:, None, None]
            yield rows, design.reshape(len(block), len(basis), -1) - self._slopes

    def finished(
        self, posterior: TargetPosterior, prior: ElasticPrior, seed: int
    ) -> TargetPosterior | JointPosterior:
        k, p, corrected = self._rows.n_outputs, self._rows.n_features, None
        level_root = spectral(self._level_covariance[None], np.sqrt)[0]
        mixture = None if posterior.plain else self.mixture
        stated = mixture.central if mixture else posterior
        if (
            isinstance(stated, GaussianPosterior)
            and not stated.is_averaged
            and p <= speed.MAX_CORRECTED_COEFS
        ):
            linear = Linear(self._designs, self._level, level_root)
            rng = np.random.default_rng(seed)
            corrected = corrected_draws(
                stated, linear, self._loss, self._weights, self._sites, rng
            )
            if corrected and mixture:
                corrected = mixture.spread(corrected[0], rng), corrected[1]
        if k == 1 and not corrected:
            return posterior
        basis = contrasts(k)
        return JointPosterior(
            joint=posterior,
            level=self._level[:, 0] @ basis,
            slopes=basis.T
            @ (self._slopes + np.kron(basis, self._rows.x_mean[: p // k])),
            level_root=level_root @ basis,
            is_centred=self._is_centred(prior),
            prior_mean=prior.coefficients(np.zeros(prior.n_features)),
            seed=seed,
            corrected=corrected,
        )

    def _is_centred(self, prior: ElasticPrior) -> Array:
        return np.zeros(self._rows.n_features, dtype=bool)

    @abstractmethod
    def _log_width(self) -> float:
        """Return what the pseudo-data's evidence lacks of the integral of the sites."""

    @abstractmethod
    def _problem(self) -> LeastSquares: ...

    @abstractmethod
    def _marginals(self, posterior: TargetPosterior) -> Marginals: ...


class _OneOutput(_InMemory):
    def _problem(self) -> LeastSquares:
        data = as_data(self._rows.data, self._sites, self._sigma2)
        problem = least_squares(data, self._rows.intercept, all_columns=True)
        self._level = problem.y_mean[None]
        self._slopes = (problem.x_mean - self._rows.x_mean)[None]
        self._level_covariance = np.full(
            (1, 1), problem.intercept * self._sigma2 / problem.weight
        )
        return problem

    def _marginals(self, posterior: TargetPosterior) -> Marginals:
        return marginals_of(posterior, self._rows.data)

    def _log_width(self) -> float:
        return np.log(2 * np.pi / self._sites.precision).sum() / 2


class _Classes(_InMemory):
    """A row gives d = K - 1 pseudo-rows, over the coefficients of all the classes."""

    def _problem(self) -> LeastSquares:
        (precision, shift), rows = self._sites, self._rows
        n, d, p = rows.n_rows, rows.n_outputs - 1, rows.n_features
        self._level_covariance = np.linalg.inv(precision.sum(axis=0)) * rows.intercept
        self._level = self._level_covariance @ shift.sum(axis=0)
        pulls = (precision @ contrasts(d + 1)).reshape(n, -1).T
        sums = rows.objective.X.correlate(pulls)[:, :-1].reshape(d, p)
        self._slopes = self._level_covariance @ sums
        roots = spectral(precision, lambda v: np.sqrt(np.maximum(v, 1e-16 * v.max())))
        y = np.linalg.solve(roots, shift) - roots @ self._level
        parts = (
            Data((roots[i] @ design).reshape(-1, p), y[i].reshape(-1, 1))
            for i, design in self._designs()
        )
        if n * d >= p:
            return Gram.of(reduce(Moments.merge, map(Moments.of, parts)), p, False)
        X = np.concatenate([part.X for part in parts])
        return least_squares(Data(X, y.reshape(-1, 1)), False, all_columns=True)

    def _marginals(self, posterior: TargetPosterior) -> Marginals:
        means, covariances = [], []
        for _, design in self._designs():
            means.append(design @ posterior.mean[:, None])
            factors = posterior.covariance.factors(design.reshape(-1, design.shape[2]))
            factors = factors.reshape(*design.shape[:2], -1)
            covariances.append(factors @ factors.mT)
        return Marginals(
            np.concatenate(means) + self._level,
            np.concatenate(covariances) + self._level_covariance,
        )

    def _log_width(self) -> float:
        levels = (
            np.linalg.slogdet(2 * np.pi * self._level_covariance)[1]
            if self._rows.intercept
            else 0
        )
        return (levels + self.problem.n_rows * np.log(2 * np.pi)) / 2

    @property
    def precision(self) -> float:
        return self._sites.precision.trace(axis1=1, axis2=2).sum()

    def _is_shared(self, is_so: Array) -> Array:
        return is_so.reshape(self._rows.n_outputs, -1).all(axis=0)

    def identified(self, prior: ElasticPrior) -> ElasticPrior:
        """Pin the first class's coefficient of each flat feature."""
        is_flat = (sum(prior.penalty(1, 1, 1)) == 0) & prior.box.free
        is_flat &= np.isinf(prior.bounds_array()).all(axis=0)
        if not (is_flat := self._is_shared(is_flat)).any():
            return prior
        size = np.full(prior.n_features, prior.relative_scale)
        size[np.flatnonzero(is_flat)] = 0
        return replace(prior, relative_scale=size)

    def _is_centred(self, prior: ElasticPrior) -> Array:
        k, p = self._rows.n_outputs, self._rows.n_features
        l1, l2 = prior.penalty(1, 1, 1)
        is_alike = l2 == np.tile(l2[: p // k], k)
        if prior.basis is not None:
            is_bounded = np.isfinite(prior.bounds_array()).any(axis=0)
            is_tied = abs(prior.basis) @ prior.basis[is_bounded].any(axis=0) > 0
            return self._is_shared(is_alike & ~is_tied & prior.basis.any(axis=1))
        return self._is_shared(
            is_alike & (l1 == 0) & prior.box.free & ~prior.box.has_bound
        )
