"""What the Displays share when they draw."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.utils import check_scalar

from .._inputs.per_feature import require
from .._linalg import Array

AXIS_LABELS = {
    "b": "Prior scale b",
    "tau2": "Prior variance τ²",
    "lambda1": "Penalty λ1",
    "lambda2": "Penalty λ2",
}
CHOSEN = {"color": "black", "linestyle": "--", "linewidth": 1}
PLAIN_TEXT = {"parse_math": False, "usetex": False}  # a name may hold dollar signs
_UNLIKE_UNITS = 10.0  # a ratio of two features' standard deviations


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


def leading(max_features: int | None, *sizes: Array) -> Array:
    """Return the features of greatest size, in falling order. Later ones break ties."""
    if max_features is not None:
        check_scalar(max_features, "max_features", Integral, min_val=1)
    return np.lexsort([-size for size in reversed(sizes)])[:max_features]


def units(feature_std: Array | None, standardize: Any) -> tuple[bool, str]:
    """Tell whether an axis shows effects rather than coefficients; give its label."""
    is_valid = isinstance(standardize, bool | np.bool_) or standardize == "auto"
    require(is_valid, "standardize", '"auto", True or False', standardize)
    if feature_std is None:
        require(
            standardize is not True, "standardize", "False without feature_std", True
        )
    elif standardize == "auto":
        varying = feature_std[feature_std > 0]
        standardize = varying.max(initial=0) > _UNLIKE_UNITS * varying.min(
            initial=np.inf
        )
    if feature_std is not None and standardize:
        return True, "Effect of one standard deviation"
    return False, "Coefficient"


def legend_beside(ax: Any, handles: list[Any]) -> None:
    """Add one that covers no data, and shows even a label that starts with "_"."""
    _legend(ax, handles, loc="center left", bbox_to_anchor=(1, 0.5))


def legend_below(ax: Any, handles: list[Any]) -> None:
    """The same for a few short labels, below the axis's own."""
    from matplotlib.transforms import ScaledTranslation

    inches = 0.5 + 0.17 * ax.get_xlabel().count("\n")
    place = ax.transAxes + ScaledTranslation(0, -inches, ax.figure.dpi_scale_trans)
    _legend(
        ax,
        handles,
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        bbox_transform=place,
        ncols=3,
    )


def _legend(ax: Any, handles: list[Any], **options: Any) -> None:
    labels = ["-"] * len(handles)
    legend = ax.legend(handles, labels, fontsize="small", frameon=False, **options)
    for text, handle in zip(legend.get_texts(), handles):
        text.set(text=handle.get_label(), **PLAIN_TEXT)
