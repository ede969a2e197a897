"""Turn a per-feature value, in any of its forms, into an array."""

from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from .._linalg import Array, count
from .labels import REQUIRED, Axis, axis_labels, column_labels


def require(holds: Any, name: str, allowed: str, value: Any) -> None:
    if not holds:
        raise ValueError(f"{name} must be {allowed}; got {value!r:.80}.")


def is_integer(value: Any) -> bool:
    return isinstance(value, (int, np.integer))


class Layout(NamedTuple):
    """The columns of X and y. Methods read the parameter `name`, set to `value`."""

    features: Axis
    targets: Axis
    single: bool  # whether y is 1-D
    n_outputs: int = 0  # a classifier's rows of `coef_`, which are laid end to end

    @property
    def n_coefs(self) -> int:
        return self.features.size * max(self.n_outputs, 1)

    @classmethod
    def of(cls, X: Any, y: Any, n_features: int, y_shape: tuple[int, ...]) -> Layout:
        """Take the labels from X and y as the user passed them."""
        targets = Axis(y_shape[1] if y_shape[1:] else 1, column_labels(y), "y")
        return cls(Axis(n_features, column_labels(X)), targets, len(y_shape) == 1)

    def numbers(self, name: str, value: Any, default: Any) -> Any:
        """Return a scalar or `n_coefs` values. A scale may be 2-D, NaN for "auto"."""
        is_scale = isinstance(default, str)
        if isinstance(value, (float, int)) and value == value:
            return np.float64(value)
        if is_scale and isinstance(value, str) and value == "auto":
            return np.float64(np.nan)
        value = self.features.aligned(name, value, default)
        items = np.asarray(
            value, dtype=object if isinstance(value, list | tuple) else None
        )
        learned = items == "auto" if is_scale and items.dtype == object else False
        items = np.where(learned, 0.0, items) if np.any(learned) else items
        is_numeric = items.dtype.kind in "biuf" or all(
            isinstance(x, Real) for x in items.flat
        )
        forms = (
            "a number, an array with a number for each feature, a dict or Series keyed "
            "by column name, or a function of the name, and never NaN"
        )
        valid = is_numeric and not np.isnan(items.astype(np.float64)).any()
        require(valid, name, '"auto", ' * is_scale + forms, value)
        array = np.where(learned, np.nan, items.astype(np.float64))
        k, p = self.n_outputs, self.features.size
        if k and array.shape in ((p,), (1, p), (k, p)):
            return (array * np.ones((k, p))).ravel()
        if (
            is_scale
            and not k
            and array.ndim == 2
            and array.shape[1] in (1, self.features.size)
        ):
            return array * np.ones(self.features.size)
        if array.shape not in ((), (self.features.size,)):
            raise ValueError(
                f"{name} has shape {array.shape}, but X has {self.features.size} "
                "features. If the width can change, give it as a dict keyed by column "
                "names or patterns."
            )
        return array[()]

    def non_negative(self, name: str, value: Any, default: Any) -> Any:
        if type(value) is float and value >= 0:  # the usual case, at no cost
            return np.float64(value)
        values = self.numbers(name, value, default)
        require(
            not count(values < 0), name, "0 or more (inf is flat), not negative", value
        )
        return values

    def scale(self, name: str, value: Any) -> Any:
        """Return a scalar, an array (p,), or an array with a row for each target."""
        scale, k = self.non_negative(name, value, "auto"), self.targets.size
        if scale.ndim < 2:
            return scale
        if len(scale) != k:
            raise ValueError(f"{name} has {len(scale)} rows, but y has {k} targets.")
        rows = (axis_labels(value) or [None])[0]
        return self.targets.reordered(name, scale.T, rows, REQUIRED).T

    def noise_variance(self, value: Any) -> Array | None:
        """Return one for each target, or None where they are to be learned."""
        if isinstance(value, str) and value == "auto":
            return None
        if isinstance(value, float) and 0 < value < np.inf:
            return np.array([value] * self.targets.size)
        array = np.array(
            np.asarray(self.targets.aligned("sigma2", value, REQUIRED)).tolist()
        )
        valid = array.dtype.kind in "iuf" and array.shape in ((), (self.targets.size,))
        valid = valid and array.min() > 0 and array.max() < np.inf
        require(
            valid, "sigma2", '"auto", a positive number, or one for each target', value
        )
        return np.full(self.targets.size, array, dtype=np.float64)

    def bounds(self, value: Any) -> tuple[Array, Array] | None:
        """Return the lower and upper bounds, or None where all are infinite."""
        is_pair = isinstance(value, tuple | list | np.ndarray) and len(value) == 2
        require(is_pair, "bounds", "None or a pair (lower, upper)", value)
        lower, upper = (
            np.full(
                self.n_coefs,
                end if side is None else self.numbers("bounds", side, end),
            )
            for side, end in zip(value, (-np.inf, np.inf))
        )
        ordered = (lower <= upper) & (lower < np.inf) & (upper > -np.inf)
        require(ordered.all(), "bounds", "(lower, upper) with lower <= upper", value)
        return (lower, upper) if np.isfinite([lower, upper]).any() else None

    def groups(self, value: Any) -> tuple[Array, Array]:
        """Return the labels in order of appearance, and each feature's position."""
        labels = self.features.aligned("feature_groups", value, None)
        is_list = hasattr(labels, "__len__") and not isinstance(labels, str)
        is_list &= getattr(labels, "ndim", 1) == 1
        forms = "a list, a dict or Series keyed by column name, or a function"
        allowed = f"a label for each of the {self.features.size} features: {forms}"
        require(
            is_list and len(labels) == self.features.size,
            "feature_groups",
            allowed,
            value,
        )
        seen: dict[Any, int] = {}
        codes = [
            seen.setdefault(None if _is_missing(x) else x, len(seen)) for x in labels
        ]
        return np.fromiter(seen, dtype=object), np.tile(codes, max(self.n_outputs, 1))

    def position(self, name: str, value: Any) -> int:
        """Return that of the column with this label, or else at this position."""
        labels, p = self.features.labels or [], self.features.size
        is_key = isinstance(value, str) or (
            is_integer(value) and type(value) is not bool
        )
        if is_key and value in labels:
            return labels.index(value)
        if isinstance(value, str):
            self.features.reordered(name, np.zeros(1), [value], REQUIRED)  # it raises
        allowed = f"None, or the name or position of one of the {p} columns of X"
        require(is_key and -p <= value < p, name, allowed, value)
        return int(value % p)

    def matrix(self, name: str, value: Any) -> tuple[Array, Array]:
        """Return a square array in X's order, and the columns that it covers.

        Those are all, unless it has labels. Rows without labels follow its columns.
        """
        rows, columns = [*(axis_labels(value) or ()), None, None][:2]
        if isinstance(value, Mapping):
            value, columns = np.transpose(list(value.values())), list(value)
        value = value.toarray() if hasattr(value, "toarray") else value
        features, p, shape = self.features, self.features.size, np.shape(value)
        index = np.arange(p)
        if columns is not None and features.labels and len(columns) < p:
            named = set(columns)
            is_named = np.array([label in named for label in features.labels])
            if is_named.any():  # any other labels are refused below
                index = np.flatnonzero(is_named)
                features = Axis(len(index), [features.labels[j] for j in index])
                self.features.reordered(name, np.zeros(len(columns)), columns, 0)
        allowed = f"{p} by {p}, or square and labelled by some of the columns of X"
        require(shape == (len(index),) * 2, name, allowed, shape)
        matrix = check_array(value, dtype=np.float64, input_name=name)
        if columns is not None and (rows is None or _numbers_names(rows, columns)):
            rows = columns
        matrix = features.reordered(name, matrix, columns, REQUIRED)
        return features.reordered(name, matrix.T, rows, REQUIRED).T, index


def _numbers_names(rows: Any, columns: Any) -> bool:
    """Tell whether the row labels are only a numbering, beside named columns."""
    return list(rows) == list(range(len(rows))) and set(rows) != set(columns)


def _is_missing(label: Any) -> bool:
    return str(label == label) != "True"  # NaN gives False, and pandas' NA gives itself
