"""The one door to the solvers: it picks the method, and keeps what can be reused."""

import numpy as np

from .._design import Design, Rows
from .._linalg import Array, count, has_any, probe_vector
from .elastic_net import ElasticNet
from .problem import Box, Penalty, Ray, Solution, concatenate
from .reduction import scale_of
from .ridge import solve_ridge
from .spectrum import Spectrum


class Solver:
    """Penalised least squares for one design and box, warm-started between calls."""

    def __init__(self, design: Design, box: Box, tol: float, max_iter: int) -> None:
        self.design, self.box, self.tol, self.max_iter = design, box, tol, max_iter
        self._free, self._binds = box.free, box.binds
        self._net: ElasticNet | None = None
        self._start: Array | None = None

    def start_from(self, coefs: Array) -> None:
        self._start = coefs

    def solve(self, penalty: Penalty) -> Solution:
        """Return the solution of each target, on all columns and with `df`."""
        if not has_any(penalty.l1) and not self._is_sure_to_bind():
            ridge = self._ridge(penalty.l2, self._free, self.design, self._start)
            if not self._binds or self.box.contains(ridge.values):
                return ridge
        k, p = self.design.xty.shape
        if k == 1:
            zero = np.zeros(p)
            solution = self.follow(Ray(penalty, Penalty(zero, zero)), np.zeros(1), True)
            return solution._replace(values=solution.dense(p), columns=None)
        parts = []
        for target in range(k):
            one = Solver(self.design.select(target), self.box, self.tol, self.max_iter)
            if self._start is not None:
                one.start_from(self._start[target, None])
            parts.append(one.solve(penalty))
        return concatenate(parts, p)

    def _is_sure_to_bind(self) -> bool:
        """Tell whether so many signs are fixed that the bounds are sure to bind."""
        box = self.box
        return (
            self._binds
            and count(self._free & ((box.lower == 0) | (box.upper == 0))) > 20
        )

    def follow(self, ray: Ray, ts: Array, with_df: bool = False) -> Solution:
        """Return the only target's solution at each t, best taken in falling order."""
        if not (self._binds or has_any(ray.base.l1) or has_any(ray.slope.l1)):
            return self._follow_ridge(ray, ts, with_df)
        if self._net is None:
            self._net = ElasticNet(self.design, self.box, self.tol, self.max_iter)
            if self._start is not None:
                self._net.start_from(self._start[0])
        solution = self._net.follow(ray, ts, with_df)
        if not with_df:
            return solution
        assert solution.df is not None
        coefs, df = solution.dense(self.design.n_features), solution.df
        for i in np.isnan(df).nonzero()[0]:
            df[i] = self._df(coefs[i], ray.at(ts[i]))
        if has_any(self._free & (ray.base.l1 + ray.slope.l1 == 0)):
            for coef, t in zip(coefs, ts):
                self._polish(coef, ray.at(t))
        return solution._replace(values=coefs, columns=None)

    def entry(self, ray: Ray) -> Array:
        """Return for each column the t at which it would be first to leave zero."""
        varying, design = ray.slope.l1 > 0, self.design
        gradient = design.xty[0]
        if (self._free & ~varying).any():
            others = Solver(design, self.box.pin(varying), self.tol, self.max_iter)
            gradient = design.gradient(others.solve(ray.base).values)[0]
        push = np.maximum(
            gradient * (self.box.upper > 0), -gradient * (self.box.lower < 0)
        )
        varying &= design.norms > 0
        return (push - ray.base.l1)[varying] / ray.slope.l1[varying]

    def release_memory(self) -> None:
        """Drop gathered columns if they are a good part of dense X."""
        if self._net and 8 * len(self._net.inner.work) > self.design.n_features > 2000:
            self._net.inner.work.release_columns()

    def _ridge(
        self,
        l2: Array,
        free: Array,
        design: Design,
        start: Array | None = None,
        with_df: bool = True,
    ) -> Solution:
        return solve_ridge(design, l2, free, self.tol, self.max_iter, start, with_df)

    def _follow_ridge(self, ray: Ray, ts: Array, with_df: bool) -> Solution:
        design = self.design
        if design.can_factorise and len(ts) > 1 and not has_any(ray.base.l2):
            spectrum = Spectrum(design, scale_of(design, ray.slope.l2, self._free))
            spectrum = spectrum.accurate_for(ts)
            return Solution(spectrum.coefs(ts), df=spectrum.df(ts))
        parts = []
        for t in ts:
            parts.append(
                self._ridge(ray.at(t).l2, self._free, design, self._start, with_df)
            )
            self._start = parts[-1].values
        return concatenate(parts, design.n_features)

    def _moving(self, coef: Array, penalty: Penalty) -> Array:
        inside = (self.box.lower < coef) & (coef < self.box.upper)
        return inside & ((coef != 0) | (penalty.l1 == 0)) & (self.design.norms > 0)

    def _df(self, coef: Array, penalty: Penalty) -> float:
        """Return the trace of the hat matrix of the columns that are free to move."""
        moving, design = self._moving(coef, penalty), self.design
        index = np.flatnonzero(moving)
        if isinstance(design, Rows) and len(index) and not penalty.l2[index].any():
            # Descent settled, so the support is well conditioned but for copies.
            probe = probe_vector(design.n_rows)[None]
            marks = np.sort(
                abs(design.correlate(probe)[0, index]) / design.norms[index]
            )
            return min(1 + count(np.diff(marks) > 1e-12), design.dof)
        df = self._ridge(penalty.l2, moving, design.without_target()).df
        assert df is not None
        return df[0]

    def _polish(self, coef: Array, penalty: Penalty) -> None:
        """Refit the moving columns with no L1 weight and next to no L2, as a ridge.

        That gives the least norm among equal fits, and digits that a Gram lacks.
        """
        weak = (penalty.l1 == 0) & (penalty.l2 <= 1e-6 * self.design.norms**2)
        if has_any(weak := weak & self._moving(coef, penalty)):
            held = coef * ~weak
            refit = self._ridge(penalty.l2, weak, self.design.minus(held), None, False)
            if refit.converged and self.box.contains(held + refit.values):
                coef[:] = held + refit.values[0]
