"""The columns that the elastic net is working on, and what is known about them."""

import numpy as np

from .._design import Columns, DenseColumns, Design, Rows
from .._linalg import Array


class WorkingSet:
    """Columns in slots, with their coefficients, Gram block and Cholesky factor.

    The set can also be every column, and the Gram block then the design's own.
    """

    index: Array
    coef: Array
    sign: Array  # of the coefficients that the factor covers, else 0
    _stale: Array  # the slots whose part of the Gram block is out of date

    def __init__(self, design: Design, is_everything: bool) -> None:
        self.design, self.is_everything = design, is_everything
        size = design.n_features if is_everything else 0
        self.index, self.coef, self.sign = (
            np.arange(size),
            np.zeros(size),
            np.zeros(size),
        )
        self.factor, self.order = np.empty((0, 0)), np.empty(0, dtype=np.int64)
        self.n_free, self.shrunk = 0, 0.0
        self._gram = self._buffer = self.factor
        self._stale = np.empty(0, dtype=bool)
        self._columns: Columns = None

    def __len__(self) -> int:
        return len(self.index)

    @property
    def state(self) -> tuple[Array, Array, Array, Array, int, float]:
        return self.coef, self.sign, self.factor, self.order, self.n_free, self.shrunk

    def forget_factor(self) -> None:
        self.sign[:] = 0
        self.n_free, self.shrunk = 0, 0.0

    def widened(self) -> "WorkingSet":
        """Return the set of every column, with these coefficients."""
        everything = WorkingSet(self.design, is_everything=True)
        everything.coef[self.index] = self.coef
        return everything

    def add(self, new: Array, idle: Array) -> None:
        """Put the `new` columns in the `idle` slots, and then in further ones."""
        slots, m = idle[: len(new)], len(self)
        if extra := len(new) - len(slots):
            slots = np.concatenate([slots, np.arange(m, m + extra)])
            self.index, self.coef, self.sign, self._stale = (
                np.concatenate([array, np.zeros(extra, array.dtype)])
                for array in (self.index, self.coef, self.sign, self._stale)
            )
        self.index[slots], self._stale[slots] = new, True
        design = self.design
        assert isinstance(design, Rows)
        if design.is_sparse or self._columns is None:
            self._columns = None
            return
        self._buffer = _enlarged(self._buffer, m + extra, m, design.n_rows)
        self._buffer[slots] = design.columns(new).toarray()
        self._columns = DenseColumns(self._buffer[: m + extra])

    def drop(self, idle: Array) -> None:
        keep = np.delete(np.arange(len(self)), idle)
        self.order[: self.n_free] = keep.searchsorted(self.order[: self.n_free])
        known = keep[keep < len(self._gram)]
        self._gram = self._gram.take(known, axis=0).take(known, axis=1)
        self.index, self.coef, self.sign, self._stale = (
            array[keep] for array in (self.index, self.coef, self.sign, self._stale)
        )
        if self._columns is not None:
            self._columns = self._columns[keep]
            if not self.design.is_sparse:
                self._buffer = self._columns.toarray()

    @property
    def columns(self) -> Columns:
        if self._columns is None:
            assert isinstance(self.design, Rows)
            self._columns = self.design.columns(self.index)
            if not self.design.is_sparse:
                self._buffer = self._columns.toarray()
        return self._columns

    def release_columns(self) -> None:
        self._columns, self._buffer = None, np.empty((0, 0))

    def reserve_factor(self, size: int) -> None:
        if size > len(self.factor):
            self.factor = _enlarged(self.factor, size, self.n_free)
            order, self.order = self.order, np.empty(len(self.factor), dtype=np.int64)
            self.order[: self.n_free] = order[: self.n_free]

    def gram(self) -> Array:
        """Return a matrix whose leading block is the Gram matrix of the slots."""
        if self.is_everything:
            return self.design.gram
        m, stale = len(self), self._stale.nonzero()[0]
        if 2 * len(stale) > m:
            self._gram = self.columns.cross(self.columns)
        elif len(stale):
            self._gram = _enlarged(self._gram, m, len(self._gram))
            block = self.columns[stale].cross(self.columns)
            self._gram[stale, :m], self._gram[:m, stale] = block, block.T
        self._stale[:] = False
        return self._gram


def _enlarged(buffer: Array, rows: int, used: int, width: int = 0) -> Array:
    """Return a buffer, square by default, with the `used` rows and room for `rows`."""
    if rows <= len(buffer):
        return buffer
    rows += rows // 5 if used else 0
    larger = np.empty((rows, width or rows))
    larger[:used, : buffer.shape[1]] = buffer[:used]
    return larger
