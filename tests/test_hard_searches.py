"""Searches and posteriors where the evidence has several modes, or no noise."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GroupKFold
from sklearn.pipeline import make_pipeline

from sklearn_regpriors import MAPLasso, MAPRidge, SoftThresholdElasticNet

from .helpers import make_data


def linear_data(n, p, noise, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p))
    return X, X @ rng.normal(size=p) + noise * rng.normal(size=n)


def random_walks(seed, n=30, p=200):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)).cumsum(axis=1)
    return X, X[:, ::20] @ rng.normal(size=10) + 0.1 * rng.normal(size=n)


@pytest.mark.parametrize("noise", [1e-6, 1e-3, 0.1])
@pytest.mark.parametrize(
    "estimator",
    [
        MAPRidge(criterion="loo"),
        MAPRidge(cv=5, one_se=True),
        MAPRidge([0.1] + ["auto"] * 7, criterion="loo"),
        SoftThresholdElasticNet(b=0.5),
    ],
    ids=str,
)
def test_a_variance_picked_by_held_out_error_passes_back(estimator, noise):
    for seed in range(5):
        X, y = linear_data(60, 8, noise, seed)
        fitted = clone(estimator).fit(X, y)
        again = clone(estimator).set_params(tau2=fitted.tau2_).fit(X, y)
        assert_allclose(again.sigma2_, fitted.sigma2_, rtol=1e-9)
        assert_allclose(again.coef_, fitted.coef_, atol=1e-9)


@pytest.mark.parametrize("estimator", [MAPLasso(), MAPRidge(criterion="cv")], ids=str)
def test_the_search_crosses_the_plateaus_of_a_raw_polynomial(estimator):
    X = np.arange(21.0)[:, None] ** np.arange(1, 5)
    y = X.sum(axis=1) + 0.1 * np.random.default_rng(0).normal(size=21)
    fitted = clone(estimator).fit(X, y)
    assert fitted.search_.score.min() < 0.05
    assert_allclose(fitted.coef_, 1, atol=0.2)


def test_repeated_rows_do_not_make_the_bayesian_lasso_interpolate():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 3)) @ rng.normal(size=(3, 60))
    X += 0.05 * rng.normal(size=X.shape)
    y = X[:, 0] + rng.normal(size=40)
    rows = rng.integers(40, size=40)
    assert MAPLasso(criterion="evidence").fit(X[rows], y[rows]).sigma2_ > 0.3


@pytest.mark.parametrize("seed", range(6))
def test_the_posterior_has_the_evidence_that_the_search_found(seed):
    fitted = MAPRidge(compute_posterior=True).fit(*random_walks(seed))
    best = fitted.search_.score[fitted.search_.best_index]
    assert_allclose(fitted.posterior_.log_evidence, best, atol=1e-4)


def test_draws_keep_the_fit_that_wide_data_pins_down():
    X, y = random_walks(0)
    posterior = MAPLasso(0.3, sigma2=0.01, compute_posterior=True).fit(X, y).posterior_
    X = X - X.mean(axis=0)
    expected = np.sqrt(np.diag(X @ posterior.covariance() @ X.T))
    assert_allclose((posterior.sample(2000, 0) @ X.T).std(axis=0), expected, rtol=0.1)


def test_copies_of_a_column_share_a_noiseless_signal():
    x = np.random.default_rng(0).normal(size=10)
    fitted = MAPLasso(criterion="evidence", compute_posterior=True)
    posterior = fitted.fit(np.c_[x, x], 2 - 0.8 * x).posterior_
    assert_allclose(posterior.mean.sum(), -0.8, atol=1e-6)
    assert np.isfinite(posterior.interval()).all()


def test_a_fit_that_could_not_learn_the_noise_is_no_prior():
    X, y = linear_data(30, 60, 0.0)
    fitted = MAPRidge(1e3, compute_posterior=True).fit(X, y)
    assert fitted.df_ > 29.999
    with pytest.raises(ValueError, match="sigma2"):
        fitted.as_prior()


def test_the_summary_says_when_the_prior_has_collapsed():
    X, y = make_data()
    assert "narrow" in str(MAPRidge(1e-9, compute_posterior=True).fit(X, y).summary())
    assert "narrow" not in str(MAPRidge(compute_posterior=True).fit(X, y).summary())


def test_groups_reach_the_splitter_unasked_and_stay_whole_by_default():
    X, y = make_data()
    groups = np.arange(len(y)) // 4
    splitter = GroupKFold(5, shuffle=True, random_state=0)
    expected = MAPLasso(cv=list(splitter.split(X, y, groups))).fit(X, y).search_.score
    assert_allclose(MAPLasso().fit(X, y, groups=groups).search_.score, expected)
    with sklearn.config_context(enable_metadata_routing=True):
        pipeline = make_pipeline(MAPLasso(cv=splitter)).fit(X, y, groups=groups)
    assert_allclose(pipeline[-1].search_.score, expected)
