"""Pseudo-data for a robust likelihood, which hold whatever the noise really is.

The likelihood's own posterior is only right for its own noise. With the slopes ψ and
the Hessian H of the loss, an unpenalised fit instead has the *sandwich* covariance
``inv(H) J inv(H)``, with ``J = Σ ψ² x x'`` (Huber 1967; Yang, Wang & He 2016).
"""

import numpy as np

from .._accuracy import EXACT_TOL
from .._data import Data, Effort, Gram, LeastSquares, Moments, least_squares
from .._linalg import Array, count, resolved_eigen
from .._solvers import Box, Influence, Observations, Penalty, Solver, Stopping
from .base import TargetPosterior
from .row_sites import PseudoData

_RIDGE, _MAX_ITER = 1e-6, 200  # which single out the tied rows' slopes
_LEAST_SHARE = 0.25  # of the majorising curvature; Cauchy noise has 0.5
_PRIOR_ROWS = 10  # for each column: the weight of noise that is the same in all rows


class Sandwich(PseudoData):
    def __init__(
        self,
        rows: Observations,
        eta: Array,
        influence: Influence,
        df: float,
        sigma2: float,
    ) -> None:
        self.mean_weight, weights = 1.0, rows.objective.weights
        slopes, squares, curvature, leeway, majorant = influence
        if count(leeway.any(axis=0)) > 2 * df:  # any fit passes through df rows
            slopes = _least_pull(rows, slopes, leeway)
        # A whole weight stands for so many independent rows, and any other for one.
        copies = np.ones(len(weights)) if count(weights % 1) else weights
        n, size, each = copies.sum(), rows.n_features + 1, weights / copies
        inflation = n / max(n - df, 0.1 * n)  # the fit has absorbed some of the noise
        spread = np.average(squares, weights=weights) * inflation or sigma2
        typical = max(
            np.average(curvature, weights=weights), 1e-2 * abs(curvature).mean(), 1e-150
        )
        response = eta + slopes / typical
        precision = sigma2 * typical**2 / spread / np.average(each, weights=weights)
        alike = Data(rows.data.X, response[:, None], weights * precision)
        if n < _PRIOR_ROWS * size or rows.n_rows < 2 * size:
            self.problem = least_squares(alike, rows.intercept, all_columns=True)
            return
        # Few rows say little of how the noise varies, so lean towards its being alike.
        # That holds for the one or two rows that a rare column rests on, and for a
        # kernel's estimate of the curvature. Other rows have drawn the fit to them.
        leverage = _leverages(rows) * each
        if rows.objective.loss.is_smooth:
            doubt, squares = 0.0, squares * (1 + 2 * np.minimum(leverage, 0.2))
        else:
            doubt = size / n
        trust = 1 / (1 + _PRIOR_ROWS * (doubt + leverage**2))
        hessian = trust * curvature + (1 - trust) * typical
        variance = (trust * squares * inflation + (1 - trust) * spread) * each
        if majorant is not None:
            majorant = (trust * majorant + (1 - trust) * typical) * weights
        terms = slopes * weights, hessian * weights, variance * weights, majorant
        self.problem = _problem_of(rows, eta, *terms, sigma2)

    def update(
        self, posterior: TargetPosterior, damping: float, most_leverage: float
    ) -> None:
        """Nothing changes: these pseudo-data do not depend on the posterior."""

    def move(self, share: float) -> None:
        """Nor does this."""


def _leverages(rows: Observations) -> Array:
    """Return each row's at a weight of 1, as if the columns were uncorrelated."""
    X, index = rows.objective.X, np.flatnonzero(np.append(rows.norms, rows.intercept))
    precisions = 1 / X.squares(rows.objective.weights)[index]
    blocks = (X.block(index, some) for some in X.row_slices(len(index)))
    return np.concatenate([precisions @ block**2 for block in blocks])


def _least_pull(rows: Observations, slopes: Array, leeway: Array) -> Array:
    """Choose the slopes of the rows that are tied on the fit, to move it least."""
    X, weights = rows.objective.X, rows.objective.weights
    tied, norms = np.flatnonzero(leeway.any(axis=0)), np.sqrt(X.squares(weights))
    index = np.flatnonzero(np.append(rows.norms, rows.intercept))
    pull = X.correlate((slopes * weights)[None])[0, index] / norms[index]
    effects = X.block(index, tied) * weights[tied] / norms[index, None]
    problem = least_squares(Data(effects, -pull[:, None]), False, all_columns=False)
    box = Box.between(*leeway.take(tied, axis=1))
    solver = Solver(problem, box, Stopping(EXACT_TOL, _MAX_ITER, set()))
    penalty = Penalty(np.zeros(len(tied)), _RIDGE * weights[tied])
    changes = solver.solve(penalty, with_df=False).values[0]
    return slopes + np.bincount(tied, changes, len(slopes))


def _whitening(gram: Array) -> Array:
    """Return W with ``W' gram W = I``, over the directions that rounding resolves."""
    size = np.sqrt(gram.diagonal())
    values, vectors = resolved_eigen(gram / size / size[:, None], len(gram))
    return vectors / np.sqrt(values) / size[:, None]


def _lift(hessian: Array, majorant: Array) -> tuple[Array, Array]:
    """Return what makes the Hessian safely positive, and the majorant's inverse.

    Where a prior holds the fit away from a group of rows, the loss is flat or concave
    in that direction. Newton's step would then be endless, or lead away from them.
    """
    whiten = _whitening(majorant)
    shares, axes = np.linalg.eigh(whiten.T @ hessian @ whiten)
    wanted = np.maximum(shares, np.minimum(2 * _LEAST_SHARE - shares, 1))
    directions = majorant @ whiten @ axes
    return directions * (wanted - shares) @ directions.T, whiten @ whiten.T


def _problem_of(
    rows: Observations,
    eta: Array,
    slopes: Array,
    hessian: Array,
    variance: Array,
    majorant: Array | None,
    sigma2: float,
) -> LeastSquares:
    """Return the least squares of ``X'(slopes + hessian η) ~ N(H w, J)``."""
    X, p = rows.objective.X, rows.n_features
    index = np.append(np.flatnonzero(rows.norms), np.arange(p, p + rows.intercept))

    def gram(weights: Array) -> Array:
        return X.gram([(index, np.sqrt(np.maximum(weights, 0)))], Effort(1, False))

    H, J = gram(hessian) - gram(-hessian), gram(variance)
    whiten = np.sqrt(sigma2) * _whitening(J).T
    level = np.median(eta) * rows.intercept  # taken out, so that no digits are lost
    pull = X.correlate((slopes + hessian * (eta - level))[None])[0, index]
    if majorant is not None:
        lift, inverse = _lift(H, gram(majorant))
        coef = inverse @ X.correlate((majorant * (eta - level))[None])[0, index]
        H, pull = H + lift, pull + lift @ coef
    A = np.zeros((len(whiten), p + 2))  # the features, the ones, and y
    A[:, index], A[:, -1] = whiten @ H, whiten @ pull
    ones, A = A[:, p], np.delete(A, p, axis=1)
    weight = float(ones @ ones) if rows.intercept else rows.weight
    mean = ones @ A / weight
    A -= np.multiply.outer(ones, mean)
    scatter = A.T @ A
    scatter[p, p] += sigma2 * max(rows.n_rows - len(whiten), 0)
    moments = Moments(
        rows.n_rows, weight, 0.0, np.append(rows.x_mean, level), mean, scatter
    )
    return Gram.of(moments, p, rows.intercept)
