"""The MAP of each coefficient, with its credible interval."""

from typing import Any, Self

import numpy as np

from .._linalg import Array
from .drawing import PLAIN_TEXT, axes_or_new, leading, names_of
from .fitted import Fitted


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

    Attributes
    ----------
    features_ : ndarray
        The columns that were drawn, from top to bottom.
    intervals_ : matplotlib LineCollection
        The intervals.
    map_, mean_ : matplotlib Line2D
        The markers.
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
    ) -> None:
        self.coef, self.mean, self.interval = coef, mean, interval
        self.level, self.feature_names = level, feature_names

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        level: float = 0.95,
        target: int | None = None,
        feature_names: Any = None,
        max_features: int | None = 20,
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
        ).plot(ax, max_features=max_features)

    def plot(self, ax: Any = None, *, max_features: int | None = 20) -> Self:
        """Draw a row for each feature.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None makes a new figure.
        max_features : int or None, default=20
            Draw only this many: those whose MAP or mean is furthest from zero,
            measured in widths of their interval. None draws all.

        Returns
        -------
        CoefficientDisplay
            This display.
        """
        p, (lower, upper) = len(self.coef), self.interval.T
        names = names_of(self.feature_names, p)
        size = np.maximum(abs(self.coef), abs(self.mean))
        clarity = size / np.maximum(upper - lower, 1e-150)
        self.features_ = shown = leading(max_features, clarity)
        rows, ax = np.arange(len(shown)), axes_or_new(ax)
        ax.axvline(0, color="0.7", linewidth=1)
        self.intervals_ = ax.hlines(
            rows, lower[shown], upper[shown], label=f"{100 * self.level:g}% interval"
        )
        (self.mean_,) = ax.plot(self.mean[shown], rows, "|C0", ms=10, label="mean")
        label = "coef_" if np.array_equal(self.coef, self.mean) else "MAP"
        (self.map_,) = ax.plot(self.coef[shown], rows, "oC1", ms=4, label=label)
        ax.set_yticks(rows, [names[j] for j in shown], **PLAIN_TEXT)
        part = f" (the {len(shown)} clearest of {p:,})" if len(shown) < p else ""
        ax.set(xlabel=f"Coefficient{part}", ylim=(len(shown) - 0.5, -0.5))
        ax.legend(fontsize="small")
        self.ax_, self.figure_ = ax, ax.figure
        return self
