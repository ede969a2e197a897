"""Generated and stored regression problems, each a pair (X, y)."""

import numpy as np
from scipy import sparse
from scipy.signal import lfilter


def dense_problem(n, p, n_signals, *, correlation=0.0, snr=5.0, seed=0):
    """Gaussian features, of which i and j correlate as ``correlation**|i - j|``."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p))
    if correlation:
        X[:, 1:] *= np.sqrt(1 - correlation**2)
        X = lfilter([1.0], [1.0, -correlation], X, axis=1)
    return X, _response(X, n_signals, snr, rng)


def sparse_problem(n, p, n_entries, n_signals, *, snr=5.0, seed=0):
    """A CSR matrix with about `n_entries` positive entries in random places."""
    rng = np.random.default_rng(seed)
    places = [rng.integers(size, size=n_entries, dtype=np.int32) for size in (n, p)]
    X = sparse.csr_matrix((rng.exponential(size=n_entries), places), shape=(n, p))
    return X, _response(X, n_signals, snr, rng)


def _response(X, n_signals, snr, rng):
    n, p = X.shape
    coef = np.zeros(p)
    coef[rng.choice(p, n_signals, replace=False)] = rng.standard_normal(n_signals)
    signal = X @ coef
    return signal + rng.normal(scale=signal.std() / np.sqrt(snr), size=n)


def draw_response(kind, eta, dispersion, rng):
    """Draw classes, counts or amounts for linear predictors of the shape (n, K)."""
    if kind == "multinomial":
        return (eta + rng.gumbel(size=eta.shape)).argmax(axis=1) * 1.0
    if kind == "binary":
        return (rng.logistic(size=len(eta)) < eta[:, 0]) * 1.0
    mean = np.exp(eta[:, 0])
    if kind == "gamma":
        return rng.gamma(1 / dispersion, mean * dispersion)
    if kind == "tweedie":  # of power 1.5
        n_claims = rng.poisson(2 * np.sqrt(mean) / dispersion)
        return rng.gamma(n_claims, dispersion * np.sqrt(mean) / 2)
    if dispersion > 1:
        mean = rng.gamma(mean / (dispersion - 1), dispersion - 1)
    return rng.poisson(mean) * 1.0


def stored_problem(path, max_rows=None):
    """Read an .npz file with y and either X or the arrays of a CSR matrix.

    A set with more than `max_rows` rows is cut to a fixed random sample of them.
    """
    with np.load(path) as file:
        y = file["y"]
        if "X" in file:
            X = file["X"]
        else:
            arrays = file["data"], file["indices"], file["indptr"]
            X = sparse.csr_matrix(arrays, shape=tuple(file["shape"]))
    if max_rows is not None and len(y) > max_rows:
        rows = np.random.default_rng(0).choice(len(y), max_rows, replace=False)
        X, y = X[rows], y[rows]
    return X.astype(np.float64), y.astype(np.float64)


def alpha_max(X, y):
    """The smallest `alpha` at which scikit-learn's lasso has no coefficient."""
    return np.abs(X.T @ (y - y.mean())).max() / len(y)
