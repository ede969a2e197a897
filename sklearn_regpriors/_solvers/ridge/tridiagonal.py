"""All the eigenvalues of a matrix, in half the time, by never forming its eigenvectors.

Householder reflections reduce the matrix to a tridiagonal one, and plane rotations make
that diagonal (Golub & Van Loan, Matrix Computations, section 8.3). Multiplying these
out costs n³. Applying them to a vector costs only n².
"""

from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack

from ... import _speed as speed
from ..._linalg import Array, resolved


def _compiled() -> Any:
    from . import kernels  # numba is slow to import

    return kernels


class FactoredVectors(NamedTuple):
    """The eigenvectors V, as reflections and rotations."""

    reflections: tuple[Array, Array]
    rotations: tuple[Array, Array]  # of the rows in reverse, so that the large are last
    kept: Array  # the places of the eigenvalues in use

    def coordinates(self, rows: Array) -> Array:
        """Return ``rows V``."""
        _compiled().reflect(*self.reflections, rows := rows.copy(), False)
        _compiled().rotate(*self.rotations, rows := rows[:, ::-1].copy(), False)
        return rows[:, self.kept]

    def combine(self, coordinates: Array) -> Array:
        """Return ``coordinates V'``."""
        rows = np.zeros((len(coordinates), len(self.reflections[0])))
        rows[:, self.kept] = coordinates
        _compiled().rotate(*self.rotations, rows, True)
        _compiled().reflect(*self.reflections, rows := rows[:, ::-1].copy(), True)
        return rows


def factored_eigen(matrix: Array, most: int) -> tuple[Array, FactoredVectors] | None:
    """Like `resolved_eigen`, but in place. None means that QL did not converge."""
    n, size = len(matrix), max(matrix.diagonal().max(), 1e-300)
    matrix /= size
    packed, e, tau = _tridiagonalise(np.ascontiguousarray(matrix))
    d, e = packed.diagonal()[::-1].copy(), np.append(e[::-1], 0)
    # An eigenvalue takes under two sweeps, and the room that they leave is untouched.
    rotations, sweeps = np.empty((2 * n * n, 2)), np.empty((8 * n, 2), dtype=np.int64)
    if (n_sweeps := _compiled().diagonalise(d, e, rotations, sweeps)) < 0:
        return None
    sweeps, order = sweeps[:n_sweeps], d.argsort()
    rotations, kept = (
        rotations[: np.diff(sweeps).sum()],
        order[resolved(d[order], most)],
    )
    return d[kept] * size, FactoredVectors((packed, tau), (rotations, sweeps), kept)


def _tridiagonalise(matrix: Array) -> tuple[Array, Array, Array]:
    """Return the diagonal with the reflections above it, the off-diagonal, and tau."""
    n = len(matrix)
    if speed.wakes_second_blas(n):
        found = lapack.dsytrd(matrix.T, lower=1, lwork=32 * n, overwrite_a=True)
        return found[0].T, *found[2:4]
    e, tau = np.empty((2, n - 1))
    _compiled().tridiagonalise(matrix, e, tau, np.zeros((4, n)))
    return matrix, e, tau
