"""A likelihood times a prior, on data: it gives the MAP and the posterior."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import cycle, repeat
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.utils import Bunch

from ._accuracy import FOLD_TOL
from ._data import Fold, Folds, LeastSquares, Problem
from ._inference import GaussianPosterior, gaussian_posterior, propagate
from ._likelihoods import Likelihood
from ._linalg import Array, count
from ._priors import PENALTY_NAMES, ElasticPrior, scale_to_penalty
from ._solvers import (
    NewtonSolver,
    Ray,
    Solution,
    Solver,
    Spectrum,
    Stopping,
    prior_sd_of,
)

_UNUSED = {"b": np.inf, "tau2": np.inf}  # an "auto" scale that no search set is flat


class Fit(NamedTuple):
    """The MAP of one target, and the scales at which it is the MAP."""

    coef: Array
    intercept: float
    coordinates: Array  # `coef` as the solvers see it
    df: float  # without the intercept
    sigma2: float
    scales: dict[str, Any]
    n_iter: int
    search: Bunch | None = None  # the candidates, where a search chose the scales
    log_evidence: float = np.nan  # where it came at no cost


class FoldSolver(NamedTuple):
    solver: Any  # of the training rows
    test: Any  # the held-out rows, as a problem of the same kind
    share: float  # of all the rows' weight, in the training rows

    def select(self, target: int) -> FoldSolver:
        test = self.test.select(slice(target, target + 1))
        return FoldSolver(self.solver.select(target), test, self.share)

    def held_out(self, ray: Ray, ts: Array) -> tuple[Array, Array]:
        """Score the penalties of all rows, which shrink with the training weight."""
        if count(ray.base.l1) or count(ray.base.l2):
            ray = Ray(ray.base.times(self.share), ray.direction)
        return self.solver.held_out(ray, ts * self.share, self.test)


@dataclass(eq=False)
class Model[AnyProblem: Problem, AnySolver: Solver | NewtonSolver]:
    """Targets that share a prior. Its solvers keep the warm starts and the factors."""

    original: AnyProblem  # in the user's coefficients
    likelihood: Likelihood[AnyProblem, AnySolver]
    prior: ElasticPrior
    solver: AnySolver
    folds: Folds[FoldSolver] | None
    _spectrum: Spectrum | None = field(default=None, init=False)  # the last one

    @classmethod
    def of(
        cls,
        problem: AnyProblem,
        likelihood: Likelihood[AnyProblem, AnySolver],
        prior: ElasticPrior,
        stopping: Stopping,
        folds: Folds[Fold] | None = None,
        start: Array | None = None,
    ) -> Self:
        def solver_of(fold: Fold) -> FoldSolver:
            rough = stopping._replace(tol=max(stopping.tol, FOLD_TOL))
            solver = likelihood.solver(fold.train, prior, rough, None)
            share = fold.train.weight / problem.weight
            return FoldSolver(solver, prior.restate(fold.test), share)

        start = None if start is None else prior.coordinates(start)
        solver = likelihood.solver(problem, prior, stopping, start)
        solvers = folds.map(solver_of) if folds else None
        return cls(problem, likelihood, prior, solver, solvers)

    @property
    def problem(self: Model) -> AnyProblem:
        """The problem in the prior's coordinates."""
        return self.solver.problem

    def each_target(self: Model) -> Iterator[Model]:
        if self.problem.n_targets == 1:
            return iter([self])
        return map(self._select, range(self.problem.n_targets))

    def _select(self: GaussianModel, target: int) -> GaussianModel:
        one = slice(target, target + 1)
        return replace(
            self,
            original=self.original.select(one),
            likelihood=self.likelihood.select(one),
            solver=self.solver.select(target),
            folds=self.folds and self.folds.map(lambda fold: fold.select(target)),
        )

    def fit(self, sigma2: float, **learned: Any) -> list[Fit]:
        """Return each target's MAP, with these values for the scales to be learned."""
        penalties = {
            PENALTY_NAMES[name]: scale_to_penalty(name, value, sigma2)
            for name, value in learned.items()
        }
        solution = self.solver.solve(self.prior.penalty(sigma2, **penalties))
        k = len(solution.values)
        return self.fits_of(solution, [sigma2] * k, [learned])

    def fit_without_df(self: GaussianModel, sigma2: float) -> list[Fit]:
        """Like `fit` at given scales, but df is NaN unless it comes at no cost."""
        solution = self.solver.solve(self.prior.penalty(sigma2), with_df=False)
        return self.fits_of(solution, [sigma2], [{}])

    def fits_of(
        self,
        solution: Solution,
        sigma2: Any,
        learned: Sequence[dict[str, Any]],
        searches: Iterable[Bunch | None] = repeat(None),
        log_evidence: Iterable[float] = repeat(np.nan),
    ) -> list[Fit]:
        """Put a solution in the user's terms. Each argument has a row a target.

        The `learned` scales may instead have one row for all.
        """
        coefs, intercepts = self._in_users_terms(solution)
        scales = cycle(self.prior.filled_scales(_UNUSED | each) for each in learned)
        found = coefs, intercepts, solution.values, solution.df, sigma2, scales
        return list(map(Fit, *found, repeat(solution.n_iter), searches, log_evidence))

    def path(self, name: str, scales: Array, sigma2: float) -> tuple[Array, ...]:
        """Return one target's coefs, intercepts and df at these values of a scale."""
        lambdas = scale_to_penalty(name, scales, sigma2)
        order = np.argsort(-lambdas, kind="stable")
        on_ray = (lambdas[order] > 0) & (lambdas[order] < np.inf)
        solutions = []
        if len(rows := order[on_ray]):
            solutions.append(
                self.solver.path(self.prior.ray(name, sigma2), lambdas[rows])
            )
        for row in order[~on_ray]:  # flat or pinned, which changes the box
            prior = self.prior.filled(**{name: scales[row]})
            solver = self.likelihood.solver(
                self.original, prior, self.solver.stopping, None
            )
            solutions.append(solver.solve(prior.penalty(sigma2)))
        parts = [(*self._in_users_terms(found), found.df) for found in solutions]
        places = np.argsort(np.concatenate([rows, order[~on_ray]]))
        return tuple(np.concatenate(part)[places] for part in zip(*parts))

    def _in_users_terms(self, solution: Solution) -> tuple[Array, Array]:
        coefs = self.prior.coefficients(solution.values)
        return coefs, self.likelihood.intercepts(self.original, coefs, solution)

    def spectrum(self: GaussianModel, l2: Array, with_vectors: bool = True) -> Spectrum:
        """Return the factorisation that gives the fits at all multiples of `l2`."""
        prior_sd = prior_sd_of(self.problem, l2, self.prior.box.free)
        if not with_vectors:
            return Spectrum(self.problem, prior_sd, with_vectors=False)
        last = self._spectrum
        if last is None or not np.array_equal(last.prior_sd, prior_sd):
            last = self._spectrum = Spectrum(self.problem, prior_sd)
        return last

    def posterior(
        self: GaussianModel, fit: Fit, log_evidence: float | None = None
    ) -> GaussianPosterior:
        """Return the only target's posterior, at the scales of its fit.

        If its `log_evidence` is known, only that is wanted, and no covariance is found.
        """
        return gaussian_posterior(
            self.original,
            self.solver,
            self.prior.filled(**fit.scales),
            fit.sigma2,
            self.likelihood.sigma2 is None,
            bool(self.prior.given),
            fit.coordinates,
            fit.df,
            log_evidence,
        )

    def log_evidence(self: GaussianModel, fit: Fit) -> float:
        """Return the only target's. It is stationary in the sites, so few sweeps do."""
        prior = self.prior.filled(**fit.scales)
        penalty = prior.penalty(fit.sigma2)
        return propagate(
            self.problem, penalty, self.solver.box, fit.sigma2, tol=3e-2
        ).log_evidence


type GaussianModel = Model[LeastSquares, Solver]
