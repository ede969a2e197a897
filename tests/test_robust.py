"""Laplace, quantile and Student's t noise."""

import pickle

import cvxpy as cp
import dask.array as da
import matplotlib.pyplot as plt
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats
from sklearn.base import clone
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import mean_pinball_loss

from benchmarks._data import dense_problem
from sklearn_regpriors import (
    MAPLasso,
    MAPRidge,
    PathDisplay,
    Quantile,
    StudentT,
    _speed,
    from_sklearn,
    map_path,
)

from . import datasets
from .glm import PRIORS, assert_stationary, padded
from .helpers import (
    assert_close,
    each_class,
    make_data,
    make_weights,
    stated_problem,
    with_scale,
)

each_likelihood = pytest.mark.parametrize(
    "likelihood", ["laplace", Quantile(0.8), "student_t"], ids=str
)


@pytest.fixture(params=["simplex", "multipliers"])
def each_method(request, monkeypatch):
    monkeypatch.setattr(
        _speed, "prefers_simplex", lambda *_: request.param == "simplex"
    )


def joined(fitted):
    return np.append(fitted.intercept_, fitted.coef_)


def stackloss():
    table = datasets.table("datasets", "stackloss")
    return table.iloc[:, :3].to_numpy(float), table.iloc[:, 3].to_numpy(float)


def assert_solves_the_programme(fitted, X, y, weights, level):
    l1, l2, mean, lower, upper = stated_problem(fitted, X, weights)
    upper = np.where(upper == None, np.inf, upper).astype(float)  # noqa: E711
    is_free, s = np.isfinite(l1 + l2), np.sqrt(fitted.sigma2_ / 2)
    w, intercept = cp.Variable(len(l1)), cp.Variable()
    r, gap = y - X @ w - intercept * fitted.fit_intercept, (w - mean)[is_free]
    objective = weights @ cp.maximum(level * r, (level - 1) * r) * 2 / s
    objective += (l1[is_free] @ cp.abs(gap) + l2[is_free] @ gap**2) / (
        2 * fitted.sigma2_
    )
    low, high = np.where(is_free, np.clip([lower, upper], -1e3, 1e3), mean)
    tight = dict.fromkeys(["tol_gap_abs", "tol_gap_rel", "tol_feas"], 1e-10)
    least = cp.Problem(cp.Minimize(objective), [low <= w, w <= high]).solve(
        "CLARABEL", **tight
    )
    assert np.all((low <= fitted.coef_) & (fitted.coef_ <= high))
    w.value, intercept.value = fitted.coef_, fitted.intercept_
    assert objective.value == pytest.approx(least, rel=1e-8)


@each_class
@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(
    ("level", "shape", "container"),
    [
        (0.5, (80, 6), np.asarray),
        (0.9, (80, 6), sparse.csr_array),
        (0.3, (30, 70), np.asarray),
    ],
)
@pytest.mark.usefixtures("each_method")
def test_a_quantile_fit_solves_the_programme(cls, prior, level, shape, container):
    (X, y), weights = make_data(*shape, density=0.6), make_weights(shape[0])
    params = {name: padded(x, shape[1]) for name, x in PRIORS[prior].items()}
    estimator = with_scale(cls, 0.2, sigma2=2.0, likelihood=Quantile(level), **params)
    assert_solves_the_programme(
        estimator.fit(container(X), y, weights), X, y, weights, level
    )


@each_class
@pytest.mark.parametrize("scale", ["auto", 0.3])
@pytest.mark.parametrize("shape", [(80, 6), (30, 4000)], ids=["tall", "wide"])
def test_coef_is_the_fit_at_what_was_learned(cls, scale, shape):
    X, y = make_data(*shape)
    y[::10] += 30
    assert_stationary(
        with_scale(cls, scale, likelihood="student_t").fit(X, y), X, y, tol=1e-5
    )
    if shape[1] < 10:
        fitted = with_scale(cls, scale, likelihood="laplace").fit(X, y)
        assert_solves_the_programme(fitted, X, y, np.ones(len(y)), 0.5)


