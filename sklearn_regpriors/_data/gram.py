"""Least squares from moments: for tall data, and all there is of a stream."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np

from .._accuracy import CANCELLED
from .._linalg import Array, count, squared_norms
from .centring import varies
from .data import Data
from .least_squares import Chunk, LeastSquares, centred_chunks
from .moments import Moments


@dataclass(eq=False)
class Gram(LeastSquares):
    """X'X and X'y. The rows, where at hand, are read again only to save digits."""

    _scatter: Array  # its leading block is X'X, but for the outer square of `_gap`
    _gap: Array | None  # by which held-out rows are off their centre
    _xty: Array
    _read: Callable[[], Iterator[Chunk]] | None
    _hashes: Array | None

    @classmethod
    def of(
        cls,
        moments: Moments,
        p: int,
        intercept: bool,
        data: Data | None = None,
        centre: Moments | None = None,
    ) -> Self:
        """Centre on the mean of `centre`, which held-out rows take from training."""
        weight, mean, scatter = moments.weight, moments.mean, moments.scatter
        variance = (squares := scatter.diagonal()) / weight
        useful = varies(variance, mean)
        x_std = np.sqrt(variance * useful)[:p]
        root, gap = moments.root, None
        if not intercept:
            centre = moments._replace(shift=0 * mean, shifted_mean=0 * mean)
        if centre is not None:
            mean, gap = centre.mean, moments.mean_from(centre) * np.sqrt(weight)
            squares = squares + gap**2
            root = None if root is None else np.vstack([root, gap])
            useful = varies(squares / weight, 0)
        if count(useful) < len(useful) and count(scatter[~useful]):
            scatter = scatter.copy()
            scatter[~useful], scatter[:, ~useful] = 0, 0
        squares, xty = squares * useful, scatter[p:, :p].copy()
        if gap is not None:
            gap = gap * useful
            xty += gap[p:, None] * gap[:p]
        read: Any = None
        if data:
            shift = (centre or moments).shift, (centre or moments).shifted_mean
            read = partial(_read, data, shift, useful[p:])
        elif root is not None:  # these stand in for the rows in every sum of products
            X, y = np.hsplit(root * useful, [p])
            read = partial(iter, [Chunk(X, y, np.ones(len(y)))])
        return cls(
            data=data,
            can_factorise=data is None or data.can_factorise,
            is_sparse=data is not None and data.is_sparse,
            intercept=intercept,
            n_rows=moments.n_rows,
            weight=weight,
            log_weight=moments.log_weight,
            x_mean=mean[:p],
            x_std=x_std,
            norms=np.sqrt(squares[:p]),
            y_mean=mean[p:],
            yty=squares[p:],
            _scatter=scatter,
            _gap=None if gap is None else gap[:p],
            _xty=xty,
            _read=read,
            _hashes=moments.hashes,
        )

    @property
    def xty(self) -> Array:
        return self._xty

    @property
    def gram(self) -> Array:
        return self.padded_gram[: self.n_features, : self.n_features]

    @property
    def padded_gram(self) -> Array:
        if (gap := self._gap) is None:
            return self._scatter
        return self._scatter[: len(gap), : len(gap)] + np.multiply.outer(gap, gap)

    @property
    def has_residuals(self) -> bool:
        return self._read is not None

    def count_distinct_rows(self) -> int:
        if self._hashes is None:
            return super().count_distinct_rows()
        return len(np.unique(self._hashes))

    def _derived(self, change: Callable[[Array, Array], Any], **fields: Any) -> Self:
        """Return a problem with these fields, whose rows are ours after `change`."""

        def read() -> Iterator[Chunk]:
            for X, y, weights in self.chunks():
                X, y = change(X, y)
                yield Chunk(X, y, weights)

        return replace(self, _read=read if self.has_residuals else None, **fields)

    def select(self, targets: slice) -> Self:
        return self._derived(
            lambda X, y: (X, y[:, targets]),
            y_mean=self.y_mean[targets],
            yty=self.yty[targets],
            _xty=self.xty[targets],
        )

    def with_targets(self, index: Array) -> Self:
        return self._derived(
            lambda X, y: (X, np.hstack([X[:, index], y])),
            y_mean=np.append(self.x_mean[index], self.y_mean),
            yty=np.append(self.gram.diagonal()[index], self.yty),
            _xty=np.vstack([self.gram[index], self.xty]),
        )

    def minus(self, coef: Array) -> Self:
        return self._derived(
            lambda X, y: (X, y - (X @ coef)[:, None]),
            y_mean=self.y_mean - self.x_mean @ coef,
            yty=self.rss(np.tile(coef, (self.n_targets, 1))),
            _xty=self.xty - coef @ self.gram,
        )

    def transformed(self, basis: Array) -> Self:
        basis = basis * (self.norms > 0)[:, None]
        gram = basis.T @ self.gram @ basis
        resolved = gram.diagonal() > 1e-14 * self.norms**2 @ basis**2
        return self._derived(
            lambda X, y: (X @ basis, y),
            x_mean=self.x_mean @ basis,
            norms=np.sqrt(gram.diagonal() * resolved),
            _scatter=gram,
            _gap=None,
            _xty=self.xty @ basis,
        )

    def rss(self, coefs: Array, columns: Array | None = None) -> Array:
        assert columns is None  # only a working set of the rows leaves columns out
        image = coefs @ self._scatter[: self.n_features, : self.n_features]
        rss = self.yty + np.einsum("ij,ij->i", image - 2 * self.xty, coefs)
        if self._gap is not None:
            rss += (coefs @ self._gap) ** 2
        terms = self.yty + (abs(coefs) @ self.norms) ** 2
        if not self.has_residuals or (rss >= CANCELLED * terms).all():
            return np.maximum(rss, 0.0)
        residuals = (y - X @ coefs.T for X, y, _ in self.chunks())
        return sum(map(squared_norms, residuals), np.zeros(len(coefs)))

    def gradient(self, coefs: Array) -> Array:
        if not self.has_residuals:
            return self.xty - coefs @ self.gram
        parts = ((y.T - coefs @ X.T) @ X for X, y, _ in self.chunks())
        return sum(parts, np.zeros(coefs.shape))

    def chunks(self, columns: Any = slice(None)) -> Iterator[Chunk]:
        assert self._read is not None
        return (Chunk(X[:, columns], y, weights) for X, y, weights in self._read())


def _read(data: Data, mean: Any, varying_targets: Array) -> Iterator[Chunk]:
    for X, y, weights in centred_chunks(data, slice(None), *mean):
        yield Chunk(X, y * varying_targets, weights)
