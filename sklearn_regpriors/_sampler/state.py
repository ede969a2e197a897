"""The records that a compiled chain reads and writes."""

from typing import Any, NamedTuple

import numpy as np

from .._linalg import Array

NOISE, SMALL, SLAB = range(3)  # the places of sigma2, tau2 and slab_tau2
# The places of a factor's scalars: sigma2, g, z'Ωz, log det Ω, the trace of A'ΩA, and
# the part of the log posterior that does not depend on the included columns.
SIGMA2, G, RSS, LOG_DET, SQUARES, LOG_DENSITY = range(6)


class Target(NamedTuple):
    """The rotated data, and the priors of the variances and of the inclusion rate."""

    columns: Array  # (q, r) the unbounded ones
    eigenvalues: Array
    all_eigenvalues: Array  # with the bounded columns too
    z: Array
    least_rss: float
    n: float  # the observations that the intercept and the flat columns leave
    learns: Array  # (3,)
    integrates_noise: bool  # the state's sigma2 is then only a unit for the others
    log_lambda: Array  # an even grid
    log_lambda_prior: Array
    typical_strength: float  # see `target.py`, as for `beta`
    odds: float  # of a large effect; NaN where learned
    beta: float
    n_candidates: int


class Bounded(NamedTuple):
    columns: Array  # (b, r)
    lower: Array
    upper: Array
    centre: Array  # of the prior, which may lie outside the bounds
    is_flat: Array


class Proposals(NamedTuple):
    n_jumps: int  # in each iteration, with the large effects integrated out
    n_cycles: int  # in each iteration, of the moves given those effects
    n_cheap_jumps: int  # in each cycle
    chances: Array  # of proposing to add each column
    lots: Array  # the columns, repeated in those proportions
    starts: Array  # each column's stretch of `neighbours`, for swaps
    neighbours: Array
    links: Array  # the running sum of the pairs' symmetric weights, from 0
    directions: Array  # (m, 3) the largest steps of the log variances
    steps: Array  # (3,) those of each alone, given the effects


class State(NamedTuple):
    order: Array  # the included unbounded columns, and room for more
    counts: Array  # (2,) of the large effects, among the unbounded and the bounded
    logs: Array  # (3,) of the variances
    values: Array  # (b,) of the bounded coefficients
    is_large: Array  # (b,)
    trial: Array  # scratch, for `logs` and then `values`


class Factor(NamedTuple):
    """The working memory of one set of variances."""

    upper: Array  # R
    projected: Array  # inv(R') A_S' Ω z
    column: Array  # scratch, of that length
    weights: Array  # the diagonal of Ω
    z: Array  # less the bounded columns' part
    row: Array  # scratch, of that length
    scalars: Array  # (6,)

    @classmethod
    def empty(cls, capacity: int, r: int) -> Factor:
        shapes: list[Any] = [(capacity, capacity), capacity, capacity, r, r, r, 6]
        return cls(*map(np.empty, shapes))


class Sums(NamedTuple):
    """Over the iterations, for all q columns."""

    included: Array  # (q,) of the unbounded ones' γ
    probabilities: Array  # (2, q) conditional ones, while out and while in
    visits: Array  # (2, q) their weights
    effects: Array  # (q,) the expected large effects, and the bounded values
    dual: Array  # (r,) the expected small effects are ``A' dual``
    residual: Array  # (r,)

    def plus(self, other: Sums) -> Sums:
        return Sums(*map(np.add, self, other, strict=True))

    def inclusion(self, n_iterations: int) -> Array:
        """Average the conditional probabilities, which vary far less than γ itself."""
        means = self.probabilities / (self.visits + 1e-300)
        while_out, while_in = means[0], np.where(self.visits[1] > 0, means[1], 1)
        share = self.included / n_iterations
        return np.minimum(share * while_in + (1 - share) * while_out, 1)


class Tally(NamedTuple):
    """The sums of one run, and evenly spaced draws from it."""

    sums: Sums
    logs: Array
    members: Array  # padded with -1
    sizes: Array  # their large effects
    values: Array
    is_large: Array

    @classmethod
    def empty(cls, target: Target, state: State, n_draws: int) -> Tally:
        capacity, b, r = len(state.order), len(state.values), len(target.z)
        q = len(target.columns) + b
        shapes: list[Any] = [q, (2, q), (2, q), q, r, r]
        return cls(
            Sums(*map(np.zeros, shapes)),
            np.zeros((n_draws, 3)),
            np.full((n_draws, capacity), -1),
            np.zeros((n_draws, capacity)),
            np.zeros((n_draws, b)),
            np.zeros((n_draws, b), dtype=np.int64),
        )
