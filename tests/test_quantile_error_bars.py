"""A quantile's error bars where y is tied, and where few rows lie beyond the level."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_regpriors import MAPLasso, MAPRidge, Quantile


def mostly_zeros(seed, n=3000):
    """The chance of a 0 varies with the first feature, and is always over 0.6."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n, 3))
    is_positive = rng.random(n) < 0.2 + 0.18 * X[:, 0]
    return X, is_positive * rng.lognormal(size=n)


@pytest.mark.parametrize("level", [0.001, 0.1, 0.5])
@pytest.mark.parametrize("model", [MAPRidge(np.inf), MAPRidge(), MAPLasso()], ids=repr)
def test_the_posterior_of_a_tied_quantile_is_centred_on_the_tie(model, level):
    X, y = mostly_zeros(0)
    model.set_params(likelihood=Quantile(level), compute_posterior=True).fit(X, y)
    table = model.summary().to_frame()
    assert (abs(table["mean"]) < 0.2 * table["sd"]).all()
    assert (table["sd"] < 0.1 * y.std()).all()


def test_new_rows_are_tied_as_often_as_the_old_ones():
    X, y = mostly_zeros(1)
    model = MAPRidge(likelihood="laplace", compute_posterior=True).fit(X, y)
    std = model.predict(X[:5], return_std=True)[1]
    assert_allclose(std, np.sqrt(np.mean(y**2)), rtol=0.15)


@pytest.mark.parametrize(("n", "level"), [(30, 0.95), (100, 0.99), (200, 0.01)])
def test_intervals_far_in_a_tail_cover_and_stay_in_proportion(n, level):
    covered = []
    for seed in range(40):
        rng = np.random.default_rng(seed)
        X, coef = rng.normal(size=(n, 3)), rng.normal(size=3)
        model = MAPRidge(np.inf, likelihood=Quantile(level), compute_posterior=True)
        posterior = model.fit(X, X @ coef + rng.normal(size=n)).posterior_
        lower, upper = posterior.interval(0.9).T
        covered.append((lower < coef) & (coef < upper))
        assert posterior.std.max() < 4
    assert np.mean(covered) > 0.84


@pytest.mark.parametrize("estimator", [MAPRidge, MAPLasso])
def test_an_extreme_level_of_a_y_with_a_long_tail_is_learned(estimator):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 3))
    y = np.exp(4 * X[:, 0] + rng.normal(size=1000))
    model = estimator(likelihood=Quantile(0.99)).fit(X, y)
    assert model.search_.score.min() < 0  # the wild rows' constants are left out
    assert np.mean(y <= model.predict(X) + 1e-6) == pytest.approx(0.99, abs=0.005)


def test_a_level_with_no_row_beyond_it_has_no_error_bars():
    X, y = mostly_zeros(0, n=50)
    with pytest.raises(ValueError, match="at least 100 rows"):
        MAPRidge(likelihood=Quantile(0.99), compute_posterior=True).fit(X, y)


@pytest.mark.parametrize("likelihood", ["laplace", "student_t"])
def test_intervals_cover_under_weights_that_are_not_counts(likelihood):
    covered = []
    for seed in range(50):
        rng = np.random.default_rng(seed)
        X, weights = rng.normal(size=(300, 3)), rng.lognormal(-0.5, 1, 300)
        model = MAPRidge(np.inf, likelihood=likelihood, compute_posterior=True)
        model.fit(X, rng.normal(size=300), weights)
        covered.append(model.posterior_.interval(0.9).prod(axis=1) < 0)
    assert 0.84 < np.mean(covered) < 0.96
