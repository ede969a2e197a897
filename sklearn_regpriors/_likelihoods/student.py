"""Student's t noise, whose degrees of freedom may be learned with its scale."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from scipy import special

from .._linalg import Array
from .._solvers import Influence, Loss, Start, Terms
from .robust import Robust, rounding_of_loss, typical_size, weighted_quantile

_MOST_DOF = 1000.0  # all but Gaussian
_USUAL_DOF = 10.0
_LEAST_CURVATURE = 0.05  # of the majorising one
_MAX_DISTINCT, _BINS_A_DECADE = 2000, 100  # of squared residuals


@dataclass(eq=False)
class StudentFamily(Robust):
    """``y = η + sqrt(sigma2) t``."""

    dof: float | None  # None to learn it
    least_dof: float = 1.0  # of those that are tried

    def loss(self, y: Array) -> Loss:
        assert self.dof
        return StudentLoss(y, self.variance, self.dof)

    @property
    def has_unknowns(self) -> bool:
        return self.sigma2 is None or self.dof is None

    def allowing_ties(self, y: Array, weights: Array) -> Self:
        """The scale would fall to 0 if ``dof / (dof + 1)`` of y had one value."""
        tied = weights[y == weighted_quantile(y, weights, 0.5)].sum() / weights.sum()
        tied = max(tied, weights[y == y.min()].sum() / weights.sum())
        if self.sigma2 is not None or not np.ptp(y):
            return self
        if self.dof and self.dof <= tied / (1 - tied):
            raise ValueError(
                f"{tied:.0%} of y has one value, so a t with {self.dof:g} degrees of "
                'freedom has no scale. Use more of them, or "auto"; or for amounts '
                "that are often 0, a Tweedie likelihood."
            )
        return replace(self, least_dof=np.clip(3 * tied / (1 - tied), 1, _MOST_DOF / 2))

    def distance(self, other: Self) -> float:
        assert self.dof and other.dof
        return max(super().distance(other), 2 * abs(1 / self.dof - 1 / other.dof))

    def rescaling(
        self, other: Self, residuals: Array, weights: Array
    ) -> dict[str, float]:
        """An L1 penalty goes with the slopes' sd, and an L2 one with the noise."""
        spreads, pulls = np.transpose(
            [x._slope_moments(residuals, weights) for x in (self, other)]
        )
        growth, spread = other.variance / self.variance, spreads[1] / spreads[0]
        return {
            "b": growth / spread**0.5,
            "tau2": growth / spread * pulls[1] / pulls[0],
        }

    def _slope_moments(self, residuals: Array, weights: Array) -> tuple[Any, Any]:
        _, squares, curvature, *_ = self.influence(residuals, weights)
        return squares @ weights + 1e-280, np.maximum(curvature, 1e-3) @ weights

    def refitted(
        self, residuals: Array, weights: Array, floor: float, like: Self
    ) -> Self:
        """Maximise the likelihood over sigma2 at each dof, and then over those."""
        n = max(len(weights), weights.sum())
        squares, shares = _binned(residuals**2 + floor, weights)
        log_dofs = np.linspace(np.log(self.least_dof), np.log(_MOST_DOF), 25)
        dofs = np.exp(log_dofs) if self.dof is None else np.array([self.dof])
        if self.sigma2 is None:
            start = typical_size(squares, shares) * 2
            variances = _best_variances(squares, shares, dofs, start)
        else:
            variances = np.full(len(dofs), self.variance)
        dof, variance = dofs[0], variances[0]
        if self.dof is None:
            tails = np.log1p(squares / (dofs * variances)[:, None]) @ shares
            scores = (
                -special.betaln(0.5, dofs / 2)
                - (np.log(dofs * variances) + (dofs + 1) * tails) / 2
            )
            # A weak prior, as a fit through a few rows mimics heavy tails.
            scores = scores * n + 2 * np.log(dofs / (dofs + _USUAL_DOF))
            dof = np.exp(place := _vertex(log_dofs, scores))
            variance = np.exp(np.interp(place, log_dofs, np.log(variances)))
        return replace(
            like,
            sigma2=np.array([variance]) if self.sigma2 is None else self.sigma2,
            dof=float(dof),
        )

    def influence(self, residuals: Array, weights: Array) -> Influence:
        assert self.dof
        ratio = residuals**2 / (self.dof * self.variance)
        pull = (1 + 1 / self.dof) / (1 + ratio)
        slopes, curvature = pull * residuals, pull * (1 - ratio) / (1 + ratio)
        return Influence(slopes, slopes**2, curvature, np.zeros((2, len(slopes))), pull)

    def noise(self, residuals: Array, weights: Array, df: float) -> dict[str, Any]:
        return {"dof": self.dof}


def _binned(squares: Array, weights: Array) -> tuple[Array, Array]:
    """Return values and their shares of the weight. Many are merged into bins."""
    if len(squares) > _MAX_DISTINCT:
        bins = (np.log10(squares / squares.min()) * _BINS_A_DECADE).astype(np.intp)
        totals = np.bincount(bins, weights * squares)
        weights = np.bincount(bins, weights)
        squares = totals[weights > 0] / weights[weights > 0]
        weights = weights[weights > 0]
    return squares, weights / weights.sum()


def _best_variances(squares: Array, shares: Array, dofs: Array, start: float) -> Array:
    """Solve ``mean((dof + 1) r² / (dof sigma2 + r²)) = 1``, by Newton's method."""
    variances = np.full(len(dofs), start)
    for _ in range(100):
        parts = squares / ((dofs * variances)[:, None] + squares)
        level = parts @ shares
        step = (
            np.log((dofs + 1) * level) * level / (parts * (1 - parts) @ shares + 1e-300)
        )
        variances *= np.exp(step := np.clip(step, -3, 3))
        if abs(step).max() < 1e-6:
            break
    return variances


def _vertex(places: Array, scores: Array) -> float:
    """Return the peak of the parabola through the best score and its neighbours."""
    if not 0 < (best := scores.argmax()) < len(scores) - 1:
        return places[best]
    before, top, after = scores[best - 1 : best + 2]
    shift = (after - before) / (2 * (2 * top - before - after))
    return places[best] + shift * (places[1] - places[0])


class StudentLoss(Loss):
    """``sigma2 (dof + 1) / 2 log(1 + r² / (dof sigma2))``, which is not convex.

    Where its curvature is low or negative, a share of the majorising one stands in.
    """

    is_of_classes = is_convex = False

    def __init__(self, y: Array, variance: float, dof: float) -> None:
        self._y, self._variance, self._dof = y, variance, dof
        self.unit = variance**0.5

    def of_rows(self, rows: Array | slice) -> Self:
        return type(self)(self._y[rows], self._variance, self._dof)

    def terms(self, eta: Array) -> Terms:
        residual, dof = self._y - eta, self._dof
        ratio = np.square(residual) / (dof * self._variance)
        loss = np.log1p(ratio[0]) * (self._variance * (dof + 1) / 2)
        kept = 1 / (1 + ratio)
        pull = kept * (1 + 1 / dof)
        return Terms(
            loss, pull * residual, pull * np.maximum(2 * kept - 1, _LEAST_CURVATURE)
        )

    def start(self, weights: Array, offset: Array | None) -> Start:
        level = weighted_quantile(
            self._y if offset is None else self._y - offset[0], weights, 0.5
        )
        return Start(
            np.array([level]),
            np.zeros(1, dtype=bool),
            (self._dof + 1) / (self._dof + 3),
        )

    def rounding(self, weights: Array) -> float:
        return rounding_of_loss(self._y, weights, self.unit)
