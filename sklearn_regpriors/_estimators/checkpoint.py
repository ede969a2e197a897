"""A stream's state, and its pickled form: plain containers, with a format number."""

from dataclasses import dataclass
from typing import Any

from .._data import Moments, Stream
from .._inputs.labels import Axis
from .._inputs.per_feature import Layout

FORMAT = 2


@dataclass(eq=False)
class Checkpoint:
    stream: Stream
    layout: Layout  # of the first chunk
    estimator: Any  # its parameters as they were at the last chunk
    fitted: Any = None  # until it is next used

    def pack(self) -> dict[str, Any]:
        features, targets, single, _ = self.layout
        cyclic, blocked = self.stream.packed()
        return {
            "format": FORMAT,
            "parts": cyclic,
            "blocked_parts": blocked,
            "labels": (features.labels, targets.labels),
            "single": single,
            "n_targets": targets.size,
            "estimator": self.estimator,
            "fitted": self.fitted,
        }

    @classmethod
    def unpack(cls, stored: dict[str, Any], n_features: Any, names: Any) -> Checkpoint:
        if stored["format"] > FORMAT:
            raise ValueError(
                "This stream was stored by a later sklearn_regpriors. Upgrade."
            )
        if stored["format"] == 1:  # its folds stay cyclic
            labels = None if names is None else list(names)
            stored = stored | {"blocked_parts": None, "labels": (labels, None)}
        cyclic, blocked = (
            parts and [Moments(*part) for part in parts]
            for parts in (stored["parts"], stored["blocked_parts"])
        )
        features = Axis(n_features, stored["labels"][0])
        targets = Axis(stored["n_targets"], stored["labels"][1], "y")
        layout = Layout(features, targets, stored["single"])
        return cls(
            Stream(n_features, cyclic, blocked),
            layout,
            stored["estimator"],
            stored["fitted"],
        )


def keep_first_default(estimator: Any) -> None:
    """Pin the evidence, which was ridge's default criterion in format 1."""
    is_ridge = "b" not in estimator._scale_names and estimator.bounds is None
    if estimator.criterion == "auto" and is_ridge and estimator.cv is None:
        estimator.criterion = "auto" if estimator.one_se else "evidence"
