"""The inverse of ``X'X + diag(l2)`` in factored form, never p by p for wide data."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg

from ..._accuracy import CANCELLED, MAX_POSTERIOR_INFLATION
from ..._data import LeastSquares
from ..._linalg import (
    Array,
    column_space,
    count,
    diagonal,
    inverse_cholesky,
    squared_norms,
)
from ..._speed import BLOCK_ENTRIES
from ..routing import as_dual
from .reduction import prior_sd_of, reduce
from .spectrum import Spectrum

_IMPROPER = (
    "The posterior is improper: the features with a flat prior are collinear or "
    "constant, or outnumber the rows. Give them a finite scale, or drop some. A MAP "
    "estimator also fits them with compute_posterior=False."
)


class Covariance(NamedTuple):
    """``root' root + S (I - span' span) S``, with ``S = diag(prior_sd)``.

    The second term is the prior's variance in the directions that no row reaches.
    """

    root: Array
    prior_sd: Array  # 0 for the coefficients that `root` covers in full
    span: Array  # orthonormal rows

    @classmethod
    def of_root(cls, root: Array) -> Covariance:
        return cls(root, np.zeros(root.shape[1]), root[:0])

    def unreached(self, vectors: Array) -> Array:
        return vectors - vectors @ self.span.T @ self.span

    def diagonal(self) -> Array:
        unreached = np.maximum(1 - squared_norms(self.span), 0.0)
        return squared_norms(self.root) + self.prior_sd**2 * unreached

    def matrix(self) -> Array:
        reached = self.span * self.prior_sd
        return self.root.T @ self.root + (
            np.diag(self.prior_sd**2) - reached.T @ reached
        )

    def along(self, rows: Array) -> Array:
        """Return the variance of ``x'w`` for each row x."""
        return squared_norms(self.factors(rows).T)

    def factors(self, rows: Array) -> Array:
        """Return F such that ``FF'`` is the covariance of ``rows w``."""
        if not self.prior_sd.any():
            return rows @ self.root.T
        return np.hstack([rows @ self.root.T, self.unreached(rows * self.prior_sd)])

    def expand(self, steps: Array) -> Array:
        """Return ``steps F'``, for the F that `factors` multiplies by."""
        reached, others = np.hsplit(steps, [len(self.root)])
        if not others.size:
            return reached @ self.root
        return reached @ self.root + self.unreached(others) * self.prior_sd

    def along_sparse(self, rows: Any, centre: Array) -> Array:
        """Like `along` for ``rows - centre``, in time linear in the entries."""

        def squares(basis: Array) -> Array:
            columns, shift = np.ascontiguousarray(basis.T), basis @ centre
            chunks = _row_chunks(rows, len(basis))
            return np.concatenate(
                [squared_norms((X @ columns - shift).T) for X in chunks]
            )

        weighted = centre * self.prior_sd**2
        terms = rows.power(2) @ self.prior_sd**2 + centre @ weighted
        unreached = terms - 2 * (rows @ weighted) - squares(self.span * self.prior_sd)
        variance = squares(self.root) + unreached
        if count(cancels := variance < CANCELLED * terms):
            chunks = _row_chunks(rows[cancels], len(centre))
            variance[cancels] = np.concatenate(
                [self.along(X.toarray() - centre) for X in chunks]
            )
        return variance

    def draw(self, n: int, rng: Any) -> Array:
        draws = self.unreached(rng.standard_normal((n, len(self.prior_sd))))
        return (
            draws * self.prior_sd + rng.standard_normal((n, len(self.root))) @ self.root
        )

    def times(self, factor: float) -> Covariance:
        return Covariance(
            factor**0.5 * self.root, factor**0.5 * self.prior_sd, self.span
        )

    def transformed(self, basis: Array) -> Covariance:
        """Return the covariance of ``basis w``."""
        unreached = self.unreached(basis * self.prior_sd).T[self.prior_sd > 0]
        return Covariance.of_root(np.vstack([self.root @ basis.T, unreached]))


def _row_chunks(rows: Any, width: int) -> Iterator[Any]:
    step = BLOCK_ENTRIES // (width + 1) + 1
    return (rows[start : start + step] for start in range(0, rows.shape[0], step))


class Inverse(NamedTuple):
    covariance: Covariance
    log_det: float  # of the matrix, over the coefficients that are not pinned
    fit: Array | None = None  # the inverse times X'y, where a product would cancel

    def solve(self, xty: Array, shift: Array) -> Array:
        """Multiply ``xty + shift``. Only `shift` has a part that no row reaches."""
        root, prior_sd, _ = self.covariance
        unreached = prior_sd * self.covariance.unreached(shift * prior_sd)
        if self.fit is None:
            return root @ (xty + shift) @ root + unreached
        return self.fit + root @ shift @ root + unreached


def invert(problem: LeastSquares, l2: Array, free: Array) -> Inverse:
    """Invert by Cholesky; for wide or ill-conditioned data, on the reduced problem."""
    prior_sd, p = prior_sd_of(problem, l2, free), problem.n_features
    constant = free & (prior_sd == 0)  # these columns keep their prior
    if not l2[constant].all() or count(np.isinf(prior_sd)) > problem.n_contrasts:
        raise ValueError(_IMPROPER)
    kept_sd = np.where(constant, l2**-0.5, 0.0)
    log_det, span, fit = np.log(l2[constant]).sum(), np.empty((0, p)), None
    direct, small_root = np.flatnonzero(prior_sd), None
    if not as_dual(problem, len(direct)):
        small_root = _trusted_root(problem.gram_of(direct), l2[direct])
    if small_root is None:
        small = reduce(problem, prior_sd)
        flat, direct = np.isinf(small.prior_sd), small.direct
        spanned = column_space(
            small.X[:, flat], small.magnitude[flat], problem.n_contrasts
        )[1]
        if len(spanned) < count(flat):
            raise ValueError(_IMPROPER)
        small_root = _trusted_root(small.X.T @ small.X, small.prior_sd**-2)
        if small_root is None:
            upper = np.linalg.qr(np.vstack([small.X, np.diag(1 / small.prior_sd)]), "r")
            small_root = linalg.solve_triangular(upper, np.eye(len(upper))).T
            fit = Spectrum(problem, prior_sd, use_svd=True).coefs(np.ones(1))[0]
        for components in small.components:
            span, kept_sd = components.right(), kept_sd + components.prior_sd
            log_det += np.log(l2[components.prior_sd > 0]).sum()
    log_det -= 2 * np.log(abs(small_root.diagonal())).sum()
    root = small_root[:, len(direct) :] @ span * kept_sd
    root[:, direct] = small_root[:, : len(direct)]
    return Inverse(Covariance(root, kept_sd, span), log_det, fit)


def _trusted_root(gram: Array, l2: Array) -> Array | None:
    """Return F with ``F'F = inv(gram + diag(l2))``, or None if ill-conditioned."""
    diagonal(gram)[:] += l2
    root, inflation = inverse_cholesky(gram)
    most = MAX_POSTERIOR_INFLATION["proper" if l2.all() else "flat"]
    return root if inflation < most else None
