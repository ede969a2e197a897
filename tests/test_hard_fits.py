"""Fits at the edges of the solvers: flat priors, idle bounds, iteration, units."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.linalg import LinAlgWarning

from sklearn_regpriors import IncrementalMAPRegressor, MAPLasso, MAPRidge

from .helpers import each, fit, make_data, model


def spectra(n=40, p=300):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)).cumsum(axis=1).cumsum(axis=1)
    return X, rng.normal(size=n)


def categories(seed, n=3000, levels=(600, 630)):
    rng = np.random.default_rng(seed)
    codes = [rng.integers(size, size=n) for size in levels]
    X = sparse.hstack([sparse.eye_array(k).tocsr()[c] for k, c in zip(levels, codes)])
    return X.tocsr(), X @ rng.normal(size=X.shape[1]) + rng.normal(size=n)


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_wide_least_squares_interpolates_beside_a_timestamp(container):
    X, y = make_data(40, 225)
    X[:, 0] = 1.7e12 + 1e10 * X[:, 0]
    fitted = MAPRidge(np.inf, sigma2=1.0).fit(container(X), y)
    assert_allclose(fitted.predict(X), y, atol=1e-9)


@pytest.mark.parametrize("tau2", [1e9, np.inf])
@pytest.mark.parametrize("bounds", [(-1e6, 1e6), (-1e20, None)])
def test_bounds_that_do_not_bind_change_nothing(tau2, bounds):
    X, y = spectra()
    bounded, free = (MAPRidge(tau2, sigma2=1.0, bounds=b) for b in (bounds, None))
    assert_allclose(bounded.fit(X, y).coef_, free.fit(X, y).coef_, atol=1e-12)


def test_flat_coefficients_do_not_run_off_to_a_distant_bound():
    X, y = spectra()
    lower = np.r_[1.0, np.full(299, -1e20)]
    fitted = MAPRidge(np.inf, sigma2=1.0, bounds=(lower, None)).fit(X, y)
    assert fitted.coef_[0] >= 1
    assert np.abs(fitted.coef_).max() < 100
    assert_allclose(fitted.predict(X), y, atol=1e-6)


@pytest.mark.parametrize("tau2", [1.0, 1e3, 1e6, 1e10, np.inf])
@pytest.mark.parametrize("seed", [0, 1])
def test_large_one_hot_data_gives_the_dense_ridge(tau2, seed):
    X, y = categories(seed)
    ridge, dense = (MAPRidge(tau2, sigma2=1.0).fit(A, y) for A in (X, X.toarray()))
    assert_allclose(ridge.coef_, dense.coef_, atol=1e-6 * np.abs(dense.coef_).max())
    assert_allclose(ridge.df_, dense.df_, rtol=0.02)


def test_the_iterative_ridge_search_equals_the_exact_one():
    X, y = categories(2)
    iterated, exact = (MAPRidge(cv=3).fit(A, y).search_ for A in (X, X.toarray()))
    assert iterated.best_index == exact.best_index
    assert_allclose(iterated.score, exact.score[: len(iterated.score)], rtol=5e-3)


@each(["ridge-evidence", "ridge-loo", "lasso-cv", "enet-cv"])
@pytest.mark.parametrize(("x_unit", "y_unit"), [(1e-90, 1e-90), (1, 1e90)])
def test_extreme_units_change_only_the_units(name, x_unit, y_unit):
    X, y = make_data()
    scaled = fit(model(name), X * x_unit, y * y_unit).coef_ * x_unit / y_unit
    assert_allclose(scaled, fit(model(name), X, y).coef_, atol=1e-6)


def test_units_too_far_apart_for_a_variance_are_refused():
    X, y = make_data()
    with pytest.raises(ValueError, match="Rescale"):
        MAPRidge().fit(X * 1e-90, y * 1e90)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_column_of_dates_is_refused_by_name(library):
    days = np.arange(5).astype("datetime64[D]").astype("datetime64[ms]")
    X = library.DataFrame({"size": np.arange(5.0), "sold": days})
    with pytest.raises(ValueError, match="sold"):
        MAPLasso().fit(X, np.arange(5.0))


def test_a_stream_says_when_moments_lose_the_digits():
    X, y = make_data()
    X[:, 1] = X[:, 0] + 2e-6 * X[:, 1]
    with pytest.warns(LinAlgWarning, match="collinear"):
        IncrementalMAPRegressor(MAPRidge(np.inf)).fit(X, y)


def test_an_empty_chunk_changes_nothing():
    X, y = make_data()
    stream = IncrementalMAPRegressor(MAPRidge()).partial_fit(X[:0], y[:0])
    stream.partial_fit(X, y).partial_fit(X[:0], y[:0])
    assert_allclose(stream.coef_, MAPRidge().fit(X, y).coef_)
