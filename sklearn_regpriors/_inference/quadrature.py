"""Expectation propagation's update of a Gaussian site for each row's likelihood.

A site is ``exp(shift'η - η' precision η / 2)``, in the d free directions of the row's
η. The update gives the marginal of η the mean and covariance that it has with the true
likelihood in the site's place (Minka 2001). They come from nodes over the marginal.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from .._linalg import Array
from .._solvers import Loss
from .._speed import BLOCK_ENTRIES

_REACH, _SPACING = 7.2, 0.8  # of the trapezoid rule, in standard deviations
_REFINEMENTS = 1, 4, 16  # a loss bends within about a unit of η, which must be resolved
_SHARP = 1e-4  # a standard deviation of η, below which Laplace's site is as good
_LEAST_PRECISION = 1e-12


class Sites(NamedTuple):
    precision: Array  # (n, d, d)
    shift: Array  # (n, d, 1)


class Marginals(NamedTuple):
    mean: Array  # (n, d, 1)
    covariance: Array  # (n, d, d)


def contrasts(n_outputs: int) -> Array:
    """Return (d, K) orthonormal rows: the directions of η that change the loss."""
    return linalg.helmert(n_outputs) if n_outputs > 1 else np.ones((1, 1))


def spectral(matrices: Array, function: Callable[[Array], Array]) -> Array:
    """Apply a function to the eigenvalues of each symmetric matrix."""
    if matrices.shape[-1] == 1:
        return function(matrices)
    values, vectors = np.linalg.eigh(matrices)
    return vectors * function(values)[:, None] @ vectors.mT


def laplace_sites(loss: Loss, weights: Array, eta: Array) -> Sites:
    """Return the sites with the slope and curvature of the weighted loss at η."""
    basis, (_, residual, curvature) = contrasts(len(eta)), loss.terms(eta)
    slope = (basis @ residual * weights).T[..., None]
    precision = basis @ loss.hessian(curvature, weights).matrices() @ basis.T
    # A row that is far off has a slope and no curvature, which no Gaussian can have.
    least = 1e-8 * abs(slope).max(axis=1) + _LEAST_PRECISION**2 * precision.max()
    precision += (least + 1e-150)[..., None] * np.eye(len(basis))
    return Sites(precision, slope + precision @ (basis @ eta).T[..., None])


def propagated(
    loss: Loss, weights: Array, sites: Sites, marginals: Marginals, most_leverage: float
) -> tuple[Sites, float]:
    """Return the new sites, and the sum of ``log E[likelihood / site]`` at the old.

    In that sum each site has a peak of 1.
    """
    new, total = Sites(*map(np.empty_like, sites)), 0.0
    d, spread = sites.shift.shape[1], np.sqrt(marginals.covariance[:, 0, 0])
    rules = np.searchsorted(_REFINEMENTS[:-1], spread) * (d == 1)
    if len(rows := np.flatnonzero(spread < _SHARP)):  # nodes would differ by rounding
        eta = contrasts(loss.n_outputs).T @ marginals.mean[rows, :, 0].T
        rules[rows] = -1
        new.precision[rows], new.shift[rows] = laplace_sites(
            part := loss.of_rows(rows), weights[rows], eta
        )
        gaps = (
            np.linalg.solve(sites.precision[rows], sites.shift[rows])
            - marginals.mean[rows]
        )
        total += (gaps.mT @ sites.precision[rows] @ gaps).sum() / 2 - part.terms(
            eta
        ).loss @ weights[rows]
    for rule in np.unique(rules[rules >= 0]):
        nodes = _trapezoid(_REFINEMENTS[rule]) if d == 1 else _sobol(d)
        chosen, step = np.flatnonzero(rules == rule), BLOCK_ENTRIES // nodes[0].size + 1
        for start in range(0, len(chosen), step):
            rows = chosen[start : start + step]
            new.precision[rows], new.shift[rows], log_mass = _update(
                loss.of_rows(rows.repeat(len(nodes[0]))),
                weights[rows],
                Sites(*(part[rows] for part in sites)),
                Marginals(*(part[rows] for part in marginals)),
                nodes,
                most_leverage,
            )
            total += log_mass
    return new, total


def _update(
    loss: Loss,
    weights: Array,
    sites: Sites,
    marginals: Marginals,
    nodes: tuple[Array, Array, float],
    most_leverage: float,
) -> tuple[Array, Array, float]:
    """Work in ``u = inv(root) (η - mean)``, in which each marginal is standard."""
    (u, log_shares, resolution), (mean, covariance) = nodes, marginals
    n, identity = len(weights), np.eye(u.shape[1])
    root = spectral(covariance, lambda v: np.sqrt(np.maximum(v, 1e-14)))
    curvature = spectral(
        root @ sites.precision @ root, lambda v: np.minimum(v, most_leverage)
    )
    slope = root @ (pull := sites.shift - sites.precision @ mean)
    eta = contrasts(loss.n_outputs).T @ (mean + root @ u.T)
    losses = loss.terms(eta.transpose(1, 0, 2).reshape(loss.n_outputs, -1)).loss
    products = (u[:, :, None] * u[:, None]).reshape(len(u), -1)
    logs = log_shares - weights[:, None] * losses.reshape(n, -1)
    logs += curvature.reshape(n, -1) @ products.T / 2 - slope[..., 0] @ u.T
    top = logs.max(axis=1, keepdims=True)
    shares = np.exp(logs - top)
    shares /= (mass := shares.sum(axis=1, keepdims=True))
    centre = (shares @ u)[..., None]
    spread = (shares @ products).reshape(curvature.shape) - centre @ centre.mT

    cavity = identity - curvature
    wanted = spectral(spread, lambda v: 1 / np.maximum(v, resolution)) - cavity
    least = _LEAST_PRECISION + 1e-8 * (slope**2).sum(axis=1)
    wanted = spectral(wanted, lambda v: np.maximum(v.T, least.T).T)
    inverse = spectral(root, np.reciprocal)
    precision = inverse @ wanted @ inverse
    shift = inverse @ ((cavity + wanted) @ centre + slope) + precision @ mean
    below_peak = (pull * (spectral(sites.precision, np.reciprocal) @ pull)).sum() / 2
    return precision, shift, (top + np.log(mass)).sum() + below_peak


@cache
def _trapezoid(refinement: int) -> tuple[Array, Array, float]:
    """Return nodes, their log shares of a standard normal, and the least variance."""
    spacing = _SPACING / refinement
    u = np.arange(-_REACH, _REACH + spacing / 2, spacing)
    return u[:, None], special.log_softmax(-u * u / 2), spacing**2 / 4


@cache
def _sobol(d: int) -> tuple[Array, Array, float]:
    """The same by quasi-Monte Carlo, with exactly the first three moments."""
    from scipy.stats import qmc  # slow to import

    half = special.ndtri(qmc.Sobol(d, rng=0).random(count_nodes(d) // 2))
    u = np.vstack([half, -half])
    u = u @ spectral((u.T @ u / len(u))[None], lambda v: v**-0.5)[0]
    return u, np.full(len(u), -np.log(len(u))), 0.1


def count_nodes(d: int) -> int:
    return max(512, 1 << (12 * d * d).bit_length())
