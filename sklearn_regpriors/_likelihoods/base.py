"""What the model and the searches need of a likelihood."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

from .._data import Problem
from .._linalg import Array
from .._priors import ElasticPrior
from .._solvers import NewtonSolver, Solution, Solver, Stopping


@dataclass(eq=False)
class Likelihood[AnyProblem: Problem, AnySolver: Solver | NewtonSolver](ABC):
    sigma2: Array | None  # the dispersion of each target; None to learn it

    @property
    def has_unknowns(self) -> bool:
        return self.sigma2 is None

    def select(self, targets: slice) -> Self:
        return (
            self if self.sigma2 is None else replace(self, sigma2=self.sigma2[targets])
        )

    @abstractmethod
    def solver(
        self,
        problem: AnyProblem,
        prior: ElasticPrior,
        stopping: Stopping,
        start: Array | None,
    ) -> AnySolver:
        """Return what minimises the loss plus a penalty, in the prior's coordinates."""

    @abstractmethod
    def intercepts(
        self, problem: AnyProblem, coefs: Array, solution: Solution
    ) -> Array:
        """Return the best intercept for each row of a solution's `coefs`."""

    @abstractmethod
    def dispersion(self, solver: AnySolver, solution: Solution) -> Array:
        """Return each target's sigma2, as estimated from a solution's residuals."""
