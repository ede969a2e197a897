"""The public posterior, and the plain arrays that it keeps."""

import warnings
from collections.abc import Callable, Iterator
from numbers import Integral, Real
from typing import Any

import numpy as np
from scipy import special
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Bunch, check_random_state, check_scalar

from .._design import Design, Table
from .._linalg import Array, count, squared_norms
from .._prior import Prior
from .._solvers import Factor
from .inference import infer
from .tilted import Tilted


def describe(
    design: Design,
    prior: Prior,
    sigma2: float,
    is_learned: bool,
    offsets: Array,
    df: float,
) -> Bunch:
    """Return one target's posterior, given its MAP as `offsets` from the anchor."""
    penalty, box = prior.penalty(sigma2), prior.box
    n_flat = count(box.free & (penalty.l1 + penalty.l2 == 0))
    is_gaussian = not (prior.is_bounded or penalty.l1.any())
    if is_learned and design.dof - min(n_flat, df) < 1e-6:
        raise ValueError(
            "The posterior is improper: the intercept and the flat features leave no "
            "row to learn sigma2 from. Give them a finite scale, give sigma2, or set "
            "compute_posterior=False."
        )
    result = infer(design, penalty, box, sigma2, mode=offsets)
    if not result.converged:
        message = "Expectation propagation did not converge: the posterior is rough."
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    sigma, factor = np.sqrt(sigma2), result.factor
    return Bunch(
        mean=prior.coefficients(result.mean),
        root=sigma * factor.root,
        spare=sigma * factor.spare,
        span=factor.span,
        log_evidence=float(result.log_evidence),
        dof=design.dof - n_flat if is_gaussian and is_learned else np.inf,
        interpolates=is_learned and design.dof - df < 1e-3,
        is_collapsed=df < 1e-2 and bool(box.free.any()) and is_gaussian,
        has_site=result.has_site,
        tilted=np.array(result.tilted),
        anchor=prior.anchor,
        bounds=np.array(prior.bounds),
        noise_variance=sigma2 * design.n_rows / design.weight,
        level_variance=design.intercept * sigma2 / design.weight,
    )


def leave_basis(part: Bunch, basis: Array, prior_mean: Array) -> Bunch:
    """Restate a Gaussian posterior of u for ``prior_mean + basis u``."""
    scaled, p = (basis * part.spare).T, len(basis)
    unreached = (scaled - part.span.T @ (part.span @ scaled))[part.spare > 0]
    part.root = np.vstack([part.root @ basis.T, unreached])
    part.mean, part.has_site = prior_mean + basis @ part.mean, np.zeros(p, dtype=bool)
    part.spare, part.span = np.zeros(p), np.empty((0, p))
    return part


