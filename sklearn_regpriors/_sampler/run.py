"""Run several chains until they agree."""

from collections.abc import Callable
from functools import reduce
from typing import Any, NamedTuple

import numpy as np

from .. import _speed as speed
from .._accuracy import CANCELLED
from .._linalg import Array, count
from .._priors import SpikeAndSlabPrior
from .._solvers import Spectrum
from .ensemble import N_CHAINS, Ensemble, have_improved
from .pooling import evenly_spaced, shared_among_copies
from .rotation import Rotation
from .state import NOISE, Sums, Tally, Target
from .target import bounded_of, target_of

MAX_ROUNDS = 200
# Monte Carlo errors at an effort of 1. That of the fit is a variance, over sigma2.
_INCLUSION_ERROR, _FINE_INCLUSION_ERROR, _FIT_ERROR = 0.021, 0.004, 0.002
_TOLERATED = 4.0  # times those errors, once the work allowed is spent
_NOT_CONVERGED = (
    "The sampler's chains still disagree, so the posterior and its "
    "probabilities are rough. SpikeAndSlabRegressor runs longer for a larger n_draws."
)


class Settings(NamedTuple):
    n_draws: int
    effort: float  # four times as much halves the errors
    seed: int
    n_jobs: int | None
    failures: set[str]


class Draws(NamedTuple):
    """Of the rotation's columns. Given a draw, the small effects are Gaussian."""

    mean: Array  # (q,) with the small effects
    inclusion: Array  # (q,)
    variances: Array  # (n_draws, 3) sigma2, tau2 and slab_tau2
    effects: Any  # sparse (n_draws, q): large effects, and the bounded coefficients
    is_large: Any  # sparse (n_draws, q)
    n_iter: int


def sample(
    rotation: Rotation,
    spectrum: Spectrum,
    which: int,
    prior: SpikeAndSlabPrior,
    sigma2: float,
    settings: Settings,
    step_done: Callable[[], bool],
) -> Draws:
    """Sample the posterior for this column of y. `sigma2` is NaN to learn it."""
    bounded = bounded_of(rotation, prior)
    target, given = target_of(
        rotation, spectrum, which, prior, sigma2, count(bounded.is_flat)
    )
    chains = Ensemble(target, bounded, given, settings.seed, settings.n_jobs)
    is_warm = chains.warm_up(settings.effort)
    rounds, total, agree = _until_agreement(chains, rotation, settings, step_done)
    if not (is_warm and agree):
        settings.failures.add(_NOT_CONVERGED)
    n_iter, first = N_CHAINS * sum(length for length, _ in rounds), rotation.n_unbounded
    mean = total.effects / n_iter
    mean[:first] += target.columns @ total.dual / n_iter
    inclusion = total.inclusion(n_iter)
    inclusion[first:][bounded.is_flat] = 1
    inclusion = shared_among_copies(inclusion, rotation, bounded)
    return Draws(
        mean, inclusion, *evenly_spaced(rounds, settings.n_draws, first), n_iter
    )


def _until_agreement(
    chains: Ensemble,
    rotation: Rotation,
    settings: Settings,
    step_done: Callable[[], bool],
) -> tuple[list[tuple[int, list[Tally]]], Sums, bool]:
    """Return each round's length and tallies, their sums, and if that is enough."""
    q, r = rotation.columns.shape
    n_draws, effort, *_ = settings
    target = chains.target
    is_tiny = q <= speed.FEW_SAMPLED_COLUMNS and not target.learns.any()
    goals = _FINE_INCLUSION_ERROR if is_tiny else _INCLUSION_ERROR, _FIT_ERROR**0.5
    shortest, least = max(n_draws // 8, 20) // chains.pace, n_draws / 16 / chains.pace
    length, n_iter, work, starts_over = shortest, 0, 0.0, False
    rounds: list[tuple[int, list[Tally]]] = []
    by_chain: list[Sums] = []
    for _ in range(MAX_ROUNDS):
        if starts_over:
            rounds, by_chain, length, n_iter = [], [], shortest, 0
        length = min(length, int(speed.WORK_OF_A_ROUND / chains.cost) + 5)
        n_kept = min(2 * chains.pace * length, n_draws // N_CHAINS + 1)
        tallies = chains.run(length, n_kept)
        rounds.append((length, tallies))
        latest = [tally.sums for tally in tallies]
        by_chain = list(map(Sums.plus, by_chain, latest, strict=False)) or latest
        n_iter, work = n_iter + length, work + length * chains.cost
        leeway = 1 if is_tiny else speed.sampling_leeway(work / effort, q, r)
        excess = (_errors(target, by_chain, tallies, n_iter) / goals).max()
        # The iterations needed, over those done.
        shortfall = (excess / leeway) ** 2 * effort
        # Where all have since found a far better fit, the warm-up had not ended.
        starts_over = all(have_improved(target, rounds[0][1], tallies))
        is_precise = shortfall <= 1 and n_iter >= least and not starts_over
        if is_enough := step_done() or is_precise:
            break
        if work > speed.MAX_SAMPLING_WORK * effort:
            break
        if len(rounds) in (1, 3, 7) or starts_over:
            chains.tune(tallies, length)
        length = int(n_iter * np.clip(shortfall - 1, 0.3, 1.5)) + 1
    agree = is_enough or excess**2 * min(effort, 1) <= _TOLERATED**2
    return rounds, reduce(Sums.plus, by_chain), agree


def _errors(
    target: Target, by_chain: list[Sums], last: list[Tally], n_iter: int
) -> Array:
    """Return the standard errors, between chains, of the worst probability and fit."""
    inclusion = np.var([sums.inclusion(n_iter) for sums in by_chain], axis=0)
    fit = np.var([sums.residual / n_iter for sums in by_chain], axis=0).sum() / target.n
    sigma2 = np.exp(np.mean([tally.logs[:, NOISE] for tally in last]))
    sigma2 += CANCELLED * target.z @ target.z / target.n  # for a fit with no noise
    return np.sqrt(
        np.array([inclusion.max(initial=0), fit / sigma2]) / (len(by_chain) - 1)
    )