@each_class
@pytest.mark.parametrize("prior", PRIORS)
def test_a_students_fit_is_stationary(cls, prior):
    (X, y), weights = make_data(80), make_weights(80)
    estimator = with_scale(
        cls, 0.5, sigma2=2.0, likelihood=StudentT(3), **PRIORS[prior]
    )
    assert_stationary(estimator.fit(X, y, weights), X, y, weights, tol=1e-5)


def test_published_fits():
    X, y = stackloss()
    fitted = MAPRidge(np.inf, likelihood="laplace").fit(X, y)
    assert_allclose(
        joined(fitted), [-39.68985507, 0.83188406, 0.57391304, -0.06086957], atol=1e-7
    )
    fitted = MAPRidge(np.inf, likelihood=StudentT(4)).fit(X, y)
    assert_allclose(joined(fitted), [-40.06809, 0.85709, 0.74527, -0.11512], atol=2e-5)
    assert fitted.sigma2_**0.5 == pytest.approx(2.02453, abs=1e-5)
    engel = datasets.table("quantreg", "engel")
    fitted = MAPLasso(np.inf, likelihood="laplace").fit(
        engel[["income"]], engel.foodexp
    )
    assert_allclose(joined(fitted), [81.4822474, 0.560180551], rtol=1e-8)


@pytest.mark.parametrize("alpha", [0, 0.05, 1])
@pytest.mark.parametrize("is_deficient", [False, True])
def test_ties_and_copies_give_scikit_learns_objective(alpha, is_deficient):
    X, y = stackloss()
    X = np.c_[X, X[:, 0] - X[:, 1]] if is_deficient else X
    theirs = QuantileRegressor(quantile=0.25, alpha=alpha).fit(X, y)
    ours = from_sklearn(theirs, n_samples=len(y)).fit(X, y)
    found, expected = (
        mean_pinball_loss(y, m.predict(X), alpha=0.25) + alpha * abs(m.coef_).sum()
        for m in (ours, theirs)
    )
    assert found == pytest.approx(expected, rel=1e-8)
    if alpha and not is_deficient:
        assert_array_equal(ours.coef_ == 0, abs(theirs.coef_) < 1e-12)


@each_class
@each_likelihood
@pytest.mark.parametrize("scale", ["auto", np.inf])
def test_a_constant_and_an_exact_line_are_fitted(cls, likelihood, scale):
    x = 1.7e12 + 1e3 * np.arange(40.0)[:, None]
    estimator = with_scale(cls, scale, likelihood=likelihood)
    assert_allclose(estimator.fit(x, np.full(40, 7.0)).predict(x), 7)
    assert estimator.fit(x, 3 * (x[:, 0] - 1.7e12)).coef_[0] == pytest.approx(
        3, rel=1e-4
    )


@pytest.mark.parametrize(
    ("cls", "shape"), [(MAPRidge, (200, 10, 10)), (MAPLasso, (200, 100, 5))]
)
def test_outliers_cost_little_and_clean_data_next_to_nothing(cls, shape):
    (n, p, k), errors = shape, 0
    for seed in range(3):
        X, y = dense_problem(n + 1000, p, k, seed=seed)
        dirty = y[:n] + 30 * y.std() * (np.arange(n) % 10 == 0)
        cases = [
            ("gaussian", y[:n]),
            ("student_t", y[:n]),
            ("student_t", dirty),
            ("laplace", dirty),
        ]
        fits = (cls(likelihood=name).fit(X[:n], target) for name, target in cases)
        errors += np.array([np.mean((fit.predict(X[n:]) - y[n:]) ** 2) for fit in fits])
    assert np.all(errors[1:] / errors[0] < [1.05, 1.25, 1.5])


def test_the_tails_and_the_scale_are_learned():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 3))
    fitted = MAPRidge(likelihood="student_t", compute_posterior=True).fit(
        X, X[:, 0] + 3 * rng.standard_t(4, 20_000)
    )
    assert (fitted.dof_, fitted.sigma2_) == pytest.approx((4, 9), rel=0.08)
    assert_allclose(
        fitted.predict([[0, 0, 0]], quantiles=[0.01, 0.9])[0],
        3 * stats.t.ppf([0.01, 0.9], 4),
        rtol=0.06,
    )
    fitted = MAPRidge(likelihood="laplace", compute_posterior=True).fit(
        X, X[:, 0] + rng.laplace(0, 3, 20_000)
    )
    assert fitted.sigma2_ == pytest.approx(18, rel=0.06)
    assert_allclose(
        fitted.predict([[0, 0, 0]], quantiles=[0.01, 0.9])[0],
        stats.laplace.ppf([0.01, 0.9], 0, 3),
        rtol=0.06,
    )
    assert fitted.predict([[0, 0, 0]], return_std=True)[1] == pytest.approx(
        18**0.5, rel=0.05
    )


