"""Asymmetric Laplace noise, whose mode is a quantile. At the median it is Laplace's."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from .._linalg import Array
from .._solvers import PiecewiseLinearLoss, Start, kinked_method
from .robust import Robust, rounding_of_loss, typical_size, weighted_quantile

NOISE_LEVELS = special.ndtr(np.linspace(-4, 4, 161))


@dataclass(eq=False)
class QuantileFamily(Robust):
    """Minus the log density is ``2 pinball(r) / s``, with ``s = sqrt(sigma2 / 2)``."""

    is_smooth = False
    method = staticmethod(kinked_method)

    level: float

    def loss(self, y: Array) -> "PinballLoss":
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

    def influence(self, residuals: Array, weights: Array) -> tuple[Array, Array]:
        """The curvature is Powell's kernel estimate, with Hall and Sheather's width."""
        level, z = self.level, special.ndtri(self.level)
        off, off_weights = _off_the_fit(residuals, weights)
        density = np.exp(-z * z / 2) / np.sqrt(2 * np.pi)
        reach = (
            5.76 * density**2 / (2 * z * z + 1) / max(len(off), off_weights.sum())
        ) ** (1 / 3)
        reach = min(reach, 0.9 * level, 0.9 * (1 - level))
        below, above = weighted_quantile(
            off, off_weights, [level - reach, level + reach]
        )
        width = (
            (above - below) / 2
            or typical_size(abs(off), off_weights)
            or self.variance**0.5
        )
        # The rows that the fit passes through would fake a density.
        is_off = abs(residuals) >= abs(off).min()
        kernel = (
            np.exp(-((residuals / width) ** 2) * 1.5) * np.sqrt(1.5 / np.pi) / width
        )
        kernel = np.where(
            is_off, kernel, np.average(kernel[is_off], weights=weights[is_off])
        )
        factor = 4 * np.sqrt(self.variance / 2)
        is_below = np.where(is_off, residuals < 0, 0.5)  # else rounding would decide
        return factor * (level - is_below), factor * kernel

    def noise(self, residuals: Array, weights: Array) -> dict[str, Any]:
        """Give the residuals' own quantiles, as the density only serves to fit one."""
        return {
            "noise_quantiles": weighted_quantile(
                *_off_the_fit(residuals, weights), NOISE_LEVELS
            )
        }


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
