"""One target's spike-and-slab posterior, from draws of its large effects."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .._data import LeastSquares
from .._linalg import Array
from .._priors import Prior, SpikeAndSlabPrior
from .._sampler import MAX_ROUNDS, Draws, Rotation, Settings, sample
from .._speed import BLOCK_ENTRIES
from .base import DrawnPosterior
from .debiasing import Debiasing

_LEAST_UNUSED = 0.2  # the share of the rows that the small effects leave


@dataclass(eq=False)
class SampledPosterior(DrawnPosterior):
    """The small effects are drawn when they are first needed, from a fixed seed."""

    rotation: Rotation
    draws: Draws
    inclusion: Array  # (p,)
    anchor: Array
    seed: int
    debiasing: Debiasing | None = None
    stretch: Array | None = None  # of each draw's distance from `anchor`

    @classmethod
    def of(
        cls,
        original: LeastSquares,
        prior: Prior,
        rotation: Rotation,
        draws: Draws,
        t_df: float,
        seed: int,
    ) -> SampledPosterior:
        """`t_df` is inf where sigma2 was given, and 0 where no row is left for it."""
        p, sigma2 = original.n_features, np.exp(np.log(draws.variances[:, 0]).mean())
        inclusion = prior.box.free.astype(
            float
        )  # a flat feature is always in the model
        inclusion[rotation.features] = draws.inclusion
        return cls(
            mean=prior.coefficients(rotation.coordinates(draws.mean[None])[0]),
            dof=t_df or np.inf,
            log_evidence=np.nan,
            x_mean=original.x_mean,
            y_mean=original.y_mean[0],
            level_variance=original.intercept * sigma2 / original.weight,
            noise_variance=sigma2 * original.n_rows / original.weight
            if t_df
            else np.inf,
            rotation=rotation,
            draws=draws,
            inclusion=inclusion,
            anchor=np.full(p, prior.anchor),
            bounds=prior.bounds_array(),
            seed=seed,
        )

    @property
    def note(self) -> str:
        return (
            "Intervals are conditional on the linear model, and allow for not knowing "
            "which effects are large."
        )

    @cached_property
    def _coefs(self) -> Array:
        return self._complete(
            np.arange(len(self.draws.variances)), np.random.default_rng(self.seed)
        )

    def sample(self, n: int, rng: Any) -> Array:
        return self._complete(rng.choice(len(self.draws.variances), n), rng)

    def debiased(self, debiasing: Debiasing, sigma2: float) -> Self:
        return replace(
            self, mean=debiasing.applied(self.mean), debiasing=debiasing, plain=self
        )

    def of_classes(self, n_rows: int, precision: float) -> Self:
        """Tie each draw's size to its small effects, as fixed pseudo-data cannot.

        Effects that the rows do not resolve act as noise of some variance V in η. That
        flattens a logistic curve by ``sqrt(1 + π V / 8)`` (MacKay 1992), so the data
        fix the coefficients only over that factor. `precision` is that of all the rows.
        """
        sigma2, tau2, _ = self.draws.variances.T[..., None]
        signal = tau2 * self.rotation.eigenvalues
        df = (signal / (signal + sigma2)).sum(axis=1)
        unresolved = df / precision / np.maximum(1 - df / n_rows, _LEAST_UNUSED)
        stretch = np.sqrt(1 + np.pi / 8 * unresolved)
        stretch /= stretch.mean()
        level = self.level_variance
        level += stretch.var() * self.y_mean**2 * (level > 0)
        return replace(self, stretch=stretch, level_variance=level)

    def any_included(self, features: Array) -> float:
        """Return the probability that any of these features has a large effect."""
        is_large = self.draws.is_large[
            :, np.flatnonzero(np.isin(self.rotation.features, features))
        ]
        if not len(features):
            return 0.0
        # The likeliest one's own probability is the more exact, so count only the rest.
        best = features[self.inclusion[features].argmax()]
        without = self.draws.is_large[:, np.flatnonzero(self.rotation.features == best)]
        others = is_large.sum(axis=1)[without.sum(axis=1) == 0] > 0
        share = others.mean() if len(others) else 0.0
        return float(self.inclusion[best] + (1 - self.inclusion[best]) * share)

    def _complete(self, which: Array, rng: Any) -> Array:
        """Return all the coefficients of these draws.

        A draw s of the small effects' prior, and e of the noise, become one of their
        posterior as ``s + A' inv(AA' + λ) (residual - A s - e)``.
        """
        rotation, coefs = self.rotation, np.empty((len(which), len(self.mean)))
        columns, step = rotation.columns, 8 * BLOCK_ENTRIES // len(self.mean) + 1
        unbounded = columns[: rotation.n_unbounded]
        for start in range(0, len(which), step):
            some = which[start : start + step]
            sigma2, tau2, _ = self.draws.variances[some].T[..., None]
            effects = self.draws.effects[some].toarray()
            small = effects[:, : len(unbounded)]
            small += np.sqrt(tau2) * rng.standard_normal(small.shape)
            noise = np.sqrt(sigma2) * rng.standard_normal((len(some), columns.shape[1]))
            residual = rotation.z - effects @ columns - noise
            small += (
                residual * tau2 / (tau2 * rotation.eigenvalues + sigma2) @ unbounded.T
            )
            noise = np.sqrt(sigma2) * rng.standard_normal(
                (len(some), len(rotation.flat_root))
            )
            coefs[start : start + step] = self.anchor + rotation.coordinates(
                effects, noise
            )
        if self.stretch is not None:
            coefs += (coefs - self.anchor) * (self.stretch[which, None] - 1)
        if self.debiasing:
            noise = rng.standard_normal((len(which), len(self.debiasing.along)))
            coefs = self.debiasing.applied(
                coefs, noise * self.draws.variances[which, :1] ** 0.5
            )
        return np.clip(coefs, *self.bounds, out=coefs)


def sampled_posteriors(
    original: LeastSquares,
    prior: SpikeAndSlabPrior,
    sigma2: Array | None,
    settings: Settings,
    track: Any,
) -> list[SampledPosterior]:
    """Return each target's posterior. They share one factorisation."""
    rotation, spectrum = Rotation.of(prior.restate(original), prior)
    posteriors = []
    for i in range(original.n_targets):
        noise = np.nan if sigma2 is None else sigma2[i]
        with track("sampling", MAX_ROUNDS) as step_done:
            draws = sample(rotation, spectrum, i, prior, noise, settings, step_done)
        one = original.select(slice(i, i + 1))
        t_df = spectrum.count_observations(i) if sigma2 is None else np.inf
        posteriors.append(
            SampledPosterior.of(
                one, prior, rotation.select(i), draws, t_df, settings.seed
            )
        )
    return posteriors
