"""Threads, forks, fresh interpreters and the cache of compiled kernels."""

import os
import shutil
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from scipy import sparse
from threadpoolctl import ThreadpoolController, threadpool_info, threadpool_limits

from sklearn_regpriors import MAPLasso, MAPRidge, SoftThresholdElasticNet, _threads

from .helpers import (
    MODELS,
    PACKAGE,
    assert_same_fit,
    each,
    finish,
    fit,
    make_data,
    model,
    run_python,
)

PRELUDE = """
import sys
import numpy as np
import sklearn_regpriors
from sklearn_regpriors import MAPLasso, MAPRidge
X = np.random.default_rng(0).normal(size=(30, 50))
y = X[:, 0] + X[:, 1:].sum(axis=1) / 5
"""
LASSO = PRELUDE + "print(MAPLasso(1.0, sigma2=1.0).fit(X, y).coef_[0])"


def expected_output():
    X = np.random.default_rng(0).normal(size=(30, 50))
    y = X[:, 0] + X[:, 1:].sum(axis=1) / 5
    return pytest.approx(model("lasso", b=1.0, sigma2=1.0).fit(X, y).coef_[0])


def global_state():
    threads = {pool["filepath"]: pool["num_threads"] for pool in threadpool_info()}
    seed = np.random.get_state()
    settings = sklearn.get_config(), np.geterr(), list(warnings.filters)
    return threads, seed[1].tobytes(), seed[2], settings, dict(os.environ)


@each(MODELS)
def test_fits_are_repeatable(name):
    X, y = make_data(30, 40)
    assert_array_equal(model(name).fit(X, y).coef_, model(name).fit(X, y).coef_)


def test_concurrent_fits_agree_and_change_no_global_setting():
    X, y = make_data(80, 30)
    estimators = [model(name, n_jobs=2, compute_posterior=True) for name in MODELS]
    serial = [fit(estimator, X, y) for estimator in estimators]
    before = global_state()
    with ThreadPoolExecutor(4) as pool:
        threaded = list(
            pool.map(lambda estimator: fit(estimator, X, y), estimators * 3)
        )
    # Python's own catch_warnings, which scikit-learn uses, is not thread-safe.
    warnings.filters[:] = before[3][2]
    assert global_state() == before
    for actual, expected in zip(threaded, serial * 3):
        assert_same_fit(actual, expected)


def test_a_fit_in_a_fresh_process_changes_no_global_setting():
    code = """
import sklearn
from threadpoolctl import threadpool_info, threadpool_limits
def state():
    pools = [p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"]
    return pools, sklearn.get_config(), np.geterr()
threadpool_limits(2)
before = state()
MAPRidge().fit(X, y), MAPLasso(n_jobs=2).fit(X, y)
print(state() == before)
"""
    assert finish(run_python(PRELUDE + code)) == "True"


@pytest.mark.parametrize("n_blas_threads", [1, 2])
def test_sparse_folds_take_as_many_threads_as_blas_has(n_blas_threads, monkeypatch):
    rng, pools = np.random.default_rng(0), []
    X = sparse.random_array((1500, 2000), density=0.04, format="csr", rng=rng)
    y = X[:, :10].sum(axis=1) + 0.1 * rng.normal(size=1500)
    serial = MAPLasso(n_jobs=1).fit(X, y)
    monkeypatch.setattr(
        _threads,
        "ThreadPoolExecutor",
        lambda n: pools.append(n) or ThreadPoolExecutor(n),
    )
    with threadpool_limits(n_blas_threads):
        assert_same_fit(MAPLasso().fit(X, y), serial)
    assert set(pools) == {n_blas_threads} - {1}


def test_no_fit_limits_blas_even_for_a_moment(monkeypatch):
    X, y = make_data(300, 400)
    with threadpool_limits(2), monkeypatch.context() as patch:
        for pool in ThreadpoolController().lib_controllers:
            patch.setattr(type(pool), "set_num_threads", lambda *_: pytest.fail("set"))
        for cls in MAPRidge, MAPLasso, SoftThresholdElasticNet:
            for storage in "dense", "sparse":
                fit(cls(), X, y, None, storage)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_a_forked_child_fits_like_its_parent():
    code = """
import multiprocessing
def coef(n_jobs):
    return MAPLasso(n_jobs=n_jobs).fit(X, y).coef_
expected = coef(2)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(np.allclose(pool.map_async(coef, [None, 2]).get(120), expected))
"""
    assert finish(run_python(PRELUDE + code)) == "True"


def test_a_small_ridge_imports_neither_numba_nor_the_extras():
    code = """
from scipy import sparse
for data in (X, X[:, :5], sparse.csr_array(X)):
    MAPRidge(1.0, sigma2=1.0).fit(data, y)
    for criterion in ("evidence", "loo", "cv"):
        ridge = MAPRidge(criterion=criterion, compute_posterior=True).fit(data, y)
        ridge.predict(data, return_std=True)
print(sorted({"numba", "dask", "matplotlib"} & sys.modules.keys()))
"""
    assert finish(run_python(PRELUDE + code)) == "[]"


def test_kernels_run_where_no_cache_folder_can_be_written(tmp_path):
    # A file in place of each folder stops even a user whom permissions do not.
    copy = tmp_path / PACKAGE.name
    shutil.copytree(PACKAGE, copy, ignore=shutil.ignore_patterns("__pycache__"))
    for folder in {module.parent for module in copy.rglob("*.py")}:
        (folder / "__pycache__").touch()
    blocked = str(copy / "__pycache__" / "cache")
    process = run_python(
        f"{LASSO}\nassert sklearn_regpriors.__file__.startswith({str(copy)!r})",
        PYTHONPATH=str(tmp_path),
        **dict.fromkeys(["HOME", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"], blocked),
    )
    assert float(finish(process)) == expected_output()
    assert not list(tmp_path.rglob("*.nbi"))


def test_processes_compiling_at_once_leave_a_cache_that_is_reused(tmp_path):
    def cached():
        return {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*.nb[ic]")}

    racing = [run_python(LASSO, NUMBA_CACHE_DIR=str(tmp_path)) for _ in range(2)]
    outputs = [finish(process) for process in racing]
    written = cached()
    outputs.append(finish(run_python(LASSO, NUMBA_CACHE_DIR=str(tmp_path))))
    assert [float(output) for output in outputs] == [expected_output()] * 3
    assert written
    assert cached() == written


def test_a_damaged_cache_is_repaired_and_an_unwritable_one_ignored(tmp_path):
    kernel = """
import numpy as np
from sklearn_regpriors._solvers.kernels import kkt_ratios as kernel
one = np.ones(1)
ratio = kernel(np.array([[6.0]]), one, one, one, one, (-one, one)).item()
print(ratio, len(kernel.stats.cache_hits))
"""

    def run():
        return finish(run_python(kernel, NUMBA_CACHE_DIR=str(tmp_path)))

    compiled, loaded = "2.0 0", "2.0 1"
    assert run() == compiled
    (index,), (code,) = tmp_path.rglob("*.nbi"), tmp_path.rglob("*.nbc")
    for file, damaged in (index, b""), (code, code.read_bytes()[:99]), (index, b"junk"):
        file.write_bytes(damaged)
        assert [run(), run()] == [compiled, loaded]
    for file in code, index:  # a folder in its place stops any user from writing
        file.unlink()
        file.mkdir()
        assert run() == compiled
