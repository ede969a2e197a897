"""From a plan and a design to the fitted attributes."""

import warnings
from numbers import Real
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch

from .._design import Design, Fold
from .._linalg import Array, has_any
from .._posterior import Posterior, describe, leave_basis
from .._prior import swap_gaussian, swap_laplace
from .._search import Estimate, Task, Tracker, estimate
from .._solvers import Spectrum, scale_of
from .plan import Plan
from .streams import warn_if_digits_are_lost

_PENALTIES = {"b": ("lambda1_", swap_laplace), "tau2": ("lambda2_", swap_gaussian)}


def make_task(
    est: Any,
    plan: Plan,
    design: Design,
    folds: list[Fold],
    track: Tracker,
    target: int = 0,
) -> Task:
    """Return the task of all targets, under the prior of `target`."""
    prior, start = plan.prior(design.spread, target), None
    if est.warm_start and np.size(getattr(est, "coef_", ())) == design.xty.size:
        start = est.coef_.reshape(design.xty.shape) - prior.anchor
    if has_any(prior.anchor):
        design = design.minus(prior.anchor)
        folds = [fold.minus(prior.anchor) for fold in folds]
    task = Task(
        design,
        folds,
        prior,
        plan.sigma2,
        plan.criterion or "",
        plan.factorises,
        est.one_se,
        plan.groups and plan.groups[1],
        float(est.tol),
        int(est.max_iter),
        est.n_jobs,
        start,
        track,
    )
    if plan.covariance_root is None:
        return task
    return task.transformed(plan.covariance_root * prior.unit[:, None])


def fitted_attributes(
    est: Any,
    plan: Plan,
    design: Design,
    folds: list[Fold],
    single: bool,
    track: Tracker,
) -> dict[str, Any]:
    k = len(design.yty)
    task = make_task(est, plan, design, folds, track)
    if k == 1 or plan.b.ndim == plan.tau2.ndim == 1:
        tasks, fits = [task] * k, estimate(task)
    else:
        others = (make_task(est, plan, design, folds, track, i) for i in range(1, k))
        tasks = [task, *others]
        fits = [estimate(task.select(i))[0] for i, task in enumerate(tasks)]
    warn_unless_converged(all(fit.converged for fit in fits), est.max_iter)
    if design.table is None:
        warn_if_digits_are_lost(tasks[0], fits[0])

    coef = task.coefficients(np.array([fit.offsets for fit in fits]))
    sigma2 = np.array([fit.sigma2 for fit in fits])
    attributes = {
        "coef_": coef,
        "intercept_": design.y_mean - coef @ design.x_mean,
        "sigma2_": sigma2,
        "df_": np.array([fit.df + design.intercept for fit in fits], dtype=float),
        "search_": [fit.search for fit in fits],
    }
    for name in ("b", "tau2"):
        is_common = single and not plan.groups and _is_one_value(getattr(est, name, 0))
        learned = np.array([getattr(fit, name) for fit in fits]).reshape(k, -1)
        given = getattr(plan, name)[: 1 if is_common else None]
        scale = np.where(np.isnan(given), learned, given)
        penalty_name, swap = _PENALTIES[name]
        shown = (slice(None), 0 if is_common else slice(None))
        attributes[f"{name}_"] = scale[shown]
        attributes[penalty_name] = swap(scale, sigma2[:, None])[shown]
    if plan.groups is not None:
        attributes["feature_groups_"] = [
            _describe_groups(plan.groups, tasks[i].select(i), fit)
            for i, fit in enumerate(fits)
        ]
    if single:
        attributes = {name: _first(value) for name, value in attributes.items()}
    elif not any(attributes["search_"]):
        attributes["search_"] = None
    attributes["criterion_"] = plan.criterion
    attributes["n_iter_"] = max(fit.n_iter for fit in fits)
    if est.compute_posterior:
        parts = [
            _describe_posterior(tasks[i].select(i), fit) for i, fit in enumerate(fits)
        ]
        for part, y_mean in zip(parts, design.y_mean):
            part.update(x_mean=design.x_mean, y_mean=y_mean)
        attributes["posterior_"] = Posterior(parts, single)
    return attributes


def warn_unless_converged(converged: bool, max_iter: int) -> None:
    if not converged:
        message = f"The fit did not converge in max_iter={max_iter}. Raise max_iter."
        warnings.warn(message, ConvergenceWarning, stacklevel=3)


def _is_one_value(value: Any) -> bool:
    return isinstance(value, str | Real) or getattr(value, "shape", None) == ()


def _first(values: Any) -> Any:
    return float(values[0]) if isinstance(values[0], float) else values[0]


def _describe_posterior(task: Task, fit: Estimate) -> Bunch:
    prior = task.prior.filled(fit.b, fit.tau2)
    part = describe(
        task.design, prior, fit.sigma2, task.sigma2 is None, fit.offsets, fit.df
    )
    return part if task.basis is None else leave_basis(part, *task.basis)


def _describe_groups(groups: tuple[Array, Array], task: Task, fit: Estimate) -> Bunch:
    (labels, codes), design = groups, task.design
    prior = task.prior.filled(tau2=fit.tau2)
    scale = scale_of(design, prior.penalty(fit.sigma2).l2, prior.box.free)
    flat = np.isinf(scale)
    spectrum = Spectrum(design, scale)
    df = spectrum.column_df(1.0) + flat * spectrum.n_flat / max(flat.sum(), 1)
    size = np.bincount(codes)
    # A group's variance is that of its learned members, or else the mean of all.
    learned = np.isnan(task.prior.tau2)
    counted = learned | (np.bincount(codes, learned) == 0)[codes]
    tau2 = np.bincount(codes[counted], prior.tau2[counted]) / np.bincount(
        codes[counted]
    )
    return Bunch(labels=labels, tau2=tau2, df=np.bincount(codes, df), size=size)
