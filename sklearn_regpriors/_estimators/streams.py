"""What streams and Dask share: they keep moments, for each fold, and no rows."""

import warnings
from numbers import Integral
from typing import Any

import numpy as np
from scipy.linalg import LinAlgWarning

from .._linalg import pivoted_cholesky
from .._search import Estimate, Task
from .plan import Plan, resolve
from .splits import N_FOLDS

MAX_FEATURES = 4000


def plan_stream(est: Any, n_targets: int) -> tuple[Plan, int]:
    """Return the plan and the number of folds, or refuse what needs the rows."""
    if est.n_features_in_ + n_targets > MAX_FEATURES + min(
        n_targets, MAX_FEATURES // 4
    ):
        raise ValueError(
            f"partial_fit and Dask keep p by p moments, for at most {MAX_FEATURES} "
            f"features; got {est.n_features_in_} features and {n_targets} targets. "
            "Fit wider data in memory."
        )
    plan = resolve(est, n_targets)
    if est.criterion == "loo":
        raise ValueError(
            'criterion="loo" needs the rows, which partial_fit and Dask do not keep. '
            'Use criterion="evidence" or "cv".'
        )
    if not (est.cv is None or isinstance(est.cv, Integral)):
        raise ValueError(
            "A cv splitter needs the rows, which partial_fit and Dask do not keep. "
            "Give cv as a number of folds."
        )
    return plan, int(est.cv or N_FOLDS) if plan.needs_folds else 1


def warn_if_digits_are_lost(task: Task, fit: Estimate) -> None:
    """Moments square the condition number, and no rows are left to refine from."""
    design, index = task.design, np.flatnonzero(fit.offsets)
    if len(index) < 2:
        return
    root, pivots = pivoted_cholesky(design.gram_of(index))
    l2 = task.prior.filled(fit.b, fit.tau2).penalty(fit.sigma2).l2[index[pivots]]
    held = (root[:, pivots].diagonal() ** 2 + l2) / design.norms[index[pivots]] ** 2
    if held.min(initial=1) < 1e-10:
        warnings.warn(
            "The features are so nearly collinear that partial_fit and Dask, which "
            "keep only moments, lose most digits. Fit in memory, or narrow the prior.",
            LinAlgWarning,
            stacklevel=2,
        )
