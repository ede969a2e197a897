"""What priors and searches know of the data, whatever the likelihood."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Self

from .._linalg import Array


@dataclass(eq=False)
class Problem(ABC):
    """A loss to minimise over p coefficients. It never changes.

    `norms` and `yty` are those of least squares, or of the least squares that is about
    as curved as the loss.
    """

    can_factorise: bool  # as decided for all the rows, so that the folds agree
    is_sparse: bool
    intercept: bool
    n_rows: int
    weight: float
    x_mean: Array  # (p,) what the columns are centred on; zero without an intercept
    x_std: Array  # (p,) standard deviations, 0 for a constant column
    norms: Array  # (p,) of the columns, 0 for one that says nothing
    yty: Array  # (k,)

    @property
    def n_features(self) -> int:
        return len(self.norms)

    @property
    def n_targets(self) -> int:
        return len(self.yty)

    @property
    def n_contrasts(self) -> int:
        """The observations that the intercept leaves, which bound the rank."""
        return self.n_rows - self.intercept

    @abstractmethod
    def minus(self, coef: Array) -> Self:
        """Return the problem in the coefficients less `coef`."""

    @abstractmethod
    def transformed(self, basis: Array) -> Self:
        """Return the problem with ``X basis`` for X."""
