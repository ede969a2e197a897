"""Warn where a fit from moments alone has lost most of its digits."""

from functools import cache

import numpy as np
from scipy.linalg import LinAlgWarning

from .._accuracy import LOST_PIVOT
from .._data import LeastSquares
from .._linalg import Array, count, pivoted_cholesky
from .._model import Fit, Model
from .plan import warn


def warn_if_digits_are_lost(targets: list[tuple[Model, Fit]]) -> None:
    """Moments square the condition number, and no rows are left to refine from."""
    pivots_of = cache(lambda index: _pivots(targets[0][0].problem, np.array(index)))
    for model, fit in targets:
        if len(index := np.flatnonzero(fit.coordinates)) < 2:
            continue
        columns, squares = pivots_of(tuple(index.tolist()))
        l2 = model.prior.filled(**fit.scales).penalty(fit.sigma2).l2[columns]
        if count(squares + l2 < LOST_PIVOT * model.problem.norms[columns] ** 2):
            warn(
                "The features are so nearly collinear that partial_fit and Dask, which "
                "keep only moments, lose most digits. Fit in memory, or narrow the "
                "prior.",
                LinAlgWarning,
            )
            return


def _pivots(problem: LeastSquares, index: Array) -> tuple[Array, Array]:
    """Return independent columns, and the square of what each adds to the earlier."""
    root, pivots = pivoted_cholesky(problem.gram_of(index))
    return index[pivots], root[:, pivots].diagonal() ** 2
