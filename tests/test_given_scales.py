"""With every scale given, the fit is the textbook's."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import ElasticNet, Lasso, Ridge

from sklearn_regpriors import (
    MAPLasso,
    MAPRidge,
    SoftThresholdElasticNet,
    soft_threshold,
)

from . import oracles
from .helpers import (
    GIVEN,
    MODELS,
    assert_close,
    assert_optimal,
    assert_same_fit,
    each,
    each_class,
    each_shape,
    each_stored,
    fit,
    make_data,
    make_weights,
    model,
    tolerance,
    with_scale,
)


@each_stored(GIVEN)
@each_shape
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("intercept", [False, True])
def test_equals_scikit_learn(name, storage, shape, weighted, intercept):
    X, y = make_data(*shape, density=0.6)
    weights = make_weights(len(y)) if weighted else None
    n = weights.sum() if weighted else len(y)
    a1, a2 = 2.0 / (n * 0.4), 2.0 / (n * 0.5)
    peer = {
        "ridge": Ridge(2.0 / 0.5),
        "lasso": Lasso(a1),
        "enet": ElasticNet(a1 + a2, l1_ratio=a1 / (a1 + a2)),
    }[name].set_params(fit_intercept=intercept, tol=1e-14, max_iter=10**6)
    peer.fit(X, y, sample_weight=weights)
    fitted = fit(model(name, fit_intercept=intercept), X, y, weights, storage)
    assert_close(fitted.coef_, peer.coef_, 1e-6)
    assert_close(fitted.predict(X), peer.predict(X), 1e-6)
    assert_array_equal(fitted.coef_ == 0, peer.coef_ == 0)


@pytest.mark.parametrize("c", [-3.0, -0.5, 0.0, 0.99, 1.01, 4.0])
def test_one_feature_is_shrunk_or_thresholded(c):
    x = np.array([[0.6], [0.0], [-0.8]])
    y = c * x[:, 0] + [0, 1, 0]
    params = {"sigma2": 2.0, "fit_intercept": False}
    soft = np.sign(c) * max(abs(c) - 1, 0)
    for estimator, expected in [
        (MAPRidge(0.5, **params), c / 5),
        (MAPLasso(2.0, **params), soft),
        (SoftThresholdElasticNet(2.0, 0.5, **params), soft / 5),
    ]:
        assert_allclose(estimator.fit(x, y).coef_, [expected], atol=1e-12)


def test_soft_threshold_moves_values_towards_zero():
    x = np.array([-3.0, -1.0, 0.0, 0.5, 2.0])
    assert_array_equal(soft_threshold(x, 1), [-2, 0, 0, 0, 1])
    assert_array_equal(soft_threshold(x, [0, 0.5, 1, np.inf, 2]), [-3, -0.5, 0, 0, 0])
    assert soft_threshold(-2.5, 1) == -1.5
    with pytest.raises(ValueError, match="threshold"):
        soft_threshold(x, -1)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("ridge", [np.inf, 0.5, 0, 4]),
        ("lasso", [0.4, np.inf, 10, 0]),
        ("enet", [0.4, 0.5, 10, 4]),
    ],
)
def test_scales_and_penalties_are_reported_as_floats(name, expected):
    fitted = model(name).fit(*make_data())
    reported = [fitted.b_, fitted.tau2_, fitted.lambda1_, fitted.lambda2_]
    assert all(isinstance(value, float) for value in [*reported, fitted.sigma2_])
    assert_allclose(reported, expected)
    assert fitted.n_iter_ >= 1


@each_class
def test_per_feature_scales_may_be_zero_or_infinite(cls):
    X, y = make_data()
    scales = np.array([0, np.inf, 0.1, 1, np.inf, 0.01])
    fitted = with_scale(cls, scales, sigma2=2.0).fit(X, y)
    assert_array_equal(fitted.tau2_ if cls is MAPRidge else fitted.b_, scales)
    assert_optimal(fitted, X, y)


@each_stored(GIVEN)
@each_shape
@pytest.mark.parametrize("bounds", [None, (-1.0, 1.0)])
def test_df_is_the_trace_over_free_coefficients(name, storage, shape, bounds):
    X, y = make_data(*shape)
    weights = make_weights(len(y))
    fitted = fit(model(name, bounds=bounds), X, y, weights, storage)
    free = (fitted.coef_ != 0) & (np.abs(fitted.coef_) != 1)
    expected = oracles.degrees_of_freedom(X[:, free], fitted.lambda2_, weights)
    assert fitted.df_ == pytest.approx(expected)


@each_stored(GIVEN)
def test_integer_weights_repeat_rows(name, storage):
    X, y = make_data()
    counts = np.arange(40) % 4
    repeated = model(name).fit(X.repeat(counts, axis=0), y.repeat(counts))
    assert_same_fit(fit(model(name), X, y, counts, storage), repeated)


@each_stored(MODELS)
def test_a_row_of_weight_zero_is_absent(name, storage):
    X, y = make_data()
    weights = make_weights(40) * (np.arange(40) % 4 > 0)
    kept = weights > 0
    X[~kept], y[~kept] = 1e9, -1e9
    expected = fit(model(name), X[kept], y[kept], weights[kept], storage)
    assert_same_fit(fit(model(name), X, y, weights, storage), expected, tolerance(name))


@each_stored(MODELS)
def test_targets_are_independent_regressions(name, storage):
    X, y = make_data()
    Y = np.c_[y, 100 * (X[:, 4] + np.cos(np.arange(40) ** 2))]
    joint = fit(model(name), X, Y, None, storage)
    assert joint.tau2_.shape == joint.b_.shape == joint.lambda1_.shape == (2, 6)
    for k in range(2):
        single = fit(model(name), X, Y[:, k], None, storage)
        assert_close(joint.predict(X)[:, k], single.predict(X), tolerance(name))
        assert_close(joint.sigma2_[k], single.sigma2_, tolerance(name))


@each(GIVEN)
@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ndarray.tolist,
        lambda X: X.repeat(2, axis=1)[:, ::2],
        lambda X: X.astype(">f8"),
        pd.DataFrame,
        pl.DataFrame,
        sparse.csc_matrix,
        sparse.coo_array,
        sparse.lil_array,
    ],
    ids=["F", "list", "strided", "big-end", "pandas", "polars", "csc", "coo", "lil"],
)
def test_the_container_does_not_matter(name, convert):
    X, y = make_data(density=0.5)
    predicted = model(name).fit(convert(X), y).predict(convert(X))
    assert_close(predicted, model(name).fit(X, y).predict(X))


@each(GIVEN)
@each_shape
def test_warm_start_does_not_change_the_answer(name, shape):
    X, y = make_data(*shape)
    warm = model(name, warm_start=True, sigma2=0.01).fit(X, y)
    warm.set_params(sigma2=2.0, bounds=(-1.0, 1.0)).fit(X, y)
    assert_same_fit(warm, model(name, bounds=(-1.0, 1.0)).fit(X, y))


@each(["lasso", "enet"])
def test_warm_start_at_the_solution_saves_iterations(name):
    X, y = make_data(60, 300)
    warm = model(name, warm_start=True, sigma2=0.05)
    cold_iterations = warm.fit(X, y).n_iter_
    assert warm.fit(X, y).n_iter_ < cold_iterations
