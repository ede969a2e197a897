"""Time the other calls beside scikit-learn's nearest, start-up, and the posterior."""

import argparse
import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
from sklearn import linear_model as sk
from sklearn.base import clone
from sklearn.datasets import load_diabetes
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import GroupKFold
from sklearn.preprocessing import scale

from benchmarks._data import alpha_max, dense_problem, stored_problem
from benchmarks._output import duration, print_machine, print_table, progress, verdict
from benchmarks._timing import rested_time
from sklearn_regpriors import IncrementalMAPRegressor, MAPLasso, MAPRidge

COMPILE_TARGET, LATER_TARGET = 6.0, 0.7  # seconds
GIBBS_DRAWS, GIBBS_TARGET = 10_000, 50

# The cases below yield (what is timed, our call, the peer's name, the peer's call).


def fits(label, ours, peer, X, y, **options):
    calls = [partial(model.fit, X, y, **options) for model in (ours, peer)]
    return label, calls[0], type(peer).__name__, calls[1]


def equal_lassos(X, y):
    alpha = 0.02 * alpha_max(X, y)
    return MAPLasso(b=1 / (len(y) * alpha), sigma2=1.0), sk.Lasso(alpha)


def prediction_cases():
    X, y = dense_problem(1_000_000, 20, 10)
    train = X[:1000], y[:1000]
    ours, peer = (model.fit(*train) for model in equal_lassos(*train))
    for label, rows in [("one row", X[:1]), ("1,000,000x20", X)]:
        calls = [partial(model.predict, rows) for model in (ours, peer)]
        yield f"predict, {label}", calls[0], "Lasso", calls[1]
    models = MAPRidge(compute_posterior=True), sk.BayesianRidge()
    calls = [partial(m.fit(*train).predict, X, return_std=True) for m in models]
    yield "predict with return_std, 1,000,000x20", calls[0], "BayesianRidge", calls[1]


def many_target_cases():
    X, y = dense_problem(500, 100, 10)
    Y = y[:, None] + np.random.default_rng(1).normal(scale=y.std(), size=(500, 1000))
    label = "1,000 targets, 500x100"
    yield fits(f"{label}: ridge", MAPRidge(1.0, sigma2=1.0), sk.Ridge(), X, Y)
    peer = sk.RidgeCV(alpha_per_target=True)
    yield fits(f"{label}: learned ridge", MAPRidge(), peer, X, Y)
    yield fits(f"{label}: lasso", *equal_lassos(X, y), X, Y)


def option_cases(n, p):
    X, y = dense_problem(n, p, 20, correlation=0.5)
    weights = np.random.default_rng(1).uniform(0.5, 1.5, n)
    weights /= weights.mean()
    X32, y32 = X.astype(np.float32), y.astype(np.float32)
    lassos, ridges = equal_lassos(X, y), (MAPRidge(1.0, sigma2=1.0), sk.Ridge())
    for name, (ours, peer) in {"lasso": lassos, "ridge": ridges}.items():
        label = f"{name}, {n}x{p}"
        yield fits(label, ours, peer, X, y)
        yield fits(f"{label}: weights", ours, peer, X, y, sample_weight=weights)
        yield fits(f"{label}: float32", ours, peer, X32, y32)
        ours = clone(ours).set_params(bounds=(0, np.inf))
        peer = clone(peer).set_params(positive=True)
        yield fits(f"{label}: bounds", ours, peer, X, y)


