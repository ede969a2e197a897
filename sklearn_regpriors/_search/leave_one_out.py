"""Leave-one-out error of a Gaussian prior, from one factorisation.

Leaving row i out divides its residual by one less its leverage (Rifkin & Lippert 2007).
Each function returns the weighted mean squared error and its standard error, (k, L).
"""

from collections.abc import Iterator

import numpy as np

from .._accuracy import EXACT_FIT, NEARLY_EXACT
from .._data import LeastSquares
from .._linalg import Array, squared_norms
from .._model import Model
from .._solvers import Profile, Ray, Spectrum
from .deviance_walk import DevianceWalk
from .grid import Grid
from .search import Search
from .walk import Curve


def leave_one_out(spectrum: Spectrum, lam: Array) -> tuple[Array, Array]:
    shrunk = lam / (spectrum.eigenvalues[:, None] + lam)
    errors = _Errors(spectrum.problem, spectrum.problem.yty, len(lam))
    for basis, misfit, complement in _by_rows(spectrum, shrunk):
        for target, z in enumerate(spectrum.z):
            residuals = basis @ (z[:, None] * shrunk)
            residuals += misfit[:, target, None]
            errors.add(target, residuals, complement)
    return errors.mean_and_se()


def profiled_leave_one_out(
    profile: Profile, ray: Ray, lam: Array
) -> tuple[Array, Array]:
    """The special columns' residuals E add ``E inv(E'X + l2) E'`` to the hat matrix."""
    spectrum, l2 = profile.spectrum(ray, lam), np.diag(ray.base.l2[profile.index])
    shrunk = lam / (spectrum.eigenvalues[:, None] + lam)
    errors = _Errors(spectrum.problem, spectrum.problem.yty[-1:], len(lam))
    for basis, misfit, complement in _by_rows(spectrum, shrunk):
        residuals = np.empty(complement.shape)
        for i, t in enumerate(lam):
            each = misfit + basis @ (spectrum.z * shrunk[:, i]).T
            products = profile.products(t)
            solved = np.linalg.solve(products[:-1, :-1] + l2, each[:, :-1].T).T
            residuals[:, i] = each[:, -1] - solved @ products[-1, :-1]
            complement[:, i] -= np.einsum("ij,ij->i", solved, each[:, :-1])
        errors.add(0, residuals, complement)
    return errors.mean_and_se()


def newton_curve(
    model: Model, search: Search, name: str, ray: Ray, grid: Grid
) -> Curve:
    """Return the approximate leave-one-out score under any other likelihood."""

    def evaluate(t: Array) -> Curve:
        scores, problem = model.solver.leave_one_out(ray, t), model.problem
        mean, se = np.array([[scores.sum()], [scores.std() * len(scores) ** 0.5]])
        return Curve(t, mean / problem.weight, se / problem.weight, 0 * t)

    return DevianceWalk(model, grid).run(search, name, evaluate)


def _by_rows(spectrum: Spectrum, shrunk: Array) -> Iterator[tuple[Array, Array, Array]]:
    """Yield by rows: U, least squares' residuals, and one less each leverage."""
    problem = spectrum.problem
    for basis, misfit, weights in spectrum.left_vectors():
        outside = (
            1 - problem.intercept * weights / problem.weight - squared_norms(basis.T)
        )
        # For a row that least squares fits exactly, these two are mere rounding.
        # Far below zero, that rounding is U's, and cancels only if it is kept.
        exact = (outside < EXACT_FIT) & (outside > -NEARLY_EXACT)
        outside[exact], misfit[exact] = 0, 0
        basis = basis[:, spectrum.n_flat :]
        complement = outside[:, None] + basis**2 @ shrunk
        # A row that flat features fit by themselves says nothing about the penalty.
        complement[exact & (squared_norms(basis.T) < EXACT_FIT**2)] = np.inf
        yield basis, misfit, complement


class _Errors:
    """Sums of the squared errors and of their squares, in units that keep the range."""

    def __init__(self, problem: LeastSquares, yty: Array, n_penalties: int) -> None:
        self._problem, self._yty = problem, yty + 1e-300
        self._sums = np.zeros((2, len(yty), n_penalties))

    def add(self, target: int, residuals: Array, complement: Array) -> None:
        residuals /= complement
        residuals *= self._yty[target] ** -0.5
        residuals *= residuals
        self._sums[:, target] += residuals.sum(axis=0), squared_norms(residuals)

    def mean_and_se(self) -> tuple[Array, Array]:
        (total, squares), n = self._sums, self._problem.n_rows
        spread = np.sqrt(np.maximum(squares - total**2 / n, 0) * n / max(n - 1, 1))
        unit = self._yty[:, None] / self._problem.weight
        return total * unit, spread * unit
