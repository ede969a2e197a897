"""A variance for each group of features, by the evidence, with pooling."""

import numpy as np
from scipy import special

from .._linalg import Array
from .gaussian import by_factorisation, fit_at, peak_of_given_scales
from .partly_given import beside_given_scales
from .task import Estimate, Task

_POOLING, _TAILS = 10.0, 3.0
_MAX_STEPS = 1000


def by_group(task: Task) -> Estimate:
    """Iterate MacKay's updates, from the variance that is common to all groups."""
    prior, groups = task.prior, task.groups
    assert groups is not None
    common = (
        beside_given_scales(task) if prior.gives_tau2 else by_factorisation(task)[0]
    )
    shape = prior.penalty(0, 0, 1).l2 * (task.design.norms > 0)
    tau2 = new = np.full(groups.max() + 1, common.tau2)
    with task.track("groups", _MAX_STEPS) as step_done:
        for _ in range(_MAX_STEPS):
            tau2 = new
            peak = peak_of_given_scales(task, prior.filled(tau2=tau2[groups]))
            sigma2, spectrum = peak.sigma2, peak.spectrum
            coef, df = spectrum.coefs(sigma2)[0], spectrum.column_df(sigma2[0])
            pooling = _pooling(np.log(tau2 / common.tau2))
            size = np.bincount(groups, coef**2 * shape) + pooling * common.tau2
            new = size / (np.bincount(groups, df * (shape > 0)) + pooling)
            if converged := step_done() or abs(np.log(new / tau2)).max() < 1e-4:
                break
    fit = fit_at(task, tau2[groups], sigma2[0], common.search)
    return fit._replace(converged=bool(converged))


def _pooling(log_ratio: Array) -> Array:
    """Return the pseudo-coefficients at the common variance that each group gets.

    Below the common variance they fade, as under a Student-t prior on the log ratio.
    Otherwise a large group of useless features could not shrink, and would take the
    place of the noise.
    """
    below = np.minimum(log_ratio, 0)
    tails = _TAILS + below**2 * _POOLING / 2
    return _POOLING * _TAILS / tails / special.exprel(-below)
