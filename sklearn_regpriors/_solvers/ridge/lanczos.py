"""The part of a spectrum that a few targets' ridge fits use, above some penalty."""

from collections.abc import Callable

import numpy as np

from ... import _speed as speed
from ..._accuracy import EXACT_TOL
from ..._linalg import Array, diagonal, resolved_eigen


class Lanczos:
    """Block Lanczos with full reorthogonalisation, for ``(matrix + λI) x = start``.

    The subspace does not depend on λ, but a smaller λ needs more of it. So it grows
    only when `least_lambda` is lowered.
    """

    def __init__(self, least_lambda: float) -> None:
        self.least_lambda, self._size = least_lambda, 0

    def solves(self, lam: float) -> bool:
        """Tell whether the subspace is enough for this λ, and so for any larger."""
        return lam >= self.least_lambda or self._error(lam) < EXACT_TOL

    def ritz_pairs(
        self, matrix_of: Callable[[], Array], start: Array, max_size: int
    ) -> tuple[Array, Array] | None:
        """Return Ritz values and vectors that solve the system at `least_lambda`.

        None means that, at the error's rate, this would take over `max_size` vectors.
        """
        if not self._size:
            self._matrix = matrix_of()
            self._start = start / (
                np.linalg.norm(start, axis=1, keepdims=True) + 1e-300
            )
            self._basis, self._images = np.empty((2, max_size, len(self._matrix)))
        step, last = len(start) * speed.LANCZOS_STEPS_A_CHECK, np.inf
        while self._size + step <= max_size:
            if not all(self._grow() for _ in range(speed.LANCZOS_STEPS_A_CHECK)):
                return None
            if (error := self._error(self.least_lambda)) < EXACT_TOL:
                values, vectors = resolved_eigen(self._projected(), self._size)
                return values, self._basis[: self._size].T @ vectors
            checks_left = (max_size - self._size) // step
            if not error * min(error / last, 1) ** checks_left < EXACT_TOL:
                return None
            last = error
        return None

    def _grow(self) -> bool:
        """Add a block, and tell whether all its directions were new."""
        size, k = self._size, len(self._start)
        block = self._images[size - k : size] if size else self._start
        for vector in block:
            known, square = self._basis[:size], vector.dot(vector)
            for _ in range(2):
                vector = vector - known.dot(vector).dot(known)
            if not (left := vector.dot(vector)) > 1e-8 * square:
                return False
            np.divide(vector, left**0.5, out=self._basis[size])
            self._matrix.dot(self._basis[size], out=self._images[size])
            size += 1
        self._size = size
        return True

    def _projected(self) -> Array:
        return self._images[: self._size] @ self._basis[: self._size].T

    def _error(self, lam: float) -> float:
        basis, images = self._basis[: self._size], self._images[: self._size]
        diagonal(system := self._projected())[:] += lam
        solution = np.linalg.solve(system, basis @ self._start.T).T
        residual = self._start - solution @ images - lam * solution @ basis
        return float(np.linalg.norm(residual))
