"""Dask arrays and DataFrames: moments by a tree reduction, and lazy predictions."""

import math
import re
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial, reduce
from threading import Lock
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.validation import validate_data

from .._accuracy import with_float_rules
from .._data import Data, Stream
from .._threads import count_blas_threads
from .arrays import as_data, as_matrix, refuse_masked
from .per_feature import Layout
from .splits import BLOCKS_A_FOLD

_FAN_IN = 4
_BLAS_TURN = Lock()
# The tasks that reorder rows, in a way that varies by run or with Dask's optimiser.
_SHUFFLES = re.compile(
    "(diskshuffle|taskshuffle|shuffle-transfer|hash-join-transfer|broadcastjoin)-"
)


def is_dask(X: Any) -> bool:
    return type(X) is not np.ndarray and hasattr(_unwrap(X), "__dask_graph__")


def refuse_chunk(*data: Any) -> None:
    if any(map(is_dask, data)):
        raise TypeError(
            "IncrementalMAPRegressor takes chunks in memory, not Dask collections. "
            "Pass those to the estimator's own fit, which reads them in one pass."
        )


def read_names(estimator: Any, X: Any, *, reset: bool) -> None:
    """See to the number and names of the features, without computing anything."""
    if X.ndim != 2 or np.isnan(X.shape[1]):
        raise ValueError("A Dask X must be 2-D, with a known number of columns.")
    sample = np.empty((0, X.shape[1])) if _is_array(_unwrap(X)) else X._meta
    validate_data(estimator, sample, reset=reset, skip_check_array=True)


def layout_of(X: Any, y: Any) -> Layout:
    return Layout.of(X, y, X.shape[1], y.shape if hasattr(y, "shape") else np.shape(y))


type Read = Callable[[Any, Any, Any], tuple[Data, Any]]
type Change = Callable[[Data], tuple[Data, Any]]


def _unchanged(data: Data) -> tuple[Data, Any]:
    return data, 0


class Partitions(NamedTuple):
    """The delayed X, y and weights of each partition, and what makes them `Data`."""

    blocks: list[tuple[Any, Any, Any]]
    n_targets: int
    read: Read = as_data

    @classmethod
    def of(cls, X: Any, y: Any, weights: Any) -> Partitions:
        X = _unwrap(X)
        if not (weights is None or np.isscalar(weights)):
            weights = _align(weights, "sample_weight", X)
        blocks, targets, weights = _blocks(X, y := _align(y, "y", X), weights)
        if not isinstance(weights, list):
            weights = [weights] * len(blocks)
        return cls(list(zip(blocks, targets, weights)), math.prod(y.shape[1:]))

    def map_targets(self, function: Callable[[Any, Any], Any]) -> tuple[Any, ...]:
        """Return a function of each partition's y and weights."""
        import dask

        tasks = [dask.delayed(function)(*block[1:]) for block in self.blocks]
        return dask.compute(*tasks)

    def reduce(self, n_folds: int, change: Change = _unchanged) -> tuple[Stream, Any]:
        """Return each fold's moments, in one pass. Only moments leave the workers.

        They are of the rows that `change` gives, and come with the sum of its sums.
        """
        import dask

        task = partial(_accumulate, self.read, change, self.n_targets, n_folds)
        parts = [
            dask.delayed(task)(*block, i, len(self.blocks))
            for i, block in enumerate(self.blocks)
        ]
        while len(parts) > 1:
            groups = (parts[i : i + _FAN_IN] for i in range(0, len(parts), _FAN_IN))
            parts = [dask.delayed(_join)(group) for group in groups]
        return parts[0].compute()


def map_rows(function: Callable[..., Any], X: Any, weights: Any = None) -> Any:
    """Return a Dask array of `function` of each block, and of any weights of it."""
    if weights is None:
        return _map_blocks(function, _unwrap(X), *_blocks(X))
    weights = _align(weights, "sample_weight", _unwrap(X))
    return _map_blocks(function, _unwrap(X), *_blocks(X, weights))


def collect(function: Callable[[Any], Any], X: Any, *columns: Any) -> list[Any]:
    """Return `function` of X, and the `columns`, in memory and in one row order."""
    import dask

    blocks, *parts = _blocks(X, *columns)
    mapped = _map_blocks(function, _unwrap(X), blocks).to_delayed(optimize_graph=False)
    lazy = {i: part for i, part in enumerate(parts) if is_dask(columns[i])}
    # One graph, or a shuffle would run again for each and order the rows anew.
    mapped, done = dask.compute(list(mapped.ravel()), lazy, optimize_graph=False)
    rest = [np.concatenate(done[i]) if i in done else c for i, c in enumerate(columns)]
    return [np.concatenate(mapped), *rest]


def _map_blocks(function: Callable[..., Any], X: Any, *blocks: list[Any]) -> Any:
    import dask
    import dask.array as da

    sample = function(np.zeros((1, X.shape[1])))
    shape = sample.shape[1:]

    def apply(block: Any, *weights: Any) -> Any:
        return function(as_matrix(block), *weights) if block.shape[0] else sample[:0]

    return da.concatenate(
        [
            da.from_delayed(dask.delayed(apply)(*parts), (length, *shape), sample.dtype)
            for length, *parts in zip(_lengths(X), *blocks)
        ]
    )


