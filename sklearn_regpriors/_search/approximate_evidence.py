"""Scales at the maximum of the evidence that expectation propagation gives."""

import numpy as np
from scipy import optimize

from .._linalg import Array, count
from .._posterior import infer, prior_density
from .._prior import swap_gaussian, swap_laplace
from .._solvers import Penalty, Spectrum, scale_of
from .evidence import Peak, count_observations, maximise_evidence
from .task import Estimate, Task, search_record

_REACH = np.log([1e8, 1e5, 1e10])  # how far sigma2, b and tau2 may go from the start
_MAX_STEPS = 200
_CURVE = np.log(10) * np.array([-1, -2 / 3, -1 / 3, -1 / 6, 0, 1 / 6, 1 / 3, 2 / 3, 1])


def by_approximate_evidence(task: Task) -> Estimate:
    """Maximise over those of log sigma2, log b and log tau2 that are learned."""
    prior, gaussian = task.prior, _nearest_gaussian(task)
    n_counted = count_observations(gaussian.spectrum) + gaussian.spectrum.n_flat
    evidence = _Evidence(task, n_repeats=task.design.dof - n_counted)
    learned = np.array([task.sigma2 is None, prior.learns_b, prior.learns_tau2])
    logs, limits = _start(task, gaussian)

    def cost(x: Array) -> tuple[float, Array]:
        logs[learned] = x
        value, gradient = evidence(logs)
        return -value, -gradient[learned]

    with task.track("evidence", _MAX_STEPS) as step_done:

        def report(_: Array) -> None:
            if step_done():
                raise StopIteration

        logs[learned] = optimize.minimize(
            cost,
            logs[learned],
            jac=True,
            method="L-BFGS-B",
            bounds=limits[learned],
            callback=report,
            options={"ftol": 1e-14, "gtol": 1e-7, "maxiter": _MAX_STEPS},
        ).x
    sigma2, b, tau2 = np.where(learned, np.exp(logs), np.inf)
    sigma2 = sigma2 if task.sigma2 is None else task.sigma2[0]
    search = None
    if learned[1:].any():
        direction = np.eye(3)[1 if prior.learns_b else 2]
        points = logs + _CURVE[:, None] * direction
        score = np.array([evidence(point, tol=1e-3)[0] for point in points])
        _, bs, tau2s = np.where(learned, np.exp(points), np.inf).T
        penalties = swap_laplace(bs, sigma2), swap_gaussian(tau2s, sigma2)
        search = search_record(
            "evidence", *penalties, sigma2, score, None, len(score) // 2
        )
    fit = task.solver().solve(prior.filled(b, tau2).penalty(sigma2))
    assert fit.df is not None
    return Estimate(fit.values[0], fit.df[0], sigma2, b, tau2, search, *fit[3:])


def _nearest_gaussian(task: Task) -> Peak:
    """Return the evidence's maximum for a Gaussian prior of the same shape."""
    l1, l2 = task.prior.relaxed().penalty(0, 2, 1)
    scale = scale_of(task.design, np.where(l2 > 0, l2, l1**2), task.prior.box.free)
    return maximise_evidence(Spectrum(task.design, scale), None)


def _start(task: Task, peak: Peak) -> tuple[Array, Array]:
    """Return the logs to start from, and their limits."""
    design = task.design
    values = peak.spectrum.values if len(peak.spectrum.values) else np.ones(1)
    variance = max(design.yty[0] / design.n_rows, design.noise_floor[0])
    # Keep off the plateaus at either end, where the gradient says nothing.
    tau2 = max(peak.sigma2[0] / peak.lam[0], 0.1 * variance / values.max())
    sigma2 = max(peak.sigma2[0], 0.03 * variance * (len(values) >= design.dof))
    sigma2 = sigma2 if task.sigma2 is None else task.sigma2[0]
    logs = np.log([sigma2, np.sqrt(tau2 / 2), tau2])
    limits = logs[:, None] + _REACH[:, None] * [-1, 1]
    limits[0] = logs[0] - np.log(1e4), max(logs[0], np.log(10 * variance))
    return logs, limits


class _Evidence:
    """The log evidence and its gradient. Each run starts from the last one's sites."""

    def __init__(self, task: Task, n_repeats: int) -> None:
        self.task, self._n_repeats = task, n_repeats
        self._sites: tuple[Array, Array] | None = None

    def __call__(self, logs: Array, tol: float = 1e-8) -> tuple[float, Array]:
        design, prior = self.task.design, self.task.prior
        sigma2, b, tau2 = np.exp(logs)
        lambda1, lambda2 = swap_laplace(b, sigma2), swap_gaussian(tau2, sigma2)
        penalty = prior.penalty(sigma2, lambda1, lambda2)
        start = self._sites and (self._sites[0] * sigma2, self._sites[1] * sigma2)
        result = infer(design, penalty, prior.box, sigma2, start, tol)
        self._sites = result.sites[0] / sigma2, result.sites[1] / sigma2

        # At a fixed point, each derivative is a difference of expectations.
        unit_variance, total = result.factor.diagonal(), penalty.l2.copy()
        total[result.has_site] += result.sites[0]
        df = count(prior.box.free) - total @ unit_variance
        by_noise = (design.rss(result.mean[None])[0] / sigma2 + df - design.dof) / 2
        by_noise += self._n_repeats / 2
        size, square = np.zeros(len(total)), result.mean**2 + sigma2 * unit_variance
        size[result.has_site] = result.tilted.moments().mean_abs
        proper, density = prior_density(penalty, prior.box, sigma2)
        expected = density.moments()
        size[proper] -= expected.mean_abs
        square[proper] -= expected.variance + expected.mean**2

        def by_scale(part: Penalty) -> float:
            return (part.l1 @ size + part.l2 @ square / 2) / sigma2

        by_b, by_tau2 = prior.penalty(0, lambda1, 0), prior.penalty(0, 0, lambda2)
        value = result.log_evidence + self._n_repeats / 2 * np.log(2 * np.pi * sigma2)
        return value, np.array([by_noise, by_scale(by_b), by_scale(by_tau2)])
