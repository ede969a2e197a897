"""Newton steps from an explicit Hessian, which is kept for as long as it serves."""

from dataclasses import dataclass

import numpy as np

from ... import _accuracy as accuracy
from ... import _speed as speed
from ..._data import Effort
from ..._linalg import Array, diagonal, inverse_cholesky, squared_norms
from ..l1.active_set import ActiveSet
from ..problem import Box, Penalty
from ..ridge.covariance import Covariance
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
    costly is corrected by BFGS updates, until they have cost as much as a new one. It
    may also be *rough*: in single precision, and from a sample of the rows. The
    gradient is always exact, so none of this changes the optimum.
    """

    def __init__(
        self,
        point: Point,
        index: Array,
        box: Box,
        max_iter: int,
        may_be_rough: bool = False,
        samples_rows: bool = False,
    ) -> None:
        X, loss, *_ = point.objective
        rows, k, q, m = point.hessian, loss.n_outputs, X.n_columns, len(index)
        columns, self._total = [index], rows.diagonal.sum() + 1e-300
        if k > 1:
            columns = np.split(index % q, index.searchsorted(q * np.arange(1, k)))
        sizes = X.n_rows, X.n_entries / q, q * k, m
        self.is_rough = (
            may_be_rough and loss.is_smooth and speed.roughens_hessian(*sizes)
        )
        self.stride, self.index = 1, index
        if self.is_rough and samples_rows:
            weights = rows.diagonal.sum(axis=0) / self._total
            self.stride = speed.hessian_stride(1 / weights.dot(weights), m)
        self.matrix = rows.gram(X, columns, Effort(self.stride, self.is_rough))
        if self.is_rough:  # so that rounding cannot make it indefinite
            diagonal(self.matrix)[:] *= 1 + accuracy.SINGLE_ROUNDING
        diagonal(self.matrix)[:] += 1e-280  # where every row is saturated
        self._updates_left = speed.hessian_updates(*sizes, self.stride)
        self._is_updated = self._updates_left > 0 and loss.is_smooth
        # The root mean square change of η since then, in the loss's units.
        self.drift, self._total = 0.0, self._total * loss.unit**2
        self._is_smooth = loss.is_smooth
        self._box, self._max_iter, self._n_rows = box, max_iter, X.n_rows * k
        self._active: ActiveSet | None = None
        self._root, self._l2 = self.matrix[:0], b""

    def is_sound(self, norms: Array) -> bool:
        """Tell whether a rough one has seen about as much of each column as is due."""
        ratios = self.matrix.diagonal() / norms[self.index] ** 2
        return bool(
            0.02 * ratios.max() < ratios.min()
            or (self.stride == 1 and 1e-30 < ratios.min() < 1e30 > ratios.max())
        )

    def serves(self, rate: float) -> bool:
        """Tell whether it is worth another step, given the last one's rate."""
        if not self._is_smooth:
            return not self.drift
        if self.drift < speed.SMALL_DRIFT and self.stride == 1:
            return rate < speed.SLOW_RATE
        return self._updates_left > 0 and rate < speed.SLOW_UPDATED_RATE

    def expected_rate(self, decrement: float) -> float:
        """Return about the ratio of the next decrement to this one."""
        moved = self.drift + (decrement / self._total) ** 0.5
        return moved**2 + 0.03 * (self.stride > 1)

    def record_jump(self, step: Array) -> None:
        step = step[self.index]
        self.drift += abs(step.dot(self.matrix).dot(step) / self._total) ** 0.5

    def record(self, start: Point, end: Point, decrement: float) -> None:
        self.drift += (decrement / self._total) ** 0.5
        if self._is_updated and (self.stride > 1 or self.drift >= speed.SMALL_DRIFT):
            self._update(
                (end.coef - start.coef)[self.index],
                (start.gradient - end.gradient)[self.index],
            )

    def _update(self, step: Array, change: Array) -> None:
        """Make ``H step = change``, by the self-scaled BFGS formula (Al-Baali 1998)."""
        self._updates_left -= self.drift >= speed.SMALL_DRIFT
        image = self.matrix @ step
        wanted, found = change @ step, image @ step
        if not (found > 0 and wanted > 1e-3 * found):
            self._updates_left = 0
            return
        scale = wanted / found if wanted < 0.8 * found else 1
        both = np.array([change, image])
        self.matrix *= scale
        self.matrix += both.T @ (both * [[1 / wanted], [-scale / found]])
        if self._l2 and scale == 1:  # the same for the inverse, which saves a Cholesky
            change = change + np.frombuffer(self._l2) * step
            step = step / np.sqrt(size := change @ step)
            root = self._root - np.multiply.outer(self._root @ change / size**0.5, step)
            self._root = np.vstack([root, step])
        else:
            self._l2 = b""
        if self._active:
            self._active.forget_factor()

    def smooth_target(self, point: Point, l2: Array) -> Array | None:
        """Solve the Newton equations, or return None if Cholesky has too few digits."""
        index, l2 = self.index, l2[self.index]
        if not self._factorise(l2):
            return None
        target, root = point.coef.copy(), self._root
        target[index] += root.dot(point.gradient[index] - l2 * target[index]).dot(root)
        return target

    def _factorise(self, l2: Array) -> bool:
        if (key := l2.tobytes()) != self._l2:
            self._root, is_resolved = self._inverse_root(self.matrix.copy(), l2)
            self._l2 = key * is_resolved
        return key == self._l2

    def _inverse_root(self, matrix: Array, l2: Array) -> tuple[Array, bool]:
        diagonal(matrix)[:] += l2
        root, inflation = inverse_cholesky(matrix)
        most = accuracy.MAX_NEWTON_INFLATION["rough" if self.is_rough else "exact"]
        return root, bool(inflation < most)

    def root(self, l2: Array) -> Array:
        """Return F with ``F'F = inv(H + l2)``, but for what is only rounding error."""
        if not self._factorise(l2 := l2[self.index]):
            most = accuracy.MAX_NEWTON_INFLATION["rough" if self.is_rough else "exact"]
            self._factorise(l2 + self.matrix.diagonal() / most)
        return self._root

    def inverse(self, l2: Array) -> Covariance:
        """Return that of `root`, over all the coefficients."""
        root = np.zeros((len(found := self.root(l2)), len(l2)))
        root[:, self.index] = found
        return Covariance.of_root(root)

    def sparse_target(self, point: Point, penalty: Penalty) -> Array:
        """Minimise the model with an L1 penalty or bounds, exactly."""
        index, gram = self.index, self.matrix
        coef = point.coef[index]
        xty = (point.gradient[index] + gram.dot(coef))[None]
        if self._active is None:
            norms, yty = np.sqrt(gram.diagonal()), np.array([self._total])
            self._model = Quadratic(xty, yty, norms, self._n_rows)
            self._box = self._box.of(index)
            self._active = ActiveSet(self._model, coef, self._max_iter)
        self._model.xty, (l1, l2) = xty, penalty.on(index)
        found = self._active.solve(
            gram, slice(None), l1[None], l2, self._box, 0.0, False
        )
        target = point.coef.copy()
        target[index] = found.values[0]
        return target

    def shrinkage(self, moving: Array, l2: Array) -> float | None:
        """Return ``trace(l2 inv(H + l2))`` over those moving, if it is resolved."""
        slots, l2 = np.flatnonzero(moving[self.index]), l2[self.index]
        if len(slots) == len(l2):
            is_resolved, root = self._factorise(l2), self._root
        else:
            root, is_resolved = self._inverse_root(
                self.matrix[np.ix_(slots, slots)], l2[slots]
            )
        return float(squared_norms(root) @ l2[slots]) if is_resolved else None
