"""The MAP of each coefficient, with its credible interval."""

import re
from typing import Any, Self

import numpy as np

from .._inputs.labels import Axis
from .._inputs.per_feature import require
from .._inputs.pipelines import names_of
from .._linalg import Array
from .drawing import PLAIN_TEXT, axes_or_new, leading, legend_below, units
from .fitted import Fitted

_SMOOTH = 0.7  # a correlation between neighbouring coefficients
_NUMBER = re.compile(r"\d+\.?\d*")


class CoefficientDisplay:
    """The MAP, posterior mean and credible interval of each coefficient.

    Make one with :meth:`from_estimator`. The parameters are kept as attributes.

    Parameters
    ----------
    coef : ndarray of shape (n_features,)
        The estimator's `coef_`: the MAP, or a spike and slab's mean.
    mean : ndarray of shape (n_features,)
        The posterior mean.
    interval : ndarray of shape (n_features, 2)
        The lower and upper ends.
    level : float, default=0.95
        The probability within each interval.
    feature_names : array-like of shape (n_features,), default=None
        None gives x0, x1 and so on.
    feature_std : ndarray of shape (n_features,), default=None
        The features' standard deviations. A coefficient times that is its *effect*.

    Attributes
    ----------
    features_ : ndarray
        The columns that were drawn, from top to bottom or from left to right.
    intervals_ : matplotlib LineCollection or PolyCollection
        The bars, or the band.
    map_, mean_ : matplotlib Line2D
        The markers, or the curves.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.
    """

    def __init__(
        self,
        *,
        coef: Array,
        mean: Array,
        interval: Array,
        level: float = 0.95,
        feature_names: Any = None,
        feature_std: Array | None = None,
    ) -> None:
        self.coef, self.mean, self.interval = coef, mean, interval
        self.level, self.feature_names = level, feature_names
        self.feature_std = feature_std

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        level: float = 0.95,
        target: int | None = None,
        feature_names: Any = None,
        max_features: int | None = 20,
        features: Any = None,
        kind: str = "auto",
        standardize: Any = "auto",
        ax: Any = None,
    ) -> Self:
        """Draw the coefficients of a model that has a `posterior_`.

        Parameters
        ----------
        estimator : fitted estimator of this package, or a Pipeline that ends in one
            It may be an `IncrementalMAPRegressor`.
        level : float, default=0.95
            The probability within each interval.
        target : int, default=None
            The column of y, where it had several, or the position of a class among
            three or more.
        feature_names : array-like of shape (n_features,), default=None
            None takes them from the estimator or the Pipeline.
        max_features : int or None, default=20
            As in :meth:`plot`.
        features : str or list, default=None
            As in :meth:`plot`.
        kind : {"auto", "bars", "curve"}, default="auto"
            As in :meth:`plot`.
        standardize : "auto" or bool, default="auto"
            As in :meth:`plot`.
        ax : matplotlib Axes, default=None
            None makes a new figure.

        Returns
        -------
        CoefficientDisplay
            Already drawn.
        """
        fitted = Fitted(estimator, target)
        posterior = fitted.model._posterior(cls.__name__)
        return cls(
            coef=fitted.select(fitted.model.coef_),
            mean=fitted.select(posterior.mean),
            interval=fitted.select(posterior.interval(level)),
            level=level,
            feature_names=fitted.feature_names(feature_names),
            feature_std=vars(fitted.model).get("_x_std"),
        ).plot(
            ax,
            max_features=max_features,
            features=features,
            kind=kind,
            standardize=standardize,
        )

    def plot(
        self,
        ax: Any = None,
        *,
        max_features: int | None = 20,
        features: Any = None,
        kind: str = "auto",
        standardize: Any = "auto",
    ) -> Self:
        """Draw a bar for each feature, the largest effect first, or else one curve.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None makes a new figure.
        max_features : int or None, default=20
            Draw bars for only this many: those whose MAP or mean has the largest
            effect. None draws all.
        features : str or list, default=None
            Draw only these names, patterns such as ``"town_*"``, or positions.
        kind : {"auto", "bars", "curve"}, default="auto"
            A curve with a band suits ordered features, such as a spectrum. "auto"
            draws one for more than `max_features` features, if their names differ only
            in a rising or falling number, such as "900 nm". Where that just counts the
            columns, neighbouring coefficients must also be alike.
        standardize : "auto" or bool, default="auto"
            Draw the effects instead of the coefficients. "auto" does so for bars, where
            one feature's standard deviation is over ten times another's.

        Returns
        -------
        CoefficientDisplay
            This display.
        """
        kinds = "auto", "bars", "curve"
        require(kind in kinds, "kind", f"one of {kinds}", kind)
        names = np.array(
            names_of(self.feature_names, p := len(self.coef)), dtype=object
        )
        index = np.arange(p)
        if features is not None:
            index = Axis(p, list(names)).positions("features", features)
        std = np.ones(p) if self.feature_std is None else self.feature_std
        effects = np.maximum(abs(self.coef), abs(self.mean)) * std
        shown, places = (
            index[leading(max_features, effects[index])],
            _places(names[index]),
        )
        if kind == "auto" and len(shown) < len(index) and places is not None:
            is_count = places[0] <= 1 and (np.diff(places) == 1).all()
            kind = "bars" if is_count and not _is_smooth(self.mean[index]) else "curve"
        if kind == "curve":
            shown, standardize = index, standardize != "auto" and standardize
        known = None if self.feature_std is None else std[index]
        is_scaled, label = units(known, standardize)
        values = np.array([self.coef, self.mean, *self.interval.T])[:, shown]
        values *= std[shown] if is_scaled else 1

        self.features_, ax = shown, axes_or_new(ax)
        if kind == "curve":
            self._draw_curve(ax, values, index if places is None else places)
            ends = f"from {names[index[0]]} to {names[index[-1]]}"
            ax.set_xlabel(f"Feature, {ends}", **PLAIN_TEXT)
            ax.set_ylabel(label)
        else:
            self._draw_bars(ax, values, names[shown])
            part = f"\n(the largest {len(shown)} of {len(index):,})"
            ax.set_xlabel(label + part * (len(shown) < len(index)))
        self.intervals_.set_label(f"{100 * self.level:g}% interval")
        self.mean_.set_label("mean")
        self.map_.set_label("coef_" if np.array_equal(self.coef, self.mean) else "MAP")
        legend_below(ax, [self.map_, self.mean_, self.intervals_])
        self.ax_, self.figure_ = ax, ax.figure
        return self

    def _draw_bars(self, ax: Any, values: Array, names: Array) -> None:
        (coef, mean, lower, upper), rows = values, np.arange(len(names))
        ax.axvline(0, color="0.7", linewidth=1)
        self.intervals_ = ax.hlines(rows, lower, upper)
        (self.mean_,) = ax.plot(mean, rows, "|C0", ms=10)
        (self.map_,) = ax.plot(coef, rows, "oC1", ms=4)
        ax.set_yticks(rows, list(names), **PLAIN_TEXT)
        ax.set_ylim(len(rows) - 0.5, -0.5)

    def _draw_curve(self, ax: Any, values: Array, places: Array) -> None:
        coef, mean, lower, upper = values
        ax.axhline(0, color="0.7", linewidth=1)
        self.intervals_ = ax.fill_between(places, lower, upper, alpha=0.25, linewidth=0)
        (self.mean_,) = ax.plot(places, mean, "C0")
        (self.map_,) = ax.plot(places, coef, "C1", linewidth=0.8)


def _places(names: Array) -> Array | None:
    """Return the number in each name, if the names are else alike and it is ordered."""
    numbers = [_NUMBER.findall(name) for name in names]
    if {len(x) for x in numbers} != {1} or len({_NUMBER.sub("", x) for x in names}) > 1:
        return None
    steps = np.diff(places := np.array(numbers, dtype=float)[:, 0])
    return places if (steps > 0).all() or (steps < 0).all() else None


def _is_smooth(values: Array) -> bool:
    values = values - values.mean()
    return values[1:] @ values[:-1] > _SMOOTH * (values @ values)
