"""Gaussian noise, whose loss is least squares itself."""

import numpy as np

from .. import _speed as speed
from .._data import LeastSquares
from .._linalg import Array, count
from .._priors import ElasticPrior
from .._solvers import Solution, Solver, Stopping
from .base import Likelihood


class Gaussian(Likelihood[LeastSquares, Solver]):
    """``y ~ N(intercept + x'w, sigma2 / weight)``."""

    def solver(
        self,
        problem: LeastSquares,
        prior: ElasticPrior,
        stopping: Stopping,
        start: Array | None,
    ) -> Solver:
        if start is not None and not prior.is_gaussian:
            support = count(start) // len(start)
            start = start if speed.repays_warm_start(problem.n_rows, support) else None
        return Solver(prior.restate(problem), prior.box, stopping, start)

    def intercepts(
        self, problem: LeastSquares, coefs: Array, solution: Solution
    ) -> Array:
        return problem.y_mean - coefs @ problem.x_mean

    def dispersion(self, solver: Solver, solution: Solution) -> Array:
        """Return ``RSS / (n - df)`` (Reid, Tibshirani & Friedman 2016)."""
        problem = solver.problem
        unused = problem.n_contrasts - solution.df
        rss = problem.rss(solution.values)
        return np.maximum(
            rss / np.where(unused > 1e-13, unused, np.inf), problem.noise_floor
        )
