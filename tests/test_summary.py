"""The table of coefficients, and asking for uncertainty."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import integrate, stats
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from sklearn_regpriors import (
    MAPLasso,
    MAPLogisticRidge,
    MAPRidge,
    SoftThresholdElasticNet,
    SpikeAndSlabRegressor,
    Summary,
)

from .helpers import GIVEN, each, each_class, make_data, model

NAMES = ["area", "age", "<b>rooms</b>", "d", "e", "f"]


def named_fit(estimator):
    X, y = make_data()
    estimator.set_params(compute_posterior=True)
    return estimator.fit(pd.DataFrame(X, columns=NAMES), y)


@each_class
def test_the_frame_holds_the_posterior_by_name(cls):
    fitted = named_fit(cls())
    frame, posterior = fitted.summary(level=0.8).to_frame(), fitted.posterior_
    assert list(frame.index) == ["intercept", *NAMES]
    assert list(frame) == ["map", "mean", "sd", "lower", "upper", "p_positive"]
    assert_allclose(frame["map"], np.r_[fitted.intercept_, fitted.coef_])
    assert_allclose(frame["mean"], np.r_[posterior.intercept_mean, posterior.mean])
    assert_allclose(frame["sd"], np.r_[posterior.intercept_std, posterior.std])
    assert_allclose(frame[["lower", "upper"]][1:], posterior.interval(0.8))


def test_the_gaussian_probability_of_being_positive():
    frame = named_fit(model("ridge", fit_intercept=False)).summary().to_frame()
    assert list(frame.index) == NAMES
    assert_allclose(frame["p_positive"], stats.norm.cdf(frame["mean"] / frame["sd"]))


@each(GIVEN)
def test_an_interval_ends_at_zero_at_the_probability_of_being_positive(name):
    fitted = named_fit(model(name))
    positive = fitted.summary().to_frame().loc["e", "p_positive"]
    ends = fitted.posterior_.interval(abs(2 * positive - 1))[4]
    assert np.abs(ends).min() < 1e-3 * fitted.posterior_.std[4]


@each_class
def test_the_text_gives_names_scales_and_conditions_but_no_p_values(cls):
    text = str(named_fit(cls()).summary())
    for word in [*NAMES, "sigma2", "df", "evidence", "conditional"]:
        assert word.lower() in text.lower()
    assert not re.search(r"P>\||Pr\(>", text)


@each_class
def test_html_escapes_column_names(cls):
    html = named_fit(cls()).summary()._repr_html_()
    assert "<table" in html
    assert "&lt;b&gt;rooms" in html
    assert "<b>rooms" not in html


@each_class
def test_uncertainty_passes_through_a_pipeline(cls):
    X, y = make_data()
    X = pd.DataFrame(X, columns=NAMES)
    scaler = StandardScaler().set_output(transform="pandas")
    pipeline = make_pipeline(scaler, cls(compute_posterior=True)).fit(X, y)
    expected = pipeline[-1].predict(scaler.transform(X), return_std=True)
    assert_allclose(pipeline.predict(X, return_std=True), expected)
    assert_allclose(pipeline.predict(X, quantiles=[0.1, 0.5])[:, 1], expected[0])
    assert "area" in str(pipeline[-1].summary())


@each_class
def test_without_a_posterior_the_error_says_what_to_set(cls):
    X, y = make_data()
    fitted = cls().fit(X, y)
    calls = [
        lambda: fitted.predict(X, return_std=True),
        lambda: fitted.predict(X, quantiles=[0.5]),
        fitted.summary,
    ]
    for call in calls + ([fitted.as_prior] if cls is MAPRidge else []):
        with pytest.raises(ValueError, match="compute_posterior"):
            call()


@pytest.mark.parametrize("bad", [-0.1, 1.5, np.nan])
def test_a_level_that_is_no_probability_is_refused(bad):
    X, y = make_data()
    fitted = model("ridge", compute_posterior=True).fit(X, y)
    with pytest.raises(ValueError, match="quantiles"):
        fitted.predict(X, quantiles=[bad])
    for call in (fitted.summary, fitted.posterior_.interval):
        with pytest.raises(ValueError, match="level"):
            call(bad)


@pytest.mark.parametrize(
    ("names", "label"),
    [
        (["intercept", "b"], "(intercept)"),
        (["intercept", "(intercept)"], "((intercept))"),
    ],
)
def test_a_feature_named_intercept_keeps_its_own_row(names, label):
    X, y = make_data()
    fitted = MAPRidge(compute_posterior=True)
    fitted.fit(pd.DataFrame(X[:, :2], columns=names), y)
    expected = {label: fitted.intercept_, **dict(zip(names, fitted.coef_))}
    assert fitted.summary().to_frame()["map"].to_dict() == expected


def test_control_characters_in_names_leave_the_table_aligned():
    X, y = make_data()
    names = ["a\nb", "a\tb", "a\rb", "\x1b[0m", "a\u2028b", "größe m²"]
    fitted = MAPRidge(compute_posterior=True).fit(pd.DataFrame(X, columns=names), y)
    rows = str(fitted.summary()).split("\n\n")[0].splitlines()
    shown = [r"a\nb", r"a\tb", r"a\rb", r"\x1b[0m", r"a\u2028b", "größe m²"]
    assert [row.split("  ")[0] for row in rows[2:]] == shown
    assert len(set(map(len, rows))) == 1
    assert list(fitted.summary().to_frame().index[1:]) == names


@each_class
def test_rows_are_sorted_by_effect_whatever_the_units(cls):
    X, y = make_data()
    frame = pd.DataFrame(X * [1e3, 1, 1e-3, 1, 1, 1], columns=NAMES)[NAMES[::-1]]
    fitted = cls(standardize=True, compute_posterior=True).fit(frame, y)
    whole, cut = fitted.summary().to_frame(), fitted.summary(sort="effect", top=3)
    assert cut.to_frame().equals(whole.loc[["intercept", *NAMES[:3]]])
    assert "The leading 3 of 6 features" in str(cut)
    assert list(fitted.summary(top=2).to_frame().index[1:]) == ["age", "area"]
    clear = fitted.summary(sort="clarity").to_frame()[1:]
    assert abs(clear["mean"] / clear["sd"]).is_monotonic_decreasing
    for bad in {"sort": "inclusion"}, {"top": 0}, {"feature_names": ["a"]}:
        with pytest.raises(ValueError, match=next(iter(bad))):
            fitted.summary(**bad)


def test_a_spike_and_slab_sorts_by_inclusion():
    fitted = SpikeAndSlabRegressor(relative_scale=[1, 1, 1, 1, 0, np.inf])
    table = fitted.fit(*make_data()).summary(sort="inclusion").to_frame()
    assert table["inclusion"].is_monotonic_decreasing
    assert list(table.loc[["x4", "x5"], "prior_sd"]) == [0, np.inf]


@pytest.mark.parametrize(
    ("b", "tau2"),
    [(np.inf, 0.04), (0.3, np.inf), (0.3, 0.04), (0.01, 0.9), (0.01, 1.1)],
)
def test_the_prior_sd_is_in_the_units_of_the_data(b, tau2):
    X, y = make_data()
    sizes = [1, 2, 0, np.inf, 1, 1]
    fitted = SoftThresholdElasticNet(
        b, tau2, relative_scale=sizes, standardize=True, compute_posterior=True
    ).fit(X, y)
    mass, second = (
        integrate.quad(
            lambda w, k=k: w**k * np.exp(-w / b - w * w / tau2 / 2), 0, min(40 * b, 9)
        )[0]
        for k in (0, 2)
    )
    expected = np.sqrt(second / mass) * np.divide(sizes, X.std(axis=0))
    assert_allclose(fitted.summary().to_frame()["prior_sd"], [np.inf, *expected], 1e-6)
    assert "prior sd" in str(fitted.summary())


def test_the_prior_sd_of_a_covariance_and_of_each_class():
    (X, y), K = make_data(), np.diag(np.arange(1.0, 7) ** 2)
    K[0, 1] = K[1, 0] = 1
    fitted = MAPLogisticRidge(4.0, prior_covariance=K, compute_posterior=True)
    table = fitted.fit(X, np.argsort(y) % 3).summary().to_frame()
    assert_allclose(table["prior_sd"], [np.inf, 2, 4, 6, 8, 10, 12] * 3)


def test_a_pipeline_gives_its_names():
    X, y = make_data()
    pipeline = make_pipeline(StandardScaler(), MAPLasso(compute_posterior=True))
    pipeline.fit(pd.DataFrame(X, columns=NAMES), y)
    table = Summary.from_estimator(pipeline, 0.8, "effect", 2).to_frame()
    assert list(table.index) == ["intercept", "area", "age"]
    assert_allclose(table, pipeline[-1].summary(0.8, "effect", 2).to_frame())
    with pytest.raises(TypeError, match="got StandardScaler"):
        Summary.from_estimator(pipeline[0])
