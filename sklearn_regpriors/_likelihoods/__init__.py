"""The likelihoods: how y scatters about the linear predictor."""

from .base import AnySolver, Likelihood
from .categorical import Categorical
from .family import Family
from .gaussian import Gaussian
from .predictive import gamma_moments, tweedie_quantiles
from .tweedie import TweedieFamily
