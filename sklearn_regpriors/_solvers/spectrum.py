"""One factorisation for the ridge fits of every penalty and every target."""

from collections.abc import Callable, Iterator

import numpy as np

from .._design import Design, Rows
from .._linalg import (
    Array,
    count,
    graded_svd,
    has_any,
    right_inverse,
    row_space,
    squared_norms,
)
from .reduction import TRUSTED_RATIO, dominant, is_wide, reduce, resolved_eigen

_GRADED = 1e3


class Spectrum:
    """The SVD of ``X diag(scale)``, with the flat columns projected out.

    For the penalty ``lam / scale²``, the fit keeps ``values / (values + lam)`` of
    each component `z` of y. Components that no column reaches sum to `rest`.
    """

    values: Array  # (r,) squared singular values
    z: Array  # (k, r)
    rest: Array  # (k,)
    _expand: Callable[[Array], Array]  # from singular coordinates to coefficients

    def __init__(self, design: Design, scale: Array, careful: bool = False) -> None:
        self.design, self.scale = design, scale * (design.norms > 0)
        self.n_flat, self.flat_log_det, self.careful = 0, 0.0, careful
        self._flat_fit: Array | None = None
        self._left: Callable[[], Array] | None = None  # wide: (n, flat + r)
        self._flat_basis = np.empty((0, design.n_features))
        scale = self.scale
        size = (design.norms * np.minimum(scale, 1e150))[scale > 0]
        if careful or not size.size or scale.max() == np.inf:
            self._decompose_carefully()
        elif not is_wide(design, scale) and size.max() < _GRADED * size.min():
            self._decompose_gram()
        elif is_wide(design, scale) and not dominant(design, scale).any():
            self._decompose_kernel()
        else:
            self._decompose_carefully()

    def _decompose_gram(self) -> None:
        design, index = self.design, np.flatnonzero(self.scale)
        scale, gram = self.scale[index], design.gram_of(index)
        gram *= scale
        gram *= scale[:, None]
        eigen = resolved_eigen(gram, design.dof)

        def expand(coordinates: Array) -> Array:
            coefs = np.zeros((len(coordinates), design.n_features))
            coefs[:, index] = eigen.combine(coordinates) * scale
            return coefs

        self.values, self._expand, singular = (
            eigen.values,
            expand,
            np.sqrt(eigen.values),
        )
        self.z = eigen.project(design.xty[:, index] * scale) / singular
        self.rest = design.yty - squared_norms(self.z.T)
        if has_any(self.rest < 1e-6 * design.yty):  # the difference has cancelled
            self.rest = design.rss(expand(self.z / singular))

    def _decompose_kernel(self) -> None:
        design, scale = self.design, self.scale
        assert isinstance(design, Rows)
        eigen = resolved_eigen(design.kernel(scale), design.dof)

        def expand(coordinates: Array) -> Array:
            dual = eigen.combine(coordinates / np.sqrt(eigen.values))
            return design.correlate(dual) * scale**2

        self.values, self._expand, self._left = (
            eigen.values,
            expand,
            lambda: eigen.vectors,
        )
        self.z, self.rest = eigen.project(design.y), np.zeros(len(design.y))
        if len(self.values) < design.dof:
            self.rest = squared_norms((design.y - eigen.combine(self.z)).T)

    def _decompose_carefully(self) -> None:
        small, dof = reduce(self.design, self.scale), self.design.dof
        flat, matrix, magnitude = np.isinf(small.scale), small.matrix, small.magnitude
        axes, spanned = row_space(matrix[:, flat], magnitude[flat], dof)
        self.careful, self.n_flat = True, len(spanned)
        flat_axes, axes = axes[:, : self.n_flat], axes[:, self.n_flat :]
        flat_basis = np.zeros((self.n_flat, len(flat)))
        inverse, self.flat_log_det = right_inverse(spanned)
        flat_basis[:, flat] = inverse.T

        others = matrix[:, ~flat]
        turn, remainder = row_space(
            axes.T @ others, magnitude[~flat], dof - self.n_flat
        )
        axes, outside = np.hsplit(axes @ turn, [len(remainder)])
        left, singular, right = graded_svd(remainder * small.scale[~flat])
        axes = axes @ left
        basis = np.zeros((len(singular), len(flat)))
        basis[:, ~flat] = right * small.scale[~flat]
        basis -= basis @ matrix.T @ flat_axes @ flat_basis

        self.values, self.z = singular**2, small.z @ axes
        self.rest = small.rest + squared_norms((small.z @ outside).T)
        self._expand = lambda coordinates: small.expand(coordinates @ basis)
        self._flat_fit = small.expand(small.z @ flat_axes @ flat_basis)
        if is_wide(self.design, self.scale):
            self._left = lambda: np.hstack([flat_axes, axes])
        else:
            self._flat_basis = small.expand(flat_basis)

    def accurate_for(self, lam: Array) -> "Spectrum":
        """Return self, or a careful one if `lam` is below what a Gram resolves."""
        if self.careful or not len(self.values):
            return self
        full = min(count(self.scale), self.design.dof)
        least = self.values[0] if len(self.values) == full else 0.0
        if least + lam.min() > TRUSTED_RATIO * self.values[-1]:
            return self
        return Spectrum(self.design, self.scale, careful=True)

    def coefs(self, lam: Array, targets: slice = slice(None)) -> Array:
        """Return the fits: of one target for each penalty, or of each for its own."""
        gain = np.sqrt(self.values) / (self.values + lam[:, None])
        coefs = self._expand(gain * self.z[targets])
        return coefs if self._flat_fit is None else coefs + self._flat_fit[targets]

    def df(self, lam: Array) -> Array:
        return self.n_flat + (self.values / (self.values + lam[:, None])).sum(axis=1)

    def column_df(self, lam: float) -> Array:
        """Return each penalised column's share of the degrees of freedom."""
        shares = np.diag(np.sqrt(self.values / (self.values + lam)))
        return squared_norms(
            self._expand(shares) / np.where(self.scale > 0, self.scale, 1)
        )

    def left_vectors(self) -> Iterator[tuple[Array, Array, Array]]:
        """Yield by rows: the left basis (flat first), y's part outside it, weights."""
        design = self.design
        if self._left is not None:
            assert isinstance(design, Rows)
            left = self._left()
            yield left, (design.y - design.y @ left @ left.T).T, design.root**2
            return
        basis = np.vstack([self._flat_basis, self._expand(np.diag(self.values**-0.5))])
        least_squares = self.coefs(np.zeros(len(self.z)))
        for X, y, weights in design.blocks(slice(None)):
            yield X @ basis.T, y - X @ least_squares.T, weights
