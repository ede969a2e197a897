"""The estimators behave as scikit-learn expects."""

import inspect
import pickle
import threading

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.feature_selection import SelectFromModel
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import (
    check_dataframe_column_names_consistency,
    parametrize_with_checks,
)

import sklearn_regpriors
from sklearn_regpriors import (
    IncrementalMAPRegressor,
    Quantile,
    SpikeAndSlabRegressor,
    StudentT,
    Tweedie,
)

from .glm import CLASSIFIERS, given
from .helpers import (
    BY_FOLDS,
    CLASSES,
    GIVEN,
    MODELS,
    assert_same_fit,
    each,
    each_class,
    each_stored,
    fit,
    make_data,
    make_weights,
    model,
    with_scale,
)

CHECKED = [
    *(cls() for cls in CLASSES),
    *(with_scale(cls, 1.0, sigma2=1.0) for cls in CLASSES),
    *(IncrementalMAPRegressor(with_scale(cls, 1.0, sigma2=1.0)) for cls in CLASSES),
    *(cls() for cls in CLASSIFIERS),
    *(given(cls, 1.0) for cls in CLASSIFIERS),
    *(cls(likelihood=x) for cls, x in zip(CLASSES, ["poisson", "gamma", Tweedie()])),
    *(
        with_scale(cls, 1.0, sigma2=1.0, likelihood=x)
        for cls, x in zip(CLASSES, [Tweedie(), "poisson", "gamma"])
    ),
    *(
        cls(likelihood=x)
        for cls, x in zip(CLASSES, ["student_t", "laplace", Quantile(0.6)])
    ),
    *(
        with_scale(cls, 1.0, sigma2=1.0, likelihood=x)
        for cls, x in zip(CLASSES, ["laplace", StudentT(4), "student_t"])
    ),
    SpikeAndSlabRegressor(),
    SpikeAndSlabRegressor(1, slab_tau2=1.0, tau2=0, sigma2=1.0),
    IncrementalMAPRegressor(SpikeAndSlabRegressor()),
]


@parametrize_with_checks(CHECKED)
def test_estimator_checks_pass(estimator, check, monkeypatch):
    monkeypatch.setenv("SCIPY_ARRAY_API", "1")  # or the array API check skips itself
    check(estimator)


@pytest.mark.parametrize("estimator", CHECKED, ids=repr)
def test_column_names_are_consistent(estimator):
    check_dataframe_column_names_consistency(type(estimator).__name__, clone(estimator))


@each(MODELS)
def test_pickles_and_clones_predict_the_same(name):
    X, y = make_data()
    fitted = model(name, compute_posterior=True).fit(X, y)
    expected = fitted.predict(X, return_std=True)
    loaded = pickle.loads(pickle.dumps(fitted))
    assert_array_equal(loaded.predict(X, return_std=True), expected)
    mean, std = clone(fitted).fit(X, y).predict(X, return_std=True)
    assert_array_equal(mean, expected[0])
    # The sampler's loops are vectorised or not by where their arrays lie in memory.
    assert_allclose(std, expected[1], rtol=1e-13)


@each_class
def test_pickles_name_no_private_module(cls):
    fitted = cls(compute_posterior=True).fit(*make_data())
    assert b"sklearn_regpriors._" not in pickle.dumps(fitted)


@each_class
def test_cross_val_score_of_a_pipeline_finds_the_signal(cls):
    pipeline = make_pipeline(StandardScaler(), cls())
    assert cross_val_score(pipeline, *make_data(100)).mean() > 0.85


@each(GIVEN)
def test_parallel_grid_search_equals_the_serial_one(name):
    grid = {"tau2" if name == "ridge" else "b": [1e-3, 1e-2, 1.0]}
    serial, parallel = (
        GridSearchCV(model(name), grid, n_jobs=n_jobs).fit(*make_data())
        for n_jobs in (None, 2)
    )
    assert parallel.best_index_ == serial.best_index_ == 2
    assert parallel.best_score_ == pytest.approx(serial.best_score_)


@pytest.mark.parametrize(("name", "threshold"), [("lasso", None), ("enet", 1e-5)])
def test_select_from_model_keeps_the_support(name, threshold):
    X, y = make_data(100, noise=0.1)
    selector = SelectFromModel(model(name, b=0.2), threshold=threshold).fit(X, y)
    assert_array_equal(selector.get_support(indices=True), [0, 1, 2])


