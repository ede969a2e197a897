"""Choose the design for a table, and cut it into folds."""

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from .._linalg import Array, squared_norms
from .base import Design
from .dense import Dense
from .gram import Gram
from .moments import Moments
from .rows import Rows
from .sparse import Sparse
from .table import Table, is_tame


class Fold(NamedTuple):
    """Training rows, and held-out rows centred on the training means."""

    train: Design
    test: Design
    basis: Array | None = None  # maps the training columns to the held-out ones

    def transformed(self, basis: Array) -> "Fold":
        return Fold(self.train.transformed(basis), self.test, basis)

    def select(self, target: int) -> "Fold":
        return Fold(self.train.select(target), self.test.select(target), self.basis)

    def minus(self, coef: Array) -> "Fold":
        return Fold(self.train.minus(coef), self.test.minus(coef))

    def error(self, coefs: Array, index: Array | None) -> Array:
        """Return the weighted mean squared error of solutions given on `index`."""
        test = self.test
        if index is None:
            coefs = coefs if self.basis is None else coefs @ self.basis.T
            return test.rss(coefs) / test.weight
        assert isinstance(test, Rows)
        used = coefs.any(axis=0)
        residuals = test.y - test.columns(index[used]).apply(coefs[:, used])
        return squared_norms(residuals.T) / test.weight


def _suits_gram(table: Table, all_columns: bool) -> bool:
    """Tell whether X'X is the cheapest way in, given the need for `all_columns`."""
    n, p = table.n_rows, table.X.shape[1]
    if n < p or table.y.shape[1] > max(p, 100):  # moments would hold y'y too
        return False
    if table.is_sparse:
        return p <= (500 if all_columns else 100)
    if p <= 300 or (all_columns and (n >= 2 * p or p <= 500)):
        return True
    return n >= 5 * p and not _is_usable_in_place(table)


def _is_usable_in_place(table: Table) -> bool:
    X = table.X
    if X.dtype != np.float64 or not X.flags.forc or table.index is not None:
        return False
    with np.errstate(all="ignore"):
        sample = X[:: len(X) // 64]  # only a sample, so allow a margin
        return bool(is_tame(sample.mean(axis=0), sample.var(axis=0) / 4).all())


def design_of(table: Table, intercept: bool, all_columns: bool) -> Design:
    """Return the design; `all_columns` is False where a few may be enough."""
    if _suits_gram(table, all_columns):
        moments = Moments.of(table).checked(table)
        return Gram(moments, table.X.shape[1], intercept, table)
    return (Sparse if table.is_sparse else Dense)(table, intercept)


def split_design(
    table: Table, intercept: bool, splits: Sequence[tuple[Array, Array]]
) -> tuple[Design, list[Fold]]:
    """Return the design of all rows and the folds, reading tall data only once."""
    p = table.X.shape[1]
    if not _suits_gram(table, all_columns=True):
        design: Rows = (Sparse if table.is_sparse else Dense)(table, intercept)
        trains = [design.subset(train) for train, _ in splits]
        return design, [
            Fold(train, design.subset(test, train))
            for train, (_, test) in zip(trains, splits)
        ]
    if table.is_sparse:
        table = table._replace(X=table.X.tocsr())
    tables = [(table.subset(train), table.subset(test)) for train, test in splits]
    held_out = [Moments.of(test).checked(table) for _, test in tables]
    if _is_partition(splits, table.n_rows):
        whole, kept = _merge_others(held_out)
    else:
        whole = Moments.of(table).checked(table)
        kept = [Moments.of(train) for train, _ in tables]
    return Gram(whole, p, intercept, table), [
        _fold(train, test, p, intercept, pair)
        for train, test, pair in zip(kept, held_out, tables)
    ]


def folds_of_moments(
    parts: Sequence[Moments], n_features: int, intercept: bool
) -> tuple[Design, list[Fold]]:
    """Return the design of all parts, and the folds that hold out each in turn."""
    parts = [part for part in parts if part.n_rows]
    whole, kept = _merge_others(parts)
    return Gram(whole, n_features, intercept), [
        _fold(train, test, n_features, intercept, (None, None))
        for train, test in zip(kept, parts)
        if train.n_rows
    ]


def _fold(
    train: Moments,
    test: Moments,
    p: int,
    intercept: bool,
    tables: Sequence[Table | None],
) -> Fold:
    return Fold(
        Gram(train, p, intercept, tables[0]),
        Gram(test, p, intercept, tables[1], centre=train),
    )


def _merge_others(parts: Sequence[Moments]) -> tuple[Moments, list[Moments]]:
    """Merge all parts, and all but each one. Subtracting instead would cancel."""
    nothing = Moments.empty(len(parts[0].origin))
    before = list(accumulate(parts, Moments.merge, initial=nothing))
    after = list(accumulate(parts[:0:-1], Moments.merge, initial=nothing))
    return before[-1], list(map(Moments.merge, before, after[::-1]))


def _is_partition(splits: Sequence[tuple[Array, Array]], n_rows: int) -> bool:
    def covers(*parts: Array) -> bool:
        seen = np.zeros(n_rows, dtype=bool)
        for part in parts:
            seen[part] = True
        return sum(map(len, parts)) == n_rows and bool(seen.all())

    return covers(*(test for _, test in splits)) and all(covers(*s) for s in splits)
