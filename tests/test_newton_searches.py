"""Learned scales under the likelihoods that are not Gaussian."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, special
from sklearn.metrics import log_loss, mean_poisson_deviance
from sklearn.model_selection import (
    KFold,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_predict,
)

from sklearn_regpriors import (
    MAPLasso,
    MAPLogisticLasso,
    MAPLogisticRidge,
    MAPRidge,
)

from .glm import (
    assert_stationary,
    each_classifier,
    each_count_of_classes,
    make_amounts,
    make_classes,
)
from .helpers import assert_close, make_weights


@each_classifier
@each_count_of_classes
@pytest.mark.parametrize("shape", [(120, 6), (40, 400)], ids=["tall", "wide"])
@pytest.mark.parametrize(
    "params", [{}, {"bounds": (0, None)}, {"cv": 3, "one_se": True}]
)
def test_coef_is_the_fit_at_the_reported_scales(cls, k, shape, params):
    X, y = make_classes(*shape, k)
    weights = make_weights(len(y))
    assert_stationary(cls(**params).fit(X, y, weights), X, y, weights)


@pytest.mark.parametrize(
    ("cls", "name"), [(MAPLogisticRidge, "tau2"), (MAPLogisticLasso, "b")]
)
@each_count_of_classes
def test_fold_scores_are_the_log_loss_of_refits(cls, name, k):
    X, y = make_classes(k=k)
    search = cls(cv=4).fit(X, y).search_
    for scale, score in list(zip(search[name], search.score))[::3]:
        refit = cls(scale * 4 / 3)  # the penalty shrinks with the rows
        shares = cross_val_predict(
            refit, X, y, cv=StratifiedKFold(4), method="predict_proba"
        )
        assert score == pytest.approx(log_loss(y, shares), rel=2e-3)
    assert search.score[search.best_index] == search.score.min()


def test_fold_scores_are_the_deviance_of_refits():
    X, y = make_amounts(1)
    search = MAPLasso(likelihood="poisson", sigma2=1.0, cv=3).fit(X, y).search_
    for b, score in list(zip(search.b, search.score))[::3]:
        refit = MAPLasso(b * 1.5, likelihood="poisson", sigma2=1.0)
        predicted = cross_val_predict(refit, X, y, cv=KFold(3))
        assert score == pytest.approx(mean_poisson_deviance(y, predicted), rel=2e-3)


@each_count_of_classes
@pytest.mark.parametrize("shape", [(80, 6), (50, 120)], ids=["tall", "wide"])
def test_leave_one_out_is_close_to_refitting(k, shape):
    X, y = make_classes(*shape, k)
    fitted = MAPLogisticRidge().fit(X, y)
    refit = MAPLogisticRidge(fitted.tau2_)
    shares = cross_val_predict(refit, X, y, cv=LeaveOneOut(), method="predict_proba")
    assert fitted.criterion_ == "loo"
    assert fitted.search_.score.min() == pytest.approx(log_loss(y, shares), rel=0.01)


@each_classifier
@each_count_of_classes
@pytest.mark.parametrize("n_rare", [1, 2, 3])
def test_rare_classes_keep_their_columns(cls, k, n_rare):
    X, y = make_classes(k=k)
    y = np.minimum(y, k - 2)
    y[:n_rare] = k - 1
    for cv in None, KFold(3):
        fitted = cls(cv=cv).fit(X, y)
        assert np.isfinite(fitted.search_.score).all()
        assert fitted.predict_proba(X).sum(axis=0)[k - 1] == pytest.approx(n_rare)


@each_classifier
@each_count_of_classes
def test_balanced_classes_are_a_dict_and_repeated_rows(cls, k):
    X, y = make_classes(400, k=k)
    rows = np.concatenate([np.flatnonzero(y == c)[: 20 if c else 60] for c in range(k)])
    X, y, folds = X[rows], y[rows], np.arange(len(rows)) % 4
    repeats = np.where(y == 0, 1, 3)

    def fit(class_weight, repeats):
        labels = folds.repeat(repeats)
        cv = [
            (np.flatnonzero(labels != i), np.flatnonzero(labels == i)) for i in range(4)
        ]
        estimator = cls(class_weight=class_weight, cv=cv)
        return estimator.fit(
            X.repeat(repeats, axis=0), y.repeat(repeats)
        ).predict_proba(X)

    explicit = dict(enumerate(len(y) / k / np.bincount(y)))
    assert_close(fit("balanced", 1), fit(explicit, 1), 1e-9)
    assert_close(fit(dict.fromkeys(range(1, k), 3), 1), fit(None, repeats), 1e-4)
    assert_close(fit("balanced", 1), fit(None, repeats), 2e-2)


@each_classifier
def test_a_large_useless_column_does_not_hide_the_others(cls):
    X, y = make_classes(400)
    noise = np.random.default_rng(1).normal(size=400) * 1e7
    plain, beside = (cls().fit(A, y).search_.score.min() for A in (X, np.c_[X, noise]))
    assert beside < 1.02 * plain


@each_classifier
def test_separable_classes_learn_a_finite_scale(cls):
    X = np.r_[np.arange(-20, 0), np.arange(1, 21)][:, None] + 0.0
    fitted = cls().fit(X, y := X[:, 0] > 0)
    assert fitted.score(X, y) == 1
    assert 0.5 < fitted.coef_[0, 0] < 20


def test_the_evidence_peaks_where_the_exact_one_does():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(40, 2))
    y = rng.logistic(size=40) < X @ [2, -1]
    axis = np.linspace(-12, 12, 241)
    grid = np.stack(np.meshgrid(axis, axis), axis=-1).reshape(-1, 2)
    log_likelihood = special.log_expit(grid @ X.T * (2 * y - 1)).sum(axis=1)

    def log_evidence(tau2):
        prior = -(grid**2).sum(axis=1) / 2 / tau2 - np.log(2 * np.pi * tau2)
        return special.logsumexp(log_likelihood + prior) + 2 * np.log(0.1)

    best = optimize.minimize_scalar(lambda t: -log_evidence(t), bounds=(0.1, 30)).x
    options = {"fit_intercept": False, "compute_posterior": True}
    assert MAPLogisticRidge(criterion="evidence", **options).fit(
        X, y
    ).tau2_ == pytest.approx(best, rel=0.02)
    found = MAPLogisticRidge(0.7, **options).fit(X, y).posterior_.log_evidence
    assert_allclose(found, [log_evidence(0.7)], atol=0.01)


@each_classifier
@each_count_of_classes
def test_the_evidence_and_cross_validation_roughly_agree(cls, k):
    X, y = make_classes(300, 10, k)
    fitted = cls(criterion="evidence").fit(X, y)
    assert_stationary(fitted, X, y)
    assert abs(fitted.predict_proba(X) - cls().fit(X, y).predict_proba(X)).mean() < 0.03


@pytest.mark.parametrize("kind", [2, 3, "poisson"])
def test_groups_learn_their_own_variances(kind):
    groups = ["signal"] * 3 + ["noise"] * 30
    if kind == "poisson":
        (X, y), estimator = make_amounts(1, 400, 33), MAPRidge(likelihood=kind)
    else:
        (X, y), estimator = make_classes(400, 33, kind), MAPLogisticRidge()
    fitted = estimator.set_params(feature_groups=groups).fit(X, y)
    assert_stationary(fitted, X, y)
    signal, noise = fitted.feature_groups_.tau2
    assert signal > 10 * noise
    assert list(fitted.feature_groups_.size) == [3, 30]


@each_classifier
@pytest.mark.parametrize("criterion", ["auto", "evidence"])
def test_a_table_of_counts_learns_as_its_cases_do(cls, criterion):
    X, y = np.array([[0.0], [0], [1], [1]]), [0, 1, 0, 1]
    fitted = cls(criterion=criterion).fit(X, y, sample_weight=[900, 100, 500, 500])
    assert_allclose(fitted.predict_proba([[0], [1]])[:, 1], [0.1, 0.5], atol=0.02)


def test_one_huge_count_does_not_make_the_prior_wide():
    X, y = make_amounts(1, 900)
    y[0] = 1e4
    assert abs(MAPRidge(likelihood="poisson").fit(X, y).coef_).max() < 0.7
