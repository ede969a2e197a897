"""The exact evidence of a Gaussian prior along λ2, and its global maximum.

The evidence is the marginal likelihood (MacKay 1992). On the spectrum, the components
are independent, ``z_i ~ N(0, sigma2 (1 + d_i / λ2))``, and the rest of y is pure noise.
"""

from typing import Any, NamedTuple

import numpy as np

from .._inference import log_evidence_offset
from .._linalg import Array, count
from .._priors import weak_prior
from .._solvers import Spectrum

_STEP = np.log(10) / 4
_FLOOR = 1e-8  # times the least eigenvalue


class Peak(NamedTuple):
    """Each target's maximum, and its curve (L, k) on a falling grid."""

    spectrum: Spectrum
    lam: Array
    sigma2: Array
    log_evidence: Array
    grid: Array
    grid_sigma2: Array
    grid_log_evidence: Array


def maximise_evidence(
    spectrum: Spectrum,
    sigma2: Array | None,
    is_fixed: bool = False,
    has_prior: bool = False,
) -> Peak:
    """Maximise over λ2, at the given `sigma2` or the best one.

    If the prior `is_fixed`, the spectrum holds its variances, so that λ2 is sigma2.
    If it `has_prior`, the evidence is multiplied by the weak prior of log λ2.
    """
    peak = _Evidence(spectrum, sigma2, is_fixed, has_prior).maximise()
    better = spectrum.accurate_for(peak.lam)
    return (
        peak
        if better is spectrum
        else _Evidence(better, sigma2, is_fixed, has_prior).maximise()
    )


def log_evidence_at(spectrum: Spectrum, lam: Array, sigma2: Array) -> Array:
    """Return each target's, at its own λ2 and sigma2."""
    evidence = _Evidence(spectrum, None, is_fixed=False)
    shrinkage = lam[:, None] / (spectrum.eigenvalues + lam[:, None])
    penalised_rss = evidence.least_rss + (shrinkage * evidence.z2).sum(axis=1)
    log_det = -np.log(shrinkage).sum(axis=1)
    counted = evidence._log_evidence(log_det, penalised_rss, sigma2)
    return counted + log_density_of_repeats(spectrum, sigma2)


def log_density_of_repeats(spectrum: Spectrum, sigma2: Any) -> Any:
    """Return that of the exact repeats of rows, which the searches leave out."""
    n_counted = spectrum.count_observations() + spectrum.n_flat
    return (n_counted - spectrum.problem.n_contrasts) / 2 * np.log(2 * np.pi * sigma2)


def stationary_noise(spectrum: Spectrum, lam: Array) -> Array:
    """Return ``RSS / (n - df)``, the best sigma2 at ``tau2 = sigma2 / lam``."""
    evidence = _Evidence(spectrum, None, is_fixed=False)
    shrinkage = lam[:, None] / (spectrum.eigenvalues + lam[:, None])
    rss = evidence.least_rss + (shrinkage**2 * evidence.z2).sum(axis=1)
    unused = evidence.n_pure_noise + shrinkage.sum(axis=1)
    return np.maximum(rss / np.where(unused > 0, unused, np.inf), evidence.floor)


