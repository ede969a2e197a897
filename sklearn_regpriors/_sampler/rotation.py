"""The problem in the basis where the small effects are independent noise.

With the flat columns projected out, let ``U D U'`` be the kernel of the others. Then
``z = U'y`` is ``A large`` plus noise of variance ``sigma2 + tau2 d``, for ``A = U'X``.
A bounded coefficient's small effect is not Gaussian, and stays out of that kernel.
"""

from typing import Any, NamedTuple

import numpy as np

from .._data import LeastSquares
from .._linalg import Array, count
from .._priors import Prior
from .._solvers import Spectrum, invert

# Sampling errs in the third digit, so the least eigenvalue may be this many times less
# exact than a ridge fit needs, before an SVD is worth its time.
_SLACK = 1e3


class Rotation(NamedTuple):
    """The columns that the chain samples are in units of their prior, bounded last."""

    features: Array  # (q,) their places among the features
    sizes: Array  # (q,) their relative scales
    n_unbounded: int
    columns: Array  # (q, r) A'
    eigenvalues: Array  # (r,) d
    z: Array  # (k, r)
    flat_root: Array  # (f, p) the coefficients that give Q, the flat columns' basis
    along_flat: Array  # (f, p) Q'X
    y_along_flat: Array  # (k, f)

    @classmethod
    def of(cls, problem: LeastSquares, prior: Prior) -> tuple[Rotation, Spectrum]:
        """Return it with the spectrum of all the columns, bounded or not."""
        box, size = prior.box, np.full(problem.n_features, prior.relative_scale)
        is_flat = box.free & (size == np.inf)
        flat, proper = is_flat & ~box.has_bound, box.free & ~is_flat
        root = invert(problem, 0 * problem.norms, flat).covariance.root
        if count(problem.norms[is_flat] == 0):
            invert(problem, 0 * problem.norms, is_flat)  # which names the fault
        if count(
            is_flat & ~flat
        ):  # any size will do, so take one that keeps the digits
            typical = np.median((problem.norms * size)[proper]) if count(proper) else 0
            size[is_flat & ~flat] = (typical or 1) / problem.norms[is_flat & ~flat]
        spectrum = Spectrum(
            problem, np.where(box.free & (problem.norms > 0), size, 0.0)
        )
        spectrum = spectrum.accurate_for(_SLACK * spectrum.eigenvalues[:1])
        unbounded = np.flatnonzero(proper & ~box.has_bound)
        index = np.append(unbounded, np.flatnonzero(box.has_bound))
        columns = spectrum.rotated_columns(index)
        values = spectrum.eigenvalues
        z = spectrum.z
        if len(index) > len(unbounded) and len(values):
            others = columns[: len(unbounded)]
            values, turn = np.linalg.eigh(others.T @ others)
            columns, values, z = columns @ turn, np.maximum(values, 0), z @ turn
        products = problem.with_targets(np.flatnonzero(flat)).xty
        along = root[:, flat] @ products[: count(flat)]
        rotation = index, size[index], len(unbounded), columns, values, z
        return cls(*rotation, root, along, problem.xty @ root.T), spectrum

    def select(self, target: int) -> Rotation:
        one = slice(target, target + 1)
        return self._replace(z=self.z[one], y_along_flat=self.y_along_flat[one])

    def coordinates(self, effects: Array, flat_noise: Any = 0.0) -> Array:
        """Return all coefficients for these values (m, q), the flat ones refitted."""
        coefs = np.zeros((len(effects), self.flat_root.shape[1]))
        coefs[:, self.features] = effects * self.sizes
        if len(self.flat_root):
            left = self.y_along_flat - coefs @ self.along_flat.T + flat_noise
            coefs += left @ self.flat_root
        return coefs
