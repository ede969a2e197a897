"""Estimators that give the coefficients of a penalty stated in other terms."""

from numbers import Real
from typing import Any

import numpy as np
from sklearn import linear_model as lm
from sklearn.utils import check_array, check_scalar
from sklearn.utils.validation import check_is_fitted

from .._accuracy import with_float_rules
from .._priors import scale_to_penalty
from .classifiers import MAPLogisticElasticNet, MAPLogisticLasso, MAPLogisticRidge
from .likelihoods import Quantile, Tweedie, is_gaussian, power_of
from .map_estimator import MAPEstimator
from .map_regressor import MAPRegressor
from .regressors import MAPLasso, MAPRidge, SoftThresholdElasticNet

_RIDGES = (lm.Ridge, lm.RidgeCV)
_L1_MODELS = (lm.ElasticNet, lm.ElasticNetCV, lm.LassoCV, lm.LassoLars, lm.LassoLarsCV)
_SEARCHES = (lm.RidgeCV, lm.ElasticNetCV, lm.LassoCV, lm.LassoLarsCV, lm.LassoLarsIC)
_TWEEDIES = (lm.PoissonRegressor, lm.GammaRegressor, lm.TweedieRegressor)
_CLASSIFIERS: dict[type, Any] = {
    MAPRidge: MAPLogisticRidge,
    MAPLasso: MAPLogisticLasso,
    SoftThresholdElasticNet: MAPLogisticElasticNet,
}


@with_float_rules
def from_penalties(
    lambda1: Any = 0, lambda2: Any = 0, *, sigma2: float = 1
) -> MAPRegressor:
    """Return the estimator that minimises ``RSS + λ1 |w|₁ + λ2 |w|²``.

    Parameters
    ----------
    lambda1 : float or array-like of shape (n_features,), default=0
        The L1 penalty.
    lambda2 : float or array-like of shape (n_features,), default=0
        The L2 penalty.
    sigma2 : float, default=1
        The noise variance. It sets the scales, and leaves the coefficients alone.

    Returns
    -------
    MAPRidge, MAPLasso or SoftThresholdElasticNet
        Unfitted: the simplest of the three that has these penalties.

    Examples
    --------
    >>> from sklearn_regpriors import from_penalties
    >>> from_penalties(lambda1=4.0)
    MAPLasso(b=0.5, sigma2=1)
    """
    _check_positive("sigma2", sigma2)
    l1, l2 = _non_negative("lambda1", lambda1), _non_negative("lambda2", lambda2)
    b, tau2 = scale_to_penalty("b", l1, sigma2), scale_to_penalty("tau2", l2, sigma2)
    b, tau2 = (scale if scale.ndim else float(scale) for scale in (b, tau2))
    if not l1.any():
        return MAPRidge(tau2, sigma2=sigma2)
    if not l2.any():
        return MAPLasso(b, sigma2=sigma2)
    return SoftThresholdElasticNet(b, tau2, sigma2=sigma2)


def _as_classifier(regressor: Any) -> MAPEstimator:
    """Return the classifier with the prior of a regressor whose sigma2 is 1."""
    params = regressor.get_params()
    del params["sigma2"], params["likelihood"]
    return _CLASSIFIERS[type(regressor)](**params)


def from_sklearn(
    model: Any, *, n_samples: Any = None, sigma2: float = 1
) -> MAPEstimator:
    """Return the estimator that gives a scikit-learn model's coefficients.

    Parameters
    ----------
    model : estimator
        A `LinearRegression`, `Ridge`, `Lasso`, `LassoLars`, `ElasticNet` or
        `LogisticRegression`, or a fitted cross-validating version of one; or a
        `PoissonRegressor`, `GammaRegressor` or `TweedieRegressor` with a log link;
        or a `QuantileRegressor`.
    n_samples : float, default=None
        The number of training rows, or the sum of their weights, by which scikit-learn
        divides the loss. A `LogisticRegression` does not need it.
    sigma2 : float, default=1
        The noise variance. It sets the scales, and leaves the coefficients alone.

    Returns
    -------
    estimator
        Unfitted, with the model's `fit_intercept`, `positive` and `class_weight`.

    Examples
    --------
    >>> from sklearn.linear_model import Lasso
    >>> from sklearn_regpriors import from_sklearn
    >>> from_sklearn(Lasso(alpha=0.1), n_samples=100)
    MAPLasso(b=0.1, sigma2=1)
    """
    if isinstance(model, lm.LogisticRegression):
        return _from_logistic(model)
    if isinstance(model, lm.QuantileRegressor):
        _check_positive("n_samples", n_samples)
        _check_positive("sigma2", sigma2)
        lambda1 = 8 * np.sqrt(sigma2 / 2) * n_samples * model.alpha
        return from_penalties(lambda1, sigma2=sigma2).set_params(
            likelihood=Quantile(model.quantile), fit_intercept=model.fit_intercept
        )
    known = isinstance(model, (lm.LinearRegression, *_RIDGES, *_L1_MODELS, *_TWEEDIES))
    if not known or isinstance(model, lm.MultiTaskElasticNet):
        raise TypeError(
            "model must be a LinearRegression, Ridge, Lasso, LassoLars, ElasticNet or "
            "LogisticRegression, a fitted CV version of one, or a Quantile, Poisson, "
            f"Gamma or Tweedie regressor; got {type(model).__name__}."
        )
    _check_positive("n_samples", n_samples)
    if isinstance(model, _SEARCHES):
        check_is_fitted(model)
    alpha = np.asarray(getattr(model, "alpha_", getattr(model, "alpha", 0.0)))
    penalties: tuple[Any, Any]
    if isinstance(model, _L1_MODELS + _TWEEDIES):
        usual = float(isinstance(model, _L1_MODELS))
        ratio = getattr(model, "l1_ratio_", getattr(model, "l1_ratio", usual))
        penalties = 2 * n_samples * alpha * ratio, n_samples * alpha * (1 - ratio)
    else:  # an array of alphas has one for each target
        penalties = 0, alpha.item() if alpha.size == 1 else alpha[:, None]
    return from_penalties(*penalties, sigma2=sigma2).set_params(
        likelihood=_likelihood_of(model),
        fit_intercept=model.fit_intercept,
        bounds=(0.0, np.inf) if getattr(model, "positive", False) else None,
    )


