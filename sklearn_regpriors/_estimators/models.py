"""The three estimators: one model, with three priors."""

from typing import Any

from .base import MAPRegressor
from .docstrings import with_shared_docs


@with_shared_docs
class MAPRidge(MAPRegressor):
    """Linear regression with a Gaussian prior on the coefficients.

    The MAP minimises ``RSS + λ2 |w - prior_mean|²``, with ``λ2 = sigma2 / tau2``.
    It equals ``Ridge(alpha=sigma2 / tau2)``.

    Parameters
    ----------
    {tau2}
    {prior}
    feature_groups : per-feature labels or None, default=None
        Each group learns its own variance, pooled towards the common one.
    prior_covariance : array-like of shape (n_features, n_features), default=None
        A positive semi-definite K. The prior covariance is ``tau2 * K``.
    {settings}

    Attributes
    ----------
    {attributes}
    feature_groups_ : Bunch or list of Bunch
        Only with `feature_groups`: each group's `labels`, `tau2`, `df` and `size`.

    Examples
    --------
    >>> from sklearn_regpriors import MAPRidge
    >>> X, y = [[-1.0], [0.0], [1.0]], [-3.0, 0.0, 3.0]
    >>> MAPRidge(tau2=1.0, sigma2=1.0).fit(X, y).coef_.round(6)
    array([2.])
    """

    def __init__(
        self,
        tau2: Any = "auto",
        *,
        sigma2: Any = "auto",
        prior_mean: Any = 0.0,
        relative_scale: Any = 1.0,
        standardize: bool = False,
        bounds: Any = None,
        feature_groups: Any = None,
        prior_covariance: Any = None,
        fit_intercept: bool = True,
        criterion: str = "auto",
        cv: Any = None,
        random_state: Any = 0,
        one_se: bool = False,
        compute_posterior: bool = False,
        tol: float = 1e-7,
        max_iter: int = 10_000,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())

    def as_prior(self) -> "MAPRidge":
        """Return an unfitted model whose prior is this fit's posterior.

        It needs ``compute_posterior=True``. The intercept is not carried over: the
        next fit gives it a flat prior again.

        Returns
        -------
        MAPRidge
            With the posterior's mean and covariance, and this fit's `sigma2_`.
        """
        posterior = self._posterior("as_prior()")
        if self.coef_.ndim > 1 or posterior._targets[0].has_site.any():
            raise ValueError(
                "as_prior() needs a Gaussian posterior: a 1-D y and no bounds."
            )
        if posterior._targets[0].interpolates:
            raise ValueError(
                "as_prior() would carry a sigma2 of about 0: this fit interpolates its "
                "rows, so it could not learn the noise. Give sigma2, and fit again."
            )
        mean: Any = posterior.mean.copy()
        covariance: Any = posterior.covariance()
        if hasattr(
            self, "feature_names_in_"
        ):  # so that the order of columns is checked
            mean = dict(zip(self.feature_names_in_, mean.tolist()))
        return MAPRidge(
            1.0,
            sigma2=self.sigma2_,
            prior_mean=mean,
            prior_covariance=covariance,
            fit_intercept=self.fit_intercept,
            compute_posterior=True,
        )


@with_shared_docs
class MAPLasso(MAPRegressor):
    """Linear regression with a Laplace prior on the coefficients.

    The MAP minimises ``RSS + λ1 |w - prior_mean|₁``, with ``λ1 = 2 sigma2 / b``.
    It equals ``Lasso(alpha=sigma2 / (n * b))``, where n is the sum of the weights.

    Parameters
    ----------
    {b}
    {prior}
    {settings}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn_regpriors import MAPLasso
    >>> X, y = [[-1.0, 1.0], [0.0, -2.0], [1.0, 1.0]], [-3.0, 0.1, 3.0]
    >>> MAPLasso(b=1.0, sigma2=1.0).fit(X, y).coef_.round(6)
    array([2.5, 0. ])
    """

    def __init__(
        self,
        b: Any = "auto",
        *,
        sigma2: Any = "auto",
        prior_mean: Any = 0.0,
        relative_scale: Any = 1.0,
        standardize: bool = False,
        bounds: Any = None,
        fit_intercept: bool = True,
        criterion: str = "auto",
        cv: Any = None,
        random_state: Any = 0,
        one_se: bool = False,
        compute_posterior: bool = False,
        tol: float = 1e-7,
        max_iter: int = 10_000,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())


@with_shared_docs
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
    {prior}
    {settings}

    Attributes
    ----------
    {attributes}

    Examples
    --------
    >>> from sklearn_regpriors import SoftThresholdElasticNet
    >>> X, y = [[-1.0, 1.0], [0.0, -2.0], [1.0, 1.0]], [-3.0, 0.1, 3.0]
    >>> SoftThresholdElasticNet(1.0, 0.5, sigma2=1.0).fit(X, y).coef_.round(6)
    array([1.25, 0.  ])
    """

    def __init__(
        self,
        b: Any = "auto",
        tau2: Any = "auto",
        *,
        sigma2: Any = "auto",
        prior_mean: Any = 0.0,
        relative_scale: Any = 1.0,
        standardize: bool = False,
        bounds: Any = None,
        fit_intercept: bool = True,
        criterion: str = "auto",
        cv: Any = None,
        random_state: Any = 0,
        one_se: bool = False,
        compute_posterior: bool = False,
        tol: float = 1e-7,
        max_iter: int = 10_000,
        warm_start: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self._keep(locals())
