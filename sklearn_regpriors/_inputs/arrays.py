"""Turn what users pass as data into arrays, or say what is wrong with it."""

import re
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import assert_all_finite, check_array
from sklearn.utils.validation import validate_data

from .._data import Data
from .._linalg import Array
from .per_feature import Layout


class UnchangedOnFailure:
    """Put the estimator's attributes back if the block fails or is interrupted."""

    def __init__(self, estimator: Any) -> None:
        self._estimator, self._before = estimator, vars(estimator).copy()

    def __enter__(self) -> None:
        pass

    def __exit__(self, error: Any, *_: Any) -> None:
        if error:
            self._estimator.__dict__ = self._before


def read_features(estimator: Any, X: Any, *, reset: bool) -> Any:
    """Return X as an array or a canonical sparse matrix, and see to its names.

    Whether it is finite is left to the sums that are taken anyway.
    """
    if type(X) is np.ndarray and X.ndim == 2 and X.size and X.dtype.char in "df":
        if reset:  # what validate_data would do, at a tenth of a small fit's time
            vars(estimator).pop("feature_names_in_", None)
            estimator.n_features_in_ = X.shape[1]
        elif not _has_plain_features(estimator, X.shape[1]):
            validate_data(estimator, X, reset=reset, skip_check_array=True)
        return _read_only(X)
    if hasattr(X, "columns"):  # a wrong name explains more than its values would
        validate_data(estimator, X, reset=reset, skip_check_array=True)
        return as_matrix(X, estimator)
    X = as_matrix(X, estimator)
    return validate_data(estimator, X, reset=reset, skip_check_array=True)


def _has_plain_features(estimator: Any, n_features: int) -> bool:
    known = vars(estimator)
    return (
        known.get("n_features_in_") == n_features and "feature_names_in_" not in known
    )


def as_matrix(X: Any, estimator: Any = None) -> Any:
    refuse_masked(X, "X")
    if hasattr(X, "columns") and hasattr(X, "dtypes"):
        _refuse_times(X)
        X = _unpack_sparse_frame(X)
    if sparse.issparse(X) and X.ndim == 2 and X.dtype.kind in "biuf":
        X = X.astype(np.float64, copy=False)  # before duplicates add up and overflow
        if X.format in ("csr", "csc") and min(X.shape):  # so nothing is left to check
            return _canonical(X)
    X = check_array(
        X,
        accept_sparse=["csr", "csc"],
        ensure_all_finite=False,
        estimator=estimator,
        input_name="X",
    )
    if X.dtype.kind == "O" or X.dtype.itemsize > 8:
        X = X.astype(np.float64)
    if X.dtype.kind not in "biuf":
        raise ValueError(f"X must hold numbers, not {X.dtype}. Convert it first.")
    return _canonical(X) if sparse.issparse(X) else _read_only(X)


def _canonical(X: Any) -> Any:
    container = sparse.csr_array if X.format == "csr" else sparse.csc_array
    X = container(tuple(map(_read_only, (X.data, X.indices, X.indptr))), shape=X.shape)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


def _read_only(array: Array) -> Array:
    """Return a view through which the user's memory cannot be written."""
    view = array.view()
    view.setflags(write=False)
    return view


def _unpack_sparse_frame(frame: Any) -> Any:
    """Return a pandas frame with sparse columns as a float64 sparse matrix."""
    dtypes = set(frame.dtypes)
    omitted = [dtype.fill_value for dtype in dtypes if hasattr(dtype, "fill_value")]
    if not omitted or any(dtype.kind not in "biuf" for dtype in dtypes):
        return frame
    if all(np.isscalar(value) and value == 0 for value in omitted):
        from pandas import SparseDtype

        return frame.astype(SparseDtype(np.float64, 0)).sparse.to_coo()
    return frame.to_numpy(np.float64)  # a sparse matrix can omit nothing but zeros


def read_data(
    estimator: Any, X: Any, y: Any, weights: Any, *, reset: bool = True
) -> tuple[Data, Layout]:
    data, shape = as_data(read_features(estimator, X, reset=reset), y, weights)
    return data, Layout.of(X, y, data.X.shape[1], shape)


def as_data(X: Any, y: Any, sample_weight: Any) -> tuple[Data, tuple[int, ...]]:
    """Return the data of the rows with weight, and the shape that y had."""
    require_target(y)
    y = _as_floats(y, "y", X.shape[0])
    shape, y = y.shape, y.reshape(len(y), -1)
    if sample_weight is None:
        return Data(X, y), shape
    if np.isscalar(sample_weight):
        sample_weight = np.full(len(y), sample_weight)
    weights = _as_floats(sample_weight, "sample_weight", len(y))
    if weights.ndim != 1:
        raise ValueError("sample_weight must be 1-D, with one weight for each row.")
    least, most = weights.min(), weights.max()
    if not (least >= 0 and (most == 0 or 1e-100 < most < 1e100)):
        assert_all_finite(weights, input_name="sample_weight")
        raise ValueError(
            "sample_weight must not be negative."
            if least < 0
            else "sample_weight must peak between 1e-100 and 1e100. Rescale it."
        )
    if least > 0:
        return Data(X, y, weights), shape
    assert_all_finite(X, input_name="X")  # no sum will see the rows without weight
    assert_all_finite(y, input_name="y")
    return Data(X, y, weights, np.flatnonzero(weights)), shape


def as_precisions(sample_weight: Any, n_rows: int) -> Array:
    """Return the weights of new rows."""
    if np.isscalar(sample_weight):
        sample_weight = np.full(n_rows, sample_weight)
    weights = _as_floats(sample_weight, "sample_weight", n_rows)
    if weights.ndim != 1 or not ((weights > 0) & (weights < np.inf)).all():
        raise ValueError(
            "sample_weight must have a finite weight above 0 for each new row, as the "
            "row's noise variance is sigma2 / weight."
        )
    return weights


def require_target(y: Any) -> None:
    if y is None:
        raise ValueError("fit requires y to be passed, but the target y is None.")


def require_rows(n_rows: int) -> None:
    if not n_rows:
        raise ValueError(
            "There is no row to fit: X is empty, or sample_weight is all zero."
        )


def _as_floats(values: Any, name: str, n_rows: int) -> Array:
    is_plain = type(values) is np.ndarray and values.dtype.char == "d" and values.size
    if not (is_plain and values.ndim in (1, 2)):
        refuse_masked(values, name)
        try:
            values = check_array(values, ensure_2d=False, input_name=name)
            if values.dtype.kind in "mM":
                raise ValueError(f"its dtype is {values.dtype}.")
            values = values.astype(np.float64, copy=False)
        except ValueError as error:
            raise ValueError(f"{name} must hold finite numbers: {error}") from error
    if len(values) != n_rows:
        raise ValueError(
            f"X and {name} have inconsistent numbers of samples: "
            f"{n_rows} and {len(values)}."
        )
    return _read_only(values)


def _refuse_times(frame: Any) -> None:
    dtypes = list(frame.dtypes)
    times = {
        d for d in set(dtypes) if re.match("date|time|duration|period", str(d).lower())
    }
    if times:
        name = next(name for name, d in zip(frame.columns, dtypes) if d in times)
        raise ValueError(
            f"Column {name!r} of X holds dates or times. Turn it into numbers."
        )


def refuse_masked(values: Any, name: str) -> None:
    if np.ma.isMaskedArray(values) and np.ma.is_masked(values):
        raise ValueError(f"{name} has masked (missing) values. Fill or drop them.")
