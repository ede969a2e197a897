"""Truncated Newton steps for a ridge penalty, from products with X alone."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..._accuracy import TRACE_TOL
from ..._linalg import Array, count, probe_vector
from ..ridge.iterative import preconditioning_diagonal
from .problem import Point

_WINDOW_SHARE = 0.15  # of the steps so far; a shorter window is misled by a plateau
_FAR = 0.1  # a step's fall, over the objective
_LOOSEST_FORCING = 0.2  # the share of its model's fall that a step may leave


class ConjugateGradients:
    """Solves ``(H + diag(l2)) x = b`` in the free coefficients."""

    def __init__(self, free: Array) -> None:
        self._free, self.n_products = free, 0
        self._sizes: _Sizes | None = None  # kept until the fit has moved far

    def target(
        self, point: Point, l2: Array, share: float, max_iter: int
    ) -> tuple[Array, float]:
        """Return a step's end, and about its excess over the least objective.

        The step grows more exact as the fit nears its optimum (Dembo, Eisenstat &
        Steihaug 1982), until it leaves this share of the objective.
        """
        value = abs(point.loss + (l2 * point.coef) @ point.coef / 2) + 1e-300

        def allowed(fall: float) -> float:
            forcing = min((fall / value) ** 0.5, _LOOSEST_FORCING)
            return max(fall * forcing, share * value / 2)

        rhs = point.gradient - l2 * point.coef
        step, falls = self._solve(point, l2, rhs, allowed, max_iter)
        if sum(falls) > _FAR * value:
            self._sizes = None
        model_error = 3 * sum(falls) ** 2 / value
        return point.coef + step, _remaining(falls) + model_error

    def df(self, point: Point, l2: Array, max_iter: int) -> float:
        """Return Hutchinson's estimate, from one vector of random signs."""
        rhs = np.sign(probe_vector(len(l2))) * np.sqrt(l2)
        most = count(self._free)
        _, falls = self._solve(
            point, l2, rhs, lambda fall: TRACE_TOL**2 * (most / 2 - fall), max_iter
        )
        return max(most - 2 * sum(falls), 0.0)

    def _solve(
        self,
        point: Point,
        l2: Array,
        rhs: Array,
        allowed: Callable[[float], float],
        max_iter: int,
    ) -> tuple[Array, list[float]]:
        """Return x, and each step's fall of ``x'Ax / 2 - b'x``.

        Unlike SciPy's, this stops on what is left to fall (Strakoš & Tichý 2002).
        """
        X, k, rows = point.objective.X, len(point.eta), point.hessian
        self._sizes = self._sizes or _Sizes.of(point)
        precondition = _Preconditioner(self._sizes, l2, self._free, X.n_rows)
        falls: list[float] = []
        residual, previous = rhs * self._free, np.inf
        solution, direction = np.zeros((2, len(rhs)))
        for _ in range(max_iter):
            self.n_products += 1
            step = precondition(residual)
            if not (size := residual @ step) > 1e-280:
                return solution, [*falls, 0.0, 0.0]
            direction = step + size / previous * direction
            image = X.correlate(rows.times(X.apply(direction.reshape(k, -1))))
            image = (image.ravel() + l2 * direction) * self._free
            length, previous = size / (direction @ image + 1e-300), size
            solution += length * direction
            residual -= length * image
            falls.append(length * size / 2)
            if _remaining(falls) <= allowed(sum(falls)):
                break
        return solution, falls


def _remaining(falls: list[float]) -> float:
    """Return the fall of the next few steps, if it shrinks as the last ones' did."""
    if len(falls) < 2:
        return np.inf
    window = 1 + int(_WINDOW_SHARE * len(falls))
    last, before = sum(falls[-window:]), sum(falls[-2 * window : -window])
    return last * min(2 * last / (before + 1e-300), 2)


class _Sizes(NamedTuple):
    """The columns' moments, weighted by the rows' curvature."""

    mean: Array  # 0 for the ones
    squares: Array  # about 0
    by_output: Array  # the total curvature

    @classmethod
    def of(cls, point: Point) -> _Sizes:
        X, curvature = point.objective.X, point.hessian.diagonal
        squares = X.squares(weights := curvature.mean(axis=0))
        mean = X.correlate(weights[None])[0] / (squares[-1] + 1e-300)
        return cls(np.append(mean[:-1], 0), squares, curvature.sum(axis=1))


class _Preconditioner:
    """Centres the columns, and divides by a diagonal.

    One diagonal for all classes leaves their sum, which no row sees, alone.
    """

    def __init__(self, sizes: _Sizes, l2: Array, free: Array, n_rows: int) -> None:
        l2, self._free = (x.reshape(-1, len(sizes.mean)) for x in (l2, free))
        has_level, squares = self._free[:, -1], sizes.squares
        self._mean = sizes.mean * has_level.any()
        squares = np.maximum(squares - self._mean**2 * squares[-1], 1e-12 * squares)
        # Several classes' levels all move, and are then taken from the reference's.
        self._reference, moves = None, self._free.copy()
        if has_level.any() and not has_level.all():
            self._reference = (sizes.by_output * ~has_level).argmax()
            moves[self._reference, -1] = True
        self._inverse = moves / (preconditioning_diagonal(squares, l2, n_rows) + 1e-300)

    def __call__(self, gradient: Array) -> Array:
        gradient = gradient.reshape(self._free.shape) * self._free
        if self._reference is not None:
            gradient[self._reference, -1] = -gradient[:, -1].sum()
        step = (gradient - gradient[:, -1:] * self._mean) * self._inverse
        step[:, -1] -= step @ self._mean
        if self._reference is not None:
            step[:, -1] = (step[:, -1] - step[self._reference, -1]) * self._free[:, -1]
        return step.ravel()
