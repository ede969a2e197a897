"""The spectra that serve large problems give what a plain factorisation gives."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.model_selection import KFold

from sklearn_regpriors import MAPRidge

from .helpers import assert_close, assert_optimal, each_storage, fit, make_weights

each_large_shape = pytest.mark.parametrize(
    "shape", [(500, 170), (170, 500), (170, 170)]
)


def problem(n, p, n_targets=1, noise=3.0):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) * rng.uniform(0.3, 3, p) + 1
    X[:, 1], X[1] = X[:, 0], X[0]  # so the rank is short either way
    y = X @ rng.normal(size=(p, n_targets)) + noise * rng.normal(size=(n, n_targets))
    return X, y.squeeze()


@each_storage
@each_large_shape
@pytest.mark.parametrize("tau2", ["auto", 0.5])
@pytest.mark.parametrize("noise", [3.0, 1e-4])
def test_the_evidence_needs_no_eigenvectors(shape, storage, tau2, noise):
    (X, y), weights = problem(*shape, noise=noise), make_weights(shape[0])
    fast, plain = (
        fit(MAPRidge(tau2, compute_posterior=flag), X, y, weights, storage)
        for flag in (False, True)
    )
    assert_optimal(fast, X, y, weights)
    assert_close(fast.coef_, plain.coef_, 1e-8)
    for name in "tau2_", "sigma2_", "df_":
        assert_allclose(getattr(fast, name), getattr(plain, name), rtol=1e-6)


@each_large_shape
def test_targets_share_the_factored_eigenvectors(shape):
    X, y = problem(*shape, n_targets=3)
    together = MAPRidge().fit(X, y)
    for coef, target in zip(together.coef_, y.T):
        assert_close(coef, MAPRidge(compute_posterior=True).fit(X, target).coef_, 1e-8)


@pytest.mark.parametrize("shape", [(1600, 400), (600, 1500), (600, 420)])
@pytest.mark.parametrize("noise", [3.0, 100.0])
def test_folds_by_lanczos_score_as_refits_do(shape, noise):
    X, y = problem(*shape, noise=noise)
    search = MAPRidge(sigma2=1.0, cv=3).fit(X, y).search_
    for i in 0, search.best_index, len(search.score) - 1:
        squares = 0
        for train, test in KFold(3).split(X):
            ridge = Ridge(search.lambda2[i] * len(train) / len(y), solver="svd")
            residuals = ridge.fit(X[train], y[train]).predict(X[test]) - y[test]
            squares += residuals @ residuals
        assert_allclose(search.score[i], squares / len(y), rtol=1e-7)
