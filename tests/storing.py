"""Pickle fitted objects with the answers that they give, for `test_stored_models`.

Run it with a release installed, on the oldest supported Python and scikit-learn:

    python tests/storing.py tests/stored/<version>-cases.pkl [NAME ...]
"""

import pickle
import sys
from copy import deepcopy
from pathlib import Path

import numpy as np
import pandas as pd

from sklearn_regpriors import (
    IncrementalMAPRegressor,
    MAPLasso,
    MAPLogisticLasso,
    MAPLogisticRidge,
    MAPRidge,
    Quantile,
    SoftThresholdElasticNet,
    SpikeAndSlabRegressor,
    StudentT,
    Tweedie,
)

FITTED = ["coef_", "intercept_", "sigma2_", "b_", "tau2_", "lambda1_", "lambda2_"]
MOMENTS = ["mean", "std", "intercept_mean", "intercept_std", "log_evidence"]


def features(case):
    """The rows, as a frame if the case has names. No frame is ever pickled."""
    names = case.get("names")
    return case["X"] if names is None else pd.DataFrame(case["X"], columns=names)


def of_posterior(posterior, case):
    return {
        **{name: getattr(posterior, name) for name in MOMENTS},
        "interval": posterior.interval(0.9),
        "covariance": posterior.covariance(),
        "sample": posterior.sample(2, random_state=0),
    }


def of_summary(summary, case):
    table = summary.to_frame()
    return {"table": table.to_numpy(), "rows": [str(row) for row in table.index]}


def of_model(model, case):
    X = features(case)
    return {
        **{name: getattr(model, name) for name in [*FITTED, "df_"]},
        "predict": model.predict(X),
        "std": model.predict(X, return_std=True)[1],
        "quantiles": model.predict(X, quantiles=[0.1, 0.8]),
        **{f"posterior {k}": v for k, v in of_posterior(model.posterior_, {}).items()},
        **of_summary(model.summary(), case),
    }


def of_spike_and_slab(model, case):
    return {
        "inclusion": model.inclusion_probability_,
        "inclusion of a set": model.posterior_.inclusion([1, 2]),
        "quantiles": model.predict(case["X"], quantiles=[0.1, 0.8]),
        **of_summary(model.summary(), case),
    }


def of_classifier(model, case):
    return {
        "probabilities": model.predict_proba(case["X"]),
        "quantiles": model.predict_proba(case["X"], quantiles=[0.1, 0.8]),
        **of_summary(model.summary(), case),
    }


def of_prior(prior, case):
    return of_model(deepcopy(prior).fit(features(case), case["y"]), case)


def of_stream(stream, case):
    """What the checkpoint answers as it is, and after the remaining rows."""
    paused, resumed = deepcopy(stream), deepcopy(stream)
    resumed.partial_fit(features(case), case["y"])
    names = ["coef_", "intercept_", "sigma2_", "n_samples_seen_"]
    return {
        "predict": paused.predict(features(case)),
        **{name: getattr(paused, name) for name in names},
        **{f"resumed {name}": getattr(resumed, name) for name in names},
    }


ASK = {
    "model": of_model,
    "posterior": of_posterior,
    "summary": of_summary,
    "spike and slab": of_spike_and_slab,
    "classifier": of_classifier,
    "prior": of_prior,
    "stream": of_stream,
}


def answers(case):
    return ASK[case["kind"]](case["object"], case)


def _data(n, p, n_targets=1, named=False):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n, p)) + 0.5
    y = X[:, :3] @ [[3, 1], [-2, 0], [1, 2]] + 4 + rng.normal(size=(n, 2))
    names = list("abcdefghij"[:p]) if named else None
    return {"X": X, "y": y[:, 0].copy() if n_targets == 1 else y, "names": names}


