"""Expectation propagation (EP): the Gaussian that stands in for a posterior.

Each coefficient's L1 weight and bounds are replaced by a Gaussian *site*. Without its
site, a coefficient's marginal is the *cavity*; the cavity times the true factor is the
*tilted* density. Each sweep moves all sites so that marginals and tilted densities get
the same mean and variance (Seeger 2008). With no site, the result is exact.
"""

from typing import NamedTuple

import numpy as np

from .._data import LeastSquares
from .._linalg import Array, count
from .._solvers import Box, Covariance, Penalty, invert
from .tilted import Tilted

MAX_SWEEPS = 500
NOT_CONVERGED = "Expectation propagation did not converge: the posterior is rough."


class Approximation(NamedTuple):
    mean: Array
    covariance: Covariance
    log_evidence: float
    has_site: Array
    tilted: Tilted
    sites: tuple[Array, Array]  # precision, and precision times mean
    converged: bool

    @classmethod
    def at_a_point(cls, mean: Array, log_evidence: float) -> Approximation:
        """Return one with no spread and no site, for a caller to fill in."""
        none, no_rows = np.empty(0), np.empty((0, len(mean)))
        covariance, tilted = Covariance(no_rows, 0 * mean, no_rows), Tilted(*[none] * 6)
        return cls(
            mean,
            covariance,
            log_evidence,
            np.zeros(len(mean), dtype=bool),
            tilted,
            (none, none),
            True,
        )


class Sweeper:
    """Moves the sites of the factors ``exp(-rate |w|)`` within bounds, all at once."""

    def __init__(
        self,
        rate: Array,
        lower: Array,
        upper: Array,
        start: tuple[Array, Array] | None,
        tol: float,
    ) -> None:
        self._factor, self._tol = (rate, lower, upper), tol
        self._like_prior = rate**2 / 2 + 12 / (upper - lower) ** 2
        sites = start or (self._like_prior, np.zeros(len(rate)))
        self.precision: Array = sites[0]
        self.shift: Array = sites[1]
        self._damping, self._error, self._n_sweeps = 0.9, np.inf, 0

    @property
    def converged(self) -> bool:
        return self._error <= self._tol

    @property
    def is_done(self) -> bool:
        return self.converged or self._n_sweeps == MAX_SWEEPS

    def update(self, centre: Array, variance: Array) -> None:
        """Take the marginals that the sites give, and move those unless they suit."""
        precision, shift = self.precision, self.shift
        cavity = np.maximum(1 / variance - precision, 1e-13 / variance)
        slope = precision * centre - shift
        self.tilted = Tilted(centre, slope, cavity, *self._factor)
        goal = self.tilted.moments()
        self.log_mass = (goal.log_mass - np.log(2 * np.pi * variance) / 2).sum()
        moved = abs(goal.mean - centre) - 1e-13 * abs(centre)
        errors = np.maximum(moved / variance**0.5, abs(goal.variance / variance - 1))
        last, self._error = self._error, errors.max(initial=0)
        self._n_sweeps += 1
        if self.converged:
            return
        change = 1.1 if self._error < last else 0.6
        self._damping = np.clip(self._damping * change, 0.1, 0.9)
        wanted = np.maximum(1 / goal.variance - cavity, 1e-9 * self._like_prior)
        pulled = wanted * goal.mean + cavity * (goal.mean - centre) - slope
        self.precision = precision + self._damping * (wanted - precision)
        self.shift = shift + self._damping * (pulled - shift)


def propagate(
    problem: LeastSquares,
    penalty: Penalty,
    box: Box,
    sigma2: float,
    start: tuple[Array, Array] | None = None,
    tol: float = 1e-4,
    mode: Array | None = None,
) -> Approximation:
    """Sweep until no marginal's mean or variance is off by `tol` of its spread.

    A Gaussian posterior takes its mean from `mode`, the solver's more accurate MAP.
    """
    (l1, l2), free = penalty, box.free
    has_site = free & (l1 > 0) | box.has_bound
    rate, lower, upper = l1[has_site] / sigma2, box.lower[has_site], box.upper[has_site]
    sweeper = Sweeper(rate, lower, upper, start, tol)
    while not sweeper.is_done:
        total, pull = l2.copy(), np.zeros(len(l2))
        total[has_site] += sigma2 * sweeper.precision
        pull[has_site] = sigma2 * sweeper.shift
        inverse = invert(problem, total, free)
        mean = inverse.solve(problem.xty[0], pull)
        sweeper.update(mean[has_site], sigma2 * inverse.covariance.diagonal()[has_site])

    mean = mean if mode is None or has_site.any() else mode
    misfit = problem.rss(mean[None])[0] + l2 @ mean**2
    log_evidence = (
        log_evidence_offset(problem)
        + (count(free) - problem.n_contrasts) / 2 * np.log(2 * np.pi * sigma2)
        - (inverse.log_det + misfit / sigma2) / 2
        + sweeper.log_mass
        - prior_density(penalty, box, sigma2)[1].moments().log_mass.sum()
    )
    gaussian = mean, inverse.covariance.times(sigma2), float(log_evidence)
    sites = sweeper.precision, sweeper.shift
    return Approximation(*gaussian, has_site, sweeper.tilted, sites, sweeper.converged)


def log_evidence_offset(problem: LeastSquares) -> float:
    """Return the terms that the weights and the integrated intercept contribute."""
    return (problem.log_weight - problem.intercept * np.log(problem.weight)) / 2


def prior_density(penalty: Penalty, box: Box, sigma2: float) -> tuple[Array, Tilted]:
    """Return which coefficients have a proper prior, and that prior."""
    width = box.upper - box.lower
    proper = (width > 0) & ((penalty.l1 + penalty.l2 > 0) | (width < np.inf))
    zero, (l1, l2) = np.zeros(len(proper)), penalty.times(1 / sigma2)
    return proper, Tilted(*(field[proper] for field in (zero, zero, l2, l1, *box[:2])))
