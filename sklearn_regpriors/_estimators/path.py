"""The MAP along a range of prior scales."""

from collections.abc import Callable
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import clone
from sklearn.utils import Bunch

from .._design import design_of
from .._linalg import Array
from .._prior import swap_gaussian, swap_laplace
from .._search import Task, lambda1_grid, lambda2_grid
from .base import require_map_regressor
from .fitting import make_task, warn_unless_converged
from .inputs import as_table, read_features, require_rows
from .plan import Plan, resolve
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
    require_map_regressor(estimator)
    est: Any = copy(estimator)
    est.warm_start = False
    table, _ = as_table(read_features(est, X, reset=True), y, sample_weight)
    require_rows(table.n_rows)
    if table.y.shape[1] > 1:
        raise ValueError("map_path takes a 1-D y. Call it for each target.")
    varies_b = hasattr(est, "b")
    plan = resolve(est, 1, table.can_factorise)
    plan = _plan_path(
        plan, varies_b, lambda: _pilot(estimator).fit(X, y, sample_weight)
    )
    design = design_of(table, est.fit_intercept, all_columns=True)
    path = _Path(make_task(est, plan, design, [], silent), varies_b)
    scales = path.default_scales() if scales is None else scales
    scales = np.array(scales, dtype=np.float64, ndmin=1)
    if scales.ndim > 1 or not scales.size or not (scales >= 0).all():
        raise ValueError("scales must be a 1-D list of numbers that are 0 or more.")
    coefs, df = path.solve(scales)
    return Bunch(
        scales=scales,
        lambdas=path.swap(scales),
        coefs=coefs,
        intercepts=design.y_mean - coefs @ design.x_mean,
        df=df + design.intercept,
    )


def _pilot(estimator: Any) -> Any:
    return clone(estimator).set_params(compute_posterior=False)


def _plan_path(plan: Plan, varies_b: bool, fit: Callable[[], Any]) -> Plan:
    """Return the plan in which only the path's scale is left open."""
    if plan.groups is not None:
        raise ValueError(
            "map_path varies one tau2, so it takes no feature_groups. Fit them first, "
            "and pass relative_scale=np.sqrt(fitted.tau2_) instead."
        )
    sigma2, tau2 = plan.sigma2, plan.tau2.ravel()
    if sigma2 is None or (varies_b and np.isnan(tau2).any()):
        fitted = fit()
        sigma2 = np.ravel(fitted.sigma2_)
        tau2 = np.ravel(fitted.tau2_) * np.ones(len(tau2)) if varies_b else tau2
    if varies_b:
        return plan._replace(sigma2=sigma2, b=_varying("b", plan.b.ravel()), tau2=tau2)
    return plan._replace(sigma2=sigma2, tau2=_varying("tau2", tau2))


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


class _Path:
    def __init__(self, task: Task, varies_b: bool) -> None:
        assert task.sigma2 is not None
        self.task, self.varies_b, self.sigma2 = task, varies_b, task.sigma2[0]
        along = task.prior.along_lambda1 if varies_b else task.prior.along_lambda2
        self.ray, self.solver = along(self.sigma2), task.solver()

    def swap(self, values: Array) -> Array:
        return (swap_laplace if self.varies_b else swap_gaussian)(values, self.sigma2)

    def default_scales(self) -> Array:
        if self.varies_b:
            grid = lambda1_grid(self.solver, self.ray).main
            ends = grid[0], min(1e-3 * grid[0], 1e2 * grid[-1])
        else:
            grid = lambda2_grid(self.task.design, self.ray).main
            ends = grid[0] / 10, grid[-1]
        return self.swap(np.geomspace(*ends, _N_SCALES))

    def solve(self, scales: Array) -> tuple[Array, Array]:
        """Return the coefficients, and df without the intercept."""
        task, lambdas = self.task, self.swap(scales)
        order = np.argsort(-lambdas, kind="stable")
        on_ray = (lambdas[order] > 0) & (lambdas[order] < np.inf)
        parts = []
        if len(rows := order[on_ray]):
            parts.append(
                (rows, self.solver.follow(self.ray, lambdas[rows], with_df=True))
            )
        for row in order[~on_ray]:  # flat or pinned
            prior = task.prior.filled(scales[row], scales[row])
            solver = task._replace(prior=prior).solver()
            parts.append((row[None], solver.solve(prior.penalty(self.sigma2))))
        offsets, df = (
            np.empty((len(scales), task.design.n_features)),
            np.empty(len(scales)),
        )
        for rows, solution in parts:
            offsets[rows], df[rows] = solution.values, solution.df
        warn_unless_converged(all(part.converged for _, part in parts), task.max_iter)
        return task.coefficients(offsets), df
