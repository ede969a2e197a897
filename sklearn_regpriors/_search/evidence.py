"""The exact evidence of a Gaussian prior along λ2, and its global maximum."""

from typing import NamedTuple

import numpy as np

from .._linalg import Array, has_any
from .._posterior import log_evidence_offset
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
    spectrum: Spectrum, sigma2: Array | None, tied: bool = False
) -> Peak:
    """Maximise over λ2, at the given `sigma2` or the best one.

    If `tied`, the spectrum holds the given prior variances, so that λ2 is sigma2.
    """
    peak = _Evidence(spectrum, sigma2, tied).maximise()
    better = spectrum.accurate_for(peak.lam)
    return peak if better is spectrum else _Evidence(better, sigma2, tied).maximise()


def level_noise(spectrum: Spectrum, lam: Array) -> Array:
    """Return ``RSS / (n - df)``: where the evidence, at ``sigma2 / lam``, is level."""
    evidence = _Evidence(spectrum, None, tied=False)
    left = lam[:, None] / (spectrum.values + lam[:, None])
    rss = evidence.rest + (left**2 * evidence.z2).sum(axis=1)
    unused = evidence.spare + left.sum(axis=1)
    return np.maximum(rss / np.where(unused > 0, unused, np.inf), evidence.floor)


def _count_observations(spectrum: Spectrum) -> int:
    """Return the observations that the intercept and the flat features leave.

    Repeats of rows that are fitted exactly would be proof of no noise at all, so
    they do not count.
    """
    design, rank = spectrum.design, len(spectrum.values) + spectrum.n_flat
    count, n_columns = design.dof, np.count_nonzero(spectrum.scale)
    if (
        rank < count
        and (spectrum.rest <= 1e-10 * design.yty).all()
        and len(spectrum.values)
    ):
        table = design.table
        distinct = design.n_rows if table is None else table.count_distinct_rows()
        if n_columns >= count or rank >= distinct - design.intercept:
            count = rank
    return count - spectrum.n_flat


class _Evidence:
    def __init__(self, spectrum: Spectrum, sigma2: Array | None, tied: bool) -> None:
        design = spectrum.design
        self.spectrum, self.sigma2, self.tied = spectrum, sigma2, tied
        self.values, self.count = spectrum.values, _count_observations(spectrum)
        self.spare = self.count - len(self.values)  # observations of pure noise
        self.floor = design.noise_floor
        self.z2 = spectrum.z**2 + 1e-250
        self.rest = np.maximum(spectrum.rest, self.spare * self.floor) * (
            self.spare > 0
        )
        self.offset = log_evidence_offset(design) - spectrum.flat_log_det / 2

    def _grid(self) -> Array:
        """Return falling log λ2, past every place where the maximum could be."""
        top, bottom = 1e6 * self.values.max(), _FLOOR * self.values.min()
        noise = self.sigma2
        if noise is None and self.spare:
            noise = self.rest / self.spare
        if self.tied:
            total = np.maximum(self.rest + self.z2.sum(axis=1), self.floor)
            top *= 10 ** max(np.ceil(np.log10(10 * total.max() / top)), 0)
            least = _FLOOR * total / self.count if noise is None else noise / 2
            bottom = min(bottom, least.min())
        elif noise is not None:
            bottom = min(
                bottom, 1e-2 * (noise / (self.z2 / self.values).max(axis=1)).min()
            )
        return np.log(top) - _STEP * np.arange(
            int((np.log(top) - np.log(bottom)) / _STEP + 1.5)
        )

    def _terms(
        self, lam: Array, targets: Array | None
    ) -> tuple[Array, Array, Array, Array]:
        """Return the shares left in the residual, the misfit, sigma2 and the slope.

        For all pairs (L, k) of `lam` and target, or for the pairs that `targets` gives.
        The slope is that of -2 log evidence in log λ2.
        """
        left = lam[:, None] / (self.values + lam[:, None])
        if targets is None:
            rest, given, lam = self.rest, self.sigma2, lam[:, None]
            misfit, rss = left @ self.z2.T, (left * left) @ self.z2.T
            unused = left.sum(axis=1, keepdims=True)
        else:
            rest, parts = self.rest[targets], left * self.z2[targets]
            given = None if self.sigma2 is None else self.sigma2[targets]
            misfit, rss, unused = parts.sum(1), (parts * left).sum(1), left.sum(1)
        if given is not None:
            slope = (misfit - rss) / given + unused - len(self.values)
            return left, rest + misfit, given + 0 * misfit, slope
        misfit += rest
        sigma2 = lam + 0 * misfit if self.tied else misfit / self.count
        return left, misfit, sigma2, self.spare + unused - (rest + rss) / sigma2

    def _log_evidence(self, log_det: Array, misfit: Array, sigma2: Array) -> Array:
        spread = self.count * np.log(2 * np.pi * sigma2)
        return self.offset - (spread + log_det + misfit / sigma2) / 2

    def maximise(self) -> Peak:
        k = len(self.rest)
        if not len(self.values):  # nothing to shrink
            noise = np.maximum(self.rest / max(self.count, 1), self.floor)
            sigma2 = noise if self.sigma2 is None else self.sigma2
            score = self._log_evidence(np.zeros(k), self.rest, sigma2)
            return Peak(
                self.spectrum,
                np.ones(k),
                sigma2,
                score,
                np.ones(1),
                sigma2[None],
                score[None],
            )
        logs = (
            np.log(self.sigma2)
            if self.tied and self.sigma2 is not None
            else self._grid()
        )
        grid = np.exp(logs)
        left, misfit, sigma2s, slopes = self._terms(grid, None)
        curve = self._log_evidence(-np.log(left).sum(axis=1)[:, None], misfit, sigma2s)

        # The slope, unlike the value, still has digits on a plateau.
        rising = slopes > 1e-13 * self.count * (grid[:, None] > self.values.min())
        cell, targets = np.nonzero(rising[:-1] & ~rising[1:])
        high, low = slopes[cell, targets], slopes[cell + 1, targets]
        ceiling, floor = logs[cell], logs[cell + 1]
        x = ceiling - _STEP * high / np.maximum(high - low, high)
        for _ in range(20):  # Newton; a complex step gives the derivative exactly
            slope = self._terms(np.exp(x + 1e-20j), targets)[3]
            step = slope.real * 1e-20 / np.maximum(slope.imag, 1e-40)
            x, previous = np.minimum(np.maximum(x - step, floor), ceiling), x
            if not has_any(abs(x - previous) > 1e-6):
                break

        at_top, at_floor = np.flatnonzero(~rising[0]), np.flatnonzero(rising[-1])
        targets = np.concatenate([at_top, targets, at_floor])
        lam = np.exp(np.concatenate([0 * at_top + logs[0], x, 0 * at_floor + logs[-1]]))
        left, misfit, sigma2, _ = self._terms(lam, targets)
        score = self._log_evidence(-np.log(left).sum(axis=1), misfit, sigma2)
        order = np.lexsort((-score, targets))  # stable, so ties go to the stronger
        best = order[targets[order].searchsorted(np.arange(k))]
        sigma2 = (
            sigma2[best]
            if self.sigma2 is not None
            else np.maximum(sigma2[best], self.floor)
        )
        return Peak(self.spectrum, lam[best], sigma2, score[best], grid, sigma2s, curve)
