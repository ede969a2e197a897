"""Cheap moves, given a draw of the large effects. Compiled.

For r rows and k included columns, each takes O(r) time. With all the effects integrated
out, a jump takes O(kr) and a step of the variances O(k²r). Here only the effect that
moves is integrated out, which mixes nearly as well unless the included columns are
correlated.

The effects are in `f.column` and their residual in `f.row`. R is left out of date.
"""

import math
from typing import Any

from .._compile import helper
from .._linalg import Array
from .factor import copy_into, dot, set_variances, subtract, weigh
from .inlining import inlined
from .moves import note_visit, place_of, prior_odds, propose_swap, random_length
from .state import (
    LOG_DENSITY,
    NOISE,
    RSS,
    SIGMA2,
    SLAB,
    SMALL,
    Factor,
    G,
    Proposals,
    State,
    Sums,
    Target,
)

_ADDING = 0.4  # the share of the jumps that add a column; as many drop one


@inlined
def _effect_posterior(
    f: Factor, column: Array, effect: float, sigma2: float
) -> tuple[float, float]:
    """Return the mean and sd of a column's large effect, which is now `effect`."""
    squares, product = 0.0, 0.0
    for i in range(len(column)):
        weighted = column[i] * f.weights[i]
        squares += weighted * column[i]
        product += weighted * f.row[i]
    variance = 1 / (squares + 1 / f.scalars[G])
    return (product + effect * squares) * variance, math.sqrt(variance * sigma2)


@inlined
def _bayes_factor(f: Factor, mean: float, sd: float, sigma2: float) -> float:
    return math.exp((mean / sd) ** 2 / 2) * sd / math.sqrt(f.scalars[G] * sigma2)


@inlined
def _set_effect(f: Factor, place: int, column: Array, old: float, new: float) -> None:
    f.column[place] = new
    subtract(f.row, new - old, column)


@inlined
def _drop(f: Factor, order: Array, k: int, place: int, column: Array) -> None:
    subtract(f.row, -f.column[place], column)
    order[place], f.column[place] = order[k - 1], f.column[k - 1]


@helper
def sweep(
    target: Target,
    f: Factor,
    order: Array,
    k: int,
    n_bounded: int,
    sigma2: float,
    sums: Sums,
    rng: Any,
) -> int:
    """Draw each column's γ in turn. This finds what the proposals do not yet know."""
    for j in range(len(target.columns)):
        place, column = place_of(order, k, j), target.columns[j]
        is_in = 1 if place >= 0 else 0
        if is_in:
            _drop(f, order, k, place, column)
            k -= 1
        mean, sd = _effect_posterior(f, column, 0.0, sigma2)
        odds = _bayes_factor(f, mean, sd, sigma2) * prior_odds(target, k + n_bounded)
        if rng.random() < note_visit(sums, is_in, j, odds, 1.0) and k + 2 < len(order):
            order[k] = j
            _set_effect(f, k, column, 0.0, rng.normal(mean, sd))
            k += 1
    return k


@inlined
def _swap(
    target: Target,
    proposals: Proposals,
    f: Factor,
    order: Array,
    k: int,
    place: int,
    sigma2: float,
    rng: Any,
) -> None:
    new, hastings = propose_swap(proposals, order, k, place, rng.random())
    if new < 0:
        return
    column = target.columns[order[place]]
    subtract(f.row, -f.column[place], column)
    mean, sd = _effect_posterior(f, column, 0.0, sigma2)
    new_mean, new_sd = _effect_posterior(f, target.columns[new], 0.0, sigma2)
    gain = ((new_mean / new_sd) ** 2 - (mean / sd) ** 2) / 2
    if rng.random() < math.exp(gain) * new_sd / sd * hastings:
        order[place], column, mean, sd = new, target.columns[new], new_mean, new_sd
    _set_effect(f, place, column, 0.0, rng.normal(mean, sd))


