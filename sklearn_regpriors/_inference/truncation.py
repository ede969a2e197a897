"""The posterior of a correlated prior with bounds: the one without them, cut off.

Each bounded coefficient gets a site of expectation propagation, which also gives the
probability of the bounds (Cunningham, Hennig & Lacoste-Julien 2011).
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from .._linalg import Array, diagonal, inverse_cholesky, squared_norms
from .._priors import CovariancePrior
from .._solvers import Covariance
from .gaussian import GaussianPosterior
from .propagation import NOT_CONVERGED, Sweeper
from .tilted import Tilted


class _Cut(NamedTuple):
    """A standard normal z, given that ``mean + factors z`` is within bounds."""

    mean: Array
    root: Array  # of the covariance
    tilted: Tilted
    log_probability: float
    converged: bool


def truncated(
    free: GaussianPosterior, prior: CovariancePrior, failures: set[str]
) -> GaussianPosterior:
    """`prior` has its scales filled, and `free` is the posterior without its bounds."""
    bounds, p = prior.bounds_array(), len(free.mean)
    is_bounded = np.isfinite(bounds).any(axis=0)
    has_site = is_bounded & (free.std > 0)
    root = free.covariance.transformed(np.eye(p)).root
    root = np.linalg.qr(root, "r") if len(root) > p else root
    anchor = np.clip(free.mean, *bounds)
    cut = _cut(free.mean[has_site], root.T[has_site], bounds[:, has_site])
    if not cut.converged:
        failures.add(NOT_CONVERGED)
    log_ratio = np.nan
    if not np.isnan(free.log_evidence):
        log_ratio = cut.log_probability - _log_prior_mass(prior, has_site)
    plain: GaussianPosterior | None = free.plain  # type: ignore[assignment]
    return replace(
        free,
        mean=np.clip(free.mean + cut.mean @ root, *bounds),
        covariance=Covariance.of_root(cut.root @ root),
        dof=np.inf,
        log_evidence=free.log_evidence + log_ratio,
        bounds=bounds,
        has_site=has_site,
        tilted=cut.tilted,
        anchor=anchor,
        plain=plain and truncated(plain, prior, failures),
    )


def _log_prior_mass(prior: CovariancePrior, has_site: Array) -> float:
    """Return that of the bounds. A flat prior has a density of 1, or is uniform."""
    bounds, is_flat = prior.bounds_array(), np.isinf(prior.std())
    widths = np.diff(bounds[:, has_site & is_flat], axis=0)
    proper, mean = has_site & ~is_flat, np.full(len(is_flat), prior.centre)
    cut = _cut(mean[proper], prior.proper_root()[proper], bounds[:, proper])
    return cut.log_probability + np.log(widths[widths < np.inf]).sum()


def _cut(mean: Array, factors: Array, bounds: Array) -> _Cut:
    anchor = np.clip(mean, *bounds)  # the sites' bounds must contain 0
    mean, (lower, upper), zeros = mean - anchor, bounds - anchor, 0 * mean
    sweeper = Sweeper(zeros, lower, upper, (zeros, zeros), tol=1e-4)
    while not sweeper.is_done:
        matrix = factors.T * sweeper.precision @ factors
        diagonal(matrix)[:] += 1
        root = inverse_cholesky(matrix)[0]
        z = (sweeper.shift - sweeper.precision * mean) @ factors @ root.T @ root
        sweeper.update(mean + factors @ z, squared_norms(root @ factors.T))
    log_probability = np.log(root.diagonal()).sum() - z @ z / 2 + sweeper.log_mass
    return _Cut(z, root, sweeper.tilted, log_probability, sweeper.converged)
