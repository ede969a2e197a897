"""Coordinate descent with Anderson acceleration, where factorising is too dear."""

import numpy as np

from .._design import Columns
from .._linalg import Array, diagonal
from .problem import Box, Penalty

_MEMORY = 8


def descend(
    columns: Columns,
    y: Array,
    penalty: Penalty,
    box: Box,
    slack: Array,
    coef: Array,
    max_sweeps: int,
) -> tuple[int, bool]:
    """Improve `coef` in place. Return the sweeps, and whether all is within slack."""
    from .kernels import sweep

    data, indices, *rest = columns.storage()
    squares, m = columns.squares(), len(coef)
    fixed = ((data, *rest), indices, squares, tuple(penalty), tuple(box), slack)
    units = np.sqrt(squares + penalty.l2)
    state = np.concatenate([coef, y - columns.apply(coef)])
    results, moves = np.empty((_MEMORY, len(state))), np.empty((_MEMORY, m))
    overlaps = np.empty((_MEMORY, _MEMORY))
    count, best = 0, np.inf
    for sweeps in range(1, max_sweeps + 1):
        w, residual = state[:m], state[m:]
        before = w.copy()
        worst = sweep(*fixed, w, residual)
        objective = (
            residual @ residual / 2 + abs(w) @ penalty.l1 + w**2 @ penalty.l2 / 2
        )
        if count > 1 and objective > best * (1 + 1e-13):  # a bad guess: go back
            state, count = results[(count - 1) % _MEMORY].copy(), 0
            continue
        best, coef[:] = objective, w
        if worst <= 1:
            return sweeps, True
        slot, count = count % _MEMORY, count + 1
        kept = min(count, _MEMORY)
        results[slot], moves[slot] = state, (w - before) * units
        overlaps[slot, :kept] = overlaps[:kept, slot] = moves[:kept] @ moves[slot]
        if kept > 1:
            system = overlaps[:kept, :kept].copy()
            diagonal(system)[:] += 1e-8 * system.diagonal() + 1e-300
            mix = np.linalg.solve(system, np.ones(kept))
            state = mix / mix.sum() @ results[:kept]
    return max_sweeps, False
