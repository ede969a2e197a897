"""Route the metadata of a fit, and report its stages to scikit-learn's callbacks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.callback import with_callbacks
from sklearn.utils.metadata_routing import process_routing

from .._search import Tracker

_HOOKS = ("on_fit_task_begin", "on_fit_task_end")


def route(
    estimator: Any, sample_weight: Any, groups: Any, params: dict[str, Any]
) -> Any:
    """Return the metadata for the splitter's `split` and for the callbacks' hooks."""
    weights = {} if np.ndim(sample_weight) == 0 else {"sample_weight": sample_weight}
    routed = {"split": {"groups": groups}} | dict.fromkeys(_HOOKS, weights)
    if (weights or params) and get_config()["enable_metadata_routing"]:
        found = process_routing(estimator, "fit", **weights, **params)
        routed["split"] |= found.get("splitter", {}).get("split", {})
        if "callback" in found:
            routed |= {hook: found["callback"][hook] for hook in _HOOKS}
    elif params:
        raise TypeError(
            f"fit got the unexpected arguments {sorted(params)}. Metadata for a "
            "splitter or a callback needs set_config(enable_metadata_routing=True)."
        )
    return routed


def has_callbacks(estimator: Any) -> bool:
    """Tell whether it has callbacks of its own, or a meta-estimator's."""
    return "callbacks" in "".join(vars(estimator))


@with_callbacks
def report_fit(
    estimator: Any,
    X: Any,
    y: Any,
    metadata: dict[str, Any],
    fit: Callable[[Tracker], None],
) -> None:
    """Run `fit` as one task. Callbacks get X and y for it, and not for its stages."""
    root = estimator._init_callback_context(max_subtasks=None)

    @contextmanager
    def track(name: str, n_steps: int) -> Iterator[Callable[[], bool]]:
        stage = root.subcontext(task_name=name, max_subtasks=n_steps)
        stage.call_on_fit_task_begin(estimator=estimator)

        def step_done() -> bool:
            step = stage.subcontext().call_on_fit_task_begin(estimator=estimator)
            return step.call_on_fit_task_end(estimator=estimator)

        yield step_done
        stage.call_on_fit_task_end(estimator=estimator)

    root.call_on_fit_task_begin(
        estimator=estimator, X=X, y=y, metadata=metadata["on_fit_task_begin"]
    )
    fit(track)
    # The fitted attributes are all in place, so a copy needs nothing more.
    root.call_on_fit_task_end(
        estimator=estimator,
        X=X,
        y=y,
        metadata=metadata["on_fit_task_end"],
        reconstruction_attributes=dict,
    )
