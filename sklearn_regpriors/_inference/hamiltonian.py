"""Hamiltonian Monte Carlo (Neal 2011), for a density that is near a standard normal.

All the chains move at once, as the rows of a matrix. They bounce off linear bounds.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._linalg import Array
from .tilted import Tilted

N_CHAINS = 100
_N_WARM, _N_KEPT, _MAX_LEAPS, _MAX_BOUNCES = 20, 50, 30, 200
_WANTED_ACCEPTANCE, _LEAST_ACCEPTANCE = 0.8, 0.4
_FURTHEST = 100.0  # no chain of a proper density gets there


class Walls(NamedTuple):
    """The bounds ``normals z >= floors``, with normals of unit length."""

    normals: Array
    floors: Array

    @classmethod
    def of(cls, along: Array, tilted: Tilted) -> Walls:
        """Return the bounds of the values ``tilted.centre + z along``."""
        std = np.tile(np.linalg.norm(along, axis=0), 2)
        gaps = np.append(tilted.lower - tilted.centre, tilted.centre - tilted.upper)
        normals, is_real = np.vstack([along.T, -along.T]), gaps > -np.inf
        return cls((normals / std[:, None])[is_real], (gaps / std)[is_real])

    def drift(self, z: Array, velocity: Array, time: float) -> tuple[Array, Array]:
        """Return the places and velocities after moving in straight lines."""
        z, velocity, left = z.copy(), velocity.copy(), np.full(len(z), time)
        for _ in range(_MAX_BOUNCES if len(self.floors) else 0):
            approach = -velocity @ self.normals.T
            room = np.maximum(z @ self.normals.T - self.floors, 0)
            times = room / np.maximum(approach, 1e-300) + 1e300 * (approach <= 0)
            if not len(hits := np.flatnonzero(times.min(axis=1) < left)):
                break
            wall = times[hits].argmin(axis=1)
            z[hits] += times[hits, wall, None] * velocity[hits]
            velocity[hits] += 2 * approach[hits, wall, None] * self.normals[wall]
            left[hits] -= times[hits, wall]
        return z + left[:, None] * velocity, velocity

    def contain(self, z: Array) -> Array:
        return (z @ self.normals.T >= self.floors - 1e-9).all(axis=1)


@np.errstate(invalid="ignore")  # a leap that diverges is rejected
def hamiltonian_draws(
    density: Callable[[Array], tuple[Array, Array]], z: Array, walls: Walls, rng: Any
) -> Array | None:
    """Return draws, or None if the chains, which start at `z`, do not move freely.

    `density` gives the log density of each row, and its gradient.
    """
    (value, slope), step, draws, rates = density(z), 0.3, [], []
    for iteration in range(_N_WARM + _N_KEPT):
        velocity, time = rng.standard_normal(z.shape), rng.uniform(1, 3)
        energy = (velocity**2).sum(axis=1) / 2 - value
        new, new_slope, size = z, slope, step * rng.uniform(0.7, 1)
        for _ in range(min(int(time / size) + 1, _MAX_LEAPS)):
            new, velocity = walls.drift(new, velocity + size / 2 * new_slope, size)
            new_value, new_slope = density(new)
            velocity += size / 2 * new_slope
        gain = energy - (velocity**2).sum(axis=1) / 2 + new_value
        moves = (np.log(rng.random(len(z))) < gain) & walls.contain(new)
        z, slope = np.where(moves[:, None], [new, new_slope], [z, slope])
        value = np.where(moves, new_value, value)
        if iteration < _N_WARM:
            step = min(step * np.exp(moves.mean() - _WANTED_ACCEPTANCE), 0.7)
        else:
            draws.append(z)
            rates.append(moves.mean())
    is_sound = np.mean(rates) > _LEAST_ACCEPTANCE and abs(z).max() < _FURTHEST
    return np.concatenate(draws) if is_sound else None
