"""A posterior known by draws of all the outputs' coefficients and intercepts."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from .._linalg import Array
from .base import DrawnPosterior, TargetPosterior

_MAX_ENTRIES, _LEAST_DRAWS, _MOST_DRAWS = 1e7, 400, 4000


@dataclass(eq=False)
class JointPosterior:
    """The K intercepts are ``level - slopes w + noise level_root``.

    No data bear on a feature's mean over three or more classes. Under a Gaussian or
    flat prior the MAP leaves it at the prior's. So do the draws: they are *centred*.
    """

    joint: TargetPosterior  # of the outputs' coefficients w, end to end
    level: Array  # (K,)
    slopes: Array  # (K, K p)
    level_root: Array
    is_centred: Array  # (p,)
    prior_mean: Array  # (K p,)
    seed: int
    corrected: (
        tuple[Array, Array] | None
    )  # draws of w and the noise, to replace `joint`

    @classmethod
    def of_one(cls, joint: TargetPosterior, seed: int) -> JointPosterior:
        """Return one output's posterior in this form, for draws to correct."""
        level = np.array([joint.y_mean]), joint.x_mean[None]
        root, zeros = np.sqrt([[joint.level_variance]]), 0 * joint.mean
        return cls(joint, *level, root, zeros > 0, zeros, seed, None)

    @property
    def log_evidence(self) -> float:
        return self.joint.log_evidence

    def _centred(self, coefs: Array) -> Array:
        shape = len(coefs), len(self.level), -1
        common = (coefs - self.prior_mean).reshape(shape).mean(axis=1, keepdims=True)
        return coefs.reshape(shape) - common * self.is_centred

    def sample(self, n: int, rng: Any) -> Array:
        """Return coefficients (n, K, p)."""
        if self.corrected:
            return self.draws[0][rng.choice(len(self.draws[0]), n)]
        return self._centred(self.joint.sample(n, rng))

    @cached_property
    def draws(self) -> tuple[Array, Array]:
        """Coefficients (m, K, p) and intercepts (m, K), the same each time."""
        n = int(np.clip(_MAX_ENTRIES / self.prior_mean.size, _LEAST_DRAWS, _MOST_DRAWS))
        rng = np.random.default_rng(self.seed)
        coefs, noise = self.corrected or (
            self.joint.sample(n, rng),
            rng.standard_normal((n, len(self.level_root))),
        )
        intercepts = self.level - coefs @ self.slopes.T + noise @ self.level_root
        return self._centred(coefs), intercepts

    def parts(self) -> list[TargetPosterior]:
        joint, (coefs, intercepts), k = self.joint, self.draws, len(self.level)
        means = self._centred(joint.mean[None])[0]
        levels = self.level - self.slopes @ joint.mean
        if self.corrected:
            means = np.where(np.ptp(coefs, axis=0), coefs.mean(axis=0), means)
            levels = intercepts.mean(axis=0)
        # With one output, the level at this centre is all but independent of w.
        centre = self.slopes[0] if k == 1 else 0 * means[0]
        return [
            _OneOutput(
                mean=means[i],
                dof=joint.dof,
                log_evidence=joint.log_evidence,
                x_mean=centre,
                y_mean=levels[i] + centre @ means[i],
                level_variance=np.var(intercepts[:, i] + coefs[:, i] @ centre)
                * self.level_root.any(),
                noise_variance=joint.noise_variance,
                bounds=joint.bounds.reshape(2, k, -1)[:, i],
                draws=coefs[:, i],
                intercepts=intercepts[:, i],
                joint=joint,
            )
            for i in range(k)
        ]

    def end_to_end(self) -> TargetPosterior:
        """Return that of all the outputs' coefficients, as one vector."""
        parts: list[Any] = self.parts()
        names = "mean", "bounds", "draws"
        joined = {x: np.hstack([getattr(part, x) for part in parts]) for x in names}
        return replace(parts[0], **joined)


@dataclass(eq=False)
class _OneOutput(DrawnPosterior):
    draws: Array
    intercepts: Array
    joint: TargetPosterior

    @property
    def note(self) -> str:
        return self.joint.note

    @property
    def intercept_std(self) -> float:
        return self.intercepts.std()

    @property
    def _coefs(self) -> Array:
        return self.draws

    def sample(self, n: int, rng: Any) -> Array:
        return self.draws[rng.choice(len(self.draws), n)]
