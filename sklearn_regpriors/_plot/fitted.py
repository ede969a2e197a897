"""Find the fitted model, its target and its names in what the user passed."""

from numbers import Integral
from typing import Any

from .._estimators.base import LinearModel
from .._estimators.incremental import IncrementalMAPRegressor
from .._inputs.pipelines import Steps


class Fitted:
    """One target of a fitted `model`, among the `steps` of any Pipeline."""

    model: Any

    def __init__(
        self, estimator: Any, target: int | None, kind: Any = LinearModel
    ) -> None:
        self.steps = Steps.of(estimator)
        model = self.steps.model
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

    def feature_names(self, given: Any) -> Any:
        return self.steps.feature_names() if given is None else given
