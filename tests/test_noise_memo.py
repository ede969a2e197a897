"""A grid over a scale learns each fold's noise variance once, with the same results."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GridSearchCV

from benchmarks._data import dense_problem
from sklearn_regpriors import MAPLasso, SoftThresholdElasticNet
from sklearn_regpriors._estimators import noise_memo

X, y = dense_problem(60, 30, 5)
y = abs(y)


@pytest.mark.parametrize("likelihood", ["gaussian", "poisson"])
def test_a_grid_search_learns_one_for_each_fold(likelihood):
    grid = {"b": [0.01, 0.1, 1.0]}
    search = GridSearchCV(MAPLasso(likelihood=likelihood), grid, cv=4).fit(X, y)
    assert len(noise_memo._kept) == 4 + 1
    learned = MAPLasso(likelihood=likelihood).fit(X, y)
    assert_allclose(search.best_estimator_.sigma2_, learned.sigma2_)


def changed_entry(X):
    X = X.copy()
    X[7, 3] += 1
    return X


CHANGES = {
    "an entry": ({}, {"X": changed_entry(X)}),
    "an entry in float32": ({}, {"X": changed_entry(X).astype(np.float32)}),
    "a sparse entry": ({}, {"X": sparse.csr_array(changed_entry(X))}),
    "the order": ({}, {"X": X[::-1], "y": y[::-1]}),
    "y": ({}, {"y": 2 * y}),
    "weights": ({}, {"sample_weight": np.arange(60) % 3}),
    "groups": ({}, {"groups": np.arange(60) % 7}),
    **{
        name: ({name: value}, {})
        for name, value in [
            ("cv", 3),
            ("random_state", 1),
            ("one_se", True),
            ("standardize", True),
            ("fit_intercept", False),
            ("bounds", (0, None)),
            ("prior_mean", 0.3),
            ("relative_scale", np.arange(30.0)),
            ("b", np.r_[np.inf, np.ones(29)]),
            ("tau2", 1.0),
            ("likelihood", "poisson"),
            ("offset", 0),
        ]
    },
}


@pytest.mark.parametrize(("params", "data"), CHANGES.values(), ids=CHANGES)
def test_an_earlier_fit_changes_nothing(params, data):
    first = SoftThresholdElasticNet(1.0, np.inf)
    model, data = clone(first).set_params(**params), {"X": X, "y": y} | data
    alone = clone(model).fit(**data)
    noise_memo.forget()
    for form in np.asarray, np.float32, sparse.csr_array:
        first.fit(form(X), y)
    for _ in range(2):
        model.fit(**data)
        assert model.sigma2_ == alone.sigma2_
        assert_array_equal(model.coef_, alone.coef_)
        assert_array_equal(model.search_.score, alone.search_.score)
        model.search_.score[:] = 0


def test_a_search_that_stopped_short_warns_each_time():
    for b in 1e-9, 2e-9:  # the fits themselves are 0 at once
        with pytest.warns(ConvergenceWarning):
            MAPLasso(b, max_iter=1).fit(X, y)
