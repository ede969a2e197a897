"""Resolve an estimator's parameters into a plan, and refuse what has no meaning."""

from numbers import Real
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils import check_array

from .._linalg import Array, has_any
from .._prior import Prior, covariance_root
from .per_feature import group_codes, numbers

_FLAGS = ("standardize", "fit_intercept", "one_se", "compute_posterior", "warm_start")


class Plan(NamedTuple):
    """The parameters as arrays. Scales are (p,) or (k, p), NaN where learned."""

    b: Array
    tau2: Array
    sigma2: Array | None
    mean: Array
    relative_scale: Array
    bounds: tuple[Array, Array]
    groups: tuple[Array, Array] | None
    covariance_root: Array | None
    standardize: bool
    criterion: str | None  # None where nothing is learned
    factorises: bool  # whether the search may be that of a Gaussian prior's spectrum
    is_gaussian: bool

    @property
    def needs_folds(self) -> bool:
        return self.criterion == "cv"

    def units(self, spread: Array) -> Array:
        """Return what multiplies each feature's prior standard deviation."""
        if not self.standardize:
            return self.relative_scale
        return self.relative_scale / np.where(spread > 0, spread, 1.0)

    def prior(self, spread: Array, target: int = 0) -> Prior:
        b, tau2 = (s[target] if s.ndim == 2 else s for s in (self.b, self.tau2))
        return Prior(b, tau2, self.units(spread), self.mean, self.bounds)


def resolve(est: Any, n_targets: int, can_factorise: bool = True) -> Plan:
    """Return the plan of an estimator that already knows its features."""
    _check_settings(est)
    p, names = est.n_features_in_, vars(est).get("feature_names_in_")
    b, tau2, relative_scale = (
        _non_negative(
            name, numbers(name, getattr(est, name, np.inf), default, names, p)
        )
        for name, default in (("b", "auto"), ("tau2", "auto"), ("relative_scale", 1.0))
    )
    for name, scale in (("b", b), ("tau2", tau2)):
        if scale.ndim == 2 and len(scale) != n_targets:
            raise ValueError(
                f"{name} has {len(scale)} rows, but y has {n_targets} targets."
            )
    sigma2 = _noise_variance(est.sigma2, n_targets)
    mean = numbers("prior_mean", est.prior_mean, 0.0, names, p)
    if not np.isfinite(mean).all():
        raise ValueError("prior_mean must be finite.")
    bounds, is_bounded = _bounds(est.bounds, names, p)
    if is_bounded:
        pinned = (b == 0) | (tau2 == 0) | (relative_scale == 0)
        if (pinned & ((mean < bounds[0]) | (mean > bounds[1]))).any():
            raise ValueError(
                "A scale of 0 pins a coefficient to its prior_mean, which lies outside "
                "its bounds. Move the prior_mean, or widen the bounds."
            )

    learns_scale = bool(has_any(np.isnan(b)) or has_any(np.isnan(tau2)))
    is_ridge = not hasattr(est, "b") and not is_bounded
    criterion = _criterion(est, is_ridge, can_factorise)
    is_gaussian = not is_bounded and bool(((b == np.inf) | (b == 0)).all())
    return Plan(
        b,
        tau2,
        sigma2,
        mean,
        relative_scale,
        bounds,
        _groups(est, criterion == "evidence" and is_ridge, learns_scale),
        _covariance_root(est, is_bounded, tau2, relative_scale),
        est.standardize,
        criterion if learns_scale or sigma2 is None else None,
        is_ridge and can_factorise,
        is_gaussian,
    )


def _require(holds: Any, name: str, allowed: str, value: Any) -> None:
    if not holds:
        raise ValueError(f"{name} must be {allowed}; got {value!r:.80}.")


def _is_integer(value: Any) -> bool:
    return isinstance(value, int | np.integer)


def _check_settings(est: Any) -> None:
    for name in _FLAGS:
        value = getattr(est, name)
        _require(isinstance(value, bool | np.bool_), name, "True or False", value)
    valid = isinstance(est.tol, float | int | np.number) and 0 <= est.tol < np.inf
    _require(valid, "tol", "a number that is 0 or more", est.tol)
    valid = _is_integer(est.max_iter) and est.max_iter > 0
    _require(valid, "max_iter", "a positive integer", est.max_iter)
    valid = est.n_jobs is None or (_is_integer(est.n_jobs) and est.n_jobs != 0)
    _require(valid, "n_jobs", "None or an integer other than 0", est.n_jobs)
    if (cv := est.cv) is not None:
        can_split = hasattr(cv, "split") or hasattr(cv, "__iter__")
        valid = cv >= 2 if _is_integer(cv) else can_split and not isinstance(cv, str)
        _require(valid, "cv", "None, 2 or more folds, a splitter or its splits", cv)
    seed = est.random_state
    valid = seed is None or _is_integer(seed) or isinstance(seed, np.random.RandomState)
    _require(valid, "random_state", "None, an integer or a RandomState", seed)


