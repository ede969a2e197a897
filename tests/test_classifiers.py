"""The classifiers' MAP at given scales: optimal, and equal to what others find."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_selection import SelectFromModel
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_regpriors import (
    IncrementalMAPRegressor,
    MAPLogisticElasticNet,
    MAPLogisticLasso,
    MAPLogisticRidge,
    map_path,
)

from . import datasets
from .glm import (
    PRIORS,
    assert_stationary,
    each_classifier,
    each_count_of_classes,
    given,
    make_classes,
    padded,
)
from .helpers import assert_close, make_weights


@each_classifier
@each_count_of_classes
@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize("shape", [(120, 6), (40, 90)], ids=["tall", "wide"])
@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_the_fit_is_optimal(cls, k, prior, shape, container):
    X, y = make_classes(*shape, k, density=0.6)
    weights = make_weights(len(y))
    params = {name: padded(x, shape[1]) for name, x in PRIORS[prior].items()}
    assert_stationary(
        given(cls, 0.7, **params).fit(container(X), y, weights), X, y, weights
    )


LARGE = {
    "in place": (30_000, 40, 1.0, 0.05),
    "conjugate gradients": (1200, 560, 1.0, 0.05),
    "screened": (150, 1500, 1.0, 1.0),
    "sparse": (1200, 2500, 0.01, 3.0),
}


@each_classifier
@each_count_of_classes
@pytest.mark.parametrize("route", LARGE)
def test_large_fits_are_optimal(cls, k, route):
    n, p, density, scale = LARGE[route]
    X, y = make_classes(n, p, k, density)
    X = X if density == 1 else sparse.csr_array(X)
    assert_stationary(given(cls, scale).fit(X, y), X, y)


@each_count_of_classes
def test_a_support_far_above_the_rows_is_optimal(k):
    X, y = make_classes(40, 1200, k)
    fitted = MAPLogisticElasticNet(100.0, 0.01).fit(X, y)
    assert np.count_nonzero(fitted.coef_) > 800
    assert_stationary(fitted, X, y)


@each_count_of_classes
@pytest.mark.parametrize("l1_ratio", [0, 0.4, 1])
@pytest.mark.filterwarnings("ignore:'C' was deprecated")
def test_the_fit_is_scikit_learns(k, l1_ratio):
    X, y = make_classes(k=k)
    options = {"solver": "saga", "tol": 1e-11, "max_iter": 100_000}
    theirs = LogisticRegression(C=0.3, l1_ratio=l1_ratio, **options).fit(X, y)
    with np.errstate(divide="ignore"):
        ours = MAPLogisticElasticNet(*0.3 / np.array([l1_ratio, 1 - l1_ratio])).fit(
            X, y
        )
    assert_close(ours.coef_, theirs.coef_, 1e-6)
    assert_close(ours.intercept_, theirs.intercept_, 1e-6)
    assert_array_equal(ours.coef_ == 0, theirs.coef_ == 0)
    for method in "predict_proba", "predict_log_proba", "decision_function", "predict":
        assert_close(
            getattr(ours, method)(X), getattr(ours.to_sklearn(), method)(X), 1e-12
        )


def test_heart_disease_matches_the_elements_of_statistical_learning():
    data = datasets.load("saheart")
    X = data["X"][:, [0, 1, 2, 8, 5, 6, 7]]
    fitted = MAPLogisticRidge(np.inf, compute_posterior=True).fit(X, data["y"])
    table = fitted.summary().to_frame()
    coef = [
        -4.1295997,
        0.0057607,
        0.0795256,
        0.1847793,
        0.9391855,
        -0.0345434,
        0.0006065,
        0.0425412,
    ]
    errors = [0.96416, 0.00563, 0.02622, 0.05741, 0.22487, 0.02911, 0.00446, 0.01017]
    assert_allclose(table["map"], coef, atol=6e-8)
    assert_allclose(table["sd"], errors, rtol=0.03)  # theirs are asymptotic


def test_programme_choice_matches_the_ucla_example():
    table = datasets.table("openintro", "hsb2")
    X = np.c_[table.ses == "middle", table.ses == "high", table.write]
    fitted = MAPLogisticRidge(np.inf).fit(X, table.prog)
    academic, *others = np.c_[fitted.intercept_, fitted.coef_]
    published = [
        [2.852198, -0.533281, -1.162823, -0.057929],
        [5.218260, 0.291386, -0.982665, -0.113604],
    ]
    assert_allclose(others - academic, published, atol=1e-4)
    assert_allclose(fitted.coef_.sum(axis=0), 0, atol=1e-14)


@each_classifier
def test_separated_classes_need_a_proper_prior(cls):
    data = datasets.load("endometrial")
    X, y = data["X"], data["y"]
    for estimator in cls(), given(cls, 1e6):
        assert_stationary(estimator.fit(X, y), X, y)
    for estimator in given(cls, np.inf), cls(relative_scale=[np.inf, 1, 1]):
        with pytest.raises(ValueError, match="separate the classes"):
            estimator.fit(X, y)


@each_count_of_classes
@pytest.mark.parametrize("shape", [(60, 2), (20, 50)])
def test_complete_separation_under_a_flat_prior_is_refused(k, shape):
    X = np.random.default_rng(0).normal(size=shape)
    with pytest.raises(ValueError, match="separate the classes"):
        MAPLogisticRidge(np.inf).fit(X, np.digitize(X[:, 0], [0, 0.7][: k - 1]))


def test_one_wild_value_is_not_taken_for_separation():
    X, y = make_classes()
    expected = MAPLogisticRidge(np.inf).fit(X[1:], y[1:])
    X[0, 1], y[0] = 1e8, 1
    assert expected.coef_[0, 1] > 0
    assert_close(MAPLogisticRidge(np.inf).fit(X, y).coef_, expected.coef_, 1e-5)


@each_classifier
@pytest.mark.parametrize("scale", [1e-12, 1.0, "auto"])
def test_the_intercept_is_never_shrunk(cls, scale):
    fitted = given(cls, scale).fit(np.full((22, 2), 3.0), np.arange(22) < 12)
    assert_array_equal(fitted.coef_, [[0, 0]])
    assert_allclose(fitted.intercept_, [np.log(1.2)], rtol=1e-12)


LABELS = {
    "strings": lambda y: np.array(["no", "yes"])[y],
    "objects": lambda y: np.array(["no", "yes"], dtype=object)[y],
    "list": lambda y: (5 * y - 7).tolist(),
    "bools": lambda y: y == 1,
    "floats": lambda y: y * 1.0,
    "nullable bools": lambda y: pd.Series(y == 1, dtype="boolean"),
    "nullable integers": lambda y: pd.Series(y, dtype="Int64"),
    "categories": lambda y: pd.Series(pd.Categorical.from_codes(1 - y, ["b", "a"])),
    "pandas strings": lambda y: pd.Series(np.array(["a", "b"])[y], dtype="string"),
    "polars": lambda y: pl.Series(np.array(["a", "b"])[y], dtype=pl.Categorical),
}


@pytest.mark.parametrize("kind", LABELS)
def test_labels_of_any_kind_give_the_fit_to_integers(kind):
    X, y = make_classes()
    labels, expected = LABELS[kind](y), MAPLogisticLasso().fit(X, y)
    fitted = MAPLogisticLasso().fit(X, labels)
    assert_array_equal(fitted.coef_, expected.coef_)
    assert fitted.classes_[1] == list(labels)[y.argmax()]
    assert fitted.score(X, labels) == expected.score(X, y)


@pytest.mark.parametrize(
    ("y", "message"),
    [
        ([1, 1, 1, 1], "only one class"),
        ([0.5, 1.5, 0.2, 3.1], "Unknown label type: continuous"),
        ([0, 1, np.nan, 1], "NaN"),
        (["a", "b", None, "a"], "missing labels"),
        (pd.Series([True, False, None, True], dtype="boolean"), "missing labels"),
        (np.array(["a", 1, 1, "a"], dtype=object), "one type"),
        ([0, 1, 1], "inconsistent numbers"),
        (np.eye(4), "1d array"),
    ],
)
def test_bad_labels_are_refused(y, message):
    estimator = MAPLogisticRidge()
    with pytest.raises(ValueError, match=message):
        estimator.fit(np.eye(4), y)
    assert not hasattr(estimator, "classes_")


@each_classifier
@each_count_of_classes
def test_a_class_without_weight_keeps_its_column(cls, k):
    X, y = make_classes(k=k + 1)
    fitted = given(cls, 1.0).fit(X, y, sample_weight=y != 1)
    shares = fitted.predict_proba(X)
    assert shares[:, 1].max() < 1e-9
    assert_close(
        shares[y != 1].mean(axis=0), np.bincount(y, y != 1) / sum(y != 1), 1e-6
    )


@each_count_of_classes
def test_extreme_scores_give_probabilities(k):
    X, y = make_classes(k=k)
    fitted = MAPLogisticRidge(1.0).fit(X, y)
    fitted.intercept_ = fitted.intercept_ - 1000
    for rows in X, 1e4 * X:
        assert_allclose(fitted.predict_proba(rows).sum(axis=1), 1)
        assert np.isfinite(fitted.predict_log_proba(rows)).all()


@each_classifier
@each_count_of_classes
@pytest.mark.parametrize("shape", [(120, 6), (30, 4000)], ids=["tall", "wide"])
def test_a_path_and_a_warm_start_give_the_cold_fits(cls, k, shape):
    X, y = make_classes(*shape, k)
    name, scales = "tau2" if cls is MAPLogisticRidge else "b", [3, 0, 0.02, 0.3, 0.31]
    path, warm = (
        map_path(given(cls, 1.0), X, y, scales=scales),
        given(cls, 1.0, warm_start=True),
    )
    for i, scale in enumerate(scales):
        cold = given(cls, 1.0).set_params(**{name: scale}).fit(X, y)
        assert_close(path.coefs[i], cold.coef_, 1e-5)
        assert_allclose(path.intercepts[i], cold.intercept_, atol=1e-5)
        assert path.df[i] == pytest.approx(cold.df_, rel=1e-3)
        warm.set_params(**{name: scale}).fit(X, y)
        assert_close(warm.predict_proba(X), cold.predict_proba(X), 1e-6)


@each_count_of_classes
def test_the_default_path_starts_where_the_first_coefficient_enters(k):
    X, y = make_classes(k=k)
    path = map_path(MAPLogisticLasso(), X, y, sample_weight=make_weights(len(y)))
    assert abs(path.coefs[0]).max() < 1e-9
    assert path.coefs[1].any()


@each_count_of_classes
@pytest.mark.parametrize("shape", [(120, 6), (30, 70)], ids=["tall", "wide"])
def test_df_is_the_trace_of_the_hat_matrix(k, shape):
    X, y = make_classes(*shape, k)
    fitted = MAPLogisticRidge(0.2).fit(X, y)
    rows, shares = np.c_[X, np.ones(len(y))], fitted.predict_proba(X)
    blocks = [(np.diag(q) - np.outer(q, q))[k == 2 :, k == 2 :] for q in shares]
    hessian = sum(np.kron(block, np.outer(x, x)) for block, x in zip(blocks, rows))
    prior = np.diag(np.tile([5.0] * shape[1] + [0], len(blocks[0])))
    assert fitted.df_ == pytest.approx(
        np.trace(np.linalg.pinv(hessian + prior, hermitian=True) @ hessian), rel=1e-5
    )


@each_count_of_classes
@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_a_covariance_is_a_change_of_basis(k, container):
    X, y = make_classes(k=k)
    root = np.random.default_rng(0).normal(size=(6, 4))
    fitted = MAPLogisticRidge(0.5, prior_covariance=root @ root.T).fit(container(X), y)
    plain = MAPLogisticRidge(0.5).fit(X @ root, y)
    assert_close(fitted.coef_, plain.coef_ @ root.T, 1e-6)
    assert_close(fitted.intercept_, plain.intercept_, 1e-6)


@each_classifier
def test_each_class_may_have_its_own_prior(cls):
    X, y = make_classes(k=3)
    rng = np.random.default_rng(0)
    mean, size = rng.normal(size=(3, 6)), rng.choice([0, 0.5, 1], (3, 6))
    fitted = given(cls, 0.5, prior_mean=mean, relative_scale=size).fit(X, y)
    assert_stationary(fitted, X, y)
    assert_stationary(given(cls, 0.5, bounds=(mean - 0.5, None)).fit(X, y), X, y)


@each_classifier
def test_an_offset_is_a_pinned_coefficient(cls):
    X, y = make_classes()
    frame = pd.DataFrame(X, columns=list("abcdef"))
    fitted = cls(offset="b").fit(frame, y)
    pinned = cls(prior_mean={"b": 1}, relative_scale={"b": 0}).fit(frame, y)
    assert fitted.coef_[0, 1] == 1
    assert_array_equal(fitted.predict_proba(frame), pinned.predict_proba(frame))
    with pytest.raises(ValueError, match="offset needs two classes"):
        cls(offset=1).fit(*make_classes(k=3))


AWKWARD = {
    "timestamps": lambda X: X + 1.7e9,
    "tiny units": lambda X: X * 1e-30,
    "units far apart": lambda X: X * 10.0 ** np.arange(-9, 9, 3),
    "sparse with large means": lambda X: sparse.csr_array(X + 1e9),
    "float32": lambda X: (X * 2.0**66).astype(np.float32),
    "integers": lambda X: (X * 64).astype(np.int16),
    "strided": lambda X: np.repeat(X, 2, axis=1)[:, ::2],
}


@each_classifier
@each_count_of_classes
@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize("n", [120, 180_000])
def test_standardized_fits_ignore_units_and_storage(cls, k, kind, n):
    if n > 120 and (cls is not MAPLogisticElasticNet or k > 2):
        n = 300
    X, y = make_classes(n, k=k)
    X = np.round(X * 64) / 64  # exact in every form
    estimator, other = given(cls, 0.1, standardize=True), AWKWARD[kind](X)
    expected = clone(estimator).fit(X, y).predict_proba(X)
    assert_close(estimator.fit(other, y).predict_proba(other), expected, 3e-6)


@each_count_of_classes
def test_collinear_flat_features_take_the_least_norm(k):
    X, y = make_classes(300, k=k)
    dummies = np.eye(4)[np.digitize(X[:, 0], [-0.3, 0.5, 1.2])]
    fitted = MAPLogisticRidge(np.inf).fit(np.c_[dummies, X[:, 1], 2 * X[:, 1]], y)
    full_rank = MAPLogisticRidge(np.inf).fit(np.c_[dummies[:, 1:], X[:, 1]], y)
    levels = np.c_[0 * full_rank.intercept_, full_rank.coef_[:, :3]]
    expected = np.c_[
        levels - levels.mean(1)[:, None], full_rank.coef_[:, 3:] * [0.2, 0.4]
    ]
    assert_close(fitted.coef_, expected, 1e-7)
    assert fitted.df_ == pytest.approx(full_rank.df_)


def test_raw_powers_give_the_fit_of_orthogonal_polynomials():
    rng = np.random.default_rng(0)
    x = rng.uniform(3, 9, 400)
    y = rng.logistic(size=400) < np.sin(2 * x)
    powers = np.vander(x, 10, increasing=True)[:, 1:]
    legendre = np.polynomial.legendre.legvander(x / 3 - 2, 9)[:, 1:]
    fits = [
        MAPLogisticRidge(np.inf).fit(X, y).predict_proba(X) for X in (powers, legendre)
    ]
    assert_close(*fits, 1e-5)


@each_classifier
@pytest.mark.parametrize("shape", [(120, 6), (30, 4000)], ids=["tall", "wide"])
def test_one_step_warns_once_and_gives_a_usable_model(cls, shape):
    X, y = make_classes(*shape)
    with pytest.warns(ConvergenceWarning) as caught:
        fitted = given(cls, 1.0, max_iter=1).fit(X, y)
    assert len(caught) == 1
    assert fitted.score(X, y) > 0.6


@each_classifier
def test_meta_estimators_work(cls):
    X, y = make_classes(200)
    name = "tau2" if cls is MAPLogisticRidge else "b"
    pipeline = make_pipeline(StandardScaler(), given(cls, 1.0))
    grid = {f"{cls.__name__.lower()}__{name}": [1e-6, 1.0]}
    search = GridSearchCV(pipeline, grid, scoring="neg_log_loss").fit(X, y)
    assert search.best_index_ == 1
    assert CalibratedClassifierCV(cls()).fit(X, y).score(X, y) > 0.7
    assert SelectFromModel(cls(), max_features=2).fit(X, y).get_support()[:2].all()


def test_partial_fit_is_refused():
    with pytest.raises(ValueError, match="partial_fit cannot be exact"):
        IncrementalMAPRegressor(MAPLogisticRidge()).partial_fit(*make_classes())
