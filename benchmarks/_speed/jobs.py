"""The jobs, their targets and their objective, in scikit-learn's parameters."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks._data import alpha_max
from benchmarks._speed.problems import LARGE

N_FOLDS = 5
SOLVERS = ("sklearn-gram", "glmnet", "adelie", "sklearn", "celer", "skglm")
RIDGE_SEARCHES = ("RidgeCV", "BayesianRidge", "fastridge-em", "fastridge-loo")


@dataclass(frozen=True)
class Job:
    name: str
    task: str  # the call that every contender makes
    peers: tuple[str, ...]
    mean_target: float  # speed-up over the fastest peer, in geometric mean
    cell_target: float  # and in every cell
    l1_ratio: float = 1.0
    fraction: float | None = None  # of the penalty that leaves no coefficient

    @property
    def variant(self):
        if self.fraction is None:
            return ""
        return f"{'lasso' if self.l1_ratio == 1 else 'enet'} {self.fraction}"

    @property
    def has_objective(self):
        """Whether all contenders solve one problem, so that accuracy compares."""
        return self.task in ("fit", "path", "ridge")

    @property
    def patience(self):
        """The multiple of our time before which no peer is cut off.

        Sooner would prove nothing. Fits try many peers, so each gets less.
        """
        return max(self.cell_target if self.has_objective else self.mean_target, 1.5)

    def n_outputs(self, y):
        return 1

    def alphas(self, X, y):
        """The penalties to fit at; empty where the contenders choose their own."""
        n, p = X.shape
        match self.task:
            case "fit":
                return np.array([self.fraction * alpha_max(X, y) / self.l1_ratio])
            case "path":
                return alpha_max(X, y) * np.geomspace(1, 1e-2 if n < p else 1e-3, 100)
            case "grid":
                top = alpha_max(_scaler(X).fit_transform(X), y)
                return top * np.geomspace(0.5, 0.01, 6)
            case "ridge":
                return np.array([1 / n])  # Ridge(alpha=1)
        return np.empty(0)

    def objectives(self, X, y, alphas, coefs):
        """The objective at each alpha and row of `coefs`, at the best intercept."""
        loss = np.var(y[:, None] - X @ coefs.T, axis=0) / 2
        l1, l2 = np.abs(coefs).sum(axis=1), (coefs**2).sum(axis=1) / 2
        return loss + alphas * (self.l1_ratio * l1 + (1 - self.l1_ratio) * l2)


JOBS = [
    *(
        Job("fit", "fit", SOLVERS, 4, 1.5, l1_ratio, fraction)
        for l1_ratio in (1.0, 0.5)
        for fraction in (0.1, 0.01)
    ),
    Job("path", "path", SOLVERS, 12, 2),
    Job("lasso-cv", "lasso-search", ("LassoCV",), 35, 10),
    Job("cv-glmnet", "lasso-search", ("cv.glmnet",), 12, 4),
    Job("enet-cv", "enet-search", ("ElasticNetCV",), 15, 5),
    Job("ridge-cv", "ridge-search", RIDGE_SEARCHES, 3, 1.2, l1_ratio=0.0),
    Job("ridge", "ridge", ("Ridge",), 2, 1.2, l1_ratio=0.0),
    Job("grid", "grid", ("GridSearchCV",), 2.5, 1.2),
    Job("auto-grid", "grid", ("GridSearchCV",), 1.5, 1),
]


def jobs_of(problem):
    return JOBS + [replace(JOBS[0], fraction=0.001)] * (problem.name in LARGE)


def grid_search(X, model, parameter, values):
    pipeline = Pipeline([("scale", _scaler(X)), ("model", model)])
    grid = {f"model__{parameter}": values}
    return GridSearchCV(pipeline, grid, cv=N_FOLDS, error_score="raise")


def _scaler(X):
    return StandardScaler(with_mean=not sparse.issparse(X))
