"""Counts and amounts as data: y within the family's range, and rows with exposure."""

from typing import Any

import numpy as np
from sklearn.utils import assert_all_finite

from .._data import Data
from .arrays import as_data
from .offset import without_zero_exposure


def as_amounts(
    power: float, offset: int | None, X: Any, y: Any, weights: Any
) -> tuple[Data, tuple[int, ...]]:
    """Like `as_data`. A row with no exposure and a y of 0 gets no weight."""
    X, is_unexposed = without_zero_exposure(X, offset)
    data, shape = as_data(X, y, weights)
    assert_all_finite(data.y, input_name="y")
    weights = np.ones(len(data.y)) if data.weights is None else data.weights
    if is_unexposed.any():
        _refuse(
            is_unexposed & data.y.any(axis=1) & (weights > 0),
            "y must be 0 where the offset is -inf, which is an exposure of 0",
        )
        data = as_data(X, y, weights := weights * ~is_unexposed)[0]
    is_outside = (data.y < 0 if power < 2 else data.y <= 0).any(axis=1)
    allowed = "0 or more" if power < 2 else "above 0"
    _refuse(
        is_outside & (weights > 0),
        f"y must be {allowed} for this likelihood, whose Tweedie power is {power:g}",
    )
    return data, shape


def _refuse(is_bad: Any, rule: str) -> None:
    if len(rows := np.flatnonzero(is_bad)):
        raise ValueError(
            f"{rule}. It is not in {len(rows)} row(s), of which the first are at the "
            f"positions {rows[:5].tolist()}."
        )
