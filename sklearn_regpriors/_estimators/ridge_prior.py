"""What only a Gaussian prior offers: groups, a covariance, and `as_prior`."""

import sys
from dataclasses import dataclass, field, replace
from numbers import Real
from typing import Any, Self

import numpy as np

from .._inputs.per_feature import Layout
from .._limits import check_covariance_size
from .._linalg import Array
from .._priors import CovariancePrior, ElasticPrior, Groups
from .map_estimator import MAPEstimator

_IN_DATA_UNITS = "in_data_units"


@dataclass(eq=False, repr=False)
class RidgePrior(MAPEstimator):
    _scale_names = ("tau2",)

    tau2: Any = "auto"
    feature_groups: Any = field(default=None, kw_only=True)
    prior_covariance: Any = field(default=None, kw_only=True)

    def _priors(self, layout: Layout) -> list[ElasticPrior]:
        priors = super()._priors(layout)
        if self.prior_covariance is not None:
            covariance, index = layout.matrix("prior_covariance", self.prior_covariance)
            check_covariance_size(len(index), layout.n_coefs)
            for prior in priors:
                self._check_covariance_fits(prior, index, layout)
            is_raw = _is_in_data_units(self.prior_covariance)
            return CovariancePrior.of_each(
                priors, covariance, index, layout.n_outputs, is_raw
            )
        if self.feature_groups is None:
            return priors
        if isinstance(self.tau2, Real):
            raise ValueError(
                "feature_groups learns a variance for each group, but tau2 gives one "
                'for all. Use tau2="auto", or drop feature_groups.'
            )
        groups = Groups(*layout.groups(self.feature_groups))
        return [replace(prior, groups=groups) for prior in priors]

    def _check_covariance_fits(
        self, prior: ElasticPrior, index: Array, layout: Layout
    ) -> None:
        tau2, size = (
            np.full(layout.n_coefs, value).reshape(-1, layout.features.size)[:, index]
            for value in (prior.scales["tau2"], prior.relative_scale)
        )
        varies = len(np.unique(tau2)) > 1 or len(np.unique(size)) > 1
        if self.feature_groups is not None or varies:
            raise ValueError(
                "prior_covariance cannot be combined with feature_groups, and the "
                "columns that it covers must share one tau2 and one relative_scale. "
                "Put their scales into the matrix."
            )
        if np.isinf(tau2).any() or np.isinf(size).any():
            raise ValueError(
                "prior_covariance needs a finite tau2. Drop it for a flat prior."
            )

    def as_prior(self) -> Self:
        """Return an unfitted model whose prior is this fit's posterior.

        It needs ``compute_posterior=True``. The intercept is not carried over: the
        next fit gives it a flat prior again. After a fit to named columns, the next X
        may have more of them. Those are independent, and their variance is learned.
        Where the covariance is a pandas DataFrame, `standardize` is carried over and
        acts only on those. Otherwise leave it False, or it rescales the covariance.

        Returns
        -------
        estimator
            Of this class, with the posterior's mean and covariance, and this fit's
            likelihood, `sigma2_` and `offset`.
        """
        posterior = self._posterior("as_prior()")
        target: Any = posterior._targets[0]
        if self.coef_.size > self.n_features_in_ or np.isfinite(target.bounds).any():
            raise ValueError(
                "as_prior() needs a Gaussian posterior: a 1-D y, at most two "
                "classes, and no bounds."
            )
        if getattr(target, "interpolates", False):
            raise ValueError(
                "as_prior() would carry a sigma2 of about 0: this fit interpolates its "
                "rows, so it could not learn the noise. Give sigma2, and fit again."
            )
        mean: Any = target.mean.copy()
        covariance: Any = target.covariance.matrix()
        labels = list(
            vars(self).get("feature_names_in_", vars(self).get("_labels", ()))
        )
        tau2: Any = 1.0
        if labels:  # the next X may have more columns, or these in another order
            tau2 = dict.fromkeys(labels, tau2)
            mean = dict(zip(labels, mean.tolist()))
            covariance = _labelled(covariance, labels)
        carried = {k: v for k, v in vars(self).items() if k in ("likelihood", "offset")}
        carried["standardize"] = self.standardize and _is_in_data_units(covariance)
        if "sigma2_" in vars(self):
            carried["sigma2"] = np.squeeze(vars(self)["sigma2_"]).item()
        return type(self)(
            tau2,
            **carried,
            prior_mean=mean,
            prior_covariance=covariance,
            fit_intercept=self.fit_intercept,
            compute_posterior=True,
        )


def _is_in_data_units(covariance: Any) -> bool:
    """Tell a posterior's, which `standardize` must leave alone."""
    return getattr(covariance, "attrs", {}).get(_IN_DATA_UNITS, False)


def _labelled(matrix: Any, labels: list[Any]) -> Any:
    """Return a pandas DataFrame, or for users of polars alone a dict of columns."""
    if pandas := sys.modules.get("pandas"):
        frame = pandas.DataFrame(matrix, labels, labels)
        frame.attrs[_IN_DATA_UNITS] = True
        return frame
    return dict(zip(labels, matrix))
