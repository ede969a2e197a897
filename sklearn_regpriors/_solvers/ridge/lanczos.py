"""The part of a well-conditioned spectrum that the ridge fits of a few targets use."""

import numpy as np

from ..._accuracy import EXACT_TOL
from ..._linalg import Array, resolved_eigen
from ..._speed import LANCZOS_STEPS_A_CHECK


def ritz_pairs(
    matrix: Array, start: Array, max_size: int
) -> tuple[Array, Array] | None:
    """Return Ritz values and vectors that solve ``(matrix + λI) x = start`` for any λ.

    This is block Lanczos with full reorthogonalisation. It goes on until the residual
    at λ = 0, the slowest case, is negligible; or gives None, as soon as its rate shows
    that this would take more than `max_size` vectors.
    """
    k, norms = len(start), np.linalg.norm(start, axis=1, keepdims=True)
    basis, images = np.empty((2, max_size + k, len(matrix)))
    block, last = start, np.inf
    for step, size in enumerate(range(k, max_size + 1, k), 1):
        known, length = basis[: size - k], np.linalg.norm(block, axis=1)
        for _ in range(2):
            block = block - block @ known.T @ known
        vectors, upper = _orthonormal(block.T)
        if not (abs(upper.diagonal()) > 1e-4 * length).all():  # no new direction
            return None
        basis[size - k : size] = vectors.T
        images[size - k : size] = block = np.array([v @ matrix for v in vectors.T])
        if step % LANCZOS_STEPS_A_CHECK:
            continue
        projected, unit = images[:size] @ basis[:size].T, start / norms
        solution = np.linalg.solve(projected, basis[:size] @ unit.T)
        error = np.linalg.norm(unit - solution.T @ images[:size])
        if error < EXACT_TOL:
            values, vectors = resolved_eigen(projected, size)
            return values, basis[:size].T @ vectors
        checks_left = (max_size - size) / (k * LANCZOS_STEPS_A_CHECK)
        if not error * min(error / last, 1) ** checks_left < EXACT_TOL:
            return None
        last = error
    return None


def _orthonormal(columns: Array) -> tuple[Array, Array]:
    if columns.shape[1] > 1:
        return np.linalg.qr(columns)
    length = np.sqrt(columns.T @ columns)  # at a tenth of LAPACK's overhead
    return columns / (length + 1e-300), length
