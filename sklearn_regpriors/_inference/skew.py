"""Correct expectation propagation where rare or separable classes skew the posterior.

There its standard deviations fall short by up to a quarter. So the posterior is
sampled, in coordinates z that make the approximation a standard normal. The rows that
matter get their true likelihood back, and the others keep their sites.
"""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from .. import _speed as speed
from .._linalg import Array, pivoted_cholesky
from .._solvers import Loss
from .gaussian import GaussianPosterior
from .hamiltonian import N_CHAINS, Walls, hamiltonian_draws
from .quadrature import Sites, contrasts, spectral

_HARMLESS_SKEW = 0.5  # of the bound below; the sds are then right to about 3%


class Linear(NamedTuple):
    """The contrasts of η are ``level + design w + level_root noise``."""

    designs: Callable[[], Iterator[tuple[slice, Array]]]
    level: Array  # (d, 1)
    level_root: Array  # (d, d)


def corrected_draws(
    posterior: GaussianPosterior,
    linear: Linear,
    loss: Loss,
    weights: Array,
    sites: Sites,
    rng: Any,
) -> tuple[Array, Array] | None:
    """Return draws of w and of the level's noise, or None to keep `posterior`."""
    root = pivoted_cholesky(posterior.covariance.matrix())[0]
    r, d = len(root), len(linear.level)
    moving = root[:, posterior.std > 0] / posterior.std[posterior.std > 0]

    def in_z(design: Array) -> Array:
        noise = np.broadcast_to(linear.level_root, (len(design), d, d))
        return np.concatenate([design @ root.T, noise], axis=2)

    # A loss's third derivative is at most its second, which bounds the skewness.
    scores: list[Array] = []
    skew, precision = 0, spectral(sites.precision, np.sqrt)
    for some, design in linear.designs():
        slopes = in_z(design)
        slopes = np.concatenate([slopes[..., :r] @ moving, slopes[..., r:]], axis=2)
        terms = ((precision[some] @ slopes) ** 2).sum(1) * np.sqrt((slopes**2).sum(1))
        skew += terms.sum(axis=0)
        scores.append(terms.max(axis=1))
    if np.max(skew) < _HARMLESS_SKEW:
        return None

    shares = _sampling_shares(np.concatenate(scores), speed.MAX_CORRECTED_ROWS // d)
    is_chosen = rng.random(len(shares)) < shares
    design = np.concatenate([part[is_chosen[rows]] for rows, part in linear.designs()])
    rows, times = np.flatnonzero(is_chosen), 1 / shares[is_chosen]
    density = _Density(
        posterior,
        np.vstack([root, np.zeros((d, root.shape[1]))]),
        in_z(design),
        design @ posterior.mean[:, None] + linear.level,
        loss.of_rows(np.tile(rows, N_CHAINS)),
        weights[rows] * times,
        Sites(*(part[rows] * times[:, None, None] for part in sites)),
    )
    gaps = (posterior.sample(N_CHAINS, rng) - posterior.mean)[:, posterior.std > 0]
    start = np.linalg.lstsq(moving.T, (gaps / posterior.std[posterior.std > 0]).T)[0].T
    start = np.hstack([start, rng.standard_normal((N_CHAINS, d))])
    if (z := hamiltonian_draws(density, start, density.walls, rng)) is None:
        return None
    return np.clip(posterior.mean + z[:, :r] @ root, *posterior.bounds), z[:, r:]


def _sampling_shares(scores: Array, most: int) -> Array:
    """Return chances in proportion to the scores, capped at 1, that sum to `most`."""
    if len(scores) <= most:
        return np.ones(len(scores))
    falling = np.sort(scores := scores + 1e-9 * scores.mean())[::-1]
    cutoffs = falling[::-1].cumsum()[::-1][:most] / (most - np.arange(most))
    return np.minimum(scores / cutoffs.min(), 1)


class _Density:
    """``exp(pull'z - z' precision z / 2)`` times the true factors of some sites."""

    def __init__(
        self,
        posterior: GaussianPosterior,
        root: Array,
        slopes: Array,
        centres: Array,
        loss: Loss,
        weights: Array,
        sites: Sites,
    ) -> None:
        self._loss, self._weights, size = loss, weights, len(root)
        flat, basis = slopes.reshape(-1, size), contrasts(loss.n_outputs).T
        self._slopes = (basis @ slopes).swapaxes(0, 1).copy()  # (K, n, size)
        self._centres = (basis @ centres).transpose(1, 2, 0)
        self._precision = np.eye(size) - flat.T @ (sites.precision @ slopes).reshape(
            flat.shape
        )
        self._pull = -(sites.shift - sites.precision @ centres).ravel() @ flat

        tilted, has_site = posterior.tilted, posterior.has_site
        self._root = root[:, has_site]
        self._tilted = tilted
        std = posterior.std[has_site]
        self._precision += self._root * (tilted.precision - std**-2) @ self._root.T
        self._pull += self._root @ tilted.slope
        self.walls = Walls.of(self._root, tilted)

    def __call__(self, z: Array) -> tuple[Array, Array]:
        eta = z @ self._slopes.mT + self._centres
        loss, residual, _ = self._loss.terms(eta.reshape(len(eta), -1))
        u = self._tilted.centre + z @ self._root
        rate = self._tilted.rate
        image = z @ self._precision
        value = (z * (self._pull - image / 2)).sum(axis=1) - abs(u) @ rate
        slope = self._pull - image - np.sign(u) * rate @ self._root.T
        slope += (residual.reshape(eta.shape) * self._weights @ self._slopes).sum(
            axis=0
        )
        return value - loss.reshape(len(z), -1) @ self._weights, slope
