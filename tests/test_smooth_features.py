"""Smooth features and lags have eigenvalues that sink into rounding."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold, LeaveOneOut, cross_val_predict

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


def random_cosines(rng, n, p):
    """Two skewed inputs, and their random Fourier features."""
    Z = rng.lognormal(sigma=0.6, size=(n, 2))
    return Z, np.cos(Z @ rng.normal(size=(2, p)) / 2 + rng.uniform(0, 6, p))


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


@pytest.mark.parametrize("storage", ["dense", "sparse"])
def test_tall_leave_one_out_scores_as_refits_do(storage):
    rng = np.random.default_rng(0)
    Z, X = random_cosines(rng, 150, 100)
    y = Z[:, 0] + rng.normal(size=150)
    search = fit(MAPRidge(criterion="loo"), X, y, None, storage).search_
    for i in search.best_index, -1:
        ridge = Ridge(search.lambda2[i], solver="svd")
        residuals = cross_val_predict(ridge, X, y, cv=LeaveOneOut()) - y
        assert_allclose(search.score[i], np.mean(residuals**2), rtol=1e-5)


@pytest.mark.parametrize("criterion", ["loo", "cv"])
def test_a_wide_search_goes_past_a_bump(criterion):
    rng = np.random.default_rng(6)
    Z, X = random_cosines(rng, 200, 260)
    y = np.sin(Z[:, 0]) + Z[:, 1] + 1e-6 * rng.normal(size=200)
    fitted = MAPRidge(criterion=criterion).fit(X[:160], y[:160])
    assert np.median(np.abs(fitted.predict(X[160:]) - y[160:])) < 1e-5


def lags(n, p, jitter):
    t = np.arange(n + p)
    noise = jitter * np.random.default_rng(0).normal(size=len(t))
    series = np.sin(t / 9) + np.sin(t / 23) + t / 300 + noise
    return np.lib.stride_tricks.sliding_window_view(series, p)[:n]


@pytest.mark.parametrize("jitter", [0, 1e-7])
def test_few_dimensions_are_not_taken_for_repeated_rows(jitter):
    X = lags(200, 220, jitter)
    y = X[:, 7] + X[:, 9]
    assert_close(MAPRidge().fit(X[:160], y[:160]).predict(X), y, 1e-6)


def test_the_posterior_surrounds_a_mode_that_only_an_svd_resolves():
    X, rng = lags(400, 221, jitter=1e-7), np.random.default_rng(2)
    y = X[:, -1] + 1e-3 * rng.normal(size=400)
    fitted = MAPRidge(compute_posterior=True).fit(X[:, :-1], y, rng.lognormal(size=400))
    posterior = fitted.posterior_
    assert (np.abs(posterior.mean - fitted.coef_) < posterior.std).all()


@pytest.mark.parametrize("tau2", ["auto", 0.1])
def test_a_target_with_repeats_ignores_a_target_without(tau2):
    rng = np.random.default_rng(0)
    X, rows = rng.normal(size=(30, 80)), rng.integers(30, size=50)
    y = (X[:, 0] + rng.normal(size=30))[rows]
    ridge = MAPRidge(tau2, compute_posterior=True)
    alone, beside = (fit(ridge, X[rows], t) for t in (y, np.c_[y, rng.normal(size=50)]))
    assert_allclose(beside.sigma2_[0], alone.sigma2_)
    assert_close(beside.coef_[0], alone.coef_)
    assert_close(beside.posterior_.interval()[0], alone.posterior_.interval())
