"""A ridge's posterior, averaged over its variance, where the pseudo-data depend on it.

In wide or separable data the pseudo-data of one variance hide that a far wider one fits
about as well. So each variance on a grid gets pseudo-data and an evidence of its own.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import special

from .._inference import GaussianPosterior, Mixture, PseudoData
from .._linalg import Array
from .._priors import weak_prior

_STEP, _MAX_STEPS = np.log(2.5), 12  # in log tau2, each way
_MAX_STRETCH = 0.25  # a relative standard deviation
LARGE_ETA, _TAILS = 5.0, 3.0  # the scale and the degrees of freedom of a half-t prior
_NEGLIGIBLE = 4.0  # a fall of the log posterior


def _log_plausibility(pseudo: PseudoData) -> float:
    """Return a prior on η's size, as separable classes' evidence never falls."""
    n_levels = max(pseudo.n_outputs - 1, 1)  # flat ones, which each add to that rise
    return -(_TAILS + n_levels) / 2 * np.log1p((pseudo.typical_size / LARGE_ETA) ** 2)


def over_variances(
    pseudo: PseudoData,
    posterior_at: Callable[[float], GaussianPosterior],
    eigenvalues: Array,
    n: int,
    lam: float,
    most_lambda: float,
) -> GaussianPosterior:
    """Return the posterior at the mean prior sd, with the mixture's mean and spread.

    `posterior_at` takes a multiple of the variance whose penalty is `lam`. The
    `eigenvalues` of n observations set the weak prior. It is squared, which gives the
    reference prior, since classes say too little to outweigh a vaguer one.
    The last call is at the result.
    """
    logs, scores, means, stds = [], [], [], []
    for direction in -1, 1:
        for i in range(direction > 0, _MAX_STEPS):
            if lam * np.exp(-direction * i * _STEP) > most_lambda:
                break
            logs.append(direction * i * _STEP)
            found = posterior_at(np.exp(logs[-1]))
            prior = weak_prior(eigenvalues, n, lam * np.exp([-logs[-1]]))[0]
            scores.append(found.log_evidence + 2 * prior + _log_plausibility(pseudo))
            means.append(found.mean)
            stds.append(found.std)
            if scores[-1] < max(scores) - _NEGLIGIBLE:
                break
    shares = special.softmax(scores)
    found = posterior_at((shares @ np.exp(np.divide(logs, 2))) ** 2)
    mean = shares @ means
    between = (means - mean) * np.sqrt(shares)[:, None]
    # The variance mostly stretches the mean, which a Gaussian would also turn round.
    unit = np.where(found.std > 0, found.std, np.inf)
    most = _MAX_STRETCH * np.linalg.norm(mean / unit)
    spread = np.linalg.norm(between / unit)
    between *= most / max(spread, most, 1e-300)
    pseudo.mixture = Mixture(found, shares, np.array(means), np.array(stds))
    covariance = found.covariance._replace(
        root=np.vstack([found.covariance.root, between])
    )
    return replace(
        found, mean=mean, covariance=covariance, is_averaged=True, is_collapsed=False
    )
