"""A prior covariance on some of the columns, and together with bounds."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import linalg, special, stats
from sklearn.base import clone
from sklearn.model_selection import KFold

from sklearn_regpriors import MAPLogisticRidge, MAPRidge, Quantile, map_path

from . import oracles
from .helpers import assert_close, assert_same_fit, each_storage, fit, make_data

NAMES = list("abcdef")
K = 0.7 ** abs(np.subtract.outer(range(6), range(6)))
BOUNDS = np.array(
    [[-1, -0.3, 0, 0, -np.inf, 0.1], [2, np.inf, np.inf, np.inf, np.inf, 1]]
)


def labelled(matrix, names):
    return pd.DataFrame(matrix, list(names), list(names))


def named_data(n=40):
    X, y = make_data(n)
    return pd.DataFrame(X, columns=NAMES), y


@pytest.mark.parametrize("standardize", [False, True])
def test_the_other_columns_keep_their_own_priors(standardize):
    X, y = named_data()
    fitted = MAPRidge(
        {"[bdf]": 0.5, "a": np.inf, "c": 3.0, "e": 0},
        sigma2=2.0,
        relative_scale={"c": 2},
        prior_mean={"e": 0.3},
        prior_covariance=labelled(K[:3, :3], "fbd"),
        standardize=standardize,
        compute_posterior=True,
    ).fit(X, y)
    order = list("fbdca")
    Z, t = oracles.whiten(X[order].to_numpy(), y - 0.3 * X["e"].to_numpy())
    sd = Z.std(axis=0) ** standardize
    precision = linalg.block_diag(np.linalg.inv(0.5 * K[:3, :3]), 1 / 12, 0) * np.outer(
        sd, sd
    )
    covariance, index = np.linalg.inv(Z.T @ Z / 2 + precision), [5, 1, 3, 2, 0]
    assert_close(fitted.coef_[index], covariance @ Z.T @ t / 2)
    assert_close(fitted.posterior_.covariance()[np.ix_(index, index)], covariance)
    assert fitted.coef_[4] == 0.3
    assert list(fitted.tau2_) == [np.inf, 0.5, 3, 0.5, 0, 0.5]


@pytest.mark.parametrize("likelihood", ["gaussian", "poisson", "laplace"])
def test_an_identity_on_some_columns_changes_nothing(likelihood):
    X, y = named_data()
    ridge = MAPRidge(
        relative_scale={"a": np.inf},
        likelihood=likelihood,
        offset="f",
        compute_posterior=True,
    )
    plain = fit(ridge, X * 0.3, abs(y))
    ridge.set_params(prior_covariance=labelled(np.eye(2), "cb")).fit(X * 0.3, abs(y))
    assert_same_fit(ridge, plain, 1e-4)
    assert_close(ridge.posterior_.interval(), plain.posterior_.interval(), 0.03)


def test_as_prior_learns_a_new_column_in_its_own_units():
    X, y = named_data(200)
    first = MAPRidge(compute_posterior=True).fit(X[:100].drop(columns="c"), y[:100])
    plain, scaled = (
        first.as_prior().fit(X[100:].assign(c=X["c"] * unit), y[100:])
        for unit in (1, 1e-4)
    )
    assert_close(scaled.coef_ * [1, 1, 1e-4, 1, 1, 1], plain.coef_, 1e-5)
    assert plain.coef_[2] == pytest.approx(1, abs=0.3)


@pytest.mark.parametrize(
    "matrix",
    [
        labelled(np.eye(2), "az"),
        labelled(np.eye(2), "aa"),
        pd.DataFrame(np.eye(2), ["a", "b"], ["a", "c"]),
    ],
)
def test_labels_that_do_not_match_are_refused(matrix):
    with pytest.raises(ValueError, match="prior_covariance"):
        MAPRidge(prior_covariance=matrix).fit(*named_data())


def programme(loss_of, X, root, bounds, k=1):
    """Return the MAP by a convex solver, for ``w = 0.2 + root u`` and a standard u."""
    u, level = cp.Variable((root.shape[1], k)), cp.Variable((1, k))
    w = 0.2 + root @ u
    lower, upper = np.clip(bounds, -1e3, 1e3)[..., None]
    objective = loss_of(X @ w + np.ones((len(X), 1)) @ level) + cp.sum_squares(u) / 2
    cp.Problem(cp.Minimize(objective), [w >= lower, w <= upper]).solve("CLARABEL")
    return w.value.T


@each_storage
@pytest.mark.parametrize(("n", "p", "width"), [(40, 6, 1), (15, 40, 1), (30, 60, 8)])
def test_bounds_give_the_quadratic_programme(storage, n, p, width):
    X, y = make_data(n, p)
    values, vectors = np.linalg.eigh(
        np.exp(-((np.subtract.outer(range(p), range(p)) / width) ** 2))
    )
    root, bounds = vectors * np.sqrt(np.maximum(values, 0)), np.full((p, 2), [0, 1.0]).T
    ridge = MAPRidge(
        1.0, sigma2=2.0, prior_covariance=root @ root.T, prior_mean=0.2, bounds=(0, 1)
    )
    fitted = fit(ridge, X, y, storage=storage)
    expected = programme(lambda eta: cp.sum_squares(y - eta[:, 0]) / 4, X, root, bounds)
    assert_close(fitted.coef_, expected[0], 1e-3)
    assert 0 in fitted.coef_
    assert_close(map_path(ridge, X, y, scales=[0.1, 1.0]).coefs[1], fitted.coef_, 1e-6)
    nudged = (ridge.fit(X, y + 1e-5 * row).predict(X) @ row for row in np.eye(n))
    assert fitted.df_ == pytest.approx(
        (sum(nudged) - fitted.predict(X).sum()) / 1e-5, 1e-2
    )


@pytest.mark.parametrize("kind", ["poisson", "quantile", 2, 3])
@pytest.mark.parametrize("lowest", [0.1, 0.5], ids=["mean inside", "mean outside"])
def test_bounds_hold_under_any_likelihood(kind, lowest):
    X, y = make_data(60)
    bounds, k = np.where(BOUNDS == 0.1, lowest, BOUNDS), 3 if kind == 3 else 1
    params = {"prior_covariance": K, "prior_mean": 0.2, "bounds": tuple(bounds)}
    if kind == "poisson":
        y, ridge = abs(y).round(), MAPRidge(1.0, sigma2=1.0, likelihood=kind, **params)
    elif kind == "quantile":
        ridge = MAPRidge(1.0, sigma2=2.0, likelihood=Quantile(0.5), **params)
    else:
        y, ridge = y.argsort().argsort() * kind // 60, MAPLogisticRidge(1.0, **params)
    loss_of = {
        "poisson": lambda eta: cp.sum(cp.exp(eta)) - y @ eta[:, 0],
        "quantile": lambda eta: cp.norm1(y - eta[:, 0]),
        2: lambda eta: cp.sum(cp.logistic(eta)) - y @ eta[:, 0],
        3: lambda eta: cp.sum(cp.log_sum_exp(eta, 1)) - cp.sum(eta[np.arange(60), y]),
    }[kind]
    expected = programme(loss_of, X, np.linalg.cholesky(K), bounds, k)
    assert_close(ridge.fit(X, y).coef_.reshape(k, -1), expected, 1e-3)
    assert np.isin(ridge.coef_, bounds).any()
    for tau2 in 1.0, "auto":
        ridge.set_params(tau2=tau2, compute_posterior=True).fit(X, y)
        lower, upper = np.moveaxis(ridge.posterior_.interval(), -1, 0)
        assert ((bounds[0] <= lower) & (lower < upper) & (upper <= bounds[1])).all()


def test_the_posterior_within_bounds_matches_rejection_sampling():
    (X, y), rng = make_data(12, noise=3), np.random.default_rng(0)
    ridge = MAPRidge(1.0, sigma2=9.0, prior_covariance=K, compute_posterior=True)
    free = fit(ridge, X, y)
    draws, prior_draws = (
        free.posterior_.sample(400_000, rng),
        rng.multivariate_normal(np.zeros(6), K, 400_000),
    )
    is_inside, may_be = (
        ((BOUNDS[0] < x) & (x < BOUNDS[1])).all(1) for x in (draws, prior_draws)
    )
    kept, posterior = (
        draws[is_inside],
        ridge.set_params(bounds=tuple(BOUNDS)).fit(X, y).posterior_,
    )
    assert (abs(posterior.mean - kept.mean(axis=0)) < 0.05 * kept.std(axis=0)).all()
    assert_allclose(posterior.std, kept.std(axis=0), 0.05)
    ends = np.quantile(kept, [0.05, 0.95], axis=0)
    assert (abs(posterior.interval(0.9).T - ends) < 0.15 * kept.std(axis=0)).all()
    expected = free.log_evidence_ + np.log(is_inside.mean() / may_be.mean())
    assert ridge.log_evidence_ == pytest.approx(expected, abs=0.05)


def test_the_posterior_of_classes_within_bounds_matches_prior_sampling():
    (X, y), rng = make_data(20), np.random.default_rng(0)
    y = y > np.median(y)
    fitted = MAPLogisticRidge(
        1.0,
        prior_covariance=K,
        bounds=tuple(BOUNDS),
        fit_intercept=False,
        compute_posterior=True,
    ).fit(X, y)
    draws = rng.multivariate_normal(np.zeros(6), K, 1_000_000)
    draws = draws[((BOUNDS[0] < draws) & (draws < BOUNDS[1])).all(axis=1)]
    logs = special.log_expit(draws @ X.T * (2 * y - 1)).sum(axis=1)
    mean = special.softmax(logs) @ draws
    std = np.sqrt(special.softmax(logs) @ (draws - mean) ** 2)
    assert (abs(fitted.posterior_.mean - mean) < 0.15 * std).all()
    assert_allclose(fitted.posterior_.std[0], std, 0.1)
    assert fitted.log_evidence_ == pytest.approx(
        special.logsumexp(logs) - np.log(len(logs)), abs=0.15
    )


def test_a_learned_scale_has_the_least_held_out_error_within_the_bounds():
    X, y = make_data()
    params = {"prior_covariance": K, "bounds": tuple(BOUNDS)}
    search = MAPRidge(cv=4, **params).fit(X, y).search_
    for i in 3, search.best_index:
        ridge = MAPRidge(1.0, sigma2=0.75 * search.lambda2[i], **params)
        errors = [
            y[b] - ridge.fit(X[a], y[a]).predict(X[b]) for a, b in KFold(4).split(X)
        ]
        assert search.score[i] == pytest.approx(np.mean(np.square(errors)))


def test_last_years_posterior_takes_bounds():
    X, y = make_data()
    ridge = MAPRidge(0.5, sigma2=2.0, fit_intercept=False, compute_posterior=True)
    second = fit(ridge, X[:20], y[:20]).as_prior().set_params(bounds=(0, None))
    whole = ridge.set_params(bounds=(0, None)).fit(X, y)
    assert_same_fit(second.fit(X[20:], y[20:]), whole)
    assert_close(second.posterior_.interval(), whole.posterior_.interval(), 1e-3)


def test_bounds_that_a_singular_covariance_cannot_meet_are_refused():
    ridge = MAPRidge(
        prior_covariance=np.ones((6, 6)), bounds=([1] + [-1] * 5, [2] + [0] * 5)
    )
    with pytest.raises(ValueError, match="lie within the bounds"):
        ridge.fit(*make_data())


def test_bounds_that_repeat_each_other_are_counted_once():
    """Forty coefficients are all but one number, whose posterior is a cut normal."""
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(30, 40)) / 40, rng.normal(size=30)
    K = 1 + 1e-6 * np.cos(np.subtract.outer(np.arange(40), np.arange(40)) / 9)
    model = MAPRidge(1.0, sigma2=1.0, prior_covariance=K, bounds=(0, None))
    model.set_params(fit_intercept=False, compute_posterior=True).fit(X, y)
    total = X.sum(axis=1)
    sd = (1 + total @ total) ** -0.5
    mean = total @ y * sd**2
    exact = stats.truncnorm(-mean / sd, np.inf, mean, sd)
    assert_allclose(model.posterior_.std, exact.std(), rtol=0.1)
    assert_allclose(model.posterior_.mean, exact.mean(), atol=0.1 * sd)
    assert not hasattr(model, "log_evidence_")


def test_standardizing_leaves_a_carried_posterior_alone():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(100, 3)) * [1, 50, 7], columns=list("abc"))
    y = X["a"] + rng.normal(size=100)
    last = MAPRidge(standardize=True, compute_posterior=True).fit(X[["a", "b"]], y)
    this = clone(last.as_prior()).fit(X, y)
    prior_sd = this.summary().to_frame()["prior_sd"]
    assert_allclose(prior_sd[["a", "b"]], last.posterior_.std)
    assert_allclose(prior_sd["c"] * X["c"].std(ddof=0), this.tau2_[2] ** 0.5)
