"""Reduce a ridge problem of any shape to a small dense one, without losing digits.

A ridge prior is given by `scale`: for each column its relative standard deviation,
0 where the coefficient is pinned and inf where it is flat.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from .._design import Design, Rows
from .._linalg import (
    EPS,
    Array,
    Eigen,
    count,
    pivoted_cholesky,
    squared_norms,
    stacked_qr,
)

TRUSTED_RATIO = 1e-7  # of eigenvalues; a Gram matrix is good to EPS over it
_SOUND_PIVOT = 2e-3
_DOMINANCE = 300.0
_MAX_DIRECT_ENTRIES = 1e7
_MAX_SPARSE_QR_WORK = 1e11


class Bundle(NamedTuple):
    """Many scaled columns, ``left diag(singular) V'``, standing in as a few."""

    scale: Array
    left: Array
    singular: Array

    def expand(self, design: Rows, coefs: Array) -> Array:
        return design.correlate(coefs / self.singular @ self.left.T) * self.scale**2


class Reduced(NamedTuple):
    """``|z - matrix u|² + rest``: the `direct` columns, then each bundle's."""

    design: Design
    matrix: Array
    z: Array  # (k, rows of matrix)
    rest: Array
    scale: Array
    magnitude: Array
    direct: Array
    bundles: list[Bundle]

    def expand(self, small: Array) -> Array:
        """Map solutions of the small problem to coefficients."""
        start = len(self.direct)
        coefs = np.zeros((len(small), self.design.n_features))
        coefs[:, self.direct] = small[:, :start]
        for bundle in self.bundles:
            assert isinstance(self.design, Rows)
            stop = start + len(bundle.singular)
            coefs += bundle.expand(self.design, small[:, start:stop])
            start = stop
        return coefs


def scale_of(design: Design, l2: Array, free: Array) -> Array:
    with np.errstate(divide="ignore"):
        return np.where(free & (design.norms > 0), 1 / np.sqrt(l2), 0.0)


def is_wide(design: Design, scale: Array) -> bool:
    return isinstance(design, Rows) and count(scale) > design.n_rows


def dominant(design: Design, scale: Array) -> Array:
    """Tell the flat columns, and those that would drown the others in ``XX'``."""
    flat = np.isinf(scale)
    return flat | _stand_out(design.norms * np.where(flat, 0.0, scale), design.n_rows)


def _stand_out(size: Array, n_rows: int) -> Array:
    if count(size) <= n_rows:
        return size > 0
    if size.max() <= _DOMINANCE * size.min():
        return size < 0
    return size > _DOMINANCE * np.partition(size, -n_rows)[-n_rows]


def reduce(design: Design, scale: Array) -> Reduced:
    """Return the small problem. QR replaces a Gram matrix that is in doubt."""
    if not is_wide(design, scale):
        index = np.flatnonzero(scale)
        root = _square_root(design, index)
        return Reduced(design, *root, scale[index], design.magnitude[index], index, [])
    assert isinstance(design, Rows)
    apart, flat = dominant(design, scale), np.isinf(scale)
    groups = [(np.where(apart, 0.0, scale), 1.0)]
    if count(flat) * design.n_rows > _MAX_DIRECT_ENTRIES:
        bundled = flat & ~_stand_out(design.norms * flat, design.n_rows)
        groups.append((bundled.astype(float), np.inf))
        apart &= ~bundled
    index = np.flatnonzero(apart)
    matrices, bundles = [design.columns(index).toarray().T], []
    scales, magnitudes = [scale[index]], [design.magnitude[index]]
    for members, joint_scale in groups:
        if members.any():
            bundles.append(bundle := _bundle(design, members))
            matrices.append(bundle.left * bundle.singular)
            scales.append(np.full(len(bundle.singular), joint_scale))
            magnitudes.append(np.full_like(scales[-1], bundle.singular.max(initial=0)))
    matrix, scale, magnitude = map(np.hstack, (matrices, scales, magnitudes))
    rest = np.zeros(len(design.y))
    return Reduced(design, matrix, design.y, rest, scale, magnitude, index, bundles)


def resolved_eigen(matrix: Array, most: int) -> Eigen:
    """Return at most so many eigenpairs of a Gram matrix: those above its rounding."""
    eigen = Eigen(matrix)
    rounding = EPS * (200 + len(matrix)) * eigen.values[-1]
    eigen.keep_largest(min(count(eigen.values > rounding), most))
    return eigen


def _bundle(design: Rows, scale: Array) -> Bundle:
    """Return the left half of the SVD of ``X diag(scale)``."""
    eigen, index = (
        resolved_eigen(design.kernel(scale), design.dof),
        np.flatnonzero(scale),
    )
    values = eigen.values
    in_doubt = len(values) < design.dof or values[0] < TRUSTED_RATIO * values[-1]
    if in_doubt and _can_read_again(design, len(index) * design.n_rows**2):
        upper = stacked_qr(
            design.columns(block).toarray() * scale[block, None]
            for block in design.column_blocks(index)
        )
        left, singular, _ = np.linalg.svd(upper.T, full_matrices=False)
        rounding = np.linalg.norm(design.magnitude * scale)
        keep = np.flatnonzero(singular > 200 * EPS * rounding)[: design.dof]
        return Bundle(scale, left[:, keep], singular[keep])
    return Bundle(scale, eigen.vectors, np.sqrt(values))


def _can_read_again(design: Design, work: float) -> bool:
    return design.table is not None and (
        not design.is_sparse or work < _MAX_SPARSE_QR_WORK
    )


def _square_root(design: Design, index: Array) -> tuple[Array, Array, Array]:
    """Return R with ``R'R = X'X``, z with ``zR = y'X``, and the least RSS."""
    q = len(index)
    if not q:
        return np.empty((0, 0)), design.xty[:, :0], design.yty
    root, pivots = pivoted_cholesky(design.gram_of(index))
    if _can_read_again(design, design.n_rows * q**2) and not _is_sound(
        design, index, root, pivots
    ):
        upper = stacked_qr(np.hstack([X, y]) for X, y, _ in design.blocks(index))
        return upper[:q, :q], upper[:q, q:].T, squared_norms(upper[q:, q:])
    root, pivots = root[: design.dof], pivots[: design.dof]
    triangle = root[:, pivots]
    z = linalg.solve_triangular(triangle, design.xty[:, index[pivots]].T, trans="T")
    coefs = np.zeros(design.xty.shape)
    coefs[:, index[pivots]] = linalg.solve_triangular(triangle, z).T
    return root, z.T, design.rss(coefs)


def _is_sound(design: Design, index: Array, root: Array, pivots: Array) -> bool:
    """Tell whether a Cholesky root is well conditioned, and drops only true nulls."""
    norms = design.norms[index]
    if not len(root) or root[-1, pivots[-1]] < _SOUND_PIVOT * norms[pivots[-1]]:
        return False
    dropped = np.delete(np.arange(len(index)), pivots)
    if not len(dropped):
        return True
    null = np.zeros((len(index), len(dropped)))
    null[dropped, np.arange(len(dropped))] = -1
    null[pivots] = np.linalg.solve(root[:, pivots], root[:, dropped])
    misfit = sum(squared_norms(X @ null) for X, _, _ in design.blocks(index))
    return bool(np.all(misfit < (1e-12 * norms[dropped]) ** 2))
