"""The Cholesky factor that a chain keeps, and the densities that it gives. Compiled.

The large effects of the unbounded columns are integrated out, and so is sigma2 where
the other variances are learned. For the included columns S, R is the Cholesky factor of
``A_S' Ω A_S + I / g``, where ``Ω = diag(1 / (1 + d / λ))``, ``λ = sigma2 / tau2`` and
``g = slab_tau2 / sigma2``.
"""

import math
from typing import Any

import numpy as np

from .._compile import helper
from .._linalg import Array
from .._solvers.cholesky import ROUNDING, backward, forward
from .inlining import inlined
from .state import (
    LOG_DENSITY,
    LOG_DET,
    NOISE,
    RSS,
    SIGMA2,
    SLAB,
    SMALL,
    SQUARES,
    Bounded,
    Factor,
    G,
    State,
    Target,
)
from .truncated import log_mass


@inlined
def dot(a: Array, b: Array, size: int) -> float:
    total = 0.0
    for i in range(size):
        total += a[i] * b[i]
    return total


@inlined
def copy_into(out: Array, values: Array) -> None:
    for i in range(len(out)):
        out[i] = values[i]


@inlined
def subtract(out: Array, factor: float, values: Array) -> None:
    for i in range(len(out)):
        out[i] -= factor * values[i]


@inlined
def _extend(target: Target, f: Factor, order: Array, k: int) -> float:
    """Extend R by column ``order[k]``. Return what that adds to the log determinant."""
    columns, row, x, j = target.columns, f.row, f.column, order[k]
    r, whole, product = len(row), 1 / f.scalars[G], 0.0
    for i in range(r):
        row[i] = weighted = columns[j, i] * f.weights[i]
        whole += weighted * columns[j, i]
        product += weighted * f.z[i]
    for a in range(0, k, 2):  # two at a time, which halves the reads of `row`
        first, second, one, other = order[a], order[a + 1], 0.0, 0.0
        for i in range(r):
            one += row[i] * columns[first, i]
            other += row[i] * columns[second, i]
        x[a], x[a + 1] = one, other
    forward(f.upper, k, x)
    for a in range(k):
        f.upper[a, k] = x[a]
    pivot = max(whole - dot(x, x, k), ROUNDING * whole, 1 / f.scalars[G])
    f.upper[k, k] = math.sqrt(pivot)
    f.projected[k] = (product - dot(x, f.projected, k)) / f.upper[k, k]
    return math.log(f.scalars[G] * pivot)


@inlined
def misfit_of(target: Target, f: Factor, explained: float) -> float:
    return target.least_rss + max(
        f.scalars[RSS] - explained, 10 * ROUNDING * f.scalars[RSS]
    )


@inlined
def _gain(
    target: Target, f: Factor, without: float, more: float, log_det: float
) -> float:
    """Return the log Bayes factor of a column that explains so much `more`."""
    before, after = misfit_of(target, f, without), misfit_of(target, f, without + more)
    if target.integrates_noise:
        return (target.n * math.log(before / after) - log_det) / 2
    return ((before - after) / f.scalars[SIGMA2] - log_det) / 2


@inlined
def gain_of_adding(target: Target, f: Factor, order: Array, k: int, j: int) -> float:
    """Leave R extended by column j, so that adding it takes only ``k += 1``."""
    order[k] = j
    log_det = _extend(target, f, order, k)
    return _gain(
        target, f, dot(f.projected, f.projected, k), f.projected[k] ** 2, log_det
    )


@inlined
def gain_of_keeping(target: Target, f: Factor, k: int, place: int) -> float:
    x = f.column
    for i in range(k):
        x[i] = 1.0 if i == place else 0.0
    forward(f.upper, k, x)
    variance = dot(x, x, k)
    more = dot(x, f.projected, k) ** 2 / variance
    without = dot(f.projected, f.projected, k) - more
    return _gain(target, f, without, more, math.log(f.scalars[G] / variance))


@inlined
def _log_prior_of_variances(target: Target, logs: Array, strength: float) -> float:
    log_prior, grid = 0.0, target.log_lambda
    if target.learns[SMALL]:
        cell = (logs[NOISE] - logs[SMALL] - grid[0]) / (grid[1] - grid[0]) + 0.5
        log_prior = (
            target.log_lambda_prior[int(cell)] if 0 <= cell < len(grid) else -np.inf
        )
    if target.learns[SLAB]:
        log_prior -= math.log(strength) + target.typical_strength / strength
        return log_prior if strength < 1 / ROUNDING else -np.inf
    return log_prior


