"""What the robust likelihoods share: a loss that depends on the scale of the noise."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from .._accuracy import EPS
from .._linalg import Array
from .._solvers import Influence
from .family import Family


@dataclass(eq=False)
class Robust(Family):
    """Its `sigma2` must be set before it gives a loss. Weights count rows."""

    score_name = "loss"

    @property
    def variance(self) -> float:
        assert self.sigma2 is not None
        return self.sigma2[0]

    def allowing_ties(self, y: Array, weights: Array) -> Self:
        return self

    def distance(self, other: Self) -> float:
        return abs(np.log(self.variance / other.variance))

    def nat(self, score: float) -> float:
        return min(
            self.variance, 2 * score
        )  # the noise may be far below the null fit's

    @abstractmethod
    def refitted(
        self, residuals: Array, weights: Array, floor: float, like: Self
    ) -> Self:
        """Return `like`, with what we leave to be learned estimated from residuals.

        `floor` is the least sigma2.
        """

    @abstractmethod
    def rescaling(
        self, other: Self, residuals: Array, weights: Array
    ) -> dict[str, float]:
        """Return what multiplies each learned scale, for it to suit `other` as well."""

    @abstractmethod
    def influence(self, residuals: Array, weights: Array) -> Influence:
        """Return how each row bears on the fit."""

    @abstractmethod
    def noise(self, residuals: Array, weights: Array, df: float) -> dict[str, Any]:
        """Return what prediction intervals need to know of a new row's noise."""


def weighted_quantile(values: Array, weights: Array, levels: Any) -> Any:
    """Return values that are in the data, as if each were repeated by its weight."""
    if weights.min() < weights.max():
        return np.quantile(values, levels, weights=weights, method="inverted_cdf")
    places = np.ceil(np.multiply(levels, len(values))).astype(np.intp) - 1
    ordered = np.sort(values) if places.ndim else np.partition(values, places)
    return ordered[places]  # several times faster than by `np.quantile`


def typical_size(sizes: Array, weights: Array) -> float:
    """Return the median, or the mean where most of them are 0."""
    return weighted_quantile(sizes, weights, 0.5) or np.average(sizes, weights=weights)


def rounding_of(y: Array, weights: Array) -> float:
    """Return the least noise that the digits of a typical y can show."""
    return 100 * EPS * (typical_size(abs(y), weights) or 1.0)


def rounding_of_loss(y: Array, weights: Array, unit: float) -> float:
    """Return the rounding error of a summed loss whose slopes are about `unit`."""
    return 10 * EPS * unit * weights.sum() * typical_size(abs(y), weights)
