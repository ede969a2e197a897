"""Newton's method on fewer columns: a screened few, or the principal components."""

from collections.abc import Callable

import numpy as np

from ... import _accuracy as accuracy
from ..._data import Data, Gathered, rows_of
from ..._linalg import Array, count
from ..problem import Box, Penalty
from ..ridge.reduction import Reduced, reduce
from .loop import End, Newton
from .problem import Objective, Point
from .steps import kkt_ratios, working_set

_ROUNDS_THAT_DROP = 12  # columns; where the slopes are not unique, that could cycle
# `Newton`, or what takes its arguments and has its methods.
type Inner = Callable[..., Newton]


class Screened:
    """Gathers the columns that an L1 fit needs, and checks the others afterwards."""

    def __init__(
        self,
        inner: Inner,
        objective: Objective,
        box: Box,
        norms: Array,
        penalty: Penalty,
        coef: Array,
        max_iter: int,
    ) -> None:
        self._inner = inner
        self._objective, self._box, self._norms = objective, box, norms
        self._max_iter, self._floor = max_iter, 1e-13 * norms + 1e-300
        self.coef, self.n_iter = coef, 0
        self._newton: Newton | None = None
        self._index = np.empty(0, dtype=np.intp)
        self._gradient = objective.at(coef).gradient

    @property
    def point(self) -> Point:
        assert self._newton
        return self._newton.point

    def release_memory(self) -> None:
        self._newton = None

    def df(self, penalty: Penalty) -> float:
        assert self._newton
        return self._newton.df(penalty.on(self._index))

    def minimise(self, penalty: Penalty, tol: float, t: float) -> End:
        self.n_iter, met = 0, np.inf
        for n_rounds in range(self._max_iter):
            ratios = kkt_ratios(self._gradient, penalty, self._box, self._floor)
            n_missing = count(ratios > 1 + tol) - count(ratios[self._index] > 1 + tol)
            if not n_missing and met <= tol:
                return End.CONVERGED
            is_complete = True
            if n_missing or not self._newton:
                is_kept = self.coef != 0
                if n_rounds > _ROUNDS_THAT_DROP:
                    is_kept[self._index] = True
                is_complete = self._gather(ratios, is_kept, penalty)
            assert self._newton
            met = tol if is_complete else max(tol, accuracy.ROUGH_TOL)
            end = self._newton.minimise(penalty.on(self._index), met, t)
            self.n_iter += self._newton.n_iter
            self.coef = np.zeros(len(ratios))
            self.coef[self._index] = self._newton.coef
            self._gradient = self._objective.X.correlate(self.point.residual).ravel()
            if end is not End.CONVERGED:
                return end
            if self.n_iter >= self._max_iter:
                break
        return End.STOPPED

    def _gather(self, ratios: Array, is_kept: Array, penalty: Penalty) -> bool:
        X, k = self._objective.X, self._objective.loss.n_outputs
        chosen, is_complete = working_set(ratios, is_kept, X.n_rows)
        is_used = chosen.reshape(k, -1).any(axis=0)
        is_used[-1] = True
        self._index = index = np.flatnonzero(np.tile(is_used, k))
        self._newton = self._inner(
            self._objective._replace(X=X.take(np.flatnonzero(is_used))),
            self._box.of(index),
            self._norms[index],
            penalty.on(index),
            self.coef[index],
            self._max_iter,
        )
        return is_complete


class Components:
    """A ridge on wide X is one on its n principal components, which all folds share."""

    def __init__(
        self,
        inner: Inner,
        objective: Objective,
        box: Box,
        norms: Array,
        penalty: Penalty,
        coef: Array,
        max_iter: int,
    ) -> None:
        self._inner = inner
        self._objective = objective
        self._max_iter = max_iter
        k = objective.loss.n_outputs
        self._free = box.free.reshape(k, -1)
        self._levels = coef.reshape(k, -1)[:, -1]
        self._reduced: Reduced | None = None

    @property
    def n_iter(self) -> int:
        return self._newton.n_iter

    @property
    def point(self) -> Point:
        return self._newton.point

    @property
    def coef(self) -> Array:
        assert self._reduced
        small = self._newton.coef.reshape(len(self._free), -1)
        coefs = self._reduced.expand(small[:, :-1], self._free.shape[1] - 1)
        return np.hstack([coefs, small[:, -1:] - coefs @ self._centre[:, None]]).ravel()

    def release_memory(self) -> None:
        self._newton.release_memory()

    def df(self, penalty: Penalty) -> float:
        return self._newton.df(self.restated(penalty))

    def left_out_losses(self, penalty: Penalty) -> Array:
        return self._newton.left_out_losses(self.restated(penalty))

    def minimise(self, penalty: Penalty, tol: float, t: float) -> End:
        small = self.restated(penalty)
        return self._newton.minimise(small, tol, t)

    def restated(self, penalty: Penalty) -> Penalty:
        """Return the components' penalty, and compute them if its shape is new."""
        X, k = self._objective.X, len(self._free)
        l2 = penalty.l2[: X.n_columns - 1]
        factor = l2.max() or 1.0
        prior_sd = np.where(self._free[:, :-1].any(axis=0), (l2 / factor) ** -0.5, 0.0)
        known = X.derived.get("prior_sd")
        if known is None or not np.allclose(known, prior_sd, rtol=1e-13, atol=0):
            data = Data(X.features(np.arange(len(l2))), np.zeros((X.n_rows, 1)))
            rows = rows_of(data, intercept=bool(self._free[:, -1].any()))
            reduced = reduce(rows, prior_sd)
            found = reduced, Gathered.of(reduced.X), rows.x_mean
            X.derived.update(prior_sd=prior_sd, components=found)
        reduced, columns, self._centre = X.derived["components"]
        l2 = np.tile(np.append(factor * reduced.prior_sd**-2, 0), k)
        small = Penalty(0 * l2, l2)
        if reduced is not self._reduced:
            self._reduced = reduced
            self._newton = self._newton_on(reduced, columns, small)
        return small

    def _newton_on(
        self, reduced: Reduced, columns: Gathered, penalty: Penalty
    ) -> Newton:
        free = np.ones((len(self._free), columns.n_columns), dtype=bool)
        free[:, : len(reduced.direct)] = self._free[:, reduced.direct]
        free[:, -1] = self._free[:, -1]
        coef = np.zeros(free.shape)
        coef[:, -1] = self._levels
        box = Box.unbounded(free.size).pin(~free.ravel())
        objective = self._objective._replace(X=columns)
        norms = np.tile(np.sqrt(columns.squares(objective.weights)), len(free))
        return self._inner(objective, box, norms, penalty, coef.ravel(), self._max_iter)
