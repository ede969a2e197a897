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
    def at_a_point(cls, mean: Array, log_evidence: float) -> "Approximation":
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
    like_prior = rate**2 / 2 + 12 / (upper - lower) ** 2
    precision, shift = start or (like_prior, np.zeros(len(rate)))
    damping, last_error = 0.9, np.inf
    for _ in range(MAX_SWEEPS):
        total, pull = l2.copy(), np.zeros(len(l2))
        total[has_site] += sigma2 * precision
        pull[has_site] = sigma2 * shift
        inverse = invert(problem, total, free)
        mean = inverse.solve(problem.xty[0], pull)
        centre = mean[has_site]
        variance = sigma2 * inverse.covariance.diagonal()[has_site]
        cavity = np.maximum(1 / variance - precision, 1e-13 / variance)
        slope = precision * centre - shift
        tilted = Tilted(centre, slope, cavity, rate, lower, upper)
        goal = tilted.moments()
        moved = abs(goal.mean - centre) - 1e-13 * abs(centre)
        error = np.maximum(moved / np.sqrt(variance), abs(goal.variance / variance - 1))
        if (error := error.max(initial=0)) <= tol:
            break
        damping = np.clip(damping * (1.1 if error < last_error else 0.6), 0.1, 0.9)
        last_error = error
        wanted = np.maximum(1 / goal.variance - cavity, 1e-9 * like_prior)
        pulled = wanted * goal.mean + cavity * (goal.mean - centre) - slope
        precision = precision + damping * (wanted - precision)
        shift = shift + damping * (pulled - shift)

    mean = mean if mode is None or has_site.any() else mode
    misfit = problem.rss(mean[None])[0] + l2 @ mean**2
    log_evidence = (
        log_evidence_offset(problem)
        + (count(free) - problem.n_contrasts) / 2 * np.log(2 * np.pi * sigma2)
        - (inverse.log_det + misfit / sigma2) / 2
        + (goal.log_mass - np.log(2 * np.pi * variance) / 2).sum()
        - prior_density(penalty, box, sigma2)[1].moments().log_mass.sum()
    )
    gaussian = mean, inverse.covariance.times(sigma2), float(log_evidence)
    return Approximation(*gaussian, has_site, tilted, (precision, shift), error <= tol)


def log_evidence_offset(problem: LeastSquares) -> float:
    """Return the terms that the weights and the integrated intercept contribute."""
    return (problem.log_weight - problem.intercept * np.log(problem.weight)) / 2


def prior_density(penalty: Penalty, box: Box, sigma2: float) -> tuple[Array, Tilted]:
    """Return which coefficients have a proper prior, and that prior."""
    width = box.upper - box.lower
    proper = (width > 0) & ((penalty.l1 + penalty.l2 > 0) | (width < np.inf))
    zero, (l1, l2) = np.zeros(len(proper)), penalty.times(1 / sigma2)
    return proper, Tilted(*(field[proper] for field in (zero, zero, l2, l1, *box[:2])))
