"""The folds of cross-validation, in memory that does not grow with their number."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from .. import _speed as speed
from .._linalg import Array
from .least_squares import LeastSquares
from .problem import Problem


class Split(NamedTuple):
    """Positions of rows. `train` is None where it is all the rows but `test`."""

    train: Array | None
    test: Array
    shares: Array | None = None  # of each row's weight, held out, where all are in both

    def training_rows(self, n_rows: int) -> Array:
        if self.train is not None:
            return self.train
        is_kept = np.ones(n_rows, dtype=bool)
        is_kept[self.test] = False
        return is_kept.nonzero()[0]


class Fold[AnyProblem: Problem](NamedTuple):
    """Training rows, and held-out rows centred on the training means."""

    train: AnyProblem
    test: AnyProblem

    def select(self: Fold, targets: slice) -> Fold[LeastSquares]:
        return Fold(self.train.select(targets), self.test.select(targets))


class Folds[Item]:
    """An item for each fold. A few are kept; many are made anew on each iteration."""

    def __init__(
        self, n_folds: int, make: Callable[[], Iterator[Item]], n_repeats: float = 1
    ) -> None:
        self.n_repeats = n_repeats  # how often a held-out row is held out, on average
        self.n_folds, self.are_kept = n_folds, n_folds <= speed.MAX_KEPT_FOLDS
        self._make = list(make()).__iter__ if self.are_kept else make

    def __iter__(self) -> Iterator[Item]:
        return self._make()

    def map[Other](self, function: Callable[[Item], Other]) -> Folds[Other]:
        return Folds(self.n_folds, lambda: map(function, self), self.n_repeats)
