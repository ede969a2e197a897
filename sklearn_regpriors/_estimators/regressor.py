"""What all the regressors share: the noise variance, `predict` and `score`."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import RegressorMixin
from sklearn.linear_model import LinearRegression, TweedieRegressor
from sklearn.utils import Tags

from .._inputs.per_feature import require
from .base import LinearModel
from .prediction import Predictor, Question, checked_quantiles


@dataclass(eq=False, repr=False, kw_only=True)
class _Noise:
    """As the last base class, its field comes first in the signatures."""

    sigma2: Any = "auto"


@dataclass(eq=False, repr=False, kw_only=True)
class Regressor(RegressorMixin, LinearModel, _Noise):
    _kinds = "a MAPRidge, MAPLasso, SoftThresholdElasticNet or SpikeAndSlabRegressor"

    if TYPE_CHECKING:
        sigma2_: Any = None
        _mean_weight: float = 1  # of the row whose noise the posterior describes

    def __setstate__(self, state: dict[str, Any]) -> None:
        """Format 1 kept neither the mean weight nor the posterior's column names."""
        super().__setstate__(state)
        if "posterior_" in state and "_mean_weight" not in state:
            posterior = state["posterior_"]
            noise = posterior._targets[0].noise_variance
            self._mean_weight = np.ravel(self.sigma2_)[0] / noise
            if "feature_names_in_" in state:
                posterior._labels = list(state["feature_names_in_"])

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _predictor(self) -> Predictor:
        self._check_fitted()
        family, offset = map(vars(self).get, ("_family", "_offset"))
        return Predictor.of(self.coef_, self.intercept_, offset, family)

    def predict(
        self,
        X: Any,
        *,
        return_std: bool = False,
        quantiles: Any = None,
        noise: bool = True,
        sample_weight: Any = None,
    ) -> Any:
        """Predict with `coef_`: the linear predictor, or its exp for a Tweedie family.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection, (n_samples, n_features)
            The features. Dask input gives a lazy Dask array.
        return_std : bool, default=False
            Also return the standard deviation of a new observation about the
            prediction. It covers the noise, the intercept, the coefficients, and
            the distance from their posterior mean to `coef_`.
        quantiles : array-like of shape (n_quantiles,), default=None
            Return these quantiles of a new observation instead, such as
            ``[0.05, 0.95]``. Like `return_std`, it needs a `posterior_`.
        noise : bool, default=True
            False leaves the noise out of the error bars. They are then for what is
            predicted, such as the mean of y at these features, and not for one new y.
        sample_weight : float or array-like of shape (n_samples,), default=None
            The new rows' precisions, on the scale of those in `fit`. They change only
            the noise in the error bars. None is the mean weight of the training rows.
            Under a robust likelihood, weights count rows, and change nothing here.

        Returns
        -------
        ndarray or tuple of ndarray
            The predictions, shaped like y; with `return_std`, the standard deviations
            too; with `quantiles`, one more axis of length n_quantiles.
        """
        if not return_std and quantiles is None:
            return self._map_rows(self._predictor().predictions, X)
        posterior = self._posterior("return_std" if return_std else "quantiles")
        if quantiles is not None:
            if return_std:
                raise ValueError("Ask for return_std or for quantiles, not for both.")
            quantiles = checked_quantiles(quantiles)
        require(isinstance(noise, bool | np.bool_), "noise", "True or False", noise)
        question = Question(posterior, quantiles, noise, self._mean_weight)
        bars = partial(self._predictor().error_bars, question)
        if sample_weight is None or np.isscalar(sample_weight):
            result = self._map_rows(partial(bars, weights=sample_weight), X)
        else:
            result = self._map_rows(bars, X, sample_weight)
        return (result[..., 0], result[..., 1]) if return_std else result

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the share of the deviance that is explained: R² for Gaussian noise.

        The model to beat has only an intercept, and any `offset`.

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
        predictor = self._predictor()
        rows, y, weights = self._beside(predictor.with_offsets, X, y, sample_weight)
        return predictor.score(y, rows[..., 0], rows[..., 1], weights)

    def to_sklearn(self) -> LinearRegression | TweedieRegressor:
        """Return a plain scikit-learn model with the same predictions.

        Returns
        -------
        LinearRegression or TweedieRegressor
            Fitted, with these coefficients. It unpickles without this package.
        """
        return self._with_our_fit(self._predictor().sklearn_model())
