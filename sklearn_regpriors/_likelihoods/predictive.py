"""The distribution of a new count or amount, whose mean is itself uncertain.

The mean's uncertainty is added to the family's own variance, and the quantiles are
those of the family's member that has this larger variance.
"""

import numpy as np
from scipy import special
from scipy.optimize import elementwise

from .._linalg import Array
from .._speed import BLOCK_ENTRIES

_VAST_COUNT = 1e6
_N_TERMS = 48  # of the compound Poisson series, spread over where its mass is


def gamma_moments(log_mean: Array, log_variance: Array) -> tuple[Array, Array]:
    """Return the mean and squared coefficient of variation of a like gamma variable.

    Its logarithm has about these moments. Those of the lognormal itself are set by its
    far tail, which a wide posterior makes meaningless.
    """
    spread = 2 * log_variance / (1 + np.sqrt(1 + 2 * log_variance)) + 1e-12
    return np.exp(log_mean - np.log(spread) - special.digamma(1 / spread)), spread


def tweedie_quantiles(
    mean: Array, variance: Array, power: float, exposure: Array, levels: Array
) -> Array:
    """Return quantiles on a new last axis. For power 1, of counts over `exposure`."""
    from scipy import stats  # slow to import

    is_zero = (mean == 0)[..., None]  # as under no exposure
    mean, variance = (np.where(is_zero, 1, x[..., None]) for x in (mean, variance))
    if power == 1:
        size = exposure[..., None]
        found = _count_quantiles(mean * size, variance * size**2, levels) / size
    elif power < 2:
        found = _compound_poisson_quantiles(mean, variance, power, levels)
    elif power == 2:
        found = _gamma_quantiles(mean, variance, levels)
    else:  # the inverse Gaussian, which is the family of power 3
        spread = variance / mean**2
        found = stats.invgauss.ppf(levels, spread) * mean / spread
    return np.where(is_zero, 0.0, found)


def _gamma_quantiles(mean: Array, variance: Array, levels: Array) -> Array:
    return special.gammaincinv(mean**2 / variance, levels) * variance / mean


def _count_quantiles(mean: Array, variance: Array, levels: Array) -> Array:
    """Those of the negative binomial, or of the binomial for a small variance."""
    from scipy import stats

    rounded, ratio = _gamma_quantiles(mean, variance, levels).round(), variance / mean
    is_vast = ~(np.maximum(mean, ratio) < _VAST_COUNT)  # SciPy's search would not end
    mean, ratio = np.where(is_vast, 1, mean), np.where(is_vast, 1, ratio)
    over, under = np.maximum(ratio, 1 + 1e-6), np.minimum(ratio, 1 - 1e-6)
    trials = np.maximum(np.ceil(mean / (1 - under) - 1e-3), 1)
    found = np.where(
        ratio >= 1,
        stats.nbinom.ppf(levels, mean / (over - 1), 1 / over),
        stats.binom.ppf(levels, trials, np.minimum(mean / trials, 1)),
    )
    return np.where(is_vast, rounded, found)


def _compound_poisson_quantiles(
    mean: Array, variance: Array, power: float, levels: Array
) -> Array:
    """y is a sum of N gamma variables, where N is Poisson (Jørgensen 1987)."""
    shape = (2 - power) / (power - 1)
    rate, levels = np.broadcast_arrays(mean**2 / variance / (2 - power), levels)

    def excess(log_y: Array, rate: Array, level: Array) -> Array:
        """Return the probability below y, in units of the mean, less the level."""
        reach = 6 * np.sqrt(rate[:, None]) + 6
        stride = np.ceil(2 * reach / _N_TERMS)
        n = np.maximum(np.floor(rate[:, None] - reach), 1) + stride * np.arange(
            _N_TERMS
        )
        shares = special.softmax(n * np.log(rate[:, None]) - special.gammaln(n + 1), 1)
        below = special.gammainc(n * shape, (np.exp(log_y) * rate * shape)[:, None])
        return np.exp(-rate) - np.expm1(-rate) * (shares * below).sum(axis=1) - level

    found, step = np.zeros(rate.shape), 4 * BLOCK_ENTRIES // _N_TERMS
    positive = np.flatnonzero(levels > np.exp(-rate))
    for start in range(0, len(positive), step):
        index = positive[start : start + step]
        rates, wanted = rate.flat[index], levels.flat[index]
        bracket = -700.0, -np.log1p(-wanted) + 1  # by Markov's inequality
        root = elementwise.find_root(
            excess, bracket, args=(rates, wanted), tolerances={"xatol": 1e-8}
        )
        found.flat[index] = np.where(root.success, np.exp(root.x), 0)
    return found * mean
