"""The three estimators: one model, with three priors."""

from dataclasses import dataclass
from typing import Any

from .docstrings import with_shared_docs
from .map_regressor import MAPRegressor
from .ridge_prior import RidgePrior


@with_shared_docs
@dataclass(eq=False, repr=False)
class MAPRidge(RidgePrior, MAPRegressor):
    """Linear regression with a Gaussian prior on the coefficients.

    The MAP minimises ``RSS + λ2 |w - prior_mean|²``, with ``λ2 = sigma2 / tau2``.
    It equals ``Ridge(alpha=sigma2 / tau2)``.

    Parameters
    ----------
    {tau2}
    {sigma2}
    {shared}
    {search}
    {likelihood}
    {ridge}

    Attributes
    ----------
    {coefficients}
    {attributes}
    {groups}

    Examples
    --------
    >>> from sklearn_regpriors import MAPRidge
    >>> X, y = [[-1.0], [0.0], [1.0]], [-3.0, 0.0, 3.0]
    >>> MAPRidge(tau2=1.0, sigma2=1.0).fit(X, y).coef_.round(6)
    array([2.])
    """

    _summary_facts = ("tau2", "sigma2", "df")


@with_shared_docs
@dataclass(eq=False, repr=False)
class MAPLasso(MAPRegressor):
    """Linear regression with a Laplace prior on the coefficients.

    The MAP minimises ``RSS + λ1 |w - prior_mean|₁``, with ``λ1 = 2 sigma2 / b``.
    It equals ``Lasso(alpha=sigma2 / (n * b))``, where n is the sum of the weights.

    Parameters
    ----------
    {b}
    {sigma2}
    {shared}
    {search}
    {likelihood}

    Attributes
    ----------
    {coefficients}
    {attributes}

    Examples
    --------
    >>> from sklearn_regpriors import MAPLasso
    >>> X, y = [[-1.0, 1.0], [0.0, -2.0], [1.0, 1.0]], [-3.0, 0.1, 3.0]
    >>> MAPLasso(b=1.0, sigma2=1.0).fit(X, y).coef_.round(6)
    array([2.5, 0. ])
    """

    _scale_names = ("b",)
    _summary_facts = ("b", "sigma2", "df")

    b: Any = "auto"


@with_shared_docs
@dataclass(eq=False, repr=False)
class SoftThresholdElasticNet(MAPRegressor):
    """Linear regression with the product of a Laplace and a Gaussian prior.

    The MAP minimises ``RSS + λ1 |w - prior_mean|₁ + λ2 |w - prior_mean|²``, with
    ``λ1 = 2 sigma2 / b`` and ``λ2 = sigma2 / tau2``. Being a factor of the prior,
    `tau2` is not its variance. Learning both scales can end at pure ridge or pure
    lasso, with `inf` for the other scale.

    Parameters
    ----------
    {b}
    {tau2}
    {sigma2}
    {shared}
    {search}
    {likelihood}

    Attributes
    ----------
    {coefficients}
    {attributes}

    Examples
    --------
    >>> from sklearn_regpriors import SoftThresholdElasticNet
    >>> X, y = [[-1.0, 1.0], [0.0, -2.0], [1.0, 1.0]], [-3.0, 0.1, 3.0]
    >>> SoftThresholdElasticNet(1.0, 0.5, sigma2=1.0).fit(X, y).coef_.round(6)
    array([1.25, 0.  ])
    """

    _scale_names = ("b", "tau2")
    _summary_facts = ("b", "tau2", "sigma2", "df")

    b: Any = "auto"
    tau2: Any = "auto"
