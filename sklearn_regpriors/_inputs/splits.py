"""Turn `cv` into positions among the rows that have weight."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import numpy as np
from sklearn.model_selection import GroupKFold, check_cv
from sklearn.utils import check_random_state

from .._data import Data, Split
from .._linalg import Array
from .per_feature import is_integer

N_FOLDS, BLOCKS_A_FOLD = 5, 3
_ROWS_A_FEATURE = 10  # with more, a row has little say in the fit of its copy


def check_groups(groups: Any, n_rows: int) -> None:
    if groups is not None and np.shape(groups)[:1] != (n_rows,):
        raise ValueError(
            f"groups must have a label for each of the {n_rows} rows of X; got the "
            f"shape {np.shape(groups)}."
        )


def are_fixed(cv: Any, random_state: Any, groups: Any) -> bool:
    """Tell whether `cv`, the seed and the data alone decide the splits."""
    is_seeded = cv is None and is_integer(random_state)
    return groups is None and (is_seeded or is_integer(cv))


def make_splits(
    cv: Any,
    random_state: Any,
    data: Data,
    X: Any,
    metadata: dict[str, Any],
    stratified: bool = False,
) -> list[Split]:
    """Return the splits. `X` is the user's, and `metadata` is for the splitter."""
    n, groups = data.n_rows, metadata["groups"]
    kept = slice(None) if data.index is None else data.index
    classes = data.y[kept, 0].astype(np.intp) if stratified else np.zeros(n, np.intp)
    if cv is None and groups is None:
        fold = _dealt_blocks(classes, random_state)[_first_copies(data, kept)]
        tests = ((fold == i).nonzero()[0] for i in range(N_FOLDS))
        return [Split(None, test) for test in tests if 0 < len(test) < n]
    if cv is None or is_integer(cv):  # our own folds, of the rows that have weight
        if groups is not None:
            groups = _codes(groups, kept)
            cv = _group_folds(cv, random_state, groups.max() + 1)
        splits = check_cv(cv, classes, classifier=stratified).split(
            np.empty((n, 0)), classes, groups
        )
        position = np.arange(n)
    else:  # the user's splitter sees the user's rows
        y = data.y[:, 0] if data.y.shape[1] == 1 else data.y
        splits, position = check_cv(cv).split(X, y, **metadata), np.full(len(y), -1)
        position[kept] = np.arange(n)
    if not (located := list(_locate(splits, position, n))):
        raise ValueError(
            "cv gave no split with weight in both its training and test rows."
            + " A generator is used up by one fit: pass a list."
            * isinstance(cv, Iterator)
        )
    return located


def is_table_of_counts(data: Data) -> bool:
    """Tell whether each row stands for all the cases with its features and its class.

    Holding out such a row would leave only the other classes at its features.
    """
    if data.weights is None or data.weights.mean() < 1.5:
        return False
    _, cell, n_rows = np.unique(
        data.row_hashes(), return_inverse=True, return_counts=True
    )
    n_distinct = len(np.unique(cell * (data.y.max() + 1) + data.y[:, 0]))
    shared = np.average(n_rows[cell] > 1, weights=data.weights)
    return n_distinct == data.n_rows and bool(shared > 0.1)


def split_counts(data: Data, random_state: Any) -> list[Split]:
    """Deal each row's weight to the folds, as if its cases went one by one."""
    assert data.weights is not None
    shape = (
        np.maximum(data.weights - 1, 0.05) / N_FOLDS
    )  # gives a multinomial's variance
    parts = (
        check_random_state(random_state).gamma(shape, size=(N_FOLDS, len(shape)))
        + 1e-100
    )
    rows = np.arange(data.n_rows)
    return [Split(rows, rows, shares) for shares in parts / parts.sum(axis=0)]


def _codes(groups: Any, kept: Any) -> Array:
    labels = np.ravel(groups)[kept]
    try:
        names, codes = np.unique(labels, return_inverse=True)
        if (names == names).all():
            return codes
    except TypeError:
        pass
    raise ValueError("groups must hold labels of one type, with none missing.")


def _group_folds(cv: int | None, random_state: Any, n_groups: int) -> GroupKFold:
    if n_groups < 2:
        raise ValueError("groups must have two or more labels, to hold one out.")
    if cv:
        return GroupKFold(cv)
    return GroupKFold(min(N_FOLDS, n_groups), shuffle=True, random_state=random_state)


def _locate(splits: Iterable[Any], position: Array, n: int) -> Iterator[Split]:
    for split in splits:
        try:
            parts = [
                position[part if len(part) else slice(0)]
                for part in map(np.asarray, split)
            ]
        except IndexError as error:
            raise ValueError(f"cv gave rows that X does not have: {error}") from error
        train, test = (part[part >= 0] for part in parts)
        if len(train) and len(test):
            is_rest = (
                np.bincount(np.concatenate([train, test]), minlength=n) == 1
            ).all()
            yield Split(None if is_rest else train, test)


def _dealt_blocks(classes: Array, random_state: Any) -> Array:
    """Cut each class's rows into contiguous blocks, and deal them to the folds.

    Shuffled rows would leak between the neighbours of a time series (Roberts et al.
    2017), and one block a fold would hold out whole levels of a sorted factor.
    """
    sizes, n_blocks = np.bincount(classes), N_FOLDS * BLOCKS_A_FOLD
    deals = _seeded_deals if is_integer(random_state) else _deals
    fold = np.empty(len(classes), dtype=np.intp)
    for label, (size, dealt) in enumerate(zip(sizes, deals(random_state, len(sizes)))):
        lengths = size // n_blocks + (np.arange(n_blocks) < size % n_blocks)
        fold[classes == label] = dealt.repeat(lengths)
    return fold


def _deals(random_state: Any, n_classes: int) -> Array:
    rng, n_rounds = check_random_state(random_state), n_classes * BLOCKS_A_FOLD
    rounds = [rng.permutation(N_FOLDS) for _ in range(n_rounds)]
    return np.reshape(rounds, (n_classes, -1))


_seeded_deals = lru_cache(_deals)  # seeding takes a tenth of a small search's time


def _first_copies(data: Data, kept: Any) -> Any:
    """Return the first copy of each row, where the model could learn copies by heart.

    Rows are taken for copies if equal features always come with an equal y.
    """
    y, n = data.y[kept, 0], data.n_rows
    if n > _ROWS_A_FEATURE * data.X.shape[1] or len(np.unique(y)) == n:
        return slice(None)
    _, first, cell = np.unique(
        data.row_hashes(), return_index=True, return_inverse=True
    )
    are_copies = len(first) >= N_FOLDS and np.array_equal(y, y[first[cell]])
    return first[cell] if are_copies else slice(None)
