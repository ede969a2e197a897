"""Check that 90% intervals cover the truth for classes, counts and amounts.

Every scale and dispersion is learned. With three classes, the intervals are those of
the difference between the first two classes' coefficients.
"""

import argparse
from functools import partial
from typing import NamedTuple

import numpy as np
from joblib import Parallel, delayed
from scipy import special

from benchmarks._data import dense_problem, draw_response
from benchmarks._models import ours
from benchmarks._output import print_machine
from benchmarks.calibration import print_families

N_TEST = 200


class Family(NamedTuple):
    kind: str  # "binary", "multinomial", "poisson", "tweedie" or "gamma"
    n: int
    p: int
    n_effects: int
    signal: float  # the standard deviation of η
    level: float = 0.0
    correlation: float = 0.0
    dispersion: float = 1.0

    def simulate(self, seed):
        """Return X, y, the coefficients and η; the last rows are for testing."""
        X, _ = dense_problem(
            self.n + N_TEST, self.p, 1, correlation=self.correlation, seed=seed
        )
        rng = np.random.default_rng([1, seed])
        coef = np.zeros((3 if self.kind == "multinomial" else 1, self.p))
        for row in coef:
            row[rng.choice(self.p, self.n_effects, replace=False)] = rng.normal(
                size=self.n_effects
            )
            row *= self.signal / np.std(X @ row)
        eta = X @ coef.T + self.level
        return X, draw_response(self.kind, eta, self.dispersion, rng), coef, eta


FAMILIES = [
    Family("binary", 30, 3, 3, 1),
    Family("binary", 100, 10, 10, 0.3),
    Family("binary", 60, 5, 5, 6),
    Family("binary", 1000, 10, 10, 1, level=-4),
    Family("binary", 200, 50, 50, 2, correlation=0.5),
    Family("binary", 100, 300, 300, 2),
    Family("binary", 300, 100, 5, 2, correlation=0.9),
    Family("binary", 200, 1000, 4, 3),
    Family("binary", 2000, 50, 50, 1, correlation=0.5),
    Family("multinomial", 150, 10, 10, 1),
    Family("multinomial", 200, 50, 2, 2, correlation=0.5),
    Family("poisson", 40, 5, 5, 0.5, level=1),
    Family("poisson", 500, 20, 20, 0.5, level=1, correlation=0.5, dispersion=5),
    Family("poisson", 2000, 20, 20, 0.5, level=-3),
    Family("poisson", 150, 300, 4, 0.8, level=1.5, dispersion=5),
    Family("tweedie", 500, 20, 20, 0.5, correlation=0.5, dispersion=3),
    Family("gamma", 100, 10, 10, 0.5, dispersion=0.5),
]


def trial(prior, family, seed):
    """Return which coefficients, found effects and predictions are covered."""
    (X, y, coef, eta), n = family.simulate(seed), family.n
    fit = ours(prior, family.kind, compute_posterior=True).fit(X[:n], y[:n])
    mode, ends = np.ravel(fit.coef_), fit.posterior_.interval(0.9).reshape(-1, 2).T
    if family.kind == "multinomial":
        draws, gap = fit.posterior_.sample(1000, 0), np.array([1, -1, 0])
        coef = gap @ coef
        mode = gap @ fit.coef_
        ends = np.quantile(gap @ draws, [0.05, 0.95], axis=0)
    coef = coef.ravel()
    covered = (ends[0] <= coef) & (coef <= ends[1])
    if hasattr(fit, "classes_"):  # here the truth is a probability
        eta = eta[n:]
        truth = special.softmax(np.c_[0 * eta, eta][:, -len(fit.classes_) :], axis=1)[
            :, 1
        ]
        lower, upper = fit.predict_proba(X[n:], quantiles=[0.05, 0.95])[:, 1].T
    else:
        truth, (lower, upper) = y[n:], fit.predict(X[n:], quantiles=[0.05, 0.95]).T
    return {
        "coefficients": covered,
        "effects found": covered[(coef != 0) & (mode != 0)],
        "predictions": (lower <= truth) & (truth <= upper),
    }


def measure(prior, family, n_trials, n_jobs=None):
    trials = Parallel(n_jobs)(delayed(trial)(prior, family, i) for i in range(n_trials))
    return {key: np.concatenate([t[key] for t in trials]).mean() for key in trials[0]}


def covers_treatment(prior, kind, seed, n=400, p=60):
    """A flat feature with an effect of 0.3, which confounding controls predict."""
    C, _ = dense_problem(n, p, 1, correlation=0.5, seed=seed)
    rng, shared = np.random.default_rng([1, seed]), C @ (1 / np.arange(1, p + 1) ** 2)
    treatment = shared + 0.7 * rng.normal(size=n)
    y = draw_response(kind, (0.3 * treatment + 0.5 * shared)[:, None], 1, rng)
    fit = ours(prior, kind, relative_scale=[np.inf] + [1] * p, compute_posterior=True)
    lower, upper = fit.fit(np.c_[treatment, C], y).posterior_.interval(0.9).ravel()[:2]
    return lower <= 0.3 <= upper


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=30)
    parser.add_argument("--priors", nargs="+", default=["ridge", "lasso"])
    args = parser.parse_args()
    print_machine()
    for prior in args.priors:
        print_families(prior, FAMILIES, partial(measure, prior), args.trials)
        for kind in "binary", "poisson":
            trials = (
                delayed(covers_treatment)(prior, kind, i)
                for i in range(3 * args.trials)
            )
            print(
                f"A confounded treatment, {kind}: {np.mean(Parallel(-1)(trials)):.2f}"
            )


if __name__ == "__main__":
    main()
