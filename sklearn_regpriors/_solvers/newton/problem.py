"""The problem that Newton's method takes: a loss of ``offset + level + X coef``."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from ..._data import Data, Fold, Gathered, Predictors, Problem, Split, predictors_of
from ..._linalg import Array
from .loss import Loss, RowHessian, Start, Terms


class Objective(NamedTuple):
    """``Σ weight loss(offset + X coef)``, where X ends with the intercept's column."""

    X: Predictors
    loss: Loss
    weights: Array  # 0 for the rows outside a fold, so that all folds share one X
    offset: Array | None

    def linear_predictor(self, coef: Array) -> Array:
        eta = self.X.apply(coef.reshape(self.loss.n_outputs, -1))
        return eta if self.offset is None else eta + self.offset

    def at(self, coef: Array, eta: Array | None = None) -> Point:
        eta = self.linear_predictor(coef) if eta is None else eta
        return Point(self, coef, eta, self.loss.terms(eta))


class Point:
    """The loss at some coefficients, which are flattened from (K, columns)."""

    def __init__(
        self, objective: Objective, coef: Array, eta: Array, terms: Terms
    ) -> None:
        self.objective, self.coef, self.eta, self.terms = objective, coef, eta, terms
        self.loss = float(terms.loss.dot(objective.weights))

    @property
    def residual(self) -> Array:
        return self.terms.residual * self.objective.weights

    @cached_property
    def gradient(self) -> Array:
        """``X' residual``, the direction in which the loss falls."""
        return self.objective.X.correlate(self.residual).ravel()

    @property
    def hessian(self) -> RowHessian:
        _, loss, weights, _ = self.objective
        return loss.hessian(self.terms.curvature, weights)


@dataclass(eq=False)
class Observations(Problem):
    """Rows under a loss. Its K outputs' coefficients are laid end to end."""

    data: Data  # the user's rows with weight, those outside a fold included
    objective: Objective

    @classmethod
    def of(cls, data: Data, intercept: bool, loss: Loss) -> Self:
        X, centre, std, rms = predictors_of(data, intercept)
        weights = np.ones(data.n_rows) if data.weights is None else data.weights
        weight, k = float(weights.sum()), loss.n_outputs
        curvature = weight * loss.start(weights, None).curvature
        return cls(
            can_factorise=data.can_factorise,
            is_sparse=data.is_sparse,
            intercept=intercept,
            n_rows=data.n_rows,
            weight=weight,
            x_mean=np.tile(centre, k),
            x_std=np.tile(std, k),
            norms=np.tile(rms * np.sqrt(curvature), k),
            yty=np.array([curvature * loss.unit**2]),
            data=data,
            objective=Objective(X, loss, weights, None),
        )

    @property
    def n_outputs(self) -> int:
        return self.objective.loss.n_outputs

    @cached_property
    def start(self) -> Start:
        _, loss, weights, offset = self.objective
        return loss.start(weights, offset)

    @property
    def _curvature(self) -> float:
        return self.yty[0] / self.objective.loss.unit**2 / self.weight

    def under(self, loss: Loss) -> Self:
        """Return the problem with a loss of about the same curvature."""
        yty = self.yty * (loss.unit / self.objective.loss.unit) ** 2
        return replace(self, yty=yty, objective=self.objective._replace(loss=loss))

    def fold(self, split: Split) -> Fold:
        """Return the problems of the training rows and of the held-out rows."""
        n, (X, loss, weights, _) = self.n_rows, self.objective
        rows, test = split.training_rows(n), split.test
        in_training, held_out = (
            weights * np.bincount(x, minlength=n) for x in (rows, test)
        )
        if split.shares is not None:
            in_training, held_out = weights * (1 - split.shares), weights * split.shares
        train = self._with(len(rows), Objective(X, loss, in_training, None))
        return Fold(train, self._with(len(test), Objective(X, loss, held_out, None)))

    def _with(self, n_rows: int, objective: Objective) -> Self:
        weight = float(objective.weights.sum())
        return replace(self, n_rows=n_rows, weight=weight, objective=objective)

    def with_levels(self, coefs: Array, levels: Array | float) -> Array:
        """Put each output's level after its coefficients."""
        joined = np.empty((self.n_outputs, self.objective.X.n_columns))
        joined[:, :-1], joined[:, -1] = coefs.reshape(self.n_outputs, -1), levels
        return joined.ravel()

    def minus(self, coef: Array) -> Self:
        offset = self.objective.linear_predictor(self.with_levels(coef, 0))
        return replace(self, objective=self.objective._replace(offset=offset))

    def transformed(self, basis: Array) -> Self:
        X, k = self.objective.X, self.n_outputs
        if X.derived.get("basis") is not basis:
            p, r = len(basis) // k, basis.shape[1] // k  # each output has the same
            used = basis[:p, :r] * (self.norms[:p, None] > 0)
            new = Gathered.of(X.apply(np.hstack([used.T, np.zeros((r, 1))])).T)
            squares = new.squares(self.objective.weights)[:-1] * self._curvature
            squares *= squares > 1e-26 * self.norms[:p] ** 2 @ used**2  # rounding
            X.derived.update(basis=basis, transformed=(new, np.tile(squares**0.5, k)))
        new, norms = X.derived["transformed"]
        objective = self.objective._replace(X=new)
        return replace(
            self, is_sparse=False, x_mean=0 * norms, norms=norms, objective=objective
        )
