"""Ridge, lasso and elastic net stated as priors, for scikit-learn."""

from ._estimators.conversions import from_glmnet, from_penalties, from_sklearn
from ._estimators.incremental import IncrementalMAPRegressor
from ._estimators.models import MAPLasso, MAPRidge, SoftThresholdElasticNet
from ._estimators.path import map_path
from ._plot import CoefficientDisplay, PathDisplay, SearchDisplay
from ._posterior import Posterior, Summary
from ._solvers import soft_threshold

__version__ = "0.1.0"

__all__ = [
    "CoefficientDisplay",
    "IncrementalMAPRegressor",
    "MAPLasso",
    "MAPRidge",
    "PathDisplay",
    "Posterior",
    "SearchDisplay",
    "SoftThresholdElasticNet",
    "Summary",
    "from_glmnet",
    "from_penalties",
    "from_sklearn",
    "map_path",
    "soft_threshold",
]

# Pickles then name the package, and survive a change of its private layout.
for _name in __all__:
    globals()[_name].__module__ = __name__