@with_float_rules
def _accumulate(
    read: Read,
    change: Change,
    n_targets: int,
    n_folds: int,
    X: Any,
    y: Any,
    weights: Any,
    place: int,
    n_parts: int,
) -> tuple[Stream, Any]:
    """Return the stream of one partition, which is at this place among the others."""
    data, sums = Data(np.empty(X.shape), np.empty((0, n_targets))), 0
    if X.shape[0] or len(y):
        data = read(as_matrix(X), y, weights)[0].compact()
    if data.n_rows:
        data, sums = change(data)
    n_blocks = BLOCKS_A_FOLD * n_folds
    within = np.linspace(0, n_parts < n_blocks, data.n_rows, endpoint=False)
    blocks = ((place + within) * n_blocks / n_parts).astype(int)
    # Within one block, the cyclic folds' moments serve both deals.
    cuts = np.flatnonzero(np.diff(blocks % n_folds)) + 1
    pieces = map(slice, [0, *cuts], [*cuts, None], strict=True)
    # Dask's threads take turns where each product uses all the cores.
    with _BLAS_TURN if count_blas_threads() > 1 else nullcontext():
        streams = [Stream.of(data.take(rows), n_folds, blocks[rows]) for rows in pieces]
    return reduce(Stream.followed_by, streams), sums


@with_float_rules
def _join(parts: list[tuple[Stream, Any]]) -> tuple[Stream, Any]:
    streams, sums = zip(*parts)
    return reduce(Stream.followed_by, streams), sum(sums)


def _lengths(data: Any) -> tuple[Any, ...]:
    return data.chunks[0] if _is_array(data) else (np.nan,) * data.npartitions


def _is_array(data: Any) -> bool:
    return hasattr(type(data), "rechunk")


def _unwrap(data: Any) -> Any:
    """Return the array in an xarray object, which claims to be Dask even in memory."""
    return getattr(data, "data", None) if hasattr(type(data), "dims") else data


def _blocks(*data: Any) -> list[Any]:
    """Return the delayed blocks of each Dask collection, and anything else as it is."""
    items = [_unwrap(item) if is_dask(item) else item for item in data]
    given = [item for item in items if not (item is None or np.isscalar(item))]
    if any(_shuffles(item) != _shuffles(given[0]) for item in given[1:]):
        raise ValueError(
            "X, y and sample_weight do not come from the same Dask shuffle or merge, "
            "so their rows may be in different orders. Pass columns of one Dask "
            "DataFrame, without to_dask_array or .values, or persist() it first."
        )
    frames = [item for item in items if is_dask(item) and not _is_array(item)]
    partitions = iter(_partitions(frames, len(frames) < len(given)))
    for i, item in enumerate(items):
        if _is_array(item):
            rows = item.rechunk({1: -1}) if item.ndim == 2 else item
            # Unoptimised graphs keep the keys that X and y share, so each is read once.
            items[i] = list(rows.to_delayed(optimize_graph=False).ravel())
        elif is_dask(item):
            items[i] = next(partitions)
    return items


def _partitions(frames: list[Any], beside_arrays: bool) -> list[list[Any]]:
    """Return each frame's delayed partitions, reading only the columns in use."""
    if len({frame.npartitions for frame in frames}) == 1:
        # Simplified apart, each frame would get reads and shuffles of its own.
        joint = frames[0].map_partitions(
            lambda *parts: parts,
            *frames[1:],
            meta=(None, object),
            enforce_metadata=False,
        )
        pruned = joint.simplify()
        if _layout(pruned) == _layout(joint) and not (
            beside_arrays and _shuffles(joint)
        ):
            tuples = pruned.to_delayed(optimize_graph=False)
            return [[parts[i] for parts in tuples] for i in range(len(frames))]
    return [frame.to_delayed(optimize_graph=False) for frame in frames]


def _layout(frame: Any) -> tuple[int, int, int]:
    """Count a frame's partitions, sources and shuffles."""
    n_sources = sum(not step.dependencies() for step in frame.expr.walk())
    return frame.npartitions, n_sources, len(_shuffles(frame))


def _shuffles(data: Any) -> set[str]:
    keys = data.__dask_graph__() if is_dask(data) else ()
    names = {str(key[0]) for key in keys if isinstance(key, tuple)}
    return set(filter(_SHUFFLES.match, names))


def _align(values: Any, name: str, X: Any) -> Any:
    """Return `values` in the same blocks of rows as X."""
    import dask.array as da

    refuse_masked(values, name)
    lengths = _lengths(X)
    values = (
        _unwrap(values) if is_dask(values) else da.from_array(np.asarray(values), -1)
    )
    if not np.isnan([*lengths, *_lengths(values)]).any():
        if values.shape[0] != X.shape[0]:
            raise ValueError(
                f"X and {name} have inconsistent numbers of samples: "
                f"{X.shape[0]} and {values.shape[0]}."
            )
        return values.rechunk({0: lengths})
    if len(_lengths(values)) != len(lengths):
        raise ValueError(
            f"X has {len(lengths)} partitions, but {name} has {len(_lengths(values))}. "
            "Take both from one Dask DataFrame, as in df[features] and df[target]."
        )
    return values
