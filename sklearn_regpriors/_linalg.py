"""Factorisations that the other layers share."""

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache, cached_property
from threading import Lock
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.linalg import lapack
from threadpoolctl import ThreadpoolController

Array: TypeAlias = NDArray[Any]

EPS = float(np.finfo(np.float64).eps)
_threads_are_limited = Lock()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _one_blas_thread() -> Iterator[None]:
    # Whoever holds the lock has set the limit, and alone will restore it.
    if not _threads_are_limited.acquire(blocking=False):
        yield
        return
    try:
        with _blas().limit(limits=1):
            yield
    finally:
        _threads_are_limited.release()


def one_blas_thread(wanted: bool) -> AbstractContextManager[None]:
    return _one_blas_thread() if wanted else nullcontext()


def scipy_lapack(size: int) -> AbstractContextManager[None]:
    """Keep SciPy on one thread for a matrix of middling size.

    NumPy and SciPy each bring a BLAS thread pool. NumPy's spins for a while after
    each product, and waking SciPy's meanwhile stalls both for milliseconds.
    """
    return one_blas_thread(48 < size < 1500)


def count(values: Any) -> int:
    return int(np.count_nonzero(values))


def has_any(values: Any) -> bool:
    """Like ``values.any()``, at a quarter of its cost on short arrays."""
    return bool(np.count_nonzero(values))


def probe_vector(size: int) -> Array:
    """Return fixed Gaussian noise, from a seed that users' own data will not share."""
    return np.random.default_rng(0x5EED_0F_9E37_79B9).normal(size=size)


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
    if not len(matrix):
        return matrix, 1.0
    with scipy_lapack(len(matrix)):
        factor, failed = lapack.dpotrf(matrix.T, lower=1)
        if not failed:
            factor, failed = lapack.dtrtri(factor, lower=1, overwrite_c=1)
    if failed:
        return factor, np.inf
    return factor, (squared_norms(factor) * matrix.diagonal()).max()


class Eigen:
    """Rising eigenvalues of a symmetric matrix, which is overwritten.

    The eigenvectors stay a product of two factors: multiplying these out would cost
    as much as all the rest, and most callers turn only a few vectors.
    """

    def __init__(self, matrix: Array) -> None:
        n, self._reflectors = len(matrix), None
        if n < 80:
            self.values, self._inner = np.linalg.eigh(matrix)
            return
        with scipy_lapack(n):
            packed, main, off, self._tau, _ = lapack.dsytrd(
                matrix.T, lower=1, lwork=32 * n, overwrite_a=1
            )
            self.values, self._inner = linalg.eigh_tridiagonal(
                main, off, check_finite=False, lapack_driver="stevd"
            )
        self._reflectors = np.asfortranarray(packed[1:, :-1])

    def _reflect(self, rows: Array, transpose: str) -> Array:
        if self._reflectors is None or not len(rows):
            return rows
        work = 1 if len(rows) == 1 else 64 * len(rows) + 4160
        with scipy_lapack(len(self.values)):
            turned = lapack.dormqr(
                "L", transpose, self._reflectors, self._tau, rows[:, 1:].T, work
            )[0]
        return np.hstack([rows[:, :1], turned.T])

    def keep_largest(self, number: int) -> None:
        first = len(self.values) - number
        self.values, self._inner = self.values[first:], self._inner[:, first:]

    def project(self, rows: Array) -> Array:
        """Return ``rows V``, for the matrix V of eigenvectors."""
        return self._reflect(rows, "T") @ self._inner

    def combine(self, rows: Array) -> Array:
        """Return ``rows V'``."""
        return self._reflect(rows @ self._inner.T, "N")

    @cached_property
    def vectors(self) -> Array:
        return self._reflect(self._inner.T, "N").T


def sparse_gram(matrix: Any) -> Array:
    """Return ``M'M`` as an array. Well-filled rows go through BLAS, in blocks."""
    matrix = matrix.tocsr()
    width = matrix.shape[1]
    is_full = np.diff(matrix.indptr) > 0.05 * width
    full = np.flatnonzero(is_full)
    thin = matrix[~is_full] if len(full) else matrix
    gram = (thin.T.tocsr() @ thin).toarray()
    step = max((1 << 18) // max(width, 1), 512)
    for start in range(0, len(full), step):
        block = matrix[full[start : start + step]].toarray()
        gram += block.T @ block
    return gram


def pivoted_cholesky(gram: Array) -> tuple[Array, Array]:
    """Return R of full row rank with ``R'R = gram``, and the columns that span it.

    ``R[:, pivots]`` is upper triangular. The rank ignores the columns' units.
    """
    norms = np.sqrt(gram.diagonal())
    scale = np.where(norms > 0, norms, 1.0)
    with scipy_lapack(len(gram)):
        upper, order, rank, _ = lapack.dpstrf(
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
    with scipy_lapack(max(matrix.shape)):
        basis, upper, order = linalg.qr(matrix / magnitude, pivoting=True)
    rank = np.count_nonzero(abs(upper.diagonal()) > EPS * (200 + len(matrix)))
    return basis, upper[: min(rank, most), np.argsort(order)] * magnitude


def graded_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """Return the thin SVD, accurate also where the columns differ widely in size."""
    if not matrix.size:
        return matrix[:, :0], np.empty(0), matrix[:0]
    with scipy_lapack(max(matrix.shape)):
        basis, upper, order = linalg.qr(matrix, mode="economic", pivoting=True)
        # Divide and conquer is much faster, but finds small values only absolutely.
        mild = abs(upper[0, 0]) < 1e7 * abs(upper.diagonal()[-1])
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
