"""Contrasts between coefficients, and the evidence for a prior."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from sklearn_regpriors import (
    MAPLasso,
    MAPLogisticRidge,
    MAPRidge,
    SpikeAndSlabRegressor,
)

from . import oracles
from .glm import make_classes
from .helpers import each_storage, fit, make_data, make_weights

NAMES = ["media_tv", "media_radio", "price", "d", "e", "f"]
WEIGHTS = np.array([1.0, 1, -2, 0, 0, 0])


def values(contrast):
    return np.array([contrast[name] for name in ("mean", "std", "lower", "upper")])


def test_a_flat_prior_gives_the_classical_contrast():
    X, y = make_data()
    fitted = MAPRidge(np.inf, compute_posterior=True).fit(
        pd.DataFrame(X, columns=NAMES), y
    )
    Z, t = oracles.whiten(X, y)
    coef, (rss,) = np.linalg.lstsq(Z, t)[:2]
    mean, std = (
        WEIGHTS @ coef,
        np.sqrt(rss / 33 * WEIGHTS @ np.linalg.solve(Z.T @ Z, WEIGHTS)),
    )
    expected = mean, std, *stats.t(33, mean, std).interval(0.9)
    for weights in WEIGHTS, {"media_*": 1, "price": -2}:
        assert_allclose(values(fitted.posterior_.contrast(weights, 0.9)), expected)


def test_a_lasso_contrast_matches_a_plain_sampler():
    X, y = make_data(20, 6)
    weights = np.array([0, 0, 0, 1.0, -1, 0.5])
    fitted = MAPLasso(0.2, sigma2=2.0, compute_posterior=True).fit(X, y)
    sums = oracles.gibbs_lasso(X, y, 0.2, 2.0, 20_000, 0) @ weights
    expected = sums.mean(), sums.std(), *np.quantile(sums, [0.05, 0.95])
    found = values(fitted.posterior_.contrast(weights, 0.9))
    assert_allclose(found, expected, atol=0.1 * sums.std())


@pytest.mark.parametrize(
    "estimator",
    [
        MAPRidge(),
        MAPRidge(1.0, bounds=(0, None)),
        MAPLasso(),
        MAPLasso(0.3),
        MAPLasso(relative_scale=[np.inf, 1, 1, 1, 1, 1]),
        MAPRidge(likelihood="student_t"),
        SpikeAndSlabRegressor(),
    ],
    ids=repr,
)
def test_contrasts_agree_with_the_intervals_and_the_draws(estimator):
    X, y = make_data()
    if "compute_posterior" in estimator.get_params():
        estimator.set_params(compute_posterior=True)
    posterior = estimator.fit(X, np.c_[y, y[::-1]]).posterior_
    one = posterior.contrast(-2 * np.eye(6)[1])
    assert_allclose(np.c_[one.upper, one.lower], -2 * posterior.interval()[:, 1])
    sums, found = posterior.sample(4000, 0) @ WEIGHTS, posterior.contrast(WEIGHTS, 0.8)
    expected = (
        sums.mean(axis=0),
        sums.std(axis=0),
        *np.quantile(sums, [0.1, 0.9], axis=0),
    )
    assert (abs(values(found) - expected) < 0.2 * found.std).all()
    assert not values(posterior.contrast(0)).any()


def test_a_sum_of_positive_effects_is_positive():
    fitted = MAPRidge(1.0, bounds=(0, None), compute_posterior=True).fit(*make_data())
    assert fitted.posterior_.contrast([0, 1, 0, 0, 1, 0], 0.9999).lower >= 0


def test_a_contrast_may_span_the_classes():
    X, y = make_classes(k=3)
    posterior = MAPLogisticRidge(1.0, compute_posterior=True).fit(X, y).posterior_
    weights = np.outer([1, 0, -1], np.eye(6)[0])
    sums, found = (
        np.sum(posterior.sample(4000, 0) * weights, (1, 2)),
        posterior.contrast(weights),
    )
    expected = sums.mean(), sums.std(), *np.quantile(sums, [0.025, 0.975])
    assert_allclose(values(found), expected, atol=0.2 * sums.std())
    assert_allclose(posterior.contrast(np.eye(6)[0]).mean, posterior.mean[:, 0])


@pytest.mark.parametrize("bad", [[1, 2], np.inf, {"tv": 1}, "a"])
def test_bad_weights_are_refused(bad):
    with pytest.raises(ValueError, match="weights"):
        MAPRidge(compute_posterior=True).fit(*make_data()).posterior_.contrast(bad)


@each_storage
@pytest.mark.parametrize("shape", [(40, 6), (25, 80)])
@pytest.mark.parametrize(
    "params",
    [
        lambda p: {},
        lambda p: {"criterion": "evidence", "sigma2": 2.0},
        lambda p: {"criterion": "cv"},
        lambda p: {"tau2": 0.5},
        lambda p: {"tau2": [2.0] + ["auto"] * (p - 1)},
        lambda p: {"tau2": [2.0, "auto"] * (p // 2)},
        lambda p: {"feature_groups": np.arange(p) < 3},
    ],
)
def test_the_log_evidence_is_the_density_of_y(storage, shape, params):
    X, y = make_data(*shape)
    weights, ridge = make_weights(len(y)), MAPRidge(**params(shape[1]))
    fitted = fit(ridge, X, y, weights, storage)
    expected = oracles.log_evidence(X, y, fitted.tau2_, fitted.sigma2_, weights)
    assert_allclose(fitted.log_evidence_, expected, 1e-7)
    fitted = fit(ridge.set_params(compute_posterior=True), X, y, weights, storage)
    assert (
        fitted.log_evidence_
        == fitted.posterior_.log_evidence
        == pytest.approx(expected)
    )


@pytest.mark.parametrize("tau2", ["auto", [2.0] + ["auto"] * 79, [2.0, "auto"] * 40])
def test_repeated_rows_count_in_the_evidence(tau2):
    X, y = (part.repeat(2, axis=0) for part in make_data(25, 80))
    fitted = MAPRidge(tau2).fit(X, y)
    expected = oracles.log_evidence(X, y, fitted.tau2_, fitted.sigma2_)
    assert_allclose(fitted.log_evidence_, expected, 1e-6)


def test_the_evidence_of_a_lasso_needs_no_posterior_and_does_not_go_stale():
    X, y = make_data()
    lasso = MAPLasso(criterion="evidence").fit(X, both := np.c_[y, y[::-1]])
    given = MAPLasso(lasso.b_, sigma2=lasso.sigma2_, compute_posterior=True).fit(
        X, both
    )
    assert_allclose(lasso.log_evidence_, given.posterior_.log_evidence, atol=1e-3)
    assert not hasattr(lasso.set_params(criterion="cv").fit(X, y), "log_evidence_")


@pytest.mark.parametrize("kind", ["counts", "rates", 2, 3])
@pytest.mark.parametrize("learned", [False, True])
def test_the_evidence_of_counts_and_classes_matches_prior_sampling(kind, learned):
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(25, 1)), rng.integers(1, 4, 25) ** (kind == "rates")
    params = (
        {"criterion": "evidence"}
        if learned
        else {"tau2": 0.5, "compute_posterior": True}
    )
    if isinstance(kind, int):
        y = np.digitize(
            X[:, 0] + rng.normal(size=25), [0] if kind == 2 else [-0.5, 0.5]
        )
        fitted = MAPLogisticRidge(fit_intercept=False, **params).fit(X, y)
    else:
        y = rng.poisson(weights * np.exp(X[:, 0]))
        fitted = MAPRidge(
            sigma2=1.0, likelihood="poisson", fit_intercept=False, **params
        )
        fitted.fit(X, y / weights, weights)
    eta = rng.normal(size=(100_000, 1, 3)) * np.sqrt(fitted.tau2_) * X
    if kind == 3:
        logs = special.log_softmax(eta, axis=2)[:, np.arange(25), y]
    elif kind == 2:
        logs = special.log_expit(eta[..., 0] * (2 * y - 1))
    else:
        logs = stats.poisson.logpmf(y, weights * np.exp(eta[..., 0]))
    expected = special.logsumexp(logs.sum(axis=1)) - np.log(len(eta))
    assert fitted.log_evidence_ == pytest.approx(expected, abs=0.1)


@pytest.mark.parametrize("likelihood", ["poisson", "gamma", "laplace"])
def test_a_loss_that_is_no_density_has_no_evidence(likelihood):
    X, y = make_data()
    ridge = MAPRidge(
        likelihood=likelihood, criterion="evidence", compute_posterior=True
    )
    assert not hasattr(ridge.fit(X, abs(y)), "log_evidence_")
