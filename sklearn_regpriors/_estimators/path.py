"""The MAP along a range of prior scales."""

from copy import copy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from .._design import design_of
from .._linalg import Array
from .._prior import swap_gaussian, swap_laplace
from .._search import lambda1_grid, lambda2_grid
from .._solvers import Ray, Solver
from .base import MAPRegressor
from .fitting import make_task, warn_unless_converged
from .inputs import as_table, read_features, require_rows
from .plan import resolve
from .progress import silent

_N_SCALES = 100


def map_path(
    estimator: Any, X: Any, y: Any, *, scales: Any = None, sample_weight: Any = None
) -> Bunch:
    """Compute the MAP for many values of a prior scale, sharing the work.

    The scale is `tau2` for `MAPRidge`, and otherwise `b`. It takes the place of the
    estimator's one value, or of those that a per-feature value leaves to be learned.
    Flat and pinned features stay so. A `sigma2`, or an elastic net's `tau2`, left at
    "auto" is learned first, by a fit.

    Parameters
    ----------
    estimator : MAPRidge, MAPLasso or SoftThresholdElasticNet
        It gives all the other parameters, and is not modified.
    X : array-like or sparse matrix of shape (n_samples, n_features)
        The features.
    y : array-like of shape (n_samples,)
        The target.
    scales : array-like of shape (n_scales,), default=None
        In any order; 0 and `inf` are allowed. The default is 100 rising scales, from
        where the coefficients leave their prior mean.
    sample_weight : array-like of shape (n_samples,), default=None
        The rows' precisions.

    Returns
    -------
    Bunch
        `scales`, their `lambdas` (λ2 for `MAPRidge`, else λ1), `coefs` of shape
        (n_scales, n_features), `intercepts` and `df`.

    Examples
    --------
    >>> from sklearn_regpriors import MAPLasso, map_path
    >>> X, y = [[-1.0], [0.0], [1.0]], [-3.0, 0.0, 3.0]
    >>> map_path(MAPLasso(sigma2=1.0), X, y, scales=[0.1, 1.0]).coefs.ravel().round(6)
    array([0. , 2.5])
    """
    if not isinstance(estimator, MAPRegressor):
        raise TypeError(
            "estimator must be a MAPRidge, MAPLasso or SoftThresholdElasticNet; "
            f"got {type(estimator).__name__}."
        )
    est: Any = copy(estimator)
    est.warm_start = False
    table, _ = as_table(read_features(est, X, reset=True), y, sample_weight)
    require_rows(table.n_rows)
    if table.y.shape[1] > 1:
        raise ValueError("map_path takes a 1-D y. Call it for each target.")
    plan, varies_b = resolve(est, 1, table.can_factorise), hasattr(est, "b")
    name, swap = ("b", swap_laplace) if varies_b else ("tau2", swap_gaussian)
    if plan.groups is not None:
        raise ValueError(
            "map_path varies one tau2, so it takes no feature_groups. Fit them first, "
            "and pass relative_scale=np.sqrt(fitted.tau2_) instead."
        )
    if plan.sigma2 is None or (varies_b and np.isnan(plan.tau2).any()):
        fitted = (
            clone(estimator)
            .set_params(compute_posterior=False)
            .fit(X, y, sample_weight)
        )
        plan = plan._replace(sigma2=np.ravel(fitted.sigma2_))
        if varies_b:
            plan = plan._replace(
                tau2=np.ravel(fitted.tau2_) * np.ones(est.n_features_in_)
            )
    varying = _varying(name, getattr(plan, name).ravel())
    plan = plan._replace(b=varying) if varies_b else plan._replace(tau2=varying)
    design = design_of(table, est.fit_intercept, all_columns=True)
    task = make_task(est, plan, design, [], silent)
    assert task.sigma2 is not None
    prior, sigma2, solver = task.prior, task.sigma2[0], task.solver()
    ray = prior.along_lambda1(sigma2) if varies_b else prior.along_lambda2(sigma2)
    if scales is None:
        scales = swap(_default_lambdas(solver, ray, varies_b), sigma2)
    scales = np.array(scales, dtype=np.float64, ndmin=1)
    if scales.ndim > 1 or not scales.size or not (scales >= 0).all():
        raise ValueError("scales must be a 1-D list of numbers that are 0 or more.")
    lambdas = swap(scales, sigma2)

    offsets = np.empty((len(scales), task.design.n_features))
    df, converged = np.empty(len(scales)), True
    order = np.argsort(-lambdas, kind="stable")
    inside = (lambdas[order] > 0) & (lambdas[order] < np.inf)
    for rows in filter(len, [order[inside], *order[~inside, None]]):
        if len(rows) > 1 or 0 < lambdas[rows[0]] < np.inf:
            solution = solver.follow(ray, lambdas[rows], with_df=True)
        else:
            end = prior.filled(**{name: scales[rows[0]]})
            solution = task._replace(prior=end).solver().solve(end.penalty(sigma2))
        offsets[rows], df[rows] = solution.values, solution.df
        converged &= solution.converged
    warn_unless_converged(converged, est.max_iter)
    coefs = task.coefficients(offsets)
    return Bunch(
        scales=scales,
        lambdas=lambdas,
        coefs=coefs,
        intercepts=design.y_mean - coefs @ design.x_mean,
        df=df + design.intercept,
    )


def _varying(name: str, scale: Array) -> Array:
    """Return the scale with NaN for the features that the path varies."""
    if np.isnan(scale).any():
        return scale
    finite = (scale > 0) & (scale < np.inf)
    if finite.any() and np.ptp(scale[finite]):
        raise ValueError(
            f"map_path varies one {name}, but each feature has its own. Give their "
            "ratios as relative_scale instead."
        )
    return np.where(finite if np.any(scale != scale[0]) else True, np.nan, scale)


def _default_lambdas(solver: Solver, ray: Ray, varies_b: bool) -> Array:
    if varies_b:
        grid = lambda1_grid(solver, ray).main
        return np.geomspace(grid[0], min(1e-3 * grid[0], 1e2 * grid[-1]), _N_SCALES)
    grid = lambda2_grid(solver.design, ray).main
    return np.geomspace(grid[0] / 10, grid[-1], _N_SCALES)
