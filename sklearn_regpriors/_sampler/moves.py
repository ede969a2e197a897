"""The moves of a chain, each of which leaves the posterior as it is. Compiled.

With the large effects integrated out, unbounded columns are added, dropped and swapped
by Metropolis-Hastings, and the variances take a random walk. Bounded coefficients are
drawn by Gibbs sampling.
"""

import math
from typing import Any

import numpy as np

from .._compile import helper
from .._linalg import Array
from .._solvers.cholesky import remove
from .factor import (
    copy_into,
    factorise,
    gain_of_adding,
    gain_of_keeping,
    log_posterior,
    subtract,
)
from .inlining import inlined
from .state import (
    SIGMA2,
    SLAB,
    SMALL,
    Bounded,
    Factor,
    Proposals,
    State,
    Sums,
    Target,
)
from .truncated import draw_within, log_mass


@inlined
def prior_odds(target: Target, n_others: int) -> float:
    """Return the odds of a large effect, where so many others have one."""
    if math.isnan(target.odds):  # its Beta prior is integrated out
        return (n_others + 1) / (target.n_candidates - n_others - 1 + target.beta)
    return target.odds


@helper
def _pick(cumulative: Array, first: int, last: int, u: float) -> int:
    """Return a place from `first` to before `last`, by the steps of a running sum."""
    goal = cumulative[first] + u * (cumulative[last] - cumulative[first])
    while last - first > 1:
        middle = (first + last) // 2
        first, last = (middle, last) if cumulative[middle] <= goal else (first, middle)
    return first


@helper
def place_of(order: Array, k: int, j: int) -> int:
    for place in range(k):
        if order[place] == j:
            return place
    return -1


@inlined
def note_visit(sums: Sums, is_in: int, j: int, odds: float, weight: float) -> float:
    """Note and return the probability that j has a large effect, given all the rest."""
    probability = 1 / (1 + 1 / odds)
    sums.probabilities[is_in, j] += weight * probability
    sums.visits[is_in, j] += weight
    return probability


@inlined
def propose_swap(
    proposals: Proposals, order: Array, k: int, place: int, u: float
) -> tuple[int, float]:
    """Return a neighbour to take this place, or -1, and the Hastings ratio."""
    starts, links, j = proposals.starts, proposals.links, order[place]
    if starts[j] == starts[j + 1]:
        return -1, 0.0
    new = proposals.neighbours[_pick(links, starts[j], starts[j + 1], u)]
    if place_of(order, k, new) >= 0:
        return -1, 0.0
    there = links[starts[j + 1]] - links[starts[j]]
    return new, there / (links[starts[new + 1]] - links[starts[new]])


@inlined
def random_length(rng: Any) -> float:
    """Return a normal step, at times a far shorter one, for a narrow conditional."""
    return rng.standard_normal() * math.exp(-3 * rng.random() ** 3)


@inlined
def jump(
    target: Target,
    proposals: Proposals,
    f: Factor,
    order: Array,
    k: int,
    n_bounded: int,
    sums: Sums,
    rng: Any,
) -> int:
    """Propose to add, to drop or to swap a column. Return the number included."""
    chances, lots = proposals.chances, proposals.lots
    move, threshold = rng.random(), rng.random()
    if move < 1 / 3:
        j = lots[int(rng.random() * len(lots))]
        if k + 2 < len(order) and place_of(order, k, j) < 0:
            gain = gain_of_adding(target, f, order, k, j)
            odds = math.exp(gain) * prior_odds(target, k + n_bounded)
            note_visit(sums, 0, j, odds, 1.0)
            k += threshold * (k + 1) * chances[j] < odds
        return k
    if k == 0:
        return k
    place = int(rng.random() * k)
    if move < 2 / 3:
        j, gain = order[place], gain_of_keeping(target, f, k, place)
        odds = math.exp(gain) * prior_odds(target, k - 1 + n_bounded)
        note_visit(sums, 1, j, odds, float(k))
        if threshold * odds < k * chances[j]:
            remove(f.upper, order, k, place, f.projected)
            k -= 1
        return k
    new, hastings = propose_swap(proposals, order, k, place, rng.random())
    if new >= 0:
        gain = gain_of_adding(target, f, order, k, new)
        gain -= gain_of_keeping(target, f, k + 1, place)
        if threshold < math.exp(gain) * hastings:
            remove(f.upper, order, k + 1, place, f.projected)
    return k


@helper
def sweep_bounded(
    target: Target,
    bounded: Bounded,
    f: Factor,
    state: State,
    k: int,
    n_large: int,
    sums: Sums,
    rng: Any,
) -> int:
    """Draw each bounded γ and coefficient, given `f.row`. Return the sum of those γ."""
    sigma2, first, values = f.scalars[SIGMA2], len(target.columns), state.values
    small, slab = math.exp(state.logs[SMALL]), math.exp(state.logs[SLAB])
    for j in range(len(values)):
        column, centre = bounded.columns[j], bounded.centre[j]
        lower, upper, precision, shift = bounded.lower[j], bounded.upper[j], 1e-300, 0.0
        for i in range(len(column)):
            precision += f.weights[i] * column[i] ** 2 / sigma2
            shift += f.weights[i] * column[i] * f.row[i] / sigma2
        shift, variance = shift + precision * values[j], np.inf
        if not bounded.is_flat[j]:
            n_large -= state.is_large[j]
            log_odds = math.log(prior_odds(target, k + n_large))
            for sign, variance in ((-1, small), (1, small + slab)):
                if variance > 0:
                    total, pull = precision + 1 / variance, shift + centre / variance
                    fit = (
                        pull * pull / total
                        - centre * centre / variance
                        - math.log(total * variance)
                    )
                    mass = log_mass(pull / total, 1 / total, lower, upper)
                    log_odds += sign * (
                        fit / 2 + mass - log_mass(centre, variance, lower, upper)
                    )
            probability = note_visit(sums, 0, first + j, math.exp(log_odds), 1.0)
            state.is_large[j] = rng.random() < probability
            n_large += state.is_large[j]
            variance = small + state.is_large[j] * slab
        new = 0.0
        if variance > 0:
            total = precision + 1 / variance
            new = draw_within(
                (shift + centre / variance) / total, 1 / total, lower, upper, rng
            )
        subtract(f.row, new - values[j], column)
        values[j] = new
    return n_large


@inlined
def accepts_variances(
    target: Target,
    bounded: Bounded,
    state: State,
    f: Factor,
    new: Factor,
    k: int,
    direction: Array,
    rng: Any,
) -> bool:
    """Propose a random step of the log variances, whose factor goes in `new`."""
    step, values = random_length(rng), state.values
    for i in range(3):
        state.trial[i] = state.logs[i] + step * direction[i]
    # Half the time, the small bounded values keep their size relative to sqrt(tau2).
    log_scale, log_jacobian = step * direction[SMALL] / 2 * (rng.random() < 0.5), 0.0
    for j in range(len(values)):
        is_small = not (state.is_large[j] or bounded.is_flat[j] or values[j] == 0)
        state.trial[3 + j] = values[j] * math.exp(log_scale * is_small)
        log_jacobian += log_scale * is_small
    factorise(target, bounded, new, state, k, state.trial, state.trial[3:])
    gain = log_posterior(target, new, k) - log_posterior(target, f, k)
    if not math.log(rng.random()) < gain + log_jacobian:
        return False
    copy_into(state.logs, state.trial)
    copy_into(values, state.trial[3:])
    return True
