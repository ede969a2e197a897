"""Posteriors under the likelihoods that are not Gaussian, against a plain sampler."""

import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import linalg, sparse, special
from sklearn.datasets import load_iris

from sklearn_regpriors import (
    MAPLasso,
    MAPLogisticLasso,
    MAPLogisticRidge,
    MAPRidge,
    Tweedie,
)

from .glm import (
    draw_amounts,
    each_classifier,
    each_count_of_classes,
    given,
    make_amounts,
    make_classes,
    metropolis,
)
from .helpers import assert_close, each_class


def binary(n, level, slope, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3)) + 0.5
    return X, rng.logistic(size=n) < level + slope * (X[:, 0] - X[:, 1] / 2)


def quasi_separated():
    X, y = binary(60, 0, 1)
    return np.c_[X[:, :2], y & (X[:, 2] > 1)], y


BINARY = {
    "ordinary": (binary(80, 0, 1), 1.0),
    "rare": (binary(150, -5, 1), 4.0),
    "nearly separable": (binary(40, 0, 6), 25.0),
    "separable": (binary(25, 0, 1e3), 9.0),
    "quasi-separated": (quasi_separated(), 9.0),
}


def log_prior(fitted, coefs):
    inside = np.all(coefs >= 0, axis=1) if fitted.bounds else True
    penalty = (abs(coefs) / fitted.b_ + coefs**2 / 2 / fitted.tau2_).sum(axis=1)
    return np.where(inside, -penalty, 1e9 * (coefs.clip(max=0).sum(axis=1) - 1))


def assert_like_draws(posterior, intercepts, coefs):
    pairs = (
        (posterior.intercept_mean, posterior.intercept_std),
        (posterior.mean, posterior.std),
    )
    for (mean, std), draws in zip(pairs, (intercepts, coefs)):
        assert np.max(abs(mean - draws.mean(axis=0)) / draws.std(axis=0)) < 0.1
        assert np.max(abs(std / draws.std(axis=0) - 1)) < 0.1


def sampled(fitted, log_likelihood):
    """Draws of the intercept and the coefficients of one output."""
    posterior = fitted.posterior_
    return metropolis(
        lambda s: log_likelihood(s) + log_prior(fitted, s[:, 1:]),
        np.append(posterior.intercept_mean, posterior.mean),
        np.diag(np.append(posterior.intercept_std, posterior.std) ** 2) / 9,
    )


@pytest.mark.parametrize("case", BINARY)
@pytest.mark.parametrize("kind", ["ridge", "lasso", "signs"])
def test_two_classes_match_a_plain_sampler(case, kind):
    (X, y), variance = BINARY[case]
    estimator = {
        "ridge": MAPLogisticRidge(variance),
        "lasso": MAPLogisticLasso(np.sqrt(variance / 2)),
        "signs": MAPLogisticRidge(variance, bounds=(0, None)),
    }[kind]
    fitted, rows = (
        estimator.set_params(compute_posterior=True).fit(X, y),
        np.c_[0 * y + 1, X],
    )
    draws = sampled(
        fitted, lambda s: special.log_expit(s @ rows.T * (2 * y - 1)).sum(axis=1)
    )
    assert_like_draws(fitted.posterior_, draws[:, 0], draws[:, 1:])
    shares = special.expit(draws @ rows.T)
    found = fitted.predict_proba(X, quantiles=[0.1, 0.5, 0.9])
    expected = np.quantile([1 - shares, shares], [0.1, 0.5, 0.9], axis=1).T
    assert abs(found - expected).mean() < 0.015


@pytest.mark.parametrize("cls", [MAPLogisticRidge, MAPLogisticLasso])
@pytest.mark.parametrize("case", ["ordinary", "rare", "nearly separable"])
def test_three_classes_match_a_plain_sampler(cls, case):
    X, y = make_classes(60, 3, 3)
    X = X[:, :2]
    if case == "rare":
        y[np.flatnonzero(y == 2)[3:]] = 1
    elif case == "nearly separable":
        y = np.digitize(X[:, 0] + 0.2 * np.sin(np.arange(60)), [0, 1])
    fitted = cls(4.0 if cls is MAPLogisticRidge else 1.5, compute_posterior=True).fit(
        X, y
    )
    contrasts = linalg.helmert(3)

    def log_density(s):
        eta = s[:, 2:].reshape(-1, 3, 2) @ X.T + (s[:, :2] @ contrasts)[..., None]
        own = eta[:, y, np.arange(60)] - np.log(np.exp(eta).sum(axis=1))
        return own.sum(axis=1) + log_prior(fitted, s[:, 2:])

    start = np.append(contrasts @ fitted.intercept_, fitted.coef_)
    draws = metropolis(log_density, start, np.eye(8) / 4, n_steps=1200, n_chains=400)
    intercepts, coefs = draws[:, :2] @ contrasts, draws[:, 2:].reshape(-1, 3, 2)
    if cls is MAPLogisticRidge:
        coefs -= coefs.mean(axis=1, keepdims=True)
    assert_like_draws(fitted.posterior_, intercepts, coefs)
    shares = special.softmax(coefs @ X.T + intercepts[..., None], axis=1)
    expected = np.quantile(shares, [0.1, 0.9], axis=0).T
    assert abs(fitted.predict_proba(X, quantiles=[0.1, 0.9]) - expected).mean() < 0.015
    gaps = fitted.posterior_.sample(4000, 0) @ [1, 0] @ [1, -1, 0]
    assert gaps.std() == pytest.approx(np.std(coefs[..., 0] @ [1, -1, 0]), rel=0.1)


