"""One factorisation for the ridge fits of every penalty and every target."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from .._design import Design, Rows
from .._linalg import EPS, Array, graded_svd, right_inverse, row_space, squared_norms
from .reduction import TRUSTED_RATIO, bundle_of, dominant, is_wide, reduce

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
        self._left: Array | None = None  # (n, flat + r), where it came for free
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
        gram *= np.multiply.outer(scale, scale)
        values, right = np.linalg.eigh(gram)
        rank = np.count_nonzero(values > EPS * (200 + len(values)) * values[-1])
        first = len(values) - min(rank, design.dof)
        self.values = values[first:]
        basis = np.zeros((len(self.values), design.n_features))
        basis[:, index] = right[:, first:].T * scale
        self._expand = lambda coordinates: coordinates @ basis
        singular = np.sqrt(self.values)
        self.z = design.xty @ basis.T / singular
        self.rest = design.yty - squared_norms(self.z.T)
        if (self.rest < 1e-6 * design.yty).any():  # the difference has cancelled
            self.rest = design.rss(self.z / singular @ basis)

    def _decompose_kernel(self) -> None:
        design = self.design
        assert isinstance(design, Rows)
        bundle = bundle_of(design, self.scale, careful=False)
        self.values, self._left = bundle.singular**2, bundle.left
        self._expand = partial(bundle.expand, design)
        self.z = design.y @ bundle.left
        self.rest = squared_norms((design.y - self.z @ bundle.left.T).T)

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
            self._left = np.hstack([flat_axes, axes])
        else:
            self._flat_basis = small.expand(flat_basis)

    def accurate_for(self, lam: Array) -> "Spectrum":
        """Return self, or a careful one if `lam` is below what a Gram resolves."""
        if self.careful or not len(self.values):
            return self
        full = min(np.count_nonzero(self.scale), self.design.dof)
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
            misfit = design.y - design.y @ self._left @ self._left.T
            yield self._left, misfit.T, design.root**2
            return
        basis = np.vstack([self._flat_basis, self._expand(np.diag(self.values**-0.5))])
        least_squares = self.coefs(np.zeros(len(self.z)))
        for X, y, weights in design.blocks(slice(None)):
            yield X @ basis.T, y - X @ least_squares.T, weights
