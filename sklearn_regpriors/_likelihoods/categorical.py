"""Classes: the logistic loss for two, and the symmetric multinomial for more."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from .._linalg import Array
from .._solvers import Loss, SoftmaxHessian, Start, Terms
from .family import Family

_ABSENT_SHARE = 1e-15  # the probability of a class that has no row


@dataclass(eq=False)
class Categorical(Family):
    """y holds the positions of the classes. The dispersion is 1."""

    score_name, is_of_classes = "log loss", True

    n_classes: int

    def loss(self, y: Array) -> Loss:
        if self.n_classes == 2:
            return LogisticLoss(2 * y - 1)
        return MultinomialLoss(y.astype(np.intp), self.n_classes)

    def nat(self, score: float) -> float:
        return 1.0

    def log_constant(self, y: Array, weights: Array) -> float:
        return 0.0


class LogisticLoss(Loss):
    """``log(1 + exp(-s η))``, where the sign s is that of the class."""

    def __init__(self, signs: Array) -> None:
        self._signs = signs

    def of_rows(self, rows: Array | slice) -> Self:
        return type(self)(self._signs[rows])

    def terms(self, eta: Array) -> Terms:
        margin = eta * self._signs
        odds = np.exp(-abs(margin))  # against the likelier class, so at most 1
        loss = np.log1p(odds)
        loss -= np.minimum(margin, 0)
        missed = np.expm1(-loss)  # minus the probability of the other class
        odds /= np.square(1 + odds)
        return Terms(loss[0], -missed * self._signs, odds)

    def start(self, weights: Array, offset: Array | None) -> Start:
        positive = weights.dot(self._signs > 0) / weights.sum()
        share = min(max(positive, _ABSENT_SHARE), 1 - _ABSENT_SHARE)
        level = np.log(share / (1 - share))
        if offset is not None:
            level -= np.average(offset[0], weights=weights)
        return Start(
            np.array([level]), np.array([share != positive]), share * (1 - share)
        )

    def harm(self, change: Array) -> Array:
        return -self._signs * change[0]


class MultinomialLoss(Loss):
    """``log Σ_k exp(η_k - η_y)``."""

    def __init__(self, labels: Array, n_classes: int) -> None:
        self._labels, self.n_outputs = labels, n_classes
        self._own = labels * len(labels) + np.arange(len(labels))  # in a flattened η

    def of_rows(self, rows: Array | slice) -> Self:
        return type(self)(self._labels[rows], self.n_outputs)

    def terms(self, eta: Array) -> Terms:
        top = eta.max(axis=0)
        shares, gap = np.exp(eta - top), top - eta.take(self._own)
        own = shares.take(self._own)
        shares.put(self._own, 0)  # so that a row that is fitted well keeps its digits
        others = shares.sum(axis=0)
        residual = shares / -(total := own + others)
        residual.put(self._own, others / total)
        shares.put(self._own, own)
        return Terms(gap + np.log1p(own - 1 + others), residual, shares / total)

    def start(self, weights: Array, offset: Array | None) -> Start:
        found = np.bincount(self._labels, weights, self.n_outputs) / weights.sum()
        levels = np.log(np.maximum(found, _ABSENT_SHARE))
        if offset is not None:
            levels -= np.average(offset, axis=1, weights=weights)
        return Start(levels, found == 0, np.mean(found * (1 - found)) + _ABSENT_SHARE)

    def harm(self, change: Array) -> Array:
        gaps = change - change.take(self._own)
        worst = gaps.max(axis=0)
        return np.where(worst > 0, worst, gaps.min(axis=0))

    def was_seen(self, is_absent: Array) -> Array:
        return ~is_absent[self._labels]

    def hessian(self, curvature: Array, weights: Array) -> SoftmaxHessian:
        return SoftmaxHessian(curvature, weights)