@pytest.mark.parametrize("cls", [MAPRidge, MAPLasso])
@pytest.mark.parametrize("power", [1, 2])
def test_counts_and_amounts_match_a_plain_sampler(cls, power):
    X, y = make_amounts(power, 20, 3)
    y = y // 3 if power == 1 else y
    fitted = cls(
        1.0, sigma2=1.0, likelihood=Tweedie(power), compute_posterior=True
    ).fit(X, y)

    def log_likelihood(s):
        eta = s[:, :1] + s[:, 1:] @ X.T
        return (y * eta - np.exp(eta) if power == 1 else -y * np.exp(-eta) - eta).sum(
            axis=1
        )

    draws = sampled(fitted, log_likelihood)
    assert_like_draws(fitted.posterior_, draws[:, 0], draws[:, 1:])


@each_classifier
@each_count_of_classes
@pytest.mark.parametrize("scale", ["auto", 0.5])
@pytest.mark.parametrize("shape", [(120, 6), (25, 60)], ids=["tall", "wide"])
def test_a_posterior_has_the_shapes_of_coef_and_survives_a_pickle(cls, k, scale, shape):
    X, y = make_classes(*shape, k)
    size = [np.inf] + [1] * (shape[1] - 1) if shape[1] == 6 else 1
    estimator = given(cls, scale, compute_posterior=True, relative_scale=size)
    fitted = estimator.fit(sparse.csr_array(X), np.array(list("abc"))[y])
    posterior, shape = fitted.posterior_, fitted.coef_.shape
    assert posterior.mean.shape == posterior.std.shape == shape
    assert posterior.interval().shape == (*shape, 2)
    assert posterior.sample(3).shape == (3, *shape)
    assert posterior.covariance().shape == (*shape, shape[1])
    assert f"class {'abc'[k - 1]}" in repr(fitted.summary())
    assert "sigma2" not in repr(fitted.summary())
    stored = pickle.dumps(fitted)
    assert b"sklearn_regpriors._" not in stored
    copy = pickle.loads(stored)
    assert copy.summary().to_frame().equals(fitted.summary().to_frame())
    assert_array_equal(*(m.predict_proba(X, quantiles=[0.2]) for m in (copy, fitted)))


@each_class
@pytest.mark.parametrize(
    ("power", "dispersion"), [(1, 1.0), (1, 5.0), (1.5, 2.0), (2, 0.5), (3, 0.2)]
)
def test_prediction_quantiles_are_the_familys(cls, power, dispersion):
    X, y = make_amounts(power, 4000, 3, dispersion=dispersion)
    fitted = cls(likelihood=Tweedie(power), compute_posterior=True).fit(X, y)
    levels, X = np.array([0.05, 0.3, 0.5, 0.9, 0.99]), X[:20]
    found, (mean, std) = (
        fitted.predict(X, quantiles=levels),
        fitted.predict(X, return_std=True),
    )
    new = draw_amounts(
        np.tile(mean, (20_000, 1)),
        power,
        max(fitted.sigma2_, power == 1),
        np.random.default_rng(0),
    )
    assert np.all(found >= 0)
    assert np.all((new[..., None] <= found).mean(axis=0) > levels - 0.02)
    assert np.all((new[..., None] < found).mean(axis=0) < levels + 0.02)
    assert_allclose(std, new.std(axis=0), rtol=0.08)
    if power == 1:
        assert_array_equal(found, found.round())


def test_prediction_intervals_widen_away_from_the_data():
    X, y = make_amounts(1, 60, 3)
    fitted = MAPRidge(np.inf, likelihood="poisson", compute_posterior=True).fit(X, y)
    far = 30 * np.cross(fitted.coef_, [0, 0, 1]) + X.mean(axis=0)
    (_, near), (_, distant) = fitted.predict(
        [X.mean(axis=0), far], quantiles=[0.05, 0.95]
    )
    assert distant > 2 * near


