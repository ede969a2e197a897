"""The exact method for an L1 penalty, which keeps its Cholesky factor along a path."""

from typing import Protocol

import numpy as np

from ... import _accuracy as accuracy
from ..._linalg import Array, count
from ..compiled import compiled
from ..problem import Box, Solution


class Products(Protocol):
    """What is needed of a least-squares problem, besides its Gram matrix."""

    yty: Array
    norms: Array
    n_rows: int

    @property
    def xty(self) -> Array: ...


class ActiveSet:
    """The state of `kernels.active_set`, for columns in slots."""

    def __init__(self, problem: Products, coef: Array, max_iter: int) -> None:
        self.problem, self.coef, self.max_iter = problem, coef, max_iter
        self.sign = np.zeros(len(coef))  # of those that the factor covers, else 0
        self._factor, self._order = np.empty((0, 0)), np.empty(0, dtype=np.int64)
        self._n_active, self._shrinkage = 0, 0.0
        self._factored_l2, self._tracks_df = self.sign[:0], False

    def forget_factor(self) -> None:
        self.sign[:] = 0
        self._n_active, self._shrinkage = 0, 0.0

    def add_slots(self, number: int) -> None:
        self.coef = np.concatenate([self.coef, np.zeros(number)])
        self.sign = np.concatenate([self.sign, np.zeros(number)])

    def keep_slots(self, slots: Array) -> None:
        active = self._order[: self._n_active]
        active[:] = slots.searchsorted(active)
        self.coef, self.sign = self.coef[slots], self.sign[slots]

    def solve(
        self,
        gram: Array,
        index: Array | slice,
        l1s: Array,
        l2: Array,
        box: Box,
        tol: float,
        with_df: bool,
    ) -> Solution:
        """Solve for each row of `l1s`, on the columns `index`, whose Gram is given.

        `l1s` and `box` cover those columns, and `l2` all.
        """
        problem, has_l2 = self.problem, bool(count(l2))
        tracks_df = with_df and has_l2
        if tracks_df:  # a pivot that is mostly rounding would spoil the running sum
            least = accuracy.GRAM_RESOLUTION * problem.norms**2
            tracks_df = not count((l2 > 0) & (l2 < least))
        if self._n_active and (
            tracks_df > self._tracks_df
            or not (l2 is self._factored_l2 or np.array_equal(l2, self._factored_l2))
        ):
            self.forget_factor()
        self._factored_l2, self._tracks_df = l2, tracks_df
        # Without l2, active columns stay independent, so the rows bound their number.
        m = len(self.coef)
        self._reserve(min(m, m if has_l2 else problem.n_rows + 8) + 2)
        coefs, df = out = np.empty(l1s.shape), np.empty(len(l1s))
        self._n_active, self._shrinkage, rounds = compiled().active_set(
            (gram, problem.xty[0][index], problem.norms[index], problem.yty[0] ** 0.5),
            l1s,
            l2[index],
            box[:2],
            (self.coef, self.sign, self._factor, self._order),
            (self._n_active, self._shrinkage),
            (min(tol, accuracy.EXACT_TOL), self.max_iter, tracks_df),
            out,
        )
        if has_l2 and not tracks_df:
            df[:] = np.nan
        n_iter = min(max(rounds, 1), self.max_iter)
        return Solution(coefs, df, n_iter, rounds <= self.max_iter)

    def _reserve(self, size: int) -> None:
        if size > len(self._factor):
            k, order = self._n_active, self._order
            self._factor = enlarged(self._factor, size, k)
            self._order = np.empty(len(self._factor), dtype=np.int64)
            self._order[:k] = order[:k]


def enlarged(buffer: Array, rows: int, used: int, width: int = 0) -> Array:
    """Return a buffer, square by default, with the `used` rows and room for `rows`."""
    if rows <= len(buffer):
        return buffer
    rows += rows // 5 if used else 0
    larger = np.empty((rows, width or rows))
    larger[:used, : buffer.shape[1]] = buffer[:used]
    return larger
