"""The fit under robust noise, whose scale and the coefficients depend on each other."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sklearn.utils import Bunch, assert_all_finite

from .._accuracy import EPS
from .._data import Data, Split
from .._inference import PseudoData, Sandwich
from .._inputs.offset import offset_of
from .._likelihoods import (
    QuantileFamily,
    Robust,
    rounding_of,
    typical_size,
    weighted_quantile,
)
from .._linalg import Array, count
from .._model import Fit
from .._priors import PENALTY_NAMES
from .._search import BY_EVIDENCE, by_evidence, learn
from .newton_plan import Described, NewtonPlan

_MAX_ROUNDS = 200
_ROUNDING = 1e4  # a squared residual that is none, over the least variance
_COLLAPSE = 3.0  # a growth of the median residual
# The share of the rows that df, or a quantile fit, must leave, for
# a fit's own residuals to do.
_FEW_DF, _HALF_OFF = 0.95, 0.5
_TOL, _HELD_OUT_TOL = 1e-6, 0.1  # of the distance between two families


@dataclass(eq=False)
class RobustPlan(NewtonPlan):
    likelihood: Robust

    def count_stream_folds(self) -> int:
        raise ValueError(
            "A robust likelihood needs all the rows in memory, to find the scale of "
            "the noise. Fit to a NumPy array or a frame, or to a sample of the rows."
        )

    def fit_rows(
        self, data: Data, X: Any, split_params: dict[str, Any], last_coef: Any
    ) -> dict[str, Any]:
        if (
            isinstance(self.likelihood, QuantileFamily)
            and self.search.criterion == "loo"
        ):
            raise ValueError('criterion="loo" needs a smooth loss. Use criterion="cv".')
        level = getattr(self.likelihood, "level", 0.5)
        least = 1 / min(level, 1 - level) - 1e-6
        n = max(data.n_rows, 0 if data.weights is None else data.weights.sum())
        if self.keeps_posterior and n < least and level != 0.5:
            raise ValueError(
                f"Error bars for the quantile {level:g} need at least {least:.0f} "
                f"rows, so that one lies beyond it; got n_samples={n:g}. Use a level "
                "nearer 0.5, or compute_posterior=False."
            )
        return super().fit_rows(data, X, split_params, last_coef)

    def recall_noise(self, *_: Any, **__: Any) -> None:
        """Here sigma2 comes from the fit's own residuals, so nothing is shared."""

    def _needs_folds(self) -> bool:
        return any(prior.learned or prior.given for prior in self.priors)

    def _fit_target(
        self, data: Data, target: int, splits: list[Split], start: Array | None
    ) -> Described:
        stated = self.likelihood.select(slice(target, target + 1))
        fitter = _Fitter(self, data, target, stated)
        fit = fitter.fit(splits, start)
        family, residuals = fitter.family, fitter.residuals(fit)
        df = fit.df + self.fit_intercept
        if self.keeps_posterior and not family.is_smooth:
            residuals = fitter.noise(fit, splits)[0]

        def pseudo() -> PseudoData:
            influence = family.influence(residuals, fitter.weights)
            eta = data.y[:, 0] - residuals
            return Sandwich(fitter.rows, eta, influence, df, fit.sigma2)

        if self.search.criterion in BY_EVIDENCE and fitter.prior.learned:
            scales, record = by_evidence(
                pseudo(), fitter.prior, fit, self.stopping, self.search
            )
            fit = (
                fitter.model([], fit.coef[None])
                .fit(fit.sigma2, **scales)[0]
                ._replace(search=record)
            )
        noise = family.noise(residuals, fitter.weights, df)
        return self._described(fitter.prior, fit, pseudo, noise, fitter.rows.x_std)


