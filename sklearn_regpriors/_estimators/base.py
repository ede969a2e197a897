"""What the three estimators share."""

from collections.abc import Sequence
from copy import copy
from functools import partial
from typing import Any, Self

import numpy as np
from scipy import special
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LinearRegression
from sklearn.utils import Bunch, Tags, assert_all_finite, metadata_routing

from .._design import Moments, Table, design_of, folds_of_moments, split_design
from .._linalg import Array
from .._posterior import Posterior, Summary, check_size
from .._search import Tracker
from . import dask_input
from .fitting import fitted_attributes
from .inputs import as_table, read_features, require_rows, unchanged_on_failure
from .plan import Plan, resolve
from .progress import reporting
from .splits import make_splits
from .streams import plan_stream

# scikit-learn 1.10 routes weights unasked only to estimators with this mixin.
AutoRequest: Any = getattr(metadata_routing, "AutoRequestMixin", type("Absent", (), {}))


class MAPRegressor(AutoRequest, CallbackSupportMixin, RegressorMixin, BaseEstimator):
    """A linear model at the mode of its posterior."""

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
        vars(self).update({k: v for k, v in parameters.items() if k != "self"})

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.multi_output = True
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return "coef_" in vars(self)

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
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
            The features. They are never modified.
        y : array-like of shape (n_samples,) or (n_samples, n_targets)
            The targets. Each is a regression of its own.
        sample_weight : array-like of shape (n_samples,), default=None
            Precisions: a row's noise variance is ``sigma2 / weight``.
        groups : array-like of shape (n_samples,), default=None
            Passed to the `cv` splitter.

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
            if dask_input.is_dask(X):
                dask_input.read_names(self, X, reset=True)
                plan, n_folds = plan_stream(self, dask_input.count_targets(y))
                if groups is not None:
                    raise ValueError(
                        "groups needs a cv splitter, which Dask cannot use."
                    )
                parts = dask_input.reduce_moments(X, y, sample_weight, n_folds)
                single = (y.ndim if hasattr(y, "ndim") else np.ndim(y)) == 1
                self._fit_moments(plan, parts, single, track)
                return self
            table, single = as_table(
                read_features(self, X, reset=True), y, sample_weight
            )
            plan = resolve(self, table.y.shape[1], table.can_factorise)
            self._check_rows(plan, table.n_rows)
            if plan.needs_folds:
                splits = make_splits(self, table, X, groups)
                design, folds = split_design(table, self.fit_intercept, splits)
            else:
                few = not (plan.is_gaussian or plan.criterion or self.compute_posterior)
                few = few and table.y.shape[1] < 3
                design, folds = design_of(table, self.fit_intercept, not few), []
            self._store(fitted_attributes(self, plan, design, folds, single, track))
        return self

    def _fit_moments(
        self, plan: Plan, parts: Sequence[Moments], single: bool, track: Tracker
    ) -> None:
        self._check_rows(plan, sum(part.n_rows for part in parts))
        design, folds = folds_of_moments(parts, self.n_features_in_, self.fit_intercept)
        self._store(fitted_attributes(self, plan, design, folds, single, track))

    def _check_rows(self, plan: Plan, n_rows: int) -> None:
        require_rows(n_rows)
        if self.compute_posterior or (
            plan.criterion == "evidence" and not plan.is_gaussian
        ):
            check_size(n_rows, self.n_features_in_, plan.is_gaussian)

    def _store(self, attributes: dict[str, Any]) -> None:
        for stale in ("posterior_", "feature_groups_"):
            vars(self).pop(stale, None)
        vars(self).update(attributes)

    def _posterior(self, wanted: str) -> Posterior:
        self._check_fitted()
        if "posterior_" not in vars(self):
            raise ValueError(
                f"{wanted} needs the posterior: set compute_posterior=True and fit again."
            )
        return vars(self)["posterior_"]

    def predict(
        self, X: Any, *, return_std: bool = False, quantiles: Any = None
    ) -> Any:
        """Predict with the MAP coefficients.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection of shape (n_samples, n_features)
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
        posterior, shape = None, self.coef_.shape[:-1]
        if quantiles is not None:
            posterior, quantiles = (
                self._posterior("quantiles"),
                np.array(quantiles, float, ndmin=1),
            )
            if (
                return_std
                or quantiles.ndim > 1
                or not ((quantiles > 0) & (quantiles < 1)).all()
            ):
                raise ValueError(
                    "quantiles must be a list of numbers between 0 and 1, and cannot be "
                    "combined with return_std."
                )
            shape += quantiles.shape
        elif return_std:
            posterior, shape = self._posterior("return_std"), (*shape, 2)
        function = partial(_predict, self.coef_, self.intercept_, posterior, quantiles)
        if dask_input.is_dask(X):
            dask_input.read_names(self, X, reset=False)
            result = dask_input.map_rows(function, X, shape)
        else:
            result = function(read_features(self, X, reset=False))
        return (result[..., 0], result[..., 1]) if return_std else result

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
        posterior, k = self._posterior("summary()"), np.size(self.sigma2_)
        default = [f"x{j}" for j in range(self.n_features_in_)]
        names = ["intercept", *getattr(self, "feature_names_in_", default)]
        modes = np.column_stack([np.ravel(self.intercept_), self.coef_.reshape(k, -1)])
        facts = {
            name: getattr(self, f"{name}_")
            for name in ("b", "tau2")
            if hasattr(self, name)
        }
        facts |= {
            "sigma2": self.sigma2_,
            "df": self.df_,
            "log evidence": posterior.log_evidence,
        }
        sections = []
        for i, (part, table) in enumerate(posterior._table(level)):
            rows = slice(0 if part.level_variance else 1, None)
            given = "the prior's scales" + (" and sigma2" if part.dof == np.inf else "")
            sections.append(
                Bunch(
                    names=names[rows],
                    table=np.column_stack([modes[i], table])[rows],
                    facts={
                        name: np.reshape(value, (k, -1))[i]
                        for name, value in facts.items()
                    },
                    note=f"Intervals are conditional on the linear model and on {given}.",
                )
            )
        return Summary(sections, level)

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


def _predict(
    coef: Array,
    intercept: Any,
    posterior: Posterior | None,
    quantiles: Array | None,
    X: Any,
) -> Array:
    """Return the MAP; or along a last axis the quantiles, or else the MAP and its sd."""
    with np.errstate(invalid="ignore"):
        if X.dtype == np.float64:
            mode = X @ coef.T
        else:  # a chunk at a time, so that float64 needs no copy of X
            mode = np.concatenate(
                [chunk.X @ coef.T for chunk in Table.unlabelled(X).chunks()]
            )
    mode += intercept
    if not np.isfinite(mode).all():
        assert_all_finite(X, input_name="X")
    if posterior is None:
        return mode
    std, dof = posterior._predictive(X, coef)
    if quantiles is None:
        return np.stack([mode, std], axis=-1)
    return mode[..., None] + std[..., None] * special.stdtrit(dof[..., None], quantiles)
