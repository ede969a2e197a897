"""Counts and amounts: the Tweedie family with a log link, with Poisson and Gamma."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy import special

from .._accuracy import EPS
from .._linalg import Array, count
from .._solvers import Loss, Start, Terms
from .family import Family

_MAX_EXPONENT = 300.0  # far past any fit, and safe to multiply by y and the weights
_ABSENT_MEAN = 1e-15  # where y is 0 in every row


@dataclass(eq=False)
class TweedieFamily(Family):
    """y has the mean ``μ = exp(η)`` and the variance ``sigma2 μ^power / weight``."""

    score_name = "deviance"

    power: float

    def loss(self, y: Array) -> Loss:
        return TweedieLoss(y, self.power)

    def nat(self, score: float) -> float:
        return 2 * score

    def count_fractions(self, y: Array, weights: Array) -> Array:
        totals = y * weights  # of rates, which may have been rounded to float32
        is_off = abs(totals - totals.round()) > 1e-6 * totals
        return np.array([count(y % 1), count(is_off)])

    def description(self, n_fractions: Array) -> dict[str, Any]:
        is_whole, is_rate = n_fractions == 0
        return {"power": self.power, "is_whole": is_whole, "is_rate": is_rate}

    def log_constant(self, y: Array, weights: Array) -> float:
        """Only the pure Poisson model has a density here: that of y times weight."""
        if self.power != 1 or self.sigma2 is None or self.sigma2[0] != 1:
            return np.nan
        counts = y * weights
        return np.sum(
            special.xlogy(counts, counts) - counts - special.gammaln(counts + 1)
        )

    def pearson(self, terms: Terms, eta: Array) -> Array:
        return (terms.residual**2 * _exp((self.power - 2) * eta))[0]


def _exp(exponent: Array) -> Array:
    return np.exp(np.minimum(exponent, _MAX_EXPONENT))


class TweedieLoss(Loss):
    """Half the unit deviance, ``∫ (t - y) / t^power dt`` from y to μ."""

    score_factor, is_of_classes = 2.0, False

    def __init__(self, y: Array, power: float) -> None:
        self._y, self._power = y, power
        self._log_y = np.log(np.where(y > 0, y, 1))
        self._size = y if power == 1 else y ** (2 - power)

    def of_rows(self, rows: Array | slice) -> Self:
        return type(self)(self._y[rows], self._power)

    def terms(self, eta: Array) -> Terms:
        y, power, gap = self._y, self._power, eta - self._log_y
        if power == 1:
            mean = _exp(eta)
            residual = y - mean
            return Terms((-residual - y * gap)[0], residual, mean)
        if power == 2:
            ratio = _exp(-gap)
            residual = ratio - 1
            return Terms((residual + gap)[0], residual, ratio)
        push, pull = y * _exp((1 - power) * eta), _exp((2 - power) * eta)
        loss = (pull - self._size) / (2 - power) - (push - self._size) / (1 - power)
        curvature = (2 - power) * pull + (power - 1) * push
        if power > 2:  # the loss is not convex, so lean towards Fisher's scoring
            curvature = np.maximum(curvature, pull / 2)
        return Terms(loss[0], push - pull, curvature)

    def start(self, weights: Array, offset: Array | None) -> Start:
        is_absent, power = not count(weights * self._y), self._power
        if offset is None:
            level = np.log(weights @ self._y / weights.sum() + is_absent * _ABSENT_MEAN)
        else:
            y = self._y + is_absent * _ABSENT_MEAN
            level = special.logsumexp((1 - power) * offset[0], b=weights * y)
            level -= special.logsumexp((2 - power) * offset[0], b=weights)
        return Start(
            np.array([level]), np.array([is_absent]), np.exp((2 - power) * level)
        )

    def rounding(self, weights: Array) -> float:
        gap = min(abs(self._power - 1) or 1, abs(self._power - 2) or 1)
        return 10 * EPS / gap * (self._size * (1 + abs(self._log_y))).dot(weights)

    def harm(self, change: Array) -> Array:
        return np.where(self._y > 0, abs(change[0]), change[0])
