"""Report the stages of a search through scikit-learn's callbacks."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any

from .._search import Tracker


def silent(name: str, n_steps: int) -> AbstractContextManager[Callable[[], bool]]:
    return nullcontext(lambda: False)


@contextmanager
def reporting(estimator: Any, X: Any, y: Any) -> Iterator[Tracker]:
    """Open the task of a whole fit. Callbacks get X and y only for this one."""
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

    root.call_on_fit_task_begin(estimator=estimator, X=X, y=y)
    yield track
    # The fitted attributes are all in place, so a copy needs nothing more.
    root.call_on_fit_task_end(
        estimator=estimator, X=X, y=y, reconstruction_attributes=dict
    )
