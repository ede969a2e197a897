"""One factorisation for the ridge fits of every penalty and every target."""

from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ... import _accuracy as accuracy
from ... import _speed as speed
from ..._data import Design, LeastSquares, Rows
from ..._linalg import (
    Array,
    as_slice,
    column_space,
    count,
    graded_svd,
    inverse_cholesky,
    project_out,
    resolved_eigen,
    right_inverse,
    squared_norms,
)
from ..routing import as_dual
from .lanczos import Lanczos
from .reduction import dominant, reduce
from .tridiagonal import FactoredVectors, factored_eigen

_MOST_NEAR_COPIES = 10  # of a row, on average, that are still taken for repeats


class DenseVectors(NamedTuple):
    """Like `FactoredVectors`, multiplied out."""

    matrix: Array

    def coordinates(self, rows: Array) -> Array:
        return rows @ self.matrix

    def combine(self, coordinates: Array) -> Array:
        return coordinates @ self.matrix.T


class Spectrum:
    """The SVD ``X diag(prior_sd) = U S V'``, with the flat columns projected out.

    At the penalty ``lam / prior_sd²``, ridge keeps the share ``d / (d + lam)`` of each
    component ``z = U'y``, where ``d = S²`` (Hastie, Tibshirani & Friedman, The Elements
    of Statistical Learning, section 3.4.1).
    """

    eigenvalues: Array  # (r,) d
    z: Array  # (k, r)
    least_rss: Array  # (k,) of the part of y that no column reaches
    _expand: Callable[[Array], Array]  # from coordinates along V to coefficients
    _along_flat: Array  # Q'X, where `_flat_basis` holds the coefficients that give Q

    def __init__(
        self,
        problem: LeastSquares,
        prior_sd: Array,
        use_svd: bool = False,
        lanczos: Lanczos | None = None,
        with_vectors: bool = True,
    ) -> None:
        """Take eigenvalues of X'X or XX', unless `use_svd` or digits forbid it.

        With `lanczos`, only `coefs` is needed, and some eigenvalues may be left out.
        Unless `with_vectors`, there will be one call of it, and none for U or V.
        """
        self._lanczos, self._with_vectors = lanczos, with_vectors
        self.problem, self.prior_sd, self.uses_svd = problem, prior_sd, False
        self.n_flat, self.flat_log_det = 0, 0.0
        self._flat_fit: Array | None = None
        self._unresolved: Array | None = None  # λ times the fit along what is left out
        self._flat_basis = np.empty((0, problem.n_features))
        self._left: Array | None = None  # of wide data: the flat columns' basis, and U
        self._cross: tuple[Design, Array] | None = None  # held-out rows H, and U'XH'
        rows = as_dual(problem, count(prior_sd))
        flat = np.isinf(prior_sd)
        proper = np.where(flat, 0.0, prior_sd)
        if (
            use_svd
            or not count(proper)
            or not self._project_out(np.flatnonzero(flat), proper)
        ):
            self._decompose_by_svd(is_wide=bool(rows))
        elif rows and not dominant(rows, proper).any():
            self._decompose_kernel(rows, proper)
            if self.n_flat and not self._is_full_rank():  # what is left out may matter
                self._decompose_by_svd(is_wide=True)
        elif not rows and _have_like_sizes((problem.norms * proper)[proper > 0]):
            self._decompose_gram(proper)
        else:
            self._decompose_by_svd(is_wide=bool(rows))

    def _project_out(self, flat: Array, proper: Array) -> bool:
        """Find the flat columns' basis Q, and tell whether Cholesky was enough."""
        problem = self.problem
        if not len(flat):
            return True
        if not speed.projects_flat(problem.n_rows, len(flat), count(proper)):
            return False
        root, inflation = inverse_cholesky(problem.gram_of(flat))
        if inflation > accuracy.MAX_PROJECTED_INFLATION:
            return False
        along = root @ problem.with_targets(flat).xty[: len(flat)]
        left = problem.norms**2 - squared_norms(along)
        if (
            left @ proper**2 * accuracy.MAX_PROJECTED_INFLATION
            < problem.norms**2 @ proper**2
        ):
            return False
        self.n_flat, self.flat_log_det = len(flat), -2 * np.log(root.diagonal()).sum()
        self._flat_basis, self._along_flat = np.zeros(along.shape), along
        self._flat_basis[:, flat] = root
        self._flat_fit = problem.xty @ self._flat_basis.T @ self._flat_basis
        return True

    def _coefficients(self, coordinates: Array) -> Array:
        """Map coordinates along V."""
        return self._less_flat(self._expand(coordinates))

    def _less_flat(self, coefs: Array) -> Array:
        """Let the flat columns take back what is in their span."""
        if self.n_flat and not self.uses_svd:
            coefs -= coefs @ self._along_flat.T @ self._flat_basis
        return coefs

    @property
    def is_whole(self) -> bool:
        return self._lanczos is None

    def _eigen(
        self, matrix_of: Callable[[], Array], targets: Array
    ) -> tuple[Array, DenseVectors | FactoredVectors]:
        (k, order), most = targets.shape, self.problem.n_contrasts - self.n_flat
        if self._lanczos and (size := speed.max_lanczos_vectors(k, order)):
            pairs = self._lanczos.ritz_pairs(matrix_of, targets, size)
            if pairs:
                return pairs[0], DenseVectors(pairs[1])
        self._lanczos = None
        longer_side = max(self.problem.n_rows, self.problem.n_features)
        may_factor = not (self._with_vectors or self.n_flat)
        if may_factor and speed.factors_eigenvectors(k, order, longer_side):
            found = factored_eigen(matrix_of(), most)
            if found:
                return found
        values, vectors = resolved_eigen(matrix_of(), most)
        return values, DenseVectors(vectors)

    def _decompose_gram(self, proper: Array) -> None:
        problem, index = self.problem, proper.nonzero()[0]
        used = as_slice(index, problem.n_features)
        prior_sd, xty, yty = proper[used], problem.xty[:, used], problem.yty
        if self.n_flat:
            along = self._along_flat[:, index]
            y_along = problem.xty @ self._flat_basis.T
            xty, yty = xty - y_along @ along, yty - squared_norms(y_along.T)

        def scaled_gram() -> Array:
            gram = problem.gram_of(index)
            if self.n_flat:
                gram -= along.T @ along
            gram *= prior_sd
            gram *= prior_sd[:, None]
            return gram

        self.eigenvalues, right = self._eigen(scaled_gram, xty * prior_sd)

        def expand(coordinates: Array) -> Array:
            coefs = np.zeros((len(coordinates), problem.n_features))
            coefs[:, used] = right.combine(coordinates) * prior_sd
            return coefs

        self._expand = expand
        along_right = right.coordinates(xty * prior_sd)
        self.z = along_right / np.sqrt(self.eigenvalues)
        if self._fades_out():
            unresolved = -expand(along_right)
            unresolved[:, used] += xty * prior_sd**2
            self._unresolved = self._less_flat(unresolved)
        self.least_rss = yty - squared_norms(self.z.T)
        if count(self.least_rss < accuracy.CANCELLED * problem.yty):
            self.least_rss = problem.rss(self.coefs(np.zeros(problem.n_targets)))

    def _decompose_kernel(self, rows: Rows, proper: Array) -> None:
        axes, y = np.empty((0, rows.n_rows)), rows.y
        if self.n_flat:
            axes = rows.X.apply(self._flat_basis)
            y = y - y @ axes.T @ axes

        def kernel() -> Array:
            matrix = rows.X.kernel(proper)
            return project_out(matrix, axes) if self.n_flat else matrix

        values, left = self._eigen(kernel, y)
        if isinstance(left, DenseVectors):
            self._left = vectors = left.matrix
            if self.n_flat:  # rounding tilts those of small eigenvalues
                vectors -= axes.T @ (axes @ vectors)
                self._left = np.hstack([axes.T, vectors])

        def expand(coordinates: Array) -> Array:
            dual = left.combine(coordinates / np.sqrt(values))
            return rows.X.correlate(dual) * proper**2

        self.eigenvalues, self._expand = values, expand
        self.z, self.least_rss = left.coordinates(y), np.zeros(rows.n_targets)
        if len(values) + self.n_flat < rows.n_contrasts:
            outside = y - left.combine(self.z)
            self.least_rss = squared_norms(outside.T)
            if self._fades_out():
                self._unresolved = rows.X.correlate(outside) * proper**2

    def _decompose_by_svd(self, is_wide: bool) -> None:
        """Project the flat columns out by QR, and take the SVD of what remains."""
        dof, p = self.problem.n_contrasts, self.problem.n_features
        small = reduce(self.problem, self.prior_sd)
        X, flat, magnitude = small.X, np.isinf(small.prior_sd), small.magnitude
        axes, spanned = column_space(X[:, flat], magnitude[flat], dof)
        self.uses_svd, self._lanczos, self.n_flat = True, None, len(spanned)
        self._unresolved = None
        flat_axes, axes = axes[:, : self.n_flat], axes[:, self.n_flat :]
        flat_basis = np.zeros((self.n_flat, len(flat)))
        inverse, self.flat_log_det = right_inverse(spanned)
        flat_basis[:, flat] = inverse.T

        rotation, remainder = column_space(
            axes.T @ X[:, ~flat], magnitude[~flat], dof - self.n_flat
        )
        axes, unreached = np.hsplit(axes @ rotation, [len(remainder)])
        left, singular, right = graded_svd(remainder * small.prior_sd[~flat])
        axes = axes @ left
        basis = np.zeros((len(singular), len(flat)))
        basis[:, ~flat] = right * small.prior_sd[~flat]
        basis -= basis @ X.T @ flat_axes @ flat_basis

        self.eigenvalues, self.z = singular**2, small.y @ axes
        self.least_rss = small.least_rss + squared_norms((small.y @ unreached).T)
        self._expand = lambda coordinates: small.expand(coordinates @ basis, p)
        self._flat_fit = small.expand(small.y @ flat_axes @ flat_basis, p)
        if is_wide:
            self._left = np.hstack([flat_axes, axes])
        else:
            self._flat_basis = small.expand(flat_basis, p)

    def _is_full_rank(self) -> bool:
        most = min(count(self.prior_sd), self.problem.n_contrasts) - self.n_flat
        return len(self.eigenvalues) == most or not self.is_whole

    def _fades_out(self) -> bool:
        """Tell whether the eigenvalues sink into rounding, as for smooth features.

        Those left out are then small, and not the zeros of repeated rows or columns.
        """
        values, small = self.eigenvalues, accuracy.GRAM_RESOLUTION
        small = small**2 if self.uses_svd else small  # which has twice the digits
        has_small = len(values) and values.min() < small * values.max()
        return bool(has_small) and not self._is_full_rank()

    def accurate_for(self, lam: Array) -> Spectrum:
        """Return self, or for a small `lam` a longer one, or one by the SVD."""
        values, lanczos = self.eigenvalues, self._lanczos
        if lanczos and not lanczos.solves(lam.min()):
            lanczos.least_lambda = lam.min()
            longer = Spectrum(self.problem, self.prior_sd, lanczos=lanczos)
            return longer.accurate_for(lam)
        if self.uses_svd or not len(values):
            return self
        if (
            values[0] * self._is_full_rank() + lam.min()
            > accuracy.GRAM_RESOLUTION * values[-1]
        ):
            return self
        return Spectrum(self.problem, self.prior_sd, use_svd=True)

    def coefs(self, lam: Array, targets: slice | Array = slice(None)) -> Array:
        """Return the fits: of one target for each penalty, or of each for its own.

        `targets` selects them, or mixes them with a row of weights for each penalty.
        """

        def chosen(values: Array) -> Array:
            return values[targets] if isinstance(targets, slice) else targets @ values

        gain = np.sqrt(self.eigenvalues) / (self.eigenvalues + lam[:, None])
        coefs = self._coefficients(gain * chosen(self.z))
        if self._unresolved is not None:  # under a weaker penalty it is only rounding
            is_strong = lam > accuracy.GRAM_RESOLUTION * self.eigenvalues[-1]
            coefs += (
                chosen(self._unresolved) / np.where(is_strong, lam, np.inf)[:, None]
            )
        return coefs if self._flat_fit is None else coefs + chosen(self._flat_fit)

    def held_out(self, lam: Array, target: slice, test: LeastSquares) -> Array:
        """Return the RSS of `test` at each penalty: for wide data, by the kernel."""
        train, left = self.problem, self._left
        if left is None or self.uses_svd or self.n_flat or self._fades_out():
            return test.rss(self.coefs(lam, target))
        assert isinstance(train, Rows) and isinstance(test, Rows)
        if self._cross is None or self._cross[0] is not test.X:
            self._cross = test.X, left.T @ train.X.cross_kernel(test.X, self.prior_sd)
        fitted = self.z[target] / (self.eigenvalues + lam[:, None]) @ self._cross[1]
        return squared_norms((test.y - fitted).T)

    def df(self, lam: Array) -> Array:
        kept = self.eigenvalues / (self.eigenvalues + lam[:, None])
        return self.n_flat + kept.sum(axis=1)

    def column_df(self, lam: float) -> Array:
        """Return each penalised column's share of the degrees of freedom."""
        kept = self.eigenvalues / (self.eigenvalues + lam)
        return kept @ self.right**2 / np.where(self.prior_sd > 0, self.prior_sd, 1) ** 2

    @cached_property
    def right(self) -> Array:
        """Each column of V as coefficients."""
        return self._coefficients(np.eye(len(self.eigenvalues)))

    def rotated_columns(self, index: Array) -> Array:
        """Return ``U'X diag(prior_sd)``, transposed, for these columns."""
        singular = np.sqrt(self.eigenvalues)
        columns = np.empty((len(index), len(singular)))
        sizes = np.where(self.prior_sd > 0, self.prior_sd, 1)[index, None]
        for first in range(0, len(singular), speed.ROTATED_AT_ONCE):
            part = slice(first, first + speed.ROTATED_AT_ONCE)
            coordinates = np.eye(len(singular[part]), len(singular), first) * singular
            columns[:, part] = self._expand(coordinates).T[index] / sizes
        return columns

    def count_observations(self, targets: Any = slice(None)) -> int:
        """Return the observations that the intercept and the flat columns leave.

        Repeats of rows that these targets fit exactly would be proof of no noise at
        all, so they do not count.
        """
        problem = self.problem
        rank, n = len(self.eigenvalues) + self.n_flat, problem.n_contrasts
        if self.n_flat < rank < n and self._are_exact()[targets].all():
            distinct = problem.count_distinct_rows() - problem.intercept
            # Wide rows that fall short of full rank are near copies or blends.
            # Far short of it, the features have few dimensions, and the fit is real.
            is_wide = count(self.prior_sd) >= n > rank > n / _MOST_NEAR_COPIES
            if rank >= distinct or (is_wide and not self._fades_out()):
                n = rank
        return n - self.n_flat

    def _are_exact(self) -> Array:
        return self.least_rss <= accuracy.EXACT_FIT * self.problem.yty

    def counts_differ(self) -> bool:
        """Tell whether the targets do not all have as many observations."""
        are_exact = self._are_exact()
        return 0 < count(are_exact) < len(are_exact) and (
            self.count_observations(are_exact) != self.count_observations()
        )

    def left_vectors(self) -> Iterator[tuple[Array, Array, Array]]:
        """Yield by rows: the flat basis beside U, y's part outside both, weights."""
        if (left := self._left) is not None:
            _, y, weights = map(np.concatenate, zip(*self.problem.chunks(slice(0))))
            yield left, y - left @ (left.T @ y), weights
            return
        right = self.right / np.sqrt(self.eigenvalues)[:, None]
        basis = np.vstack([self._flat_basis, right])
        flat_fit = self.coefs(np.full(len(self.z), np.inf))
        for X, y, weights in self.problem.chunks():
            left = X @ basis.T
            # From U itself, so that its rounding cancels where ridge shrinks it away.
            fitted = X @ flat_fit.T + left[:, len(self._flat_basis) :] @ self.z.T
            yield left, y - fitted, weights


def _have_like_sizes(norms: Array) -> bool:
    return bool(norms.max() < accuracy.MAX_NORM_RATIO * norms.min())