def _models():
    tall, wide, named = _data(30, 4), _data(7, 9), _data(30, 4, named=True)
    two, weights = _data(30, 3, n_targets=2), np.linspace(0, 2, 30)
    classes = {"ridge": MAPRidge, "lasso": MAPLasso, "enet": SoftThresholdElasticNet}
    for name, cls in classes.items():
        scales = [0.8] * (1 + (name == "enet"))
        special = [[np.inf, 0, 0.8, 0.8]] * len(scales)
        given = {"sigma2": 1.0, "prior_mean": {"b": -1.5}, "standardize": True}
        bare = {"sigma2": 1.0, "fit_intercept": False, "bounds": (0, 2.5)}
        yield f"{name} tall, weights", cls(), tall, weights
        yield f"{name} wide", cls(*scales, sigma2=1.0), wide, None
        yield f"{name} bounds, no intercept", cls(*scales, **bare), tall, None
        yield f"{name} two targets", cls(*scales, sigma2=[1.0, 2.0]), two, None
        yield f"{name} flat, pinned, names", cls(*special, **given), named, None
    K = 0.5 ** abs(np.subtract.outer(range(4), range(4)))
    yield "ridge no intercept", MAPRidge(fit_intercept=False), tall, None
    yield "ridge wide, flat", MAPRidge([np.inf] + [1] * 8, sigma2=1.0), wide, None
    yield "ridge least squares", MAPRidge(np.inf), tall, None
    yield "ridge prior_covariance", MAPRidge(prior_covariance=K), tall, None
    yield "ridge feature_groups", MAPRidge(feature_groups=list("uuvv")), named, None


def _cases():
    models = {}
    for name, model, data, weights in _models():
        model.set_params(compute_posterior=True)
        if isinstance(model, SoftThresholdElasticNet) and model.b == "auto":
            model.set_params(criterion="evidence")  # its table of candidates is short
        models[name] = model.fit(features(data), data["y"], sample_weight=weights)
        yield name, "model", model, {"X": data["X"][:3], "names": data["names"]}
    yield "bare posterior", "posterior", deepcopy(models["lasso wide"].posterior_), {}
    data, flat = _data(12, 5), [np.inf, 1, 1, 1, 1]
    spike = SpikeAndSlabRegressor(bounds=(None, [np.inf] * 4 + [1]), n_draws=50)
    yield "spike and slab", "spike and slab", spike.fit(data["X"], data["y"]), data
    lasso = MAPLasso(relative_scale=flat, compute_posterior=True)
    yield "debiased lasso", "model", lasso.fit(data["X"], data["y"]), data
    yield "summary", "summary", models["enet two targets"].summary(0.8), {}
    yield "as_prior", "prior", models["ridge tall, weights"].as_prior(), _data(6, 4)
    prior = models["ridge feature_groups"].as_prior()
    yield "as_prior, names", "prior", prior, _data(6, 4, named=True)
    for name, model, data in [
        ("ridge evidence, names", MAPRidge(), _data(40, 3, named=True)),
        ("ridge evidence, two targets", MAPRidge(), _data(40, 3, n_targets=2)),
        ("lasso cv", MAPLasso(), _data(40, 4)),
        ("lasso cv, two targets", MAPLasso(cv=2), _data(40, 3, n_targets=2)),
    ]:
        rest = data | {"X": data["X"][30:], "y": data["y"][30:]}
        for state, method in [("unsolved", "partial_fit"), ("solved", "fit")]:
            stream = IncrementalMAPRegressor(model)
            getattr(stream, method)(features(data)[:30], data["y"][:30])
            yield f"stream {name}, {state}", "stream", stream, rest


def _likelihood_cases():
    data = _data(12, 3)
    X, y, rows = data["X"], data["y"], {"X": data["X"][:3]}
    for name, likelihood, target in [
        ("counts", "poisson", np.round(abs(y))),
        ("amounts", Tweedie(1.5), abs(y)),
        ("quantile", Quantile(0.8), y),
        ("student", StudentT(), y),
    ]:
        model = MAPRidge(1.0, likelihood=likelihood, compute_posterior=True)
        yield name, "model", model.fit(X, target), rows
    two = MAPLogisticRidge(9.0, compute_posterior=True).fit(X[:, :1], y > np.median(y))
    yield "two classes", "classifier", two, {"X": X[:3, :1]}
    three = MAPLogisticLasso(compute_posterior=True)
    yield "three classes", "classifier", three.fit(X, np.argsort(y) % 3), rows


if __name__ == "__main__":
    cases = {}
    for name, kind, stored, data in (*_cases(), *_likelihood_cases()):
        if sys.argv[2:] and name not in sys.argv[2:]:
            continue
        case = {"kind": kind, "object": stored, **data}
        cases[name] = case | {"answers": answers(deepcopy(case))}
    Path(sys.argv[1]).write_bytes(pickle.dumps(cases, protocol=4))
