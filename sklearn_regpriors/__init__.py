"""Ridge, lasso and elastic net stated as priors, for scikit-learn."""

import copyreg as _copyreg
from typing import Any as _Any

from ._estimators.classifiers import (
    MAPLogisticElasticNet,
    MAPLogisticLasso,
    MAPLogisticRidge,
)
from ._estimators.conversions import from_glmnet, from_penalties, from_sklearn
from ._estimators.incremental import IncrementalMAPRegressor
from ._estimators.likelihoods import Quantile, StudentT, Tweedie
from ._estimators.path import map_path
from ._estimators.regressors import MAPLasso, MAPRidge, SoftThresholdElasticNet
from ._estimators.spike_and_slab import SpikeAndSlabRegressor
from ._inference import Posterior, Summary
from ._plot import CoefficientDisplay, CoverageDisplay, PathDisplay, SearchDisplay
from ._solvers import soft_threshold

__version__ = "0.1.0"

__all__ = [
    "CoefficientDisplay",
    "CoverageDisplay",
    "IncrementalMAPRegressor",
    "MAPLasso",
    "MAPLogisticElasticNet",
    "MAPLogisticLasso",
    "MAPLogisticRidge",
    "MAPRidge",
    "PathDisplay",
    "Posterior",
    "Quantile",
    "SearchDisplay",
    "SoftThresholdElasticNet",
    "SpikeAndSlabRegressor",
    "StudentT",
    "Summary",
    "Tweedie",
    "from_glmnet",
    "from_penalties",
    "from_sklearn",
    "map_path",
    "soft_threshold",
]


def _new(name: str) -> object:
    """Start an object that is being unpickled. Stored pickles call this by name."""
    return object.__new__(globals()[name])


def _reduce(instance: object) -> _Any:
    return _new, (type(instance).__name__,), instance.__getstate__()


# Pickles then name only the package, and survive a change of its private layout.
for _name in __all__:
    if isinstance(globals()[_name], type):
        _copyreg.pickle(globals()[_name], _reduce)
