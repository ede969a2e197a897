"""What Newton's method needs of a likelihood. A loss never sees X.

Linear predictors η have the shape (K, n): K is the number of classes for the
multinomial, and 1 for every other loss.
"""

from abc import ABC, abstractmethod
from typing import ClassVar, NamedTuple, Self

import numpy as np

from ..._data import Effort, Predictors
from ..._linalg import Array


class Terms(NamedTuple):
    """The loss of each row, and its derivatives in η. None has the weights."""

    loss: Array  # (n,)
    residual: Array  # (K, n) minus the first derivative
    curvature: Array  # (K, n) the second; for the multinomial, the probabilities


class Influence(NamedTuple):
    """What a sandwich covariance needs of each row's loss, without its weight."""

    slopes: Array  # minus the first derivative in η
    squares: Array  # an estimate of their mean square
    curvature: Array  # and of the second derivative
    leeway: Array  # (2, n) the least and the most that a kink lets the slope change
    majorant: Array | None = None  # a positive curvature, where the loss is not convex


class Start(NamedTuple):
    """About the best fit that has only intercepts."""

    levels: Array  # (K,)
    is_absent: Array  # (K,) y is 0 in every row, so the level has no finite optimum
    curvature: float  # of a typical row


class Loss(ABC):
    """Minus the log likelihood of some y, times the dispersion."""

    n_outputs = 1
    unit = 1.0  # the change of η over which the curvature changes
    is_convex: ClassVar[bool] = True
    is_smooth: ClassVar[bool] = True  # or else the curvature jumps
    is_of_classes: ClassVar[bool] = True
    score_factor: ClassVar[float] = 1.0  # from a mean loss to the usual held-out score

    @abstractmethod
    def terms(self, eta: Array) -> Terms: ...

    @abstractmethod
    def start(self, weights: Array, offset: Array | None) -> Start: ...

    @abstractmethod
    def of_rows(self, rows: Array | slice) -> Self: ...

    def harm(self, change: Array) -> Array:
        """Return for each row a positive number if endless such change ruins its fit.

        It is negative where the row's loss instead falls to 0.
        """
        return abs(change[0])

    def rounding(self, weights: Array) -> float:
        """Return the error of the total loss, where its terms cancel."""
        return 0.0

    def was_seen(self, is_absent: Array) -> Array:
        """Tell which rows a fit could predict, if its `Start` has these absent."""
        return ~is_absent

    def hessian(self, curvature: Array, weights: Array) -> RowHessian:
        return RowHessian(curvature, weights)


class RowHessian:
    """The loss's Hessian in η, which has one number for each row."""

    def __init__(self, curvature: Array, weights: Array) -> None:
        self._curvature, self._weights = curvature, weights
        self.diagonal = curvature * weights

    def times(self, change: Array) -> Array:
        return self.diagonal * change

    def gram(self, X: Predictors, columns: list[Array], effort: Effort) -> Array:
        """Return the Hessian in the coefficients of each output's `columns`."""
        return X.gram([(columns[0], np.sqrt(self.diagonal[0]))], effort)

    def matrices(self) -> Array:
        """Return each row's block, (n, K, K)."""
        return self.diagonal[0, :, None, None]


class SoftmaxHessian(RowHessian):
    """Each row has the block ``weight (diag(p) - pp')``, for its probabilities p."""

    def __init__(self, curvature: Array, weights: Array) -> None:
        super().__init__(curvature, weights)
        self.diagonal *= 1 - curvature

    def times(self, change: Array) -> Array:
        shares = self._curvature
        return (change - (shares * change).sum(axis=0)) * shares * self._weights

    def gram(self, X: Predictors, columns: list[Array], effort: Effort) -> Array:
        gram = -X.gram(
            list(zip(columns, self._curvature * np.sqrt(self._weights))), effort
        )
        start = 0
        for index, diagonal in zip(columns, self.diagonal):  # a difference would cancel
            own = slice(start, start := start + len(index))
            gram[own, own] = X.gram([(index, np.sqrt(diagonal))], effort)
        return gram

    def matrices(self) -> Array:
        shares = self._curvature.T
        blocks = (np.eye(shares.shape[1]) - shares[:, None]) * shares[..., None]
        return blocks * self._weights[:, None, None]
