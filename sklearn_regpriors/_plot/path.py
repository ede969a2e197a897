"""The coefficients against the prior's scale."""

import warnings
from collections.abc import Callable
from contextlib import suppress
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch
from sklearn.utils.validation import validate_data

from .._data import predictors_of
from .._estimators.likelihoods import StudentT
from .._estimators.map_estimator import MAPEstimator
from .._estimators.path import map_path
from .._inputs.arrays import as_data, as_matrix
from .._inputs.per_feature import Layout
from .._inputs.pipelines import names_of
from .._linalg import Array
from .drawing import AXIS_LABELS, CHOSEN, axes_or_new, leading, legend_beside, units
from .fitted import Fitted

_PER_DECADE = 12
_MAX_GROWTH = 4.0  # of the axis, over the largest coefficient up to the chosen scale


class PathDisplay:
    """The MAP coefficients against the prior's scale, with the chosen one marked.

    Make one with :meth:`from_estimator`. The parameters are kept as attributes.

    Parameters
    ----------
    scales : ndarray of shape (n_scales,)
        The axis is logarithmic, so 0 and `inf` are not drawn.
    coefs : ndarray of shape (n_scales, n_features)
        The MAP at each scale.
    scale_name : {"b", "tau2"}
        The scale that varies.
    chosen : float, default=None
        The scale to mark.
    feature_names : array-like of shape (n_features,), default=None
        None gives x0, x1 and so on.
    feature_std : ndarray of shape (n_features,), default=None
        The features' standard deviations. A coefficient times that is its *effect*.

    Attributes
    ----------
    features_ : ndarray
        The columns that were drawn in colour and named, the largest effect first.
    lines_ : list of matplotlib Line2D
        Their paths.
    others_ : matplotlib Line2D or None
        The paths of the other columns, in grey.
    chosen_ : matplotlib Line2D or None
        The mark. A scale of 0 or `inf` is marked at that end of the axis.
    ax_ : matplotlib Axes
        The axes.
    figure_ : matplotlib Figure
        The figure.
    """

    def __init__(
        self,
        *,
        scales: Array,
        coefs: Array,
        scale_name: str,
        chosen: float | None = None,
        feature_names: Any = None,
        feature_std: Array | None = None,
    ) -> None:
        self.scales, self.coefs, self.scale_name = scales, coefs, scale_name
        self.chosen, self.feature_names = chosen, feature_names
        self.feature_std = feature_std

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        scales: Any = None,
        sample_weight: Any = None,
        target: int | None = None,
        feature_names: Any = None,
        max_features: int | None = 10,
        standardize: Any = "auto",
        ax: Any = None,
    ) -> Self:
        """Draw the path through a fitted model, as :func:`map_path` computes it.

        The noise variance, and an elastic net's `tau2`, stay at their fitted values.

        Parameters
        ----------
        estimator : fitted estimator of this package, or a Pipeline that ends in one
            A Pipeline's other steps transform X, and are not modified. If that does
            not reproduce the fit, as with `TargetEncoder`, clones of them are fitted.
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The training features, in memory.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The training targets.
        scales : array-like of shape (n_scales,), default=None
            None takes the range that the fit searched, or else that of
            :func:`map_path`, and widens it to the chosen scale.
        sample_weight : array-like of shape (n_samples,), default=None
            The training weights.
        target : int, default=None
            The column of y, where it has several, or the position of a class among
            three or more.
        feature_names : array-like of shape (n_features,), default=None
            None takes them from the estimator or the Pipeline.
        max_features : int or None, default=10
            As in :meth:`plot`.
        standardize : "auto" or bool, default="auto"
            As in :meth:`plot`.
        ax : matplotlib Axes, default=None
            None makes a new figure.

        Returns
        -------
        PathDisplay
            Already drawn.
        """
        fitted = Fitted(estimator, target, MAPEstimator)
        features, Y = fitted.steps.transform(X), np.atleast_1d(y)
        validate_data(fitted.model, features, reset=False, skip_check_array=True)
        column, p = y, fitted.model.n_features_in_
        if fitted.is_classifier:
            layout = Layout.of(features, None, p, (0,))._replace(
                n_outputs=fitted.n_targets
            )
        elif Y.size == len(Y) * fitted.n_targets:
            column = Y.reshape(len(Y), -1)[:, fitted.target]
            layout = Layout.of(features, y, p, Y.shape)
        else:
            raise ValueError(
                f"y has shape {Y.shape}, but the model has {fitted.n_targets} targets."
            )
        model, name, chosen = _along_one_scale(fitted, layout)

        def solve(X: Any, scales: Any) -> Bunch:
            path = map_path(
                model, X, column, scales=scales, sample_weight=sample_weight
            )
            path.coefs = (
                path.coefs[:, fitted.target] if fitted.is_classifier else path.coefs
            )
            return path

        if fitted.steps.transformers:
            at_chosen = partial(solve, scales=[chosen])
            features = _training_features(fitted, features, X, y, at_chosen)
        if scales is None:
            ends = _searched_scales(fitted, name) or solve(features, None).scales
            ends = [end for end in (*ends, chosen) if 0 < end < np.inf]
            n_scales = max(100, int(_PER_DECADE * np.log10(max(ends) / min(ends))))
            scales = np.geomspace(min(ends), max(ends), n_scales)
        path = solve(features, scales=scales)
        data = as_data(as_matrix(features), np.zeros(len(Y)), sample_weight)[0]
        return cls(
            scales=path.scales,
            coefs=path.coefs,
            scale_name=name,
            chosen=chosen,
            feature_names=fitted.feature_names(feature_names),
            feature_std=predictors_of(data.compact(), intercept=True).std,
        ).plot(ax, max_features=max_features, standardize=standardize)

    def plot(
        self,
        ax: Any = None,
        *,
        max_features: int | None = 10,
        standardize: Any = "auto",
    ) -> Self:
        """Draw a line for each feature.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            None makes a new figure.
        max_features : int or None, default=10
            Colour and name only this many, those of the largest effects at the chosen
            scale, and draw the rest in grey. None names all.
        standardize : "auto" or bool, default="auto"
            Draw the effects instead of the coefficients. "auto" does so where one
            feature's standard deviation is over ten times another's.

        Returns
        -------
        PathDisplay
            This display.
        """
        rows = np.argsort(self.scales)
        rows = rows[(self.scales[rows] > 0) & (self.scales[rows] < np.inf)]
        if not len(rows):
            raise ValueError("scales must hold a positive, finite value to draw.")
        scales, coefs = self.scales[rows], self.coefs[rows]
        names = names_of(self.feature_names, coefs.shape[1])
        mark = scales[-1] if self.chosen is None else self.chosen
        mark = mark if 0 < mark < np.inf else np.clip(mark, scales[0], scales[-1])
        effects = abs(coefs) * (1 if self.feature_std is None else self.feature_std)
        at_mark = int(abs(np.log(scales / mark)).argmin())
        self.features_ = leading(max_features, effects[at_mark], effects.max(axis=0))
        is_scaled, label = units(self.feature_std, standardize)
        coefs = coefs * self.feature_std if is_scaled else coefs

        ax = axes_or_new(ax)
        self.others_ = _grey_lines(ax, scales, np.delete(coefs, self.features_, axis=1))
        self.lines_ = [
            ax.plot(scales, coefs[:, j], label=names[j])[0] for j in self.features_
        ]
        self.chosen_ = None
        if self.chosen is not None:
            self.chosen_ = ax.axvline(
                mark, label=f"chosen: {self.chosen:.3g}", **CHOSEN
            )
        ax.set(xscale="log", xlabel=AXIS_LABELS[self.scale_name], ylabel=label)
        _zoom(ax, scales, coefs, self.features_, at_mark)
        handles = [x for x in (*self.lines_, self.others_, self.chosen_) if x]
        legend_beside(ax, handles)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _searched_scales(fitted: Fitted, name: str) -> list[float]:
    """Return those of a search that began at the prior mean, if there was one."""
    search = fitted.model.search_
    search = fitted.select(search) if isinstance(search, list) else search
    if search is None or (name == "b" and search.score_se is None):
        return []
    scales = [scale for scale in search[name] if 0 < scale < np.inf]
    return scales if len(scales) > 1 else []


