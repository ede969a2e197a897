"""Error bars for the mean alone, and for new rows of a given weight."""

import dask.array as da
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from sklearn_regpriors import MAPRidge, Quantile, SpikeAndSlabRegressor, StudentT

from .datasets import table
from .helpers import (
    MODELS,
    each,
    each_storage,
    fit,
    make_data,
    make_weights,
    model,
    stream,
)

LEVELS = [0.05, 0.95]
LIKELIHOODS = ["gaussian", "poisson", "gamma", "student_t", Quantile(0.7)]


@each_storage
def test_a_flat_prior_gives_the_intervals_of_weighted_least_squares(storage):
    (X, y), weights = make_data(), make_weights(40)
    fitted = fit(MAPRidge(np.inf, compute_posterior=True), X, y, weights, storage)
    A = np.c_[np.ones(40), X]
    inverse = np.linalg.inv(A.T * weights @ A)
    mean = A @ inverse @ A.T @ (weights * y)
    sigma2, leverage = weights @ (y - mean) ** 2 / 33, np.diag(A @ inverse @ A.T)
    for options, noise in [
        ({"noise": False}, 0),
        ({"sample_weight": weights}, 1 / weights),
        ({"sample_weight": 7}, 1 / 7),
        ({}, 1 / weights.mean()),
    ]:
        std = np.sqrt(sigma2 * (leverage + noise))
        assert_allclose(fitted.predict(X, return_std=True, **options), (mean, std))
        ends = stats.t(33, mean[:, None], std[:, None]).ppf(LEVELS)
        assert_allclose(fitted.predict(X, quantiles=LEVELS, **options), ends)


@each([*MODELS, "spike and slab"])
def test_the_noise_adds_to_the_variance_of_the_mean(name):
    (X, y), weights = make_data(), make_weights(40)
    is_map = name in MODELS
    fitted = model(name, compute_posterior=True) if is_map else SpikeAndSlabRegressor()
    fitted.fit(X, np.c_[y, 2 * y[::-1]], weights)
    mean, new = (
        fitted.predict(X, return_std=True, noise=noise, sample_weight=weights)[1] ** 2
        for noise in (False, True)
    )
    noise = (new - mean) * weights[:, None]
    assert_allclose(noise, noise[[0] * 40])
    assert_allclose(
        noise[0], fitted.sigma2_, 0.4
    )  # where averaged, it differs a little


def insurance():
    cells = table("MASS", "Insurance")
    X = np.hstack([np.eye(4)[cells[x].factorize()[0], 1:] for x in cells.columns[:3]])
    return X, cells["Claims"].to_numpy(), cells["Holders"].to_numpy()


def test_rates_with_exposure_have_the_intervals_of_counts_with_an_offset():
    X, claims, holders = insurance()
    ridge = MAPRidge(1.0, sigma2=1.0, likelihood="poisson", compute_posterior=True)
    rates = fit(ridge, X, claims / holders, holders)
    with_offset = np.c_[np.log(holders), X]
    counts = ridge.set_params(offset=0).fit(with_offset, claims)
    for noise in True, False:
        assert_allclose(
            rates.predict(X, quantiles=LEVELS, noise=noise, sample_weight=holders),
            counts.predict(with_offset, quantiles=LEVELS, noise=noise)
            / holders[:, None],
            1e-4,
        )
    lower, upper = rates.predict(X, quantiles=LEVELS, sample_weight=holders).T
    assert np.mean((lower <= claims / holders) & (claims / holders <= upper)) > 0.9
    assert (upper - lower)[holders == 3] > 20 * (upper - lower)[holders == 3582]


def test_a_mean_count_has_the_classical_interval():
    X, claims, holders = insurance()
    ridge = MAPRidge(np.inf, sigma2=1.0, likelihood="poisson", compute_posterior=True)
    mean = ridge.fit(X, claims / holders, holders).predict(X)
    A = np.c_[np.ones(len(X)), X]
    std = np.sqrt(np.diag(A @ np.linalg.inv(A.T * (mean * holders) @ A) @ A.T))
    ends = mean[:, None] * np.exp(std[:, None] * stats.norm.ppf(LEVELS))
    assert_allclose(ridge.predict(X, quantiles=LEVELS, noise=False), ends, 2e-3)
    assert_allclose(ridge.predict(X, return_std=True, noise=False)[1], mean * std, 0.02)


@pytest.mark.parametrize("likelihood", ["gamma", StudentT(3), "laplace"])
def test_a_weight_narrows_the_noise_unless_it_counts_rows(likelihood):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 1))
    noise, new = {
        "gamma": (stats.gamma(2, scale=1 / 2), stats.gamma(8, scale=1 / 8)),
        "laplace": (stats.laplace(1), stats.laplace(1)),
    }.get(likelihood, (stats.t(3, 1), stats.t(3, 1)))
    fitted = MAPRidge(np.inf, likelihood=likelihood, compute_posterior=True)
    fitted.fit(X, noise.rvs(len(X), random_state=rng))
    found = fitted.predict([[0.0]], quantiles=LEVELS, sample_weight=4)[0]
    assert_allclose(found, new.ppf(LEVELS), rtol=0.02, atol=0.05)
    lower, upper = fitted.predict([[0.0]], quantiles=[1e-3, 1 - 1e-3], noise=False)[0]
    assert 0.9 < lower < 1 < upper < 1.1


@pytest.mark.parametrize("likelihood", LIKELIHOODS)
@pytest.mark.parametrize(
    "weights", [2.0, make_weights(40), da.from_array(make_weights(40), 7)]
)
def test_dask_rows_keep_their_weights(likelihood, weights):
    X, y = make_data()
    fitted = MAPRidge(1.0, likelihood=likelihood, compute_posterior=True)
    fitted.fit(X, np.c_[abs(y), np.ceil(abs(y))])
    in_memory = weights if np.isscalar(weights) else np.asarray(weights)
    lazy = fitted.predict(da.from_array(X, 15), quantiles=LEVELS, sample_weight=weights)
    assert_allclose(lazy, fitted.predict(X, quantiles=LEVELS, sample_weight=in_memory))


def test_a_stream_passes_the_options_on():
    X, y = make_data()
    streamed = stream(MAPRidge(compute_posterior=True), X, y)
    for options in {"noise": False}, {"sample_weight": 3}:
        expected = streamed.estimator_.predict(X, return_std=True, **options)
        assert_allclose(streamed.predict(X, return_std=True, **options), expected)


@pytest.mark.parametrize(
    "bad",
    [{"sample_weight": x} for x in (0, -1, np.nan, [1, 2], np.ones((40, 1)))]
    + [{"noise": 0.5}],
)
def test_bad_options_are_refused(bad):
    X, y = make_data()
    with pytest.raises(ValueError, match=next(iter(bad))):
        MAPRidge(compute_posterior=True).fit(X, y).predict(X, return_std=True, **bad)
