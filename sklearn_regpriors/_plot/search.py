"""The curve along which the scales were learned."""

from typing import Any, Self

import numpy as np
from sklearn.base import is_classifier
from sklearn.utils import Bunch

from .._estimators.map_estimator import MAPEstimator
from .._linalg import Array
from .drawing import AXIS_LABELS, CHOSEN, axes_or_new, legend_below
from .fitted import Fitted

_SCORE_LABELS = {
    "posterior": "Log evidence times the weak prior",
    "evidence": "Log evidence",
    "cv": "Cross-validated {}",
    "loo": "Leave-one-out {}",
}
_SHOWN_FALL = 100.0  # of the log evidence


class SearchDisplay:
    """The evidence, or the held-out error within one standard error, by candidate.

    Make one with :meth:`from_estimator`. The parameter is kept as an attribute.

    Parameters
    ----------
    search : Bunch
        One target's `search_`.

    Attributes
    ----------
    lines_ : list of matplotlib Line2D
        The curves. An elastic net has one for each `tau2` that it tried.
    bands_ : list of matplotlib PolyCollection
        Their error bands; empty for the evidence.
    others_ : matplotlib Line2D or None
        The level of the best candidate that has no place on the axis, such as an
        elastic net's pure ridge, whose `b` is `inf`.
    chosen_ : matplotlib Line2D
        The mark: vertical, or horizontal if the choice has no place on the axis.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.
    """

    def __init__(self, *, search: Bunch) -> None:
        self.search = search

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        *,
        target: int | None = None,
        against: str | None = None,
        ax: Any = None,
    ) -> Self:
        """Draw the `search_` of a fitted model.

        Parameters
        ----------
        estimator : fitted estimator of this package, or a Pipeline that ends in one
            It may be an `IncrementalMAPRegressor`.
        target : int, default=None
            The column of y, where it had several.
        against : {"b", "tau2", "lambda1", "lambda2"}, default=None
            As in :meth:`plot`.
        ax : matplotlib Axes, default=None
            None makes a new figure.

        Returns
        -------
        SearchDisplay
            Already drawn.
        """
        # The classes of a classifier share one search.
        fitted = Fitted(
            estimator, 0 if is_classifier(estimator) else target, MAPEstimator
        )
        search = fitted.model.search_
        search = fitted.select(search) if isinstance(search, list) else search
        if search is None:
            raise ValueError(
                "There is no search to draw, because no scale was learned. Leave b or "
                'tau2 at "auto" and fit again.'
            )
        return cls(search=search).plot(ax, against=against)

    def plot(self, ax: Any = None, *, against: str | None = None) -> Self:
        """Draw the curves and mark the choice.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None makes a new figure.
        against : {"b", "tau2", "lambda1", "lambda2"}, default=None
            The horizontal axis. None is `b` if the choice has an L1 penalty, and
            otherwise `tau2`.

        Returns
        -------
        SearchDisplay
            This display.
        """
        search, best = self.search, self.search.best_index
        if against is None:
            against = "b" if search.lambda1[best] > 0 else "tau2"
        curves = _curves(search, against)
        x, score, ax = search[against], search.score, axes_or_new(ax)
        self.lines_, self.bands_ = [], []
        for rows in curves:
            label = f"τ² = {search.tau2[rows[0]]:.3g}" if len(curves) > 1 else None
            self.lines_ += ax.plot(x[rows], score[rows], label=label)
            if search.score_se is not None:
                band = score[rows] + search.score_se[rows] * [[-1], [1]]
                style = {"color": self.lines_[-1].get_color(), "linewidth": 0}
                alpha = 0.2 / np.sqrt(len(curves))
                self.bands_.append(
                    ax.fill_between(x[rows], *band, alpha=alpha, **style)
                )

        self.others_ = None
        others = np.setdiff1d(np.arange(len(x)), np.concatenate(curves))
        if best in others:
            label = f"chosen: b = {search.b[best]:.3g}, τ² = {search.tau2[best]:.3g}"
            self.chosen_ = ax.axhline(score[best], label=label, **CHOSEN)
        else:
            self.chosen_ = ax.axvline(x[best], label=f"chosen: {x[best]:.3g}", **CHOSEN)
            if len(others):
                pick = np.argmax if search.score_se is None else np.argmin
                row = others[pick(score[others])]
                label = f"b = {search.b[row]:.3g}, τ² = {search.tau2[row]:.3g}"
                self.others_ = ax.axhline(score[row], color="0.4", ls=":", label=label)
        ylabel = _SCORE_LABELS[search.criterion].format(search.get("loss", "MSE"))
        ax.set(xscale="log", xlabel=AXIS_LABELS[against], ylabel=ylabel)
        if search.score_se is None:
            _zoom_to_the_peak(ax, x, score)
        legend_below(ax, ax.get_legend_handles_labels()[0])
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _zoom_to_the_peak(ax: Any, x: Array, score: Array) -> None:
    """The evidence is scanned over many decades, and may fall by millions."""
    decades = abs(np.log10(x / x[score.argmax()]))
    is_near = (decades < 1.5) | (decades < 4) & (score > score.max() - _SHOWN_FALL)
    if np.ptp(shown := score[is_near]):
        margin = 0.05 * np.ptp(shown)
        ax.set_xlim(x[is_near].min(), x[is_near].max())
        ax.set_ylim(shown.min() - margin, shown.max() + margin)


def _curves(search: Bunch, against: str) -> list[Array]:
    """Return the rows of each line of candidates along which `against` varies."""
    if against not in AXIS_LABELS:
        raise ValueError(f"against must be in {list(AXIS_LABELS)}; got {against!r}.")
    has_l1 = search.lambda1 > 0
    if against in ("b", "lambda1"):
        masks = [has_l1 & (search.lambda2 == t) for t in np.unique(search.lambda2)]
    else:
        masks = [~has_l1 & (search.lambda2 > 0)]
    if not (curves := [np.flatnonzero(mask) for mask in masks if mask.any()]):
        raise ValueError(f"This search did not vary {against}. Use against=None.")
    return curves
