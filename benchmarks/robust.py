"""Time the robust fits beside their peers, and check them on held-out rows.

The fits have flat priors, as the peers' have. quantreg's time is the best of its
methods, and needs R with that package.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from sklearn.linear_model import HuberRegressor, QuantileRegressor
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from benchmarks._data import dense_problem, stored_problem
from benchmarks._output import duration, print_machine, print_table
from benchmarks._timing import rested_time
from sklearn_regpriors import MAPRidge, Quantile

MAX_SIMPLEX_ROWS = 10_000
QUANTREG = """
args <- commandArgs(TRUE)
data <- matrix(readBin(args[1], "double", 1e8), as.integer(args[2]))
methods <- c("fn", if (nrow(data) > 1000) "pfn", if (nrow(data) <= 1e4) "br")
cat(min(sapply(rep(methods, 3), function(method) {
  start <- Sys.time()
  quantreg::rq.fit(cbind(1, data[, -1]), data[, 1], 0.5, method)
  as.numeric(Sys.time() - start, units = "secs")
})))
"""


def quantreg_time(rscript, X, y):
    with tempfile.NamedTemporaryFile() as file:
        np.vstack([y, X.T]).tofile(file.name)
        command = [rscript, "-e", QUANTREG, file.name, str(len(y))]
        return float(subprocess.run(command, capture_output=True, check=True).stdout)


def race(name, X, y, rscript):
    def seconds(model):
        model.fit(X[:200], y[:200])  # compile
        return rested_time(lambda: model.fit(X, y), 0.5)[0]

    median, t = (
        seconds(MAPRidge(np.inf, likelihood=x)) for x in ("laplace", "student_t")
    )
    simplex = (
        seconds(QuantileRegressor(alpha=0)) if len(y) <= MAX_SIMPLEX_ROWS else np.nan
    )
    return {
        "problem": f"{name} {X.shape}",
        "median fit": duration(median),
        "QuantileRegressor": f"{simplex / median:.2f}",
        "quantreg": f"{quantreg_time(rscript, X, y) / median:.2f}",
        "t fit": duration(t),
        "HuberRegressor": f"{seconds(HuberRegressor(max_iter=1000)) / t:.2f}",
    }


def print_held_out(folder):
    X, X_new, y, y_new = train_test_split(
        *stored_problem(folder / "cps1988.npz"), random_state=0
    )
    fit = MAPRidge(likelihood=Quantile(0.9), standardize=True).fit(X, y)
    print(f"\ncps1988, below Quantile(0.9): {np.mean(y_new < fit.predict(X_new)):.3f}")
    X, X_new, y, y_new = train_test_split(
        *stored_problem(folder / "ames.npz"), random_state=0
    )
    fit = MAPRidge(
        likelihood="student_t", standardize=True, compute_posterior=True
    ).fit(X, y)
    for level in 0.5, 0.9, 0.99:
        lower, upper = fit.predict(
            X_new, quantiles=[(1 - level) / 2, (1 + level) / 2]
        ).T
        print(
            f"ames, in the {level} interval:",
            np.mean((lower < y_new) & (y_new < upper)).round(3),
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    parser.add_argument("--rscript", default="Rscript", metavar="PATH")
    args = parser.parse_args()
    problems = {
        name: stored_problem(args.data / f"{name}.npz")
        for name in ("engel", "hitters", "crime", "cps1988")
    }
    for n, p in (5000, 20), (200_000, 20):
        X, y = dense_problem(n, p, p)
        problems[f"generated {n}"] = X, y + np.random.default_rng(1).standard_t(2, n)
    print_machine()
    rows = [race(name, scale(X), y, args.rscript) for name, (X, y) in problems.items()]
    print_table("Our times, and each peer's over ours", rows)
    print_held_out(args.data)


if __name__ == "__main__":
    main()