@inlined
def _jump(
    target: Target,
    proposals: Proposals,
    f: Factor,
    order: Array,
    k: int,
    sigma2: float,
    sums: Sums,
    rng: Any,
) -> int:
    """Propose to add, to drop or to swap a column. Return the number included."""
    chances, lots, move = proposals.chances, proposals.lots, rng.random()
    if move < _ADDING:
        j = lots[int(rng.random() * len(lots))]
        if k + 2 < len(order) and place_of(order, k, j) < 0:
            mean, sd = _effect_posterior(f, target.columns[j], 0.0, sigma2)
            odds = _bayes_factor(f, mean, sd, sigma2) * prior_odds(target, k)
            note_visit(sums, 0, j, odds, 1.0)
            if rng.random() * (k + 1) * chances[j] < odds:
                order[k] = j
                _set_effect(f, k, target.columns[j], 0.0, rng.normal(mean, sd))
                k += 1
        return k
    if k == 0:
        return k
    place = int(rng.random() * k)
    if move >= 2 * _ADDING:
        _swap(target, proposals, f, order, k, place, sigma2, rng)
        return k
    j, effect = order[place], f.column[place]
    mean, sd = _effect_posterior(f, target.columns[j], effect, sigma2)
    odds = _bayes_factor(f, mean, sd, sigma2) * prior_odds(target, k - 1)
    note_visit(sums, 1, j, odds, float(k))
    if rng.random() * odds < k * chances[j]:
        _drop(f, order, k, place, target.columns[j])
        return k - 1
    _set_effect(f, place, target.columns[j], effect, rng.normal(mean, sd))
    return k


@inlined
def _misfit(target: Target, f: Factor, k: int) -> float:
    return target.least_rss + f.scalars[RSS] + dot(f.column, f.column, k) / f.scalars[G]


@inlined
def _log_posterior(target: Target, f: Factor, k: int) -> float:
    """Return that of the variances, given the effects."""
    misfit, sigma2, n = _misfit(target, f, k), f.scalars[SIGMA2], target.n + k
    log_density = f.scalars[LOG_DENSITY] - k * math.log(f.scalars[G]) / 2
    if target.integrates_noise:
        return log_density - n * math.log(misfit) / 2
    return log_density - (n * math.log(sigma2) + misfit / sigma2) / 2


@inlined
def _step_variances(
    target: Target,
    proposals: Proposals,
    state: State,
    f: Factor,
    new: Factor,
    k: int,
    rng: Any,
) -> None:
    """Propose a step of each learned variance in turn. `new` is scratch."""
    logs, trial, rss = state.logs, state.trial, 0.0
    for i in range(len(f.row)):
        rss += f.weights[i] * f.row[i] ** 2
    f.scalars[RSS] = rss
    copy_into(new.column[:k], f.column)
    current = _log_posterior(target, f, k)
    for which in (NOISE, SMALL, SLAB):
        if not proposals.steps[which]:
            continue
        copy_into(trial, logs)
        copy_into(new.scalars, f.scalars)
        if which == SLAB:  # k effects fix its logarithm to an sd of sqrt(2 / k)
            trial[SLAB] += rng.standard_normal() * 2.4 * math.sqrt(2 / (k + 2))
        else:
            trial[which] += random_length(rng) * proposals.steps[which]
            weigh(target, new, f.row, trial)
            if target.integrates_noise:
                # The effects pin slab_tau2, so g must undo the change in sigma2.
                least = target.least_rss
                trial[SLAB] += math.log((least + rss) / (least + new.scalars[RSS]))
        set_variances(target, new, trial)
        proposed = _log_posterior(target, new, k)
        if rng.random() < math.exp(proposed - current):
            current = proposed
            copy_into(logs, trial)
            copy_into(f.scalars, new.scalars)
            if which != SLAB:
                copy_into(f.weights, new.weights)


@helper
def move_given_effects(
    target: Target,
    proposals: Proposals,
    state: State,
    factors: tuple[Factor, Factor],
    k: int,
    sigma2: float,
    sums: Sums,
    rng: Any,
) -> int:
    """Alternate jumps with steps of the variances. Return the number included."""
    order, (f, spare) = state.order, factors
    for _ in range(proposals.n_cycles):
        for _ in range(proposals.n_cheap_jumps):
            k = _jump(target, proposals, f, order, k, sigma2, sums, rng)
        _step_variances(target, proposals, state, f, spare, k, rng)
        if target.integrates_noise:
            sigma2 = _misfit(target, f, k) / 2 / rng.standard_gamma((target.n + k) / 2)
        for j in order[:k]:  # the end of the iteration has the last share
            sums.included[j] += 1 / (proposals.n_cycles + 1)
    return k
