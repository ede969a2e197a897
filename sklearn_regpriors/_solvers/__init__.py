"""Penalised least squares: arrays in, one record out. Knows nothing of priors."""

from .dual import soft_threshold
from .factor import Factor, factorise
from .krylov import Krylov
from .problem import Box, Penalty, Ray, Solution
from .reduction import scale_of
from .ridge import prefers_iteration
from .solver import Solver
from .spectrum import Spectrum

__all__ = [
    "Box",
    "Factor",
    "Krylov",
    "Penalty",
    "Ray",
    "Solution",
    "Solver",
    "Spectrum",
    "factorise",
    "prefers_iteration",
    "scale_of",
    "soft_threshold",
]
