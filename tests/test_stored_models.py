"""Models that a release has pickled keep opening, and streams keep going."""

import pickle
from pathlib import Path

import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

RELEASES = sorted((Path(__file__).parent / "stored").glob("*.pkl"))


@pytest.fixture(params=RELEASES, ids=lambda path: path.stem)
def stored(request):
    """X, y, `models` with the means and sds they predicted, and a half-fed `stream`."""
    return pickle.loads(request.param.read_bytes())


def test_stored_models_predict_as_they_did(stored):
    for model, expected in stored["models"]:
        assert_allclose(model.predict(stored["X"], return_std=True), expected)
        assert "intercept" in str(model.summary())


def test_a_stored_stream_resumes(stored):
    X, y, stream = stored["X"], stored["y"], stored["stream"]
    seen = stream.n_samples_seen_
    stream.partial_fit(X[seen:], y[seen:])
    assert_allclose(stream.coef_, clone(stream).fit(X, y).coef_, atol=1e-9)
