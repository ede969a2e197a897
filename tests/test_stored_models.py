"""Models that a release has pickled keep opening, and streams keep going."""

import pickle
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

from .helpers import assert_close
from .storing import answers

FOLDER = Path(__file__).parent / "stored"
CASE_FILES = sorted(FOLDER.glob("*-cases.pkl"))  # written by storing.py
RELEASES = sorted(set(FOLDER.glob("*.pkl")) - set(CASE_FILES))


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def stored(request):
    """X, y, `models` with the means and sds they predicted, and a half-fed `stream`."""
    return pickle.loads(request.param.read_bytes())


def test_stored_models_predict_as_they_did(stored):
    for model, expected in stored["models"]:
        assert_allclose(model.predict(stored["X"], return_std=True), expected)
        assert "intercept" in str(model.summary())


def test_stored_models_answer_the_newer_questions(stored):
    for model, (_, std) in stored["models"]:
        X, ones = stored["X"], np.ones(len(std))
        assert_allclose(model.predict(X, return_std=True, sample_weight=ones)[1], std)
        total = model.posterior_.contrast(1)
        assert_allclose(total.mean, model.posterior_.mean.sum(axis=-1))
        assert "The leading 1 of" in str(model.summary(sort="clarity", top=1))


def test_a_stored_stream_resumes(stored):
    X, y, stream = stored["X"], stored["y"], stored["stream"]
    seen = stream.n_samples_seen_
    stream.partial_fit(X[seen:], y[seen:])
    assert_allclose(stream.coef_, clone(stream).fit(X, y).coef_, atol=1e-9)


def each_case():
    """List the cases without opening a model, whose failure would stop collection."""

    class Anything:
        def __init__(self, *args):
            pass

        def __setstate__(self, state):
            pass

    class Reader(pickle.Unpickler):
        def find_class(self, module, name):
            is_ours = module.startswith("sklearn_regpriors")
            return Anything if is_ours else super().find_class(module, name)

    for path in CASE_FILES:
        with path.open("rb") as file:
            for name in Reader(file).load():
                yield pytest.param(path, name, id=f"{path.stem}: {name}")


@pytest.mark.parametrize(("path", "name"), list(each_case()))
@pytest.mark.parametrize("repickled", [False, True], ids=["as stored", "repickled"])
def test_stored_objects_answer_as_they_did(path, name, repickled):
    case = pickle.loads(path.read_bytes())[name]
    if repickled:
        case = pickle.loads(pickle.dumps(case))
    actual = answers(case)
    tol = 1e-6 if case["kind"] == "stream" else 1e-9  # a stream searches again
    for question, expected in case["answers"].items():
        if question == "rows":
            assert actual[question] == expected
        elif question == "table":  # P(>0) is now blank where a bound decides it
            actual[question] = actual[question][:, : expected.shape[1]]  # no prior_sd
            is_blank = np.isnan(actual[question])
            assert_allclose(expected[is_blank], expected[is_blank].round(), atol=1e-9)
            assert_close(actual[question][~is_blank], expected[~is_blank], tol)
        elif question.endswith("log_evidence") and np.isnan(expected).all():
            assert np.isnan(actual[question]).all()  # this likelihood reports none
        else:
            assert_close(actual[question], expected, tol)
