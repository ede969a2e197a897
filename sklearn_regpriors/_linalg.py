"""Factorisations that the other layers share.

NumPy and SciPy each bring a pool of BLAS threads, and alternating between the two
stalls both. So every hot loop stays on NumPy's. SciPy gives only what NumPy lacks:
the pivoted factorisations of the careful routes, and blocks too small for threads.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import linalg
from scipy.linalg import lapack

from . import _accuracy as accuracy
from . import _speed as speed

type Array = NDArray[Any]


def count(values: Any) -> int:
    """Count the non-zeros of an array, or of a NumPy scalar, which costs nothing."""
    if values.size > speed.LONG_VECTOR and values.dtype != bool:
        values = values != 0  # booleans are counted several times as fast
    return int(np.count_nonzero(values) if values.ndim else bool(values))


def as_slice(index: Array, size: int) -> Any:
    """Return a rising index, or if it is complete a slice, which copies nothing."""
    return slice(None) if len(index) == size else index


def probe_vector(size: int) -> Array:
    """Return fixed Gaussian noise, from a seed that users' own data will not share."""
    return np.random.default_rng(0x5EED_0F_9E37_79B9).normal(size=size)


def median(values: Array) -> float:
    """Return the middle value, or the larger of two, far faster than NumPy does."""
    return float(np.partition(values, len(values) // 2)[len(values) // 2])


def squared_norms(matrix: Array) -> Array:
    """Return the sum of squares of each column."""
    return np.einsum("ij,ij->j", matrix, matrix)


def diagonal(matrix: Array) -> Array:
    """Return a writable view of a square matrix's diagonal."""
    return np.einsum("ii->i", matrix)


def project_out(kernel: Array, axes: Array) -> Array:
    """Project orthonormal rows out of a symmetric matrix, on both sides, in place."""
    image = axes @ kernel
    image -= image @ axes.T @ axes / 2
    kernel -= np.vstack([image, axes]).T @ np.vstack([axes, image])
    return kernel


def invert_lower(lower: Array) -> Array:
    """Invert a lower triangular matrix in place, by halves."""
    half = len(lower) // 2
    if len(lower) <= speed.UNTHREADED_ORDER:
        lower[:] = lapack.dtrtri(lower, lower=1)[0]
    else:
        top, bottom = map(invert_lower, (lower[:half, :half], lower[half:, half:]))
        lower[half:, :half] = -bottom @ lower[half:, :half] @ top
    return lower


def inverse_cholesky(matrix: Array) -> tuple[Array, float]:
    """Return F with ``F'F = inv(matrix)``, and the largest variance inflation.

    The inflation, ``max A_jj inv(A)_jj``, is a condition estimate that ignores the
    columns' units. It is infinite where the matrix is not positive definite.
    """
    if not len(matrix):
        return matrix, 1.0
    try:
        root = invert_lower(np.linalg.cholesky(matrix.T))
    except np.linalg.LinAlgError:
        return matrix, np.inf
    return root, (squared_norms(root) * matrix.diagonal()).max()


def _norms_or_ones(gram: Array) -> Array:
    return np.sqrt(np.where(gram.diagonal() > 0, gram.diagonal(), 1.0))


def residual_squares(gram: Array, xty: Array, yty: Array) -> Array:
    """Return the RSS of least squares for each target, to about 1e-12 of y'y."""
    norms = _norms_or_ones(gram)
    correlations, xty = gram / norms / norms[:, None], xty / norms
    diagonal(correlations)[:] += 10 * accuracy.gram_rounding(len(gram))  # if collinear
    return yty - np.einsum("ij,ji->i", xty, np.linalg.solve(correlations, xty.T))


def resolved_eigen(gram: Array, most: int) -> tuple[Array, Array]:
    """Return at most so many eigenpairs, rising: those above the matrix's rounding."""
    values, vectors = np.linalg.eigh(gram.T)
    kept = resolved(values, most)
    return values[kept], vectors[:, kept]


def resolved(eigenvalues: Array, most: int) -> slice:
    """Return the last of these rising values: at most so many, and above rounding."""
    n = len(eigenvalues)
    n_resolved = count(eigenvalues > accuracy.gram_rounding(n) * eigenvalues[-1])
    return slice(n - min(n_resolved, most), n)


def pivoted_cholesky(gram: Array) -> tuple[Array, Array]:
    """Return R of full row rank with ``R'R = gram``, and the columns that span it.

    This is LAPACK's DPSTRF on the correlations, so the rank ignores the columns'
    units. ``R[:, pivots]`` is upper triangular.
    """
    norms = _norms_or_ones(gram)
    upper, order, rank, _ = lapack.dpstrf(
        gram / norms / norms[:, None], tol=accuracy.gram_rounding(4 * len(gram))
    )
    root = np.empty((rank, len(gram)))
    root[:, order - 1] = np.triu(upper[:rank])
    return root * norms, order[:rank] - 1


def stacked_qr(blocks: Iterable[Array]) -> Array:
    """Return the R of the QR factorisation of row blocks, one block at a time."""
    upper = None
    for block in blocks:
        upper = np.linalg.qr(block if upper is None else np.vstack([upper, block]), "r")
    assert upper is not None
    return upper


def column_space(matrix: Array, magnitude: Array, most: int) -> tuple[Array, Array]:
    """Return an orthogonal Q, and T of full row rank with ``matrix = Q[:, :rank] T``.

    What is below the rounding error of columns of that `magnitude` is dropped, and
    so is any rank past `most`.
    """
    if not matrix.size:
        return np.eye(len(matrix)), matrix[:0]
    basis, upper, order = linalg.qr(matrix / magnitude, pivoting=True)
    rank = count(abs(upper.diagonal()) > accuracy.gram_rounding(len(matrix)))
    return basis, upper[: min(rank, most), np.argsort(order)] * magnitude


def graded_svd(matrix: Array) -> tuple[Array, Array, Array]:
    """Return the thin SVD, accurate also where the columns differ widely in size."""
    if not matrix.size:
        return matrix[:, :0], np.empty(0), matrix[:0]
    basis, upper, order = linalg.qr(matrix, mode="economic", pivoting=True)
    # Divide and conquer is much faster, but finds small values only absolutely.
    is_mild = abs(upper[0, 0]) < accuracy.MILD_GRADING * abs(upper.diagonal()[-1])
    right, values, left = linalg.svd(
        upper.T, full_matrices=False, lapack_driver="gesdd" if is_mild else "gesvd"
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
