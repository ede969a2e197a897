"""Turn data into its least-squares problem, and cut that into folds."""

from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial, reduce

import numpy as np

from .. import _speed as speed
from .._linalg import squared_norms
from .centring import has_small_mean
from .data import Data
from .design import Design
from .folds import Fold, Folds, Split
from .gram import Gram
from .least_squares import LeastSquares
from .moments import Moments
from .rows import Rows
from .stored import DenseMatrix, SparseMatrix


def least_squares(data: Data, intercept: bool, all_columns: bool) -> LeastSquares:
    """Return the problem; `all_columns` is False where a few may be enough."""
    if _suits_gram(data, all_columns):
        return Gram.of(Moments.of(data).checked(data), data.X.shape[1], intercept, data)
    return rows_of(data.compact(), intercept)


def split_data(
    data: Data, intercept: bool, splits: Sequence[Split]
) -> tuple[LeastSquares, Folds[Fold]]:
    """Return the problem of all rows and the folds, reading tall data only once."""
    if _suits_gram(data, all_columns=True):
        return _split_gram(data, intercept, splits)
    data = data.compact()
    whole = rows_of(data, intercept)

    def fold(split: Split) -> Fold:
        stored = whole.X.stored
        train = Rows.of(data, Design(stored, split.training_rows(data.n_rows)))
        test = Rows.of(data, Design(stored, split.test, train.X.mean), train.y_mean)
        return Fold(train, test)

    return whole, Folds(len(splits), lambda: map(fold, splits), count_repeats(splits))


def split_moments(
    parts: Sequence[Moments], p: int, intercept: bool
) -> tuple[LeastSquares, Folds[Fold]]:
    """Return the problem of all parts, and the folds that hold out each in turn."""
    parts = [part for part in parts if part.n_rows]
    places = range(len(parts) if len(parts) > 1 else 0)

    def folds() -> Iterator[Fold]:
        for train, test in _leave_each_out(parts.__getitem__, places):
            yield Fold(
                Gram.of(train, p, intercept), Gram.of(test, p, intercept, centre=train)
            )

    return Gram.of(reduce(Moments.merge, parts), p, intercept), Folds(
        len(places), folds
    )


def _suits_gram(data: Data, all_columns: bool) -> bool:
    n, p = data.n_rows, data.X.shape[1]
    if speed.has_many_targets(data.y.shape[1], p):
        return False
    needs_copy = partial(_needs_copy, data)
    return speed.prefers_gram(n, p, data.is_sparse, all_columns, needs_copy)


@np.errstate(all="ignore")
def _needs_copy(data: Data) -> bool:
    X = data.X
    if X.dtype != np.float64 or not X.flags.forc or data.index is not None:
        return True
    sample = X[:: len(X) // 64]  # only a sample, so allow a margin
    is_small = has_small_mean(sample.mean(axis=0), sample.var(axis=0) / 4)
    if is_small.all():
        return False
    mean = np.full(len(X), 1 / len(X)) @ X  # the sample may have missed a rare dummy
    return not has_small_mean(mean, np.square(sample - mean).mean(axis=0) / 4).all()


def rows_of(data: Data, intercept: bool) -> Rows:
    kind = SparseMatrix if data.is_sparse else DenseMatrix
    stored = kind(data.X, data.weights, intercept)
    data.check_magnitude(stored.largest_square, squared_norms(data.y).max())
    return Rows.of(data, Design(stored, mean=stored.mean))


def _split_gram(
    data: Data, intercept: bool, splits: Sequence[Split]
) -> tuple[LeastSquares, Folds[Fold]]:
    n, p, places = data.n_rows, data.X.shape[1], range(len(splits))
    if data.is_sparse:
        data = data._replace(X=data.X.tocsr())

    def held_out(place: int) -> Moments:
        return Moments.of(data.subset(splits[place].test)).checked(data)

    def training(place: int) -> Data:
        return data.subset(splits[place].training_rows(n))

    if len(splits) <= speed.MAX_KEPT_FOLDS:
        held_out = cache(held_out)  # type: ignore[assignment]
    is_partition = _is_partition(splits, n)
    if is_partition:
        whole = reduce(Moments.merge, map(held_out, places))
    else:
        whole = Moments.of(data).checked(data)

    def folds() -> Iterator[Fold]:
        apart = ((Moments.of(training(i)), held_out(i)) for i in places)
        pairs = _leave_each_out(held_out, places) if is_partition else apart
        for place, (train, test) in enumerate(pairs):
            yield Fold(
                Gram.of(train, p, intercept, training(place)),
                Gram.of(test, p, intercept, data.subset(splits[place].test), train),
            )

    return Gram.of(whole, p, intercept, data), Folds(
        len(splits), folds, 1 if is_partition else count_repeats(splits)
    )


def _leave_each_out(
    part: Callable[[int], Moments], places: range, *others: Moments
) -> Iterator[tuple[Moments, Moments]]:
    """Yield for each part the merged moments of all the others, and its own.

    Subtracting a part from the whole would cancel. Halving the parts instead holds
    only log2 of their number at a time.
    """
    if len(places) == 1:
        yield others[0], part(places[0])
    elif places:
        halves = places[: len(places) // 2], places[len(places) // 2 :]
        for inside, outside in (halves, halves[::-1]):
            merged = reduce(Moments.merge, map(part, outside), *others)
            yield from _leave_each_out(part, inside, merged)


def count_repeats(splits: Sequence[Split]) -> float:
    if not splits or splits[0].shares is not None:
        return 1
    times = np.bincount(np.concatenate([split.test for split in splits]))
    return times.sum() / np.count_nonzero(times)


def _is_partition(splits: Sequence[Split], n_rows: int) -> bool:
    if len(splits) < 2 or any(split.train is not None for split in splits):
        return False
    held_out = np.concatenate([split.test for split in splits])
    return bool((np.bincount(held_out, minlength=n_rows) == 1).all())
