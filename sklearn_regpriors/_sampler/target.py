"""The distribution that the chains sample: the priors of what is learned, and starts.

- sigma2 has the prior ``1 / sigma2``.
- ``λ = sigma2 / tau2`` has the spectrum's weak prior.
- A large effect's *strength* is the expected square of its t statistic. It has an
  inverse gamma prior, which keeps large effects apart from small ones.
- The inclusion rate is ``Beta(1, 1 + p / k)``, which expects about k large effects.
"""

import numpy as np

from .._linalg import Array, count, squared_norms
from .._priors import SpikeAndSlabPrior, log_lambda_grid, weak_prior
from .._solvers import Spectrum
from .rotation import Rotation
from .state import NOISE, SLAB, SMALL, Bounded, State, Target

_LEAST_BOUNDED_NOISE = 1e-10  # as a share of y's sum of squares


def bounded_of(rotation: Rotation, prior: SpikeAndSlabPrior) -> Bounded:
    last, p = slice(rotation.n_unbounded, None), prior.n_features
    index, sizes = rotation.features[last], rotation.sizes[last]
    places = (*prior.box[:2], np.full(p, prior.mean - prior.anchor))
    lower, upper, centre = (values[index] / sizes for values in places)
    is_flat = np.full(p, prior.relative_scale)[index] == np.inf
    return Bounded(rotation.columns[last], lower, upper, centre, is_flat)


def target_of(
    rotation: Rotation,
    spectrum: Spectrum,
    which: int,
    prior: SpikeAndSlabPrior,
    sigma2: float,
    n_flat: int,
) -> tuple[Target, Array]:
    """Return the target for this column of y, and its given variances, NaN if learned.

    `n_flat` counts the bounded columns that are flat.
    """
    columns = rotation.columns
    values = spectrum.eigenvalues
    n = spectrum.count_observations(which)
    n_candidates = len(columns) - n_flat
    given = np.array([sigma2, prior.scales["tau2"], prior.scales["slab_tau2"]])
    rate = np.minimum(prior.scales["n_effects"] / max(n_candidates, 1), 1)
    if not (len(values) and n_candidates):  # nothing can be learned of them
        given[1:] = np.nan_to_num(given[1:])
    if rate == 0 or given[SLAB] == 0:
        rate = given[SLAB] = np.float64(0)
    log_lambda = log_lambda_grid(values) if len(values) else np.zeros(2)
    least_rss = spectrum.least_rss[which] * (n > len(values))
    if is_bounded := len(columns) > rotation.n_unbounded:
        # A Gibbs sampler's steps are as small as the noise, so that must not vanish.
        least_rss = max(least_rss, _LEAST_BOUNDED_NOISE * spectrum.problem.yty[which])
    target = Target(
        columns=columns[: rotation.n_unbounded],
        eigenvalues=rotation.eigenvalues,
        all_eigenvalues=values,
        z=rotation.z[which].copy(),
        least_rss=float(least_rss + max(n, 1) * spectrum.problem.noise_floor[which]),
        n=float(max(n, 1)),
        learns=np.isnan(given),
        integrates_noise=not (is_bounded or count(given > 0)),
        log_lambda=log_lambda,
        log_lambda_prior=prior.weak_prior_power
        * weak_prior(values, n, np.exp(log_lambda))
        if len(values)
        else log_lambda,
        typical_strength=prior.typical_strength,
        odds=float(rate / (1 - rate)),
        beta=1 + n_candidates / prior.typical_effects,
        n_candidates=max(n_candidates, 1),
    )
    return target, given


def starts(
    target: Target, bounded: Bounded, given: Array, small_shares: tuple[float, ...]
) -> list[State]:
    """Return states with no large effect, and small ones of these shares of noise."""
    noise, n_bounded, values = given[NOISE], len(bounded.lower), target.all_eigenvalues
    if target.learns[NOISE]:
        noise = (target.least_rss + target.z @ target.z) / target.n
    # Start the slab wide enough for the smallest column, as it could not grow to it.
    squares = np.append(
        squared_norms(target.columns.T), squared_norms(bounded.columns.T)
    )
    spread = (
        min(squares.mean() / squares[squares > 0].min(), 1e10) if squares.any() else 1
    )

    def start(small_share: float) -> State:
        ratio = given[SMALL] / noise
        if target.learns[SMALL]:
            ratio = small_share * target.n / values.sum()
        mean_square = (values / (1 + ratio * values)).sum() / target.n_candidates
        slab = 2 * target.typical_strength / mean_square * max(spread / 100, 1)
        guess = noise * np.array([1, ratio, slab])
        return State(
            order=np.zeros(0, np.int64),
            counts=np.zeros(2, np.int64),
            logs=np.log(np.where(target.learns, guess, given)),
            values=np.zeros(n_bounded),
            is_large=np.zeros(n_bounded, np.int64),
            trial=np.zeros(3 + n_bounded),
        )

    return [start(share) for share in small_shares]
