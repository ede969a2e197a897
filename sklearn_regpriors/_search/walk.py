"""Walk down a grid of penalties, until no weaker one can have a lower error."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .. import _speed as speed
from .._accuracy import TIE
from .._linalg import Array, residual_squares
from .._model import Model
from .._solvers import Ray
from .grid import Grid
from .search import Search

_MOST_FILLED = 0.6  # of the rows, by the support, past which a wide lasso gains no more
_LEAST_GAIN = 0.02  # of the error, for which a search goes on, or is refined
_LEAST_GROWTH = 5  # columns that must have entered before a rise counts as overfitting
_MAX_REFINEMENTS = 3


def first_least(errors: Array) -> int:
    least = errors.min()
    return int((errors <= least + TIE * abs(least)).argmax())


class Curve(NamedTuple):
    """Held-out error along falling penalties."""

    ts: Array
    error: Array
    se: Array
    filled: Array  # the share of the training rows that non-zero coefficients use up

    def best(self) -> int:
        """Return the position of the least error. Ties go to the stronger penalty."""
        return first_least(self.error)

    def pick(self, one_se: bool) -> int:
        best = self.best()
        if not one_se:
            return best
        return int((self.error <= self.error[best] + self.se[best]).argmax())


class Walk:
    """The walk stops where the error `_has_turned`, unless it `_may_dip_again`.

    Each point is judged by those before it, so the batches change nothing.
    """

    def __init__(self, model: Model, ray: Ray, grid: Grid) -> None:
        self._model, self._ray, self._grid = model, ray, grid
        self._problem = model.problem
        self._noise_at: dict[float, float] = {}

    def run(
        self, search: Search, name: str, batch: int, evaluate: Callable[[Array], Curve]
    ) -> Curve:
        """Evaluate the grid in batches, as a stage of this name."""
        grid, parts = self._grid, []
        pieces = [grid.main, grid.tail]
        if grid.kind == "l1" and batch > len(grid.main):  # so take the tail along
            pieces = [np.concatenate(pieces)]
        steps = [ts[i : i + batch] for ts in pieces for i in range(0, len(ts), batch)]
        with search.track(name, len(steps)) as step_done:
            for ts in steps:
                parts.append(evaluate(ts))
                curve = Curve(*map(np.concatenate, zip(*parts)))
                length = self._stop_index(curve)
                if step_done() or length:
                    break
        curve = Curve(*(field[:length] for field in curve))
        return refined(curve, evaluate, _LEAST_GAIN * curve.error.min())

    def _stop_index(self, curve: Curve) -> int | None:
        """Return how many points to keep once the rest cannot matter, else None."""
        n, p, error = self._problem.n_rows, self._problem.n_features, curve.error
        best, last = np.minimum.accumulate(error), len(self._grid.main) - 1
        done = np.zeros(len(error), dtype=bool)
        if self._grid.kind == "local":  # it ends after two points without a gain
            done[2:] = (best[2:] >= best[:-2]) & (error[2:] > best[2:])
            done[last:] = True
            return int(done.argmax()) + 1 if done.any() else None
        # The sparse tail goes on while it gains. Where it is cheap it is searched to
        # its end for a gain, since collinear columns can enter long after the others.
        gains = error[last:] < best[last - 1 : -1] * (1 - 1e-4)
        if p > speed.MAX_FEATURES_OF_WHOLE_PATH:
            done = self._has_turned(curve, best)
        if p > min(speed.MAX_FEATURES_OF_WHOLE_TAIL, n) and self._grid.weak_column:
            done[last:] |= ~gains
        for i in done.nonzero()[0].tolist():
            if not self._may_dip_again(Curve(*(field[: i + 1] for field in curve))):
                return i + 1
        if len(gains) == len(self._grid.tail) + 1:
            return last + int(np.max(gains.nonzero()[0] + 1, initial=0)) + 1
        return None

    def _has_turned(self, curve: Curve, best: Array) -> Array:
        """Tell where the error has clearly risen, or has long been level."""
        (ts, error, se, filled), problem = curve, self._problem
        # A relative rise of 20 / n in the error is a fall of 10 in the log likelihood.
        margin = min(max(20 / problem.n_rows, 0.01), 0.25)
        # A rise in one fold, which extrapolates for a while, lifts the se as much.
        at_best = np.maximum.accumulate(np.arange(len(ts)) * (error == best))
        turned = (error > best * (1 + margin)) & (error - se > (error - se)[at_best])
        turned[1:] &= turned[:-1].copy()
        if problem.n_features > problem.n_rows:
            is_level = best[12:] > best[:-12] * (1 - margin / 20)
            turned[12:] |= (filled[12:] > 0.5) & is_level
        # Large columns make a plateau, so wait until small ones have had a chance.
        if self._grid.kind == "l2":
            turned[1:] &= error[1:] >= error[:-1]
            reach = 3 if problem.can_factorise else 30  # there each point costs more
            return turned & (ts <= reach * self._grid.weak_column)
        noise_sd = np.sqrt(best * (problem.weight / problem.n_rows))
        return turned & (ts <= 5 * noise_sd * self._grid.weak_column)

    def _may_dip_again(self, curve: Curve) -> bool:
        """Tell whether a weaker penalty than the last may yet beat the least error.

        It does so where collinear columns, such as powers, enter long after the others.
        """
        t, error, _, filled = (field[-1] for field in curve)
        problem, to_beat = self._problem, curve.error.min() * (1 - _LEAST_GAIN)
        n, p = problem.n_rows, problem.n_features
        if not speed.affords_least_squares(problem.n_contrasts, p):
            if self._grid.kind != "l1" or t <= self._grid.main[-1]:
                return False
            if n <= speed.MAX_ROWS_OF_LONG_PATH:
                return (
                    filled < _MOST_FILLED or error < (1 - _LEAST_GAIN) * curve.error[-2]
                )
            # A rise with hardly a new column is not overfitting.
            return (
                n * (filled - curve.filled[curve.best()]) < _LEAST_GROWTH
                and filled <= 0.5
            )
        # A fit of s columns errs by at least about the noise times n / (n - s).
        share = filled if self._grid.kind == "l1" else p / n
        if self._least_noise * n / problem.weight > to_beat * (1 - share):
            return False
        # And the error falls no further than the estimate of the noise does.
        if t not in self._noise_at:
            solver = self._model.solver
            solution = solver.solve(self._ray.at(t))
            self._noise_at[t] = self._model.likelihood.dispersion(solver, solution)[0]
        return error * self._least_noise / self._noise_at[t] < to_beat

    @cached_property
    def _least_noise(self) -> float:
        """Least squares' estimate of the noise variance."""
        problem = self._problem
        rss = residual_squares(problem.gram, problem.xty, problem.yty)[0]
        return rss / (problem.n_contrasts - problem.n_features)


def refined(
    curve: Curve, evaluate: Callable[[Array], Curve], least_gain: float
) -> Curve:
    """Add points at a dip too sharp for the grid, by parabolic interpolation."""
    for _ in range(_MAX_REFINEMENTS):
        if not 0 < (i := curve.best()) < len(curve.ts) - 1:
            break
        before, after = np.log(curve.ts[[i - 1, i + 1]] / curve.ts[i]).tolist()
        high, least, low = curve.error[i - 1 : i + 2].tolist()
        slope_before, slope_after = (high - least) / before, (low - least) / after
        curvature = (slope_before - slope_after) / (before - after)
        slope = slope_before - curvature * before
        if not slope * slope > 4 * curvature * least_gain > 0:
            break
        point = evaluate(curve.ts[i, None] * np.exp(-slope / 2 / curvature))
        curve = Curve(*(np.insert(a, i + (slope > 0), b) for a, b in zip(curve, point)))
    return curve
