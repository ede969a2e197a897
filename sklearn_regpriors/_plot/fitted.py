"""Find the fitted model, its target and its names in what the user passed."""

from numbers import Integral
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from .._estimators.base import LinearModel
from .._estimators.incremental import IncrementalMAPRegressor


class Fitted:
    """One target of a fitted `model`, and the transformers that feed it."""

    model: Any

    def __init__(
        self, estimator: Any, target: int | None, kind: Any = LinearModel
    ) -> None:
        *self.transformers, model = _steps(estimator)
        if isinstance(model, IncrementalMAPRegressor):
            model = model.estimator_
        if not issubclass(type(model), kind):
            raise TypeError(
                f"estimator must be {kind._kinds}, an IncrementalMAPRegressor "
                "of one, or a Pipeline that ends in one (of a grid "
                f"search, pass best_estimator_); got {type(model).__name__}."
            )
        self.model = model
        self.model._check_fitted()
        self.single = self.model.coef_.ndim == 1
        self.is_classifier = hasattr(model, "classes_")
        self.n_targets = 1 if self.single else len(self.model.coef_)
        self.target = 0 if target is None and self.n_targets == 1 else target
        if not (
            isinstance(self.target, Integral) and self.target in range(self.n_targets)
        ):
            kind = "position in classes_" if self.is_classifier else "column of y"
            raise ValueError(
                f"target must say which {kind} to draw, from 0 to "
                f"{self.n_targets - 1}; got {target!r}."
            )

    def select(self, values: Any) -> Any:
        """Return the target's part of a fitted attribute."""
        return values if self.single else values[self.target]

    def transform(self, X: Any) -> Any:
        for transformer in self.transformers:
            X = transformer.transform(X)
        return X

    def feature_names(self, given: Any) -> Any:
        """Return the names given, else the model's, else its transformers', or None."""
        if given is not None:
            return given
        if hasattr(self.model, "feature_names_in_"):
            return self.model.feature_names_in_
        names: Any = None
        for transformer in self.transformers:
            try:
                names = transformer.get_feature_names_out(names)
            except Exception:  # names are optional, and a later step may know its own
                names = None
        return names if np.shape(names) == (self.model.n_features_in_,) else None


def _steps(estimator: Any) -> list[Any]:
    if not isinstance(estimator, Pipeline):
        return [estimator]
    *first, last = (step for _, step in estimator.steps)
    return [*(x for x in first if x not in (None, "passthrough")), *_steps(last)]
