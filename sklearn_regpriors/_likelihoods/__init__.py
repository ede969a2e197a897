"""The likelihoods: how y scatters about the linear predictor."""

from .base import Likelihood
from .categorical import Categorical
from .family import Family
from .gaussian import Gaussian
from .predictive import gamma_moments, tweedie_quantiles
from .quantile import NOISE_LEVELS, QuantileFamily
from .robust import Robust, rounding_of, typical_size, weighted_quantile
from .student import StudentFamily
from .tweedie import TweedieFamily