class _Fitter:
    """Alternates between the MAP at the noise's `family`, and that family."""

    def __init__(
        self, plan: RobustPlan, data: Data, target: int, stated: Robust
    ) -> None:
        self._plan, self._data = plan, data
        assert_all_finite(data.y, input_name="y")
        self.weights = np.ones(data.n_rows) if data.weights is None else data.weights
        self._n = max(data.n_rows, self.weights.sum())
        y = data.y[:, 0] - offset_of(data.X, plan.offset)
        self._stated = stated = stated.allowing_ties(y, self.weights)
        level = weighted_quantile(y, self.weights, getattr(stated, "level", 0.5))
        residuals, free = y - level * plan.fit_intercept, replace(stated, sigma2=None)
        self._floor = rounding_of(data.y[:, 0], self.weights) ** 2
        # A fit through most rows would take the scale down to rounding, which would
        # then decide which of them are outliers.
        if stated.is_smooth:
            self._floor += EPS * typical_size(abs(residuals), self.weights) ** 2
        self.family = stated.refitted(residuals, self.weights, self._floor, stated)
        # At a scale far below these residuals, Student's t would take every row for an
        # outlier, and never leave the null fit. So its fit begins at theirs.
        if stated.is_smooth and stated.sigma2 is not None:
            wide = free.refitted(residuals, self.weights, self._floor, free)
            self.family = max(self.family, wide, key=lambda family: family.variance)
        self.rows = plan.rows_of(data, self.family)
        self.prior = plan.prior_of(target, self.rows.x_std)

    def model(self, splits: list[Split], start: Array | None) -> Any:
        rows = self.rows.under(self.family.loss(self._data.y[:, 0]))
        return self._plan.model_of(rows, self.family, self.prior, splits, start)

    def residuals(self, fit: Fit) -> Array:
        eta = self._data.linear_predictor(fit.coef, fit.intercept)
        residuals = self._data.y[:, 0] - eta
        if not self.family.is_smooth:  # else rounding would decide the side of a tie
            residuals[residuals**2 <= _ROUNDING * self._floor] = 0
        return residuals

    def fit(self, splits: list[Split], start: Array | None) -> Fit:
        plan, stated = self._plan, self._stated
        search = plan.search._replace(
            criterion=plan.held_out_criterion(), has_spectrum=False
        )
        if stated.sigma2 is None or self.prior.learned:
            fit = learn(self.model(splits, start), search)[0]
        else:  # the penalties are known
            model = self.model([], start)
            solution = model.solver.solve(self.prior.penalty(stated.variance))
            fit = model.fits_of(solution, [self.family.variance], [{}])[0]
        if not (stated.has_unknowns or stated.distance(self.family)):
            return fit
        last = np.inf
        for _ in range(_MAX_ROUNDS):
            residuals, tol = self.noise(fit, splits)
            found = stated.refitted(residuals, self.weights, self._floor, self.family)
            # A median, or df, can jump, so the changes may cease to shrink.
            change = self.family.distance(found)
            is_as_stated = stated.sigma2 is None or stated.variance == fit.sigma2
            if is_as_stated and (change < tol or last <= change < 1):
                return fit
            factors = self.family.rescaling(found, residuals, self.weights)
            fit, last = self._at(found, factors, fit), change
        plan.stopping.failures.add("The scale of the noise did not converge.")
        return fit

    def _shrunken_df(self, fit: Fit) -> float:
        prior = self.prior
        return max(
            fit.df - count(prior.box.free & (sum(prior.penalty(1, 1, 1)) == 0)), 0
        )

    def _kept_share(self, fit: Fit) -> float:
        """Return the share of the noise's variance that is left in the residuals."""
        return max(1 - self._shrunken_df(fit) / self._n, 0.1)

    def noise(self, fit: Fit, splits: list[Split]) -> tuple[Array, float]:
        """Return each row's noise, and how closely a family can be fitted to it.

        A flexible fit runs through some rows, so its held-out residuals stand in.
        """
        residuals, share = self.residuals(fit), self._kept_share(fit)
        is_smooth = self.family.is_smooth
        is_off = residuals != 0  # df counts copies of a row only once
        is_stiff = share > _FEW_DF or (
            not is_smooth and np.average(is_off, weights=self.weights) > _HALF_OFF
        )
        if not splits or is_stiff:
            return residuals / share**0.5 if is_smooth else residuals, _TOL
        penalty = self.prior.filled(**fit.scales).penalty(fit.sigma2)
        for fold, (_, test, _) in zip(self.model(splits, None).folds, splits):
            fold.solver.start_from(fit.coordinates)
            fold.solver.solve(penalty.times(fold.share))
            residuals[test] = self._data.y[test, 0] - fold.solver.point.eta[0, test]
        return residuals * share**0.5, _HELD_OUT_TOL

    def _at(self, family: Robust, factors: dict[str, float], fit: Fit) -> Fit:
        """Move to this family, and refit with the learned scales multiplied."""
        self.family = family
        record = _rescaled(fit.search, factors, family.variance / fit.sigma2)
        scales = fit.scales | {
            name: self.prior.filled_scales({name: fit.scales[name] * factors[name]})[
                name
            ]
            for name in self.prior.learned
        }
        if not (family.is_smooth or self.prior.given):  # the fit is the same
            return fit._replace(sigma2=family.variance, scales=scales, search=record)
        learned = {name: scales[name] for name in self.prior.learned}
        moved = self.model([], fit.coef[None]).fit(family.variance, **learned)[0]
        before, after = (
            typical_size(abs(self.residuals(x)), self.weights) for x in (fit, moved)
        )
        if (
            learned
            and after > _COLLAPSE * before + self._floor**0.5
            and max(factors.values()) < 1e6
        ):
            # The shrinkage alone made outliers of the rows, and the fit let go of them.
            return self._at(family, {k: 3 * v for k, v in factors.items()}, fit)
        return moved._replace(search=record)


def _rescaled(record: Any, factors: dict[str, float], sigma2_factor: float) -> Any:
    """Return the search's record with its scales multiplied, at the new sigma2."""
    changed = {}
    for name, penalty in PENALTY_NAMES.items() if record else ():
        changed[name] = record[name] * factors[name]
        changed[penalty] = record[penalty] * (sigma2_factor / factors[name])
    return record and Bunch(**record | changed)