@each_likelihood
@pytest.mark.parametrize("noise", ["gaussian", "heavy", "heteroscedastic"])
def test_intervals_cover_whatever_the_noise(likelihood, noise):
    covered = []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        X, coef = rng.normal(size=(400, 4)), rng.normal(size=4)
        errors = rng.standard_t(2 if noise == "heavy" else 1e9, 400)
        errors -= stats.t.ppf(
            getattr(likelihood, "level", 0.5), 2 if noise == "heavy" else 1e9
        )
        errors *= 0.3 + abs(X[:, 0]) + abs(X[:, 1]) if noise == "heteroscedastic" else 1
        estimator = MAPRidge(np.inf, likelihood=likelihood, compute_posterior=True)
        lower, upper = estimator.fit(X, X @ coef + errors).posterior_.interval(0.9).T
        covered.append((lower <= coef) & (coef <= upper))
    assert 0.85 <= np.mean(covered) <= 0.95


@each_class
@each_likelihood
@pytest.mark.parametrize("shape", [(120, 6), (25, 60)], ids=["tall", "wide"])
def test_posteriors_paths_and_pickles(cls, likelihood, shape):
    X, y = make_data(*shape)
    fitted = cls(likelihood=likelihood, compute_posterior=True, offset=2).fit(X, y)
    lower, upper = (
        pickle.loads(pickle.dumps(fitted)).predict(X, quantiles=[0.05, 0.95]).T
    )
    assert np.mean((lower <= y) & (y <= upper)) > 0.8
    assert np.isfinite(
        fitted.summary().to_frame().drop(columns="prior_sd").to_numpy()
    ).all()
    chosen = PathDisplay.from_estimator(fitted, X, y, scales=[1.0]).chosen
    path = PathDisplay.from_estimator(fitted, X, y, scales=[chosen, 1])
    plt.close("all")
    assert_close(X @ path.coefs[0], X @ fitted.coef_, 1e-4)
    assert map_path(cls(likelihood=likelihood), X, y, scales=[0, 1]).coefs[1].any()


@each_likelihood
def test_groups_and_a_covariance_work(likelihood):
    X, y = make_data(300, 20)
    y[::10] += 100
    signal, noise = (
        MAPRidge(likelihood=likelihood, feature_groups=[0] * 3 + [1] * 17)
        .fit(X, y)
        .feature_groups_.tau2
    )
    assert signal > 10 * noise
    fits = (
        MAPRidge(t, likelihood=likelihood, prior_covariance=K).fit(X, y)
        for t, K in [(2.0, None), (1.0, 2 * np.eye(20))]
    )
    assert_close(*map(joined, fits), 1e-5)


@each_likelihood
def test_the_units_of_y_only_rescale_the_fit(likelihood):
    X, y = make_data(100)
    plain, scaled = (
        MAPLasso(likelihood=likelihood).fit(X, y * u).predict(X) / u
        for u in (1, 2.0**-40)
    )
    assert_close(scaled, plain, 1e-5)


@each_likelihood
def test_dask_is_refused(likelihood):
    with pytest.raises(ValueError, match="needs all the rows in memory"):
        MAPRidge(likelihood=likelihood).fit(*map(da.from_array, make_data()))


@pytest.mark.parametrize(
    "likelihood", [Quantile(0), Quantile(1.5), StudentT(0.5), StudentT(None)]
)
def test_bad_parameters_are_refused(likelihood):
    with pytest.raises(ValueError, match=r"level must be|dof must be"):
        MAPRidge(likelihood=likelihood).fit(*make_data())


