"""Newton's method on Dask data, where each step is a pass that gives moments.

The Gaussian searches learn the scales anew from each pass's moments, until the fit is
near (performance iteration; Gu 1992).
"""

from dataclasses import dataclass

import numpy as np

from .._accuracy import LOSS_ROUNDING
from .._likelihoods import Gaussian
from .._linalg import count
from .._model import Fit, Model
from .._priors import ElasticPrior
from .._search import Search, learn, silent
from .._solvers import SEPARATED, Stopping
from .passes import Passes

_MAX_PASSES, _MAX_LEARNING_PASSES, _MAX_FIRST_HALVINGS = 60, 12, 3
_NEAR = 1e-3  # the mean squared change of η, below which the scales are kept
_VAGUE = 0.1  # the posterior variance of a typical η, past which a pass leaks its fit
_SLOW_PASSES = 6  # of tiny steps at a linear rate, as only separation explains


@dataclass(eq=False)
class NewtonByPasses:
    passes: Passes
    prior: ElasticPrior
    search: Search
    stopping: Stopping

    def fit(self, n_folds: int) -> Fit:
        passes, most = self.passes, min(_MAX_PASSES, self.stopping.max_iter)
        fit, null = self._first_fits()
        base, base_loss, learns = null, passes.sums.loss, bool(self.prior.learned)
        decrements: list[float] = []  # of the full steps since the last halving
        with self.search.track("passes", most) as step_done:
            for n_passes in range(1, most + 1):
                passes.linearise(fit.coef, fit.intercept, n_folds if learns else 1)
                penalty = self.prior.filled(**fit.scales).penalty(fit.sigma2)
                value = passes.sums.loss + penalty.of(fit.coordinates)
                before = base_loss + penalty.of(base.coordinates)
                # The null loss is only a bound, as each partition had its own level.
                may_halve = base is not null or n_passes <= _MAX_FIRST_HALVINGS
                if may_halve and value > before * (1 + LOSS_ROUNDING):
                    fit, decrements = _halfway(base, fit), []
                    continue
                if learns and fit.df * fit.sigma2 > _VAGUE * passes.problem.weight:
                    fit, base, base_loss = self._learned_at_the_null(null, n_folds)
                    learns, decrements = False, []
                    continue
                base, base_loss, fit = fit, passes.sums.loss, self._step(fit, learns)
                decrements.append(self._squared_change(base, fit))
                is_far = decrements[-1] > _NEAR * passes.problem.weight
                learns &= is_far and n_passes < _MAX_LEARNING_PASSES
                if count(self.prior.box.free & (penalty.l1 + penalty.l2 == 0)):
                    self._refuse_separation(decrements, value)
                if step_done() or self._has_converged(decrements, value):
                    break
            else:
                self.stopping.report_limit()
        # Any evidence is that of the pseudo-data, and not of y.
        return fit._replace(n_iter=n_passes + 1, log_evidence=np.nan)

    def _has_converged(self, decrements: list[float], value: float) -> bool:
        last, earlier = decrements[-1], decrements[-2:][0] + 1e-300
        rounding = 1e-24 * self.passes.problem.weight
        return (
            last * min(10 * last / earlier, 1)
            <= self.stopping.tol**2 * value + rounding
        )

    def _refuse_separation(self, decrements: list[float], value: float) -> None:
        recent = np.array(decrements[-_SLOW_PASSES - 1 :])
        is_slow = len(recent) > _SLOW_PASSES and (recent[1:] > recent[:-1] / 10).all()
        if is_slow and (
            recent[0] < 1e-3 * value or value < 1e-5 * self.passes.mean_weight
        ):
            raise ValueError(SEPARATED)

    def _model(self, df: float) -> tuple[Model, float]:
        """Return that of the last pass's moments, and its sigma2."""
        passes, sigma2 = self.passes, self.passes.family.sigma2
        if sigma2 is None:
            pearson = passes.sums.pearson / max(passes.problem.n_contrasts - df, 1)
            sigma2 = np.array([max(pearson, 1e-30 * passes.mean_weight)])
        model = Model.of(
            passes.problem, Gaussian(sigma2), self.prior, self.stopping, passes.folds
        )
        return model, sigma2[0]

    def _first_fits(self) -> tuple[Fit, Fit]:
        """Return the fit under a mild penalty, and that with no features."""
        (model, sigma2), problem = self._model(0), self.passes.problem
        size = 1 / (problem.x_std.max() or 1)
        fit = model.fit(sigma2, b=sigma2 * size, tau2=sigma2 * size**2)[0]
        coef = self.prior.coefficients(zero := 0 * fit.coordinates)
        level = problem.y_mean[0] - problem.x_mean @ coef
        return fit, fit._replace(coef=coef, intercept=level, coordinates=zero)

    def _step(self, last: Fit, learns: bool) -> Fit:
        """Fit the moments, at new scales or else at the last fit's penalties."""
        model, sigma2 = self._model(last.df)
        if learns:
            return learn(model, self.search._replace(track=silent))[0]
        scales = {k: last.scales[k] * sigma2 / last.sigma2 for k in self.prior.learned}
        return model.fit(sigma2, **scales)[0]._replace(search=last.search)

    def _learned_at_the_null(self, null: Fit, n_folds: int) -> tuple[Fit, Fit, float]:
        """Return the first step from the fit with no features; that fit; and its loss.

        Rows that a fit has separated look easy when they are held out, so the scales
        would grow without end. At the null fit nothing leaks. Its pseudo-data count
        as noise what the fit will come to explain, so the scales are widened by that.
        """
        passes = self.passes
        for _ in range(_MAX_LEARNING_PASSES):
            passes.linearise(null.coef, null.intercept, n_folds)
            problem, loss = passes.problem, passes.sums.loss
            move = problem.y_mean[0] - problem.x_mean @ null.coef - null.intercept
            if abs(move) < 0.1:
                break
            null = null._replace(intercept=null.intercept + np.clip(move, -2, 2))
        fit = self._step(null._replace(df=0), learns=True)
        residual = self.prior.restate(problem).rss(
            np.array([fit.coordinates, null.coordinates])
        )
        left = (
            residual[0]
            / (residual[1] + 1e-300)
            / max(1 - fit.df / problem.n_rows, 0.1) ** 2
        )
        widening = 1 / np.clip(left, 0.05, 1)
        scales = {
            "b": fit.scales["b"] * widening**0.5,
            "tau2": fit.scales["tau2"] * widening,
        }
        scales = self.prior.filled_scales(scales)
        return (
            fit._replace(scales=scales),
            null._replace(coordinates=0 * fit.coordinates),
            loss,
        )

    def _squared_change(self, first: Fit, second: Fit) -> float:
        """Return that of η, summed over the pseudo-data."""
        problem, step = self.passes.problem, second.coef - first.coef
        level = second.intercept - first.intercept + problem.x_mean @ step
        return step @ problem.gram @ step + problem.weight * level**2


def _halfway(base: Fit, fit: Fit) -> Fit:
    names = "coef", "intercept", "coordinates"
    return fit._replace(**{k: (getattr(base, k) + getattr(fit, k)) / 2 for k in names})
