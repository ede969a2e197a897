"""Exact `partial_fit`, from moments that merge."""

from copy import copy
from threading import Lock
from typing import Any, Self
from weakref import WeakKeyDictionary

from sklearn.base import BaseEstimator, MetaEstimatorMixin, RegressorMixin, clone
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import AutoRequestMixin

from .._accuracy import with_float_rules
from .._data import Stream, growing_blocks
from .._inference import Summary
from .._inputs.arrays import UnchangedOnFailure, read_data, require_rows
from .._inputs.dask_input import refuse_chunk
from .._inputs.per_feature import Layout
from .base import require_kind
from .checkpoint import Checkpoint, keep_first_default
from .docstrings import same_docs_as
from .map_estimator import MAPEstimator
from .regressor import Regressor

_LOCKS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()  # a lock cannot be pickled
_FEATURES = ("n_features_in_", "feature_names_in_")
_FORWARDED = {
    "coef_",
    "intercept_",
    "b_",
    "tau2_",
    "sigma2_",
    "lambda1_",
    "lambda2_",
    "df_",
}
_FORWARDED |= {"n_iter_", "criterion_", "search_", "posterior_", "feature_groups_"}
_FORWARDED |= {"inclusion_probability_", "n_effects_", "slab_tau2_", "log_evidence_"}


