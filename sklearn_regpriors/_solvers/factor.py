"""The inverse of ``X'X + diag(l2)`` in factored form, never p by p for wide data."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from .._design import Design, Rows
from .._linalg import Array, diagonal, inverse_cholesky, row_space, squared_norms
from .reduction import is_wide, reduce, scale_of
from .spectrum import Spectrum


class Factor(NamedTuple):
    """The inverse, as ``root' root + S (I - span' span) S`` with ``S = diag(spare)``.

    The second term is the prior's variance in the directions that no row reaches.
    """

    root: Array
    spare: Array
    span: Array  # orthonormal rows
    log_det: float  # of the matrix, over the coefficients that are not pinned
    fit: Array | None = None  # the inverse times X'y, where a product would cancel

    def diagonal(self) -> Array:
        unreached = np.maximum(1 - squared_norms(self.span), 0.0)
        return squared_norms(self.root) + self.spare**2 * unreached

    def solve(self, xty: Array, shift: Array) -> Array:
        """Multiply ``xty + shift``. Only `shift` has a part that no row reaches."""
        scaled = shift * self.spare
        unreached = scaled - self.span @ scaled @ self.span
        if self.fit is None:
            return self.root @ (xty + shift) @ self.root + self.spare * unreached
        return self.fit + self.root @ shift @ self.root + self.spare * unreached


def factorise(design: Design, l2: Array, free: Array) -> Factor:
    """Return the factor, or raise LinAlgError where flat columns are collinear."""
    scale, p = scale_of(design, l2, free), design.n_features
    silent = free & (scale == 0)  # constant columns keep their prior
    if not l2[silent].all() or np.isinf(scale).sum() > design.dof:
        raise np.linalg.LinAlgError("The flat columns are collinear.")
    spare = np.zeros(p)
    spare[silent] = l2[silent] ** -0.5
    log_det = np.log(l2[silent]).sum()
    if not is_wide(design, scale):
        index = np.flatnonzero(scale)
        small_root = _trusted_root(design.gram_of(index), l2[index])
        if small_root is not None:
            root = np.zeros((len(index), p))
            root[:, index] = small_root
            log_det -= 2 * np.log(small_root.diagonal()).sum()
            return Factor(root, spare, np.empty((0, p)), log_det)

    small = reduce(design, scale)
    flat = np.isinf(small.scale)
    spanned = row_space(small.matrix[:, flat], small.magnitude[flat], design.dof)[1]
    if len(spanned) < flat.sum():
        raise np.linalg.LinAlgError("The flat columns are collinear.")
    span, fit = np.empty((0, p)), None
    small_root = _trusted_root(small.matrix.T @ small.matrix, small.scale**-2)
    if small_root is None:
        upper = np.linalg.qr(np.vstack([small.matrix, np.diag(1 / small.scale)]), "r")
        small_root = linalg.solve_triangular(upper, np.eye(len(upper))).T
        fit = Spectrum(design, scale, careful=True).coefs(np.ones(1))[0]
    log_det -= 2 * np.log(abs(small_root.diagonal())).sum()
    for bundle in small.bundles:
        assert isinstance(design, Rows)
        span = design.correlate((bundle.left / bundle.singular).T) * bundle.scale
        spare += bundle.scale
        log_det += np.log(l2[bundle.scale > 0]).sum()
    root = small_root[:, len(small.direct) :] @ span * spare
    root[:, small.direct] = small_root[:, : len(small.direct)]
    return Factor(root, spare, span, log_det, fit)


def _trusted_root(gram: Array, l2: Array) -> Array | None:
    """Return F with ``F'F = inv(gram + diag(l2))``, or None if ill-conditioned."""
    diagonal(gram)[:] += l2
    root, inflation = inverse_cholesky(gram)
    return root if inflation < (1e6 if l2.all() else 1e2) else None
