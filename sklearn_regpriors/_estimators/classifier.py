"""What the classifiers share: labels, probabilities and their intervals."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import accuracy_score

from .._data import Data
from .._inputs import classes as labels
from .._inputs.arrays import read_features
from .._inputs.dask_input import Partitions
from .._inputs.per_feature import Layout
from .._likelihoods import Categorical
from .._linalg import Array
from .map_estimator import MAPEstimator
from .prediction import checked_quantiles
from .probabilities import ClassPredictor


@dataclass(eq=False, repr=False, kw_only=True)
class MAPClassifier(ClassifierMixin, MAPEstimator):
    class_weight: Any = None

    if TYPE_CHECKING:
        classes_: Any = None

    def _likelihood(self, layout: Layout) -> Categorical:
        if layout.n_outputs > 1 and self.offset is not None:
            raise ValueError(
                "offset needs two classes. With more, it would add the same to each "
                "class's score, and change nothing. To fix a coefficient for one "
                "class, give prior_mean and relative_scale a row for each class."
            )
        return Categorical(np.ones(1), len(self.classes_))

    def _read(self, X: Any, y: Any, weights: Any) -> tuple[Data, Layout]:
        features, y = read_features(self, X, reset=True), labels.as_labels(y)
        read, layout = self._reader(X, *labels.count_classes(y, weights))
        return read(features, y, weights)[0], layout

    def _read_dask(self, X: Any, y: Any, weights: Any) -> tuple[Partitions, Layout]:
        partitions = Partitions.of(X, y, weights)
        counts = labels.merge_counts(partitions.map_targets(labels.count_classes))
        read, layout = self._reader(X, *counts)
        if layout.n_outputs > 1:
            raise ValueError(
                f"Dask data can have only two classes; got {layout.n_outputs}. Fit a "
                "model for each class against the rest, or fit in memory."
            )
        return partitions._replace(read=read), layout

    def _reader(self, X: Any, classes: Array, totals: Array) -> tuple[Any, Layout]:
        """Set `classes_`. Return what turns rows into `Data`, and the layout."""
        factors = labels.class_factors(self.class_weight, classes, totals)
        labels.require_two_classes(
            classes, totals * (1 if factors is None else factors)
        )
        self.classes_, k = classes, len(classes)
        layout = Layout.of(X, None, self.n_features_in_, (0,))
        read = partial(labels.as_classes, classes, factors)
        return read, layout._replace(n_outputs=k if k > 2 else 1)

    def _predictor(self) -> ClassPredictor:
        self._check_fitted()
        return ClassPredictor(self.coef_, self.intercept_, self.classes_)

    def decision_function(self, X: Any) -> Any:
        """Return the linear predictor.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection, (n_samples, n_features)
            The features. Dask input gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples,) or (n_samples, n_classes)
            The log odds of the second of two classes, or else each class's score.
        """
        return self._map_rows(self._predictor().decisions, X)

    def predict(self, X: Any) -> Any:
        """Return the likeliest class.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection, (n_samples, n_features)
            The features. Dask input gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples,)
            Labels from `classes_`.
        """
        return self._map_rows(self._predictor().labels, X)

    def predict_proba(self, X: Any, *, quantiles: Any = None) -> Any:
        """Return the probability of each class, under `coef_`.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection, (n_samples, n_features)
            The features. Dask input gives a lazy Dask array.
        quantiles : array-like of shape (n_quantiles,), default=None
            Return these quantiles of each probability under the posterior instead,
            such as ``[0.05, 0.95]``. It needs ``compute_posterior=True``.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            With `quantiles`, one more axis of length n_quantiles.
        """
        predictor = self._predictor()
        if quantiles is None:
            return self._map_rows(predictor.probabilities, X)
        posterior = self._posterior("quantiles")
        levels = checked_quantiles(quantiles)
        return self._map_rows(partial(predictor.quantiles, posterior, levels), X)

    def predict_log_proba(self, X: Any) -> Any:
        """Return the logarithm of `predict_proba`, which is finite however small.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection, (n_samples, n_features)
            The features. Dask input gives a lazy Dask array.

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
            In the order of `classes_`.
        """
        return self._map_rows(self._predictor().log_probabilities, X)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy.

        Parameters
        ----------
        X : array-like, sparse matrix or Dask collection, (n_samples, n_features)
            The features. Of Dask input, only y and the predictions are collected.
        y : array-like of shape (n_samples,)
            The true labels.
        sample_weight : array-like of shape (n_samples,), default=None
            The rows' weights.

        Returns
        -------
        float
            The share of the rows whose class is predicted.
        """
        found, y, weights = self._beside(self._predictor().labels, X, y, sample_weight)
        return accuracy_score(y, found, sample_weight=weights)

    def to_sklearn(self) -> LogisticRegression:
        """Return a plain scikit-learn model with the same predictions.

        Returns
        -------
        LogisticRegression
            Fitted, with these coefficients. It unpickles without this package.
        """
        return self._with_our_fit(LogisticRegression())
