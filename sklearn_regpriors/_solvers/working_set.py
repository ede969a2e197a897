"""The columns that the elastic net is working on, and what is known about them."""

import numpy as np

from .._design import Columns, Design, Rows
from .._design.columns import DenseColumns
from .._linalg import Array


class WorkingSet:
    """Columns in slots, with their coefficients, Gram block and Cholesky factor.

    Without rows, or once it holds much of tall data, the set is every column and
    the Gram block is the design's own.
    """

    def __init__(self, design: Design) -> None:
        self.design, self.is_everything = design, False
        self.index = np.empty(0, dtype=np.intp)
        self.coef, self.sign = np.empty(0), np.empty(0)
        self.factor, self.order = np.empty((0, 0)), np.empty(0, dtype=np.int64)
        self.n_free, self.shrunk = 0, 0.0
        self._gram, self._stale = np.empty((0, 0)), np.empty(0, dtype=bool)
        self._buffer = np.empty((0, design.n_rows))
        self._columns: Columns = None
        if not isinstance(design, Rows):
            self.take_everything()

    def __len__(self) -> int:
        return len(self.index)

    def forget_factor(self) -> None:
        self.sign[:] = 0
        self.n_free, self.shrunk = 0, 0.0

    def take_everything(self) -> None:
        p, index = self.design.n_features, self.index
        coef, sign = np.zeros(p), np.zeros(p)
        coef[index], sign[index] = self.coef, self.sign
        self.order[: self.n_free] = index[self.order[: self.n_free]]
        self.index, self.coef, self.sign = np.arange(p), coef, sign
        self.is_everything, self._columns = True, None
        self._buffer = self._gram = np.empty((0, 0))

    def add(self, new: Array, idle: Array) -> None:
        """Put the `new` columns in the `idle` slots, and then in further ones."""
        idle, m = idle[: len(new)], len(self)
        extra = len(new) - len(idle)
        slots = np.concatenate([idle, np.arange(m, m + extra)])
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
        if len(self) > len(self._buffer):
            buffer = np.empty((self._capacity(), design.n_rows))
            buffer[:m] = self._buffer[:m]
            self._buffer = buffer
        self._buffer[slots] = design.columns(new).toarray()
        self._columns = DenseColumns(self._buffer[: len(self)])

    def _capacity(self) -> int:
        return min(len(self) * 5 // 4 + 16, self.design.n_features)

    @property
    def columns(self) -> Columns:
        if self._columns is None:
            assert isinstance(self.design, Rows)
            self._columns = self.design.columns(self.index)
            if not self.design.is_sparse:
                self._buffer = self._columns.toarray()
        return self._columns

    def release_columns(self) -> None:
        self._columns, self._buffer = None, np.empty((0, self.design.n_rows))

    def gram(self) -> Array:
        """Return a matrix that starts with the Gram block, and make room for R."""
        m, k = len(self), self.n_free
        if m > len(self.factor):
            size = self._capacity()
            factor, order = np.empty((size, size)), np.empty(size, dtype=np.int64)
            factor[:k, :k], order[:k] = self.factor[:k, :k], self.order[:k]
            self.factor, self.order = factor, order
        if self.is_everything:
            return self.design.gram
        if m > len(self._gram):
            gram, old = np.empty(self.factor.shape), len(self._gram)
            gram[:old, :old] = self._gram
            self._gram = gram
        stale, columns = np.flatnonzero(self._stale), self.columns
        if 2 * len(stale) > m:
            self._gram[:m, :m] = columns.cross(columns)
        elif len(stale):
            block = columns[stale].cross(columns)
            self._gram[stale, :m], self._gram[:m, stale] = block, block.T
        self._stale[:] = False
        return self._gram
