"""Walk down the penalties where each costs Newton steps, so in few strides."""

from collections.abc import Callable
from typing import Any

import numpy as np

from .._linalg import Array
from .._model import Model
from .grid import Grid
from .search import Search
from .walk import Curve, refined

# The first penalty, over the grid's, and the factor between two of them.
_FIRST = {"l1": 1.0, "l2": 1e-2, "local": 1.0}
_STRIDE = {"l1": 10 ** (-1 / 4), "l2": 10 ** (-1 / 2), "local": 10 ** (-1 / 4)}
_LEVEL_STRIDE = 0.1
# In units of log likelihood: a change that is none, and a rise that is overfitting.
_LEVEL, _RISE = 0.05, 5.0
_SEPARATED = 0.1  # a total loss so small that no row can speak for more confidence
_EXACT_FIT = 1e-6  # the share of the first error that counts as none
_MAX_POINTS = 100


class DevianceWalk:
    def __init__(self, model: Model, grid: Grid) -> None:
        self._likelihood: Any = model.likelihood
        self._problem, self._grid = model.problem, grid

    def run(
        self, search: Search, name: str, evaluate: Callable[[Array], Curve]
    ) -> Curve:
        """Evaluate falling penalties, as a stage of this name."""
        grid, points = self._grid, []
        t = grid.main[0] * _FIRST[grid.kind]
        with search.track(name, _MAX_POINTS) as step_done:
            for _ in range(_MAX_POINTS):
                points.append(evaluate(np.array([t])))
                curve = Curve(*map(np.concatenate, zip(*points)))
                is_level = self._changes(curve)[-1] < _LEVEL
                if step_done() or self._has_ended(curve, is_level):
                    break
                t *= _LEVEL_STRIDE if is_level else _STRIDE[grid.kind]
        # Separable classes gain a little for ever, at ever less credible coefficients.
        length = np.flatnonzero(self._changes(curve) >= _LEVEL)[-1] + 2
        curve = Curve(*(field[:length] for field in curve))
        return refined(curve, evaluate, _LEVEL * self._nat(curve))

    def _nat(self, curve: Curve) -> float:
        """Return a unit of log likelihood, as a change in the mean error."""
        least = max(curve.error.min(), _EXACT_FIT * abs(curve.error[0]), 1e-290)
        # Integer weights then give the walk of repeated rows.
        return self._likelihood.nat(least) / max(
            self._problem.n_rows, self._problem.weight
        )

    def _changes(self, curve: Curve) -> Array:
        return abs(np.diff(curve.error, prepend=np.inf)) / self._nat(curve)

    def _has_ended(self, curve: Curve, is_level: bool) -> bool:
        (ts, error, *_), grid, problem = curve, self._grid, self._problem
        best, t = curve.best(), ts[-1]
        if error[best] < _SEPARATED * self._nat(curve):
            return True
        if grid.kind == "local":
            return len(ts) - best > 2 or t <= grid.main[-1] * 1.01
        if t <= grid.main[-1] and (
            is_level or best < len(ts) - 1 or t <= grid.tail[-1]
        ):
            return True
        dispersion = self._likelihood.nat(max(error[best], 0))
        nat = dispersion / problem.n_rows
        rise = error[-1] - error[best]
        has_turned = len(ts) - best > 2 and error[-1] > error[-2]
        if not (has_turned and rise > min(_RISE * nat, error[best] / 4)):
            return False
        # Large columns make a plateau, so wait until small ones have had a chance.
        noise_sd = np.sqrt(dispersion * problem.weight / problem.n_rows)
        return t <= grid.weak_column * (3 if grid.kind == "l2" else 5 * noise_sd)