def _zoom(ax: Any, scales: Array, coefs: Array, named: Array, at_mark: int) -> None:
    """Leave out the ends where nothing moves, and grey lines that run wild."""
    size = np.ptp(coefs[:, named], axis=0).max()
    moves = [abs(coefs - end).max(axis=1) > 2e-3 * size for end in coefs[[0, -1]]]
    rows = np.append(np.flatnonzero(moves[0] & moves[1]), at_mark)
    first, last = max(rows.min() - 3, 0), min(rows.max() + 3, len(scales) - 1)
    if size and first < last:
        ax.set_xlim(scales[first] / 1.2, scales[last] * 1.2)
        shown = np.append(coefs[:, named], coefs[: at_mark + 1])
        reach = _MAX_GROWTH * abs(coefs[: at_mark + 1]).max() or np.inf
        low, high = np.clip([min(shown.min(), 0), max(shown.max(), 0)], -reach, reach)
        ax.set_ylim(low - 0.05 * (high - low), high + 0.05 * (high - low))


def _along_one_scale(fitted: Fitted, layout: Layout) -> tuple[Any, str, float]:
    """Return a model with all else settled, the scale that varies, and its value."""
    model = copy(fitted.model)
    name, p = model._scale_names[0], model.n_features_in_
    given, k = layout.scale(name, getattr(model, name)), fitted.n_targets
    given = (
        given.reshape(k, p) if given.size == k * p else np.broadcast_to(given, (k, p))
    )
    own: Any = slice(None) if fitted.is_classifier else fitted.target

    def settled(name: str) -> Any:
        value = getattr(model, f"{name}_")
        return value if fitted.is_classifier else fitted.select(value)

    for other in "sigma2", "tau2":
        if other != name and hasattr(model, other):
            setattr(model, other, settled(other))
    if hasattr(model, "dof_"):
        model.likelihood = StudentT(settled("dof"))
    given = given[own]
    setattr(model, name, np.where(np.isnan(given), "auto", given.astype(object)))
    learned, finite = np.isnan(given), (given > 0) & (given < np.inf)
    first = (learned if learned.any() else finite).argmax()
    values = np.broadcast_to(settled(name), given.shape).ravel()
    return model, name, float(values[first])


