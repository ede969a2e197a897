"""Reduce a ridge problem of any shape to a small dense one, without losing digits.

A ridge penalty is given as `prior_sd`, which is ``1 / sqrt(l2)`` for each column: 0
where the coefficient is pinned, and inf where it is flat.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from ... import _accuracy as accuracy
from ... import _speed as speed
from ..._data import Design, LeastSquares, Rows
from ..._linalg import (
    Array,
    count,
    pivoted_cholesky,
    resolved_eigen,
    squared_norms,
    stacked_qr,
)
from ..routing import as_dual


class Components(NamedTuple):
    """Many columns as a few principal components: ``X diag(prior_sd) = U S V'``."""

    X: Design
    prior_sd: Array
    left: Array  # U
    singular: Array  # S
    stored_right: Array | None = None  # V', where X'U / S would have too few digits

    def right(self) -> Array:
        """Return V'."""
        if self.stored_right is not None:
            return self.stored_right
        return self.X.correlate((self.left / self.singular).T) * self.prior_sd

    def expand(self, coefs: Array) -> Array:
        """Map the components' coefficients to the columns'."""
        if self.stored_right is not None:
            return coefs @ self.stored_right * self.prior_sd
        return self.X.correlate(coefs / self.singular @ self.left.T) * self.prior_sd**2


class Reduced(NamedTuple):
    """``|y - X u|² + least_rss``, with the `direct` columns and then the components."""

    X: Array
    y: Array  # (k, rows of X)
    least_rss: Array
    prior_sd: Array
    magnitude: Array
    direct: Array
    components: list[Components]

    def expand(self, small: Array, n_features: int) -> Array:
        """Map solutions of the small problem to coefficients."""
        start, coefs = len(self.direct), np.zeros((len(small), n_features))
        coefs[:, self.direct] = small[:, :start]
        for components in self.components:
            stop = start + len(components.singular)
            coefs += components.expand(small[:, start:stop])
            start = stop
        return coefs


def prior_sd_of(problem: LeastSquares, l2: Array, free: Array) -> Array:
    return np.where(free & (problem.norms > 0), 1 / np.sqrt(l2), 0.0)


def dominant(problem: LeastSquares, prior_sd: Array) -> Array:
    """Tell the flat columns, and those that would drown the others in ``XX'``."""
    flat = np.isinf(prior_sd)
    sizes = problem.norms * np.where(flat, 0.0, prior_sd)
    return flat | _stand_out(sizes, problem.n_rows)


def _stand_out(sizes: Array, n_rows: int) -> Array:
    if count(sizes) <= n_rows:
        return sizes > 0
    if sizes.max() <= accuracy.DOMINANT_RATIO * sizes.min():
        return np.zeros(len(sizes), dtype=bool)
    return sizes > accuracy.DOMINANT_RATIO * np.partition(sizes, -n_rows)[-n_rows]


def reduce(problem: LeastSquares, prior_sd: Array) -> Reduced:
    """Return the small problem. QR replaces a Gram matrix that is in doubt."""
    if rows := as_dual(problem, count(prior_sd)):
        return _reduce_columns(rows, prior_sd)
    index = np.flatnonzero(prior_sd)
    root = _square_root(problem, index)
    return Reduced(*root, prior_sd[index], problem.magnitude[index], index, [])


def _reduce_columns(rows: Rows, prior_sd: Array) -> Reduced:
    direct, flat = dominant(rows, prior_sd), np.isinf(prior_sd)
    groups = [(np.where(direct, 0.0, prior_sd), 1.0)]
    if count(flat) * rows.n_rows > speed.MAX_DIRECT_ENTRIES:
        grouped = flat & ~_stand_out(rows.norms * flat, rows.n_rows)
        groups.append((grouped.astype(float), np.inf))
        direct &= ~grouped
    index, components = np.flatnonzero(direct), []
    parts = [
        (rows.X.columns(index).toarray().T, prior_sd[index], rows.magnitude[index])
    ]
    for members, joint_sd in groups:
        if members.any():
            components.append(part := _principal_components(rows, members))
            ones, top = np.ones(len(part.singular)), part.singular.max(initial=0)
            parts.append((part.left * part.singular, joint_sd * ones, top * ones))
    X, prior_sd, magnitude = map(np.hstack, zip(*parts))
    return Reduced(X, rows.y, 0 * rows.yty, prior_sd, magnitude, index, components)


