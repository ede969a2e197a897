"""Send a task to the search that it needs."""

import numpy as np

from .approximate_evidence import by_approximate_evidence
from .cross_validation import by_cross_validation
from .gaussian import by_factorisation
from .groups import by_group
from .partly_given import beside_given_scales
from .task import Estimate, Task


def estimate(task: Task) -> list[Estimate]:
    """Return each target's scales, noise variance and MAP."""
    prior = task.prior
    if task.sigma2 is not None and not (prior.learns_b or prior.learns_tau2):
        return _at_given_scales(task)
    if not (task.factorises or task.criterion == "evidence"):
        return by_cross_validation(task)
    if task.criterion != "evidence" and task.sigma2 is None and prior.gives_tau2:
        return _after_settling_sigma2(task)
    if not prior.is_gaussian:
        learn = by_approximate_evidence
    elif prior.learns_tau2 and task.groups is not None:
        learn = by_group
    elif prior.learns_tau2 and prior.gives_tau2:
        learn = beside_given_scales
    else:
        return by_factorisation(task)
    return list(map(learn, task.each_target()))


def _after_settling_sigma2(task: Task) -> list[Estimate]:
    """Take sigma2 from the search of one common variance, whatever is given.

    The evidence's maximum would often be another mode, at which passing back a
    variance that held-out error had picked gave a quite different fit.
    """
    common = by_factorisation(task._replace(prior=task.prior.relaxed()))
    fits = estimate(task._replace(sigma2=np.array([fit.sigma2 for fit in common])))
    return [a._replace(search=a.search or b.search) for a, b in zip(fits, common)]


def _at_given_scales(task: Task) -> list[Estimate]:
    assert task.sigma2 is not None
    sigma2 = task.sigma2[0]
    if len(task.sigma2) > 1 and np.ptp(task.sigma2):
        return [_at_given_scales(one)[0] for one in task.each_target()]
    fit = task.solver().solve(task.prior.penalty(sigma2))
    assert fit.df is not None
    return [
        Estimate(offsets, df, sigma2, n_iter=fit.n_iter, converged=fit.converged)
        for offsets, df in zip(fit.values, fit.df)
    ]
