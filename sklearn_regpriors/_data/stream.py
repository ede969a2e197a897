"""All that is kept of rows that are seen once: the moments of each fold."""

from collections.abc import Sequence
from functools import partial, reduce
from typing import Any, NamedTuple

import numpy as np

from .._accuracy import NEARLY_EXACT
from .._linalg import Array, residual_squares, stacked_qr
from .centring import varies
from .data import Data
from .least_squares import centred_chunks
from .moments import Moments

_GROWTH = 1.125  # from block to block; the last 15 then hold five sixths of the rows
_DEPENDENT = 8.0  # a ratio of two F statistics that independent rows rarely reach


class Stream(NamedTuple):
    """The rows are dealt to the folds twice: one at a time, and in contiguous blocks.

    Cyclic folds are the better balanced, but they leak between the neighbours of a
    time series. Which to use can be told only at the end.
    """

    n_features: int
    cyclic: list[Moments]  # row i is in fold i mod k
    blocked: list[Moments] | None  # None for one fold, or if some rows are missing

    @classmethod
    def of(
        cls, data: Data, n_folds: int, blocks: Array, may_be_exact: bool = True
    ) -> Stream:
        """Accumulate the rows with weight, given the number of each one's block."""
        data, p = data.compact(), data.X.shape[1]

        def moments(rows: Any) -> Moments:
            part = data.take(rows)
            plain = Moments.of(part).checked(data)
            return _with_root(part, plain) if may_be_exact and part.n_rows else plain

        cyclic = [moments(slice(start, None, n_folds)) for start in range(n_folds)]
        if n_folds == 1:
            return cls(p, cyclic, None)
        folds = blocks % n_folds
        blocked = [Moments.empty(len(cyclic[0].shift))] * n_folds
        for fold in (used := np.unique(folds)):
            if len(used) == 1:  # as for most chunks, which then need no second pass
                blocked[fold] = reduce(partial(_merge, p), cyclic)
            else:
                blocked[fold] = moments(np.flatnonzero(folds == fold))
        return cls(p, cyclic, blocked)

    @property
    def n_rows(self) -> int:
        return sum(fold.n_rows for fold in self.cyclic)

    @property
    def may_be_exact(self) -> bool:
        """Whether the features may yet prove to fit y all but exactly."""
        return all(fold.root is not None for fold in self.cyclic if fold.n_rows)

    def followed_by(self, other: Stream) -> Stream:
        """Join consecutive rows, as if they had been dealt in one go."""
        merge, turn = partial(_merge, self.n_features), -self.n_rows % len(self.cyclic)
        cyclic = list(
            map(
                merge,
                self.cyclic,
                other.cyclic[turn:] + other.cyclic[:turn],
                strict=True,
            )
        )
        if not (self.blocked and other.blocked):
            return Stream(self.n_features, cyclic, None)
        return Stream(
            self.n_features,
            cyclic,
            list(map(merge, self.blocked, other.blocked, strict=True)),
        )

    def folds(self) -> list[Moments]:
        """Return the cyclic folds, unless the rows' order matters.

        For independent rows, the folds' means scatter alike under both deals. A trend
        or autocorrelation sets the blocks apart, and a period sets the cycles apart.
        """
        if not (self.blocked and all(fold.n_rows for fold in self.blocked)):
            return self.cyclic
        both = np.array([_between_folds(self.cyclic), _between_folds(self.blocked)])
        sizes = both.sum(axis=1), both.max(axis=1)
        is_ordered = any(size.max() > _DEPENDENT * size.min() for size in sizes)
        return self.blocked if is_ordered else self.cyclic

    def packed(self) -> list[Any]:
        """Return plain containers, from which no row can be read back."""
        return [
            folds and [tuple(_triangular(fold)) for fold in folds]
            for folds in (self.cyclic, self.blocked)
        ]


def growing_blocks(first: int, n_rows: int) -> Array:
    """Return the block of each of these rows, for a stream of unknown length."""
    places = np.arange(first, first + n_rows) + 0.5
    return (np.log1p(places * (_GROWTH - 1)) / np.log(_GROWTH)).astype(np.intp)


def _between_folds(folds: Sequence[Moments]) -> Array:
    """Return the share of each column's sum of squares that is between the folds."""
    weights = np.array([fold.weight for fold in folds])
    means = np.array([fold.mean_from(folds[0]) for fold in folds])
    between = weights @ (means - weights @ means / weights.sum()) ** 2
    total = between + sum(fold.scatter.diagonal() for fold in folds)
    return between / np.where(
        varies(total / weights.sum(), folds[0].mean), total, np.inf
    )


def _with_root(data: Data, moments: Moments) -> Moments:
    """Add what the scatter lacks to find the noise of a fit that is all but exact."""
    p = data.X.shape[1]
    if data.n_rows > p + 1 and not _is_nearly_exact(moments, p):
        return moments
    chunks = centred_chunks(data, slice(None), moments.shift, moments.shifted_mean)
    root = stacked_qr(np.hstack([X, y]) for X, y, _ in chunks)
    return moments._replace(root=root, hashes=data.distinct_rows()[: p + 2])


def _merge(p: int, first: Moments, second: Moments) -> Moments:
    """Merge, and shorten or drop the root and the hashes, so that they do not grow."""
    merged = first.merge(second)
    if merged.root is None or merged.hashes is None:
        return merged
    if len(merged.root) > 1.2 * len(merged.shift) + 10:
        if not _is_nearly_exact(merged, p):
            return merged._replace(root=None, hashes=None)
        return _triangular(merged)._replace(hashes=np.unique(merged.hashes)[: p + 2])
    return merged


def _triangular(moments: Moments) -> Moments:
    if moments.root is None:
        return moments
    return moments._replace(root=stacked_qr([moments.root]))


def _is_nearly_exact(moments: Moments, p: int) -> bool:
    scatter = moments.scatter
    yty = scatter.diagonal()[p:]
    rss = residual_squares(scatter[:p, :p], scatter[p:, :p], yty)
    return bool((rss <= NEARLY_EXACT * yty).any())
