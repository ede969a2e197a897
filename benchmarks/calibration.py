"""Check that 90% intervals cover the truth, with every scale learned.

Each family is simulated several times. The interval score is the width plus 20 times
any miss, for predictions, and is shown over that of `BayesianRidge`.
"""

import argparse
from functools import partial
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy import special
from sklearn.linear_model import BayesianRidge

from benchmarks._data import dense_problem
from benchmarks._output import print_machine, print_table, progress
from sklearn_regpriors import MAPLasso, MAPRidge, SoftThresholdElasticNet

OURS = {"ridge": MAPRidge, "lasso": MAPLasso, "enet": SoftThresholdElasticNet}
N_TEST = 200


class Family(NamedTuple):
    n: int
    p: int
    n_effects: int
    r2: float
    correlation: float = 0.0
    positive: bool = False  # the effects are, and the fit has bounds=(0, None)

    def simulate(self, seed):
        """Return X, y and the true coefficients; the last rows are for testing."""
        X, _ = dense_problem(
            self.n + N_TEST, self.p, 1, correlation=self.correlation, seed=seed
        )
        rng, coef = np.random.default_rng([1, seed]), np.zeros(self.p)
        effects = rng.normal(size=self.n_effects)
        coef[rng.choice(self.p, self.n_effects, replace=False)] = (
            abs(effects) if self.positive else effects
        )
        coef *= np.sqrt(self.r2 / (1 - self.r2)) / np.std(X @ coef)
        return X, X @ coef + rng.normal(size=len(X)), coef


FAMILIES = [
    Family(20, 2, 2, 0.03),
    Family(20, 25, 25, 0.7),
    Family(20, 50, 3, 0.9),
    Family(100, 10, 10, 0.03),
    Family(100, 10, 10, 0.99, 0.9),
    Family(30, 60, 60, 0.7, 0.5),
    Family(100, 500, 500, 0.3),
    Family(200, 100, 5, 0.5, 0.9),
    Family(100, 1000, 5, 0.8),
    Family(50, 5000, 3, 0.9, 0.5),
    Family(2000, 50, 50, 0.3, 0.5),
    Family(100, 20, 20, 0.5, 0.5, positive=True),
    Family(100, 200, 5, 0.8, positive=True),
]


def interval_score(lower, upper, y):
    return np.mean(upper - lower + 20 * np.maximum(np.maximum(lower - y, y - upper), 0))


def trial(name, family, seed):
    """Return what one fit covers, its and the peer's scores, and its sd over error."""
    (X, y, coef), n = family.simulate(seed), family.n
    fit = OURS[name](
        compute_posterior=True, bounds=(0, None) if family.positive else None
    )
    lower, upper = fit.fit(X[:n], y[:n]).posterior_.interval(0.9).T
    covered = (lower <= coef) & (coef <= upper)
    lower, upper = fit.predict(X[n:], quantiles=[0.05, 0.95]).T
    predicted, std = fit.predict(X[n:], return_std=True)
    centre, width = BayesianRidge().fit(X[:n], y[:n]).predict(X[n:], return_std=True)
    width = width * special.ndtri(0.95)
    return {
        "all": covered,
        "found": covered[(coef != 0) & (fit.coef_ != 0)],
        "predictions": (lower <= y[n:]) & (y[n:] <= upper),
        "score": [interval_score(lower, upper, y[n:])],
        "peer": [interval_score(centre - width, centre + width, y[n:])],
        "sd": [np.sqrt(np.mean(std**2) / np.mean((y[n:] - predicted) ** 2))],
    }


def measure(name, family, n_trials, n_jobs=None):
    trials = Parallel(n_jobs)(delayed(trial)(name, family, i) for i in range(n_trials))
    pooled = {key: np.concatenate([t[key] for t in trials]) for key in trials[0]}
    return {
        "coefficients": pooled["all"].mean(),
        "effects found": pooled["found"].mean(),
        "predictions": pooled["predictions"].mean(),
        "score": pooled["score"].mean() / pooled["peer"].mean(),
        "worst sd/error": pooled["sd"].max(),
    }


class Treatment(NamedTuple):
    """A flat feature with an effect of 0.5, which the p controls predict."""

    n: int
    p: int
    sparse: bool
    confounded: bool  # whether the controls act on y as they do on the treatment

    def covers(self, name, seed):
        C, _ = dense_problem(self.n, self.p, 1, correlation=0.5, seed=seed)
        rng = np.random.default_rng([1, seed])
        sizes = (
            1 / np.arange(1, self.p + 1) ** 2
            if self.sparse
            else rng.normal(size=self.p)
        )
        shared, other = (x / x.std() for x in (C @ sizes, C @ sizes[::-1]))
        treatment = 2 * shared + rng.normal(size=self.n)
        y = (
            0.5 * treatment
            + (shared if self.confounded else other)
            + rng.normal(size=self.n)
        )
        fit = OURS[name](relative_scale=[np.inf] + [1] * self.p, compute_posterior=True)
        lower, upper = fit.fit(np.c_[treatment, C], y).posterior_.interval(0.9)[0]
        return lower <= 0.5 <= upper


TREATMENTS = [
    Treatment(*shape, sparse, confounded)
    for shape, sparse in [((200, 100), True), ((200, 100), False), ((100, 300), True)]
    for confounded in (True, False)
]


def print_treatments(names, n_trials):
    rows = []
    for case in TREATMENTS:
        progress(str(case))
        rows.append(case._asdict())
        for name in names:
            covered = Parallel(-1)(
                delayed(case.covers)(name, i) for i in range(n_trials)
            )
            rows[-1][name] = f"{np.mean(covered):.2f}"
    print_table("A flat feature that the others predict", rows)


def print_families(title, families, measure, n_trials):
    rows = []
    for family in families:
        progress(f"{title} {family}")
        results = measure(family, n_trials, n_jobs=-1)
        rows.append(family._asdict() | {k: f"{v:.2f}" for k, v in results.items()})
    print_table(title, rows)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=40)
    parser.add_argument("--models", nargs="+", choices=list(OURS), default=list(OURS))
    args = parser.parse_args()
    print_machine()
    for name in args.models:
        print_families(name, FAMILIES, partial(measure, name), args.trials)
    print_treatments(args.models, 3 * args.trials)


if __name__ == "__main__":
    main()
