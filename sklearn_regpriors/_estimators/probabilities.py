"""A classifier's predictions for rows that are already validated."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special

from .._accuracy import with_float_rules
from .._data import Data
from .._inference import JointPosterior, Posterior
from .._linalg import Array
from .._speed import BLOCK_ENTRIES
from .prediction import linear_predictor

_MOST_DRAWS = 2000


class ClassPredictor(NamedTuple):
    coef: Array
    intercept: Array
    classes: Array

    def decisions(self, X: Any) -> Array:
        eta = linear_predictor(self.coef, self.intercept, X)
        return eta[:, 0] if len(self.coef) == 1 else eta

    def labels(self, X: Any) -> Array:
        eta = self.decisions(X)
        return self.classes[(eta > 0).astype(int) if eta.ndim == 1 else eta.argmax(1)]

    @with_float_rules
    def probabilities(self, X: Any) -> Array:
        if (eta := self.decisions(X)).ndim == 1:
            return special.expit(np.column_stack([-eta, eta]))
        return special.softmax(eta, axis=1)

    @with_float_rules
    def log_probabilities(self, X: Any) -> Array:
        if (eta := self.decisions(X)).ndim == 1:
            return special.log_expit(np.column_stack([-eta, eta]))
        return special.log_softmax(eta, axis=1)

    @with_float_rules
    def quantiles(self, posterior: Posterior, levels: Array, X: Any) -> Array:
        n = len(self.decisions(X))  # which also refuses what is not finite
        if not isinstance(joint := posterior._stored[0], JointPosterior):
            mean, variance = posterior._linear_predictor(Data.unlabelled(X))
            spread = np.sqrt(variance) * special.ndtri(levels)
            return special.expit(np.stack([spread - mean, spread + mean], axis=1))
        coefs, intercepts = (part[-_MOST_DRAWS:] for part in joint.draws)
        data, step = Data.unlabelled(X), 16 * BLOCK_ENTRIES // intercepts.size + 1
        flat, parts = (coefs.reshape(intercepts.size, -1), intercepts.ravel()), []
        for start in range(0, n, step):
            eta = data.take(slice(start, start + step)).linear_predictor(*flat)
            eta = eta.reshape(-1, *intercepts.shape)
            shares = special.softmax(
                np.dstack([0 * eta, eta]) if len(self.coef) == 1 else eta, axis=2
            )
            parts.append(np.moveaxis(np.quantile(shares, levels, axis=1), 0, -1))
        return np.concatenate(parts)
