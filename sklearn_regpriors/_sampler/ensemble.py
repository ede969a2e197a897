"""Four chains that run in step, and share their tuned proposals."""

import numpy as np

from .. import _speed as speed
from .._linalg import Array
from .._threads import default_jobs, map_in_threads
from .proposals import tuned_proposals
from .state import NOISE, SMALL, Bounded, Factor, Tally, Target
from .target import starts

_SMALL_SHARES = (1e-3, 0.03, 0.5, 10.0)  # of the noise, at the start of each chain
N_CHAINS = len(_SMALL_SHARES)
# An iteration with moves given the effects is worth so many without. At 4, the draws
# come from so few states that intervals cover a point or two less.
_PACE = 2
_COOLING = 4.0  # the factor by which a given sigma2 is approached, in the warm-up


class Ensemble:
    def __init__(
        self,
        target: Target,
        bounded: Bounded,
        given: Array,
        seed: int,
        n_jobs: int | None,
    ) -> None:
        self.target, self._bounded, self._n_jobs = target, bounded, n_jobs
        self._states = starts(target, bounded, given, _SMALL_SHARES)
        self._rngs = np.random.default_rng(seed).spawn(len(self._states))
        # The moves given the effects know nothing of bounded coefficients.
        can_jump = len(target.columns) > 0 and target.odds != 0
        self._is_conditional = can_jump and not len(bounded.lower)
        self.pace = _PACE if self._is_conditional else 1
        self._propose(np.zeros(len(target.columns)), np.vstack([np.eye(3), -np.eye(3)]))

    def warm_up(self, effort: float) -> bool:
        """Run until the chains have stopped drifting, and tell whether they have."""
        target = self.target
        if not target.learns[NOISE]:
            self._cool_down()
        first, length = (4, 10) if self._is_conditional else (10, 30)
        self.tune(self.run(first, 10), first)
        work = 0.0
        while work <= speed.MAX_SAMPLING_WORK * effort:
            self.tune(tallies := self.run(length, 30), length)
            if not have_improved(target, tallies, tallies).any():
                return True
            work, length = work + length * self.cost, min(2 * length, 5000)
        return False

    def _cool_down(self) -> None:
        """Approach a given sigma2 from above: a small one would trap a cold start."""
        target, given = self.target, self._states[0].logs[NOISE]
        hottest = np.log(target.z @ target.z / target.n / _COOLING**2 + 1e-300)
        for state in self._states:
            state.logs[target.learns] += max(hottest - given, 0)
        for log_sigma2 in np.arange(hottest, given, -np.log(_COOLING)):
            for state in self._states:
                state.logs[NOISE] = log_sigma2
            self.run(8, 0)
        for state in self._states:
            state.logs[NOISE] = given

    def tune(self, tallies: list[Tally], length: int) -> None:
        inclusion = np.mean([tally.sums.inclusion(length) for tally in tallies], axis=0)
        self._propose(
            inclusion[: len(self.target.columns)], np.vstack([t.logs for t in tallies])
        )

    def _propose(self, inclusion: Array, logs: Array) -> None:
        target, states = self.target, self._states
        ratio = np.exp(
            sorted(x.logs[SMALL] - x.logs[NOISE] for x in states)[len(states) // 2]
        )
        weights = 1 / (1 + ratio * target.eigenvalues)
        self._proposals = new = tuned_proposals(
            target, inclusion, weights, logs, self._is_conditional
        )
        each = speed.iteration_cost(
            len(target.z),
            inclusion.sum(),
            len(self._bounded.lower),
            new.n_jumps,
            new.n_cycles * (new.n_cheap_jumps + 4),
        )
        self.cost = len(states) * each

    def run(self, length: int, n_draws: int) -> list[Tally]:
        from .chain import advance

        target, r = self.target, len(self.target.z)
        expected = np.nan_to_num(len(target.columns) / (1 + np.divide(1, target.odds)))

        def run_one(i: int) -> Tally:
            state = self._states[i]
            room = min(
                len(target.columns) + 2, 2 * int(max(state.counts[0], expected)) + 50
            )
            state = self._states[i] = state._replace(order=np.resize(state.order, room))
            tally = Tally.empty(target, state, n_draws)
            factors = Factor.empty(room, r), Factor.empty(room, r)
            shared = target, self._bounded, self._proposals
            advance(*shared, state, tally, factors, length, self._rngs[i])
            return tally

        n_jobs = self._n_jobs
        if n_jobs is None and length * self.cost > speed.MIN_THREADED_WORK:
            n_jobs = default_jobs()
        return list(map_in_threads(run_one, range(len(self._states)), n_jobs))


def have_improved(target: Target, first: list[Tally], last: list[Tally]) -> Array:
    """Tell which chains end with far less unexplained than the worst began with."""
    size = np.log(target.all_eigenvalues.sum() / target.n)
    early, late = (
        np.logaddexp(logs[..., NOISE], logs[..., SMALL] + size)
        for logs in (
            np.array([tally.logs[:5] for tally in first]),
            np.array([tally.logs[len(tally.logs) // 2 :] for tally in last]),
        )
    )
    margin = 3 * np.median(late.std(axis=1)) + 0.5
    return early.mean(axis=1).max() > late.mean(axis=1) + margin