def _likelihood_of(model: Any) -> Any:
    if isinstance(model, lm.TweedieRegressor):
        if model.power == 0 and model.link != "log":
            return "gaussian"
        if model.link == "identity" or not 1 <= model.power <= 3:
            raise ValueError(
                "A TweedieRegressor needs a log link, and a power from 1 to 3."
            )
        return Tweedie(model.power)
    names = {lm.PoissonRegressor: "poisson", lm.GammaRegressor: "gamma"}
    return next((x for kind, x in names.items() if isinstance(model, kind)), "gaussian")


def _from_logistic(model: Any) -> MAPEstimator:
    if isinstance(model, lm.LogisticRegressionCV):
        check_is_fitted(model)
        alpha, ratio = model.alpha_, np.ravel(model.l1_ratio_)[0] or 0
    else:
        alpha = 1 / model.C if isinstance(model.C, Real) else model.alpha
        ratio = model.l1_ratio or 0
    if model.solver == "liblinear" and model.fit_intercept:
        raise ValueError(
            "liblinear penalises the intercept, which no estimator here does. Set "
            "another solver, to convert the model without that."
        )
    penalties = (2 * alpha * ratio, alpha * (1 - ratio))
    return _as_classifier(from_penalties(*penalties)).set_params(
        fit_intercept=model.fit_intercept, class_weight=model.class_weight
    )


def from_glmnet(
    lambda_: float,
    alpha: float = 1,
    *,
    y: Any,
    penalty_factor: Any = None,
    standardize: bool = True,
    sigma2: float = 1,
    family: Any = "gaussian",
) -> MAPEstimator:
    """Return the estimator that gives R glmnet's unweighted fit.

    It matches ``intercept=TRUE`` with no `weights`, and the ungrouped multinomial.

    Parameters
    ----------
    lambda_ : float
        The `lambda` of glmnet.
    alpha : float, default=1
        The `alpha` of glmnet: 1 is the lasso, and 0 is ridge.
    y : array-like of shape (n_samples,)
        The training target. glmnet divides the loss by its length, and for Gaussian
        noise the L2 penalty by its standard deviation.
    penalty_factor : array-like of shape (n_features,), default=None
        The `penalty.factor` of glmnet. `inf` excludes a feature.
    standardize : bool, default=True
        As in glmnet.
    sigma2 : float, default=1
        The noise variance. It sets the scales, and leaves the coefficients alone.
    family : str or Tweedie, default="gaussian"
        Also "binomial", "multinomial" or "poisson"; or "gamma" or a `Tweedie`, for R's
        family objects with a log link.

    Returns
    -------
    estimator
        Unfitted.
    """
    check_scalar(lambda_, "lambda_", Real, min_val=0)
    check_scalar(alpha, "alpha", Real, min_val=0, max_val=1)
    y_sd, is_classes = 1.0, family in ("binomial", "multinomial")
    if not (is_classes or is_gaussian(family) or power_of(family)):
        raise ValueError(
            f"family must be one of glmnet's, as the docs list; got {family!r}."
        )
    if is_gaussian(family):
        y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
        if y.size != len(y) or not (y_sd := y.std()):
            raise ValueError("y must be one target, and not constant.")
    elif family == "multinomial" and len(np.unique(y)) == 2:
        raise ValueError('For two classes, use family="binomial".')
    factor, excluded = np.array(1.0), np.array(False)
    if penalty_factor is not None:
        factor = _non_negative("penalty_factor", penalty_factor)
        excluded = np.isinf(factor)
        factor = np.where(excluded, 1.0, factor)  # as glmnet counts them
        if factor.ndim != 1 or not factor.any():
            raise ValueError(
                "penalty_factor must have a number for each feature, not all 0."
            )
    total = len(y) * lambda_ * factor / factor.mean()
    l1, l2 = 2 * alpha * total, (1 - alpha) * total / y_sd
    l1, l2 = (
        (np.where(excluded, np.inf, l1), l2)
        if alpha
        else (l1, np.where(excluded, np.inf, l2))
    )
    if is_classes:
        return _as_classifier(from_penalties(l1, l2)).set_params(
            standardize=standardize
        )
    model = from_penalties(l1, l2, sigma2=sigma2)
    return model.set_params(standardize=standardize, likelihood=family)


def _check_positive(name: str, value: Any) -> None:
    if not (isinstance(value, Real) and 0 < float(value) < np.inf):
        raise ValueError(f"{name} must be a positive number; got {value!r}.")


def _non_negative(name: str, value: Any) -> Any:
    array = np.asarray(value)
    if array.dtype.kind not in "iuf" or not (array >= 0).all():
        raise ValueError(
            f"{name} must be a number, or an array of them, that is 0 or more."
        )
    return array.astype(np.float64)
