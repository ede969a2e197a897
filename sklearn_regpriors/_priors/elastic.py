"""The product of a Laplace and a Gaussian density, whose mode is the elastic net."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from scipy import special

from .._accuracy import PINNED_VARIANCE
from .._linalg import Array, count
from .._solvers import Penalty, Ray
from .base import Prior

PENALTY_NAMES = {"b": "lambda1", "tau2": "lambda2"}
_LAPLACE_START = 100.0  # of tau / b, past which a series has more digits


def scale_to_penalty(name: str, value: Any, sigma2: Any) -> Any:
    """Return ``λ1 = 2 sigma2 / b`` or ``λ2 = sigma2 / tau2``. It is its own inverse."""
    return (2 if name == "b" else 1) * np.float64(sigma2) / value


class Groups(NamedTuple):
    labels: Array
    codes: Array  # each feature's position in `labels`


@dataclass(eq=False)
class ElasticPrior(Prior):
    """``exp(-|w - mean| / (b r) - (w - mean)² / (2 tau2 r²))``, r the relative scale.

    Ridge has ``b = inf``, and the lasso has ``tau2 = inf``.
    """

    groups: Groups | None = None  # each learns a tau2 of its own

    def __post_init__(self) -> None:
        super().__post_init__()
        # The solvers' weights: of given scales at sigma2 = 1, and of the rest at λ = 1.
        self._given, self._learned, self.has_auto = {}, {}, False
        size = self.relative_scale
        if self._may_pin:
            size = np.where(self.box.free, size, np.inf)
        for name, weight in (("b", 1 / size), ("tau2", 1 / (size * size))):
            scale = self.scales[name] + 1e-300  # a pinned weight then stays 0
            given = weight / scale
            if count(is_auto := scale != scale):
                given, self.has_auto = np.where(is_auto, 0, given), True
                if count(learned := weight * is_auto):
                    self._learned[name] = learned
            if count(given):
                self._given[name] = given

    def _has_no_width(self) -> Any:
        b, tau2, size = self.scales["b"], self.scales["tau2"], self.relative_scale
        least = PINNED_VARIANCE
        return (b < least) | (tau2 < least) | (size * size < least)

    @property
    def learned(self) -> list[str]:
        """The scales that are to be learned, for some feature on which they act."""
        return list(self._learned)

    @property
    def given(self) -> list[str]:
        """The scales that are given, for some feature that is not flat or pinned."""
        return list(self._given)

    @property
    def is_gaussian(self) -> bool:
        return not ("b" in self._learned or "b" in self._given or self.box.is_bounded)

    def penalty(self, sigma2: float = 0, lambda1: Any = 0, lambda2: Any = 0) -> Penalty:
        """Return the solvers' weights: given scales at `sigma2`, learned ones at λ."""
        l1, l2 = penalty = Penalty(np.zeros(self.n_features), np.zeros(self.n_features))
        for name, weight in self._given.items():
            (l1 if name == "b" else l2)[:] = sigma2 * weight
        if "b" in self._learned:
            l1 += lambda1 / 2 * self._learned["b"]  # the solvers halve the objective
        if "tau2" in self._learned:
            l2 += lambda2 * self._learned["tau2"]
        if self.box.is_bounded:  # a bound that cuts the mean off leaves a slope at 0
            l1 += l2 * abs(self.anchor - self.mean)
        return penalty

    def ray(self, name: str, sigma2: float = 0, lambda2: float = 0) -> Ray:
        """Return the penalties as the λ of this learned scale runs from 0."""
        return Ray(
            self.penalty(sigma2, 0, lambda2), self.penalty(**{PENALTY_NAMES[name]: 1})
        )

    def std(self) -> Array:
        """Return each coefficient's before any bounds, once all scales are filled."""
        l1, l2 = replace(self, bounds=None).penalty(sigma2=1)
        # In units of tau, |w| is a standard normal's excess over this threshold.
        start = l1 / np.sqrt(l2 + 1e-300)
        near = np.minimum(start, _LAPLACE_START)
        excess = np.sqrt(2 / np.pi) / special.erfcx(near / np.sqrt(2)) - near
        variance = np.where(
            start < _LAPLACE_START, (1 - near * excess) / l2, 2 / (l1**2 + 5 * l2)
        )
        return np.where(self._has_no_width(), 0.0, np.sqrt(variance))

    def relaxed(self) -> Self:
        """Return the prior that learns each scale that is neither flat nor pinned."""
        scales = {
            name: np.where((scale > 0) & (scale < np.inf), np.nan, scale)[()]
            for name, scale in self.scales.items()
        }
        return replace(self, scales=scales)
