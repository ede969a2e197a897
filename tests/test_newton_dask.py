"""Classes and counts through Dask: a few passes give the fit in memory."""

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.metrics import log_loss
from sklearn.model_selection import train_test_split

from sklearn_regpriors import (
    MAPLasso,
    MAPLogisticLasso,
    MAPLogisticRidge,
    MAPRidge,
    Tweedie,
)

from . import datasets
from .glm import assert_stationary, each_classifier, given, make_amounts, make_classes
from .helpers import assert_close, each_class, make_weights


def lazy(*arrays, rows=500):
    return [da.from_array(a, (rows, *a.shape[1:])) for a in arrays]


def counted(X, reads):
    """X as a Dask array that logs each read of its first block."""

    def read(block, block_id):
        reads.extend([1] * (block_id[0] == 0))
        return block

    return lazy(X)[0].map_blocks(read, meta=X[:0])


@each_classifier
@pytest.mark.parametrize("is_sorted", [False, True])
def test_given_scales_give_the_fit_in_memory(cls, is_sorted):
    X, y = make_classes(2000)
    order = np.argsort(y * is_sorted, kind="stable")
    X, y, weights = X[order], np.array(["a", "b"])[y[order]], make_weights(2000)
    options = {
        "standardize": True,
        "class_weight": "balanced",
        "offset": 5,
        "bounds": (-1, None),
    }
    expected = given(cls, 0.05, **options).fit(X, y, weights)
    fitted = clone(expected).fit(*lazy(X, y, weights))
    assert_close(
        fitted.predict_proba(*lazy(X)).compute(), expected.predict_proba(X), 1e-6
    )
    assert_array_equal(fitted.predict(*lazy(X)).compute(), expected.predict(X))
    assert fitted.score(*lazy(X, y)) == expected.score(X, y)


@each_classifier
def test_a_classifier_learns_its_scale_in_few_passes(cls):
    (X, y), reads = make_classes(4000, 20), []
    fitted = cls().fit(counted(X, reads), y)
    assert len(reads) <= 9
    assert_stationary(fitted, X, y)
    assert (
        abs(fitted.predict_proba(X) - cls().fit(X, y).predict_proba(X)).mean() < 0.015
    )


@each_class
@pytest.mark.parametrize("power", [1, 1.5, 2])
def test_counts_learn_scale_and_dispersion_in_few_passes(cls, power):
    (X, y), reads = make_amounts(power, 4000, 20, dispersion=2.0), []
    fitted = cls(likelihood=Tweedie(power)).fit(counted(X, reads), y)
    assert len(reads) <= 9
    assert_stationary(fitted, X, y)
    expected = clone(fitted).fit(X, y)
    assert fitted.sigma2_ == pytest.approx(expected.sigma2_, rel=0.02)
    assert fitted.score(*lazy(X, y)) == pytest.approx(expected.score(X, y), abs=0.005)


def test_a_frame_with_exposure_and_an_empty_partition():
    X, y = make_amounts(1, 2000)
    frame = pd.DataFrame(X, columns=list("abcdef")).assign(y=y)
    frame.loc[1000:1010, ["f", "y"]] = -np.inf, 0
    estimator = MAPLasso(0.1, sigma2=1.0, likelihood="poisson", offset="f")
    expected = clone(estimator).fit(frame[500:].drop(columns="y"), frame.y[500:])
    parts = dd.from_pandas(frame, 4)
    parts = parts.map_partitions(lambda part: part[part.index >= 500])
    assert_close(
        estimator.fit(parts.drop(columns="y"), parts.y).coef_, expected.coef_, 1e-6
    )


def test_a_first_step_that_overshoots_is_shortened():
    rng = np.random.default_rng(0)
    X = rng.exponential(size=(2000, 2))
    y = rng.poisson(np.exp(1.5 * X[:, 0] - 3))
    assert_stationary(
        MAPRidge(1.0, sigma2=1.0, likelihood="poisson").fit(*lazy(X, y)), X, y
    )


@pytest.mark.parametrize(
    "estimator", [MAPLogisticRidge(9.0), MAPLogisticRidge(), MAPLogisticLasso(2.0)]
)
def test_the_posterior_of_a_rare_class_is_that_in_memory(estimator):
    X, y = make_classes(300, 3)
    y[np.flatnonzero(y)[8:]] = 0
    estimator = clone(estimator).set_params(compute_posterior=True)
    found, expected = (
        clone(estimator).fit(*data).posterior_
        for data in (lazy(X, y, rows=100), (X, y))
    )
    assert np.max(abs(found.mean - expected.mean) / expected.std) < 0.05
    assert_allclose(found.std, expected.std, rtol=0.05)


def test_groups_are_learned():
    X, y = make_classes(2000, 20)
    estimator = MAPLogisticRidge(feature_groups=[0] * 3 + [1] * 17)
    found, expected = (
        clone(estimator).fit(*data).feature_groups_ for data in (lazy(X, y), (X, y))
    )
    assert_allclose(found.tau2, expected.tau2, rtol=0.2)


@pytest.mark.parametrize("is_complete", [False, True])
def test_separation_under_a_flat_prior_is_refused(is_complete):
    X, y = make_classes(600)
    X[:, 5] = y * (is_complete | (X[:, 5] > 1))
    with pytest.raises(ValueError, match="separate the classes"):
        MAPLogisticRidge(np.inf).fit(*lazy(X, y))


def test_three_classes_are_refused():
    with pytest.raises(ValueError, match="only two classes"):
        MAPLogisticRidge().fit(*lazy(*make_classes(k=3)))


@each_classifier
@pytest.mark.parametrize("name", ["musk", "sonar"])
def test_separable_rows_learn_a_scale_that_predicts(cls, name):
    data = datasets.load(name)
    X, X_new, y, y_new = train_test_split(data["X"], data["y"], random_state=0)
    found, expected = (
        log_loss(y_new, cls(standardize=True).fit(*rows).predict_proba(X_new))
        for rows in (lazy(X, y, rows=100), (X, y))
    )
    assert found < 1.15 * expected
