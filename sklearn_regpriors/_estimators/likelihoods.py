"""The `likelihood` parameter: its public objects, and what each name stands for."""

from numbers import Real
from typing import Any

from sklearn.base import BaseEstimator

from .._inputs.per_feature import require
from .._likelihoods import (
    Gaussian,
    Likelihood,
    QuantileFamily,
    StudentFamily,
    TweedieFamily,
)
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


class Quantile(BaseEstimator):
    """The likelihood whose fit is a quantile of y: asymmetric Laplace noise.

    Parameters
    ----------
    level : float, default=0.5
        The share of y that lies below the fit, between 0 and 1. 0.5 is "laplace".

    Examples
    --------
    >>> from sklearn_regpriors import MAPRidge, Quantile
    >>> model = MAPRidge(likelihood=Quantile(0.7))
    >>> model.fit([[0.0]] * 5, [1.0, 2.0, 3.0, 4.0, 500.0]).predict([[0.0]]).round(6)
    array([4.])
    """

    def __init__(self, level: float = 0.5) -> None:
        self.level = level


class StudentT(BaseEstimator):
    """Student's t noise, which gives little weight to outliers in y.

    Parameters
    ----------
    dof : "auto" or float, default="auto"
        The degrees of freedom, 1 or more: the fewer, the heavier the tails. "auto"
        learns them, up to 1000, which is all but Gaussian.

    Examples
    --------
    >>> from sklearn_regpriors import MAPRidge, StudentT
    >>> model = MAPRidge(likelihood=StudentT(2))
    >>> model.fit([[0.0]] * 5, [1.0, 2.0, 3.0, 4.0, 500.0]).predict([[0.0]]).round(1)
    array([2.5])
    """

    def __init__(self, dof: Any = "auto") -> None:
        self.dof = dof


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
    if isinstance(likelihood, str):
        likelihood = {"laplace": Quantile(), "student_t": StudentT()}.get(
            likelihood, likelihood
        )
    if isinstance(likelihood, Quantile):
        is_valid = isinstance(level := likelihood.level, Real) and 0 < float(level) < 1
        require(is_valid, "Quantile's level", "a number between 0 and 1", level)
        return QuantileFamily(sigma2, float(level))
    if isinstance(likelihood, StudentT):
        learns = isinstance(dof := likelihood.dof, str) and dof == "auto"
        is_valid = learns or (isinstance(dof, Real) and 1 <= float(dof) < float("inf"))
        require(is_valid, "StudentT's dof", '"auto" or a finite number, 1 or more', dof)
        return StudentFamily(sigma2, None if learns else float(dof))
    power = power_of(likelihood)
    names = '"gaussian", "laplace", "student_t", "poisson" or "gamma"'
    allowed = f"{names}, or else a Quantile, StudentT or Tweedie"
    require(
        power is not None or isinstance(likelihood, Tweedie),
        "likelihood",
        allowed,
        likelihood,
    )
    is_valid = isinstance(power, Real) and 1 <= float(power) <= 3
    require(is_valid, "Tweedie's power", "a number from 1 to 3", power)
    return TweedieFamily(sigma2, float(power))
