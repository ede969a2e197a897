"""One target's posterior at fixed scales: a Gaussian, Student's t, or EP's stand-in."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from .._data import LeastSquares
from .._linalg import Array, count
from .._priors import ElasticPrior
from .._solvers import Box, Covariance, Penalty, Solver
from .base import TargetPosterior
from .debiasing import Debiasing
from .propagation import NOT_CONVERGED, Approximation, prior_density, propagate
from .tilted import Tilted

_DRAWN_ENTRIES = 1e7
_RARE = 1e-4  # a tail probability past which the data contradict what was given
_PRIOR_CONFLICT = (
    " The data contradict the prior: it is too narrow for these coefficients."
)


@dataclass(eq=False)
class GaussianPosterior(TargetPosterior):
    """A Gaussian, whose coefficients with a site have the tilted marginals of EP."""

    covariance: Covariance
    has_site: Array
    tilted: Tilted  # of the coefficients with a site, less `anchor`
    anchor: Array
    interpolates: bool  # sigma2 was learned from no residual at all
    is_collapsed: bool  # the prior leaves the data no say
    is_averaged: bool = False  # over a learned scale
    conflict: str = ""  # what the data say against a given scale

    @property
    def prior_conflict(self) -> str:
        return _PRIOR_CONFLICT * (_PRIOR_CONFLICT in self.conflict)

    @property
    def note(self) -> str:
        given = "the prior's scales" + " and sigma2" * bool(
            self.dof == np.inf and self.noise_variance > 0
        )
        note = f"Intervals are conditional on the linear model and on {given}."
        if self.is_averaged:
            note = (
                "Intervals are conditional on the linear model, but not on the scale."
            )
        if self.is_collapsed:
            note += " This prior is so narrow that they say nothing of the data."
        return note + self.conflict

    def interval(self, tails: Array) -> Array:
        scores = special.stdtrit(self.dof, tails)[:, None]
        return self._to_marginals(self.mean + scores * self.std)

    def _ends_of_sum(
        self, weights: Array, mean: float, std: float, bounds: Array, tails: Array
    ) -> Array:
        """Where sites skew the terms, draws give the shape of their sum."""
        scores = special.stdtrit(self.dof, tails)
        if count(weights * self.has_site):
            n = int(np.clip(_DRAWN_ENTRIES / len(weights), 1000, 20_000))
            sums = self.sample(n, np.random.default_rng(0)) @ weights
            scores = (np.quantile(sums, tails) - sums.mean()) / (sums.std() or 1)
        return np.clip(mean + scores * std, *bounds)

    def positive(self) -> Array:
        positive = probability_positive(self.mean, self.std, self.dof)
        for j, values, below in self._marginals():
            positive[j] = 1 - np.interp(0, values, below)
        return positive

    def sample(self, n: int, rng: Any) -> Array:
        deviations = self.covariance.draw(n, rng)
        if self.dof < np.inf:
            deviations *= np.sqrt(self.dof / rng.chisquare(self.dof, (n, 1)))
        gaussian, (_, prior_sd, span) = self.mean + deviations, self.covariance
        if not self.has_site.any():
            return gaussian
        draws = self._to_marginals(gaussian)
        # Wide data fixes X w tightly, and moving each coefficient by itself would
        # spoil that. So the moves' part in the row space is undone, bounds allowing.
        moves = (draws - gaussian) / np.where(prior_sd > 0, prior_sd, np.inf)
        return draws - moves @ span.T @ span * prior_sd * np.isinf(self.bounds).all(
            axis=0
        )

    def debiased(self, debiasing: Debiasing, sigma2: float) -> Self:
        root = debiasing.root(self.covariance.root, sigma2)
        covariance = self.covariance._replace(root=root)
        return replace(
            self, mean=debiasing.applied(self.mean), covariance=covariance, plain=self
        )

    def _marginals(self) -> Iterator[tuple[int, Array, Array]]:
        tables = self.tilted.distributions()
        for j, (values, below) in zip(np.flatnonzero(self.has_site), tables):
            yield int(j), self.anchor[j] + values, below

    def _to_marginals(self, gaussian: Array) -> Array:
        """Move Gaussian values to the same quantiles of the tilted marginals."""
        moved, std = gaussian.copy(), self.std
        for j, values, below in self._marginals():
            shares = special.ndtr((gaussian[:, j] - self.mean[j]) / std[j])
            moved[:, j] = np.clip(np.interp(shares, below, values), *self.bounds[:, j])
        return moved


def probability_positive(mean: Array, std: Array, dof: float) -> Array:
    certain = np.where(mean > 0, np.inf, -np.inf)
    return special.stdtr(dof, np.divide(mean, std, certain, where=std > 0))


def gaussian_posterior(
    original: LeastSquares,
    solver: Solver,
    prior: ElasticPrior,
    sigma2: float,
    learned_sigma2: bool,
    is_stated: bool,
    mode: Array,
    df: float,
    log_evidence: float | None,
) -> GaussianPosterior:
    """Return the posterior under a prior with all scales given, and the MAP `mode`.

    `is_stated` tells whether the user gave any of those scales.
    """
    problem, penalty, box = solver.problem, prior.penalty(sigma2), prior.box
    n_flat, p = count(box.free & (penalty.l1 + penalty.l2 == 0)), original.n_features
    if learned_sigma2 and problem.n_contrasts - min(n_flat, df) < 1e-6:
        raise ValueError(
            "The posterior is improper: the intercept and the flat features leave no "
            "row to learn sigma2 from. Give them a finite scale, give sigma2, or set "
            "compute_posterior=False."
        )
    if log_evidence is None:
        result = propagate(problem, penalty, box, sigma2, mode=mode)
    else:
        result = Approximation.at_a_point(mode, log_evidence)
    if not result.converged:
        solver.stopping.failures.add(NOT_CONVERGED)
    covariance = result.covariance
    return GaussianPosterior(
        mean=prior.coefficients(result.mean),
        covariance=covariance
        if prior.basis is None
        else covariance.transformed(prior.basis),
        dof=problem.n_contrasts - n_flat
        if prior.is_gaussian and learned_sigma2
        else np.inf,
        log_evidence=result.log_evidence,
        x_mean=original.x_mean,
        y_mean=original.y_mean[0],
        level_variance=problem.intercept * sigma2 / problem.weight,
        noise_variance=sigma2 * problem.n_rows / problem.weight,
        has_site=result.has_site if prior.basis is None else np.zeros(p, dtype=bool),
        tilted=result.tilted,
        anchor=np.full(p, prior.anchor),
        bounds=prior.bounds_array(),
        interpolates=learned_sigma2 and problem.n_contrasts - df < 1e-3,
        is_collapsed=df < 1e-2 and bool(box.free.any()) and prior.is_gaussian,
        conflict=(
            _noise_conflict(problem, mode, df, sigma2) if not learned_sigma2 else ""
        )
        + (_prior_conflict(result, penalty, box, sigma2) if is_stated else ""),
    )


def _noise_conflict(
    problem: LeastSquares, mode: Array, df: float, sigma2: float
) -> str:
    """Test a given sigma2 against the RSS, which is chi-squared."""
    if (unused := problem.n_contrasts - df) < 1:
        return ""
    ratio = problem.rss(mode[None])[0] / unused / sigma2
    tail = special.chdtr(unused, unused * ratio)
    if 0.5 < ratio < 2 or _RARE < tail < 1 - _RARE:
        return ""
    return f" The data contradict sigma2: the residuals suggest {ratio * sigma2:.3g}."


def _prior_conflict(
    result: Approximation, penalty: Penalty, box: Box, sigma2: float
) -> str:
    """Under the prior, a posterior mean varies by the prior's variance less its own."""
    proper, density = prior_density(penalty, box, sigma2)
    expected = density.moments()
    moved = ((result.mean[proper] - expected.mean) ** 2 / expected.variance).sum()
    learned = (1 - result.covariance.diagonal()[proper] / expected.variance).sum()
    ratio, n = moved / max(learned, 1e-12), max(learned, 1)
    if ratio < 4 or special.chdtrc(n, n * ratio) > _RARE:
        return ""
    return _PRIOR_CONFLICT
