"""Dask input is reduced where it lies, in one pass."""

import os

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose
from sklearn.model_selection import KFold

from sklearn_regpriors import MAPLasso, MAPRidge

from .helpers import (
    GIVEN,
    MODELS,
    assert_close,
    assert_same_fit,
    each,
    each_class,
    fit,
    make_data,
    make_weights,
    model,
    tolerance,
    with_stream_folds,
)

ROWS = (13, 1, 0, 29, 17)


def watched(X, reads):
    """X as a Dask array that notes each block that is read."""

    def read(block, block_id=None):
        reads.append(block_id)
        return block

    return da.from_array(X, (10, -1)).map_blocks(read, meta=np.empty((0, 0)))


@each([name for name in MODELS if name != "ridge-loo"])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_arrays_in_any_chunks_equal_the_fit_in_memory(name, offset):
    X, y = make_data(60)
    X[:, 0] += offset
    weights = make_weights(60)
    lazy = da.from_array(X, (ROWS, 4)), da.from_array(y, 25), da.from_array(weights, 7)
    fitted = fit(model(name), *lazy)
    expected = fit(with_stream_folds(name, 60), X, y, weights)
    tol = 1e-9 if name in (*GIVEN, "ridge-evidence") else tolerance(name)
    assert_close(fitted.coef_, expected.coef_, tol)
    assert_same_fit(fitted, expected, tol)


@each([*GIVEN, "ridge-evidence"])
def test_data_frames_keep_their_names(name):
    X, y = make_data(60)
    frame = pd.DataFrame(X, columns=list("abcdef"))
    lazy = dd.from_pandas(frame.assign(y=y), npartitions=4)
    estimator = model(name, prior_mean={"b": -2.0}, standardize=True)
    fitted = fit(estimator, lazy[list("abcdef")], lazy["y"])
    assert_same_fit(fitted, estimator.fit(frame, y), 1e-9)
    assert list(fitted.feature_names_in_) == list("abcdef")
    assert_close(
        fitted.predict(lazy[list("abcdef")]).compute(), estimator.predict(frame)
    )


def test_several_targets_and_the_posterior():
    X, y = make_data(60)
    Y = np.c_[y, X[:, 4] - y]
    ridge = MAPRidge(compute_posterior=True)
    fitted = fit(ridge, da.from_array(X, (25, 6)), da.from_array(Y, (25, 2)))
    assert_same_fit(fitted, ridge.fit(X, Y), 1e-9)
    assert_close(fitted.posterior_.std, ridge.posterior_.std)


@each_class
def test_fit_reads_each_block_once_and_predict_reads_none(cls):
    X, y = make_data()
    reads = []
    fitted = cls(compute_posterior=True).fit(watched(X, reads), da.from_array(y, 10))
    assert sorted(reads) == [(i, 0) for i in range(4)]
    predicted = fitted.predict(watched(X, reads))
    _, std = fitted.predict(watched(X, reads), return_std=True)
    assert len(reads) == 4
    assert_close(dask.compute(predicted, std), fitted.predict(X, return_std=True))


@pytest.mark.parametrize(
    ("cause", "estimator", "p"),
    [
        ("loo", MAPRidge(criterion="loo"), 6),
        ("cv", MAPLasso(cv=KFold(3)), 6),
        ("features", MAPRidge(), 4001),
        ("tau2", MAPRidge(-1.0), 6),
    ],
)
def test_what_moments_cannot_do_is_refused_before_reading(cause, estimator, p):
    X, y = make_data(20, p)
    reads = []
    with pytest.raises(ValueError, match=cause):
        estimator.fit(watched(X, reads), da.from_array(y, 10))
    assert not reads


def test_nan_in_a_late_block_is_named():
    X, y = make_data()
    X[-1, 2] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        MAPRidge().fit(da.from_array(X, (10, 6)), da.from_array(y, 10))


def test_a_cluster_gives_the_same_fit_even_if_it_loses_a_worker(tmp_path):
    X, y = make_data(400)
    client_pid, marker = os.getpid(), tmp_path / "a worker died"

    def read(block, fatal, block_id=None):
        assert os.getpid() != client_pid
        if fatal and block_id[0] == 5 and not marker.exists():
            marker.touch()
            os._exit(1)
        return block

    def lazy(fatal):
        return da.from_array(X, (50, 6)).map_blocks(read, fatal, meta=np.empty((0, 0)))

    with (
        LocalCluster(
            n_workers=2,
            threads_per_worker=1,
            processes=True,
            host="127.0.0.1",
            dashboard_address="127.0.0.1:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=str(tmp_path),
        ) as cluster,
        Client(cluster),
    ):
        whole = MAPRidge().fit(lazy(False), da.from_array(y, 50))
        survivor = MAPRidge().fit(lazy(True), da.from_array(y, 50))
    assert marker.exists()
    assert_same_fit(whole, MAPRidge().fit(X, y), 1e-9)
    assert_same_fit(survivor, whole, 1e-12)


def test_a_masked_target_is_refused_beside_dask_rows():
    X, y = make_data()
    with pytest.raises(ValueError, match="masked"):
        MAPRidge().fit(da.from_array(X, chunks=10), np.ma.masked_greater(y, y.mean()))


def test_a_dask_frame_scores_like_its_rows():
    X, y = make_data()
    frame = pd.DataFrame(X).add_prefix("x").assign(y=y)
    lazy = dd.from_pandas(frame, npartitions=3)
    fitted = MAPRidge().fit(lazy.drop(columns="y"), lazy["y"])
    expected = fitted.score(frame.drop(columns="y"), y)
    assert_allclose(fitted.score(lazy.drop(columns="y"), lazy["y"]), expected)
