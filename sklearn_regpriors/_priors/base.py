"""What every prior has: named scales, a mean, a size for each feature, and bounds."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from .._data import Problem
from .._linalg import Array, count
from .._solvers import Box


@dataclass(eq=False)
class Prior:
    """Each value is one NumPy scalar for all the features, or an array (p,).

    The solvers work in *coordinates*: the coefficients less `anchor`, which is the
    point within the bounds that is nearest to the mean. So they always shrink to 0.
    """

    n_features: int
    scales: dict[str, Any]  # NaN where they are to be learned
    relative_scale: Any  # it multiplies the prior's standard deviation
    mean: Any
    bounds: tuple[Array, Array] | None

    def __post_init__(self) -> None:
        self.anchor, box = self.mean, Box.unbounded(self.n_features)
        if self.bounds is not None:
            self.anchor = np.clip(self.mean, *self.bounds)
            box = Box.between(*(side - self.anchor for side in self.bounds))
        pinned = self._has_no_width()
        self._may_pin = self.bounds is not None or bool(count(pinned))
        self.box = box.pin(pinned) if self._may_pin else box

    def _has_no_width(self) -> Any:
        """Tell which coefficients the scales pin to their mean."""
        raise NotImplementedError

    def filled(self, **values: Any) -> Self:
        """Return the prior with these values for the scales that were to be learned."""
        return replace(self, scales=self.filled_scales(values))

    def filled_scales(self, values: dict[str, Any]) -> dict[str, Any]:
        scales = self.scales.copy()
        for name, value in values.items():
            if (scale := scales[name]).ndim:
                scales[name] = np.where(np.isnan(scale), value, scale)
            elif scale != scale:
                scales[name] = np.float64(value)
        return scales

    def standardized(self, x_std: Array) -> Self:
        """Return this prior as stated for features of unit variance."""
        divisor = np.where(x_std > 0, x_std, 1.0)
        return replace(self, relative_scale=self.relative_scale / divisor)

    def with_offset(self, column: int) -> Self:
        """Return the prior that holds this column's coefficient at 1."""
        is_offset = np.arange(self.n_features) == column
        bounds: Any = self.bounds and tuple(
            np.where(is_offset, 1.0, side) for side in self.bounds
        )
        size = np.where(is_offset, 0, self.relative_scale)
        mean = np.where(is_offset, 1, self.mean)
        return replace(self, relative_scale=size, mean=mean, bounds=bounds)

    def restate[AnyProblem: Problem](self, problem: AnyProblem) -> AnyProblem:
        """Return the problem in coordinates."""
        if not count(self.anchor):
            return problem
        return problem.minus(np.full(problem.n_features, self.anchor))

    def coordinates(self, coefs: Array) -> Array | None:
        """Return a start for the solvers, or None where that is not worth finding."""
        return coefs - self.anchor

    def coefficients(self, coordinates: Array) -> Array:
        """Return the user's coefficients, exactly on a bound where the solver was."""
        coefs = self.anchor + coordinates
        if self.bounds is None:
            return coefs
        for bound, wall in zip(self.bounds, self.box[:2]):
            coefs = np.where((coordinates == wall) & (wall != 0), bound, coefs)
        return np.clip(coefs, *self.bounds)

    def without_limits(self) -> Self:
        """Return the prior without those bounds that are the box's constraints."""
        return self

    def bounds_array(self) -> Array:
        """Return the lower and upper bounds as rows, infinite where there are none."""
        return np.array(self.bounds or Box.unbounded(self.n_features)[:2])

    @property
    def basis(self) -> Array | None:
        """The derivative of the coefficients by the coordinates, unless it is I."""
        return None
