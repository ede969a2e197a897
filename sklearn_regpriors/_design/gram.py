"""A design that works from moments: for tall data, and all there is of a stream."""

from collections.abc import Iterator
from copy import copy
from typing import Any

import numpy as np

from .._linalg import Array, has_any, squared_norms
from .base import Design, centred_chunks
from .moments import Moments
from .table import Table, varies


class Gram(Design):
    """X'X and X'y. The rows, where at hand, are read again only to save digits."""

    def __init__(
        self,
        moments: Moments,
        n_features: int,
        intercept: bool,
        table: Table | None = None,
        centre: Moments | None = None,
    ) -> None:
        """Centre on the mean of `centre`, which held-out rows take from training."""
        p, mean, scatter = n_features, moments.mean, moments.scatter
        self.table, self.intercept = table, intercept
        self.n_rows, self.weight, self.log_weight = moments[:3]
        variance = scatter.diagonal() / self.weight
        useful = varies(variance, mean)
        self.spread = np.sqrt((variance * useful)[:p])
        zeros = np.zeros(len(mean))
        if not intercept:
            centre = moments._replace(origin=zeros, offset=zeros)
        if centre is not None:
            lever = moments.mean_from(centre) * np.sqrt(self.weight)
            scatter = scatter + np.multiply.outer(lever, lever)
            useful = varies(scatter.diagonal() / self.weight, zeros)
        if has_any(~useful):
            scatter = scatter * useful * useful[:, None]
        centre = centre or moments
        self._centre = centre.origin, centre.offset
        self.x_mean, self.y_mean = centre.mean[:p], centre.mean[p:]
        self.gram = np.ascontiguousarray(scatter[:p, :p])
        self.xty, self.yty = scatter[p:, :p].copy(), scatter.diagonal()[p:].copy()
        self.norms = np.sqrt(self.gram.diagonal())
        # What select, minus and transformed have done, to repeat on the rows.
        self._targets = slice(None)
        self._subtracted: Array | None = None
        self._basis: Array | None = None

    def _select(self, one: slice) -> None:
        self._targets = one

    def _subtract(self, coef: Array) -> None:
        self.yty = self.rss(np.tile(coef, (len(self.yty), 1)))
        self.xty = self.xty - coef @ self.gram
        self._subtracted = coef if self._subtracted is None else coef + self._subtracted

    def transformed(self, basis: Array) -> "Gram":
        design = copy(self)
        design._basis = basis = basis * (self.norms > 0)[:, None]
        design.gram = basis.T @ self.gram @ basis
        design.xty, design.x_mean = self.xty @ basis, self.x_mean @ basis
        squares = design.gram.diagonal()
        design.norms = np.sqrt(squares * (squares > 1e-14 * self.norms**2 @ basis**2))
        return design

    def rss(self, coefs: Array) -> Array:
        rss = self.yty + np.einsum("ij,ij->i", coefs @ self.gram - 2 * self.xty, coefs)
        rounding = self.yty + (abs(coefs) @ self.norms) ** 2
        if self.table is None or (rss >= 1e-6 * rounding).all():
            return np.maximum(rss, 0.0)
        residuals = (y - X @ coefs.T for X, y, _ in self.blocks(slice(None)))
        return sum(map(squared_norms, residuals), np.zeros(len(coefs)))

    def gradient(self, coefs: Array) -> Array:
        if self.table is None:
            return self.xty - coefs @ self.gram
        parts = ((y.T - coefs @ X.T) @ X for X, y, _ in self.blocks(slice(None)))
        return sum(parts, np.zeros(coefs.shape))

    def blocks(self, columns: Any) -> Iterator[tuple[Array, Array, Array]]:
        assert self.table is not None
        for X, y, weights in centred_chunks(self.table, slice(None), *self._centre):
            y = y[:, self._targets] * (self.yty > 0 if self._subtracted is None else 1)
            if self._subtracted is not None:
                y -= (X @ self._subtracted)[:, None]
            if self._basis is not None:
                X = X @ self._basis
            yield X[:, columns], y, weights
