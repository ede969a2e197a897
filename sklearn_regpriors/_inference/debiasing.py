"""Free the flat features of the bias that they inherit from shrunken ones.

Shrinkage leaves part of the other features' effects in the residual, and a flat feature
d that they predict takes it up. Let ``r = d - X c`` be what they do not predict. Then
``r'(y - X w) / r'd`` hardly depends on the error in the others' w. This is the debiased
estimator, and it is applied to every draw of w.
"""

from typing import Any, NamedTuple

import numpy as np

from .._accuracy import MAX_REFINED_INFLATION, NEARLY_EXACT
from .._data import LeastSquares
from .._linalg import Array, inverse_cholesky, squared_norms

_MAX_VARIANCE_RATIO = 100.0  # for one flat feature; many would compound it


class Debiasing(NamedTuple):
    """The map ``w + (Q'y - Q'X w + noise) directions``, for a basis Q of the r."""

    along: Array  # (f, p) Q'X
    y_along: Array  # (f,)
    directions: Array  # (f, p) each moves the fit along an r alone

    @classmethod
    def of(
        cls, problem: LeastSquares, flat: Array, predictors: Array
    ) -> Debiasing | None:
        """`predictors` has the c of each flat feature. None if they leave nothing."""
        targets = problem.with_targets(flat).select(slice(len(flat)))
        fitted = targets.xty - targets.gradient(predictors)  # X'X c
        explained = np.einsum("ij,ij->i", fitted, predictors)
        overlap = np.einsum("ij,ij->i", targets.xty, predictors)
        # The data cannot tell a feature from others that give it exactly.
        has_residual = (
            targets.yty - 2 * overlap + explained > NEARLY_EXACT * targets.yty
        )

        def scaled(factors: Array) -> Debiasing | None:
            factors = (factors * has_residual)[:, None]
            contrasts, products = -factors * predictors, targets.xty - factors * fitted
            contrasts[:, flat] = np.eye(len(flat))
            root, inflation = inverse_cholesky(products @ contrasts.T)
            along = root @ products
            if (
                inflation > MAX_REFINED_INFLATION["flat"]
                or not np.linalg.slogdet(along[:, flat])[0]
            ):
                return None
            directions = np.linalg.solve(along[:, flat].T, contrasts)
            return cls(along, root @ contrasts @ problem.xty[0], directions)

        # Undo the predictions' shrinkage, which would leave some of X c in r; but no
        # more than the variance allows, since noise in a wide X c can fit d itself.
        gain = np.clip(overlap / (explained + 1e-300) - 1, 0, 1)
        if not (plain := scaled(np.ones(len(flat)))):
            return None
        ratio = 2 + _MAX_VARIANCE_RATIO / len(flat) ** 1.5
        most = ratio * squared_norms(plain.directions[:, flat])
        for share in 0.7 ** np.arange(8):
            found = scaled(1 + share * gain)
            if found and (squared_norms(found.directions[:, flat]) <= most).all():
                return found
        return plain

    def applied(self, coefs: Array, noise: Any = 0.0) -> Array:
        return coefs + (self.y_along - coefs @ self.along.T + noise) @ self.directions

    def root(self, root: Array, sigma2: float) -> Array:
        """Return the root of the covariance after the map, given that before."""
        moved = root - root @ self.along.T @ self.directions
        return np.vstack([moved, np.sqrt(sigma2) * self.directions])