class IncrementalMAPRegressor(
    AutoRequestMixin, MetaEstimatorMixin, RegressorMixin, BaseEstimator
):
    """Fit chunk by chunk, with the result of one fit to all the rows.

    Only moments are kept, so memory does not grow with the rows. The model is solved
    when it is next used, not after each chunk. Its fitted attributes, such as `coef_`
    and `posterior_`, can be read here too.

    Under cross-validation, the i-th row with weight is in fold ``i mod cv``, however
    the rows are chunked. Where the rows' order matters, as in a time series, the folds
    are made of contiguous blocks instead. Threads may call `partial_fit` at once.

    Parameters
    ----------
    estimator : any of this package's regressors, with Gaussian noise
        Its `cv` must be None or a number of folds, and its `criterion` not "loo".

    Attributes
    ----------
    estimator_ : estimator
        A clone of `estimator`, fitted to all the rows so far.
    n_samples_seen_ : int
        The rows with positive weight so far.
    n_features_in_ : int
        The number of features, at most 4,000.
    feature_names_in_ : ndarray of shape (n_features,)
        Only where X had string column names.

    Examples
    --------
    >>> from sklearn_regpriors import IncrementalMAPRegressor, MAPRidge
    >>> model = IncrementalMAPRegressor(MAPRidge(tau2=1.0, sigma2=1.0))
    >>> model = model.partial_fit([[-1.0], [0.0]], [-3.0, 0.0])
    >>> model.partial_fit([[1.0]], [3.0]).coef_.round(6)
    array([2.])
    """

    _stream: Checkpoint

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return vars(self).get("n_samples_seen_", 0) > 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Forget all earlier rows, and fit to these.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' precisions.

        Returns
        -------
        self
            The fitted estimator.
        """
        _require_exact_stream(self.estimator)
        refuse_chunk(X, y, sample_weight)
        with self._lock(), UnchangedOnFailure(self):
            self._add(None, X, y, sample_weight)
            require_rows(self.n_samples_seen_)
            self._solve()
        return self

    def partial_fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Add rows. A chunk that is refused leaves the model as it was.

        Parameters
        ----------
        X : array-like or sparse matrix of shape (n_samples, n_features)
            The features.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' precisions, on one scale for all chunks.

        Returns
        -------
        self
            The updated estimator.
        """
        _require_exact_stream(self.estimator)
        refuse_chunk(X, y, sample_weight)
        if getattr(X, "shape", (1,))[:1] == (0,) and not len(y):
            return self
        with self._lock(), UnchangedOnFailure(self):
            self._add(vars(self).get("_stream"), X, y, sample_weight)
        return self

    def _lock(self) -> Any:
        """Return the lock under which threads take turns to add their chunks."""
        return _LOCKS.setdefault(self, Lock())

    @with_float_rules
    def _add(self, last: Checkpoint | None, X: Any, y: Any, sample_weight: Any) -> None:
        """Continue the `last` state with these rows, or start anew."""
        data, layout = read_data(self, X, y, sample_weight, reset=last is None)
        estimator = copy(self.estimator)
        if last is None:
            n_folds = estimator._plan_stream(layout).count_stream_folds()
            stream = Stream.of(data, n_folds, growing_blocks(0, data.n_rows))
        else:
            n_folds = estimator._plan_stream(last.layout).count_stream_folds()
            _check_continues(last, layout, n_folds)
            stream, layout = last.stream, last.layout
            blocks = growing_blocks(stream.n_rows, data.n_rows)
            added = Stream.of(data, len(stream.cyclic), blocks, stream.may_be_exact)
            stream = stream.followed_by(added)
        self._stream = Checkpoint(stream, layout, estimator)
        self.n_samples_seen_ = stream.n_rows

    @with_float_rules
    def _solve(self) -> Any:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError("This IncrementalMAPRegressor has seen no rows yet.")
        state = self._stream
        if state.fitted is None:
            model = clone(state.estimator)
            vars(model).update({k: v for k, v in vars(self).items() if k in _FEATURES})
            model._fit_stream(model._plan_stream(state.layout), state.stream)
            state.fitted = model
        return state.fitted

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        return state | {"_stream": self._stream.pack()} if "_stream" in state else state

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        if "_stream" in state:
            self._stream = Checkpoint.unpack(
                state["_stream"], *map(state.get, _FEATURES)
            )
            if state["_stream"]["format"] == 1:
                for estimator in self.estimator, self._stream.estimator:
                    keep_first_default(estimator)

    def __getattr__(self, name: str) -> Any:
        if name == "estimator_":
            return self._solve()
        if name in _FORWARDED:
            return getattr(self._solve(), name)
        raise AttributeError(
            f"{type(self).__name__!r} object has no attribute {name!r}"
        )

    @same_docs_as(Regressor.predict)
    def predict(
        self,
        X: Any,
        *,
        return_std: bool = False,
        quantiles: Any = None,
        noise: bool = True,
        sample_weight: Any = None,
    ) -> Any:
        return self._solve().predict(
            X,
            return_std=return_std,
            quantiles=quantiles,
            noise=noise,
            sample_weight=sample_weight,
        )

    @same_docs_as(Regressor.score)
    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        return self._solve().score(X, y, sample_weight)

    @same_docs_as(Regressor.summary)
    def summary(
        self,
        level: float = 0.95,
        sort: str | None = None,
        top: int | None = None,
        *,
        feature_names: Any = None,
    ) -> Summary:
        return self._solve().summary(level, sort, top, feature_names=feature_names)


def _require_exact_stream(estimator: Any) -> None:
    if isinstance(estimator, MAPEstimator) and not estimator._is_gaussian():
        raise ValueError(
            "partial_fit cannot be exact for a classifier, or for any likelihood but "
            "the Gaussian, which needs each row only once. Call fit, with a Dask "
            "collection if the rows do not fit in memory."
        )
    require_kind(estimator, Regressor)


def _check_continues(last: Checkpoint, layout: Layout, n_folds: int) -> None:
    targets, before, kept = layout.targets, last.layout.targets, len(last.stream.cyclic)
    if targets.size != before.size:
        raise ValueError(
            f"y has {targets.size} targets, but earlier chunks had {before.size}."
        )
    for now, first in zip(layout[:2], last.layout[:2]):
        if now.labels and first.labels and now.labels != first.labels:
            raise ValueError(
                f"The columns of {now.owner} begin {now.labels[:5]}, but must be those "
                f"of the first chunk, in order: {first.labels[:5]}."
            )
    if n_folds not in (1, kept):
        raise ValueError(
            f"The estimator now needs {n_folds} cv folds, but earlier chunks were kept "
            f"in {kept}. Call fit to start again."
        )