@helper
def _log_prior_of_bounded(
    bounded: Bounded, is_large: Array, logs: Array, values: Array
) -> float:
    log_prior, small, slab = 0.0, math.exp(logs[SMALL]), math.exp(logs[SLAB])
    for j in range(len(values)):
        centre, lower, upper = bounded.centre[j], bounded.lower[j], bounded.upper[j]
        if not lower <= values[j] <= upper:
            return -np.inf
        variance = small + is_large[j] * slab
        if variance > 0 and not bounded.is_flat[j]:
            log_prior -= ((values[j] - centre) ** 2 / variance + math.log(variance)) / 2
            log_prior -= log_mass(centre, variance, lower, upper)
    return log_prior


@inlined
def _log_product(weights: Array) -> float:
    """Sum their logarithms, of which one for each would take most of the time."""
    total, step = 0.0, 64
    for start in range(0, len(weights), step):
        some, product = weights[start : start + step], 1.0
        for i in range(len(some)):
            product *= some[i]
        if product > 1e-300:
            total += math.log(product)
        else:
            for weight in some:
                total += math.log(weight)
    return total


@inlined
def weigh(target: Target, f: Factor, residual: Array, logs: Array) -> None:
    """Fill in Ω for this λ, and the scalars that follow from it."""
    ratio, rss, squares = math.exp(logs[SMALL] - logs[NOISE]), 0.0, 1e-300
    for i in range(len(residual)):
        f.weights[i] = weight = 1 / (1 + ratio * target.eigenvalues[i])
        rss += weight * residual[i] ** 2
        squares += target.all_eigenvalues[i] / (1 + ratio * target.all_eigenvalues[i])
    f.scalars[RSS], f.scalars[SQUARES] = rss, squares
    f.scalars[LOG_DET] = _log_product(f.weights)


@inlined
def set_variances(target: Target, f: Factor, logs: Array) -> None:
    """Fill in the other scalars, once Ω is that of these variances."""
    f.scalars[SIGMA2] = math.exp(logs[NOISE])
    f.scalars[G] = g = math.exp(logs[SLAB] - logs[NOISE])
    strength = g * f.scalars[SQUARES] / target.n_candidates
    log_prior = _log_prior_of_variances(target, logs, strength)
    f.scalars[LOG_DENSITY] = log_prior + f.scalars[LOG_DET] / 2


@helper
def factorise(
    target: Target,
    bounded: Bounded,
    f: Factor,
    state: State,
    k: int,
    logs: Array,
    values: Array,
) -> None:
    """Fill the factor for these variances and bounded values."""
    copy_into(f.z, target.z)
    for j in range(len(values)):
        subtract(f.z, values[j], bounded.columns[j])
    weigh(target, f, f.z, logs)
    set_variances(target, f, logs)
    f.scalars[LOG_DENSITY] += _log_prior_of_bounded(
        bounded, state.is_large, logs, values
    )
    for place in range(k):
        _extend(target, f, state.order, place)


@inlined
def log_posterior(target: Target, f: Factor, k: int) -> float:
    """Return that of the factor's variances and bounded values, given the columns."""
    log_det, misfit = 0.0, misfit_of(target, f, dot(f.projected, f.projected, k))
    for i in range(k):
        log_det += math.log(f.scalars[G] * f.upper[i, i] ** 2)
    if target.integrates_noise:
        return f.scalars[LOG_DENSITY] - (log_det + target.n * math.log(misfit)) / 2
    sigma2 = f.scalars[SIGMA2]
    return (
        f.scalars[LOG_DENSITY]
        - (log_det + target.n * math.log(sigma2) + misfit / sigma2) / 2
    )


@helper
def draw_effects(f: Factor, k: int, sd: float, rng: Any) -> None:
    """Put a draw of the large effects in `f.column`, or their mean for an `sd` of 0."""
    for i in range(k):
        f.column[i] = f.projected[i] + (sd * rng.standard_normal() if sd else 0.0)
    backward(f.upper, k, f.column, f.column)


@inlined
def draw_sigma2(target: Target, f: Factor, k: int, rng: Any) -> float:
    """Return a draw where it is integrated out, and else the chain's own."""
    if not target.integrates_noise:
        return f.scalars[SIGMA2]
    misfit = misfit_of(target, f, dot(f.projected, f.projected, k))
    return misfit / 2 / rng.standard_gamma(target.n / 2)


@helper
def draw_residual(
    target: Target, f: Factor, order: Array, k: int, sd: float, rng: Any
) -> None:
    """Draw the large effects, and put z's residual in `f.row`."""
    draw_effects(f, k, sd, rng)
    copy_into(f.row, f.z)
    for i in range(k):
        subtract(f.row, f.column[i], target.columns[order[i]])
