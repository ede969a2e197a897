"""Properties of random problems. The Hypothesis profile sets how many."""

from typing import NamedTuple

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.base import clone

from .helpers import (
    CLASSES,
    LEARNED,
    STORAGES,
    assert_optimal,
    fit,
    model,
    with_scale,
)


class Problem(NamedTuple):
    estimator: object
    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray


@st.composite
def problems(draw, learned=False):
    def one_of(*options):
        return draw(st.sampled_from(options))

    n, p = draw(st.integers(1, 30)), draw(st.integers(1, 20))
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    X = rng.normal(size=(n, p)) + one_of(0, 3) * rng.normal(size=(n, 1))
    X *= rng.random((n, p)) < one_of(1, 0.5, 0.1)
    if one_of(False, True):
        X = np.round(X)  # ties, empty columns and repeated rows
    if one_of(False, False, True):
        X[:, -1] = X[:, 0]
    unit = one_of(1, 1e-4, 1e5)
    y = unit * (X @ rng.normal(size=p) + one_of(1, 0.01, 0) * rng.normal(size=n) + 2)
    X *= 2.0 ** np.round(one_of(0, 2) * rng.uniform(-2, 2, p))
    weights = 10 ** (one_of(0, 1) * rng.uniform(-1, 1, n))
    weights[1:] *= rng.random(n - 1) < one_of(1, 0.7)

    params = {"fit_intercept": one_of(True, False)}
    params["prior_mean"] = unit * one_of(0, 1) * rng.normal(size=p)
    params["relative_scale"] = 2 ** (one_of(0, 1) * rng.normal(size=p))
    varies = np.ptp(X[weights > 0], axis=0).min() > 0
    params["standardize"] = one_of(False, bool(varies and params["fit_intercept"]))
    scales = 10.0 ** one_of(0, -2, 2) * rng.uniform(0.5, 2, p)
    if one_of(False, True):
        scales *= rng.choice([1, 1, 1, 0, np.inf], p)
    name = one_of(*LEARNED) if learned else ""
    if one_of(False, name in ("", "ridge-cv", "lasso-cv", "enet-cv")):
        lower = unit * rng.choice([-np.inf, -1, 0, 0.25], p)
        upper = unit * rng.choice([np.inf, 0.5, 2], p)
        lower[scales == 0], upper[scales == 0] = -np.inf, np.inf
        params["bounds"] = (lower, upper)
    if learned:
        return Problem(model(name, **params), X, y, weights)
    estimator = with_scale(one_of(*CLASSES), scales, sigma2=unit**2, **params)
    for key in {"b", "tau2"} & estimator.get_params().keys():
        estimator.set_params(**{key: scales * unit ** (1 if key == "b" else 2)})
    return Problem(estimator, X, y, weights)


def assert_same_fitted_values(predicted, problem):
    """Fitted values are unique even where coefficients are not."""
    expected = fit(*problem).predict(problem.X)
    kept = problem.weights > 0
    size = np.abs(expected).max() + np.abs(problem.y).max()
    assert_allclose(predicted[kept], expected[kept], atol=1e-5 * size, equal_nan=False)


@given(problems(), st.sampled_from(STORAGES))
def test_the_kkt_conditions_hold(problem, storage):
    assert_optimal(fit(*problem, storage), *problem[1:])


@given(problems(), st.sampled_from(["sparse", "streamed"]))
def test_storages_agree(problem, storage):
    assert_same_fitted_values(fit(*problem, storage).predict(problem.X), problem)


@given(problems())
def test_permuting_columns_permutes_the_answer(problem):
    estimator, X, y, weights = problem
    order = np.random.default_rng(0).permutation(X.shape[1])
    permuted = clone(estimator)
    for key, value in estimator.get_params().items():
        if isinstance(value, np.ndarray):
            permuted.set_params(**{key: value[order]})
    if estimator.bounds:
        permuted.set_params(bounds=tuple(side[order] for side in estimator.bounds))
    fitted = fit(permuted, X[:, order], y, weights)
    assert_same_fitted_values(fitted.predict(X[:, order]), problem)
    if np.all(fitted.lambda2_ > 0):
        expected = fit(*problem).coef_
        atol = 1e-5 * (np.abs(expected).max() + np.abs(y).max())
        assert_allclose(fitted.coef_, expected[order], atol=atol)


@given(problems(), st.sampled_from(STORAGES), st.sampled_from([1, -64, 1024]))
def test_shifting_a_column_changes_only_the_intercept(problem, storage, shift):
    estimator, X, y, weights = problem
    estimator.set_params(fit_intercept=True)
    X = np.round(X * 2**8) / 2**8  # an exact shift, and no near copies of a column
    shifted = X + shift * (np.arange(X.shape[1]) == 0)
    predicted = fit(estimator, shifted, y, weights, storage).predict(shifted)
    assert_same_fitted_values(predicted, Problem(estimator, X, y, weights))


@given(problems(learned=True), st.sampled_from(STORAGES))
def test_learned_fits_are_finite_and_optimal(problem, storage):
    if problem.estimator.criterion == "loo" and storage == "streamed":
        storage = "dense"
    fitted = fit(*problem, storage)
    assert 0 < fitted.sigma2_ < np.inf
    assert not np.isnan([fitted.b_, fitted.tau2_, fitted.df_]).any()
    assert_optimal(fitted, *problem[1:])


@given(problems(), st.sampled_from(STORAGES))
def test_a_proper_posterior_is_finite_and_ordered(problem, storage):
    estimator, X, y, weights = problem
    for key in {"b", "tau2"} & estimator.get_params().keys():
        proper = np.nan_to_num(getattr(estimator, key), posinf=estimator.sigma2)
        estimator.set_params(**{key: proper})
    fitted = fit(estimator.set_params(compute_posterior=True), X, y, weights, storage)
    lower, upper = fitted.posterior_.interval(0.9).T
    _, std = fitted.predict(X, return_std=True)
    assert np.isfinite(np.r_[lower, upper, std, fitted.posterior_.log_evidence]).all()
    assert np.all(lower <= upper)
    assert np.all(std**2 >= 0.999 * fitted.sigma2_ / weights[weights > 0].mean())
