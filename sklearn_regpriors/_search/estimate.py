"""Send a task to the search that it needs."""

import numpy as np

from .approximate_evidence import by_approximate_evidence
from .cross_validation import by_cross_validation
from .gaussian import by_factorisation
from .task import Estimate, Task


def estimate(task: Task) -> list[Estimate]:
    """Return each target's scales, noise variance and MAP."""
    prior, targets = task.prior, range(len(task.design.yty))
    if task.sigma2 is not None and not (prior.learns_b or prior.learns_tau2):
        return _at_given_scales(task)
    if not task.by_evidence:
        return by_cross_validation(task)
    if prior.is_gaussian:
        return by_factorisation(task)
    return [by_approximate_evidence(task.select(target)) for target in targets]


def _at_given_scales(task: Task) -> list[Estimate]:
    assert task.sigma2 is not None
    sigma2 = task.sigma2[0]
    if len(task.sigma2) > 1 and np.ptp(task.sigma2):
        return [_at_given_scales(task.select(i))[0] for i in range(len(task.sigma2))]
    fit = task.solver().solve(task.prior.penalty(sigma2))
    assert fit.df is not None
    return [
        Estimate(offsets, df, sigma2, n_iter=fit.n_iter, converged=fit.converged)
        for offsets, df in zip(fit.values, fit.df)
    ]
