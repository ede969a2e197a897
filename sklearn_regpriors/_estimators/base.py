"""What the three estimators share."""

import math
from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any, ClassVar, Self

from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.metrics import r2_score
from sklearn.utils import Tags, metadata_routing
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from .._design import Moments, design_of, folds_of_moments, split_design
from .._linalg import Array
from .._posterior import Posterior, Summary, check_size, summarise
from .._search import Tracker
from . import dask_input
from .fitting import fitted_attributes
from .inputs import as_table, read_features, require_rows, unchanged_on_failure
from .plan import Plan, resolve
from .prediction import checked_quantiles, predict
from .progress import reporting
from .splits import make_splits
from .streams import plan_stream

# scikit-learn 1.10 routes weights unasked only to estimators with this mixin.
AutoRequest: Any = getattr(metadata_routing, "AutoRequestMixin", type("Absent", (), {}))


class MAPRegressor(AutoRequest, CallbackSupportMixin, RegressorMixin, BaseEstimator):
    """A linear model at the mode of its posterior."""

    # The splitter asks for groups where it needs them.
    __metadata_request__fit: ClassVar = {"groups": False}

    cv: Any
    fit_intercept: bool
    compute_posterior: bool
    n_features_in_: int
    coef_: Array
    intercept_: Any
    sigma2_: Any
    b_: Any
    tau2_: Any
    df_: Any

    def _keep(self, parameters: dict[str, Any]) -> None:
        self.__dict__.update({k: v for k, v in parameters.items() if k != "self"})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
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
        if not hasattr(self.cv, "split"):
            return router
        if not isinstance(router, MetadataRouter):  # scikit-learn 1.9
            router = MetadataRouter(owner=self).add_self_request(self)
        mapping = MethodMapping().add(caller="fit", callee="split")
        return router.add(splitter=self.cv, method_mapping=mapping)

    def _check_fitted(self) -> None:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                f"This {type(self).__name__} is not fitted yet. Call fit."
            )

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None
    ) -> Self:
        """Learn the scales that are "auto", and find the MAP at them.

        A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection, (n_samples, n_features)
            The features. They are never modified.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets. Each is a regression of its own.
        sample_weight : array-like of shape (n_samples,), default=None
            Precisions: a row's noise variance is ``sigma2 / weight``.
        groups : array-like of shape (n_samples,), default=None
            Passed to the `cv` splitter. With ``cv=None``, each group stays in one fold.

        Returns
        -------
        self
            The fitted estimator.
        """
        with unchanged_on_failure(self):
            return self._fit(X, y, sample_weight, groups)

    @with_callbacks
    def _fit(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> Self:
        with reporting(self, X, y) as track:
            fit = self._fit_dask if dask_input.is_dask(X) else self._fit_in_memory
            fit(X, y, sample_weight, groups, track)
        return self

    def _fit_in_memory(
        self, X: Any, y: Any, weights: Any, groups: Any, track: Tracker
    ) -> None:
        table, single = as_table(read_features(self, X, reset=True), y, weights)
        n_targets = table.y.shape[1]
        plan = resolve(self, n_targets, table.can_factorise)
        self._check_rows(plan, table.n_rows)
        if plan.needs_folds:
            splits = make_splits(self, table, X, groups)
            design, folds = split_design(table, self.fit_intercept, splits)
        else:
            needs_all = plan.is_gaussian or plan.criterion or self.compute_posterior
            design = design_of(
                table, self.fit_intercept, bool(needs_all or n_targets > 2)
            )
            folds = []
        self._store(fitted_attributes(self, plan, design, folds, single, track))

    def _fit_dask(
        self, X: Any, y: Any, weights: Any, groups: Any, track: Tracker
    ) -> None:
        dask_input.read_names(self, X, reset=True)
        shape = dask_input.target_shape(y)
        plan, n_folds = plan_stream(self, math.prod(shape))
        if groups is not None:
            raise ValueError("groups needs a cv splitter, which Dask cannot use.")
        parts = dask_input.reduce_moments(X, y, weights, n_folds)
        self._fit_moments(plan, parts, shape == (), track)

    def _fit_moments(
        self, plan: Plan, parts: Sequence[Moments], single: bool, track: Tracker
    ) -> None:
        self._check_rows(plan, sum(part.n_rows for part in parts))
        design, folds = folds_of_moments(parts, self.n_features_in_, self.fit_intercept)
        self._store(fitted_attributes(self, plan, design, folds, single, track))

    def _check_rows(self, plan: Plan, n_rows: int) -> None:
        require_rows(n_rows)
        is_approximate = plan.criterion == "evidence" and not plan.is_gaussian
        if self.compute_posterior or is_approximate:
            check_size(n_rows, self.n_features_in_, plan.is_gaussian)

    def _store(self, attributes: dict[str, Any]) -> None:
        for stale in ("posterior_", "feature_groups_"):
            self.__dict__.pop(stale, None)
        self.__dict__.update(attributes)

    def _posterior(self, wanted: str) -> Posterior:
        self._check_fitted()
        if "posterior_" not in vars(self):
            raise ValueError(
                f"{wanted} needs the posterior: fit with compute_posterior=True."
            )
        return vars(self)["posterior_"]

    def predict(
        self, X: Any, *, return_std: bool = False, quantiles: Any = None
    ) -> Any:
        """Predict with the MAP coefficients.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection, (n_samples, n_features)
            The features. Dask input gives a lazy Dask array.
        return_std : bool, default=False
            Also return the standard deviation of a new observation about the
            prediction. It covers the noise, the intercept, the coefficients, and
            the distance from their posterior mean to the MAP.
        quantiles : array-like of shape (n_quantiles,), default=None
            Return these quantiles of a new observation instead, such as
            ``[0.05, 0.95]``. Like `return_std`, it needs ``compute_posterior=True``.

        Returns
        -------
        ndarray or tuple of ndarray
            The predictions, shaped like y; with `return_std`, the standard deviations
            too; with `quantiles`, one more axis of length n_quantiles.
        """
        self._check_fitted()
        posterior = None
        if return_std or quantiles is not None:
            posterior = self._posterior("return_std" if return_std else "quantiles")
        quantiles = checked_quantiles(quantiles, return_std)
        function = partial(predict, self.coef_, self.intercept_, posterior, quantiles)
        if dask_input.is_dask(X):
            dask_input.read_names(self, X, reset=False)
            result = dask_input.map_rows(function, X)
        else:
            result = function(read_features(self, X, reset=False))
        return (result[..., 0], result[..., 1]) if return_std else result

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the R² of the predictions.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection, (n_samples, n_features)
            The features. Of Dask input, only y and the predictions are collected.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The true targets.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        float
            The mean over the targets.
        """
        columns = y, self.predict(X), sample_weight
        y, predicted, weights = (
            dask_input.collect(columns) if dask_input.is_dask(X) else columns
        )
        return r2_score(y, predicted, sample_weight=weights)

    def summary(self, level: float = 0.95) -> Summary:
        """Tabulate the posterior of each coefficient. It needs `compute_posterior`.

        Parameters
        ----------
        level : float, default=0.95
            The probability within each interval.

        Returns
        -------
        Summary
            It prints as text, displays as HTML, and has ``to_frame()``.
        """
        posterior = self._posterior("summary()")
        default = [f"x{j}" for j in range(self.n_features_in_)]
        names = getattr(self, "feature_names_in_", default)
        shown = [name for name in ("b", "tau2", "sigma2") if hasattr(self, name)]
        facts = {name: getattr(self, f"{name}_") for name in (*shown, "df")}
        return summarise(posterior, names, self.coef_, self.intercept_, facts, level)

    def to_sklearn(self) -> LinearRegression:
        """Return a plain scikit-learn model with the same predictions.

        Returns
        -------
        LinearRegression
            Fitted, with these coefficients. It unpickles without this package.
        """
        self._check_fitted()
        model = LinearRegression(fit_intercept=self.fit_intercept)
        for name in ("coef_", "intercept_", "n_features_in_", "feature_names_in_"):
            if hasattr(self, name):
                setattr(model, name, copy(getattr(self, name)))
        return model


def require_map_regressor(estimator: Any) -> None:
    if not isinstance(estimator, MAPRegressor):
        raise TypeError(
            "estimator must be a MAPRidge, MAPLasso or SoftThresholdElasticNet; "
            f"got {type(estimator).__name__}."
        )
