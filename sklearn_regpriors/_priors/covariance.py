"""A Gaussian prior with correlated coefficients: a plain ridge in another basis."""

from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from .._accuracy import EPS
from .._data import Problem
from .._linalg import Array, count, squared_norms
from .._solvers import Constraints
from .elastic import ElasticPrior

_ON_BOUND = 1e-11  # a distance, relative to the terms that a coefficient sums


@dataclass(eq=False)
class CovariancePrior(ElasticPrior):
    """``w = centre + root u``, where the coordinates u have independent priors.

    `root` is square, and is the identity for the features outside the covariance. So
    each coordinate takes the scales of the feature in its place. The bounds on w are
    `limits`, and bind the coordinates as the box's constraints.
    """

    centre: Any = field(kw_only=True)
    root: Array = field(kw_only=True)
    limits: tuple[Array, Array] | None = field(kw_only=True)
    is_raw: Array = field(kw_only=True)  # in the data's units, even if standardised

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.limits is None:
            return
        root, (lower, upper) = self.root * self.box.free, self.limits
        floors = np.append(lower - self.centre, self.centre - upper)
        normals = np.vstack([root, -root])
        is_used = (floors > 0) | (floors > -np.inf) & normals.any(axis=1)
        if count(is_used):
            constraints = Constraints(normals[is_used], floors[is_used])
            self.box = self.box._replace(constraints=constraints)

    @classmethod
    def of_each(
        cls,
        priors: list[ElasticPrior],
        covariance: Array,
        index: Array,
        n_outputs: int,
        is_raw: bool,
    ) -> list[ElasticPrior]:
        """Give these columns, of one tau2, the covariance ``tau2 covariance``."""
        first, k = priors[0], max(n_outputs, 1)
        root: Array = np.eye(first.n_features // k)
        root[np.ix_(index, index)] = _square_root(covariance)
        raw = np.tile(np.isin(np.arange(len(root)), index) & is_raw, k)
        root = np.kron(np.eye(k), root)  # the classes are independent, and alike
        shape = first.relative_scale * root.any(axis=0), np.float64(0), None
        extras = {"centre": first.mean, "root": root, "limits": first.bounds}
        extras["is_raw"] = raw
        return [cls(len(root), each.scales, *shape, **extras) for each in priors]

    @property
    def basis(self) -> Array:
        return self.root

    def bounds_array(self) -> Array:
        return np.array(self.limits) if self.limits else super().bounds_array()

    def without_limits(self) -> Self:
        return replace(self, limits=None)

    def standardized(self, x_std: Array) -> Self:
        divisor = np.where((x_std > 0) & ~self.is_raw, x_std, 1.0)
        return replace(self, root=self.root / divisor[:, None])

    def with_offset(self, column: int) -> Self:
        is_offset = np.arange(len(self.root)) == column
        root = self.root * ~is_offset[:, None]
        return replace(
            self,
            relative_scale=np.where(root.any(axis=0), self.relative_scale, 0),
            centre=np.where(is_offset, 1, self.centre),
            root=root,
            limits=self.limits and tuple(np.where(is_offset, 1, self.limits)),
        )

    def proper_root(self) -> Array:
        """Return a root of the coefficients' covariance, with 0 for the flat ones."""
        std = super().std()
        return self.root * np.where(std < np.inf, std, 0)

    def std(self) -> Array:
        std = np.sqrt(squared_norms(self.proper_root().T))
        return np.where(np.isinf(super().std()), np.inf, std)

    def restate[AnyProblem: Problem](self, problem: AnyProblem) -> AnyProblem:
        if np.any(self.centre):
            problem = problem.minus(np.full(problem.n_features, self.centre))
        return problem.transformed(self.root)

    def coordinates(self, coefs: Array) -> None:
        return None

    def coefficients(self, coordinates: Array) -> Array:
        coefs = self.centre + coordinates @ self.root.T
        if self.limits is None:
            return coefs
        rounding = _ON_BOUND * (abs(self.centre) + abs(coordinates) @ abs(self.root.T))
        for bound in self.limits:
            coefs = np.where(abs(coefs - bound) <= rounding, bound, coefs)
        return np.clip(coefs, *self.limits)


def _square_root(covariance: Array) -> Array:
    """Return L with ``LL' = covariance``, whose columns past the rank are 0."""
    std = np.sqrt(abs(covariance.diagonal()))
    divisor = np.where(std > 0, std, 1.0)
    correlation = covariance / divisor / divisor[:, None]
    values, vectors = np.linalg.eigh((correlation + correlation.T) / 2)
    if abs(correlation - correlation.T).max() > 1e-6 or values[0] < -1e-6 * values[-1]:
        raise ValueError(
            "prior_covariance must be symmetric and positive semi-definite."
        )
    keep = values > 4 * EPS * np.sqrt(len(values)) * values[-1]
    return vectors * np.sqrt(np.where(keep, values, 0)) * std[:, None]
