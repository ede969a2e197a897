"""Newton steps from an explicit Hessian, which is kept for as long as it serves."""

from dataclasses import dataclass

import numpy as np

from ... import _accuracy as accuracy
from ... import _speed as speed
from ..._linalg import Array, diagonal, inverse_cholesky, squared_norms
from ..l1.active_set import ActiveSet
from ..problem import Box, Penalty
from .problem import Point


@dataclass
class Quadratic:
    """The model of the loss, as the `Products` of a least-squares problem."""

    xty: Array
    yty: Array
    norms: Array
    n_rows: int


class Hessian:
    """The loss's Hessian in the coefficients `index`, as it was at some point.

    One that is cheap is used again only while the fit has hardly moved. One that is
    costly is corrected by BFGS updates, until they have cost as much as a new one.
    """

    def __init__(self, point: Point, index: Array, box: Box, max_iter: int) -> None:
        X, loss, *_ = point.objective
        rows, k, q = point.hessian, loss.n_outputs, X.n_columns
        columns = [index]
        if k > 1:
            columns = np.split(index % q, index.searchsorted(q * np.arange(1, k)))
        self.index, self.matrix = index, rows.gram(X, columns)
        self._total = rows.diagonal.sum() + 1e-300
        diagonal(self.matrix)[:] += 1e-280  # where every row is saturated
        self._box, self._max_iter, self._n_rows = box.of(index), max_iter, X.n_rows * k
        self._updates_left = speed.hessian_updates(
            X.n_rows, X.n_entries * k, q * k, len(index)
        )
        self._is_updated = self._updates_left > 0
        self.drift = 0.0  # the root mean square change of η since then
        self._active: ActiveSet | None = None
        self._root, self._l2 = self.matrix[:0], index[:0]

    def serves(self, rate: float) -> bool:
        """Tell whether it is worth another step, given the last one's rate."""
        if self.drift < speed.SMALL_DRIFT:
            return rate < speed.SLOW_RATE
        return self._updates_left > 0 and rate < speed.SLOW_UPDATED_RATE

    def record(self, start: Point, end: Point, decrement: float) -> None:
        self.drift += (decrement / self._total) ** 0.5
        if self._is_updated and self.drift >= speed.SMALL_DRIFT / 10:
            self._update(
                (end.coef - start.coef)[self.index],
                (start.gradient - end.gradient)[self.index],
            )

    def _update(self, step: Array, change: Array) -> None:
        """Make ``H step = change``, by the self-scaled BFGS formula (Al-Baali 1998)."""
        self._updates_left -= 1
        image = self.matrix @ step
        wanted, found = change @ step, image @ step
        if not (found > 0 and wanted > 1e-3 * found):
            self._updates_left = 0
            return
        scale = min(wanted / found, 1) if wanted < 0.9 * found else 1
        both = np.array([change, image])
        self.matrix *= scale
        self.matrix += both.T @ (both * [[1 / wanted], [-scale / found]])
        self._l2 = self._l2[:0]
        if self._active:
            self._active.forget_factor()

    def smooth_target(self, point: Point, l2: Array) -> Array | None:
        """Solve the Newton equations, or return None if Cholesky has too few digits."""
        index, l2 = self.index, l2[self.index]
        if not self._factorise(l2):
            return None
        target = point.coef.copy()
        target[index] += self._root.dot(point.gradient[index] - l2 * target[index]).dot(
            self._root
        )
        return target

    def _factorise(self, l2: Array) -> bool:
        if not np.array_equal(l2, self._l2):
            matrix = self.matrix.copy()
            diagonal(matrix)[:] += l2
            self._root, inflation = inverse_cholesky(matrix)
            self._l2 = l2 if inflation < accuracy.MAX_NEWTON_INFLATION else l2[:0]
        return len(self._l2) > 0

    def root(self, l2: Array) -> Array:
        """Return F with ``F'F = inv(H + l2)``, but for what is only rounding error."""
        if not self._factorise(l2 := l2[self.index]):
            self._factorise(l2 + self.matrix.diagonal() / accuracy.MAX_NEWTON_INFLATION)
        return self._root

    def sparse_target(self, point: Point, penalty: Penalty) -> Array:
        """Minimise the model with an L1 penalty or bounds, exactly."""
        index, gram = self.index, self.matrix
        coef = point.coef[index]
        xty = point.gradient[index] + gram.dot(coef)
        model = Quadratic(
            xty[None], np.array([self._total]), np.sqrt(gram.diagonal()), self._n_rows
        )
        if self._active is None:
            self._active = ActiveSet(model, coef, self._max_iter)
        self._active.problem = model
        l1s, l2 = penalty.l1[None, index], penalty.l2[index]
        found = self._active.solve(gram, slice(None), l1s, l2, self._box, 0.0, False)
        target = point.coef.copy()
        target[index] = found.values[0]
        return target

    def shrinkage(self, moving: Array, l2: Array) -> float | None:
        """Return ``trace(l2 inv(H + l2))`` over those moving, if it is resolved."""
        slots, l2 = np.flatnonzero(moving[self.index]), l2[self.index]
        if len(slots) == len(l2):
            return (
                float(squared_norms(self._root) @ l2) if self._factorise(l2) else None
            )
        matrix = self.matrix[np.ix_(slots, slots)]
        diagonal(matrix)[:] += l2[slots]
        root, inflation = inverse_cholesky(matrix)
        is_resolved = inflation < accuracy.MAX_NEWTON_INFLATION
        return float(squared_norms(root) @ l2[slots]) if is_resolved else None
