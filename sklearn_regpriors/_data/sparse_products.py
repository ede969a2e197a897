"""Dense products of sparse matrices."""

from typing import Any

import numpy as np

from .. import _speed as speed
from .._linalg import Array


def compiled() -> Any:
    from . import kernels  # numba is slow to import

    return kernels


def arrays_of(csr: Any) -> tuple[Array, Array, Array]:
    """Return those of CSR, in the only types that the kernels are compiled for."""
    indices = csr.indices.astype(np.int32, copy=False)
    arrays = csr.data.view(), indices.view(), csr.indptr.astype(np.int64)
    for array in arrays:
        array.setflags(write=False)
    return arrays


def sparse_product(left: Any, right: Any, is_symmetric: bool = False) -> Array:
    """Return ``left right`` as an array."""
    left, right = left.tocsr(), right.tocsr()
    if not speed.compiles_sparse_product(right.nnz):
        return (left @ right).toarray()
    if is_symmetric and not right.has_sorted_indices:
        right = right.sorted_indices()
    product = np.zeros((left.shape[0], right.shape[1]))
    compiled().sparse_product(arrays_of(left), arrays_of(right), is_symmetric, product)
    return product


def sparse_gram(matrix: Any) -> Array:
    """Return ``M'M`` as an array. Well-filled rows go through BLAS, in blocks."""
    matrix = matrix.tocsr()
    width = matrix.shape[1]
    is_full = np.diff(matrix.indptr) > speed.BLAS_DENSITY * width
    full = np.flatnonzero(is_full)
    thin = matrix[~is_full] if len(full) else matrix
    gram = sparse_product(thin.T, thin, is_symmetric=True)
    step = speed.block_columns(max(width, 1))
    for start in range(0, len(full), step):
        block = matrix[full[start : start + step]].toarray()
        gram += block.T @ block
    return gram
