"""Report the stages of a search through scikit-learn's callbacks."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from .._search import Tracker


def silent(name: str, steps: Sequence[Any]) -> Iterator[Any]:
    return iter(steps)


@contextmanager
def reporting(estimator: Any, X: Any, y: Any) -> Iterator[Tracker]:
    """Open the task of a whole fit. Callbacks get X and y only for this one."""
    root = estimator._init_callback_context(max_subtasks=None)

    def track(name: str, steps: Sequence[Any]) -> Iterator[Any]:
        stage = root.subcontext(task_name=name, max_subtasks=len(steps))
        stage.call_on_fit_task_begin(estimator=estimator)
        try:
            for step in steps:
                leaf = stage.subcontext().call_on_fit_task_begin(estimator=estimator)
                try:
                    yield step
                finally:
                    stop = leaf.call_on_fit_task_end(estimator=estimator)
                if stop:
                    return
        finally:
            stage.call_on_fit_task_end(estimator=estimator)

    root.call_on_fit_task_begin(estimator=estimator, X=X, y=y)
    yield track
    # The fitted attributes are all in place, so a copy needs nothing more.
    root.call_on_fit_task_end(
        estimator=estimator, X=X, y=y, reconstruction_attributes=dict
    )
