"""The share of held-out rows within their prediction intervals, against the level."""

from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import is_classifier

from .._estimators.prediction import shaped_like
from .._inputs.per_feature import is_integer, require
from .._inputs.pipelines import Steps
from .._linalg import Array
from .drawing import axes_or_new, legend_below

_LEVELS = np.r_[5:100:5, 99] / 100


class CoverageDisplay:
    """How many held-out rows lie within their prediction intervals, at each level.

    A curve below the band means that the intervals are too narrow, and one above it
    that they are too wide. Intervals for small counts lie above it by their nature,
    since their ends are whole numbers, and count as inside.

    Make one with :meth:`from_estimator`. The parameters are kept as attributes.

    Parameters
    ----------
    levels : ndarray of shape (n_levels,)
        The probability within each central interval.
    coverage : ndarray of shape (n_levels,)
        The share of the rows within it.
    n_samples : int
        The number of rows.

    Attributes
    ----------
    line_ : matplotlib Line2D
        The coverage.
    band_ : matplotlib PolyCollection
        Where the coverage of exact intervals lies with probability 0.95, at each level.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.
    """

    def __init__(self, *, levels: Array, coverage: Array, n_samples: int) -> None:
        self.levels, self.coverage, self.n_samples = levels, coverage, n_samples

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        levels: Any = None,
        sample_weight: Any = None,
        target: int | None = None,
        ax: Any = None,
    ) -> Self:
        """Check the prediction intervals of a regressor that has a `posterior_`.

        Parameters
        ----------
        estimator : fitted regressor of this package, or a Pipeline that ends in one
            It may be wrapped in a `TransformedTargetRegressor`.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            Rows that the fit has not seen.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            Their targets.
        levels : array-like of shape (n_levels,), default=None
            None is 0.05 to 0.95 in steps of 0.05, and 0.99.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' precisions, as in `predict`. Each row still counts once.
        target : int, default=None
            The column of y, where it has several.
        ax : matplotlib Axes, default=None
            None makes a new figure.

        Returns
        -------
        CoverageDisplay
            Already drawn.
        """
        if is_classifier(estimator):
            raise TypeError(
                "A class has no prediction interval. Check a classifier's "
                "probabilities with scikit-learn's CalibrationDisplay."
            )
        levels = np.sort(
            np.array(_LEVELS if levels is None else levels, float, ndmin=1)
        )
        is_valid = levels.ndim == 1 and levels.size and 0 < levels[0] <= levels[-1] < 1
        require(is_valid, "levels", "a list of numbers between 0 and 1", levels)
        steps = Steps.of(estimator)
        ends = steps.model.predict(
            steps.transform(X),
            quantiles=np.append(1 - levels, 1 + levels) / 2,
            sample_weight=sample_weight,
        )
        ends = np.asarray(ends)
        y = shaped_like(ends[..., 0], y).reshape(len(ends), -1)
        k = y.shape[1]
        target = 0 if target is None and k == 1 else target
        is_valid = is_integer(target) and target in range(k)
        require(is_valid, "target", f"a column of y, from 0 to {k - 1}", target)
        lower, upper = np.hsplit(ends.reshape(len(y), k, -1)[:, target], 2)
        y = y[:, target, None]
        rounding = 1e-6 * np.minimum(abs(y), upper - lower)  # of a rate in float32
        is_inside = (lower - rounding <= y) & (y <= upper + rounding)
        coverage = is_inside.mean(axis=0)
        return cls(levels=levels, coverage=coverage, n_samples=len(y)).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw the coverage, and the band that chance allows.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None makes a new figure.

        Returns
        -------
        CoverageDisplay
            This display.
        """
        ax, n, grid = axes_or_new(ax), self.n_samples, np.linspace(1e-6, 1 - 1e-6, 101)
        ends = np.ceil(special.bdtrik([[0.025], [0.975]], n, grid)) / n
        label = f"exact intervals, on {n:,} rows"
        self.band_ = ax.fill_between(
            grid, *ends, color="0.85", linewidth=0, label=label
        )
        ax.plot([0, 1], [0, 1], color="0.5", linewidth=1)
        (self.line_,) = ax.plot(
            self.levels, self.coverage, "o-", ms=4, label="this model"
        )
        ax.set(xlabel="Level of the interval", ylabel="Share of the rows within it")
        legend_below(ax, [self.line_, self.band_])
        self.ax_, self.figure_ = ax, ax.figure
        return self
