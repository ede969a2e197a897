"""Data, optimality conditions and a plain sampler for the other likelihoods."""

import numpy as np
import pytest
from scipy import sparse, special

from sklearn_regpriors import MAPLogisticElasticNet, MAPLogisticLasso, MAPLogisticRidge

from .oracles import column_sd

CLASSIFIERS = [MAPLogisticRidge, MAPLogisticLasso, MAPLogisticElasticNet]
each_classifier = pytest.mark.parametrize("cls", CLASSIFIERS)
each_count_of_classes = pytest.mark.parametrize("k", [2, 3])
PRIORS = {
    "plain": {},
    "no intercept": {"fit_intercept": False},
    "standardized": {"standardize": True},
    "mean": {"prior_mean": [0.5, -1, 0, 0, 2, 0]},
    "flat and pinned": {"relative_scale": [np.inf, 1, 0, 2, 1, 0.1]},
    "signs": {"bounds": (0, None)},
    "box": {"bounds": (-0.2, [0.3, 1, 1, 1, -0.1, 1]), "prior_mean": 0.5},
}


def padded(value, p):
    """Repeat a per-feature list's last entry for the further features."""
    if isinstance(value, tuple):
        return tuple(padded(side, p) for side in value)
    return value + value[-1:] * (p - 6) if isinstance(value, list) else value


def given(cls, scale, **params):
    """A classifier with all of its prior scales set to one value."""
    return cls(*[scale] * (1 + (cls is MAPLogisticElasticNet)), **params)


def features(n, p, density, rng):
    X = rng.normal(size=(n, p)) + 0.4 * rng.normal(size=(n, 1)) + 0.5
    return X * (rng.random((n, p)) < density)


def make_classes(n=120, p=6, k=2, density=1.0, seed=0):
    """Off-centre, correlated columns, of which the first three matter."""
    rng = np.random.default_rng(seed)
    X = features(n, p, density, rng)
    eta = X[:, :3] @ np.eye(3, k) * 1.5 - X[:, 2:3] * np.arange(k) / k
    return X, (eta + rng.gumbel(size=(n, k))).argmax(axis=1)


def make_amounts(power, n=150, p=6, density=1.0, dispersion=1.0, seed=0):
    rng = np.random.default_rng(seed)
    X = features(n, p, density, rng)
    mean = np.exp(0.5 + X[:, :3] @ [0.5, -0.4, 0.2])
    return X, draw_amounts(mean, power, dispersion, rng)


def draw_amounts(mean, power, dispersion, rng):
    if power == 1 and dispersion == 1:
        return rng.poisson(mean).astype(float)
    if power == 1:
        return rng.negative_binomial(mean / (dispersion - 1), 1 / dispersion) * 1.0
    if power == 2:
        return rng.gamma(1 / dispersion, mean * dispersion)
    if power == 3:
        return rng.wald(mean, 1 / dispersion)
    n_claims = rng.poisson(mean ** (2 - power) / (2 - power) / dispersion)
    scale = dispersion * (power - 1) * mean ** (power - 1)
    return rng.gamma(n_claims * (2 - power) / (power - 1), scale)


def residuals(fitted, X, y):
    """Minus the derivative of each row's loss in each η, (n, K)."""
    eta = X @ np.atleast_2d(fitted.coef_).T + fitted.intercept_
    if hasattr(fitted, "classes_"):
        is_own = np.asarray(y)[:, None] == fitted.classes_
        if eta.shape[1] == 1:
            return is_own[:, 1:] - special.expit(eta)
        return is_own - special.softmax(eta, axis=1)
    if hasattr(fitted, "dof_"):
        r = y[:, None] - eta
        return (fitted.dof_ + 1) * r / (fitted.dof_ * fitted.sigma2_ + r * r)
    names = {"poisson": 1, "gamma": 2}
    power = getattr(fitted.likelihood, "power", None) or names[fitted.likelihood]
    return (y[:, None] - np.exp(eta)) * np.exp((1 - power) * eta) / fitted.sigma2_


@np.errstate(divide="ignore", invalid="ignore")
def assert_stationary(fitted, X, y, weights=None, tol=1e-6):
    """The KKT conditions hold at the reported scales, with exact zeros and bounds."""
    weights = np.ones(len(y)) if weights is None else weights
    X = X.toarray() if sparse.issparse(X) else np.asarray(X, dtype=float)
    coef, weighted = np.atleast_2d(fitted.coef_), residuals(fitted, X, y).T * weights
    centred = X - np.average(X, axis=0, weights=weights) * fitted.fit_intercept
    size = np.ones(coef.shape) * fitted.relative_scale
    if fitted.standardize:
        size = size / column_sd(X, weights)
    l1, l2 = 1 / (fitted.b_ * size), 1 / (fitted.tau2_ * size**2)
    lower, upper = (
        end if side is None else np.asarray(side)
        for side, end in zip(fitted.bounds or (None, None), (-np.inf, np.inf))
    )
    gap, is_free = coef - fitted.prior_mean, np.isfinite(l1 + l2)
    assert np.all(gap[~is_free] == 0)
    assert np.all((lower <= coef) & (coef <= upper))
    slope = weighted @ centred - l2 * gap
    up = (slope - np.where(gap >= 0, l1, -l1)) * (coef < upper)
    down = -(slope - np.where(gap > 0, l1, -l1)) * (coef > lower)
    noise = np.sqrt((weighted**2).sum() / len(y)) + 1e-6
    allowed = tol * (noise * np.linalg.norm(centred, axis=0) + l1) + 1e-12
    assert np.all((np.maximum(up, down) <= allowed)[is_free])
    if fitted.fit_intercept:
        assert abs(weighted.sum(axis=1)).max() <= tol * noise * np.sqrt(len(y))


def metropolis(log_density, start, covariance, n_steps=600, n_chains=600, seed=0):
    """Draws by random-walk Metropolis; the density takes a row for each chain.

    `start` and `covariance` only tune it, and the first third is dropped.
    """
    rng, d = np.random.default_rng(seed), len(start)
    root = np.linalg.cholesky(covariance).T
    state = start + rng.normal(size=(n_chains, d)) @ root
    density, kept = log_density(state), []
    for step in range(n_steps):
        if step in (n_steps // 6, n_steps // 3):
            root = np.linalg.cholesky(np.cov(state.T)).T
        proposal = state + rng.normal(size=state.shape) @ root * 2.2 / np.sqrt(d)
        proposed = log_density(proposal)
        moves = np.log(rng.random(n_chains)) < proposed - density
        state = np.where(moves[:, None], proposal, state)
        density = np.where(moves, proposed, density)
        if step > n_steps // 3 and step % 10 == 0:
            kept.append(state)
    return np.concatenate(kept)
