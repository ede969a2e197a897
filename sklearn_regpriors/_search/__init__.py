"""Learning the scales and the noise variance, and fitting at them."""

from .evidence import maximise_evidence
from .grid import grid_along
from .learn import learn
from .pseudo_data import (
    EXACT,
    ROUGH,
    SAMPLED,
    Sweeps,
    by_evidence,
    gaussian_model,
    settle,
)
from .scale_average import LARGE_ETA, over_variances
from .search import BY_EVIDENCE, Noise, Search, Tracker, silent
