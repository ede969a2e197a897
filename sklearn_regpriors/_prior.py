"""The prior as arrays. Scales and penalties convert here and nowhere else."""

from typing import Any

import numpy as np

from ._linalg import EPS, Array, has_any
from ._solvers import Box, Penalty, Ray


def swap_laplace(value: Any, sigma2: Any) -> Any:
    """Turn b into λ1, or λ1 into b: their product is ``2 sigma2``."""
    return swap_gaussian(value, 2 * sigma2)


def swap_gaussian(value: Any, sigma2: Any) -> Any:
    """Turn tau2 into λ2, or λ2 into tau2: their product is `sigma2`."""
    with np.errstate(divide="ignore", over="ignore"):
        return np.divide(sigma2, value)


class Prior:
    """One value for each feature. A scale is NaN where it is to be learned.

    The prior of a coefficient has the scales ``b unit`` and ``tau2 unit²``. Solvers
    see the coefficients less `anchor`, the point within bounds nearest the mean.
    """

    def __init__(
        self,
        b: Array,
        tau2: Array,
        unit: Array,
        mean: Array,
        bounds: tuple[Array, Array],
    ) -> None:
        self.b, self.tau2, self.unit, self.mean, self.bounds = (
            b,
            tau2,
            unit,
            mean,
            bounds,
        )
        lower, upper = bounds
        self.anchor = np.minimum(np.maximum(mean, lower), upper)
        self.box = Box(lower - self.anchor, upper - self.anchor)
        # A penalty that would overflow holds a coefficient just as 0 does.
        pinned = (b < 1e-280) | (tau2 < 1e-280) | (unit < 1e-140) | (lower == upper)
        if has_any(pinned):
            self.box = self.box.pin(pinned)
            unit, b, tau2 = (np.where(pinned, np.inf, a) for a in (unit, b, tau2))
        self.is_bounded, per_unit = self.box.binds, 1 / unit
        self._learned = Penalty(np.isnan(b) * per_unit, np.isnan(tau2) * per_unit**2)
        self._given = Penalty(np.fmax(per_unit / b, 0), np.fmax(per_unit**2 / tau2, 0))
        self.learns_b, self.learns_tau2 = map(has_any, self._learned)
        self.gives_b, self.gives_tau2 = map(has_any, self._given)

    @property
    def is_gaussian(self) -> bool:
        return not (self.learns_b or self.gives_b or self.is_bounded)

    def penalty(self, sigma2: float, lambda1: float = 0, lambda2: float = 0) -> Penalty:
        """Return the solvers' weights: given scales at `sigma2`, learned ones at λ."""
        given, learned = self._given, self._learned
        l1 = sigma2 * given.l1 + lambda1 / 2 * learned.l1
        l2 = sigma2 * given.l2 + lambda2 * learned.l2
        # Beyond a bound that cuts the mean off, the Gaussian has a slope at 0.
        if self.is_bounded:
            l1 += l2 * abs(self.anchor - self.mean)
        return Penalty(l1, l2)

    def along_lambda1(self, sigma2: float = 0, lambda2: float = 0) -> Ray:
        return Ray(self.penalty(sigma2, 0, lambda2), self.penalty(0, 1, 0))

    def along_lambda2(self, sigma2: float = 0) -> Ray:
        return Ray(self.penalty(sigma2), self.penalty(0, 0, 1))

    def with_scales(self, b: Any, tau2: Any) -> "Prior":
        return Prior(b, tau2, self.unit, self.mean, self.bounds)

    def filled(self, b: Any = np.nan, tau2: Any = np.nan) -> "Prior":
        """Return the prior with these values for the scales that were to be learned."""
        return self.with_scales(
            np.where(np.isnan(self.b), b, self.b),
            np.where(np.isnan(self.tau2), tau2, self.tau2),
        )

    def relaxed(self) -> "Prior":
        """Return the prior that learns each scale that is neither flat nor pinned."""
        b, tau2 = (
            np.where((scale > 0) & (scale < np.inf), np.nan, scale)
            for scale in (self.b, self.tau2)
        )
        return self.with_scales(b, tau2)

    def coefficients(self, offsets: Array) -> Array:
        """Return ``anchor + offsets``, exactly on a bound where the solver was."""
        coefs = self.anchor + offsets
        if self.is_bounded:
            for bound, wall in zip(self.bounds, self.box):
                coefs = np.where((offsets == wall) & (wall != 0), bound, coefs)
            coefs = np.clip(coefs, *self.bounds)
        return coefs


def covariance_root(covariance: Array) -> Array:
    """Return L of full column rank with ``LL' = covariance``, whatever its units."""
    std = np.sqrt(abs(covariance.diagonal()))
    divisor = np.where(std > 0, std, 1.0)
    correlation = covariance / divisor / divisor[:, None]
    values, vectors = np.linalg.eigh((correlation + correlation.T) / 2)
    if abs(correlation - correlation.T).max() > 1e-6 or values[0] < -1e-6 * values[-1]:
        raise ValueError(
            "prior_covariance must be symmetric and positive semi-definite."
        )
    keep = values > 4 * EPS * np.sqrt(len(values)) * values[-1]
    if not has_any(keep):
        return np.zeros((len(values), 1))
    return vectors[:, keep] * np.sqrt(values[keep]) * std[:, None]
