"""The MAP along a range of prior scales."""

from copy import copy
from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from .._accuracy import with_float_rules
from .._inputs.arrays import require_rows
from .._inputs.splits import check_groups
from .._linalg import Array
from .._model import Model
from .._priors import scale_to_penalty
from .._search import grid_along, silent
from .base import require_kind
from .map_estimator import MAPEstimator
from .plan import warn_of_failures

_N_SCALES = 100


@with_float_rules
def map_path(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    scales: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
) -> Bunch:
    """Compute the MAP for many values of a prior scale, sharing the work.

    The scale is `tau2` for a ridge, and otherwise `b`. It takes the place of the
    estimator's one value, or of those that a per-feature value leaves to be learned.
    Flat and pinned features stay so. A `sigma2`, a t's `dof` or an elastic net's `tau2`
    that is left at "auto" is learned first, by one fit.

    Parameters
    ----------
    estimator : any of the MAP regressors and classifiers
        It gives all the other parameters, and is not modified.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The features.
    y : array-like of shape (n_samples,)
        The target.
    scales : array-like of shape (n_scales,), default=None
        In any order; 0 and `inf` are allowed. The default is 100 rising scales, from
        where the coefficients leave their prior mean.
    sample_weight : array-like of shape (n_samples,), default=None
        As in `fit`.
    groups : array-like of shape (n_samples,), default=None
        As in `fit`, for what is learned first.

    Returns
    -------
    Bunch
        `scales`, their `lambdas` (λ2 for a ridge, else λ1), `coefs` of shape
        (n_scales, n_features), `intercepts` and `df`. A classifier's `coefs` and
        `intercepts` have the axis of classes too, as its `coef_` has.

    Examples
    --------
    >>> from sklearn_regpriors import MAPLasso, map_path
    >>> X, y = [[-1.0], [0.0], [1.0]], [-3.0, 0.0, 3.0]
    >>> map_path(MAPLasso(sigma2=1.0), X, y, scales=[0.1, 1.0]).coefs.ravel().round(6)
    array([0. , 2.5])
    """
    require_kind(estimator, MAPEstimator)
    name, estimator = estimator._scale_names[0], copy(estimator)
    data, layout = estimator._read(X, y, sample_weight)
    check_groups(groups, len(data.y))
    require_rows(data.n_rows)
    if data.y.shape[1] > 1:
        raise ValueError("map_path takes a 1-D y. Call it for each target.")
    plan = estimator._plan(layout, data.can_factorise, groups is not None, silent)
    prior, likelihood = plan.priors[0], plan.likelihood
    if prior.groups:
        raise ValueError(
            "map_path varies one tau2, so it takes no feature_groups. Fit them first, "
            "and pass relative_scale=np.sqrt(fitted.tau2_) instead."
        )
    if likelihood.has_unknowns or (
        name == "b" and np.isnan(prior.scales["tau2"]).any()
    ):
        pilot = (
            clone(estimator)
            .set_params(compute_posterior=False)
            .fit(X, y, sample_weight, groups)
        )
        if hasattr(pilot, "dof_"):
            likelihood = replace(likelihood, dof=np.ravel(pilot.dof_)[0])
        if likelihood.sigma2 is None:
            likelihood = replace(likelihood, sigma2=np.ravel(pilot.sigma2_))
        prior = (
            prior.filled(tau2=np.ravel(pilot.tau2_).squeeze()) if name == "b" else prior
        )
    prior = replace(
        prior, scales=prior.scales | {name: _varying(name, prior.scales[name])}
    )
    model = replace(plan, likelihood=likelihood, priors=[prior]).only_model(data, [])
    sigma2 = likelihood.sigma2[0]
    scales = _default_scales(model, name, sigma2) if scales is None else scales
    scales = np.array(scales, dtype=np.float64, ndmin=1)
    if scales.ndim > 1 or not scales.size or not (scales >= 0).all():
        raise ValueError("scales must be a 1-D list of numbers that are 0 or more.")
    coefs, intercepts, df = model.path(name, scales, sigma2)
    if k := layout.n_outputs:
        coefs, intercepts = coefs.reshape(len(df), k, -1), intercepts.reshape(-1, k)
    warn_of_failures(plan.stopping.failures)
    return Bunch(
        scales=scales,
        lambdas=scale_to_penalty(name, scales, sigma2),
        coefs=coefs,
        intercepts=intercepts,
        df=df + plan.fit_intercept * max(k - 1, 1),
    )


def _varying(name: str, scale: Any) -> Any:
    """Return the scale with NaN for the features that the path varies."""
    if np.isnan(scale).any():
        return scale
    if len(np.unique(scale)) == 1:
        return np.float64(np.nan)
    finite = (scale > 0) & (scale < np.inf)
    if len(np.unique(scale[finite])) > 1:
        raise ValueError(
            f"map_path varies one {name}, but each feature has its own. Give their "
            "ratios as relative_scale instead."
        )
    return np.where(finite, np.nan, scale)


def _default_scales(model: Model, name: str, sigma2: float) -> Array:
    top, *_, bottom = grid_along(model.solver, name, model.prior.ray(name, sigma2)).main
    ends = (top, min(1e-3 * top, 1e2 * bottom)) if name == "b" else (top / 10, bottom)
    return scale_to_penalty(name, np.geomspace(*ends, _N_SCALES), sigma2)
