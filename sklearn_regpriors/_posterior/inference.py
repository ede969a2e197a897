"""The Gaussian that is, or stands in for, the posterior of one target.

Each coefficient with an L1 weight or a bound gets a Gaussian site in place of it,
fitted by parallel expectation propagation. With no site the result is exact.
"""

from typing import NamedTuple

import numpy as np

from .._design import Design
from .._linalg import Array, count
from .._solvers import Box, Factor, Penalty, factorise
from .tilted import Tilted

_MAX_ENTRIES = 5e7
_MAX_SITE_WORK = 2e10
_MAX_SWEEPS = 500


class Inference(NamedTuple):
    """The covariance is ``sigma2 * factor``. The `sites` can start another run."""

    mean: Array
    factor: Factor
    log_evidence: float
    has_site: Array
    tilted: Tilted
    sites: tuple[Array, Array]  # precision and shift, in the units of X'X and X'y
    converged: bool


def check_size(n_rows: int, n_features: int, is_gaussian: bool) -> None:
    rank = min(n_rows, n_features)
    if n_features * rank > _MAX_ENTRIES or (
        not is_gaussian and n_features * rank**2 > _MAX_SITE_WORK
    ):
        raise ValueError(
            f"The posterior is too large for n={n_rows} and p={n_features}: "
            f"p * min(n, p) may be at most {_MAX_ENTRIES:g} and, with an L1 prior or "
            f"bounds, p * min(n, p)² at most {_MAX_SITE_WORK:g}. Use fewer features, "
            "or compute_posterior=False and criterion='cv'."
        )


def infer(
    design: Design,
    penalty: Penalty,
    box: Box,
    sigma2: float,
    start: tuple[Array, Array] | None = None,
    tol: float = 1e-4,
    mode: Array | None = None,
) -> Inference:
    """Sweep until no marginal's mean or variance is off by `tol` of its spread.

    A Gaussian posterior takes its mean from `mode`, the solver's more accurate MAP.
    """
    (l1, l2), free = penalty, box.free
    has_site = free & ((l1 > 0) | (box.lower > -np.inf) | (box.upper < np.inf))
    rate, lower, upper = l1[has_site] / sigma2, box.lower[has_site], box.upper[has_site]
    like_prior = sigma2 * (rate**2 / 2 + 12 / (upper - lower) ** 2)
    precision, shift = start or (like_prior, np.zeros(len(rate)))
    damping, last_error = 0.9, np.inf
    for _ in range(_MAX_SWEEPS):
        total, pull = l2.copy(), np.zeros(len(l2))
        total[has_site] += precision
        pull[has_site] = shift
        factor = _factorise(design, total, free)
        mean = factor.solve(design.xty[0], pull)
        centre, variance = mean[has_site], sigma2 * factor.diagonal()[has_site]
        cavity = np.maximum(1 / variance - precision / sigma2, 1e-13 / variance)
        slope = (precision * centre - shift) / sigma2
        tilted = Tilted(centre, slope, cavity, rate, lower, upper)
        goal = tilted.moments()
        moved = abs(goal.mean - centre) - 1e-13 * abs(centre)
        error = np.maximum(moved / np.sqrt(variance), abs(goal.variance / variance - 1))
        if (error := error.max(initial=0)) <= tol:
            break
        damping = (
            min(damping * 1.1, 0.9) if error < last_error else max(damping * 0.6, 0.1)
        )
        last_error = error
        wanted = np.maximum(1 / goal.variance - cavity, 1e-9 * like_prior / sigma2)
        pulled = wanted * goal.mean + cavity * (goal.mean - centre) - slope
        precision = precision + damping * (sigma2 * wanted - precision)
        shift = shift + damping * (sigma2 * pulled - shift)

    mean = mean if mode is None or has_site.any() else mode
    misfit = design.rss(mean[None])[0] + l2 @ mean**2
    log_evidence = (
        log_evidence_offset(design)
        + (count(free) - design.dof) / 2 * np.log(2 * np.pi * sigma2)
        - (factor.log_det + misfit / sigma2) / 2
        + (goal.log_mass - np.log(2 * np.pi * variance) / 2).sum()
        - prior_density(penalty, box, sigma2)[1].moments().log_mass.sum()
    )
    sites = (precision, shift)
    return Inference(mean, factor, log_evidence, has_site, tilted, sites, error <= tol)


def log_evidence_offset(design: Design) -> float:
    """Return the terms that the weights and the integrated intercept contribute."""
    return (design.log_weight - design.intercept * np.log(design.weight)) / 2


def prior_density(penalty: Penalty, box: Box, sigma2: float) -> tuple[Array, Tilted]:
    """Return which coefficients have a proper prior, and that prior."""
    width = box.upper - box.lower
    proper = (width > 0) & ((penalty.l1 + penalty.l2 > 0) | (width < np.inf))
    zero, (l1, l2) = np.zeros(len(proper)), penalty.times(1 / sigma2)
    return proper, Tilted(*(field[proper] for field in (zero, zero, l2, l1, *box)))


def _factorise(design: Design, l2: Array, free: Array) -> Factor:
    try:
        return factorise(design, l2, free)
    except np.linalg.LinAlgError:
        raise ValueError(
            "The posterior is improper: the features with a flat prior are collinear "
            "or constant, or outnumber the rows. Give them a finite tau2 or b, drop "
            "some, or set compute_posterior=False."
        ) from None
