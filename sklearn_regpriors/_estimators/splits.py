"""Turn `cv` into positions among the rows that have weight."""

from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, PredefinedSplit, check_cv
from sklearn.utils import check_random_state

from .._design import Table
from .._linalg import Array

N_FOLDS = 5


def make_splits(
    est: Any, table: Table, X: Any, groups: Any
) -> list[tuple[Array, Array]]:
    """Return (train, test) pairs. `X` is the user's, for splitters that read it."""
    cv, n, n_given = est.cv, table.n_rows, len(table.y)
    if groups is not None and len(groups) != n_given:
        raise ValueError(f"groups has {len(groups)} entries, but X has {n_given} rows.")
    if cv is None and groups is None:
        return _shuffled_folds(n, est.random_state)
    if cv is None:
        kept = np.asarray(groups)[slice(None) if table.index is None else table.index]
        if (n_groups := len(np.unique(kept))) < 2:
            raise ValueError("groups must have two or more labels, to hold one out.")
        cv = GroupKFold(
            min(N_FOLDS, n_groups), shuffle=True, random_state=est.random_state
        )
    y = table.y[:, 0] if table.y.shape[1] == 1 else table.y
    is_stock = type(cv).__module__.startswith("sklearn.") and not isinstance(
        cv, PredefinedSplit
    )
    if table.index is not None and (is_stock or isinstance(cv, Integral)):
        # These know nothing of the rows, so those without weight can be left out.
        X, y, position = np.empty((n, 0)), y[table.index], np.arange(n)
        groups = None if groups is None else np.asarray(groups)[table.index]
    else:
        position = np.full(n_given, -1)
        position[slice(None) if table.index is None else table.index] = np.arange(n)
    splits = _locate(check_cv(cv).split(X, y, groups), position)
    if not splits:
        raise ValueError(
            "cv gave no split with weight in both its training and test rows."
        )
    return splits


def _locate(splits: Iterable[Any], position: Array) -> list[tuple[Array, Array]]:
    located = []
    for split in splits:
        try:
            train, test = (
                position[part] if len(part) else position[:0]
                for part in map(np.asarray, split)
            )
        except IndexError as error:
            raise ValueError(f"cv gave rows that X does not have: {error}") from error
        located.append((train[train >= 0], test[test >= 0]))
    return [(train, test) for train, test in located if len(train) and len(test)]


def _shuffled_folds(n: int, random_state: Any) -> list[tuple[Array, Array]]:
    """Return the folds of a shuffled KFold, without its cost of validation."""
    k = min(N_FOLDS, n)
    if k < 2:
        return []
    fold = np.empty(n, dtype=np.int8)
    sizes = n // k + (np.arange(k) < n % k)
    fold[check_random_state(random_state).permutation(n)] = np.arange(k).repeat(sizes)
    return [((fold != i).nonzero()[0], (fold == i).nonzero()[0]) for i in range(k)]