def _principal_components(rows: Rows, prior_sd: Array) -> Components:
    X, index = rows.X, np.flatnonzero(prior_sd)
    values, vectors = resolved_eigen(X.kernel(prior_sd), rows.n_contrasts)
    in_doubt = (
        len(values) < rows.n_contrasts
        or values[0] < accuracy.GRAM_RESOLUTION * values[-1]
    )
    if not (in_doubt and _can_read_again(rows, len(index) * rows.n_rows**2)):
        return Components(X, prior_sd, vectors, np.sqrt(values))
    upper = stacked_qr(
        X.columns(block).toarray() * prior_sd[block, None]
        for block in speed.column_blocks(X.n_rows, index)
    )
    left, singular, _ = np.linalg.svd(upper.T, full_matrices=False)
    rounding = accuracy.gram_rounding(0) * np.linalg.norm(rows.magnitude * prior_sd)
    keep = np.flatnonzero(singular > rounding)[: rows.n_contrasts]
    is_mild = not len(keep) or singular[0] < accuracy.MILD_GRADING * singular[keep[-1]]
    is_vast = rows.is_sparse and len(index) * X.n_rows > speed.MAX_DIRECT_ENTRIES
    if is_mild or is_vast:
        return Components(X, prior_sd, left[:, keep], singular[keep])
    columns = X.columns(index).toarray() * prior_sd[index, None]
    vectors, singular, left = np.linalg.svd(columns, full_matrices=False)
    right = np.zeros((len(keep), len(prior_sd)))
    right[:, index] = vectors.T[keep]
    return Components(X, prior_sd, left[keep].T, singular[keep], right)


def _can_read_again(problem: LeastSquares, work: float) -> bool:
    is_affordable = not problem.is_sparse or work < speed.MAX_SPARSE_QR_WORK
    return problem.has_residuals and is_affordable


def _square_root(problem: LeastSquares, index: Array) -> tuple[Array, Array, Array]:
    """Return R with ``R'R = X'X``, z with ``zR = y'X``, and the least RSS."""
    q = len(index)
    if not q:
        return np.empty((0, 0)), problem.xty[:, :0], problem.yty
    root, pivots = pivoted_cholesky(problem.gram_of(index))
    if _can_read_again(problem, problem.n_rows * q**2) and not _is_sound(
        problem, index, root, pivots
    ):
        upper = stacked_qr(np.hstack([X, y]) for X, y, _ in problem.chunks(index))
        return upper[:q, :q], upper[:q, q:].T, squared_norms(upper[q:, q:])
    root, pivots = root[: problem.n_contrasts], pivots[: problem.n_contrasts]
    triangle = root[:, pivots]
    z = linalg.solve_triangular(triangle, problem.xty[:, index[pivots]].T, trans="T")
    coefs = np.zeros(problem.xty.shape)
    coefs[:, index[pivots]] = linalg.solve_triangular(triangle, z).T
    return root, z.T, problem.rss(coefs)


def _is_sound(problem: LeastSquares, index: Array, root: Array, pivots: Array) -> bool:
    """Tell whether a Cholesky root is well conditioned, and drops only true nulls."""
    norms = problem.norms[index]
    if not len(root) or root[-1, pivots[-1]] < accuracy.SOUND_PIVOT * norms[pivots[-1]]:
        return False
    dropped = np.delete(np.arange(len(index)), pivots)
    if not len(dropped):
        return True
    null = np.zeros((len(index), len(dropped)))
    null[dropped, np.arange(len(dropped))] = -1
    null[pivots] = np.linalg.solve(root[:, pivots], root[:, dropped])
    misfit = sum(squared_norms(X @ null) for X, _, _ in problem.chunks(index))
    return bool(np.all(misfit < (accuracy.NULL_RESIDUAL * norms[dropped]) ** 2))
