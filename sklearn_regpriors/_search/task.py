"""What a search is given, and what it gives back."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from sklearn.utils import Bunch

from .._design import Design, Fold
from .._linalg import Array
from .._prior import Prior, swap_gaussian, swap_laplace
from .._solvers import Solver

# Opens a named stage of at most so many steps. It gives a function to call after each
# step, which tells whether the user has asked to stop.
Tracker: TypeAlias = Callable[[str, int], AbstractContextManager[Callable[[], bool]]]


class Task(NamedTuple):
    """Targets that share one prior. The anchor is out of `design` and `folds`."""

    design: Design
    folds: list[Fold]
    prior: Prior
    sigma2: Array | None  # one for each target; None to learn
    criterion: str
    factorises: bool  # whether the search may be that of a Gaussian prior's spectrum
    one_se: bool
    groups: Array | None  # a code from 0 for each feature
    tol: float
    max_iter: int
    n_jobs: int | None
    start: Array | None
    track: Tracker
    basis: tuple[Array, Array] | None = None  # B and m, where coef = m + B u

    def select(self, target: int) -> "Task":
        one = slice(target, target + 1)
        return self._replace(
            design=self.design.select(target),
            folds=[fold.select(target) for fold in self.folds],
            sigma2=None if self.sigma2 is None else self.sigma2[one],
            start=None if self.start is None else self.start[one],
        )

    def each_target(self) -> Iterator["Task"]:
        return map(self.select, range(len(self.design.yty)))

    def transformed(self, basis: Array) -> "Task":
        """Return the task for u, with a plain prior, in ``coef = mean + basis u``."""
        ones = np.ones(basis.shape[1])
        flat = np.inf * ones
        return self._replace(
            design=self.design.transformed(basis),
            folds=[fold.transformed(basis) for fold in self.folds],
            prior=Prior(flat, self.prior.tau2[0] * ones, ones, 0 * ones, (-flat, flat)),
            start=None,
            basis=(basis, self.prior.mean),
        )

    def coefficients(self, offsets: Array) -> Array:
        """Turn the solvers' results into the user's coefficients."""
        if self.basis is None:
            return self.prior.coefficients(offsets)
        return self.basis[1] + offsets @ self.basis[0].T

    def solver(self) -> Solver:
        solver = Solver(self.design, self.prior.box, self.tol, self.max_iter)
        if self.start is not None:
            solver.start_from(self.start)
        return solver


class Estimate(NamedTuple):
    """The fit of one target. `b` and `tau2` fill the scales that were learned."""

    offsets: Array  # the coefficients less the prior's anchor
    df: float  # without the intercept
    sigma2: float
    b: Any = np.inf
    tau2: Any = np.inf
    search: Bunch | None = None
    n_iter: int = 1
    converged: bool = True


def search_record(
    criterion: str,
    lambda1: Array,
    lambda2: Array,
    sigma2: Any,
    score: Array,
    score_se: Array | None,
    best: int,
) -> Bunch:
    """Return the public record of a search, with a row for each candidate."""
    return Bunch(
        criterion=criterion,
        lambda1=lambda1,
        lambda2=lambda2,
        b=swap_laplace(lambda1, sigma2),
        tau2=swap_gaussian(lambda2, sigma2),
        score=score,
        score_se=score_se,
        best_index=int(best),
    )


def residual_variance(design: Design, rss: Any, df: Any) -> Array:
    """Return ``RSS / (n - df)``, kept positive and finite."""
    left = design.dof - df
    return np.maximum(rss / np.where(left > 1e-13, left, np.inf), design.noise_floor)
