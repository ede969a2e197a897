"""Labels as positions among the sorted classes, and the classes' weights."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from .._data import Data
from .._linalg import Array
from .arrays import as_data, refuse_masked, require_target
from .per_feature import require


def as_labels(y: Any) -> Array:
    require_target(y)
    refuse_masked(y, "y")
    if not (type(y) is np.ndarray and y.ndim == 1 and y.dtype.kind != "c"):
        # NumPy's own conversion keeps booleans and integers, nullable ones too.
        y = column_or_1d(np.asarray(y), warn=True)
    if y.dtype == object:
        if any(label is None or str(label == label) != "True" for label in set(y)):
            raise ValueError("y has missing labels. Fill or drop them.")
        if not any(isinstance(label, str) for label in set(y)):
            check_classification_targets(y)
    return y


def count_classes(y: Any, weights: Any) -> tuple[Array, Array]:
    """Return the sorted labels, and the weight of each."""
    y = as_labels(y)
    try:
        classes = np.unique(y)
    except TypeError as error:
        raise ValueError("y must hold labels of one type, not a mixture.") from error
    if (
        y.dtype.kind == "f"
        and not (np.isfinite(classes) & (classes == classes.round())).all()
    ):
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
    if weights is None or np.isscalar(weights) or np.asarray(weights).shape != y.shape:
        weights = None  # all alike, or else refused with the data
    else:
        weights = np.asarray(weights, dtype=np.float64)
    return classes, np.bincount(classes.searchsorted(y), weights)


def merge_counts(parts: Iterable[tuple[Array, Array]]) -> tuple[Array, Array]:
    labels, totals = map(np.concatenate, zip(*(part for part in parts if len(part[0]))))
    return count_classes(labels, totals)


def class_factors(class_weight: Any, classes: Array, totals: Array) -> Array | None:
    """Return what multiplies each class's weights, or None for nothing."""
    if class_weight is None:
        return None
    is_known = isinstance(class_weight, Mapping) or str(class_weight) == "balanced"
    require(is_known, "class_weight", 'None, "balanced" or a dict', class_weight)
    if isinstance(class_weight, str):
        return totals.sum() / len(classes) / np.where(totals > 0, totals, np.inf)
    factors = compute_class_weight(dict(class_weight), classes=classes, y=classes)
    is_valid = ((factors >= 0) & (factors < np.inf)).all()
    require(is_valid, "class_weight", "finite and not negative", class_weight)
    return factors


def as_classes(
    classes: Array, factors: Array | None, X: Any, y: Any, weights: Any
) -> tuple[Data, tuple[int, ...]]:
    """Like `as_data`, with the position of each row's class for y."""
    codes = classes.searchsorted(np.ravel(y))
    data, shape = as_data(X, codes.astype(np.float64), weights)
    if factors is None:
        return data, shape
    return as_data(
        X, data.y[:, 0], factors[codes] * (1 if weights is None else data.weights)
    )


def require_two_classes(classes: Array, totals: Array) -> None:
    if np.count_nonzero(totals) == 1:
        raise ValueError(
            "A classifier needs samples of at least 2 classes, but the data contains "
            f"only one class with weight: {classes[totals != 0].tolist()[0]!r}."
        )
