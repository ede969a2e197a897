"""The penalties to try, which follow the data's units."""

from typing import Literal, NamedTuple

import numpy as np

from .._data import LeastSquares
from .._linalg import Array, median
from .._solvers import Ray, Solver

_TAIL = 10 ** (-np.arange(1, 15) / 2)


class Grid(NamedTuple):
    """Falling penalties: `main`, then a sparse tail for data with next to no noise."""

    main: Array
    # The norm over the weight of the columns that act last; 0 to walk the whole grid.
    weak_column: float
    kind: Literal["l1", "l2", "local"]  # "local" is a short walk near a known optimum

    @property
    def tail(self) -> Array:
        return self.main[-1] * _TAIL

    def thinned(self, stride: int) -> Grid:
        return (
            self._replace(main=self.main[::stride]) if len(self.main) > stride else self
        )


def _steps(top: float, bottom: float, per_decade: int) -> Array:
    count = int(np.log10(top / bottom) * per_decade + 1.5)
    return top * 10 ** (-np.arange(count) / per_decade)


def _weakest(problem: LeastSquares, sizes: Array) -> float:
    """Return the least size, or for wide data, whose paths are costly, the median."""
    return float(sizes.min() if len(sizes) < problem.n_rows else median(sizes))


def grid_along(solver: Solver, name: str, ray: Ray) -> Grid:
    """Return the penalties to try for the scale of this name."""
    return (
        _lambda1_grid(solver, ray)
        if name == "b"
        else _lambda2_grid(solver.problem, ray)
    )


def _lambda1_grid(solver: Solver, ray: Ray) -> Grid:
    """Start where the first coefficient enters, and end far below the typical one."""
    problem, weights = solver.problem, ray.direction.l1
    used = (weights > 0) & (problem.norms > 0)
    sizes = problem.norms[used] / weights[used]
    if not len(sizes) or not problem.yty[0]:
        return Grid(np.array([1.0, 0.5]), 1.0, "l1")
    entries, largest = solver.lambda_max(ray), np.sqrt(problem.yty[0]) * sizes
    entries = entries[entries > 1e-12 * largest]
    if not len(entries):  # the bounds or the other features leave nothing to gain
        entries = largest
    top, weak = entries.max(), _weakest(problem, sizes)
    bottom = min(1e-4 * top, 1e-3 * median(entries), 1e-3 * top * weak / sizes.max())
    return Grid(_steps(top, bottom, 16), weak, "l1")


def _lambda2_grid(problem: LeastSquares, ray: Ray) -> Grid:
    """Run from next to no degrees of freedom to far below the weakest column."""
    squares, weights = problem.norms**2, ray.direction.l2
    used = (weights > 0) & (squares > 0)
    if not used.any():
        return Grid(np.array([1.0, 0.5]), 1.0, "l2")
    sizes = squares[used] / weights[used]
    total, weak = sizes.sum(), _weakest(problem, sizes)
    if problem.can_factorise:
        main = _steps(1e3 * total, min(1e-6 * total, 1e-4 * weak), 8)
    else:  # each point is an iterative solve
        top = 1e3 * max(total / min(len(sizes), problem.n_rows), sizes.max() / 100)
        main = _steps(top, 1e-2 * weak, 4)
    return Grid(main, weak * max(len(sizes) / problem.n_rows, 1), "l2")
