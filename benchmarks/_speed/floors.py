"""The time of the work that an exact method cannot skip, for Gaussian noise."""

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator, cg

from benchmarks._timing import rested_time

MOST_FACTORISED = 4000  # the order past which sparse data is not factorised
EXACT = 1e-10  # the relative residual at which an iteration counts as exact


def floor_of(job, X, y, alphas):
    """Return the seconds, or None where no such work is known."""
    n, p = X.shape
    tall = X if n >= p else X.T
    if job.task == "ridge" and sparse.issparse(X):
        return _products_of_an_iteration(X, y, n * alphas[0])
    if job.task in ("ridge", "ridge-search") and min(n, p) <= MOST_FACTORISED:
        factorise = np.linalg.cholesky if job.task == "ridge" else np.linalg.eigvalsh
        return rested_time(lambda: factorise(_gram(tall) + np.eye(min(n, p))))[0]
    # An L1 fit to wide data needs only a few of the columns.
    if n >= p and not sparse.issparse(X) and job.task != "grid":
        return rested_time(lambda: _gram(X))[0]
    return None


def _gram(X):
    gram = X.T @ X
    return gram.toarray() if sparse.issparse(gram) else gram


def _products_of_an_iteration(X, y, penalty):
    """Count the steps of conjugate gradients on the kernel, and time their products."""
    transpose, steps = X.T, []

    def multiply(dual):
        image = X @ (transpose @ (dual - dual.mean()))
        return image - image.mean() + penalty * dual

    system = LinearOperator((len(y), len(y)), multiply, dtype=float)
    cg(system, y - y.mean(), rtol=EXACT, callback=steps.append)
    return len(steps) * rested_time(lambda: X @ (transpose @ y))[0]
