"""Converters, Displays, callbacks, memory and coverage, for classes and counts."""

import tracemalloc

import matplotlib.pyplot as plt
import numpy as np
import pytest
from scipy import sparse
from sklearn import linear_model as lm
from sklearn.base import clone

from benchmarks.calibration_glm import Family, measure
from sklearn_regpriors import (
    CoefficientDisplay,
    MAPLasso,
    MAPLogisticLasso,
    MAPLogisticRidge,
    PathDisplay,
    SearchDisplay,
    from_glmnet,
    from_sklearn,
)

from .glm import each_classifier, each_count_of_classes, make_amounts, make_classes
from .helpers import assert_close

# glmnet 5.0, with alpha = 0.6, lambda = 0.05 and penalty.factor = c(1, 2, 0.5, 1).
GLMNET = {
    "binomial": (make_classes(60, 4), [[-0.8580268, 0.5606402, -0.5336506, 0.1752565]]),
    "multinomial": (
        make_classes(60, 4, 3),
        [
            [0.7826155, -0.0641828, -0.1349771, 0.4146834],
            [0, 1.0009976, 0, -0.3578863],
            [-0.2598278, 0, 0.9461362, 0],
        ],
    ),
    "poisson": (make_amounts(1, 60, 4), [0.3838308, -0.4484973, 0.188595, 0.0248741]),
    "gamma": (make_amounts(2, 60, 4), [0.3536333, -0.5171692, 0, 0.1518335]),
}


@pytest.mark.parametrize("family", GLMNET)
def test_from_glmnet_gives_glmnets_fit(family):
    (X, y), expected = GLMNET[family]
    estimator = from_glmnet(
        0.05, 0.6, y=y, penalty_factor=[1, 2, 0.5, 1], family=family
    )
    assert_close(estimator.fit(X, y).coef_, expected, 1e-6)


EXACT = {"tol": 1e-11, "max_iter": 100_000}


@pytest.mark.filterwarnings("ignore::FutureWarning")
@each_count_of_classes
@pytest.mark.parametrize(
    "model",
    [
        lm.LogisticRegression(**EXACT),
        lm.LogisticRegression(C=np.inf, fit_intercept=False, **EXACT),
        lm.LogisticRegression(
            C=0.2, l1_ratio=0.5, solver="saga", class_weight="balanced", **EXACT
        ),
        lm.LogisticRegressionCV(scoring="neg_log_loss", solver="newton-cg", tol=1e-9),
    ],
)
def test_from_sklearn_gives_a_logistic_regressions_fit(k, model):
    X, y = make_classes(k=k)
    theirs = clone(model).fit(X, y)
    assert_close(from_sklearn(theirs).fit(X, y).coef_, theirs.coef_, 1e-5)


@pytest.mark.parametrize(
    "model",
    [
        lm.PoissonRegressor(),
        lm.GammaRegressor(),
        lm.TweedieRegressor(power=1.3),
        lm.TweedieRegressor(),
    ],
)
def test_from_sklearn_gives_a_tweedie_regressors_fit(model):
    X, y = make_amounts(2)
    theirs = (
        clone(model).set_params(alpha=0.1, solver="newton-cholesky", **EXACT).fit(X, y)
    )
    assert_close(
        from_sklearn(theirs, n_samples=len(y)).fit(X, y).coef_, theirs.coef_, 1e-6
    )


@each_classifier
@each_count_of_classes
def test_the_displays_draw_a_class(cls, k):
    X, y = make_classes(k=k)
    fitted = cls(compute_posterior=True, relative_scale=[1, 2, 1, 1, 0, 1]).fit(X, y)
    target = {"target": 2} if k > 2 else {}
    assert_close(
        CoefficientDisplay.from_estimator(fitted, **target).coef, fitted.coef_[-1]
    )
    assert "log loss" in SearchDisplay.from_estimator(fitted).ax_.get_ylabel()
    chosen = PathDisplay.from_estimator(fitted, X, y, **target).chosen
    path = PathDisplay.from_estimator(fitted, X, y, scales=[chosen, 1], **target)
    assert_close(path.coefs[0], fitted.coef_[-1], 1e-5)
    plt.close("all")


def test_the_displays_draw_counts_with_an_offset():
    X, y = make_amounts(1)
    fitted = MAPLasso(likelihood="poisson", offset=2).fit(X, y)
    assert "deviance" in SearchDisplay.from_estimator(fitted).ax_.get_ylabel()
    assert_close(
        PathDisplay.from_estimator(fitted, X, y, scales=[fitted.b_]).coefs[0],
        fitted.coef_,
        1e-5,
    )
    plt.close("all")


def added_bytes(estimator, X, y):
    clone(estimator).fit(X[:200], y[:200])  # importing and compiling are not the fit's
    tracemalloc.start()
    try:
        estimator.fit(X, y)
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("cls", [MAPLogisticRidge, MAPLogisticLasso])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_tall_data_is_not_copied(cls, dtype):
    X, y = make_classes(60_000, 70)
    X = (X + 100).astype(dtype)
    assert added_bytes(cls(), X, y) < X.nbytes


@each_classifier
def test_sparse_data_is_not_densified(cls):
    rng = np.random.default_rng(0)
    X = sparse.random_array(
        (1100, 20_000), density=1e-3, format="csr", random_state=rng
    )
    assert added_bytes(cls(), X, rng.integers(2, size=1100)) < 0.3 * 8 * 1100 * 20_000


@pytest.mark.parametrize(
    ("prior", "family"),
    [
        ("ridge", Family("binary", 60, 120, 120, 2)),
        ("lasso", Family("binary", 60, 120, 120, 1.5)),
        ("ridge", Family("poisson", 300, 20, 20, 0.5, level=1, dispersion=5)),
        ("lasso", Family("poisson", 300, 20, 20, 0.5, level=1, dispersion=5)),
    ],
)
def test_intervals_cover_the_truth(prior, family):
    assert 0.85 <= measure(prior, family, 25)["coefficients"] <= 0.96


@pytest.mark.parametrize("seed", [7, 15])
def test_large_effects_among_many_features_escape_the_maps_shrinkage(seed):
    X, y, coef, _ = Family("binary", 200, 1000, 4, 3).simulate(seed)
    fitted = MAPLogisticLasso(compute_posterior=True).fit(X[:200], y[:200])
    largest = abs(coef).argmax()
    lower, upper = fitted.posterior_.interval(0.9)[0, largest]
    assert lower < coef[0, largest] < upper