class Posterior:
    """The posterior of the coefficients, conditional on the prior's scales.

    An estimator with ``compute_posterior=True`` keeps one as `posterior_`. With a
    2-D y, every result has a target axis just before the features, like `coef_`.

    Parameters
    ----------
    targets : list of Bunch
        The arrays that a fit computed for each target. Not for users to pass.
    single : bool
        Whether y was 1-D.

    Attributes
    ----------
    mean : ndarray of shape (n_features,)
        The posterior mean, which is the MAP only for a Gaussian prior.
    std : ndarray of shape (n_features,)
        The standard deviation at `sigma2_`: for a flat prior, the standard error.
    intercept_mean : float
        The posterior mean of the intercept.
    intercept_std : float
        The standard deviation of the intercept.
    log_evidence : float
        The log density of y, with the coefficients and the intercept integrated
        out. A flat prior counts as a density of 1.
    """

    def __init__(self, targets: list[Bunch], single: bool) -> None:
        self._targets, self._single = targets, single
        self.mean = self._stack(lambda t: t.mean)
        self.std = self._stack(_std)
        self.intercept_mean = self._stack(lambda t: t.y_mean - t.x_mean @ t.mean)
        self.intercept_std = self._stack(
            lambda t: np.sqrt(t.level_variance + _variance_along(t, t.x_mean[None])[0])
        )
        self.log_evidence = self._stack(lambda t: t.log_evidence)

    def _stack(self, function: Callable[[Bunch], Any], axis: int = 0) -> Any:
        results = [function(target) for target in self._targets]
        return results[0] if self._single else np.stack(results, axis)

    def covariance(self) -> Array:
        """Return the covariance matrix of the coefficients, at `sigma2_`.

        Returns
        -------
        ndarray of shape (n_features, n_features)
            Built on each call: a wide model does not store it.
        """

        def build(t: Bunch) -> Array:
            reached = t.span * t.spare
            return t.root.T @ t.root + (np.diag(t.spare**2) - reached.T @ reached)

        return self._stack(build)

    def interval(self, level: float = 0.95) -> Array:
        """Return equal-tailed credible intervals.

        Parameters
        ----------
        level : float, default=0.95
            The probability within each interval.

        Returns
        -------
        ndarray of shape (n_features, 2)
            The lower and upper ends.
        """
        tails = central_tails(level)

        def ends(t: Bunch) -> Array:
            scores = np.tile(special.stdtrit(t.dof, tails)[:, None], len(t.mean))
            return _to_marginals(t, t.mean + scores * _std(t)).T

        return self._stack(ends)

    def sample(self, n: int = 1, random_state: Any = None) -> Array:
        """Draw coefficients.

        With an L1 prior or bounds, draws are from the Gaussian with `covariance`,
        bent towards the marginals that `interval` uses.

        Parameters
        ----------
        n : int, default=1
            The number of draws.
        random_state : int, Generator, RandomState or None, default=None
            The source of randomness.

        Returns
        -------
        ndarray of shape (n, n_features)
            One draw a row.
        """
        check_scalar(n, "n", Integral, min_val=1)
        is_generator = isinstance(random_state, np.random.Generator)
        rng = random_state if is_generator else check_random_state(random_state)

        def draw(t: Bunch) -> Array:
            noise = rng.standard_normal((n, len(t.mean)))
            deviations = (noise - noise @ t.span.T @ t.span) * t.spare
            deviations += rng.standard_normal((n, len(t.root))) @ t.root
            if t.dof < np.inf:
                deviations *= np.sqrt(t.dof / rng.chisquare(t.dof, (n, 1)))
            gaussian = t.mean + deviations
            return _keep_fit(t, gaussian, _to_marginals(t, gaussian.copy()))

        return self._stack(draw, axis=1)

    def _table(self, level: float) -> Iterator[tuple[Bunch, Array]]:
        """Yield by target: mean, sd, interval and P(> 0), the intercept's first."""
        k = len(self._targets)
        means = np.column_stack(
            [np.ravel(self.intercept_mean), self.mean.reshape(k, -1)]
        )
        stds = np.column_stack([np.ravel(self.intercept_std), self.std.reshape(k, -1)])
        intervals = self.interval(level).reshape(k, -1, 2)
        for t, mean, std, interval in zip(self._targets, means, stds, intervals):
            first = mean[0] + std[0] * special.stdtrit(t.dof, central_tails(level))
            scores = np.where(mean > 0, np.inf, -np.inf)
            positive = special.stdtr(t.dof, np.divide(mean, std, scores, where=std > 0))
            for j, values, below in _distributions(t):
                positive[j + 1] = 1 - np.interp(0, values, below)
            yield (
                t,
                np.column_stack([mean, std, np.vstack([first, interval]), positive]),
            )

    def _predictive(self, table: Table, coef: Array) -> tuple[Array, Array]:
        """Return the root mean square error of the MAP's predictions, and its dof."""
        stds = []
        for chunk in table.chunks():
            variances = []
            for t, mode in zip(self._targets, np.atleast_2d(coef)):
                rows = chunk.X - t.x_mean
                spread = _variance_along(t, rows) + (rows @ (t.mean - mode)) ** 2
                variances.append(t.noise_variance + t.level_variance + spread)
            stds.append(
                np.sqrt(variances[0] if self._single else np.transpose(variances))
            )
        return np.concatenate(stds), np.asarray(self._stack(lambda t: t.dof))


def central_tails(level: float) -> Array:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f"level must be between 0 and 1, such as 0.95; got {level!r}.")
    return np.array([1 - level, 1 + level]) / 2


def _std(t: Bunch) -> Array:
    return np.sqrt(Factor(t.root, t.spare, t.span, 0.0).diagonal())


def _variance_along(t: Bunch, rows: Array) -> Array:
    variance = squared_norms(t.root @ rows.T)
    if t.spare.any():
        scaled = rows * t.spare
        variance += squared_norms((scaled - scaled @ t.span.T @ t.span).T)
    return variance


def _distributions(t: Bunch) -> Iterator[tuple[int, Array, Array]]:
    tables = Tilted(*t.tilted).distributions()
    for j, (values, below) in zip(np.flatnonzero(t.has_site), tables):
        yield int(j), t.anchor[j] + values, below


def _to_marginals(t: Bunch, gaussian: Array) -> Array:
    """Move Gaussian values to the same quantiles of the tilted marginals."""
    std = _std(t)
    for j, values, below in _distributions(t):
        shares = special.ndtr((gaussian[:, j] - t.mean[j]) / std[j])
        gaussian[:, j] = np.clip(np.interp(shares, below, values), *t.bounds[:, j])
    return gaussian


def _keep_fit(t: Bunch, gaussian: Array, bent: Array) -> Array:
    """Undo the bend where wide data would see it: there, the rows hold X w tightly."""
    movable = t.spare > 0
    if not (len(t.span) and t.has_site.any()):
        return bent
    bend = np.divide(bent - gaussian, t.spare, np.zeros(bent.shape), where=movable)
    return bent - bend @ t.span.T @ t.span * (t.spare * np.isinf(t.bounds).all(axis=0))
