"""Counts and amounts: the MAP, offsets, the dispersion and `score`."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from sklearn.linear_model import TweedieRegressor
from sklearn.metrics import d2_tweedie_score, r2_score
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_regpriors import (
    IncrementalMAPRegressor,
    MAPLasso,
    MAPRidge,
    Tweedie,
    map_path,
)

from . import datasets
from .glm import PRIORS, assert_stationary, make_amounts, padded
from .helpers import (
    STORAGES,
    assert_close,
    assert_same_fit,
    each_class,
    fit,
    make_data,
    make_weights,
    with_scale,
)

each_power = pytest.mark.parametrize("power", [1, 1.5, 2, 3])


def flat(likelihood="poisson", **params):
    return MAPRidge(np.inf, likelihood=likelihood, **params)


def joined(fitted):
    return np.append(fitted.intercept_, fitted.coef_)


@each_class
@each_power
@pytest.mark.parametrize("prior", PRIORS)
@pytest.mark.parametrize(
    ("shape", "container"), [((150, 6), sparse.csr_array), ((40, 90), np.asarray)]
)
def test_the_fit_is_optimal(cls, power, prior, shape, container):
    X, y = make_amounts(power, *shape, density=0.6)
    weights = make_weights(len(y))
    params = {name: padded(x, shape[1]) for name, x in PRIORS[prior].items()}
    if shape[1] > 6 and "prior_mean" in params:
        params["prior_mean"] = np.multiply(params["prior_mean"], 0.05)
        params.pop("bounds", None)
    estimator = with_scale(cls, 0.3, sigma2=1.5, likelihood=Tweedie(power), **params)
    assert_stationary(estimator.fit(container(X), y, weights), X, y, weights)


@each_class
@each_power
def test_learned_scales_give_the_fit_at_those_scales(cls, power):
    X, y = make_amounts(power)
    assert_stationary(cls(likelihood=Tweedie(power)).fit(X, y), X, y)


@each_power
def test_the_fit_and_its_score_are_scikit_learns(power):
    X, y = make_amounts(power)
    weights = make_weights(len(y))
    ours = MAPRidge(0.1, sigma2=2.0, likelihood=Tweedie(power)).fit(X, y, weights)
    options = {
        "power": power,
        "solver": "lbfgs" if power > 2 else "newton-cholesky",
        "tol": 1e-12,
    }
    theirs = TweedieRegressor(alpha=20 / weights.sum(), **options).fit(X, y, weights)
    assert_close(joined(ours), joined(theirs), 1e-6)
    assert_close(ours.to_sklearn().predict(X), ours.predict(X), 1e-13)
    expected = d2_tweedie_score(y, ours.predict(X), sample_weight=weights, power=power)
    assert ours.score(X, y, weights) == pytest.approx(expected)


def test_insurance_claims_match_mass():
    data = datasets.load("insurance")
    X = np.c_[data["X"], np.log(data["exposure"])]
    fitted = flat(offset=-1).fit(X, y := data["y"])
    published = [
        -1.810508,
        0.025868,
        0.038524,
        0.234205,
        0.429708,
        0.004632,
        -0.029294,
        -0.394432,
        -0.000355,
        -0.016737,
        1,
    ]
    assert_allclose(joined(fitted), published, atol=6e-7)
    assert fitted.score(X, y) == pytest.approx(1 - 51.42003 / 236.25896)
    mean = fitted.predict(X)
    assert fitted.sigma2_ == pytest.approx(np.sum((y - mean) ** 2 / mean) / 54)


def test_clotting_times_match_the_published_gamma_fit():
    x = np.log([5, 10, 15, 20, 30, 40, 60, 80, 100])[:, None]
    fitted = flat("gamma").fit(x, [118, 58, 42, 35, 27, 25, 21, 19, 18])
    assert_allclose(joined(fitted), [5.503225, -0.601916], atol=1e-5)


def test_an_offset_and_rates_with_weights_give_one_fit():
    x, counts, exposure = np.array([[1, 1.5, 2, 3], [0, 1, 2, 2], [1, 1, 2, 2]])
    by_offset = flat(offset=1).fit(np.c_[x, np.log(exposure)], counts)
    by_weights = flat().fit(x[:, None], counts / exposure, exposure)
    for fitted in by_offset, by_weights:
        assert_allclose(joined(fitted)[:2], [-1.0845508, 0.4114909], atol=1e-7)
    assert by_offset.sigma2_ == pytest.approx(by_weights.sigma2_)


@each_class
def test_an_offset_reaches_every_fold_scorer_and_path(cls):
    X, y = make_amounts(1)
    exposure = np.random.default_rng(1).integers(1, 30, len(y))
    counts = np.random.default_rng(2).poisson(exposure * (y + 0.2))
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(years=np.log(exposure))
    # Folds of equal exposure, so that both forms give a fold the same share.
    halves = [
        (np.arange(150), np.arange(150, 300)),
        (np.arange(150, 300), np.arange(150)),
    ]
    frame, counts = pd.concat([frame, frame]), np.r_[counts, counts + exposure % 3]
    X, exposure = np.r_[X, X], np.r_[exposure, exposure]
    by_offset = cls(likelihood="poisson", offset="years", cv=halves).fit(frame, counts)
    scales = {
        name: getattr(by_offset, name + "_") for name in ("sigma2", *cls._scale_names)
    }
    by_weights = cls(likelihood="poisson", **scales).fit(X, counts / exposure, exposure)
    assert_close(by_offset.predict(frame), by_weights.predict(X) * exposure, 1e-6)

    fixed = by_offset.set_params(cv=None, **scales)
    expected = [
        by_weights.fit(X[a], (counts / exposure)[a], exposure[a]).score(
            X[b], (counts / exposure)[b], exposure[b]
        )
        for b, a in halves
    ]
    assert_close(cross_val_score(fixed, frame, counts, cv=KFold(2)), expected, 1e-6)
    path = map_path(fixed, frame, counts, scales=[1e-12])
    assert path.intercepts[0] == pytest.approx(np.log(counts.sum() / exposure.sum()))


@each_class
@pytest.mark.parametrize("storage", STORAGES)
def test_a_gaussian_offset_is_subtracted_from_y(cls, storage):
    X, y = make_data()
    fitted = fit(cls(offset=0, bounds=(None, 0.5)), X, y, None, storage)
    expected = fit(cls(bounds=(None, 0.5)), X[:, 1:], y - X[:, 0], None, storage)
    assert_close(fitted.predict(X), expected.predict(X[:, 1:]) + X[:, 0], 1e-6)
    assert fitted.score(X, y) == pytest.approx(
        r2_score(y - X[:, 0], expected.predict(X[:, 1:]))
    )


@pytest.mark.parametrize("likelihood", ["gaussian", "poisson"])
@pytest.mark.parametrize("with_mean", [True, False])
def test_a_standardised_offset_is_refused(likelihood, with_mean):
    pipeline = make_pipeline(
        StandardScaler(with_mean=with_mean), MAPRidge(likelihood=likelihood, offset=0)
    )
    with pytest.raises(ValueError, match="offset column has been standardised"):
        pipeline.fit(*make_amounts(1))


@pytest.mark.parametrize("offset", ["years", 6, 1.0, True, np.ones(150)])
def test_an_offset_must_be_a_column(offset):
    with pytest.raises(ValueError, match="offset"):
        flat(offset=offset).fit(*make_amounts(1))


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_array])
def test_rows_without_exposure_contribute_nothing(container):
    X, y = make_amounts(1)
    X[:7, 5], y[:7] = -np.inf, 0
    estimator = MAPLasso(likelihood="poisson", offset=5, compute_posterior=True)
    expected, X = fit(estimator, X[7:], y[7:]), container(X)
    assert_same_fit(estimator.fit(X, y), expected, 1e-6)
    assert_array_equal(estimator.predict(X)[:7], 0)
    assert_array_equal(estimator.predict(X, quantiles=[0.99])[:7], 0)
    assert estimator.score(X, y) == pytest.approx(expected.score(X[7:], y[7:]))
    y[[2, 4]] = 1
    with pytest.raises(ValueError, match=r"exposure of 0.*\[2, 4\]"):
        estimator.fit(X, y)
    assert_same_fit(estimator.fit(X, y, np.arange(150) >= 7), expected, 1e-6)


def test_unscaled_columns_and_large_counts_are_fitted():
    data = datasets.load("insurance")
    X = np.c_[data["X"], data["exposure"]]
    assert_stationary(flat().fit(X, data["y"]), X, data["y"])
    data = datasets.load("patents")
    X = sparse.csr_array((data["data"], data["indices"], data["indptr"]))
    for estimator in MAPRidge(1.0, sigma2=1.0), MAPLasso():
        assert_stationary(
            estimator.set_params(likelihood="poisson").fit(X, data["y"]), X, data["y"]
        )


def test_a_start_far_below_the_counts_is_recovered_from():
    rng = np.random.default_rng(0)
    X = rng.uniform(5, 10, (100, 4))
    fitted = flat(fit_intercept=False).fit(X, rng.poisson(np.exp(X.mean(axis=1))))
    assert_allclose(fitted.coef_, 0.25, atol=0.01)


@each_class
@pytest.mark.parametrize("power", [1, 1.5])
@pytest.mark.parametrize("scale", ["auto", 1.0, np.inf])
@pytest.mark.parametrize("value", [0, 3])
def test_a_constant_y_is_predicted(cls, power, scale, value):
    X, y = make_amounts(1)
    fitted = with_scale(cls, scale, likelihood=Tweedie(power)).fit(X, 0 * y + value)
    assert np.isfinite(joined(fitted)).all()
    assert_allclose(fitted.predict(X), value, atol=1e-9)


def test_a_flat_feature_whose_counts_are_all_zero_is_refused():
    X, y = make_amounts(1)
    with pytest.raises(ValueError, match="no finite fit"):
        flat().fit(np.c_[X, (y == 0) & (X[:, 0] > 0)], y)


@pytest.mark.parametrize(
    ("likelihood", "bad"),
    [("poisson", -1), ("gamma", 0), (Tweedie(), -0.1), ("poisson", np.nan)],
)
def test_y_outside_the_family_is_refused(likelihood, bad):
    X, y = make_amounts(2)
    y[3] = bad
    with pytest.raises(ValueError, match=r"y must be .*\[3\]|y contains NaN"):
        MAPRidge(likelihood=likelihood).fit(X, y)


@pytest.mark.parametrize(
    "likelihood", ["Poisson", None, Tweedie(0.5), Tweedie("1"), Tweedie]
)
def test_unknown_likelihoods_are_refused(likelihood):
    with pytest.raises(ValueError, match=r"likelihood must be|power must be"):
        MAPRidge(likelihood=likelihood).fit(*make_amounts(2))


@each_class
@each_power
@pytest.mark.parametrize("unit", [1e-9, 1e12])
def test_the_units_of_y_move_only_the_intercept(cls, power, unit):
    X, y = make_amounts(power)
    plain, scaled = (cls(likelihood=Tweedie(power)).fit(X, y * u) for u in (1, unit))
    assert_close(scaled.predict(X), plain.predict(X) * unit, 1e-4)


@pytest.mark.parametrize(("power", "dispersion"), [(1, 5.0), (1.5, 2.0), (2, 0.3)])
def test_the_dispersion_is_learned(power, dispersion):
    X, y = make_amounts(power, 5000, dispersion=dispersion)
    assert MAPRidge(likelihood=Tweedie(power)).fit(X, y).sigma2_ == pytest.approx(
        dispersion, rel=0.1
    )


def test_each_target_is_a_regression_of_its_own():
    X, y = make_amounts(1)
    Y = np.c_[y, y[::-1] + 1]
    both = MAPLasso(likelihood="poisson").fit(X, Y)
    each = [MAPLasso(likelihood="poisson").fit(X, column) for column in Y.T]
    assert_close(both.predict(X).T, [one.predict(X) for one in each])
    assert both.score(X, Y) == pytest.approx(
        np.mean([one.score(X, c) for one, c in zip(each, Y.T)])
    )


def test_a_grid_can_vary_the_power():
    X, y = make_amounts(1.5)
    search = GridSearchCV(
        MAPRidge(likelihood=Tweedie()),
        {"likelihood__power": [1.2, 1.7]},
        error_score="raise",
    )
    assert len(set(search.fit(X, y).cv_results_["mean_test_score"])) == 2


def test_partial_fit_is_refused():
    with pytest.raises(ValueError, match="partial_fit cannot be exact"):
        IncrementalMAPRegressor(flat()).partial_fit(*make_amounts(1))
