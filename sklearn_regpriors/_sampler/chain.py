"""One Markov chain, compiled. Importing this module imports numba."""

import math
from typing import Any

from .._compile import kernel
from .._linalg import Array
from .conditional import move_given_effects, sweep
from .factor import (
    draw_effects,
    draw_residual,
    draw_sigma2,
    factorise,
)
from .inlining import inlined
from .moves import accepts_variances, jump, sweep_bounded
from .state import (
    NOISE,
    SIGMA2,
    SMALL,
    Bounded,
    Factor,
    Proposals,
    State,
    Sums,
    Tally,
    Target,
)


@inlined
def _add_to_sums(
    target: Target, state: State, f: Factor, k: int, n_cycles: int, sums: Sums, rng: Any
) -> None:
    draw_residual(target, f, state.order, k, 0.0, rng)
    ratio = math.exp(state.logs[SMALL] - state.logs[NOISE])
    for i in range(len(f.z)):
        sums.dual[i] += ratio * f.weights[i] * f.row[i]
        sums.residual[i] += f.weights[i] * f.row[i]
    for i in range(k):
        sums.effects[state.order[i]] += f.column[i]
        sums.included[state.order[i]] += 1 / (n_cycles + 1)
    for j in range(len(state.values)):
        sums.effects[len(target.columns) + j] += state.values[j]


@inlined
def _keep_draw(
    target: Target, state: State, f: Factor, k: int, tally: Tally, slot: int, rng: Any
) -> None:
    """Draw what the chain integrates out."""
    log_sigma2 = math.log(draw_sigma2(target, f, k, rng))
    draw_effects(f, k, math.exp(log_sigma2 / 2), rng)
    for i in range(3):
        tally.logs[slot, i] = state.logs[i] + log_sigma2 - state.logs[NOISE]
    for i in range(k):
        tally.members[slot, i], tally.sizes[slot, i] = state.order[i], f.column[i]
    for j in range(len(state.values)):
        tally.values[slot, j] = state.values[j]
        tally.is_large[slot, j] = state.is_large[j]


@inlined
def _draw_integrated(
    target: Target, f: Factor, order: Array, k: int, rng: Any
) -> float:
    """Draw the large effects and their residual. Return the sigma2 of that draw."""
    sigma2 = draw_sigma2(target, f, k, rng)
    draw_residual(target, f, order, k, math.sqrt(sigma2), rng)
    return sigma2


@inlined
def _n_directions(n_cycles: int, i: int) -> int:
    """Return in how many directions the variances step in iteration i."""
    if n_cycles:  # which have moved them already, far more cheaply
        return 3 if i % 4 == 0 else 0
    # The first direction, which moves tau2 or sigma2, is the slowest to mix.
    return 3 if i % 2 == 0 else 1


@kernel
def advance(
    target: Target,
    bounded: Bounded,
    proposals: Proposals,
    state: State,
    tally: Tally,
    factors: tuple[Factor, Factor],
    n_iterations: int,
    rng: Any,
) -> None:
    """Run the chain, and put what it sees in the tally."""
    order, (f, spare), sums, n_draws = state.order, factors, tally.sums, len(tally.logs)
    k, n_large, n_cycles = state.counts[0], state.counts[1], proposals.n_cycles
    can_jump = len(target.columns) > 0 and target.odds != 0
    factorise(target, bounded, f, state, k, state.logs, state.values)
    if can_jump:
        sigma2 = _draw_integrated(target, f, order, k, rng)
        k = sweep(target, f, order, k, n_large, sigma2, sums, rng)
        factorise(target, bounded, f, state, k, state.logs, state.values)
    for i in range(n_iterations):
        if n_cycles:
            sigma2 = _draw_integrated(target, f, order, k, rng)
            k = move_given_effects(
                target, proposals, state, (f, spare), k, sigma2, sums, rng
            )
            factorise(target, bounded, f, state, k, state.logs, state.values)
        for _ in range(proposals.n_jumps * can_jump):
            k = jump(target, proposals, f, order, k, n_large, sums, rng)
        if len(state.values):
            draw_residual(target, f, order, k, math.sqrt(f.scalars[SIGMA2]), rng)
            n_large = sweep_bounded(target, bounded, f, state, k, n_large, sums, rng)
            factorise(target, bounded, f, state, k, state.logs, state.values)
        for direction in proposals.directions[: _n_directions(n_cycles, i)]:
            if accepts_variances(target, bounded, state, f, spare, k, direction, rng):
                f, spare = spare, f
        _add_to_sums(target, state, f, k, n_cycles, sums, rng)
        for slot in range(
            i * n_draws // n_iterations, (i + 1) * n_draws // n_iterations
        ):
            _keep_draw(target, state, f, k, tally, slot, rng)
    state.counts[0], state.counts[1] = k, n_large