@pytest.mark.parametrize("cls", [MAPRidge, MAPLasso])
def test_outliers_that_are_small_beside_the_signal_are_found(cls):
    X, y = dense_problem(1200, 40 if cls is MAPRidge else 100, 5, snr=1000, seed=3)
    dirty = y[:200] + y.std() * (np.arange(200) % 10 == 0)
    fitted = cls(likelihood="student_t").fit(X[:200], dirty)
    assert (
        np.mean((fitted.predict(X[200:]) - y[200:]) ** 2) < 2e-3 * y.var()
    )  # twice the noise
    scale = fitted.tau2_ if cls is MAPRidge else fitted.b_
    again = cls(scale, sigma2=fitted.sigma2_, likelihood=StudentT(fitted.dof_)).fit(
        X[:200], dirty
    )
    assert again.sigma2_ == fitted.sigma2_
    assert_close(again.coef_, fitted.coef_, 1e-2)


@pytest.mark.parametrize("level", [1e-4, 0.999, 0.9999])
@pytest.mark.parametrize("noise", [1e-3, 0.1, 10])
def test_extreme_levels_are_exact(level, noise):
    X, y = make_data(1000, 2, noise)
    fitted = MAPRidge(np.inf, likelihood=Quantile(level)).fit(X, y)
    assert_close(
        joined(fitted),
        joined(QuantileRegressor(quantile=level, alpha=0).fit(X, y)),
        1e-6,
    )


@each_likelihood
@pytest.mark.parametrize("estimator", [MAPRidge(np.inf), MAPLasso()])
@pytest.mark.parametrize("wild", [1e9, -1e20])
def test_the_size_of_a_wild_y_does_not_matter(likelihood, estimator, wild):
    X, y = make_data(100)
    estimator = clone(estimator).set_params(
        likelihood=likelihood, compute_posterior=True
    )
    mild, found = (
        clone(estimator).fit(X, np.append(y[:-1], x))
        for x in (np.sign(wild) * 1e6, wild)
    )
    tol = 0.3 if likelihood == "student_t" else 1e-2  # its tails do learn from the size
    assert_close(found.coef_, mild.coef_, tol / 4)
    assert_close(found.posterior_.std, mild.posterior_.std, max(tol, 0.1))


def test_a_y_that_is_mostly_one_value_keeps_a_scale():
    X, y = make_data(200)
    y *= np.arange(200) % 10 < 3
    assert MAPRidge(likelihood="student_t").fit(X, y).sigma2_ > 0.1 * y.var()
    with pytest.raises(ValueError, match="70% of y has one value"):
        MAPRidge(likelihood=StudentT(2)).fit(X, y)


@each_likelihood
def test_a_constant_y_has_a_posterior(likelihood):
    X, y = make_data(100, 2)
    fitted = MAPRidge(likelihood=likelihood, compute_posterior=True).fit(X, 0 * y + 3)
    assert_allclose(fitted.predict(X, quantiles=[0.05, 0.95]), 3)


@each_likelihood
def test_weights_give_the_error_bars_of_repeated_rows(likelihood):
    (X, y), counts = make_data(100, 2), np.arange(100) % 4 + 1
    estimator = MAPRidge(np.inf, likelihood=likelihood, compute_posterior=True)
    repeated = estimator.fit(X.repeat(counts, 0), y.repeat(counts)).posterior_.std
    assert_close(estimator.fit(X, y, counts).posterior_.std, repeated, 0.02)


def test_a_median_fit_that_interpolates_keeps_its_noise():
    X, y = make_data(125, 60)
    fitted = MAPRidge(1e4, likelihood="laplace", compute_posterior=True).fit(
        X[:25], y[:25]
    )
    lower, upper = fitted.predict(X[25:], quantiles=[0.05, 0.95]).T
    assert fitted.sigma2_ > 0.1
    assert np.mean((lower < y[25:]) & (y[25:] < upper)) > 0.8


