"""What the posterior of one target gives, however it was computed."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from .._data import Data
from .._linalg import Array
from .._solvers import Covariance
from .._speed import BLAS_DENSITY
from .debiasing import Debiasing


@dataclass(eq=False)
class TargetPosterior(ABC):
    mean: Array
    dof: float  # of Student's t, where sigma2 is integrated out; else inf
    log_evidence: float
    x_mean: Array
    y_mean: float
    level_variance: float  # of the fit at `x_mean`; 0 without an intercept
    noise_variance: float  # of a row of the mean weight; 0 for classes
    bounds: Array  # (2, p)
    # Where this one is debiased, that before, which describes the predictions.
    plain: TargetPosterior | None = field(default=None, kw_only=True)

    if TYPE_CHECKING:  # a subclass stores it or computes it

        @property
        def covariance(self) -> Covariance: ...

    @property
    def std(self) -> Array:
        return np.sqrt(self.covariance.diagonal())

    @property
    def intercept_std(self) -> float:
        return np.sqrt(
            self.level_variance + self.covariance.along(self.x_mean[None])[0]
        )

    @property
    @abstractmethod
    def note(self) -> str:
        """One plain line on what the intervals allow for."""

    @abstractmethod
    def interval(self, tails: Array) -> Array:
        """Return the lower ends and the upper ends, given the levels of equal tails."""

    def contrast(self, weights: Array, tails: Array) -> Array:
        """Return the mean, the sd and the interval's ends of ``weights'w``."""
        mean = float(weights @ self.mean)
        std = np.sqrt(self.covariance.along(weights[None])[0])
        used = np.flatnonzero(weights)
        if len(used) == 1:
            ends = np.sort(self.interval(tails)[:, used[0]] * weights[used])
        else:
            bounds = np.sort(self.bounds[:, used] * weights[used], axis=0).sum(axis=1)
            ends = self._ends_of_sum(weights, mean, std, bounds, tails)
        return np.array([mean, std, *ends])

    @abstractmethod
    def _ends_of_sum(
        self, weights: Array, mean: float, std: float, bounds: Array, tails: Array
    ) -> Array:
        """Return the interval of ``weights'w``, which has these moments and bounds."""

    @abstractmethod
    def positive(self) -> Array:
        """Return the probability that each coefficient is above 0."""

    def debiased(self, debiasing: Debiasing, sigma2: float) -> Self:
        raise NotImplementedError

    def sample(self, n: int, rng: Any) -> Array:
        raise NotImplementedError

    def parts(self) -> list[TargetPosterior]:
        """Return the posterior of each row of `coef_` that this one covers."""
        return [self]

    def linear_predictor(self, data: Data) -> tuple[Array, Array]:
        """Return the mean and the variance of each row's η."""
        if self.plain:
            return self.plain.linear_predictor(data)
        covariance, centre = self.covariance, self.x_mean
        if data.is_sparse and data.X.nnz < BLAS_DENSITY * math.prod(data.X.shape):
            spread = covariance.along_sparse(data.X.tocsr(), centre)
        else:
            parts = [covariance.along(chunk.X - centre) for chunk in data.chunks()]
            spread = np.concatenate(parts)
        mean = data.linear_predictor(self.mean, self.y_mean - centre @ self.mean)
        return mean, self.level_variance + spread


class DrawnPosterior(TargetPosterior):
    """A posterior that is known by its draws."""

    if TYPE_CHECKING:

        @property
        def _coefs(self) -> Array: ...

    @cached_property
    def covariance(self) -> Covariance:
        return Covariance.of_root((self._coefs - self.mean) / np.sqrt(len(self._coefs)))

    def interval(self, tails: Array) -> Array:
        return _ends_of_draws(self._coefs, self.bounds, tails)

    def _ends_of_sum(
        self, weights: Array, mean: float, std: float, bounds: Array, tails: Array
    ) -> Array:
        sums = self._coefs @ weights[:, None]
        return _ends_of_draws(sums, bounds[:, None], tails)[:, 0]

    def positive(self) -> Array:
        return (self._coefs > 0).mean(axis=0)


def _ends_of_draws(draws: Array, bounds: Array, tails: Array) -> Array:
    """Return equal tails, or an interval that ends at a bound if that is shorter.

    Equal tails could never cover a coefficient that is on its bound.
    """
    levels = [*tails, tails[1] - tails[0], 2 * tails[0]]
    low, high, from_lower, to_upper = np.quantile(
        draws, levels, axis=0, method="weibull"
    )
    ends = np.array([[low, high], [bounds[0], from_lower], [to_upper, bounds[1]]])
    return ends[np.diff(ends, axis=1)[:, 0].argmin(axis=0), :, np.arange(len(low))].T
