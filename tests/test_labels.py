"""Whatever carries labels is aligned to the columns' labels, or refused."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn.base import clone

from sklearn_regpriors import IncrementalMAPRegressor, MAPRidge

from .helpers import assert_close, assert_same_fit, each_class, make_data, with_scale

STRINGS, INTEGERS = list("abcdef"), [3, 0, 5, 1, 4, 2]
ORDER = [4, 2, 0, 5, 3, 1]
VALUES = np.linspace(0.1, 1.1, 6)
COVARIANCE = np.diag(VALUES**2) + 0.05 * np.outer(VALUES, VALUES)

each_labelling = pytest.mark.parametrize(
    "labels",
    [STRINGS, INTEGERS, [10, 20, 30, 40, 50, 60]],
    ids=["strings", "positions shuffled", "integers"],
)


def shuffled(series):
    """In an order other than X's: sorted, so that labels 0 to 5 look like positions."""
    is_sorted = series.index.is_monotonic_increasing
    return series.iloc[ORDER] if is_sorted else series.sort_index()


def fit_frame(estimator, X, y, storage):
    if storage == "streamed":
        return IncrementalMAPRegressor(estimator).fit(X, y)
    return estimator.fit(X, y)


each_route = pytest.mark.parametrize("storage", ["dense", "streamed"])


@each_class
@each_labelling
@each_route
@pytest.mark.parametrize(
    "parameter", ["scale", "prior_mean", "relative_scale", "bounds"]
)
def test_a_series_follows_the_column_labels(cls, labels, storage, parameter):
    def estimator(values):
        if parameter == "scale":
            return with_scale(cls, values, sigma2=2.0)
        values = (None, values) if parameter == "bounds" else values
        return with_scale(cls, 0.3, sigma2=2.0, **{parameter: values})

    X, y = make_data()
    labelled = estimator(shuffled(pd.Series(VALUES, labels)))
    fitted = fit_frame(labelled, pd.DataFrame(X, columns=labels), y, storage)
    assert_same_fit(fitted, estimator(VALUES).fit(X, y))


@each_labelling
def test_feature_groups_follow_the_column_labels(labels):
    X, y = make_data()
    groups = list("uuuvvv")
    ridge = MAPRidge(feature_groups=shuffled(pd.Series(groups, labels)))
    expected = MAPRidge(feature_groups=groups).fit(X, y)
    assert_same_fit(ridge.fit(pd.DataFrame(X, columns=labels), y), expected, 1e-5)


@each_class
@each_labelling
def test_a_frame_of_scales_follows_the_column_labels(cls, labels):
    X, y = make_data()
    y, scales = np.c_[y, -y], np.array([VALUES, 3 * VALUES])
    frame = pd.DataFrame(scales, columns=labels).iloc[:, ORDER]
    fitted = with_scale(cls, frame, sigma2=2.0).fit(pd.DataFrame(X, columns=labels), y)
    assert_same_fit(fitted, with_scale(cls, scales, sigma2=2.0).fit(X, y))


@each_route
@pytest.mark.parametrize(
    ("library", "labels"),
    [("pandas", STRINGS), ("pandas", INTEGERS), ("polars", STRINGS)],
    ids=["pandas", "pandas integers", "polars"],
)
def test_a_covariance_follows_the_column_labels(storage, library, labels):
    X, y = make_data()
    K = pd.DataFrame(COVARIANCE, labels, labels).iloc[ORDER, ORDER]
    frame = pd.DataFrame(X, columns=labels)
    if library == "polars":
        K, frame = pl.from_pandas(K), pl.from_pandas(frame)
    fitted = fit_frame(MAPRidge(1.0, sigma2=2.0, prior_covariance=K), frame, y, storage)
    expected = MAPRidge(1.0, sigma2=2.0, prior_covariance=COVARIANCE).fit(X, y)
    assert_same_fit(fitted, expected)