def _training_features(
    fitted: Fitted, features: Any, X: Any, y: Any, solve: Callable[[Any], Any]
) -> Any:
    """Return the transformed `features`, or fit_transform's if they match the fit.

    The two differ where a step cross-fits. Refitting is second choice, since a step
    may be slow or random.
    """
    coef = fitted.select(fitted.model.coef_)

    def error(Z: Any) -> float:  # in the predictions, as a lasso's coef is not unique
        refit, own = (as_matrix(Z) @ np.c_[solve(Z).coefs[0], coef]).T
        return np.std(refit - own) / max(np.std(own), 1e-150)

    if (least := error(features)) > 1e-6:
        with suppress(ValueError):  # other data may give other columns
            refitted = clone(make_pipeline(*fitted.steps.transformers)).fit_transform(
                X, y
            )
            if (other := error(refitted)) < least:
                features, least = refitted, other
    if least > 1e-3:  # enough to see
        warnings.warn(
            "The path misses the fitted coefficients. Pass the training X, y and "
            "sample_weight, and seed any random step, such as TargetEncoder's folds.",
            stacklevel=3,
        )
    return features


def _grey_lines(ax: Any, scales: Array, coefs: Array) -> Any:
    """Draw all the columns as one line broken by NaN: thousands of artists are slow."""
    if not coefs.size:
        return None
    distinct = np.unique(coefs, axis=1).T
    x = np.tile(np.append(scales, np.nan), len(distinct))
    y = np.column_stack([distinct, np.full(len(distinct), np.nan)]).ravel()
    label = f"{coefs.shape[1]:,} more"
    return ax.plot(x, y, color="0.8", linewidth=0.7, label=label)[0]
