"""Turn a per-feature value, in any of its forms, into an array."""

from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from .._linalg import Array


def by_feature(name: str, value: Any, default: Any, names: Array | None) -> Any:
    """Return a list in column order for a dict, Series or function; else `value`."""
    if hasattr(value, "to_dict") and getattr(value, "ndim", 0) == 1:  # a Series
        if list(value.index) == list(range(len(value))):
            return value.to_numpy()
        if not value.index.is_unique:
            raise ValueError(f"{name} names a column more than once.")
        value = value.to_dict()
    if not (callable(value) or isinstance(value, Mapping)):
        return value
    if names is None:
        raise ValueError(
            f"{name} is given by column name, but X has no names. Pass a DataFrame "
            "with string column names (in a Pipeline, call "
            f"set_output(transform='pandas')), or give {name} as an array."
        )
    if callable(value):
        given = map(value, names)
        return [default if item is None else item for item in given]
    known = set(names)
    if unknown := [key for key in value if key not in known]:
        raise ValueError(
            f"{name} names {unknown[:5]}, which match no column of X. Its columns "
            f"begin {list(names[:5])}. For names that may be absent, pass a function."
        )
    return [value.get(column, default) for column in names]


def numbers(
    name: str, value: Any, default: Any, names: Array | None, n_features: int
) -> Array:
    """Return floats of shape (p,). Scales have NaN for "auto", and may be (k, p)."""
    is_scale = isinstance(default, str)
    if isinstance(value, float | int) and value == value:
        return np.full(n_features, float(value))
    if is_scale and isinstance(value, str) and value == "auto":
        return np.full(n_features, np.nan)
    value = by_feature(name, value, default, names)
    items = np.asarray(value, dtype=object if isinstance(value, list | tuple) else None)
    learned = items == "auto" if is_scale and items.dtype == object else False
    items = np.where(learned, 0.0, items) if np.any(learned) else items
    is_numeric = items.dtype.kind in "biuf" or all(
        isinstance(x, Real) for x in items.flat
    )
    if not is_numeric or np.isnan(array := items.astype(np.float64)).any():
        auto = '"auto", ' if is_scale else ""
        raise ValueError(
            f"{name} must be {auto}a number, an array with a "
            "number for each feature, a dict or Series keyed by column name, or a "
            f"function of the name, and never NaN; got {value!r:.80}."
        )
    array = np.where(learned, np.nan, array)
    by_target = is_scale and array.ndim == 2 and array.shape[1] in (1, n_features)
    if array.shape not in ((), (n_features,)) and not by_target:
        raise ValueError(
            f"{name} has shape {array.shape}, but X has {n_features} features. If the "
            "width can change, give it by column name: as a dict or a function."
        )
    return array * np.ones(n_features)


def group_codes(
    value: Any, names: Array | None, n_features: int
) -> tuple[Array, Array]:
    """Return the labels in order of first appearance, and each feature's position."""
    labels = by_feature("feature_groups", value, None, names)
    if (
        isinstance(labels, str)
        or not hasattr(labels, "__len__")
        or len(labels) != n_features
    ):
        raise ValueError(
            f"feature_groups must give a label for each of the {n_features} features: "
            "as a list, a dict or Series keyed by column name, or a function."
        )
    seen: dict[Any, int] = {}
    codes = [seen.setdefault(x if x == x else None, len(seen)) for x in labels]
    return np.fromiter(seen, dtype=object), np.array(codes)
