"""All the eigenvalues of a matrix, in half the time, by never forming its eigenvectors.

Householder reflections reduce the matrix to a tridiagonal one, and plane rotations make
that diagonal (Golub & Van Loan, Matrix Computations, section 8.3). Multiplying these
out costs n³. Applying them to a vector costs only n².
"""

from contextlib import nullcontext
from typing import NamedTuple

import numpy as np
from scipy.linalg import lapack

from ... import _speed as speed
from ..._linalg import Array, resolved
from ..._threads import single_threaded_blas


class FactoredVectors(NamedTuple):
    """The eigenvectors V, as reflections and rotations."""

    reflections: tuple[Array, Array]  # as LAPACK's QR keeps them, with row 0 last
    rotations: tuple[Array, Array]  # of the rows in reverse, so that the large are last
    kept: Array  # the places of the eigenvalues in use

    def coordinates(self, rows: Array) -> Array:
        """Return ``rows V``."""
        rows = self._reflect(rows, "T")[:, ::-1].copy()
        return self._rotate(rows, undoes=False)[:, self.kept]

    def combine(self, coordinates: Array) -> Array:
        """Return ``coordinates V'``."""
        rows = np.zeros((len(coordinates), len(self.reflections[1]) + 1))
        rows[:, self.kept] = coordinates
        return self._reflect(self._rotate(rows, undoes=True)[:, ::-1], "N")

    def _reflect(self, rows: Array, transpose: str) -> Array:
        rolled = np.roll(rows.T, -1, axis=0)
        room = len(rows)  # too little for LAPACK's blocks, which few rows do not repay
        rolled = lapack.dormqr("L", transpose, *self.reflections, rolled, room)[0]
        return np.roll(rolled, 1, axis=0).T

    def _rotate(self, rows: Array, undoes: bool) -> Array:
        from .kernels import rotate

        rotate(*self.rotations, rows, undoes)
        return rows


def factored_eigen(matrix: Array, most: int) -> tuple[Array, FactoredVectors] | None:
    """Like `resolved_eigen`, but in place. None means that QL did not converge."""
    from .kernels import diagonalise  # numba is slow to import

    n = len(matrix)
    with nullcontext() if speed.wakes_second_blas(n) else single_threaded_blas():
        packed, d, e, tau, _ = lapack.dsytrd(
            matrix.T, lower=1, lwork=32 * n, overwrite_a=True
        )
    size = max(abs(d).max(), abs(e).max(), 1e-300)
    d, e = d[::-1] / size, np.append(e[::-1] / size, 0)
    # An eigenvalue takes under two sweeps, and the room that they leave is untouched.
    rotations, sweeps = np.empty((2 * n * n, 2)), np.empty((8 * n, 2), dtype=np.int64)
    if (n_sweeps := diagonalise(d, e, rotations, sweeps)) < 0:
        return None
    sweeps, order = sweeps[:n_sweeps], d.argsort()
    rotations, kept = (
        rotations[: np.diff(sweeps).sum()],
        order[resolved(d[order], most)],
    )
    packed[0] = 0  # which no reflection touches. A shift by one entry puts it last.
    reflections = packed.T.ravel()[1 : 1 - n].reshape(n - 1, n).T, tau
    return d[kept] * size, FactoredVectors(reflections, (rotations, sweeps), kept)
