"""Dense factorisations that the other layers share.

NumPy and SciPy each bring a BLAS thread pool, and alternating between the two is
several times slower than either. The usual routes therefore do all their threaded
work in NumPy; SciPy serves small blocks and the rare, careful routes.
"""

from collections.abc import Iterable
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import linalg

Array: TypeAlias = NDArray[Any]

EPS = float(np.finfo(np.float64).eps)
_UNTHREADED_SIZE = 64


def squared_norms(matrix: Array) -> Array:
    """Return the sum of squares of each column."""
    return np.einsum("ij,ij->j", matrix, matrix)


def diagonal(matrix: Array) -> Array:
    """Return a writable view of a square matrix's diagonal."""
    return np.einsum("ii->i", matrix)


def inverse_cholesky(matrix: Array) -> tuple[Array, float]:
    """Return F with ``F'F = inv(matrix)``, and the largest variance inflation.

    The inflation, ``max A_jj inv(A)_jj``, is a condition estimate that ignores the
    columns' units. It is infinite where the matrix is not positive definite.
    """
    factor = np.zeros(matrix.shape)
    if len(matrix) and not _invert_block(matrix, factor):
        return factor, np.inf
    return factor, (squared_norms(factor) * matrix.diagonal()).max(initial=1.0)


def _invert_block(matrix: Array, out: Array) -> bool:
    if len(matrix) <= _UNTHREADED_SIZE:
        lower, failed = linalg.lapack.dpotrf(matrix, lower=1)
        if not failed:
            out[:], failed = linalg.lapack.dtrtri(lower, lower=1, overwrite_c=1)
        return not failed
    h = len(matrix) // 2
    if not _invert_block(matrix[:h, :h], out[:h, :h]):
        return False
    below = matrix[h:, :h] @ out[:h, :h].T
    if not _invert_block(matrix[h:, h:] - below @ below.T, out[h:, h:]):
        return False
    np.matmul(out[h:, h:], -below @ out[:h, :h], out=out[h:, :h])
    return True


def pivoted_cholesky(gram: Array) -> tuple[Array, Array]:
    """Return R of full row rank with ``R'R = gram``, and the columns that span it.

    ``R[:, pivots]`` is upper triangular. The rank ignores the columns' units.
    """
    norms = np.sqrt(gram.diagonal())
    scale = np.where(norms > 0, norms, 1.0)
    upper, order, rank, _ = linalg.lapack.dpstrf(
        gram / scale / scale[:, None], tol=EPS * (200 + 4 * len(gram))
    )
    root = np.empty((rank, len(gram)))
    root[:, order - 1] = np.triu(upper[:rank])
    return root * scale, order[:rank] - 1


def stacked_qr(blocks: Iterable[Array]) -> Array:
    """Return the R of the QR factorisation of row blocks, one block at a time."""
    upper = None
    for block in blocks:
        upper = np.linalg.qr(block if upper is None else np.vstack([upper, block]), "r")
    assert upper is not None
    return upper


def row_space(matrix: Array, magnitude: Array, most: int) -> tuple[Array, Array]:
    """Return an orthogonal Q, and T of full row rank with ``matrix = Q[:, :rank] T``.

    What is below the rounding error of columns of that `magnitude` is dropped, and
    so is any rank past `most`.
    """
    if not matrix.size:
        return np.eye(len(matrix)), matrix[:0]
    basis, upper, order = linalg.qr(matrix / magnitude, pivoting=True)
    rank = np.count_nonzero(abs(upper.diagonal()) > EPS * (200 + len(matrix)))
    return basis, upper[: min(rank, most), np.argsort(order)] * magnitude


def graded_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """Return the thin SVD, accurate also where the columns differ widely in size."""
    if not matrix.size:
        return matrix[:, :0], np.empty(0), matrix[:0]
    basis, upper, order = linalg.qr(matrix, mode="economic", pivoting=True)
    # Divide and conquer is much faster, but finds small values only absolutely.
    mild = abs(upper[0, 0]) < 1e5 * abs(upper.diagonal()[-1])
    right, values, left = linalg.svd(
        upper.T, full_matrices=False, lapack_driver="gesdd" if mild else "gesvd"
    )
    return basis @ left.T, values, right[np.argsort(order)].T


def right_inverse(matrix: Array) -> tuple[Array, float]:
    """Return the pseudo-inverse of T, of full row rank, and ``log det(TT')``."""
    if not matrix.size:
        return matrix.T, 0.0
    if matrix.shape[0] == matrix.shape[1]:
        return np.linalg.inv(matrix), 2 * np.linalg.slogdet(matrix)[1]
    by_size = np.argsort(-squared_norms(matrix))
    basis, upper, order = linalg.qr(matrix.T[by_size], mode="economic", pivoting=True)
    inverse = np.empty(matrix.T.shape)
    inverse[np.ix_(by_size, order)] = linalg.solve_triangular(upper, basis.T).T
    return inverse, 2 * np.log(abs(upper.diagonal())).sum()
