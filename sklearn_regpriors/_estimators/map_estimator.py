"""The parameters of the MAP estimators, and the plan that they stand for."""

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from .._inputs.per_feature import Layout, is_integer, require
from .._likelihoods import Likelihood, Robust
from .._limits import MAX_DENSE_ORDER, MAX_SPARSE_ORDER
from .._priors import ElasticPrior
from .._search import BY_EVIDENCE, Search, Tracker
from .._solvers import Stopping
from .base import LinearModel
from .map_plan import MAPPlan
from .newton_plan import NewtonPlan
from .robust_plan import RobustPlan

_CRITERIA = ("auto", "posterior", "evidence", "cv", "loo")
_FLAT = np.float64(np.inf)


@dataclass(eq=False, repr=False, kw_only=True)
class MAPEstimator(LinearModel):
    """A linear model at the mode of its posterior."""

    _kinds = "a MAPRidge, MAPLasso or SoftThresholdElasticNet, or a classifier"

    criterion: str = "auto"
    cv: Any = None
    one_se: bool = False
    compute_posterior: bool = False
    tol: float = 1e-7
    max_iter: int = 10_000
    warm_start: bool = False
    offset: Any = None

    @abstractmethod
    def _likelihood(self, layout: Layout) -> Likelihood: ...

    def _is_gaussian(self) -> bool:
        return False

    def _plan(
        self, layout: Layout, can_factorise: bool, grouped: bool, track: Tracker
    ) -> MAPPlan:
        self._check_settings()
        likelihood, priors = self._likelihood(layout), self._priors(layout)
        offset = self._offset_column(layout)
        if offset is not None:
            priors = [prior.with_offset(offset) for prior in priors]
        has_constraints = priors[0].box.constraints is not None
        if has_constraints and self.criterion in BY_EVIDENCE:
            raise ValueError(
                f'criterion="{self.criterion}" cannot learn the scales of a '
                'prior_covariance with bounds. Use criterion="cv".'
            )
        is_bounded = has_constraints or priors[0].bounds is not None
        is_ridge = "b" not in self._scale_names and not is_bounded
        learns_scale, groups = any(prior.has_auto for prior in priors), priors[0].groups
        is_gaussian = self._is_gaussian()
        # One Newton step undoes a row only where its pull on the fit is bounded.
        usual = "loo" if layout.n_outputs else "cv"
        usual = "posterior" if is_gaussian or (groups and learns_scale) else usual
        criterion = self._criterion(is_ridge, can_factorise, grouped, usual)
        if groups and learns_scale and not (is_ridge and criterion in BY_EVIDENCE):
            raise ValueError(
                "feature_groups is learned by the exact evidence: it takes no bounds, "
                "cv, groups of rows or other criterion, and needs min(n, p) small "
                "enough to factorise. Learn the groups without these, then pass tau2_ "
                "as tau2."
            )
        if criterion == "posterior" and not learns_scale:  # its prior is on a scale
            criterion = "evidence"
        used = criterion if learns_scale or likelihood.sigma2 is None else None
        kind: type[MAPPlan] = MAPPlan if is_gaussian else NewtonPlan
        if isinstance(likelihood, Robust):
            kind = RobustPlan
        has_spectrum = is_ridge and can_factorise
        search = Search(
            used, has_spectrum, self.one_se, self.n_jobs, track, self.compute_posterior
        )
        return kind(
            layout,
            self.fit_intercept,
            self.standardize,
            likelihood,
            priors,
            search,
            Stopping(float(self.tol), int(self.max_iter), set()),
            self.cv,
            self.random_state,
            self.compute_posterior,
            self.warm_start,
            offset,
            self.criterion == "auto",
            ["b", "tau2"]
            if groups
            else [n for n in self._scale_names if not _is_one(getattr(self, n))],
        )

    def _offset_column(self, layout: Layout) -> int | None:
        return None if self.offset is None else layout.position("offset", self.offset)

    def _priors(self, layout: Layout) -> list[ElasticPrior]:
        scales = {"b": _FLAT, "tau2": _FLAT}
        for name in self._scale_names:
            scales[name] = layout.scale(name, getattr(self, name))
        shape = self._prior_shape(layout, (scales["b"] == 0) | (scales["tau2"] == 0))
        by_target = [scales]
        if scales["b"].ndim == 2 or scales["tau2"].ndim == 2:
            by_target = [
                {name: s[i] if s.ndim == 2 else s for name, s in scales.items()}
                for i in range(layout.targets.size)
            ]
        return [ElasticPrior(layout.n_coefs, each, *shape) for each in by_target]

    def _check_settings(self) -> None:
        super()._check_settings()
        self._check_flags("one_se", "compute_posterior", "warm_start")
        valid = isinstance(self.tol, (float, int, np.number)) and 0 <= self.tol < np.inf
        require(valid, "tol", "a number that is 0 or more", self.tol)
        valid = is_integer(self.max_iter) and self.max_iter > 0
        require(valid, "max_iter", "a positive integer", self.max_iter)
        if (cv := self.cv) is not None:
            can_split = hasattr(cv, "split") or hasattr(cv, "__iter__")
            valid = cv >= 2 if is_integer(cv) else can_split and not isinstance(cv, str)
            require(valid, "cv", "None, 2 or more folds, a splitter or its splits", cv)

    def _criterion(
        self, is_ridge: bool, can_factorise: bool, grouped: bool, usual: str
    ) -> str:
        criterion = self.criterion
        known = isinstance(criterion, str) and criterion in _CRITERIA
        require(
            known,
            "criterion",
            '"auto", "posterior", "evidence", "cv" or "loo"',
            criterion,
        )
        if criterion == "auto":
            wants_folds = self.cv is not None or grouped or self.one_se
            return usual if is_ridge and can_factorise and not wants_folds else "cv"
        if criterion == "cv":
            return criterion
        if criterion != "evidence" and not is_ridge:
            reason = "is only for MAPRidge or MAPLogisticRidge, without bounds"
        elif self.cv is not None:
            reason = "takes no cv"
        elif grouped:
            reason = "treats the rows as independent, so it cannot use groups"
        elif criterion != "loo" and self.one_se:
            reason = "has no held-out error, which one_se needs"
        elif not can_factorise:
            reason = f"needs min(n, p) to be at most {MAX_DENSE_ORDER:,}, or "
            reason += f"{MAX_SPARSE_ORDER:,} for sparse X"
        else:
            return criterion
        raise ValueError(f'criterion="{criterion}" {reason}. Use criterion="cv".')


def _is_one(value: Any) -> bool:
    return isinstance(value, (str, float, int)) or getattr(value, "shape", None) == ()
