"""Searches report progress, and can be interrupted."""

import numpy as np
import pytest
import sklearn
from numpy.testing import assert_array_equal
from sklearn.callback import FitCallback, ProgressBar, ScoringMonitor
from sklearn.exceptions import NotFittedError
from sklearn.metrics import make_scorer, r2_score
from sklearn.model_selection import GridSearchCV

from .helpers import (
    BY_FOLDS,
    MODELS,
    assert_same_fit,
    each,
    each_class,
    make_data,
    model,
)


class Recorder(FitCallback):
    """Notes each hook, and acts as Ctrl-C at the end of a task if asked."""

    def __init__(self, interrupt=False):
        self.interrupt = interrupt
        self.events = []

    def setup(self, estimator, context):
        self.events.append("setup")

    def on_fit_task_begin(self, estimator, context):
        self.events.append("begin")

    def on_fit_task_end(self, estimator, context):
        self.events.append("end")
        if self.interrupt:
            raise KeyboardInterrupt

    def teardown(self, estimator, context):
        self.events.append("teardown")


@each(MODELS)
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_every_task_that_begins_ends(name, n_jobs):
    X, y = make_data()
    recorder = Recorder()
    fitted = model(name, n_jobs=n_jobs).set_callbacks(recorder).fit(X, y)
    first, *tasks, last = recorder.events
    assert (first, last) == ("setup", "teardown")
    assert set(tasks) == {"begin", "end"}
    assert tasks.count("begin") == tasks.count("end") >= 1 + (name in BY_FOLDS)
    assert_same_fit(fitted, model(name).fit(X, y))


@each_class
def test_the_progress_bar_runs_to_the_end(cls, capsys):
    cls().set_callbacks(ProgressBar()).fit(*make_data())
    shown = capsys.readouterr().out
    assert cls.__name__[:8] in shown
    assert "100%" in shown


def test_the_progress_bar_reaches_inside_a_grid_search(capsys):
    grid = GridSearchCV(model("lasso"), {"b": [0.1, 1.0]}, cv=2, error_score="raise")
    grid.set_callbacks(ProgressBar(max_propagation_depth=1)).fit(*make_data())
    assert "MAPLasso" in capsys.readouterr().out


@each(MODELS)
@pytest.mark.parametrize("n_jobs", [None, 2])
def test_an_interrupted_fit_leaves_the_estimator_as_it_was(name, n_jobs):
    X, y = make_data()
    recorder = Recorder(interrupt=True)
    estimator = model(name, n_jobs=n_jobs).set_callbacks(recorder)
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(X, y)
    assert recorder.events[-1] == "teardown"
    with pytest.raises(NotFittedError):
        estimator.predict(X)

    recorder.interrupt = False
    before = estimator.fit(X, y).predict(X)
    recorder.interrupt = True
    with pytest.raises(KeyboardInterrupt):
        estimator.fit(X[:, :3], np.sin(y))
    assert_array_equal(estimator.predict(X), before)


@each(BY_FOLDS)
def test_an_interrupt_skips_the_rest_of_the_search(name):
    X, y = make_data(40, 60)
    whole, stopped = Recorder(), Recorder(interrupt=True)
    model(name).set_callbacks(whole).fit(X, np.c_[y, -y])
    with pytest.raises(KeyboardInterrupt):
        model(name).set_callbacks(stopped).fit(X, np.c_[y, -y])
    assert stopped.events.count("begin") < whole.events.count("begin")


def last_score(monitor, rows):
    log = monitor.get_logs()
    return getattr(log, f"{rows}_scores")[-1]["score"]


@each(["ridge", "ridge-evidence", "lasso-cv", "enet"])
@pytest.mark.parametrize("case", ["weights", "routed weights", "routed validation"])
def test_a_monitor_scores_with_the_metadata_of_the_fit(name, case):
    X, y = make_data()
    weights = np.r_[np.full(10, 1e-4), np.ones(30)]
    y[:10] += 50 * np.cos(np.arange(10))
    rows = "val" if case == "routed validation" else "train"
    with sklearn.config_context(enable_metadata_routing=case != "weights"):
        scorer, params = make_scorer(r2_score), {}
        if case == "routed weights":
            scorer.set_score_request(sample_weight=True)
        if rows == "val":
            params = dict(zip(["X_val", "y_val"], make_data(seed=1)))
        monitor = ScoringMonitor(**{f"scoring_{rows}": scorer})
        if rows == "val":
            monitor.set_on_fit_task_end_request(X_val=True, y_val=True)
        fitted = model(name).set_callbacks(monitor).fit(X, y, weights, **params)
    scored = params.values() if params else (X, y, weights)
    assert last_score(monitor, rows) == pytest.approx(fitted.score(*scored))
