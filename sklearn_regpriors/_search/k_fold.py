"""K-fold error along a ray of penalties, with the folds run in step."""

from functools import partial

import numpy as np

from .. import _speed as speed
from .._likelihoods import Family
from .._linalg import Array
from .._model import FoldSolver, Model
from .._solvers import Ray
from .._threads import map_in_threads
from .deviance_walk import DevianceWalk
from .grid import Grid
from .search import Search
from .walk import Curve, Walk


def k_fold_curve(
    model: Model, search: Search, name: str, ray: Ray, grid: Grid
) -> Curve:
    """Return the only target's held-out error, as far along the grid as matters.

    It is ``Σ w r² / Σ w`` over all the held-out rows, so each counts by its weight.
    """
    folds = model.folds
    if not (folds and folds.n_folds):  # one row: nothing speaks for a weaker penalty
        return Curve(grid.main[:1], *np.zeros((3, 1)))

    def run(ts: Array, fold: FoldSolver) -> Array:
        sizes = fold.solver.problem.n_rows, fold.test.n_rows, fold.test.weight
        return np.vstack(
            [*fold.held_out(ray, ts), np.multiply.outer(sizes, np.ones(len(ts)))]
        )

    def evaluate(ts: Array) -> Curve:
        results = np.array(list(map_in_threads(partial(run, ts), folds, search.n_jobs)))
        loss, support, n_train, n_test, weight = results.swapaxes(0, 1)
        se = _standard_error(loss, n_test, folds.n_repeats) / weight.sum(axis=0)
        error = loss.sum(axis=0) / weight.sum(axis=0)
        return Curve(ts, error, se, (support / n_train).min(axis=0))

    if isinstance(model.likelihood, Family):
        return DevianceWalk(model, grid).run(search, name, evaluate)
    batch = model.solver.batch_size(ray, is_long=grid.kind != "local")
    batch = batch if folds.are_kept else max(batch, speed.MIN_BATCH_OF_REMADE_FOLDS)
    return Walk(model, ray, grid).run(search, name, batch, evaluate)


def _standard_error(loss: Array, n_test: Array, n_repeats: float) -> Array:
    """Return that of the folds' total loss. Repeats add folds, but no information."""
    deviations = loss - n_test * (loss.sum(axis=0) / n_test.sum(axis=0))
    k = len(loss) / n_repeats
    return np.hypot.reduce(deviations, initial=0) * np.sqrt(
        n_repeats * k / max(k - 1, 1)
    )
