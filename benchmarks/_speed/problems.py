"""The problems that are timed. A third are held out: do not tune on those."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import sparse
from sklearn.datasets import load_diabetes
from sklearn.preprocessing import scale

from benchmarks._data import dense_problem, sparse_problem, stored_problem


@dataclass(frozen=True)
class Problem:
    name: str
    layout: str  # "C", "F", "csr" or "csc"
    source: Callable
    held_out: bool = False

    def load(self):
        """Return X, standardised if it is dense, and a standardised y.

        glmnet's elastic net has the others' objective only if y has variance 1.
        """
        X, y = self.source()
        if sparse.issparse(X):
            return X[:, X.getnnz(axis=0) > 0].asformat(self.layout), scale(y)
        return np.asarray(scale(X), order=self.layout), scale(y)


def _dense(*size, **options):
    return partial(dense_problem, *size, **options)


GENERATED = [
    Problem("diabetes", "C", partial(load_diabetes, return_X_y=True)),
    Problem("tiny", "F", _dense(100, 20, 10), held_out=True),
    Problem("tall-C", "C", _dense(20_000, 200, 40, correlation=0.5)),
    Problem("tall-F", "F", _dense(50_000, 60, 20, seed=1), held_out=True),
    Problem("square", "F", _dense(500, 500, 50, correlation=0.3)),
    Problem("wide-C", "C", _dense(150, 5000, 20)),
    Problem("wide-F", "F", _dense(200, 2000, 30, correlation=0.6), held_out=True),
    Problem("correlated", "C", _dense(600, 300, 30, correlation=0.97)),
    Problem("sparse", "csc", partial(sparse_problem, 1500, 4000, 60_000, 100)),
]

# name, layout, most rows, held out
STORED = [
    ("gasoline", "C", None, False),
    ("riboflavin", "F", None, False),
    ("eyedata", "C", None, True),
    ("crime", "F", None, True),
    ("ames", "C", None, False),
    ("imdb_tfidf", "csr", 500, False),
    ("wheat", "C", None, True),
    ("mice", "C", None, False),
    ("imdb_tfidf-all", "csr", None, False),
]
LARGE = ("wheat", "mice", "imdb_tfidf-all")


def all_problems(folder):
    """The generated problems, and the stored ones if `folder` is given."""
    problems = list(GENERATED)
    for name, layout, max_rows, held_out in STORED if folder else []:
        source = partial(stored_problem, folder / f"{name.split('-')[0]}.npz", max_rows)
        problems.append(Problem(name, layout, source, held_out))
    return problems