@pytest.mark.parametrize("seed", range(8))
def test_a_t_fit_through_repeated_rows_is_not_decided_by_rounding(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.random((15, 30)), rng.integers(0, 3, 15).astype(float)
    repeats = rng.integers(2, 6, 15)
    rows = rng.permutation(np.repeat(np.arange(15), repeats))
    fit, nudged = (
        MAPRidge(likelihood="student_t").fit(X[rows], y[rows] * factor)
        for factor in (1, 1 + 1e-14)
    )
    assert_close(nudged.predict(X), fit.predict(X))


def tied_rows(n, seed):
    """Return dummies, one of them rare, and a y with few values."""
    rng = np.random.default_rng(seed)
    X = (rng.random((n, 5)) < [0.5, 0.3, 0.1, 0.02, 0.001]) * 1.0
    return X, np.round(X @ [1, 0, -2, 3, 30] + rng.standard_t(2, n))


@pytest.mark.parametrize(("level", "b"), [(0.5, np.inf), (0.9, 0.1), (0.02, 1.0)])
@pytest.mark.parametrize("container", [np.asarray, sparse.csc_array])
def test_many_tied_rows_are_fitted_exactly_from_the_near_ones(level, b, container):
    X, y = tied_rows(12_000, 0)
    weights = np.arange(len(y)) % 3
    fitted = MAPLasso(b, sigma2=2.0, likelihood=Quantile(level), bounds=(-1, None))
    fitted.fit(container(X), y, weights)
    cells, which = np.unique(np.c_[X, y], axis=0, return_inverse=True)
    totals = np.bincount(which, weights)
    assert_solves_the_programme(fitted, cells[:, :-1], cells[:, -1], totals, level)


@pytest.mark.parametrize("likelihood", ["gaussian", "student_t", "laplace"])
def test_copies_of_wide_rows_stay_in_one_fold(likelihood):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 200))
    y, rows = X[:, :3].sum(axis=1) + rng.normal(size=60), rng.integers(60, size=180)
    fitted = MAPLasso(likelihood=likelihood).fit(X[rows], y[rows])
    assert 0.2 < fitted.sigma2_ < 3


@pytest.mark.parametrize("bounds", [None, (-0.3, 0.5)])
def test_a_flat_median_fit_of_many_columns_ends_on_the_rows(bounds):
    X, y = make_data(100, 600)
    fitted = MAPRidge(np.inf, sigma2=2.0, likelihood="laplace", bounds=bounds)
    assert_close(fitted.fit(X, y).predict(X), y, 1e-9)


@pytest.mark.parametrize("likelihood", ["student_t", "laplace"])
@pytest.mark.parametrize("shift", [0.0, 1.5, 2.0, 3.0, 8.0])
def test_a_dummy_of_one_row_is_about_as_unsure_as_that_row(likelihood, shift):
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(1000, 2)), np.arange(1000) == 0])
    y = X[:, 0] + np.append(shift, rng.standard_t(3, 999))
    size = [1, 1, np.inf if shift == 0 else 0.2]
    model = MAPLasso(likelihood=likelihood, relative_scale=size, compute_posterior=True)
    posterior = model.fit(X, y).posterior_
    assert abs(posterior.mean[2]) < shift + 1
    assert 0.7 * (shift == 0) < posterior.std[2] < 2.5


@pytest.mark.parametrize("likelihood", ["student_t", "laplace"])
def test_the_interval_of_a_small_noisy_group_allows_for_its_noise(likelihood):
    rng, covered = np.random.default_rng(0), []
    for _ in range(150):
        X = np.column_stack([np.arange(200) < 20, rng.normal(size=200)])
        model = MAPRidge(np.inf, likelihood=likelihood, compute_posterior=True)
        model.fit(X, rng.normal(size=200) * (1 + 2 * X[:, 0]))
        covered.append(model.posterior_.interval(0.9)[0].prod() < 0)
    assert np.mean(covered) > 0.8


def test_a_group_that_the_map_takes_for_outliers_pulls_the_posterior_its_way():
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=(1000, 2)), np.arange(1000) < 30])
    y = X[:, 0] + rng.standard_t(3, 1000)
    y[:30] = X[:30, 0] + rng.normal(10, 0.3, 30)
    model = MAPLasso(likelihood="student_t", relative_scale=[1, 1, 0.02])
    model.set_params(compute_posterior=True).fit(X, y)
    lower, upper = model.posterior_.interval()[2]
    assert model.coef_[2] == 0
    assert 0 < lower < 10 < upper < 20
