"""Bad input is refused by name, and a failed fit changes nothing."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.exceptions import NotFittedError

from sklearn_regpriors import (
    MAPLasso,
    MAPRidge,
    SoftThresholdElasticNet,
)

from .helpers import (
    MODELS,
    each_class,
    each_stored,
    fit,
    make_data,
    model,
)

REFUSAL = (ValueError, TypeError)
NAMES = list("abcdef")
BAD_SCALES = [-1.0, np.nan, "large", None, [1.0, 2.0], [1, 1, 1, 1, 1, -1]]
BAD_VALUES = {
    "sigma2": [0, -1.0, np.inf, np.nan, "noise"],
    "prior_mean": [np.nan, np.inf, "zero", [0.0, 1.0]],
    "relative_scale": [-1.0, np.nan, [1.0, 2.0]],
    "bounds": [0.0, (1.0, 0.0), (0.0, np.nan), (0, 1, 2), ([0.0, 0.0], 1.0)],
    "standardize": ["yes"],
    "fit_intercept": ["no"],
    "criterion": ["aic", None],
    "cv": ["five"],
    "one_se": ["yes"],
    "compute_posterior": ["yes"],
    "tol": [-1.0, np.nan, "tight"],
    "max_iter": [0, 1.5],
    "warm_start": ["yes"],
    "n_jobs": ["all"],
}
K = np.eye(6)


@each_class
@pytest.mark.parametrize(
    ("parameter", "value"),
    [(key, value) for key, values in BAD_VALUES.items() for value in values],
    ids=str,
)
def test_a_bad_parameter_is_named(cls, parameter, value):
    with pytest.raises(REFUSAL, match=parameter):
        cls(**{parameter: value}).fit(*make_data())


@pytest.mark.parametrize(
    ("cls", "parameter"),
    [
        (MAPRidge, "tau2"),
        (MAPLasso, "b"),
        (SoftThresholdElasticNet, "b"),
        (SoftThresholdElasticNet, "tau2"),
    ],
)
@pytest.mark.parametrize("value", BAD_SCALES, ids=str)
def test_a_bad_scale_is_named(cls, parameter, value):
    with pytest.raises(REFUSAL, match=rf"\b{parameter}\b"):
        cls(**{parameter: value}).fit(*make_data())


@pytest.mark.parametrize(
    ("cause", "estimator"),
    [
        ("cv", MAPRidge(criterion="evidence", cv=3)),
        ("cv", MAPLasso(criterion="evidence", cv=3)),
        ("one_se", MAPLasso(criterion="evidence", one_se=True)),
        ("bounds", MAPRidge(criterion="loo", bounds=(0, 1))),
        ("criterion", MAPLasso(criterion="loo")),
        ("criterion", SoftThresholdElasticNet(criterion="loo")),
        ("feature_groups", MAPRidge(1.0, feature_groups=[0, 0, 0, 1, 1, 1])),
        ("feature_groups", MAPRidge(feature_groups=[0, 1])),
        ("feature_groups", MAPRidge(feature_groups=[0, 1] * 3, criterion="cv")),
        ("prior_covariance", MAPRidge(prior_covariance=K, feature_groups=[0, 1] * 3)),
        ("bounds", MAPRidge(prior_covariance=K, bounds=(0, 1), criterion="evidence")),
        ("prior_covariance", MAPRidge(np.arange(1.0, 7), prior_covariance=K)),
        ("prior_covariance", MAPRidge(prior_covariance=np.eye(5))),
        ("prior_covariance", MAPRidge(prior_covariance=K - 0.5)),
        ("prior_covariance", MAPRidge(prior_covariance=np.tri(6))),
        ("prior_covariance", MAPRidge(prior_covariance=K * np.nan)),
        ("bounds", MAPLasso(0.0, prior_mean=2.0, bounds=(0, 1))),
        ("set_output", MAPLasso({"a": 1.0})),
        ("set_output", MAPRidge(prior_mean=len)),
        ("set_output", MAPRidge(feature_groups=str.lower)),
    ],
)
def test_a_request_without_meaning_is_refused(cause, estimator):
    with pytest.raises(ValueError, match=cause):
        estimator.fit(*make_data())


@each_class
def test_a_name_that_matches_no_column_is_quoted(cls):
    X, y = make_data()
    with pytest.raises(ValueError, match="aera"):
        cls(prior_mean={"aera": 1.0}).fit(pd.DataFrame(X, columns=NAMES), y)


@each_stored(MODELS)
@pytest.mark.parametrize(
    ("where", "value", "cause"),
    [
        (0, np.nan, "NaN"),
        (0, -np.inf, "inf"),
        (0, 1e200, r"1e\+?100|large"),
        (1, np.nan, "NaN"),
        (1, np.inf, "inf"),
        (2, np.nan, "sample_weight"),
        (2, np.inf, "sample_weight"),
        (2, -1.0, "sample_weight"),
    ],
)
def test_one_bad_value_is_named(name, storage, where, value, cause):
    arrays = [*make_data(), np.ones(40)]
    arrays[where].flat[-2] = value
    with pytest.raises(ValueError, match=cause):
        fit(model(name), *arrays, storage)


@each_class
@pytest.mark.parametrize(
    ("cause", "spoil"),
    [
        ("string", lambda X, y: (pd.DataFrame(X).replace(X[0, 0], "red"), y)),
        ("samples|rows", lambda X, y: (X, y[:-1])),
        ("sample_weight", lambda X, y: (X, y, np.ones(39))),
        ("zero", lambda X, y: (X, y, np.zeros(40))),
        ("2D|2-D", lambda X, y: (X[:, 0], y)),
        ("0 sample", lambda X, y: (X[:0], y[:0])),
        ("[Cc]omplex", lambda X, y: (X * 1j, y)),
    ],
)
def test_malformed_data_is_named(cls, cause, spoil):
    with pytest.raises(REFUSAL, match=cause):
        cls().fit(*spoil(*make_data()))


@each_class
@pytest.mark.parametrize(
    "frame", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"]
)
def test_predict_refuses_reordered_columns_and_nan(cls, frame):
    X, y = make_data()
    columns = dict(zip(NAMES, X.T))
    fitted = cls().fit(frame(columns), y)
    with pytest.raises(ValueError, match="order"):
        fitted.predict(frame(columns)[NAMES[::-1]])
    with pytest.raises(ValueError, match="NaN"):
        fitted.predict(frame(columns | {"f": np.full(40, np.nan)}))


@each_class
def test_a_failed_fit_leaves_the_estimator_as_it_was(cls):
    X, y = make_data()
    other = pd.DataFrame(X[:, :3], columns=NAMES[:3])
    estimator = cls(prior_mean=np.zeros(6))
    with pytest.raises(ValueError, match="prior_mean"):
        estimator.fit(other, y)
    with pytest.raises(NotFittedError):
        estimator.predict(X)
    before = pickle.dumps(sorted(vars(estimator.fit(X, y)).items()))
    with pytest.raises(ValueError, match="prior_mean"):
        estimator.fit(other, y)
    assert pickle.dumps(sorted(vars(estimator).items())) == before


def test_units_too_far_apart_for_a_variance_are_refused():
    X, y = make_data()
    with pytest.raises(ValueError, match="Rescale"):
        MAPRidge().fit(X * 1e-90, y * 1e90)


@pytest.mark.parametrize("library", [pd, pl])
def test_a_column_of_dates_is_refused_by_name(library):
    days = np.arange(5).astype("datetime64[D]").astype("datetime64[ms]")
    X = library.DataFrame({"size": np.arange(5.0), "sold": days})
    with pytest.raises(ValueError, match="sold"):
        MAPLasso().fit(X, np.arange(5.0))
