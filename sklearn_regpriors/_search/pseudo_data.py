"""The evidence and the posterior of any likelihood, from its Gaussian pseudo-data.

The pseudo-data and their posterior each depend on the other, so they are iterated.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from .._inference import NOT_CONVERGED, PseudoData, TargetPosterior
from .._likelihoods import Gaussian
from .._linalg import Array
from .._model import Fit, Model
from .._priors import ElasticPrior
from .._solvers import Stopping
from .learn import learn
from .search import Search, silent


class Sweeps(NamedTuple):
    most: int
    tol: float  # of the change in a coefficient's mean or sd, over that sd
    most_leverage: float  # a share of a row's precision that its own site may claim
    is_sampled: bool = False


EXACT = Sweeps(200, 3e-3, 1 - 1e-6)
ROUGH = EXACT._replace(tol=2e-2)  # enough for the evidence, which is stationary
# Sampled variances are noisy, and the spike and slab is not log-concave.
SAMPLED = Sweeps(10, 0.25, 0.8, is_sampled=True)
_FURTHEST = 5.0  # standard deviations, in one sweep
_SPREAD_WEIGHT = 8.0
_MAX_WIDENING = 4.0  # of a variance


def gaussian_model(
    pseudo: PseudoData, prior: ElasticPrior, sigma2: float, stopping: Stopping
) -> Model:
    likelihood = Gaussian(np.array([sigma2]))
    return Model.of(pseudo.problem, likelihood, pseudo.identified(prior), stopping)


def settle[AnyPosterior: TargetPosterior](
    pseudo: PseudoData,
    posterior_of: Callable[[], AnyPosterior],
    sweeps: Sweeps,
    search: Search,
) -> tuple[AnyPosterior, bool]:
    """Return the posterior once the pseudo-data suit it, and whether they came to."""
    posterior, damping, last = posterior_of(), 1.0, np.inf
    distance: Callable[..., float] = _distance
    if sweeps.is_sampled:
        distance = partial(_pooled_distance, pseudo.problem.norms)
    with search.track("sites", sweeps.most) as step_done:
        for sweep in range(sweeps.most):
            pseudo.update(posterior, damping, sweeps.most_leverage)
            before, posterior = posterior, posterior_of()
            # All the sites move at once, which can overshoot far past where they fit.
            while distance(before, posterior) > _FURTHEST and damping > 1e-3:
                pseudo.move(damping := damping / 3)
                posterior = posterior_of()
            change = distance(before, posterior) / damping
            # What still drifts after many sweeps is what the data hardly determine.
            if step_done() or change < sweeps.tol * max(sweep / 10, 1):
                return posterior, True
            # Noise alone keeps a sampled change from falling.
            is_falling = change < max(0.9 * last, sweeps.is_sampled)
            damping = np.clip(
                damping * (1.1 if is_falling else 0.7), min(2 * damping, 0.3), 1
            )
            last = change
    return posterior, False


def _distance(first: TargetPosterior, second: TargetPosterior) -> float:
    """Return the largest change of a mean or an sd, in the smaller of the sds."""
    moves = np.maximum(abs(first.mean - second.mean), abs(first.std - second.std))
    unit = np.minimum(first.std, second.std) + 1e-9 * abs(first.mean)
    largest = (moves / np.where(unit > 0, unit, np.inf)).max()
    return max(largest, _level_distance(first, second))


def _pooled_distance(
    norms: Array, first: TargetPosterior, second: TargetPosterior
) -> float:
    """The same over all columns at once, as a rare effect's own draws are too noisy.

    A change of the overall spread counts more, since the next ones will add to it.
    """
    before, after = (np.linalg.norm(x.std * norms) + 1e-150 for x in (first, second))
    move = np.linalg.norm((first.mean - second.mean) * norms) / min(before, after)
    growth = _SPREAD_WEIGHT * abs(np.log(after / before))
    return max(move, min(growth, 1), _level_distance(first, second))


def _level_distance(first: TargetPosterior, second: TargetPosterior) -> float:
    level = first.y_mean - second.y_mean + (second.x_mean - first.x_mean) @ second.mean
    unit = np.sqrt(second.level_variance) + 1e-9 * (1 + abs(first.y_mean))
    return abs(level) / unit if second.level_variance else 0.0


def by_evidence(
    pseudo: PseudoData,
    prior: ElasticPrior,
    start: Fit,
    stopping: Stopping,
    search: Search,
) -> tuple[dict[str, Any], Any]:
    """Return the scales of the most evidence, and the record of their search.

    At a fixed point, the pseudo-data's evidence has the slope of the whole approximate
    one. For separable classes it rises for ever. So the prior may grow no wider than
    some times that of `start`, which held-out error chose.
    """
    inner = search._replace(track=silent, has_spectrum=prior.is_gaussian)
    at_last = stopping._replace(failures=set())
    found: dict[str, Any] = {}

    def width(scales: dict[str, Any]) -> float:
        l1, l2 = prior.filled(**scales).penalty(1)
        is_learned = sum(prior.penalty(0, 1, 1)) > 0
        return np.mean(1 / (l1**2 / 2 + l2)[is_learned])

    def posterior_of() -> TargetPosterior:
        at_last.failures.clear()
        model = gaussian_model(pseudo, prior, start.sigma2, at_last)
        fit = learn(model, inner)[0]
        scales = {name: fit.scales[name] for name in prior.learned}
        if (excess := width(scales) / most) > 1:
            scales = {
                k: v / excess ** (0.5 if k == "b" else 1) for k, v in scales.items()
            }
            fit = model.fit(start.sigma2, **scales)[0]._replace(search=fit.search)
        found.update(scales=scales, search=fit.search)
        return model.posterior(fit)

    most = _MAX_WIDENING * width(start.scales)
    if not settle(pseudo, posterior_of, EXACT, search)[1]:
        at_last.failures.add(NOT_CONVERGED)
    stopping.failures.update(at_last.failures)
    return found["scales"], found["search"]
