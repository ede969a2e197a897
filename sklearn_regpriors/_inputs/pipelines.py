"""Take a Pipeline apart, and find the names of the features that reach its model."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.pipeline import Pipeline


class Steps(NamedTuple):
    transformers: list[Any]
    model: Any

    @classmethod
    def of(cls, estimator: Any) -> Steps:
        if not isinstance(estimator, Pipeline):
            return cls([], estimator)
        *first, last = (step for _, step in estimator.steps)
        inner, model = cls.of(last)
        return cls([x for x in first if x not in (None, "passthrough")] + inner, model)

    def transform(self, X: Any) -> Any:
        for transformer in self.transformers:
            X = transformer.transform(X)
        return X

    def feature_names(self) -> Any:
        """Return the model's, else those that its transformers give, or None."""
        if hasattr(self.model, "feature_names_in_"):
            return self.model.feature_names_in_
        names: Any = None
        for transformer in self.transformers:
            try:
                names = transformer.get_feature_names_out(names)
            except Exception:  # names are optional, and a later step may know its own
                names = None
        width = getattr(self.model, "n_features_in_", None)
        return names if np.shape(names) == (width,) else None


def names_of(feature_names: Any, n_features: int) -> list[str]:
    if feature_names is None:
        return [f"x{j}" for j in range(n_features)]
    if len(feature_names) != n_features:
        raise ValueError(
            f"feature_names has {len(feature_names)} names, but the model has "
            f"{n_features} features."
        )
    return [str(name) for name in feature_names]
