"""Least squares from the rows themselves: for wide or sparse data."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from .. import _speed as speed
from .._linalg import Array, squared_norms
from .centring import centred, varies
from .data import Data
from .design import Design
from .least_squares import Chunk, LeastSquares, centred_chunks


@dataclass(eq=False)
class Rows(LeastSquares):
    """A problem that also gives products with X, and so the n by n dual form."""

    X: Design
    y: Array  # (k, n)

    @classmethod
    def of(cls, data: Data, X: Design, y_mean: Array | None = None) -> Self:
        """Return the problem of X's rows of `data`, with y centred on its own mean.

        Held-out rows are centred on the `y_mean` of training instead.
        """
        stored, y = X.stored, data.y if X.rows is None else data.y[X.rows]
        if y_mean is None and stored.intercept:
            y, shift, shifted_mean = centred(y, X.weights)
            y_mean = shift + shifted_mean
            yty = squared_norms(y)
            is_constant = ~varies(yty / X.weight, y_mean)
            y[:, is_constant], yty[is_constant] = 0, 0
        else:
            y_mean = 0 * y[0] if y_mean is None else y_mean
            y = (y - y_mean) * X.root[:, None]
            yty = squared_norms(y)
        return cls(
            data=data if X.rows is None else data.subset(X.rows),
            can_factorise=data.can_factorise,
            is_sparse=stored.is_sparse,
            intercept=stored.intercept,
            n_rows=X.n_rows,
            weight=X.weight,
            log_weight=X.log_weight,
            x_mean=stored.shift + X.mean,
            x_std=stored.x_std,
            norms=stored.norms,  # of all the rows: a fold's would cost a pass
            y_mean=y_mean,
            yty=yty,
            X=X,
            y=y.T,
        )

    @cached_property
    def xty(self) -> Array:
        return self.X.correlate_centred(self.y)

    @property
    def gram(self) -> Array:
        return self.X.gram

    @property
    def has_residuals(self) -> bool:
        return True

    def gram_of(self, index: Array) -> Array:
        if "gram" in vars(self.X) or speed.slices_gram(len(index), self.n_features):
            return super().gram_of(index)
        columns = self.X.columns(index)
        return columns.cross(columns)

    def select(self, targets: slice) -> Self:
        y_mean, yty, y = self.y_mean[targets], self.yty[targets], self.y[targets]
        selected = replace(self, y_mean=y_mean, yty=yty, y=y)
        vars(selected)["xty"] = self.xty[targets]  # one product serves all targets
        return selected

    def with_targets(self, index: Array) -> Self:
        y = np.vstack([self.X.columns(index).toarray(), self.y])
        y_mean = np.append(self.x_mean[index], self.y_mean)
        return replace(self, y_mean=y_mean, yty=squared_norms(y.T), y=y)

    def minus(self, coef: Array) -> Self:
        y, y_mean = self.y - self.X.apply(coef[None]), self.y_mean - self.x_mean @ coef
        return replace(self, y_mean=y_mean, yty=squared_norms(y.T), y=y)

    def transformed(self, basis: Array) -> Self:
        X = self.X.transformed(basis)
        return replace(self, is_sparse=False, x_mean=X.mean, norms=X.stored.norms, X=X)

    def rss(self, coefs: Array, columns: Array | None = None) -> Array:
        if columns is None:
            return squared_norms((self.y - self.X.apply(coefs)).T)
        used = coefs.any(axis=0)
        fitted = self.X.columns(columns[used]).apply(coefs[:, used])
        return squared_norms((self.y - fitted).T)

    def gradient(self, coefs: Array) -> Array:
        return self.X.correlate(self.y - self.X.apply(coefs))

    def chunks(self, columns: Any = slice(None)) -> Iterator[Chunk]:
        mean, start = self.X.mean, 0
        for X, _, weights in centred_chunks(self.X.data, columns, mean, 0 * mean):
            yield Chunk(X, self.y[:, start : start + len(X)].T, weights)
            start += len(X)
