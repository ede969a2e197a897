"""Which methods work on the rows, rather than on X'X. Only here is that asked.

Each function returns the problem as `Rows` where its method applies, and else None.
"""

from .. import _speed as speed
from .._data import LeastSquares, Rows


def as_dual(problem: LeastSquares, n_columns: int) -> Rows | None:
    """For ridge in its dual form, where the n by n kernel is the smaller matrix."""
    return problem if isinstance(problem, Rows) and n_columns > problem.n_rows else None


def as_iterative(problem: LeastSquares, n_columns: int) -> Rows | None:
    """For ridge by products with X. All the rows count, so that the folds agree."""
    if not isinstance(problem, Rows):
        return None
    size = problem.X.stored.X.shape[0], n_columns
    iterates = speed.ridge_iterates(*size, problem.is_sparse, problem.can_factorise)
    return problem if iterates else None


def as_sparse_rows(problem: LeastSquares) -> Rows | None:
    """For ridge by a few products with X, where only df would need a factorisation."""
    return problem if isinstance(problem, Rows) and problem.is_sparse else None


def as_screened(problem: LeastSquares) -> Rows | None:
    """For an L1 penalty on a working set, which gathers only the columns it needs."""
    if not isinstance(problem, Rows) or problem.data is None:
        return None
    size = problem.n_rows, problem.n_features, problem.data.y.shape[1]
    return None if speed.starts_with_gram(*size) else problem
