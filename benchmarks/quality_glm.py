"""Held-out log loss and deviance at the defaults, over scikit-learn's tuned models.

Classes are compared with ``LogisticRegressionCV(scoring="neg_log_loss")``, and counts
and amounts with a 13-point `GridSearchCV` over `TweedieRegressor`. Dense features are
standardised on the training rows. Each set is split three to one, several times.
"""

import argparse
import warnings
from pathlib import Path
from statistics import geometric_mean

import numpy as np
from joblib import Parallel, delayed
from scipy import sparse
from sklearn.linear_model import LogisticRegressionCV, TweedieRegressor
from sklearn.metrics import log_loss, mean_tweedie_deviance
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.preprocessing import StandardScaler

from benchmarks._data import stored_problem
from benchmarks._models import CLASSIFIERS, ours
from benchmarks._output import Saved, print_machine, print_table, progress
from benchmarks._speed.glm_peers import POWERS

SETS = {
    "binary": "saheart pima endometrial sonar musk spam nass "
    "colon leukemia singh imdb_tfidf",
    "multinomial": "glass hsb2 dna srbct",
    "poisson": "insurance ohlsson biochemists nmes patents",
    "gamma": "autoclaims",
    "tweedie": "claims5y",
}


def load(path):
    """Return X, y and weights. With an exposure, y is the rate."""
    X, y = stored_problem(path)
    with np.load(path) as file:
        weights = file["exposure"] if "exposure" in file else np.ones(len(y))
    return X[weights > 0], y[weights > 0] / weights[weights > 0], weights[weights > 0]


def peer(kind):
    if kind not in POWERS:
        return LogisticRegressionCV(scoring="neg_log_loss")
    model = TweedieRegressor(power=POWERS[kind], solver="newton-cholesky")
    return GridSearchCV(model, {"alpha": np.logspace(-4, 2, 13)})


def held_out(model, kind, data, seed):
    strata = None if kind in POWERS else data[1]
    X, X_new, y, y_new, weights, weights_new = train_test_split(
        *data, stratify=strata, random_state=seed
    )
    if not sparse.issparse(X):
        X, X_new = map(StandardScaler().fit(X).transform, (X, X_new))
    with warnings.catch_warnings(
        action="ignore" if hasattr(model, "scoring") else "default"
    ):
        model.fit(X, y, **({"sample_weight": weights} if np.ptp(weights) else {}))
    if kind in POWERS:
        return mean_tweedie_deviance(
            y_new, model.predict(X_new), sample_weight=weights_new, power=POWERS[kind]
        )
    return log_loss(y_new, model.predict_proba(X_new))


def mean_loss(model, kind, data):
    n_splits = 20 if len(data[1]) < 1000 else 1 if data[0].shape[1] > 1e4 else 4
    losses = (delayed(held_out)(model, kind, data, seed) for seed in range(n_splits))
    return float(np.mean(Parallel(-1)(losses)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--peer-errors", type=Path, metavar="FILE")
    parser.add_argument("--skip", nargs="+", default=[], metavar="NAME")
    args = parser.parse_args()
    saved, tables = Saved(args.peer_errors), {"Classes": [], "Counts and amounts": []}
    for kind, names in SETS.items():
        for name in (x for x in names.split() if x not in args.skip):
            progress(name)
            data = load(args.data / f"{name}.npz")
            theirs = saved.get(name, lambda: mean_loss(peer(kind), kind, data))  # noqa: B023
            ratios = {
                x: mean_loss(ours(x, kind), kind, data) / theirs for x in CLASSIFIERS
            }
            tables["Counts and amounts" if kind in POWERS else "Classes"].append(
                (name, ratios)
            )
    print_machine()
    for title, rows in tables.items():
        means = {x: geometric_mean(row[x] for _, row in rows) for x in CLASSIFIERS}
        print_table(
            title,
            [
                {"set": name} | {x: f"{v:.3f}" for x, v in row.items()}
                for name, row in [*rows, ("geometric mean", means)]
            ],
        )
    saved.print_reuse("peers' errors")


if __name__ == "__main__":
    main()
