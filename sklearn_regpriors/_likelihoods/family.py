"""The likelihoods whose loss is minimised by iterating over the rows."""

from abc import abstractmethod
from typing import Any, ClassVar

import numpy as np

from .._accuracy import EPS
from .._linalg import Array
from .._priors import ElasticPrior
from .._solvers import (
    Loss,
    Newton,
    NewtonSolver,
    Observations,
    Solution,
    Stopping,
    Terms,
)
from .base import Likelihood


class Family(Likelihood[Observations, NewtonSolver]):
    score_name: ClassVar[str]  # of the held-out score

    is_smooth: ClassVar[bool] = True
    is_of_classes: ClassVar[bool] = False

    method: ClassVar[Any] = Newton  # which minimises over a set of columns

    @abstractmethod
    def loss(self, y: Array) -> Loss:
        """Return the loss of these values of one target."""

    @abstractmethod
    def nat(self, score: float) -> float:
        """Return what a unit of log likelihood adds to a total held-out score.

        `score` is the mean one, which tells the dispersion.
        """

    def count_fractions(self, y: Array, weights: Array) -> Array:
        """Count the values of y, and of y times its weight, that are not whole."""
        return np.zeros(2)

    def description(self, n_fractions: Array) -> dict[str, Any]:
        """Return what predictions need to know."""
        return {}

    def log_constant(self, y: Array, weights: Array) -> float:
        """Return the log likelihood plus the loss; NaN where there is no density."""
        return np.nan

    def pearson(self, terms: Terms, eta: Array) -> Array:
        """Return each row's squared Pearson residual, whose mean is the dispersion."""
        return np.ones(len(terms.loss))

    def dispersion(self, solver: NewtonSolver, solution: Solution) -> Array:
        """Return Pearson's statistic over ``n - df``, for the solver's last fit."""
        problem, point = solver.problem, solver.point
        total = self.pearson(point.terms, point.eta) @ problem.objective.weights
        unused = problem.n_contrasts - solution.df
        estimate = total / np.where(unused > 1e-13, unused, np.inf)
        return np.maximum(estimate, problem.yty * EPS**2 / problem.n_rows)

    def solver(
        self,
        problem: Observations,
        prior: ElasticPrior,
        stopping: Stopping,
        start: Array | None,
    ) -> NewtonSolver:
        return NewtonSolver(
            prior.restate(problem), prior.box, stopping, start, self.method
        )

    def intercepts(
        self, problem: Observations, coefs: Array, solution: Solution
    ) -> Array:
        assert solution.levels is not None
        shifts = (coefs * problem.x_mean).reshape(len(coefs), problem.n_outputs, -1)
        intercepts = solution.levels - shifts.sum(axis=2)
        if problem.n_outputs == 1:
            return intercepts[:, 0]
        return intercepts - intercepts.mean(axis=1, keepdims=True)
