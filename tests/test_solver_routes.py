"""Problems big enough to reach every route of the solvers end at the optimum."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse
from sklearn.base import clone
from sklearn.preprocessing import scale

from sklearn_regpriors import (
    MAPRidge,
    SoftThresholdElasticNet,
    from_penalties,
)

from . import oracles
from .datasets import load
from .helpers import (
    assert_optimal,
    each_class,
    each_storage,
    fit,
    make_data,
    make_weights,
)

REAL = [
    "prostate",
    "diabetes_x2",
    "riboflavin",
    "eyedata",
    "gasoline",
    "cookie",
    "wheat",
    "leukemia",
    "colon",
    "ames",
    "crime",
    "hitters",
    "diamonds",
    "sonar",
]


def lambda_max(X, y):
    return 2 * np.abs(X.T @ (y - y.mean())).max()


def sparse_problem(n, p, density):
    rng = np.random.default_rng(0)
    X = sparse.random_array((n, p), density=density, format="csc", random_state=rng)
    coef = rng.normal(size=p) * (rng.random(p) < 0.05)
    return X, X @ coef + 0.1 * rng.normal(size=n) + 3


def relative_gap(X, y, coef, l1):
    """A bound on the lasso's relative excess objective, from the duality gap.

    The dual point is the residual of an exact solve on the support.
    """
    Z, t = oracles.whiten(X, y)
    A, signs = Z[:, coef != 0], np.sign(coef[coef != 0])
    dual = t - Z @ coef
    dual -= np.linalg.lstsq(A.T, A.T @ dual - l1 / 2 * signs, rcond=1e-10)[0]
    dual *= min(1, l1 / 2 / np.abs(Z.T @ dual).max())
    primal = oracles.objective(Z, t, coef, 0, l1)
    return 1 - (2 * t @ dual - dual @ dual) / primal


@each_storage
@pytest.mark.parametrize("l2", [0, 5])
def test_a_dense_support_of_over_600(storage, l2):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1200, 800))
    y = X @ rng.normal(size=800) + rng.normal(size=1200)
    fitted = fit(from_penalties(2e-3 * lambda_max(X, y), l2), X, y, None, storage)
    assert np.count_nonzero(fitted.coef_) > 600
    assert_optimal(fitted, X, y)


@pytest.mark.parametrize(("ratio", "l2"), [(0.1, 0), (0.02, 0), (0.02, 1), (0, 1)])
@pytest.mark.parametrize("weighted", [False, True])
def test_a_large_sparse_problem(ratio, l2, weighted):
    X, y = sparse_problem(3000, 20000, 0.002)
    weights = make_weights(3000) if weighted else None
    fitted = fit(from_penalties(ratio * lambda_max(X, y), l2), X, y, weights)
    assert np.count_nonzero(fitted.coef_) > 500
    assert_optimal(fitted, X, y, weights)


@pytest.mark.parametrize("storage", ["dense", "sparse"])
@pytest.mark.parametrize("bounds", [None, (0.0, np.inf)])
def test_an_elastic_net_with_a_support_far_above_n(storage, bounds):
    X, y = make_data(50, 5000)
    estimator = from_penalties(0.05, 200).set_params(bounds=bounds)
    fitted = fit(estimator, X, y, None, storage)
    assert np.count_nonzero(fitted.coef_) > 8 * len(y)
    assert_optimal(fitted, X, y)


@pytest.mark.parametrize("shape", [(5000, 12000), (12000, 5000)])
def test_sparse_ridge_too_large_to_factorise(shape):
    X, y = sparse_problem(*shape, 0.001)
    weights = make_weights(shape[0])
    tau2 = np.r_[np.inf, 0, np.ones(shape[1] - 2)]
    fitted = fit(MAPRidge(tau2, sigma2=0.5, prior_mean=0.1), X, y, weights)
    assert_optimal(fitted, X, y, weights, floor=1e-7)


def test_ridge_too_large_to_factorise_learns_by_cross_validation():
    X, y = sparse_problem(8000, 4100, 0.002)
    fitted = MAPRidge().fit(X, y)
    assert fitted.criterion_ == "cv"
    assert_optimal(fitted, X, y, floor=1e-7)


@pytest.mark.parametrize("l2", [0, 0.1])
def test_strongly_correlated_columns(l2):
    X = np.random.default_rng(0).normal(size=(150, 600)).cumsum(axis=1)
    y = X[:, ::60] @ np.cos(np.arange(10)) + np.sin(np.arange(150) ** 2)
    assert_optimal(from_penalties(1e-4 * lambda_max(X, y), l2).fit(X, y), X, y)


@pytest.mark.parametrize("dataset", REAL)
@pytest.mark.parametrize("ratio", [0.1, 0.01])
def test_the_objective_on_real_data_is_within_1e_9(dataset, ratio):
    data = load(dataset)
    X, y = scale(data["X"]), data["y"]
    l1 = ratio * lambda_max(X, y)
    assert relative_gap(X, y, from_penalties(l1).fit(X, y).coef_, l1) < 1e-9


@each_class
@pytest.mark.parametrize("dataset", [name for name in REAL if name != "wheat"])
def test_defaults_converge_on_unscaled_real_data(cls, dataset):
    data = load(dataset)
    assert_optimal(cls().fit(data["X"], data["y"]), data["X"], data["y"])


@pytest.mark.parametrize("dataset", ["mice", "imdb_tfidf"])
def test_the_lasso_converges_on_large_float32_data(dataset):
    data = load(dataset)
    X, y = data.get("X"), data["y"]
    if X is None:
        parts = data["data"], data["indices"], data["indptr"]
        X = sparse.csr_array(parts, shape=tuple(data["shape"]))
    fitted = from_penalties(0.2 * lambda_max(X, y)).fit(X, y)
    assert_optimal(fitted, X.astype(float), y)


def categories(seed, n=3000, levels=(600, 630)):
    rng = np.random.default_rng(seed)
    codes = [rng.integers(size, size=n) for size in levels]
    X = sparse.hstack([sparse.eye_array(k).tocsr()[c] for k, c in zip(levels, codes)])
    return X.tocsr(), X @ rng.normal(size=X.shape[1]) + rng.normal(size=n)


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


@pytest.mark.parametrize("b", [np.inf, 30.0])
def test_a_deferred_df_is_that_of_the_rows_as_they_were(b):
    X, y = sparse_problem(400, 900, 0.025)
    model = SoftThresholdElasticNet(b, 0.2, sigma2=1.0, standardize=True)
    dense, stored = clone(model).fit(X.toarray(), y), clone(model).fit(X, y)
    model.fit(X, y)
    X.data[:] = 1
    assert_allclose(model.coef_, dense.coef_, atol=1e-7)
    assert_allclose(model.df_, dense.df_)
    pickled = pickle.dumps(stored)
    assert len(pickled) < X.data.nbytes / 2
    assert_allclose(pickle.loads(pickled).df_, dense.df_)
    assert model.fit(X[:2], y[:2]).df_ <= 2
