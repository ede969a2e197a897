"""Ridge's posterior, averaged over its learned variance under the weak prior."""

from dataclasses import replace

import numpy as np
from scipy import special

from .._linalg import Array, count
from .._priors import ElasticPrior, log_lambda_grid, weak_prior
from .._solvers import Covariance, Spectrum, invert
from .gaussian import GaussianPosterior

_NEGLIGIBLE = 20.0  # a fall of the log posterior
_N_POINTS = 64


def log_posterior(
    spectrum: Spectrum, target: int, sigma2: float | None, lam: Array
) -> tuple[Array, Array]:
    """Return the log posterior of log λ, up to a constant, and the best sigma2 at each.

    A sigma2 of None is integrated out under the prior ``1 / sigma2``.
    """
    values = spectrum.eigenvalues
    n = spectrum.count_observations(target)
    problem = spectrum.problem
    shrinkage = lam[:, None] / (values + lam[:, None])
    least_rss = spectrum.least_rss[target] * (n > len(values))
    penalised_rss = (
        least_rss
        + shrinkage @ spectrum.z[target] ** 2
        + n * problem.noise_floor[target]
    )
    misfit = n * np.log(penalised_rss) if sigma2 is None else penalised_rss / sigma2
    score = (np.log(shrinkage).sum(axis=1) - misfit) / 2 + weak_prior(values, n, lam)
    return score, penalised_rss / n if sigma2 is None else np.full(len(lam), sigma2)


def averaged_over_scale(
    at_mode: GaussianPosterior,
    spectrum: Spectrum,
    target: int,
    prior: ElasticPrior,
    sigma2: float | None,
    mode_sigma2: float,
    most_lambda: float = np.inf,
) -> GaussianPosterior:
    """Return the Gaussian with the mean and covariance of the mixture over λ.

    `spectrum` has the shape of the prior, and `at_mode` is the posterior at one λ.
    """
    if not len(values := spectrum.eigenvalues):
        return at_mode
    logs = log_lambda_grid(values)
    logs -= max(logs[-1] - np.log(most_lambda), 0)
    for _ in range(2):  # narrow the grid to where the mass is
        score = log_posterior(spectrum, target, sigma2, np.exp(logs))[0]
        held, step = logs[score > score.max() - _NEGLIGIBLE], logs[1] - logs[0]
        best = logs[score.argmax(), None]
        logs = np.linspace(held[0] - step, held[-1] + step, _N_POINTS)
    lam = np.exp(logs)
    spectrum = spectrum.accurate_for(np.exp(best))
    score, noise = log_posterior(spectrum, target, sigma2, lam)
    shares, values = special.softmax(score), spectrum.eigenvalues
    gains = np.sqrt(values) / (values + lam[:, None]) * spectrum.z[target]
    mean_gains = shares @ gains
    within = np.sqrt(shares @ (noise[:, None] / (values + lam[:, None])))
    between = np.linalg.qr((gains - mean_gains) * np.sqrt(shares)[:, None], "r")
    problem, right, mean_noise = spectrum.problem, spectrum.right, shares @ noise
    # Filled in place, since on wide data each copy of these rows is slow.
    root = np.empty((len(right) + len(between), problem.n_features))
    np.multiply(right, within[:, None], out=root[: len(right)])
    np.matmul(between, right, out=root[len(right) :])
    if count(is_flat := np.isinf(spectrum.prior_sd)):
        flat = invert(problem, 0 * problem.norms, is_flat).covariance.root
        root = np.vstack([root, flat * np.sqrt(mean_noise)])

    # The directions that no row reaches keep their prior.
    l2 = prior.penalty(lambda2=1).l2
    prior_sd = np.where(l2 > 0, l2**-0.5, 0.0)
    span = right / np.where(l2 > 0, prior_sd, np.inf)
    if len(values) + spectrum.n_flat == count(spectrum.prior_sd):
        prior_sd, span = prior_sd * (problem.norms == 0), span[:0]
    covariance = Covariance(root, prior_sd * np.sqrt(shares @ (noise / lam)), span)
    flat_fit = spectrum.coefs(np.array([np.inf]), slice(target, target + 1))[0]
    return replace(
        at_mode,
        mean=prior.coefficients(flat_fit + mean_gains @ right),
        covariance=covariance
        if prior.basis is None
        else covariance.transformed(prior.basis),
        level_variance=at_mode.level_variance * mean_noise / mode_sigma2,
        noise_variance=at_mode.noise_variance * mean_noise / mode_sigma2,
        is_collapsed=False,
        is_averaged=True,
    )
