"""Each numerical method, called directly, so that no threshold can hide it."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse

from sklearn_regpriors import _speed
from sklearn_regpriors._data import Data, Gram, Moments, Split, split_data
from sklearn_regpriors._data.build import rows_of
from sklearn_regpriors._solvers import Box, Penalty, Profile, Ray, Spectrum, Stopping
from sklearn_regpriors._solvers.l1.active_set import ActiveSet
from sklearn_regpriors._solvers.l1.descent import coordinate_descent
from sklearn_regpriors._solvers.l1.dual import dual_newton
from sklearn_regpriors._solvers.l1.screening import Screening
from sklearn_regpriors._solvers.ridge.covariance import invert
from sklearn_regpriors._solvers.ridge.direct import dual_cholesky, primal_cholesky
from sklearn_regpriors._solvers.ridge.iterative import conjugate_gradients
from sklearn_regpriors._solvers.ridge.krylov import Krylov
from sklearn_regpriors._solvers.ridge.lanczos import Lanczos
from sklearn_regpriors._solvers.ridge.tridiagonal import factored_eigen

from . import oracles
from .helpers import assert_close, make_data, make_weights

TALL, WIDE = (130, 60), (60, 130)
each_shape = pytest.mark.parametrize("shape", [TALL, WIDE], ids=["tall", "wide"])
each_rows = pytest.mark.parametrize("storage", ["dense", "sparse"])
each_storage = pytest.mark.parametrize("storage", ["dense", "sparse", "moments"])


@pytest.fixture(autouse=True)
def float_rules():
    with np.errstate(all="ignore", invalid="raise"):
        yield


class Case:
    """A weighted problem, beside its explicit centred and weighted Z and t."""

    def __init__(self, shape, storage):
        X, y = make_data(*shape, density=0.6)
        weights, p = make_weights(len(y)), shape[1]
        self.Z, self.t = oracles.whiten(X, y, weights)
        stored = sparse.csr_array(X) if storage == "sparse" else X
        self.data = Data(stored, y[:, None], weights)
        self.problem = rows_of(self.data, intercept=True)
        if storage == "moments":
            self.problem = Gram.of(Moments.of(self.data), p, intercept=True)
        self.l1, self.l2 = np.linspace(1, 4, p), np.linspace(3, 1, p)
        self.box = Box.between(np.where(np.arange(p) % 3, -np.inf, 0), np.full(p, 2.0))
        self.stopping = Stopping(1e-10, 1000, set())

    def ridge(self, l2):
        """The fit and its df."""
        inverse = np.linalg.inv(self.Z.T @ self.Z + np.diag(l2))
        return inverse @ self.Z.T @ self.t, len(l2) - l2 @ inverse.diagonal()

    def assert_optimal(self, coef, l1, l2, box, tol=1e-8):
        slope = (self.t - self.Z @ coef) @ self.Z - l2 * coef
        up = (slope - np.where(coef < 0, -l1, l1))[coef < box.upper]
        down = (slope - np.where(coef > 0, l1, -l1))[coef > box.lower]
        assert box.contains(coef)
        assert max(up.max(), -down.min()) <= tol


@each_storage
@each_shape
def test_primal_cholesky(shape, storage):
    case = Case(shape, storage)
    solution = primal_cholesky(case.problem, case.l2, case.l2**-0.5)
    coef, df = case.ridge(case.l2)
    assert_close(solution.values[0], coef, 1e-10)
    assert_allclose(solution.df, df)


@each_rows
@each_shape
def test_dual_cholesky(shape, storage):
    case = Case(shape, storage)
    solution = dual_cholesky(case.problem, case.l2**-0.5)
    if shape == TALL:  # it declines where the kernel would be the larger matrix
        assert solution is None
    else:
        coef, df = case.ridge(case.l2)
        assert_close(solution.values[0], coef, 1e-10)
        assert_allclose(solution.df, df)


@each_rows
@each_shape
def test_conjugate_gradients(shape, storage):
    case = Case(shape, storage)
    problem = case.problem, case.l2, case.l2 > 0, 1e-10
    solution = conjugate_gradients(*problem, 1000, None, with_df=True)
    coef, df = case.ridge(case.l2)
    assert solution.converged
    assert_close(solution.values[0], coef, 1e-8)
    assert_allclose(solution.df, df, rtol=0.1)
    assert not conjugate_gradients(*problem, 2, None, with_df=False).converged


@each_storage
@each_shape
@pytest.mark.parametrize("careful", [False, True])
@pytest.mark.parametrize("n_flat", [0, 2])
def test_spectrum(shape, storage, careful, n_flat):
    case, lam = Case(shape, storage), np.array([30.0, 0.5])
    case.l2[:n_flat] = 0
    spectrum = Spectrum(case.problem, case.l2**-0.5, careful)
    assert spectrum.uses_svd == careful
    coefs, dfs = zip(*(case.ridge(t * case.l2) for t in lam))
    assert_close(spectrum.coefs(lam), coefs, 1e-9)
    assert_allclose(spectrum.df(lam), dfs)
    assert_allclose(spectrum.column_df(lam[0])[n_flat:].sum() + n_flat, dfs[0])
    flat = case.Z[:, :n_flat]
    assert_allclose(spectrum.flat_log_det, np.linalg.slogdet(flat.T @ flat)[1])
    least = case.t - case.Z @ np.linalg.lstsq(case.Z, case.t)[0]
    assert_allclose(spectrum.least_rss, least @ least, atol=1e-9)


@pytest.mark.parametrize("n_targets", [1, 2])
def test_lanczos(n_targets):
    rng = np.random.default_rng(0)
    A, start = rng.normal(size=(900, 300)), rng.normal(size=(n_targets, 300))
    values, vectors = Lanczos(0).ritz_pairs(lambda: A.T @ A, start, 150)
    for lam in 0, 1e3:
        expected = np.linalg.solve(A.T @ A + lam * np.eye(300), start.T).T
        assert_close(start @ vectors / (values + lam) @ vectors.T, expected, 1e-9)
    assert Lanczos(0).ritz_pairs(lambda: A[:300].T @ A[:300], start, 150) is None


def test_lanczos_grows_for_a_weaker_penalty():
    rng = np.random.default_rng(0)
    A, start = rng.normal(size=(300, 300)), rng.normal(size=(1, 300))
    lanczos, sizes = Lanczos(1e4), []
    for lam in 1e4, 30.0:
        lanczos.least_lambda = lam
        values, vectors = lanczos.ritz_pairs(lambda: A.T @ A, start, 150)
        expected = np.linalg.solve(A.T @ A + lam * np.eye(300), start.T).T
        assert_close(start @ vectors / (values + lam) @ vectors.T, expected, 1e-9)
        assert lanczos.solves(2 * lam) and not lanczos.solves(lam / 1e3)
        sizes.append(len(values))
    assert sizes[0] < sizes[1] / 4


@pytest.mark.parametrize("unit", [1e-150, 1.0, 1e150])
@pytest.mark.parametrize("kind", ["plain", "low rank", "graded", "ties", "diagonal"])
@pytest.mark.parametrize("by_lapack", [False, True])
def test_factored_eigenvectors(kind, unit, by_lapack, monkeypatch):
    monkeypatch.setattr(_speed, "wakes_second_blas", lambda order: by_lapack)
    rng = np.random.default_rng(0)
    A, rows = rng.normal(size=(200, 90)), rng.normal(size=(3, 90))
    A = {
        "plain": A,
        "low rank": A[:20],
        "graded": A * np.geomspace(1, 1e3, 90),
        "ties": np.linalg.qr(A)[0] * np.repeat([1, 2, 3], 30) @ np.linalg.qr(A[:90])[0],
        "diagonal": np.diag(A[0]),
    }[kind]
    values, vectors = factored_eigen(unit * A.T @ A, 90)
    _, singular, right = np.linalg.svd(A, full_matrices=False)
    assert_close(values / unit, singular[::-1] ** 2, 1e-14)
    along = vectors.coordinates(rows)
    assert_close(vectors.combine(along), rows @ right.T @ right, 1e-13)
    assert_close(vectors.combine(along * values) / unit, rows @ A.T @ A, 1e-13)


@each_rows
def test_golub_kahan(storage):
    case, lam, test = Case(WIDE, storage), np.array([100.0, 3.0]), np.arange(15)
    (fold,) = split_data(case.data, True, [Split(None, test)])[1]
    krylov = Krylov(*fold, case.l2**-0.5)
    expected = fold.test.rss(Spectrum(fold.train, case.l2**-0.5).coefs(lam))
    assert_allclose(krylov.held_out(lam), expected, rtol=1e-2)


@each_storage
@each_shape
@pytest.mark.parametrize("bounded", [False, True])
def test_profile(shape, storage, bounded):
    case, p, ts = Case(shape, storage), shape[1], np.array([30.0, 0.5])
    special, zero = np.arange(p) < 4, np.zeros(p)
    box = Box.between(np.where(special & bounded, 0, -np.inf), np.full(p, np.inf))
    ray = Ray(Penalty(zero, 7.0 * special), Penalty(zero, case.l2 * ~special))
    profile = Profile(case.problem, box, case.stopping, special)
    path = profile.path(ray, ts, with_df=True)
    for t, coef, df in zip(ts, path.values, path.df):
        case.assert_optimal(coef, *ray.at(t), box)
        assert (coef[1] == 0) == bounded
        assert_allclose(df, case.ridge(ray.at(t).l2 + 1e30 * (coef == 0))[1])
        single = profile.solve(ray.at(t))
        assert_close(single.values[0], coef, 1e-9)
        assert_allclose(single.df, df)


@each_storage
@each_shape
@pytest.mark.parametrize("has_l2", [False, True])
def test_active_set(shape, storage, has_l2):
    case = Case(shape, storage)
    l1s, l2 = np.array([[5.0], [1.0]]) * case.l1, case.l2 * has_l2

    def solve(max_iter):
        active = ActiveSet(case.problem, np.zeros(shape[1]), max_iter)
        return active.solve(
            case.problem.padded_gram, slice(None), l1s, l2, case.box, 0, True
        )

    solution = solve(1000)
    for coef, l1, df in zip(solution.values, l1s, solution.df):
        case.assert_optimal(coef, l1, l2, case.box)
        held = (coef == 0) | (coef == 2)
        assert_allclose(df, case.ridge(l2 + 1e30 * held)[1])
    assert solution.converged
    assert not solve(1).converged


@each_rows
@each_shape
@pytest.mark.parametrize("has_l2", [False, True])
@pytest.mark.parametrize("method", ["descent", "dual"])
def test_descent_and_the_dual_newton_method(shape, storage, has_l2, method):
    case, p = Case(shape, storage), shape[1]
    penalty, columns = (
        Penalty(case.l1, case.l2 * has_l2),
        case.problem.X.columns(np.arange(p)),
    )

    def solve(most):
        coef = np.zeros(p)
        problem = columns, case.problem.y[0], penalty, case.box, np.full(p, 1e-7), coef
        if method == "dual":
            return coef, dual_newton(*problem, most)[1]
        return coef, coordinate_descent(*problem, most, may_give_up=False)[1]

    coef, converged = solve(10_000)
    assert converged
    case.assert_optimal(coef, *penalty, case.box, 1e-6)
    assert not solve(1)[1]


@each_rows
def test_screening(storage):
    case, zero = Case((30, 400), storage), np.zeros(400)
    ray, ts = Ray(Penalty(zero, zero), Penalty(case.l1, zero)), np.geomspace(20, 1, 12)
    screening = Screening(case.problem, case.box, case.stopping, None)
    while len(ts):
        coefs = screening.solve(ray, ts, 12, with_df=False).dense(400).values
        for coef, t in zip(coefs, ts):
            case.assert_optimal(coef, *ray.at(t), case.box)
        ts = ts[len(coefs) :]
    assert len(screening.work) < 200


@each_storage
@each_shape
@pytest.mark.parametrize("n_flat", [0, 2])
def test_the_factored_inverse(shape, storage, n_flat):
    case = Case(shape, storage)
    case.l2[:n_flat] = 0
    precision = case.Z.T @ case.Z + np.diag(case.l2)
    inverse = invert(case.problem, case.l2, np.ones(shape[1], dtype=bool))
    assert_close(inverse.covariance.matrix(), np.linalg.inv(precision), 1e-9)
    assert_allclose(inverse.log_det, np.linalg.slogdet(precision)[1])
