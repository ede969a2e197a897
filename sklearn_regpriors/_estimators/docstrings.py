"""The parts of their documentation that the estimators share."""

from collections.abc import Callable
from functools import wraps
from inspect import cleandoc, signature
from typing import Any

_PER_FEATURE = """`inf` is flat, and 0 pins a coefficient to its prior mean.
        A *per-feature value* is a number, an array with one for each feature, a dict or
        Series keyed by column name (other columns keep the default), or a function of
        the column name. A dict's keys may be patterns such as ``"town_*"``: a name
        beats a pattern, and a longer pattern a shorter one."""
_PARTS = {
    "b": f"""b : "auto" or per-feature value, default="auto"
        The scale of the Laplace prior.
        {_PER_FEATURE}""",
    "tau2": f"""tau2 : "auto" or per-feature value, default="auto"
        The variance of the Gaussian prior.
        {_PER_FEATURE}""",
    "sigma2": """sigma2 : "auto" or float, default="auto"
        The noise variance of a row of weight 1, or an array with one for each target.
        For counts and amounts it is the dispersion: 1 is the pure Poisson model.
        For Student's t it is the squared scale.""",
    "likelihood": """likelihood : str, Quantile, StudentT or Tweedie, default="gaussian"
        "gaussian"; against outliers, "student_t" or a `StudentT`; for the median,
        "laplace", and for another quantile, a `Quantile`; for counts and amounts,
        "poisson", "gamma" or a `Tweedie`. Its loss takes the place of the RSS.""",
    "class_weight": """class_weight : dict, "balanced" or None, default=None
        Multiplies the weights of each class's rows, as in scikit-learn. The
        probabilities are then those of the reweighted classes.""",
    "ridge": """feature_groups : per-feature labels or None, default=None
        Each group learns its own variance, pooled towards the common one.
    prior_covariance : array-like of shape (n_features, n_features), default=None
        A positive semi-definite K. The prior covariance is ``tau2 * K``. A DataFrame
        may be labelled by only some of X's columns. The others then stay independent,
        under their own `tau2` and `relative_scale`.""",
    "groups": """feature_groups_ : Bunch or list of Bunch
        Only with `feature_groups`: each group's `labels`, `tau2`, `df` and `size`.""",
    "shared": """prior_mean : per-feature value, default=0.0
        What the coefficients shrink towards.
    relative_scale : per-feature value, default=1.0
        It multiplies the standard deviation of a feature's prior, also where that is
        learned. `inf` is flat, and 0 pins a coefficient to its prior mean.
    standardize : bool, default=False
        State the prior for features of unit variance. `coef_`, `prior_mean` and
        `bounds` stay in the data's units.
    bounds : (lower, upper) or None, default=None
        Limits on the coefficients, each a per-feature value, or None for no limit.
    fit_intercept : bool, default=True
        Whether to fit an intercept, under a flat prior.""",
    "search": """random_state : int, RandomState or None, default=0
        Deals the blocks, or the groups, to the folds where `cv` is None.
    n_jobs : int or None, default=None
        The number of threads that run the folds. None follows joblib's setting, or
        on large sparse data takes as many as BLAS has.
    criterion : {"auto", "posterior", "evidence", "cv", "loo"}, default="auto"
        How scales are learned. "auto" is cross-validation for an L1 prior, for large
        data, and where `cv`, `bounds`, `one_se` or `groups` is given. Otherwise it is
        "posterior" for Gaussian noise or `feature_groups`, "loo" for classes, and else
        "cv". "posterior" is the evidence times a weak prior. It and "loo",
        leave-one-out, are for a ridge without bounds, and exact for Gaussian noise.
    cv : int, splitter, iterable or None, default=None
        The folds, as in scikit-learn. None is five folds, each of three contiguous
        blocks of rows, or of each class's rows.
    one_se : bool, default=False
        Take the strongest penalty within one standard error of the best.
    compute_posterior : bool, default=False
        Keep `posterior_`, which `return_std`, `quantiles` and `summary` need.
    tol : float, default=1e-7
        Where a problem is too large for the exact finish, iteration stops once no
        optimality condition is off by more than `tol` times the feature's L1 penalty.
        For ridge, once the coefficients' relative error is surely below ``10 * tol``.
        For a likelihood that is not Gaussian, once the objective is within about
        ``tol²`` of its least, relatively.
    max_iter : int, default=10000
        The most iterations for one penalty. An iteration is one change of the active
        set, ten sweeps of coordinate descent, or one Newton or conjugate-gradient step.
    warm_start : bool, default=False
        Start from the last fit's coefficients. The result is the same.
    offset : str, int or None, default=None
        The name or position of a column of X whose coefficient is fixed at 1, such as
        the logarithm of an exposure. It must not be standardised.""",
    "classes": """classes_ : ndarray of shape (n_classes,)
        The sorted labels. Of two, the model is of the second one's log odds.
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
        The MAP coefficients, in the data's units.
    intercept_ : ndarray of shape (1,) or (n_classes,)
        The intercepts, or 0. Those of three or more classes sum to 0.""",
    "coefficients": """coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
        The MAP coefficients, in the data's units.
    intercept_ : float or ndarray of shape (n_targets,)
        The intercept, or 0.
    sigma2_ : float or ndarray of shape (n_targets,)
        The noise variance, or the dispersion.
    dof_ : float or ndarray of shape (n_targets,)
        Only for Student's t noise: its degrees of freedom.""",
    "attributes": """b_, tau2_ : float, or ndarray shaped like `coef_`
        The scales, before `relative_scale` and `standardize`. Passing them back gives
        the same fit. The one that the prior lacks is `inf`.
    lambda1_, lambda2_ : float, or ndarray shaped like `coef_`
        The penalties, ``2 * sigma2_ / b_`` and ``sigma2_ / tau2_``. A classifier's
        `sigma2_` is 1.
    df_ : float or ndarray of shape (n_targets,)
        The degrees of freedom, the intercept's included.
    n_iter_ : int
        The iterations of the final fit.
    criterion_ : {"posterior", "evidence", "cv", "loo"} or None
        The criterion in force; None where nothing was learned.
    search_ : Bunch, list of Bunch, or None
        The candidates: arrays `lambda1`, `lambda2`, `b`, `tau2`, `score` (mean squared
        error, deviance or log loss, or else the log evidence or log posterior) and
        `score_se`, with `best_index` and `criterion`. A list for a 2-D y.
    log_evidence_ : float or ndarray of shape (n_targets,)
        The log density of y under the prior at the reported scales. Of two priors for
        the same rows, the same y and the same flat features, the data favour the one
        with the larger. Only where the fit computes it anyway: if a Gaussian ridge
        without bounds learns anything, if ``criterion="evidence"`` does, or as
        `Posterior.log_evidence`. Not where a smooth prior's bounds repeat each other.
    posterior_ : Posterior
        Only with ``compute_posterior=True``.
    n_features_in_ : int
        The number of features.
    feature_names_in_ : ndarray of shape (n_features,)
        Only where X had string column names.""",
}
_DEDENTED_PARTS = {name: cleandoc(f"\n    {text}") for name, text in _PARTS.items()}


def with_shared_docs[Class: type](cls: Class) -> Class:
    cls.__doc__ = (cls.__doc__ or "").format_map(_DEDENTED_PARTS)
    # scikit-learn asks for it several times in each clone, and building it is slow.
    init: Any = vars(cls)["__init__"]
    init.__signature__ = signature(init)
    return cls


def same_docs_as[Method](original: Any) -> Callable[[Method], Method]:
    return wraps(original, assigned=["__doc__"], updated=[])  # type: ignore[return-value]
