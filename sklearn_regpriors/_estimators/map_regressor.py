"""What the MAP regressors share: the choice of a likelihood."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from sklearn.utils import Tags, column_or_1d

from .._data import Data
from .._inputs.amounts import as_amounts
from .._inputs.arrays import read_features
from .._inputs.dask_input import Partitions
from .._inputs.per_feature import Layout
from .._likelihoods import Likelihood, TweedieFamily
from .likelihoods import is_gaussian, power_of, resolve
from .map_estimator import MAPEstimator
from .regressor import Regressor


@dataclass(eq=False, repr=False, kw_only=True)
class MAPRegressor(MAPEstimator, Regressor):
    likelihood: Any = "gaussian"

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = power_of(self.likelihood) is not None
        # The check of several targets ignores that tag, though they do work.
        tags.target_tags.multi_output = not tags.target_tags.positive_only
        return tags

    if not TYPE_CHECKING:  # which would else take any name for an attribute

        def __getattr__(self, name: str) -> float:
            if name == "df_" and (deferred := vars(self).get("_deferred_df")):
                self.df_ = deferred()
                vars(self).pop("_deferred_df", None)
                return self.df_
            return super().__getattribute__(name)

    def __getstate__(self) -> dict[str, Any]:
        hasattr(self, "df_")  # a deferred one holds the rows, which no pickle may
        return super().__getstate__()

    def _is_gaussian(self) -> bool:
        return is_gaussian(self.likelihood)

    def _likelihood(self, layout: Layout) -> Likelihood:
        return resolve(self.likelihood, layout.noise_variance(self.sigma2))

    def _read(self, X: Any, y: Any, weights: Any) -> tuple[Data, Layout]:
        if not isinstance(family := resolve(self.likelihood, None), TweedieFamily):
            return super()._read(X, y, weights)
        features = read_features(self, X, reset=True)
        p = features.shape[1]
        if y is not None and np.asarray(y).shape[1:] == (1,):
            y = column_or_1d(y, warn=True)
        offset = self._offset_column(Layout.of(X, None, p, (0,)))
        data, shape = as_amounts(family.power, offset, features, y, weights)
        return data, Layout.of(X, y, p, shape)

    def _read_dask(self, X: Any, y: Any, weights: Any) -> tuple[Partitions, Layout]:
        partitions, layout = super()._read_dask(X, y, weights)
        if isinstance(family := resolve(self.likelihood, None), TweedieFamily):
            read = partial(as_amounts, family.power, self._offset_column(layout))
            partitions = partitions._replace(read=read)
        return partitions, layout