@each(BY_FOLDS)
def test_weights_and_groups_are_routed(name):
    X, y = make_data()
    metadata = {"sample_weight": make_weights(40), "groups": np.arange(40) % 8}
    expected = model(name, cv=GroupKFold(4)).fit(X, y, **metadata)
    with sklearn.config_context(enable_metadata_routing=True):
        last = clone(expected).set_fit_request(sample_weight=True, groups=True)
        pipeline = make_pipeline(last).fit(X, y, **metadata)
    assert_same_fit(pipeline[-1], expected)


@each_class
def test_return_std_is_routed(cls):
    X, y = make_data()
    with sklearn.config_context(enable_metadata_routing=True):
        last = cls(compute_posterior=True).set_predict_request(return_std=True)
        routed = make_pipeline(last).fit(X, y).predict(X, return_std=True)
    assert_array_equal(routed, last.predict(X, return_std=True))


@each_class
def test_html_repr_works_before_and_after_fit(cls):
    for estimator in (cls(), IncrementalMAPRegressor(cls())):
        assert cls.__name__ in estimator._repr_html_()
        assert cls.__name__ in estimator.fit(*make_data())._repr_html_()
        assert not hasattr(estimator, "alpha")


@each_class
def test_a_refit_forgets_the_previous_fit(cls):
    X, y = make_data()
    estimator = cls(compute_posterior=True)
    estimator.fit(pd.DataFrame(X, columns=list("abcdef")), y)
    estimator.set_params(**with_scale(cls, 1.0, sigma2=1.0).get_params()).fit(X, y)
    assert not hasattr(estimator, "feature_names_in_")
    assert getattr(estimator, "posterior_", None) is None
    assert estimator.search_ is None
    assert estimator.criterion_ is None


@each(BY_FOLDS)
@pytest.mark.parametrize("in_pipeline", [False, True])
def test_groups_are_routed_to_the_splitter_under_an_alias(name, in_pipeline):
    X, y = make_data()
    sites = np.arange(40) % 8
    expected = model(name, cv=GroupKFold(4)).fit(X, y, groups=sites)
    with sklearn.config_context(enable_metadata_routing=True):
        estimator = model(name, cv=GroupKFold(4).set_split_request(groups="site"))
        (make_pipeline(estimator) if in_pipeline else estimator).fit(X, y, site=sites)
    assert_same_fit(estimator, expected)


@each_class
@pytest.mark.parametrize("routing", [False, True])
def test_metadata_that_nothing_asked_for_is_refused(cls, routing):
    with (
        sklearn.config_context(enable_metadata_routing=routing),
        pytest.raises((TypeError, ValueError), match="sample_wieght"),
    ):
        cls().fit(*make_data(), sample_wieght=np.ones(40))


@each_stored(["ridge", "ridge-evidence", "lasso-cv", "enet"])
@pytest.mark.parametrize("fit_intercept", [True, False])
def test_the_intercept_is_a_numpy_scalar(name, storage, fit_intercept):
    fitted = fit(model(name, fit_intercept=fit_intercept), *make_data(), None, storage)
    assert isinstance(fitted.intercept_, np.float64)


@each(sklearn_regpriors.__all__)
def test_public_names_show_their_source(name):
    public = getattr(sklearn_regpriors, name)
    keyword = "class" if inspect.isclass(public) else "def"
    assert f"{keyword} {name}" in inspect.getsource(public)


@each_class
def test_pickles_of_results_and_streams_name_no_private_module(cls):
    fitted = cls(compute_posterior=True).fit(*make_data())
    stream = IncrementalMAPRegressor(cls()).fit(*make_data())
    for kept in (cls(), fitted.posterior_, fitted.summary(), stream):
        assert b"sklearn_regpriors._" not in pickle.dumps(kept)


@each(BY_FOLDS)
def test_n_jobs_of_none_follows_joblibs_configuration(name):
    def uses_threads(n_jobs):
        seen = set()
        threading.setprofile(
            lambda frame, *_: seen.add(frame.f_globals.get("__name__"))
        )
        try:
            model(name, n_jobs=n_jobs).fit(*make_data(30, 40))
        finally:
            threading.setprofile(None)
        return any(str(module).startswith("sklearn_regpriors") for module in seen)

    assert uses_threads(2)
    assert not uses_threads(None)
    with joblib.parallel_config(n_jobs=2):
        assert uses_threads(None)
        assert not uses_threads(1)
