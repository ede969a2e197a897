"""Smooth features have eigenvalues that sink into rounding without a gap."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

from sklearn_regpriors import MAPRidge, map_path

from .helpers import assert_close, fit, make_weights

each_shape = pytest.mark.parametrize(
    "shape", [(100, 60), (60, 100), (300, 170), (200, 300)]
)


def bumps(n, p, noise):
    rng = np.random.default_rng(0)
    t = rng.random(n)
    X = np.exp(-((t[:, None] - np.linspace(0, 1, p)) ** 2) / 0.01)
    return X, np.sin(20 * t) + noise * rng.normal(size=n)


def augmented_least_squares(X, y, l2):
    A = np.r_[X - X.mean(axis=0), np.diag(np.sqrt(l2 * np.ones(X.shape[1])))]
    return np.linalg.lstsq(A, np.r_[y - y.mean(), np.zeros(X.shape[1])])[0]


@each_shape
@pytest.mark.parametrize("tau2", ["auto", 10.0])
@pytest.mark.parametrize("compute_posterior", [False, True])
def test_a_learned_fit_keeps_its_digits(shape, tau2, compute_posterior):
    X, y = bumps(*shape, noise=0.1)
    fitted = MAPRidge(tau2, compute_posterior=compute_posterior).fit(X, y)
    assert_close(fitted.coef_, augmented_least_squares(X, y, fitted.lambda2_), 1e-8)


@each_shape
@pytest.mark.parametrize("n_flat", [0, 1])
def test_a_path_keeps_its_digits(shape, n_flat):
    X, y = bumps(*shape, noise=0.1)
    X[:, 0], is_flat = np.cos(np.arange(len(y))), np.arange(shape[1]) < n_flat
    ridge = MAPRidge(np.where(is_flat, np.inf, 1.0), sigma2=1.0)
    path = map_path(ridge, X, y, scales=[1.0, 1e3])
    for coef, l2 in zip(path.coefs, path.lambdas):
        assert_close(coef, augmented_least_squares(X, y, l2 * ~is_flat), 1e-8)


@pytest.mark.parametrize("shape", [(90, 200), (450, 700), (600, 700)])
@pytest.mark.parametrize("weighted", [False, True])
def test_wide_folds_score_as_refits_do(shape, weighted):
    X, y = bumps(*shape, noise=0.1)
    weights = make_weights(len(y)) if weighted else np.ones(len(y))
    search = MAPRidge(cv=3).fit(X, y, weights if weighted else None).search_
    for i in search.best_index, np.abs(np.log(search.lambda2 / 4e-3)).argmin():
        squares = 0
        for train, test in KFold(3).split(X):
            share = weights[train].sum() / weights.sum()
            ridge = Ridge(search.lambda2[i] * share, solver="svd")
            ridge.fit(X[train], y[train], weights[train])
            squares += weights[test] @ (ridge.predict(X[test]) - y[test]) ** 2
        assert_allclose(search.score[i], squares / weights.sum(), rtol=1e-6)


@each_shape
@pytest.mark.parametrize("noise", [1e-5, 1e-6])
def test_little_noise_is_not_taken_for_repeated_rows(shape, noise):
    X, y = bumps(*shape, noise)
    left, singular, _ = np.linalg.svd(X - X.mean(axis=0))
    squares, spread = (left.T @ (y - y.mean())) ** 2, np.ones((6000, len(y)))
    spread[:, : len(singular)] += singular**2 / np.logspace(-24, 0, 6000)[:, None]
    sigma2 = (squares / spread).sum(axis=1) / (len(y) - 1)
    best = ((len(y) - 1) * np.log(sigma2) + np.log(spread).sum(axis=1)).argmin()
    fitted = MAPRidge(criterion="evidence").fit(X, y)
    assert_allclose(fitted.sigma2_, sigma2[best], rtol=0.05)


@each_shape
@pytest.mark.parametrize("noise", [1e-6, 1e-7, 0])
@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_the_residuals_are_as_small_as_the_learned_noise(shape, noise, storage):
    X, y = bumps(*shape, noise)
    fitted = fit(MAPRidge(compute_posterior=True), X, y, None, storage)
    assert (fitted.predict(X) - y).std() < 1.2 * fitted.sigma2_**0.5 < 1e-5
    assert fitted.predict(X, return_std=True)[1].max() < 1e-4


@each_shape
@pytest.mark.parametrize("tau2", [1e12, 1e18, np.inf])
def test_a_vanishing_penalty_still_fits_the_rows(shape, tau2):
    X, y = bumps(*shape, noise=1e-5)
    assert (MAPRidge(tau2, sigma2=1.0).fit(X, y).predict(X) - y).std() < 2e-5
