"""Choose the method for a ridge problem: a factorisation, a spectrum or iteration."""

import numpy as np

from ... import _accuracy as accuracy
from ... import _speed as speed
from ..._data import LeastSquares
from ..._linalg import Array, count
from ..problem import Ray, Solution, Stopping, concatenate
from ..routing import as_dual, as_iterative, as_sparse_rows
from .direct import dual_cholesky, primal_cholesky
from .iterative import conjugate_gradients
from .krylov import Krylov
from .lanczos import Lanczos
from .reduction import prior_sd_of
from .spectrum import Spectrum


class Ridge:
    """Ridge fits of the `free` columns: those of least norm, where not unique."""

    def __init__(
        self,
        problem: LeastSquares,
        free: Array,
        stopping: Stopping,
        start: Array | None = None,
    ) -> None:
        self.problem, self._free, self._stopping = problem, free, stopping
        self._start = start
        self._all_targets, self._targets = problem, slice(None)
        self._spectra: dict[tuple[bytes, bool], Spectrum] = {}
        self._krylov: Krylov | None = None

    def select(self, target: int) -> Ridge:
        one = slice(target, target + 1)
        start = None if self._start is None else self._start[one]
        ridge = Ridge(self.problem.select(one), self._free, self._stopping, start)
        ridge._all_targets, ridge._targets = self.problem, one
        ridge._spectra = self._spectra
        return ridge

    def solve(self, l2: Array, with_df: bool = True) -> Solution:
        """Return each target's fit at one penalty."""
        problem, (tol, max_iter, _) = self.problem, self._stopping
        prior_sd = prior_sd_of(problem, l2, self._free)
        rows = as_iterative(problem, count(prior_sd))
        if not (rows or with_df):
            steps = speed.steps_before_small_factor(problem.n_rows, count(prior_sd))
            rows = as_sparse_rows(problem) if steps else None
            tol, max_iter = min(tol, accuracy.EXACT_TOL / 10), min(max_iter, steps)
        if rows and not self._needs_rank(l2, prior_sd):
            if problem.can_factorise:
                max_iter = min(max_iter, speed.MAX_STEPS_BEFORE_FACTORISING)
            iterated = conjugate_gradients(
                rows, l2, prior_sd > 0, tol, max_iter, self._start, with_df
            )
            if iterated.converged or not problem.can_factorise:
                return self._stopping.accept(iterated)
        if rows := as_dual(problem, count(prior_sd)):
            solution = dual_cholesky(rows, prior_sd)
        else:
            solution = primal_cholesky(problem, l2, prior_sd)
        if solution:
            return solution
        ones = np.ones(max(problem.n_targets, 1))
        # Cholesky was refused for its digits, or else for a flat column of wide data.
        is_wide_with_flat = rows and prior_sd.max() == np.inf
        spectrum = Spectrum(
            problem, prior_sd, use_svd=not is_wide_with_flat
        ).accurate_for(ones)
        return Solution(spectrum.coefs(ones), spectrum.df(ones))

    def path(self, ray: Ray, ts: Array, with_df: bool) -> Solution:
        """Return the only target's fit at each t."""
        prior_sd = prior_sd_of(self.problem, ray.direction.l2, self._free)
        if spectrum := self._spectrum_along(ray, prior_sd, ts, with_df):
            return Solution(spectrum.coefs(ts, self._targets), spectrum.df(ts))
        parts = []
        for t in ts:
            parts.append(self.solve(ray.at(t).l2, with_df))
            self._start = parts[-1].values
        return concatenate(parts, self.problem.n_features)

    def held_out(self, ray: Ray, ts: Array, test: LeastSquares) -> Array:
        """Return the RSS of `test` at each t."""
        p = self.problem.n_features
        train, held_out = as_iterative(self.problem, p), as_iterative(test, p)
        prior_sd = prior_sd_of(self.problem, ray.direction.l2, self._free)
        if train and held_out and not count(ray.base.l2) and prior_sd.max() < np.inf:
            self._krylov = self._krylov or Krylov(train, held_out, prior_sd)
            if (rss := self._krylov.held_out(ts)) is not None:
                return rss  # else the columns' sizes differ too much for its subspace
        if spectrum := self._spectrum_along(ray, prior_sd, ts, with_df=False):
            return spectrum.held_out(ts, self._targets, test)
        return test.rss(self.path(ray, ts, with_df=False).values)

    def _spectrum_along(
        self, ray: Ray, prior_sd: Array, ts: Array, with_df: bool
    ) -> Spectrum | None:
        if not self.problem.can_factorise or count(ray.base.l2):
            return None
        key = prior_sd.tobytes(), with_df
        spectrum = self._spectra.get(key) or Spectrum(
            self._all_targets, prior_sd, lanczos=None if with_df else Lanczos(ts.min())
        )
        spectrum = self._spectra[key] = spectrum.accurate_for(ts)
        return spectrum

    def batch_size(self) -> int:
        n, p = self.problem.n_rows, self.problem.n_features
        if as_iterative(self.problem, p):
            return speed.KRYLOV_BATCH
        if speed.grows_lanczos_by_steps(self._all_targets.n_targets, n, p):
            return speed.LANCZOS_BATCH
        return speed.spectrum_batch(n, p)

    def _needs_rank(self, l2: Array, prior_sd: Array) -> bool:
        """Tell whether nearly flat columns call for a factorisation, if one fits."""
        weak = (prior_sd > 0) & (l2 < accuracy.NEARLY_FLAT * self.problem.norms**2)
        return self.problem.can_factorise and bool(weak.any())
