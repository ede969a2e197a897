"""The posterior of a correlated prior with bounds: the one without them, cut off.

Each bounded coefficient gets a site of expectation propagation, which also gives the
probability of the bounds (Cunningham, Hennig & Lacoste-Julien 2011).
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from .._linalg import Array, diagonal, inverse_cholesky, pivoted_cholesky, squared_norms
from .._priors import CovariancePrior
from .._solvers import Covariance
from .gaussian import GaussianPosterior
from .hamiltonian import Walls, hamiltonian_draws
from .joint import JointPosterior
from .propagation import NOT_CONVERGED, Sweeper
from .tilted import Tilted

_BINDS = 0.01  # a site's share of its coefficient's precision
_ALIKE = 0.9  # a correlation between two coefficients
_N_CHAINS = 30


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


def _repeat(root: Array, tilted: Tilted) -> bool:
    """Tell whether bounds that bind are near copies, each of which EP counts anew."""
    variance = squared_norms(root)
    binds = 1 - tilted.precision * variance > _BINDS
    unit = root[:, binds] / np.sqrt(variance[binds])
    return bool(np.triu(abs(unit.T @ unit), 1).max(initial=0) > _ALIKE)


def resampled(found: Any, seed: int, failures: set[str]) -> Any:
    """Return a truncated posterior as it is, or by draws if its bounds repeat."""
    joint: Any = found.joint if isinstance(found, JointPosterior) else found
    root, sites, tilted = joint.covariance.root, joint.has_site, joint.tilted
    root = pivoted_cholesky(root.T @ root)[0]
    if getattr(found, "corrected", None) or not _repeat(root[:, sites], tilted):
        return found
    # In units z of the approximation, take each site out and put its walls in.
    std, along = joint.std[sites], root[:, sites]
    precision = np.eye(len(root)) + along * (tilted.precision - std**-2) @ along.T
    pull, rng = along @ tilted.slope, np.random.default_rng(seed)

    def density(z: Array) -> tuple[Array, Array]:
        image = z @ precision
        return (z * (pull - image / 2)).sum(axis=1), pull - image

    start, walls = np.zeros((_N_CHAINS, len(root))), Walls.of(along, tilted)
    if (z := hamiltonian_draws(density, start, walls, rng)) is None:
        failures.add(NOT_CONVERGED)
        return found
    found = found if found is not joint else JointPosterior.of_one(joint, seed)
    noise = rng.standard_normal((len(z), len(found.level_root)))
    draws = np.clip(joint.mean + z @ root, *joint.bounds)
    return replace(found, corrected=(draws, noise))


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
    if _repeat(root @ factors.T, sweeper.tilted):
        log_probability = np.nan
    return _Cut(z, root, sweeper.tilted, log_probability, sweeper.converged)
