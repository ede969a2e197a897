"""Asymmetric Laplace noise, whose mode is a quantile. At the median it is Laplace's."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from .._linalg import Array
from .._solvers import Influence, PiecewiseLinearLoss, Start, kinked_method
from .robust import Robust, rounding_of_loss, typical_size, weighted_quantile

NOISE_LEVELS = special.ndtr(np.linspace(-4, 4, 161))
_ROOT_2_PI = math.sqrt(2 * math.pi)
_LEAST_NEAR = 3  # rows within a kernel's width, however far out the level is


@dataclass(eq=False)
class QuantileFamily(Robust):
    """Minus the log density is ``2 pinball(r) / s``, with ``s = sqrt(sigma2 / 2)``."""

    is_smooth = False
    method = staticmethod(kinked_method)

    level: float

    def loss(self, y: Array) -> PinballLoss:
        s = np.sqrt(self.variance / 2)
        return PinballLoss(y, 4 * s * (self.level - 1), 4 * s * self.level, s)

    def rescaling(
        self, other: Self, residuals: Array, weights: Array
    ) -> dict[str, float]:
        """These keep the fit as it is."""
        return dict.fromkeys(("b", "tau2"), math.sqrt(other.variance / self.variance))

    def refitted(
        self, residuals: Array, weights: Array, floor: float, like: Self
    ) -> Self:
        """``2 pinball(r) / s`` is exponential, so its median is log 2."""
        if self.sigma2 is not None:
            return self
        residuals, weights = _off_the_fit(residuals, weights)
        s = typical_size(
            2 * residuals * (self.level - (residuals < 0)), weights
        ) / np.log(2)
        return replace(like, sigma2=np.array([max(2 * s * s, floor)]))

    def influence(self, residuals: Array, weights: Array) -> Influence:
        """The curvature is Powell's kernel estimate, with Hall and Sheather's width."""
        level, z = self.level, special.ndtri(self.level)
        off, off_weights = _off_the_fit(residuals, weights)
        n, density = max(len(off), off_weights.sum()), np.exp(-z * z / 2) / _ROOT_2_PI
        reach = (5.76 * density**2 / (2 * z * z + 1) / n) ** (1 / 3)
        share = max(2 * min(reach, 0.9 * level, 0.9 * (1 - level)), _LEAST_NEAR / n)
        width = weighted_quantile(abs(off), off_weights, min(share, 1))
        width = width or self.variance**0.5
        kernel = np.exp(-1.5 * (residuals / width) ** 2) * 3**0.5 / _ROOT_2_PI / width
        # The rows that the fit passes through would fake a density.
        is_on = abs(residuals) < abs(off).min()
        kernel[is_on] = np.average(kernel[~is_on], weights=weights[~is_on])
        is_on |= residuals == 0
        factor = 4 * np.sqrt(self.variance / 2)
        # Those rows count as below it by the share that balances the intercept.
        lacking = weights @ (level - ((residuals < 0) & ~is_on))
        below = np.clip(lacking / (weights @ is_on or 1), 0, 1)
        return Influence(
            slopes=factor * (level - np.where(is_on, below, residuals < 0)),
            squares=np.full(len(residuals), factor**2 * level * (1 - level)),
            curvature=factor * kernel,
            leeway=factor * np.outer([below - 1, below], is_on),
        )

    def noise(self, residuals: Array, weights: Array, df: float) -> dict[str, Any]:
        """Give the residuals' own quantiles, as the density only serves to fit one.

        Any fit passes through df rows. Further ones are ties, which new rows have too.
        """
        off = _off_the_fit(residuals, weights)
        if len(residuals) - len(off[0]) <= 2 * df:
            residuals, weights = off
        return {"noise_quantiles": weighted_quantile(residuals, weights, NOISE_LEVELS)}


def _off_the_fit(residuals: Array, weights: Array) -> tuple[Array, Array]:
    """Leave out the rows that the fit passes through, unless that is all of them."""
    is_off = abs(residuals) > 1e-7 * weighted_quantile(abs(residuals), weights, 0.9)
    return (
        (residuals[is_off], weights[is_off]) if is_off.any() else (residuals, weights)
    )


class PinballLoss(PiecewiseLinearLoss):
    def start(self, weights: Array, offset: Array | None) -> Start:
        y = self.y if offset is None else self.y - offset[0]
        level = self.high / (self.high - self.low)
        return Start(
            np.array([weighted_quantile(y, weights, level)]),
            np.zeros(1, dtype=bool),
            1.0,
        )

    def rounding(self, weights: Array) -> float:
        return rounding_of_loss(self.y, weights, self.unit)
