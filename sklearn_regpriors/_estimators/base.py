"""What all the estimators share: their common parameters, `fit` and `summary`."""

from abc import abstractmethod
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import AutoRequestMixin, MethodMapping

from .._accuracy import with_float_rules
from .._data import Data, Stream
from .._inference import Estimates, Posterior, Summary, summarise
from .._inputs import dask_input
from .._inputs.arrays import (
    UnchangedOnFailure,
    read_data,
    read_features,
    require_rows,
    require_target,
)
from .._inputs.dask_input import Partitions
from .._inputs.per_feature import Layout, is_integer, require
from .._inputs.pipelines import names_of
from .._inputs.splits import check_groups
from .._limits import check_stream_size
from .._linalg import Array, count
from .._search import Tracker, silent
from .plan import Plan
from .progress import has_callbacks, report_fit, route

# The attributes that only some fits have.
_OPTIONAL = (
    *("posterior_", "log_evidence_", "feature_groups_", "dof_", "df_", "_deferred_df"),
    *("_labels", "_offset", "_family", "_prior_sd", "_x_std", "_mean_weight"),
)


@dataclass(eq=False, repr=False, kw_only=True)
class LinearModel(AutoRequestMixin, CallbackSupportMixin, BaseEstimator):
    """A subclass adds its prior's scales as fields, and resolves all into a `_plan`."""

    # The splitter asks for groups where it needs them.
    __metadata_request__fit: ClassVar = {"groups": False}
    _scale_names: ClassVar[tuple[str, ...]]
    _summary_facts: ClassVar[tuple[str, ...]]
    _kinds: ClassVar = "an estimator of this package"  # as errors name the subclasses

    prior_mean: Any = 0.0
    relative_scale: Any = 1.0
    standardize: bool = False
    bounds: Any = None
    fit_intercept: bool = True
    random_state: Any = 0
    n_jobs: int | None = None

    if TYPE_CHECKING:  # as fields, these would become parameters
        n_features_in_: int = 0
        coef_: Any = None
        intercept_: Any = None

    @abstractmethod
    def _plan(
        self, layout: Layout, can_factorise: bool, grouped: bool, track: Tracker
    ) -> Plan:
        """Resolve the parameters, and refuse what has no meaning.

        `grouped` tells whether the rows come with `groups`.
        """

    def _plan_stream(self, layout: Layout, track: Tracker = silent) -> Plan:
        check_stream_size(layout.features.size, layout.targets.size)
        return self._plan(layout, True, False, track)

    def _check_settings(self) -> None:
        self._check_flags("standardize", "fit_intercept")
        valid = self.n_jobs is None or (is_integer(self.n_jobs) and self.n_jobs != 0)
        require(valid, "n_jobs", "None or an integer other than 0", self.n_jobs)
        seed = self.random_state
        valid = seed is None or is_integer(seed) or type(seed) is np.random.RandomState
        require(valid, "random_state", "None, an integer or a RandomState", seed)

    def _check_flags(self, *names: str) -> None:
        for name in names:
            if type(value := getattr(self, name)) is not bool:
                require(isinstance(value, np.bool_), name, "True or False", value)

    def _prior_shape(self, layout: Layout, pinned: Any) -> tuple[Any, Any, Any]:
        """Return the relative scale, the mean and the bounds."""
        size = layout.non_negative("relative_scale", self.relative_scale, 1.0)
        mean = layout.numbers("prior_mean", self.prior_mean, 0.0)
        require(not count(abs(mean) == np.inf), "prior_mean", "finite", self.prior_mean)
        bounds = None if self.bounds is None else layout.bounds(self.bounds)
        if bounds and count((pinned | (size == 0)) & (mean != np.clip(mean, *bounds))):
            raise ValueError(
                "A scale of 0 pins a coefficient to its prior_mean, which lies outside "
                "its bounds. Move the prior_mean, or widen the bounds."
            )
        return size, mean, bounds

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

    def get_metadata_routing(self) -> Any:
        """Return the routing of metadata, which passes `groups` to the splitter.

        Returns
        -------
        MetadataRouter
            The requests of this estimator, its callbacks and its splitter.
        """
        router = super().get_metadata_routing()
        if not hasattr(splitter := getattr(self, "cv", None), "split"):
            return router
        mapping = MethodMapping().add(caller="fit", callee="split")
        return router.add(splitter=splitter, method_mapping=mapping)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit."
            )

    @with_float_rules
    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        **params: Any,
    ) -> Self:
        """Learn the scales that are "auto", and the coefficients.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection, (n_samples, n_features)
            The features. They are never modified.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets, each a regression of its own; or a classifier's labels.
        sample_weight : array-like of shape (n_samples,), default=None
            Precisions: a row's noise variance is ``sigma2 / weight``. For a
            classifier or a robust likelihood, the number of times that a row counts.
        groups : array-like of shape (n_samples,), default=None
            Labels of rows that belong together. Scales are then learned by
            cross-validation that keeps each group in one fold, or by the `cv` splitter.
            `SpikeAndSlabRegressor` refuses them.
        **params : dict
            Metadata for the splitter and the callbacks, where routing is enabled.

        Returns
        -------
        self
            The fitted estimator.
        """
        fit = self._fit_dask if dask_input.is_dask(X) else self._fit_in_memory
        with UnchangedOnFailure(self):
            if params or has_callbacks(self):
                routed = route(self, sample_weight, groups, params)
                run = partial(fit, X, y, sample_weight, routed["split"])
                report_fit(self, X, y, routed, run)
            else:
                fit(X, y, sample_weight, {"groups": groups}, silent)
        return self

    def _read(self, X: Any, y: Any, weights: Any) -> tuple[Data, Layout]:
        return read_data(self, X, y, weights)

    def _read_dask(self, X: Any, y: Any, weights: Any) -> tuple[Partitions, Layout]:
        return Partitions.of(X, y, weights), dask_input.layout_of(X, y)

    def _fit_in_memory(
        self, X: Any, y: Any, weights: Any, split_params: dict[str, Any], track: Tracker
    ) -> None:
        data, layout = self._read(X, y, weights)
        check_groups(groups := split_params["groups"], len(data.y))
        plan = self._plan(layout, data.can_factorise, groups is not None, track)
        require_rows(data.n_rows)
        plan.check_size(data.n_rows)
        self._store(plan, plan.fit_rows(data, X, split_params, vars(self).get("coef_")))

    def _fit_dask(
        self, X: Any, y: Any, weights: Any, split_params: dict[str, Any], track: Tracker
    ) -> None:
        dask_input.read_names(self, X, reset=True)
        require_target(y)
        if split_params["groups"] is not None:
            raise ValueError("groups needs a cv splitter, which Dask cannot use.")
        check_stream_size(X.shape[1], 1)
        partitions, layout = self._read_dask(X, y, weights)
        plan = self._plan_stream(layout, track)
        self._store(plan, plan.fit_partitions(partitions, vars(self).get("coef_")))

    def _fit_stream(self, plan: Plan, stream: Stream) -> None:
        self._store(plan, plan.fit_stream(stream, None))

    def _store(self, plan: Plan, attributes: dict[str, Any]) -> None:
        labels = plan.layout.features.labels
        if (
            labels
            and not isinstance(labels[0], str)
            and labels != [*range(len(labels))]
        ):
            attributes["_labels"] = labels  # scikit-learn keeps only strings
        for stale in _OPTIONAL:
            self.__dict__.pop(stale, None)
        self.__dict__.update(attributes)

    def _posterior(self, wanted: str) -> Posterior:
        self._check_fitted()
        if "posterior_" not in vars(self):
            raise ValueError(
                f"{wanted} needs the posterior: fit with compute_posterior=True."
            )
        return vars(self)["posterior_"]

    def _map_rows(self, function: Callable[..., Array], X: Any, *weights: Any) -> Any:
        """Apply a function of validated rows: at once, or lazily to Dask's."""
        if not dask_input.is_dask(X):
            return function(read_features(self, X, reset=False), *weights)
        dask_input.read_names(self, X, reset=False)
        return dask_input.map_rows(function, X, *weights)

    def _beside(self, function: Callable[[Any], Array], X: Any, *columns: Any) -> Any:
        """Return a function of the rows, and these columns, all in memory."""
        if not dask_input.is_dask(X):
            return self._map_rows(function, X), *columns
        dask_input.read_names(self, X, reset=False)
        return dask_input.collect(function, X, *columns)

    def summary(
        self,
        level: float = 0.95,
        sort: str | None = None,
        top: int | None = None,
        *,
        feature_names: Any = None,
    ) -> Summary:
        """Tabulate the posterior of each coefficient.

        An estimator that has `compute_posterior` needs it to be True. For the model at
        the end of a Pipeline, :meth:`Summary.from_estimator` finds the features' names.

        Parameters
        ----------
        level : float, default=0.95
            The probability within each interval.
        sort : {"effect", "clarity", "inclusion"} or None, default=None
            Put the largest first. "effect" is the size of the posterior mean times the
            feature's standard deviation, and "clarity" is that mean over its own
            standard deviation. "inclusion" is for a spike and slab. None keeps the
            order of X's columns.
        top : int or None, default=None
            Keep only this many features, besides the intercept: the first by `sort`,
            or else those of the largest effects.
        feature_names : array-like of shape (n_features,), default=None
            None takes X's column names, or else x0, x1 and so on.

        Returns
        -------
        Summary
            It prints as text, displays as HTML, and has ``to_frame()``.
        """
        posterior, known = self._posterior("summary()"), vars(self).get
        names = known("feature_names_in_") if feature_names is None else feature_names
        prior_sd = known("_prior_sd")
        if not (prior_sd is None or self.standardize or _varies_by_feature(prior_sd)):
            prior_sd = None
        estimates = Estimates(
            names=names_of(names, self.n_features_in_),
            coef=self.coef_,
            intercept=self.intercept_,
            facts={name: getattr(self, f"{name}_") for name in self._summary_facts},
            x_std=known("_x_std"),
            prior_sd=prior_sd,
            inclusion=known("inclusion_probability_"),
            classes=known("classes_"),
        )
        return summarise(posterior, estimates, level, sort, top)

    def _with_our_fit(self, model: Any) -> Any:
        """Return scikit-learn's model with our coefficients."""
        self._check_fitted()
        for name in (
            "coef_",
            "intercept_",
            "classes_",
            "n_features_in_",
            "feature_names_in_",
        ):
            if hasattr(self, name):
                setattr(model, name, copy(getattr(self, name)))
        return model.set_params(fit_intercept=self.fit_intercept)


def _varies_by_feature(values: Array) -> bool:
    return not np.allclose(values, values[..., :1], rtol=1e-9, atol=0)


def require_kind(estimator: Any, kind: Any) -> None:
    if not isinstance(estimator, kind):
        got = type(estimator).__name__
        raise TypeError(f"estimator must be {kind._kinds}; got {got}.")