def test_overdispersion_contradicts_the_pure_poisson_model():
    X, y = make_amounts(1, 500, dispersion=5)
    pure, learned = (
        MAPRidge(1.0, sigma2=sigma2, likelihood="poisson", compute_posterior=True).fit(
            X, y
        )
        for sigma2 in (1.0, "auto")
    )
    assert "contradict sigma2" in repr(pure.summary())
    assert "contradict" not in repr(learned.summary())
    assert_close(
        learned.posterior_.std, pure.posterior_.std * learned.sigma2_**0.5, 0.03
    )


def test_last_years_posterior_is_this_years_prior():
    X, y = make_classes(2000)
    first = MAPLogisticRidge(1.0, fit_intercept=False, compute_posterior=True)
    updated = first.fit(X[:1000], y[:1000]).as_prior().fit(X[1000:], y[1000:])
    whole = first.fit(X, y).posterior_
    assert np.max(abs(updated.posterior_.mean - whole.mean) / whole.std) < 0.1
    assert_allclose(updated.posterior_.std, whole.std, rtol=0.05)


@pytest.mark.parametrize("cls", [MAPLogisticRidge, MAPLogisticLasso])
def test_separable_classes_with_a_learned_scale_leave_clear_cases_clear(cls):
    X, y = binary(40, 0, 1e3)
    fitted = cls(compute_posterior=True).fit(X, y)
    assert abs(fitted.posterior_.mean).max() < 30
    clear = fitted.predict_proba([[3, -1, 0], [-3, 1, 0]], quantiles=[0.05])
    assert clear[0, 1] > 0.95
    assert clear[1, 0] > 0.95


def test_a_flat_feature_among_three_classes_has_a_posterior_near_its_map():
    X, y = make_classes(200, k=3)
    fitted = MAPLogisticRidge(relative_scale=[np.inf] + [1] * 5, compute_posterior=True)
    posterior = fitted.fit(X, y).posterior_
    assert np.all(abs(posterior.mean - fitted.coef_) < 1.5 * posterior.std)
    assert posterior.std.max() < 0.5


def test_a_separating_feature_is_surely_positive_under_a_learned_ridge():
    table = MAPLogisticRidge(compute_posterior=True).fit(*quasi_separated()).summary()
    assert table.to_frame().p_positive["x2"] > 0.98


def test_a_class_without_weight_has_no_posterior():
    X, y = make_classes(k=3)
    with pytest.raises(ValueError, match="a class has no row with weight"):
        MAPLogisticRidge(compute_posterior=True).fit(X, y, sample_weight=y != 1)


@each_class
@pytest.mark.parametrize("power", [1, 1.5, 2])
@pytest.mark.parametrize("value", [3.0, 3.3])
def test_a_constant_y_has_no_spread(cls, power, value):
    X, y = make_amounts(1)
    fitted = cls(likelihood=Tweedie(power), compute_posterior=True).fit(
        X, 0 * y + value
    )
    assert_allclose(fitted.predict(X[:3], quantiles=[0.05, 0.95]), value, rtol=1e-4)


@pytest.mark.parametrize("size", [1e4, 1e7])
def test_one_huge_count_leaves_the_posterior_wide(size):
    X, y = make_amounts(1, 900)
    y[0] = size
    fitted = MAPRidge(likelihood="poisson", compute_posterior=True).fit(X, y)
    assert fitted.posterior_.intercept_std > 0.3
    assert fitted.predict(X[1:9], quantiles=[0.5]).max() < size


def test_a_flat_feature_leaves_a_distant_class_improbable():
    X, y = load_iris(return_X_y=True)
    fitted = MAPLogisticRidge(relative_scale=[1, np.inf, 1, 1], compute_posterior=True)
    assert fitted.fit(X, y).predict_proba(X[70:71], quantiles=[0.95])[0, 0] < 0.05


def test_features_in_large_units_do_not_hide_a_dummy_that_the_map_finds():
    rng = np.random.default_rng(0)
    X = np.column_stack([20 * rng.normal(size=(600, 10)), rng.integers(2, size=600)])
    y = rng.logistic(size=600) < X @ np.r_[np.full(10, 0.005), 1.0]
    model = MAPLogisticRidge(compute_posterior=True).fit(X, y)
    lower, upper = model.posterior_.interval(0.9)[0, -1]
    assert model.coef_[0, -1] > 0.6
    assert lower < model.coef_[0, -1] < upper
