"""The column of X whose coefficient is fixed at 1."""

from typing import Any

import numpy as np
from scipy import sparse

from .._linalg import Array


def offset_of(X: Any, column: int | None) -> Array:
    if column is None:
        return np.zeros(X.shape[0])
    values = X[:, [column]].toarray() if sparse.issparse(X) else X[:, column]
    return np.ravel(values).astype(np.float64)


def check_offset(std: float) -> None:
    if abs(std - 1) < 1e-6:
        raise ValueError(
            "The offset column has been standardised, which changes its meaning. Let "
            "it pass the scaler, with a ColumnTransformer, or drop the scaler and set "
            "standardize=True."
        )


def without_zero_exposure(X: Any, column: int | None) -> tuple[Any, Array]:
    """Return X with 0 for an offset of ``log 0``, and tell which rows had one."""
    is_unexposed = offset_of(X, column) == -np.inf
    if not is_unexposed.any():
        return X, is_unexposed
    X = X.copy()
    X[np.flatnonzero(is_unexposed), column] = 0
    return X, is_unexposed
