"""The `likelihood` parameter: its public objects, and what each name stands for."""

from numbers import Real
from typing import Any

from sklearn.base import BaseEstimator

from .._inputs.per_feature import require
from .._likelihoods import Gaussian, Likelihood, TweedieFamily
from .._linalg import Array

_POWERS = {"poisson": 1.0, "gamma": 2.0}


class Tweedie(BaseEstimator):
    """A likelihood with the mean ``μ = exp(η)`` and the variance ``σ² μ^power``.

    Parameters
    ----------
    power : float, default=1.5
        From 1 to 3. 1 is "poisson" and 2 is "gamma". Between them, y is an amount
        that is often exactly 0, such as a year's claims. 3 is the inverse Gaussian.

    Examples
    --------
    >>> from sklearn_regpriors import MAPRidge, Tweedie
    >>> MAPRidge(likelihood=Tweedie(1.5)).set_params(likelihood__power=1.2)
    MAPRidge(likelihood=Tweedie(power=1.2))
    """

    def __init__(self, power: float = 1.5) -> None:
        self.power = power


def power_of(likelihood: Any) -> Any:
    """Return the Tweedie power that the parameter stands for, unchecked, or None."""
    if isinstance(likelihood, str):
        return _POWERS.get(likelihood)
    return likelihood.power if isinstance(likelihood, Tweedie) else None


def is_gaussian(likelihood: Any) -> bool:
    return isinstance(likelihood, str) and likelihood == "gaussian"


def resolve(likelihood: Any, sigma2: Array | None) -> Likelihood:
    if is_gaussian(likelihood):
        return Gaussian(sigma2)
    power, allowed = power_of(likelihood), '"gaussian", "poisson", "gamma" or a Tweedie'
    require(
        power is not None or isinstance(likelihood, Tweedie),
        "likelihood",
        allowed,
        likelihood,
    )
    is_valid = isinstance(power, Real) and 1 <= float(power) <= 3
    require(is_valid, "Tweedie's power", "a number from 1 to 3", power)
    return TweedieFamily(sigma2, float(power))
