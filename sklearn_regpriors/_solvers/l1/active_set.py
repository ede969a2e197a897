"""The exact method for an L1 penalty, which keeps its Cholesky factor along a path."""

from typing import Protocol

import numpy as np

from ... import _accuracy as accuracy
from ... import _speed as speed
from ..._linalg import Array, count, invert_lower, squared_norms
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
        self._l2_of_slots: Array | None = None  # while the factor can give the last df

    def forget_factor(self) -> None:
        self.sign[:] = 0
        self._n_active, self._shrinkage, self._l2_of_slots = 0, 0.0, None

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
        n_penalties: int = 1,
    ) -> Solution:
        """Solve for each row of `l1s`, on the columns `index`, whose Gram is given.

        `l1s` and `box` cover those columns, and `l2` all. `n_penalties` is how many
        will share the factor. For a single one, df may be left to `last_df`.
        """
        problem, has_l2 = self.problem, bool(count(l2))
        has_df = with_df and has_l2
        if has_df:  # a pivot that is mostly rounding would spoil it
            least = accuracy.GRAM_RESOLUTION * problem.norms**2
            has_df = not count((l2 > 0) & (l2 < least))
        tracks_df = has_df and speed.tracks_df(
            len(self.coef), max(n_penalties, len(l1s))
        )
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
            compiled().scratch_for(m),
        )
        is_due = has_df and not tracks_df and not np.isnan(df[-1])
        self._l2_of_slots = l2[index] if is_due else None
        if has_l2 and not tracks_df:
            df[:] = np.nan
        n_iter = min(max(rounds, 1), self.max_iter)
        return Solution(coefs, df, n_iter, rounds <= self.max_iter)

    def last_df(self) -> float:
        """Return ``k - trace(diag(l2) inv(R'R))``, or NaN if R cannot tell."""
        if self._l2_of_slots is None or not (k := self._n_active):
            return np.nan
        inverse = invert_lower(np.triu(self._factor[:k, :k]).T)
        return k - squared_norms(inverse) @ self._l2_of_slots[self._order[:k]]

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
