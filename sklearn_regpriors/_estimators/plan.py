"""What an estimator resolves its parameters into. A plan does the fit, given data."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass
from inspect import currentframe
from typing import Any

from sklearn.exceptions import ConvergenceWarning

from .._data import (
    Data,
    Fold,
    Folds,
    LeastSquares,
    Stream,
    least_squares,
    split_moments,
)
from .._inputs.arrays import require_rows
from .._inputs.dask_input import Partitions
from .._inputs.per_feature import Layout
from .._linalg import Array


@dataclass(eq=False)
class Plan(ABC):
    layout: Layout
    fit_intercept: bool
    standardize: bool

    @abstractmethod
    def check_size(self, n_rows: int) -> None:
        """Refuse what would run out of time or memory."""

    def fit_rows(
        self, data: Data, X: Any, split_params: dict[str, Any], last_coef: Any
    ) -> dict[str, Any]:
        """Return the fitted attributes. `X` is the user's, for a splitter."""
        problem = least_squares(data, self.fit_intercept, all_columns=True)
        return self.fit(problem, None, last_coef)

    def fit_partitions(self, partitions: Partitions, last_coef: Any) -> dict[str, Any]:
        return self.fit_stream(
            partitions.reduce(self.count_stream_folds())[0], last_coef
        )

    def fit_stream(self, stream: Stream, last_coef: Any) -> dict[str, Any]:
        require_rows(stream.n_rows)
        self.check_size(stream.n_rows)
        parts, p = stream.folds(), stream.n_features
        return self.fit(*split_moments(parts, p, self.fit_intercept), last_coef)

    def count_stream_folds(self) -> int:
        """Return how many a stream must keep, or refuse what needs the rows."""
        return 1

    @abstractmethod
    def fit(
        self, problem: LeastSquares, folds: Folds[Fold] | None, last_coef: Array | None
    ) -> dict[str, Any]:
        """Return the fitted attributes."""


def warn_of_failures(failures: set[str]) -> None:
    if failures:
        warn(" ".join(sorted(failures)), ConvergenceWarning)


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the line that called this package."""
    frame, level = currentframe(), 1
    while frame and frame.f_globals["__name__"].startswith(
        ("sklearn_regpriors", "numpy")
    ):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
