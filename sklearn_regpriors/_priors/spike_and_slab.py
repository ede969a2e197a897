"""A few large effects on top of many small ones."""

from dataclasses import dataclass
from typing import Any

from .._accuracy import PINNED_VARIANCE
from .base import Prior


@dataclass(eq=False)
class SpikeAndSlabPrior(Prior):
    """``w = mean + r (small + γ large)``, where r is the relative scale.

    The small effect has the variance `tau2`, and the large one `slab_tau2`. γ is 1 with
    probability ``n_effects / p``. Each of these three is one number. Within bounds, the
    densities of ``γ = 0`` and of ``γ = 1`` are each truncated and normalised.
    """

    # The priors of a learned `slab_tau2` and `n_effects`; see `_sampler/target.py`.
    typical_strength: float = 15.0
    typical_effects: float = 10.0
    weak_prior_power: float = 1.0  # of that of a learned `tau2`

    def _has_no_width(self) -> Any:
        return self.relative_scale * self.relative_scale < PINNED_VARIANCE
