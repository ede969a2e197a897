"""The quadratic model of a loss as rows of least squares, for the Gaussian solvers."""

from typing import Any

import numpy as np
from scipy import sparse

from ..._data import Data, least_squares
from ..._linalg import Array
from ..problem import Box, Penalty, Stopping
from ..solver import Solver
from .problem import Point

_LEAST_CURVATURE = 1e-8  # over the residual; a working response is at most its inverse


def expanded_rows(columns: list[Any], roots: Array) -> Any:
    """Return the rows ``R_i ⊗ x_i``, whose Gram matrix is ``Σ R_i'R_i ⊗ x_i x_i'``.

    `columns` has a matrix for each of K outputs, and `roots` is (n, rank, K).
    """
    if sparse.issparse(columns[0]):
        blocks = [
            [X.multiply(factors[:, None]) for X, factors in zip(columns, row)]
            for row in roots.transpose(1, 2, 0)
        ]
        return sparse.block_array(blocks, format="csc")
    blocks = [X * roots[..., k].T[..., None] for k, X in enumerate(columns)]
    return np.concatenate(blocks, axis=2).reshape(-1, sum(X.shape[1] for X in columns))


class WorkingProblem:
    """Iteratively reweighted least squares, on the coefficients `index`."""

    def __init__(
        self, point: Point, index: Array, box: Box, stopping: Stopping
    ) -> None:
        X, loss, weights, _ = point.objective
        rows, q, k = np.flatnonzero(weights), X.n_columns, loss.n_outputs
        residual = point.terms.residual[:, rows]
        curvature = point.terms.curvature[:, rows]
        curvature = np.maximum(curvature, _LEAST_CURVATURE * abs(residual) + 1e-100)
        precision, response = weights[rows] * curvature, residual / curvature
        # One output's level is taken out by centring. Several stay as flat columns.
        self._point, self._has_level = point, k == 1 and bool(index[-1] == q - 1)
        self._index = index = index[: len(index) - self._has_level]
        columns = [X.features(index[index // q == i] % q) for i in range(k)]
        if len(rows) < X.n_rows:
            columns = [part[rows] for part in columns]
        A, root = columns[0], np.sqrt(precision)
        if k > 1:  # diag(p) - pp' has the root diag(sqrt p) (I - 1 p')
            roots = root.T[..., None] * (np.eye(k) - curvature.T[:, None])
            A, response = expanded_rows(columns, roots), response * root
        start = point.coef[index]
        data = Data(
            A, (A @ start + response.ravel())[:, None], None if k > 1 else precision[0]
        )
        problem = least_squares(data, self._has_level, all_columns=False)
        self._solver = Solver(problem, box.of(index), stopping, start[None])

    def target(self, penalty: Penalty) -> Array:
        problem, target = self._solver.problem, self._point.coef.copy()
        found = self._solver.solve(penalty.on(self._index), with_df=False).values[0]
        target[self._index] = found
        target[-1] += self._has_level * (problem.y_mean[0] - problem.x_mean @ found)
        return target

    def df(self, penalty: Penalty) -> float:
        coef = self._point.coef[self._index]
        return self._solver.df(coef, penalty.on(self._index)) + self._has_level