class _Evidence:
    def __init__(
        self,
        spectrum: Spectrum,
        sigma2: Array | None,
        is_fixed: bool,
        has_prior: bool = False,
    ) -> None:
        problem, self.has_prior = spectrum.problem, has_prior
        self.spectrum, self.sigma2, self.is_fixed = spectrum, sigma2, is_fixed
        self.values, self.n = spectrum.eigenvalues, spectrum.count_observations()
        self.n_pure_noise = self.n - len(self.values)
        self.floor = problem.noise_floor
        self.z2 = spectrum.z**2 + 1e-250
        rest = np.maximum(spectrum.least_rss, self.n_pure_noise * self.floor)
        self.least_rss = rest if self.n_pure_noise else 0 * rest
        self.offset = log_evidence_offset(problem) - spectrum.flat_log_det / 2

    def _grid(self) -> Array:
        """Return falling log λ2, past every place where the maximum could be."""
        if self.is_fixed and self.sigma2 is not None:
            return np.log(self.sigma2)
        top, bottom = 1e6 * self.values.max(), _FLOOR * self.values.min()
        noise = self.sigma2
        if noise is None and self.n_pure_noise:
            noise = self.least_rss / self.n_pure_noise
        if self.is_fixed:
            total = np.maximum(self.least_rss + self.z2.sum(axis=1), self.floor)
            top *= 10 ** max(np.ceil(np.log10(10 * total.max() / top)), 0)
            least = _FLOOR * total / self.n if noise is None else noise / 2
            bottom = min(bottom, least.min())
        elif noise is not None:
            signal = (self.z2 / self.values).max(axis=1)
            bottom = min(bottom, 1e-2 * (noise / signal).min())
        start, end = np.log([top, bottom])
        return start - _STEP * np.arange(int((start - end) / _STEP + 1.5))

    def _terms(
        self, lam: Array, targets: Array | None
    ) -> tuple[Array, Array, Array, Array]:
        """Return the shrinkages, the penalised RSS, sigma2 and the slope.

        For all pairs (L, k) of `lam` and target, or for the pairs that `targets` gives.
        The slope is that of -2 log evidence in log λ2.
        """
        shrinkage = lam[:, None] / (self.values + lam[:, None])
        if targets is None:
            rest, given, lam = self.least_rss, self.sigma2, lam[:, None]
            penalised_rss = shrinkage @ self.z2.T
            rss = (shrinkage * shrinkage) @ self.z2.T
            unused = shrinkage.sum(axis=1, keepdims=True)
        else:
            rest, parts = self.least_rss[targets], shrinkage * self.z2[targets]
            given = None if self.sigma2 is None else self.sigma2[targets]
            penalised_rss = parts.sum(1)
            rss = (parts * shrinkage).sum(1)
            unused = shrinkage.sum(1)
        if given is not None:
            slope = (penalised_rss - rss) / given + unused - len(self.values)
            return shrinkage, rest + penalised_rss, given + 0 * penalised_rss, slope
        penalised_rss += rest
        sigma2 = lam + 0 * penalised_rss if self.is_fixed else penalised_rss / self.n
        return (
            shrinkage,
            penalised_rss,
            sigma2,
            self.n_pure_noise + unused - (rest + rss) / sigma2,
        )

    def _log_evidence(self, log_det: Any, penalised_rss: Array, sigma2: Array) -> Array:
        spread = self.n * np.log(2 * np.pi * sigma2)
        return self.offset - (spread + log_det + penalised_rss / sigma2) / 2

    def _local_maxima(
        self, logs: Array, slopes: Array, prior_slope: Array
    ) -> tuple[Array, Array]:
        """Return log λ2 and the target of each maximum, the ends of the grid included.

        They are found from the slope, which unlike the value has digits on a plateau.
        Slopes are those of -2 times the logarithm.
        """
        rounding = 1e-13 * self.n * (logs[:, None] > np.log(self.values.min()))
        slopes = slopes + prior_slope[:, None]
        rising = slopes > rounding
        cell, targets = (rising[:-1] & ~rising[1:]).nonzero()
        high, low = slopes[cell, targets], slopes[cell + 1, targets]
        ceiling, floor = logs[cell], logs[cell + 1]
        prior_curvature = (prior_slope[cell] - prior_slope[cell + 1]) / _STEP
        x = ceiling - _STEP * high / np.maximum(high - low, high)
        # Newton within a bracket. A complex step gives the derivative exactly.
        for _ in range(60):
            slope = self._terms(np.exp(x + 1e-20j), targets)[3]
            slope += prior_slope[cell] + prior_curvature * (x + 1e-20j - logs[cell])
            is_above = slope.real > 0
            ceiling = np.where(is_above, x, ceiling)
            floor = np.where(is_above, floor, x)
            newton = x - slope.real * 1e-20 / np.maximum(slope.imag, 1e-40)
            is_inside = (floor <= newton) & (newton <= ceiling)
            x, previous = np.where(is_inside, newton, (floor + ceiling) / 2), x
            if not count(abs(x - previous) > 1e-6):
                break
        at_top, at_floor = (~rising[0]).nonzero()[0], rising[-1].nonzero()[0]
        places = [logs[:1].repeat(len(at_top)), x, logs[-1:].repeat(len(at_floor))]
        return np.concatenate(places), np.concatenate([at_top, targets, at_floor])

    def _without_shrinkage(self) -> Peak:
        noise = np.maximum(self.least_rss / max(self.n, 1), self.floor)
        sigma2 = noise if self.sigma2 is None else self.sigma2
        score = self._log_evidence(0, self.least_rss, sigma2)
        ones = np.ones(len(sigma2))
        return Peak(
            self.spectrum, ones, sigma2, score, ones[:1], sigma2[None], score[None]
        )

    def maximise(self) -> Peak:
        if not len(self.values):
            return self._without_shrinkage()
        logs = self._grid()
        grid = np.exp(logs)
        shrinkage, penalised_rss, sigma2s, slopes = self._terms(grid, None)
        curve = self._log_evidence(
            -np.log(shrinkage).sum(axis=1)[:, None], penalised_rss, sigma2s
        )
        prior, prior_slope = np.zeros((2, len(logs)))
        if self.has_prior:  # it is so smooth that the grid can stand for it
            wider = np.exp(logs[0] - _STEP * np.arange(-1, len(logs) + 1))
            each = weak_prior(self.values, self.n, wider)
            prior, prior_slope = each[1:-1], (each[2:] - each[:-2]) / _STEP
            curve += prior[:, None]
        places, targets = self._local_maxima(logs, slopes, prior_slope)
        lam = np.exp(places)
        shrinkage, penalised_rss, sigma2, _ = self._terms(lam, targets)
        score = self._log_evidence(
            -np.log(shrinkage).sum(axis=1), penalised_rss, sigma2
        )
        score += np.interp(places, logs[::-1], prior[::-1])
        order = np.lexsort((-score, targets))  # stable, so ties go to the stronger
        best = order[targets[order].searchsorted(np.arange(len(self.least_rss)))]
        sigma2 = np.maximum(sigma2[best], self.floor if self.sigma2 is None else 0)
        return Peak(self.spectrum, lam[best], sigma2, score[best], grid, sigma2s, curve)
