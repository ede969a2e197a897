"""Run the coordinate descent kernel in stretches, and notice when it is hopeless."""

import numpy as np

from ..._data import Columns
from ..._linalg import Array, count
from ..._speed import MIN_SWEEPS, WORK_BETWEEN_INTERRUPTS
from ..compiled import compiled
from ..problem import Box, Penalty


def coordinate_descent(
    columns: Columns,
    y: Array,
    penalty: Penalty,
    box: Box,
    slack: Array,
    coef: Array,
    max_sweeps: int,
    may_give_up: bool,
) -> tuple[int, bool]:
    """Improve `coef` in place. Return the sweeps, and whether all is within slack."""
    sweep, kept = compiled().sweep, compiled().MEMORY
    data, indices, *rest = columns.storage()
    storage, problem = (data, *rest), (columns.squares(), *penalty, *box[:2], slack)
    state = np.concatenate([coef, y - columns.apply(coef) if count(coef) else y])
    shapes = (kept, len(state)), (kept, len(coef)), (2 * kept + 1, kept)
    history = tuple(map(np.empty, shapes))
    stretch = min(int(WORK_BETWEEN_INTERRUPTS / columns.sweep_cost), max_sweeps // 8)
    left, worst = max_sweeps, 1e300
    while left and worst > 1:
        most, before = min(max(stretch, MIN_SWEEPS), left), worst
        taken, worst = sweep(storage, indices, problem, state, history, most)
        left -= taken
        # At the last stretch's rate, would the sweeps run out?
        if (
            may_give_up
            and worst > 1
            and (before / worst) ** (1 / taken) < worst ** (1 / (left + 1))
        ):
            break
    coef[:] = state[: len(coef)]
    return max_sweeps - left, worst <= 1
