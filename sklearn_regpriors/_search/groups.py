"""A variance for each group of features, by the evidence, with pooling."""

from collections.abc import Callable

import numpy as np
from scipy import special

from .. import _speed as speed
from .._accuracy import MAX_INFLATION
from .._linalg import Array, count, diagonal, inverse_cholesky
from .._model import Fit, Model
from .._solvers import as_dual, dominant, prior_sd_of
from .evidence import log_evidence_at
from .gaussian import by_spectrum, peak_at_given_scales
from .partly_given import beside_given_scales
from .search import Search

_POOLING, _TAILS = 10.0, 3.0
_MAX_STEPS, _MAX_ROUGH_STEPS, _MEMORY = 1000, 100, 7
_TOL, _MAX_MOVE = 1e-4, 2.0  # of a log variance, in one step


def by_group(model: Model, search: Search) -> Fit:
    """Iterate ``tau2_g = |w_g|² / df_g`` (MacKay 1992), from the common variance."""
    first = (
        beside_given_scales(model, search)
        if model.prior.given
        else by_spectrum(model, search)[0]
    )
    assert first.search is not None
    groups = _Groups(model, first.search.tau2[first.search.best_index])
    logs = np.zeros(groups.codes.max() + 1)
    with search.track("groups", _MAX_ROUGH_STEPS + _MAX_STEPS) as step_done:
        if step := groups.step_by_kernels(first.sigma2):
            logs = _fixed_point(
                step, np.append(logs, 0), _TOL / 10, _MAX_ROUGH_STEPS, step_done
            )[0][:-1]
        logs, converged = _fixed_point(groups.step, logs, _TOL, _MAX_STEPS, step_done)
    if not converged:
        model.solver.stopping.failures.add("The groups' variances did not converge.")
    fit = model.fit(groups.sigma2, tau2=groups.tau2(logs)[groups.codes])[0]
    return fit._replace(search=first.search, log_evidence=groups.log_evidence)


class _Groups:
    """A point holds the log of each group's variance over the `common` one."""

    def __init__(self, model: Model, common: float) -> None:
        assert model.prior.groups is not None
        self.model, self.common, self.codes = model, common, model.prior.groups.codes
        self.weights = model.prior.penalty(lambda2=1).l2 * (model.problem.norms > 0)

    def tau2(self, logs: Array) -> Array:
        return self.common * np.exp(logs)

    def step(self, logs: Array) -> Array:
        """Return the update of the point. Keep its best sigma2, and its evidence."""
        prior = self.model.prior.filled(tau2=self.tau2(logs)[self.codes])
        spectrum, _, sigma2, *_ = peak_at_given_scales(self.model, prior)
        self.sigma2 = sigma2[0]
        self.log_evidence = log_evidence_at(spectrum, sigma2, sigma2)[0]
        squares = spectrum.coefs(sigma2)[0] ** 2 * self.weights
        df = spectrum.column_df(self.sigma2) * (self.weights > 0)
        return self._pooled_step(
            logs, *(np.bincount(self.codes, x) for x in (squares, df))
        )

    def step_by_kernels(self, sigma2: float) -> Callable[[Array], Array] | None:
        """Return a cheaper step for wide data, of a point that ends with log sigma2.

        y's covariance is ``C = sigma2 I + Σ tau2_g K_g``, for the groups' kernels K_g.
        With ``a = inv(C) y``, ``|w_g|² = tau2_g² a'K_g a``, and the group's df is
        ``tau2_g tr(K_g inv(C))``.
        """
        problem = self.model.problem
        prior = self.model.prior
        n_groups = self.codes.max() + 1
        prior_sd = prior_sd_of(
            problem, prior.penalty(1, lambda2=1 / self.common).l2, prior.box.free
        )
        rows = as_dual(problem, count(prior_sd))
        if (
            not rows
            or dominant(rows, prior_sd).any()
            or not speed.keeps_group_kernels(rows.n_rows, n_groups)
        ):
            return None
        part = np.where(
            self.weights > 0, self.codes, n_groups
        )  # the given ones come last
        kernels = np.array(
            [rows.X.kernel(prior_sd * (part == g)) for g in range(n_groups + 1)]
        )
        size, axis, y = kernels.sum(axis=0).diagonal().mean(), rows.X.axis, rows.y[0]
        kernels[-1] += size * np.multiply.outer(axis, axis)  # y has no part along it
        least, learns = size / MAX_INFLATION, self.model.likelihood.sigma2 is None
        start = max(sigma2, 1e3 * least) if learns else sigma2

        def step(point: Array) -> Array:
            ratios, noise = np.exp(point[:-1]), max(start * np.exp(point[-1]), least)
            covariance = np.tensordot(np.append(ratios, 1), kernels, 1)
            diagonal(covariance)[:] += noise
            root, inflation = inverse_cholesky(covariance)
            if inflation == np.inf:
                return 0 * point
            inverse = root.T @ root
            a = inverse @ y
            squares = ratios**2 * self.common * (kernels[:-1] @ a @ a)
            df = ratios * np.tensordot(kernels[:-1], inverse)
            wanted = noise * (a @ a) / (inverse.trace() - axis @ inverse @ axis)
            noise_step = np.log(max(wanted, least) / start) - point[-1]
            return np.append(
                self._pooled_step(point[:-1], squares, df), noise_step * learns
            )

        return step

    def _pooled_step(self, logs: Array, squares: Array, df: Array) -> Array:
        """Count each group as if it had more coefficients, of the common variance.

        Their number is ``2 / s²``, at most ten, where s² is the variance of the groups'
        log ratios: it is learned from those above 0, and from one pseudo-group.

        Below that variance they grow fewer, as under a Student-t prior on the log
        ratio. Otherwise a large group of useless features could not shrink, and would
        take the place of the noise.
        """
        below = np.minimum(logs, 0)
        spread = (2 / _POOLING + 2 * ((logs - below) ** 2).sum()) / (1 + len(logs))
        most = min(2 / spread, _POOLING)
        tails = _TAILS + below**2 * most / 2
        pooling = most * _TAILS / tails / special.exprel(-below)
        return np.log((squares / self.common + pooling) / (df + pooling)) - logs


def _fixed_point(
    step: Callable[[Array], Array],
    start: Array,
    tol: float,
    max_steps: int,
    step_done: Callable[[], bool],
) -> tuple[Array, bool]:
    """Iterate with Anderson acceleration. Return the last point, and if it ended."""
    points, steps = [start], []
    for _ in range(max_steps):
        steps.append(last := step(point := points[-1]))
        if step_done() or abs(last).max() < tol:
            return point, True
        recent = np.array(steps[-_MEMORY:])
        ahead = points[-_MEMORY:] + recent
        mix = np.linalg.lstsq((last - recent[:-1]).T, last, rcond=1e-6)[0]
        move = last - mix @ (ahead[-1] - ahead[:-1])
        if move @ last <= 0:  # it heads for a saddle, so go as far the other way
            move = last * max(np.linalg.norm(move) / np.linalg.norm(last), 1)
        points.append(point + move / max(abs(move).max() / _MAX_MOVE, 1))
    return point, False