def _non_negative(name: str, values: Array) -> Array:
    if has_any(values < 0):
        raise ValueError(
            f"{name} must be 0 or more (inf is a flat prior), not negative."
        )
    return values


def _noise_variance(value: Any, n_targets: int) -> Array | None:
    if isinstance(value, str) and value == "auto":
        return None
    array = np.asarray(value)
    valid = array.dtype.kind in "iuf" and array.shape in ((), (n_targets,))
    valid = valid and array.min() > 0 and array.max() < np.inf
    _require(
        valid, "sigma2", '"auto", a positive number, or one for each target', value
    )
    return np.full(n_targets, array, dtype=np.float64)


def _bounds(
    value: Any, names: Array | None, p: int
) -> tuple[tuple[Array, Array], bool]:
    if value is None:
        upper = np.full(p, np.inf)
        return (-upper, upper), False
    is_pair = isinstance(value, tuple | list | np.ndarray) and len(value) == 2
    _require(is_pair, "bounds", "None or a pair (lower, upper)", value)
    lower, upper = (
        numbers("bounds", default if side is None else side, default, names, p)
        for side, default in zip(value, (-np.inf, np.inf))
    )
    ordered = (lower <= upper) & (lower < np.inf) & (upper > -np.inf)
    _require(ordered.all(), "bounds", "(lower, upper) with lower <= upper", value)
    return (lower, upper), bool(np.isfinite([lower, upper]).any())


def _criterion(est: Any, is_ridge: bool, can_factorise: bool) -> str:
    criterion = est.criterion
    known = isinstance(criterion, str) and criterion in (
        "auto",
        "evidence",
        "cv",
        "loo",
    )
    _require(known, "criterion", '"auto", "evidence", "cv" or "loo"', criterion)
    if criterion == "auto":
        exact = is_ridge and est.cv is None and can_factorise
        criterion = "evidence" if exact else "cv"
    if criterion == "loo" and not is_ridge:
        raise ValueError(
            'criterion="loo" is only for MAPRidge without bounds. Use "cv".'
        )
    if criterion != "cv" and est.cv is not None:
        raise ValueError(
            f'criterion="{criterion}" takes no cv. Drop cv, or use criterion="cv".'
        )
    if criterion == "evidence" and est.one_se:
        raise ValueError(
            'one_se needs held-out error, not the evidence. Use criterion="cv".'
        )
    if criterion != "cv" and not can_factorise:
        raise ValueError(
            f'criterion="{criterion}" needs min(n, p) to be at most 10,000, or 4,000 '
            'for sparse X. Use criterion="cv".'
        )
    return criterion


def _groups(
    est: Any, can_learn: bool, learns_scale: bool
) -> tuple[Array, Array] | None:
    value = getattr(est, "feature_groups", None)
    if value is None:
        return None
    if isinstance(est.tau2, Real):
        raise ValueError(
            "feature_groups learns a variance for each group, but tau2 gives one for "
            'all. Use tau2="auto", or drop feature_groups.'
        )
    if learns_scale and not can_learn:
        raise ValueError(
            "feature_groups is learned by the exact evidence: it takes no bounds, cv "
            "or other criterion, and needs min(n, p) small enough to factorise. Learn "
            "the groups without these, then pass tau2_ as tau2."
        )
    return group_codes(value, vars(est).get("feature_names_in_"), est.n_features_in_)


def _covariance_root(
    est: Any, is_bounded: bool, tau2: Array, relative_scale: Array
) -> Array | None:
    value, p = getattr(est, "prior_covariance", None), est.n_features_in_
    if value is None:
        return None
    scales = np.nan_to_num(tau2, nan=-1.0, posinf=np.inf)
    varies = (scales != scales[..., :1]).any() or (
        relative_scale != relative_scale[0]
    ).any()
    if is_bounded or est.feature_groups is not None or varies:
        raise ValueError(
            "prior_covariance cannot be combined with bounds, feature_groups, or a "
            "per-feature tau2 or relative_scale. Put each scale into the matrix."
        )
    if has_any(np.isinf(tau2)) or np.isinf(relative_scale[0]):
        raise ValueError(
            "prior_covariance needs a finite tau2. Drop it for a flat prior."
        )
    names = vars(est).get("feature_names_in_")
    if (
        names is not None
        and hasattr(value, "loc")
        and isinstance(value.columns[0], str)
    ):
        matches = set(value.columns) == set(value.index) == set(names)
        _require(
            matches, "prior_covariance", "labelled by the columns of X", list(value)
        )
        value = value.loc[names, names]
    value = value.toarray() if hasattr(value, "toarray") else value
    _require(
        np.shape(value) == (p, p), "prior_covariance", f"{p} by {p}", np.shape(value)
    )
    return covariance_root(
        check_array(value, dtype=np.float64, input_name="prior_covariance")
    )
