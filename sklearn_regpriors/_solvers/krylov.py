"""Held-out error of ridge at every penalty, for data too large to factorise."""

import numpy as np
from scipy import linalg

from .._design import Design, Rows
from .._linalg import Array

_EXCESS = 1e-4  # of the objective: enough to rank penalties
_MAX_STEPS = 400


class Krylov:
    """Golub-Kahan bidiagonalisation of ``X diag(scale)``, started from y.

    The subspace does not depend on the penalty, so each is one small tridiagonal
    solve. Only the held-out rows' image of each direction is kept.
    """

    def __init__(self, train: Design, test: Design, scale: Array) -> None:
        assert isinstance(train, Rows) and isinstance(test, Rows)
        self._train, self._test, self._scale = train, test, scale
        self._u, self._v = train.y[0], np.zeros(len(scale))
        self._alphas: list[float] = []
        self._betas: list[float] = []
        self._images: list[Array] = []
        self._next_direction()

    def _next_direction(self) -> None:
        beta = float(np.linalg.norm(self._u))
        self._u = self._u / (beta or 1.0)
        v = self._train.correlate(self._u[None])[0] * self._scale - beta * self._v
        alpha = float(np.linalg.norm(v))
        self._v = v / (alpha or 1.0)
        self._alphas.append(alpha)
        self._betas.append(beta)

    def _step(self) -> None:
        product = self._train.table.X @ (coef := self._v * self._scale)
        fitted, image = (
            rows.centred(product, coef) for rows in (self._train, self._test)
        )
        self._images.append(image)
        self._u = fitted - self._alphas[-1] * self._u
        self._next_direction()

    def _solve(self, lam: float) -> tuple[Array, bool]:
        """Return the directions' weights, and whether they are near the optimum."""
        alpha, beta = np.array(self._alphas), np.array(self._betas)
        coupling = alpha[1:] * beta[1:]
        bands = np.array([alpha[:-1] ** 2 + beta[1:] ** 2 + lam, coupling])
        rhs = np.zeros(len(coupling))
        rhs[0] = alpha[0] * beta[0]
        weights = linalg.solveh_banded(bands, rhs, lower=True)
        objective = beta[0] ** 2 - rhs @ weights
        return weights, (coupling[-1] * weights[-1]) ** 2 <= _EXCESS * lam * abs(
            objective
        )

    def error(self, lam: Array) -> Array:
        """Return the held-out weighted mean squared error at each penalty."""
        while len(self._images) < 2 or not (
            self._solve(lam.min())[1] or len(self._images) >= _MAX_STEPS
        ):
            self._step()
        weights = np.array([self._solve(t)[0] for t in lam])
        residuals = self._test.y - weights @ np.array(self._images)
        return (residuals**2).sum(axis=1) / self._test.weight
