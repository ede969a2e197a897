"""One ridge fit for every target: primal, dual, careful or iterative."""

import numpy as np

from .._design import Design, Rows
from .._linalg import Array, count, diagonal, has_any, inverse_cholesky, squared_norms
from .iterative import iterate_ridge
from .problem import Solution
from .reduction import dominant, is_wide, scale_of
from .spectrum import Spectrum

_ITERATE_FROM = 1000  # min(n, p) of sparse data
_ITERATIONS_FOR_A_FACTOR = 1000


def prefers_iteration(design: Design, n_columns: int | None = None) -> bool:
    """Tell whether ridge on so many columns, or on all, should iterate first."""
    size = min(design.n_rows, design.n_features if n_columns is None else n_columns)
    is_dear = design.is_sparse or not design.can_factorise
    return is_dear and size > _ITERATE_FROM and isinstance(design, Rows)


def solve_ridge(
    design: Design,
    l2: Array,
    free: Array,
    tol: float,
    max_iter: int,
    start: Array | None = None,
    with_df: bool = True,
) -> Solution:
    """Return the minimiser, the one of least norm where it is not unique."""
    scale = scale_of(design, l2, free)
    if prefers_iteration(design, count(scale)) and not _needs_rank(design, l2, scale):
        assert isinstance(design, Rows)
        if design.can_factorise:
            max_iter = min(max_iter, _ITERATIONS_FOR_A_FACTOR)
        solution = iterate_ridge(design, l2, scale > 0, tol, max_iter, start, with_df)
        if solution.converged or not design.can_factorise:
            return solution
    if is_wide(design, scale):
        return _dual(design, scale) or _careful(design, scale)
    return _primal(design, l2, scale) or _careful(design, scale)


def _needs_rank(design: Design, l2: Array, scale: Array) -> bool:
    """Tell whether nearly flat columns call for a factorisation, if one can be had."""
    weak = (scale > 0) & (l2 < 1e-8 * design.norms**2)
    return design.can_factorise and bool(weak.any())


def _primal(design: Design, l2: Array, scale: Array) -> Solution | None:
    index = np.flatnonzero(scale)
    matrix, l2 = design.gram_of(index), l2[index]
    diagonal(matrix)[:] += l2
    root, inflation = inverse_cholesky(matrix)
    # Refinement mends a Gram matrix's rounding, but cannot find a least norm.
    can_refine, is_proper = design.table is not None, l2.all()
    if inflation > (1e5 if not can_refine else 1e10 if is_proper else 1e8):
        return None
    coefs = np.zeros(design.xty.shape)
    coefs[:, index] = design.xty[:, index] @ root.T @ root
    # Least squares is held to every digit, at least where a pass costs nothing.
    is_small = design.n_rows * design.n_features < 1e5
    if can_refine and inflation > (1e4 if is_proper else 0 if is_small else 1e2):
        for _ in range(1 + (inflation > 1e5)):
            gradient = design.gradient(coefs)[:, index] - l2 * coefs[:, index]
            coefs[:, index] += (step := gradient @ root.T @ root)
        if inflation > 1e8 and has_any(abs(step).max(1) > 1e-10 * abs(coefs).max(1)):
            return None
    df = max(len(index) - squared_norms(root) @ l2, 0.0)
    return Solution(coefs, df=np.full(len(coefs), df))


def _dual(design: Design, scale: Array) -> Solution | None:
    assert isinstance(design, Rows)
    if dominant(design, scale).any():
        return None
    matrix = design.kernel(scale)
    # Centring leaves the kernel singular along `unit`, where y has no part.
    lift = design.intercept * matrix.diagonal().mean()
    matrix += np.multiply.outer(design.unit * lift, design.unit)
    diagonal(matrix)[:] += 1
    root, inflation = inverse_cholesky(matrix)
    if inflation > 1e5:
        return None
    coefs = design.correlate(design.y @ root.T @ root) * scale**2
    df = max(len(root) - squared_norms(root).sum() - lift / (1 + lift), 0.0)
    return Solution(coefs, df=np.full(len(coefs), df))


def _careful(design: Design, scale: Array) -> Solution:
    spectrum = Spectrum(design, scale, careful=True)
    ones = np.ones(len(design.yty))
    return Solution(spectrum.coefs(ones), df=spectrum.df(ones))