@each_class
@each_route
@pytest.mark.parametrize("targets", [["u", "v"], [1, 0]], ids=str)
def test_noise_variances_follow_the_targets_labels(cls, storage, targets):
    X, y = make_data()
    y = np.c_[y, -y]
    estimator = with_scale(cls, 0.3, sigma2=pd.Series([1.0, 9.0], targets).iloc[::-1])
    fitted = fit_frame(estimator, X, pd.DataFrame(y, columns=targets), storage)
    assert_same_fit(fitted, with_scale(cls, 0.3, sigma2=[1.0, 9.0]).fit(X, y))


@pytest.mark.parametrize("library", [pd, pl], ids=["pandas", "polars"])
def test_as_prior_follows_reordered_columns(library):
    X, y = make_data()
    X *= np.geomspace(0.1, 10, 6)
    first, second = (
        library.DataFrame(dict(zip(STRINGS, A.T))) for A in (X[:30], X[30:])
    )
    prior = MAPRidge(compute_posterior=True).fit(first, y[:30]).as_prior()
    expected = clone(prior).fit(second, y[30:])
    fitted = clone(prior).fit(second[[STRINGS[j] for j in ORDER]], y[30:])
    assert_close(fitted.coef_, expected.coef_[ORDER])
    assert_close(fitted.posterior_.std, expected.posterior_.std[ORDER])


OTHERS = list("abcdez")


@pytest.mark.parametrize(
    ("parameter", "value"),
    [
        ("prior_mean", pd.Series(VALUES, OTHERS)),
        ("prior_mean", pd.Series(VALUES, INTEGERS)),
        ("tau2", pd.DataFrame([VALUES, VALUES], columns=OTHERS)),
        ("prior_covariance", pd.DataFrame(COVARIANCE, OTHERS, OTHERS)),
        ("prior_covariance", pl.DataFrame(COVARIANCE, OTHERS)),
        ("sigma2", pd.Series([1.0, 2.0], ["u", "z"])),
    ],
    ids=["Series", "integer Series", "scales", "pandas", "polars", "sigma2"],
)
def test_labels_that_match_no_column_are_refused(parameter, value):
    X, y = make_data()
    X, y = pd.DataFrame(X, columns=STRINGS), pd.DataFrame({"u": y, "v": -y})
    with pytest.raises(ValueError, match=parameter):
        MAPRidge(**{parameter: value}).fit(X, y)


TOWNS = ["town_a", "town_b", "town_big_c", "town_*", "x[0]", "x0"]


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({"town_?": 2}, [2, 2, 1, 2, 1, 1]),
        ({"town_*": 2}, [1, 1, 1, 2, 1, 1]),  # it is a column's own name
        ({"x[0]": 2}, [1, 1, 1, 1, 2, 1]),
        ({"town_a": 3, "town*": 2}, [3, 2, 2, 2, 1, 1]),
        ({"*": 4, "town_big*": 3, "town*": 2}, [2, 2, 3, 2, 4, 4]),
        ({"town_b*": 2, "*_big_c": 2}, [1, 2, 2, 1, 1, 1]),
    ],
)
@pytest.mark.parametrize("name", ["relative_scale", "prior_mean"])
def test_a_key_may_be_a_pattern(name, given, expected):
    X, y = make_data()
    expected = np.where(np.equal(expected, 1), name == "relative_scale", expected)
    by_name = MAPRidge(0.1, **{name: given}).fit(pd.DataFrame(X, columns=TOWNS), y)
    assert_same_fit(by_name, MAPRidge(0.1, **{name: expected}).fit(X, y))


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"tau2": {"Town_*": 1}}, "match no column"),
        ({"tau2": {"tow*": 1, "*n_a": 2}}, "both match 'town_a'"),
        ({"offset": "x?"}, "match no column"),
    ],
)
def test_a_pattern_that_is_unclear_is_refused(params, message):
    X, y = make_data()
    with pytest.raises(ValueError, match=message):
        MAPRidge(**params).fit(pd.DataFrame(X, columns=TOWNS), y)