def search_cases():
    X, y = dense_problem(1000, 100, 20, correlation=0.5)

    groups = np.arange(len(y)) // 10
    folds = list(GroupKFold().split(X, y, groups))
    ours = partial(MAPLasso(cv=GroupKFold()).fit, X, y, groups=groups)
    peer = partial(sk.LassoCV(cv=folds).fit, X, y)
    yield "groups of rows, 1000x100", ours, "LassoCV", peer

    ours = MAPRidge(feature_groups=np.arange(100) // 10)
    yield fits("10 groups of features, 1000x100", ours, sk.ARDRegression(), X, y)


def posterior_cases():
    for n, p in [(2000, 200), (100, 2000)]:
        X, y = dense_problem(n, p, 20)
        for name, estimator in {"ridge": MAPRidge, "lasso": MAPLasso}.items():
            ours, label = estimator(compute_posterior=True), f"{name}, {n}x{p}"
            yield fits(f"posterior of the {label}", ours, sk.BayesianRidge(), X, y)


def stream(model, X, y, n_chunks):
    for chunk in zip(np.split(X, n_chunks), np.split(y, n_chunks)):
        model.partial_fit(*chunk)
    return model.coef_


def stream_cases():
    for rows, n_chunks in [(1, 200), (100, 100), (10_000, 20)]:
        data = *dense_problem(rows * n_chunks, 50, 10), n_chunks
        yield (
            f"partial_fit, {n_chunks} chunks of {rows}x50, then coef_",
            lambda data=data: stream(IncrementalMAPRegressor(MAPRidge()), *data),
            "SGDRegressor",
            lambda data=data: stream(sk.SGDRegressor(random_state=0), *data),
        )


def call_rows():
    for cases in [
        prediction_cases(),
        many_target_cases(),
        option_cases(10_000, 200),
        option_cases(200, 3000),
        search_cases(),
        posterior_cases(),
        stream_cases(),
    ]:
        for label, our_call, peer, peer_call in cases:
            progress(label)
            our_call()  # compile
            ours = rested_time(our_call, budget=0.5)[0]
            with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
                theirs = rested_time(peer_call, budget=0.5)[0]
            yield {
                "call": label,
                "ours": duration(ours),
                "peer": peer,
                "its time": duration(theirs),
                "ratio": f"{theirs / ours:.2f}",
            }


FIRST_FIT = """
import sys, time
import sklearn.linear_model
from benchmarks._data import dense_problem, sparse_problem
X, y = {data}
start = time.perf_counter()
import sklearn_regpriors
sklearn_regpriors.{estimator}().fit(X, y)
middle = time.perf_counter()
sklearn_regpriors.{estimator}().fit(X, y)
print((middle - start) - (time.perf_counter() - middle), "numba" in sys.modules)
"""


def first_fit(estimator, data, cache):
    """Seconds that the import and a first fit add, and whether numba was loaded."""
    seconds, loaded = subprocess.check_output(
        [sys.executable, "-c", FIRST_FIT.format(estimator=estimator, data=data)],
        env=os.environ | {"NUMBA_CACHE_DIR": cache},
        text=True,
    ).split()
    return float(seconds), loaded == "True"


def start_up_rows():
    data = {
        "dense": "dense_problem(100, 20, 5)",
        "sparse": "sparse_problem(100, 200, 1000, 5)",
        "large dense": "dense_problem(600, 2000, 30)",
        "large sparse": "sparse_problem(1500, 4000, 60_000, 100)",
    }
    for estimator, storage in [
        ("MAPRidge", "dense"),
        ("MAPLasso", "dense"),
        ("MAPLasso", "sparse"),
        ("MAPRidge", "large dense"),
        ("SoftThresholdElasticNet", "large dense"),
        ("SoftThresholdElasticNet", "large sparse"),
        ("SpikeAndSlabRegressor", "dense"),
    ]:
        with tempfile.TemporaryDirectory() as cache:
            first, loaded = first_fit(estimator, data[storage], cache)
            later = min(first_fit(estimator, data[storage], cache)[0] for _ in range(2))
        compiling = max(first - later, 0) if loaded else 0
        yield {
            "fit": f"{estimator}(), {storage}",
            "loads numba": "yes" if loaded else "no",
            "first ever": duration(first),
            "of which compiling": duration(compiling),
            f"at most {COMPILE_TARGET:g} s": verdict(compiling <= COMPILE_TARGET),
            "later": duration(later),
            f"at most {LATER_TARGET:g} s": verdict(later <= LATER_TARGET),
        }


def gibbs_rows(folder):
    from tests.oracles import gibbs_lasso

    problems = {"diabetes": load_diabetes(return_X_y=True)}
    for name in ["eyedata", "gasoline"] if folder else []:
        problems[name] = stored_problem(folder / f"{name}.npz")
    for name, (X, y) in problems.items():
        progress(f"Gibbs on {name}")
        X, y = scale(X), scale(y)
        learned = MAPLasso().fit(X, y)
        b, sigma2 = learned.b_, learned.sigma2_
        model = MAPLasso(b, sigma2=sigma2, compute_posterior=True)
        ours, model = rested_time(partial(model.fit, X, y))
        gibbs = partial(gibbs_lasso, X, y, b, sigma2, GIBBS_DRAWS, 0)
        theirs, draws = rested_time(gibbs)
        posterior, sd = model.posterior_, draws.std(axis=0)
        shift = np.abs(posterior.mean - draws.mean(axis=0)) / sd
        yield {
            "set": name,
            "ours": duration(ours),
            "Gibbs": duration(theirs),
            "ratio": f"{theirs / ours:.0f}",
            f"at least {GIBBS_TARGET}": verdict(theirs / ours >= GIBBS_TARGET),
            "worst mean": f"{shift.max():.3f} sd",
            "worst sd": f"{np.abs(posterior.std / sd - 1).max():.1%}",
        }


def main():
    parts = ["calls", "start-up", "gibbs"]
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--data", type=Path, metavar="DIR", help="also run Gibbs on two sets from here")
    add("--parts", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    print_machine()
    if "calls" in args.parts:
        title = "Calls, both at default tolerances (the ratio is its time over ours)"
        print_table(title, list(call_rows()))
    if "start-up" in args.parts:
        title = "What importing and a first fit add, after scikit-learn's import"
        print_table(title, list(start_up_rows()))
    if "gibbs" in args.parts:
        title = (
            f"The lasso's posterior against {GIBBS_DRAWS:,} Gibbs draws "
            "(differences include the sampler's own noise)"
        )
        print_table(title, list(gibbs_rows(args.data)))


if __name__ == "__main__":
    main()
