"""To and from other libraries' parameters."""

import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.linear_model import (
    ElasticNet,
    HuberRegressor,
    Lasso,
    LinearRegression,
    Ridge,
)

from sklearn_regpriors import (
    MAPLasso,
    MAPRidge,
    SoftThresholdElasticNet,
    from_glmnet,
    from_penalties,
    from_sklearn,
)

from . import oracles
from .helpers import MODELS, assert_close, each, make_data, model

# R glmnet 5.0 on `glmnet_problem()`, with lambda = 0.7 and thresh = 1e-24.
# (alpha, standardize, whether FACTORS were passed): intercept and coefficients.
FACTORS = [0, 1, 2, 0.5, 3]
GLMNET = {
    (0, 1, 0): [9.9662678, 2.124771, -1.4674583, 0.0266981, 0.4928465, -0.009044],
    (0, 1, 1): [10.101869, 2.5925956, -1.666303, -0.0190564, 0.4811647, -0.0078739],
    (0, 0, 0): [10.106596, 2.3522623, -1.6740906, 0.0111528, 0.5266318, -0.0146981],
    (0, 0, 1): [10.312236, 2.6632692, -1.8077878, -0.0227895, 0.4927665, -0.0138574],
    (0.4, 1, 0): [10.053751, 2.0398492, -1.3650919, 0, 0.44716202, 0],
    (0.4, 1, 1): [10.001482, 2.5657897, -1.6116145, 0, 0.46163608, 0],
    (0.4, 0, 0): [10.001416, 2.238986, -1.5659374, 0, 0.51529543, 0],
    (0.4, 0, 1): [10.115455, 2.6246001, -1.7477541, 0, 0.48770678, 0],
    (1, 1, 0): [10.1262, 1.8558878, -1.1745087, 0, 0.37554134, 0],
    (1, 1, 1): [9.9683144, 2.5328196, -1.5196569, 0, 0.43129861, 0],
    (1, 0, 0): [9.8780816, 2.0327696, -1.3847468, 0, 0.50343445, 0],
    (1, 0, 1): [10.003173, 2.5793944, -1.6556638, 0, 0.48029228, 0],
}


def glmnet_problem():
    i, j = np.ogrid[1:31, 1:6]
    X = j * np.sin(i * j + j**2) + np.cos(i) + j
    return X, X @ [3, -2, 0, 0.5, 0] + 2 * np.cos(i[:, 0] ** 2) + 10


@pytest.mark.parametrize(("alpha", "standardize", "factors"), GLMNET)
@pytest.mark.parametrize("sigma2", [1, 7.0])
def test_from_glmnet_matches_r(alpha, standardize, factors, sigma2):
    X, y = glmnet_problem()
    fitted = from_glmnet(
        0.7,
        alpha,
        y=y,
        penalty_factor=FACTORS if factors else None,
        standardize=bool(standardize),
        sigma2=sigma2,
    ).fit(X, y)
    assert fitted.sigma2_ == sigma2
    expected = GLMNET[alpha, standardize, factors]
    assert_allclose(np.r_[fitted.intercept_, fitted.coef_], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("l1", "l2", "cls"),
    [
        (0, 3, MAPRidge),
        (8, 0, MAPLasso),
        (8, 3, SoftThresholdElasticNet),
        (0, 0, object),
    ],
)
def test_from_penalties_minimises_that_objective(l1, l2, cls):
    X, y = make_data()
    estimator = from_penalties(l1, l2, sigma2=5)
    assert isinstance(estimator, cls)
    assert estimator.sigma2 == 5
    assert not hasattr(estimator, "coef_")
    expected = oracles.convex_solution(X, y, l1, l2, 0, -np.inf, np.inf)
    assert_close(estimator.fit(X, y).coef_, expected, 1e-6)


@pytest.mark.parametrize(
    "peer",
    [
        LinearRegression(),
        Ridge(3.0),
        Ridge(3.0, fit_intercept=False),
        Lasso(0.2, tol=1e-13),
        Lasso(0.2, positive=True, tol=1e-13),
        ElasticNet(0.2, l1_ratio=0.3, tol=1e-13),
    ],
    ids=repr,
)
def test_from_sklearn_gives_the_same_coefficients(peer):
    X, y = make_data()
    fitted = from_sklearn(peer, n_samples=40, sigma2=3.0).fit(X, y)
    assert fitted.sigma2_ == 3.0
    assert_close(fitted.coef_, clone(peer).fit(X, y).coef_, 1e-6)


@each(MODELS)
@pytest.mark.parametrize("n_targets", [1, 2])
def test_to_sklearn_predicts_the_same_without_this_package(name, n_targets):
    X, y = make_data()
    X = pd.DataFrame(X, columns=list("abcdef"))
    y = y if n_targets == 1 else np.c_[y, -y]
    fitted = model(name, prior_mean=0.3, standardize=True).fit(X, y)
    plain = fitted.to_sklearn()
    assert b"sklearn_regpriors" not in pickle.dumps(plain)
    assert_allclose(plain.predict(X), fitted.predict(X))
    assert_array_equal(plain.feature_names_in_, fitted.feature_names_in_)


@pytest.mark.parametrize(
    ("cause", "call"),
    [
        ("lambda1", lambda: from_penalties(-1)),
        ("lambda2", lambda: from_penalties(0, np.nan)),
        ("sigma2", lambda: from_penalties(1, sigma2=0)),
        ("n_samples", lambda: from_sklearn(Lasso(), n_samples=0)),
        ("Ridge", lambda: from_sklearn(HuberRegressor(), n_samples=9)),
        ("alpha", lambda: from_glmnet(1, 2, y=[1, 2, 4])),
        ("lambda_", lambda: from_glmnet(-1, y=[1, 2, 4])),
        ("penalty_factor", lambda: from_glmnet(1, y=[1, 2], penalty_factor=[-1, 2])),
    ],
)
def test_a_bad_argument_is_named(cause, call):
    with pytest.raises((ValueError, TypeError), match=cause):
        call()
