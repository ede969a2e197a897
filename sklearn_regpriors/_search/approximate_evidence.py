"""Scales at the maximum of the evidence that expectation propagation gives."""

import numpy as np
from scipy import optimize

from .._inference import prior_density, propagate
from .._linalg import Array, count
from .._model import Fit, Model
from .._priors import scale_to_penalty
from .._solvers import Penalty
from .evidence import Peak, maximise_evidence
from .search import Search

# Points are the logarithms of sigma2, b and tau2, in this order.
_REACH = np.log([1e8, 1e5, 1e10])  # how far each may go from the start
_MAX_STEPS, _STOPPED_BY_USER = 200, 99
_LEVEL_SLOPE = 0.05  # of the log evidence in a log scale
_NOT_CONVERGED = 'The search by the evidence did not converge. Use criterion="cv".'
_CURVE = np.log(10) * np.array([-1, -2 / 3, -1 / 3, -1 / 6, 0, 1 / 6, 1 / 3, 2 / 3, 1])


def by_approximate_evidence(model: Model, search: Search) -> Fit:
    """Maximise by L-BFGS-B over those of the three scales that are learned."""
    prior, given_sigma2 = model.prior, model.likelihood.sigma2
    gaussian = _nearest_gaussian(model)
    n_counted = gaussian.spectrum.count_observations() + gaussian.spectrum.n_flat
    evidence = _Evidence(model, n_repeats=model.problem.n_contrasts - n_counted)
    learned = np.array(
        [given_sigma2 is None, "b" in prior.learned, "tau2" in prior.learned]
    )
    logs, limits = _start(model, gaussian)

    def cost(x: Array) -> tuple[float, Array]:
        logs[learned] = x
        value, gradient = evidence(logs)
        return -value, -gradient[learned]

    with search.track("evidence", _MAX_STEPS) as step_done:

        def report(_: Array) -> None:
            if step_done():
                raise StopIteration

        result = optimize.minimize(
            cost,
            logs[learned],
            jac=True,
            method="L-BFGS-B",
            bounds=limits[learned],
            callback=report,
            options={"ftol": 1e-14, "gtol": 1e-7, "maxiter": _MAX_STEPS},
        )
    logs[learned] = result.x
    # Its own flag also fails on rounding, so judge by the slope within the limits.
    slope = np.clip(logs + evidence(logs, tol=1e-4)[1], *limits.T) - logs
    is_level = abs(slope[learned]).max() < _LEVEL_SLOPE and evidence.converged
    # Where sigma2 is as small as rounding error, the gradient is noise.
    is_rounding = np.exp(logs[0]) < 1e4 * model.problem.noise_floor[0]
    if not (is_level or is_rounding or result.status == _STOPPED_BY_USER):
        model.solver.stopping.failures.add(_NOT_CONVERGED)
    sigma2, b, tau2 = np.where(learned, np.exp(logs), np.inf)
    sigma2 = sigma2 if given_sigma2 is None else given_sigma2[0]
    fit = model.fit(sigma2, b=b, tau2=tau2)[0]._replace(log_evidence=evidence.whole)
    if not prior.learned:
        return fit
    points = logs + _CURVE[:, None] * np.eye(3)[1 if learned[1] else 2]
    score = np.array([evidence(point, tol=1e-3)[0] for point in points])
    _, b, tau2 = np.where(learned, np.exp(points), np.inf).T
    penalties = scale_to_penalty("b", b, sigma2), scale_to_penalty("tau2", tau2, sigma2)
    return fit._replace(
        search=search.record(*penalties, sigma2, score, None, len(score) // 2)
    )


def _nearest_gaussian(model: Model) -> Peak:
    """Return the evidence's maximum for a Gaussian prior of the same shape."""
    l1, l2 = model.prior.relaxed().penalty(lambda1=2, lambda2=1)
    return maximise_evidence(model.spectrum(np.where(l2 > 0, l2, l1**2)), None)


def _start(model: Model, peak: Peak) -> tuple[Array, Array]:
    """Return the point to start from, and its limits."""
    problem, given_sigma2 = model.problem, model.likelihood.sigma2
    values = peak.spectrum.eigenvalues if len(peak.spectrum.eigenvalues) else np.ones(1)
    variance = max(problem.yty[0] / problem.n_rows, problem.noise_floor[0])
    # Keep off the plateaus at either end, where the gradient says nothing.
    tau2 = max(peak.sigma2[0] / peak.lam[0], 0.1 * variance / values.max())
    sigma2 = max(peak.sigma2[0], 0.03 * variance * (len(values) >= problem.n_contrasts))
    sigma2 = sigma2 if given_sigma2 is None else given_sigma2[0]
    logs = np.log([sigma2, np.sqrt(tau2 / 2), tau2])
    limits = logs[:, None] + _REACH[:, None] * [-1, 1]
    limits[0] = logs[0] - np.log(1e4), max(logs[0], np.log(10 * variance))
    return logs, limits


class _Evidence:
    """The log evidence and its gradient. Each run starts from the last one's sites."""

    def __init__(self, model: Model, n_repeats: int) -> None:
        self._model, self._n_repeats = model, n_repeats
        self._sites: tuple[Array, Array] | None = None

    def __call__(self, logs: Array, tol: float = 1e-8) -> tuple[float, Array]:
        problem, prior = self._model.problem, self._model.prior
        sigma2, b, tau2 = np.exp(logs)
        lambda1 = scale_to_penalty("b", b, sigma2)
        lambda2 = scale_to_penalty("tau2", tau2, sigma2)
        penalty = prior.penalty(sigma2, lambda1, lambda2)
        result = propagate(problem, penalty, prior.box, sigma2, self._sites, tol)
        self._sites, self.converged = result.sites, result.converged

        # At a fixed point, each derivative is a difference of expectations.
        variance, precision = result.covariance.diagonal(), penalty.l2 / sigma2
        precision[result.has_site] += result.sites[0]
        df = count(prior.box.free) - precision @ variance
        misfit = problem.rss(result.mean[None])[0] / sigma2
        by_noise = (misfit + df - problem.n_contrasts + self._n_repeats) / 2
        size, square = np.zeros(len(variance)), result.mean**2 + variance
        size[result.has_site] = result.tilted.moments().mean_abs
        proper, density = prior_density(penalty, prior.box, sigma2)
        expected = density.moments()
        size[proper] -= expected.mean_abs
        square[proper] -= expected.variance + expected.mean**2

        def by_scale(part: Penalty) -> float:
            return (part.l1 @ size + part.l2 @ square / 2) / sigma2

        by_b, by_tau2 = prior.penalty(lambda1=lambda1), prior.penalty(lambda2=lambda2)
        self.whole = result.log_evidence  # with the repeats of rows
        value = result.log_evidence + self._n_repeats / 2 * np.log(2 * np.pi * sigma2)
        return value, np.array([by_noise, by_scale(by_b), by_scale(by_tau2)])
