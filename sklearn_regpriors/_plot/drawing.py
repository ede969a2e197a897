"""What the Displays share when they draw."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._linalg import Array

AXIS_LABELS = {
    "b": "Prior scale b",
    "tau2": "Prior variance τ²",
    "lambda1": "Penalty λ1",
    "lambda2": "Penalty λ2",
}
CHOSEN = {"color": "black", "linestyle": "--", "linewidth": 1}
PLAIN_TEXT = {"parse_math": False, "usetex": False}  # a name may hold dollar signs


def axes_or_new(ax: Any) -> Any:
    if ax is not None:
        return ax
    try:
        from matplotlib import pyplot
    except ImportError as error:
        raise ImportError(
            "Plots need matplotlib. Install it, or install sklearn_regpriors with its "
            "'plot' extra."
        ) from error
    return pyplot.subplots(layout="constrained")[1]


def names_of(feature_names: Any, n_features: int) -> list[str]:
    if feature_names is None:
        return [f"x{j}" for j in range(n_features)]
    if len(feature_names) != n_features:
        raise ValueError(
            f"feature_names has {len(feature_names)} names, but the model has "
            f"{n_features} features."
        )
    return [str(name) for name in feature_names]


def leading(max_features: int | None, *sizes: Array) -> Array:
    """Return the features of greatest size, in column order. Later sizes break ties."""
    if max_features is not None:
        check_scalar(max_features, "max_features", Integral, min_val=1)
    return np.sort(np.lexsort([-size for size in reversed(sizes)])[:max_features])


def plain_legend(ax: Any, handles: list[Any], **options: Any) -> None:
    """Add a legend that shows each label as it is, even one that starts with "_"."""
    legend = ax.legend(handles, ["-"] * len(handles), fontsize="small", **options)
    for text, handle in zip(legend.get_texts(), handles):
        text.set(text=handle.get_label(), **PLAIN_TEXT)
