"""Put labelled values in the order of X's or y's columns, or refuse them."""

import re
from collections.abc import Mapping
from fnmatch import fnmatchcase
from typing import Any, NamedTuple

import numpy as np

from .._linalg import Array

REQUIRED = object()  # as a default: every column must have a value
_WILDCARD = re.compile(r"[*?]|\[.+?\]")


def axis_labels(value: Any) -> list[Any] | None:
    """Return the labels of each axis of a pandas, polars or xarray object."""
    if hasattr(type(value), "dims"):
        return [value.indexes.get(dim) for dim in value.dims]
    if hasattr(type(value), "columns"):
        columns = getattr(type(value), "column_names", None) and value.column_names
        return [getattr(value, "axes", [None])[0], columns or value.columns]
    return value.axes if hasattr(type(value), "axes") else None


def column_labels(data: Any) -> list[Any] | None:
    labels = None if type(data) is np.ndarray else axis_labels(data)
    return list(labels[1]) if labels and labels[1:] and labels[1] is not None else None


def _plain_length(pattern: str) -> int:
    return len(_WILDCARD.sub("", pattern))


class Axis(NamedTuple):
    """The columns of X or of y."""

    size: int
    labels: list[Any] | None
    owner: str = "X"

    def aligned(self, name: str, value: Any, default: Any) -> Any:
        """Return the parameter `name` without labels, its last axis in our order."""
        if isinstance(value, Mapping):
            value = self._expanded(name, value)
            values = np.fromiter(value.values(), dtype=object)
            return self._take(name, values, list(value), default)
        if callable(value):
            if not (self.labels and all(isinstance(x, str) for x in self.labels)):
                raise self._no_names(name)
            return [default if x is None else x for x in map(value, self.labels)]
        if labels := axis_labels(value):
            return self.reordered(name, np.asarray(value), labels[-1], default)
        return value

    def positions(self, name: str, keys: Any) -> Array:
        """Return those of these names, patterns or positions, or of a boolean mask."""
        items: list[Any] = [keys] if np.isscalar(keys) else list(keys)
        if len(items) == self.size and np.asarray(items).dtype == bool:
            return np.flatnonzero(items)
        places: dict[Any, int] = {label: j for j, label in enumerate(self.labels or ())}
        if all(isinstance(label, str) for label in places):
            places |= {j: j for j in range(self.size)}
        items = list(self._expanded(name, dict.fromkeys(items)))
        if unknown := [
            x for x in items if x not in places or isinstance(x, bool | np.bool_)
        ]:
            raise ValueError(f"{name} has {unknown[:5]}, which match no column of X.")
        return np.unique([places[item] for item in items]).astype(int)

    def _expanded(self, name: str, values: Mapping[Any, Any]) -> dict[Any, Any]:
        """Put the columns that each pattern matches in its place.

        A column's own name wins, and then the pattern with the most plain characters.
        One that matches nothing stays, to be refused like any unknown name.
        """
        known, exact = set(self.labels or ()), dict(values)
        names = [label for label in self.labels or () if isinstance(label, str)]
        patterns = [
            key
            for key in values
            if isinstance(key, str) and key not in known and _WILDCARD.search(key)
        ]
        winners: dict[str, str] = {}
        for pattern in sorted(patterns, key=_plain_length, reverse=True):
            for label in (label for label in names if fnmatchcase(label, pattern)):
                exact.pop(pattern, None)
                first = winners.setdefault(label, pattern)
                is_tie = _plain_length(first) == _plain_length(pattern)
                if (
                    first != pattern
                    and is_tie
                    and label not in values
                    and values[first] != values[pattern]
                ):
                    raise ValueError(
                        f"{name} has the patterns {first!r} and {pattern!r}, which "
                        f"both match {label!r}. Make one longer, or name that column."
                    )
        return {label: values[pattern] for label, pattern in winners.items()} | exact

    def reordered(self, name: str, values: Array, labels: Any, default: Any) -> Array:
        """Go by position where `labels` are only a library's default numbering."""
        if labels is None:
            return values
        labels, numbers = list(labels), range(len(labels))
        is_default = labels in (list(numbers), [f"column_{i}" for i in numbers])
        if is_default and set(labels) != set(self.labels or ()):
            return values
        return self._take(name, values, labels, default)

    def _take(self, name: str, values: Array, labels: list[Any], default: Any) -> Array:
        if self.labels is None:
            raise self._no_names(name)
        if labels == self.labels:
            return values
        place, known = {label: i for i, label in enumerate(labels)}, set(self.labels)
        if len(place) < len(labels):
            raise ValueError(f"{name} names a column more than once.")
        if unknown := [label for label in labels if label not in known]:
            raise ValueError(
                f"{name} names {unknown[:5]}, which match no column of {self.owner}. "
                f"Its columns begin {self.labels[:5]}."
                + ' A dict takes patterns such as "town_*", for columns that may vary.'
                * (default is not REQUIRED)
            )
        if missing := [label for label in self.labels if label not in place]:
            if default is REQUIRED:
                raise ValueError(
                    f"{name} lacks the columns {missing[:5]} of {self.owner}."
                )
            values = np.insert(values.astype(object), len(labels), default, axis=-1)
        return values[..., [place.get(label, -1) for label in self.labels]]

    def _no_names(self, name: str) -> ValueError:
        return ValueError(
            f"{name} is given by column name, but {self.owner} has no names. Pass a "
            "DataFrame with string column names (in a Pipeline, call "
            f"set_output(transform='pandas')), or give {name} as an array."
        )
