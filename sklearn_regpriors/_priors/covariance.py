"""A Gaussian prior with correlated coefficients: a plain ridge in another basis."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._accuracy import EPS
from .._data import AnyProblem
from .._linalg import Array
from .elastic import ElasticPrior


@dataclass(eq=False)
class CovariancePrior(ElasticPrior):
    """``w = centre + root u`` with ``u ~ N(0, tau2 I)``. The coordinates are u."""

    centre: Any = field(kw_only=True)
    root: Array = field(kw_only=True)

    @classmethod
    def of_each(
        cls, priors: list[ElasticPrior], covariance: Array, n_outputs: int
    ) -> list[ElasticPrior]:
        """Give priors with one common tau2 the covariance ``tau2 covariance``."""
        root = _square_root(covariance) * np.ravel(priors[0].relative_scale)[0]
        if n_outputs > 1:  # the classes are independent, and alike
            root = np.kron(np.eye(n_outputs), root)
        plain = np.float64(1), np.float64(0), None
        scales = (
            {k: np.ravel(v)[0] for k, v in each.scales.items()} for each in priors
        )
        return [
            cls(root.shape[1], s, *plain, centre=priors[0].mean, root=root)
            for s in scales
        ]

    @property
    def basis(self) -> Array:
        return self.root

    def standardized(self, x_std: Array) -> Self:
        return replace(self, root=self.root / np.where(x_std > 0, x_std, 1.0)[:, None])

    def with_offset(self, column: int) -> Self:
        is_offset = np.arange(len(self.root)) == column
        centre = np.where(is_offset, 1, self.centre)
        return replace(self, centre=centre, root=self.root * ~is_offset[:, None])

    def restate(self, problem: AnyProblem) -> AnyProblem:
        if np.any(self.centre):
            problem = problem.minus(np.full(problem.n_features, self.centre))
        return problem.transformed(self.root)

    def coordinates(self, coefs: Array) -> None:
        return None

    def coefficients(self, coordinates: Array) -> Array:
        return self.centre + coordinates @ self.root.T


def _square_root(covariance: Array) -> Array:
    """Return L of full column rank with ``LL' = covariance``, whatever its units."""
    std = np.sqrt(abs(covariance.diagonal()))
    divisor = np.where(std > 0, std, 1.0)
    correlation = covariance / divisor / divisor[:, None]
    values, vectors = np.linalg.eigh((correlation + correlation.T) / 2)
    if abs(correlation - correlation.T).max() > 1e-6 or values[0] < -1e-6 * values[-1]:
        raise ValueError(
            "prior_covariance must be symmetric and positive semi-definite."
        )
    keep = values > 4 * EPS * np.sqrt(len(values)) * values[-1]
    if not keep.any():
        return np.zeros((len(values), 1))
    return vectors[:, keep] * np.sqrt(values[keep]) * std[:, None]
