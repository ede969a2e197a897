"""Truncated Newton steps for a ridge penalty, from products with X alone."""

import numpy as np
from scipy.sparse.linalg import LinearOperator, cg

from ..._accuracy import TRACE_TOL
from ..._linalg import Array, count, probe_vector
from .problem import Point


class ConjugateGradients:
    """Solves ``(H + diag(l2)) x = b`` in the free coefficients, at one point."""

    def __init__(self, point: Point, l2: Array, free: Array, max_iter: int) -> None:
        X, rows, k = point.objective.X, point.hessian, len(point.eta)
        self._point, self._l2, self._free, self._max_iter = point, l2, free, max_iter

        def multiply(coef: Array) -> Array:
            image = X.correlate(rows.times(X.apply(coef.reshape(k, -1))))
            return (image.ravel() + l2 * coef) * free

        # One diagonal for all classes leaves their sum, which no row sees, alone.
        squares = np.tile(X.squares(rows.diagonal.mean(axis=0)), k)
        inverse = free / (squares + l2 + 1e-300)
        self._matrix, self._preconditioner = (
            LinearOperator((len(l2),) * 2, f, dtype=float)
            for f in (multiply, lambda residual: residual * inverse)
        )
        self.converged = True

    def _solve(self, rhs: Array, tol: float) -> Array:
        options = {"rtol": tol, "maxiter": self._max_iter, "M": self._preconditioner}
        solution, failed = cg(self._matrix, rhs * self._free, **options)
        self.converged = not failed
        return solution

    def target(self, tol: float) -> Array:
        coef = self._point.coef
        return coef + self._solve(self._point.gradient - self._l2 * coef, tol)

    def df(self) -> float:
        """Return Hutchinson's estimate, from one vector of random signs."""
        rhs = np.sign(probe_vector(len(self._l2))) * np.sqrt(self._l2)
        return max(count(self._free) - rhs @ self._solve(rhs, TRACE_TOL / 10), 0.0)
