"""The one door to the solvers: it picks ridge or L1, and keeps what can be reused."""

from functools import cached_property

import numpy as np

from .. import _accuracy as accuracy
from .. import _speed as speed
from .._data import LeastSquares
from .._linalg import Array, count, probe_vector
from .l1.elastic_net import ElasticNet
from .problem import Box, Penalty, Ray, Solution, Stopping, concatenate
from .profile import Profile
from .ridge.covariance import invert
from .ridge.solver import Ridge
from .routing import as_screened


class Solver:
    """Penalised least squares for one problem and box, warm-started between calls."""

    def __init__(
        self,
        problem: LeastSquares,
        box: Box,
        stopping: Stopping,
        start: Array | None = None,
    ) -> None:
        self.problem, self.box, self.stopping = problem, box, stopping
        self._start = start
        self._elastic_net: ElasticNet | None = None
        self._profiles: dict[bytes, Profile] = {}
        self._last_constrained: Array | None = None

    @cached_property
    def _ridge(self) -> Ridge:
        return Ridge(self.problem, self.box.free, self.stopping, self._start)

    def select(self, target: int) -> Solver:
        """Return the solver of one target, which shares our factorisations."""
        ridge, one = self._ridge.select(target), slice(target, target + 1)
        start = None if self._start is None else self._start[one]
        solver = Solver(ridge.problem, self.box, self.stopping, start)
        solver._ridge = ridge
        return solver

    def solve(self, penalty: Penalty, with_df: bool = True) -> Solution:
        """Return the solution of each target, on all columns."""
        k, p = self.problem.xty.shape
        zero = np.zeros(p)
        nothing = Penalty(zero, zero)
        ray = Ray(base=penalty, direction=nothing)
        if self.box.constraints and k == 1:
            return self._constrained(penalty.l2)
        if (
            self.box.is_bounded
            and k == 1
            and (profile := self.profile(Ray(base=nothing, direction=penalty)))
        ):
            return self._finished(profile.solve(penalty), ray, zero[:1], with_df)
        if not (count(penalty.l1) or self._is_sure_to_bind() or self.box.constraints):
            solution = self._ridge.solve(penalty.l2, with_df)
            if not self.box.is_bounded or self.box.contains(solution.values):
                return solution
        if k > 1:
            return concatenate([self.select(i).solve(penalty) for i in range(k)], p)
        return self.path(ray, zero[:1], with_df)

    def path(self, ray: Ray, ts: Array, with_df: bool = True) -> Solution:
        """Return the only target's solution at each t, best taken in falling order."""
        if self.box.constraints:
            parts = [self._constrained(ray.at(t).l2, with_df) for t in ts]
            return concatenate(parts, self.problem.n_features)
        if profile := self.profile(ray):
            solution = profile.path(ray, ts, with_df)
        elif self._is_ridge(ray):
            return self._ridge.path(ray, ts, with_df)
        else:
            p = self.problem.n_features
            solution = self._l1_path(ray, ts, with_df).dense(p)
        return self._finished(solution, ray, ts, with_df)

    def _constrained(self, l2: Array, with_df: bool = True) -> Solution:
        constraints, free = self.box.constraints, self._ridge.solve(l2, with_df)
        if not constraints or constraints.hold_at(free.values[0]):
            return free
        inverse = invert(self.problem, l2, self.box.free).covariance
        coef = constraints.nearest(free.values[0], inverse, self._last_constrained)
        self._last_constrained = coef
        lost = constraints.lost_df(coef, inverse, l2) if with_df else np.nan
        return Solution(coef[None], np.maximum(free.df - lost, 0))

    def _finished(
        self, solution: Solution, ray: Ray, ts: Array, with_df: bool
    ) -> Solution:
        """Fill in the missing df, and polish the coefficients that have no penalty."""
        for i in np.isnan(solution.df).nonzero()[0] if with_df else ():
            solution.df[i] = self.df(solution.values[i], ray.at(ts[i]))
        has_l1 = ray.base.l1 + ray.direction.l1
        if count(has_l1) < len(has_l1) and count(self.box.free & (has_l1 == 0)):
            for coef, t in zip(solution.values, ts):
                self._polish(coef, ray.at(t))
        return solution

    def held_out(self, ray: Ray, ts: Array, test: LeastSquares) -> tuple[Array, Array]:
        """Return at each t the RSS of `test`, and the size of an L1 fit's support."""
        if self.box.constraints:
            return test.rss(self.path(ray, ts, with_df=False).values), 0 * ts
        if profile := self.profile(ray):
            return test.rss(profile.path(ray, ts, with_df=False).values), 0 * ts
        if self._is_ridge(ray):
            return self._ridge.held_out(ray, ts, test), 0 * ts
        solution = self._l1_path(ray, ts, with_df=False, releases_memory=True)
        support = (solution.values != 0).sum(axis=1)
        return test.rss(solution.values, solution.columns), support

    def batch_size(self, ray: Ray, is_long: bool) -> int:
        """Return how many penalties of this ray `held_out` should get at a time."""
        problem = self.problem
        if self.box.constraints:
            return 1
        if self.profile(ray):
            return speed.spectrum_batch(problem.n_rows, problem.n_features)
        if self._is_ridge(ray) and not count(ray.base.l2):
            return self._ridge.batch_size()
        is_cheap = is_long and problem.can_factorise and not count(ray.direction.l2)
        has_gram = as_screened(problem) is None
        n, p = problem.n_rows, problem.n_features
        return speed.solver_batch(n, p, is_cheap, has_gram)

    def lambda_max(self, ray: Ray) -> Array:
        """Return for each column the t at which it would be the first to leave zero."""
        problem, varying = self.problem, ray.direction.l1 > 0
        gradient = problem.xty[0]
        if count(self.box.free & ~varying):
            others = Solver(problem, self.box.pin(varying), self.stopping)
            gradient = problem.gradient(others.solve(ray.base).values)[0]
        return ray.entries(gradient, self.box, varying & (problem.norms > 0))

    def profile(self, ray: Ray) -> Profile | None:
        """Return the low-rank method, if the ray is a ridge's but for a few columns."""
        problem, (base, direction) = self.problem, ray
        if not (
            count(direction.l2) > speed.MIN_PROFILED_COLUMNS and problem.can_factorise
        ):
            return None
        used = self.box.free & (problem.norms > 0)
        special = used & (self.box.has_bound | (base.l1 + base.l2 + direction.l1 > 0))
        n_others = count(direction.l2[used & ~special])
        if not speed.profiles(problem.n_rows, count(special), n_others):
            return None
        if (key := special.tobytes()) not in self._profiles:
            self._profiles = {key: Profile(problem, self.box, self.stopping, special)}
        return self._profiles[key]

    def _is_ridge(self, ray: Ray) -> bool:
        return not (
            self.box.is_bounded or count(ray.base.l1) or count(ray.direction.l1)
        )

    def _is_sure_to_bind(self) -> bool:
        lower, upper, is_bounded, _ = self.box
        return is_bounded and count((lower == 0) != (upper == 0)) > speed.MANY_SIGNS

    def _l1_path(
        self, ray: Ray, ts: Array, with_df: bool, releases_memory: bool = False
    ) -> Solution:
        if self._elastic_net is None:
            start = None if self._start is None else self._start[0]
            self._elastic_net = ElasticNet(self.problem, self.box, self.stopping, start)
        solution = self._elastic_net.path(ray, ts, with_df)
        if releases_memory:
            self._elastic_net.release_memory()
        return self.stopping.accept(solution)

    def moving(self, coef: Array, penalty: Penalty) -> Array:
        return self.box.moving(coef, penalty.l1) & (self.problem.norms > 0)

    def df(self, coef: Array, penalty: Penalty) -> float:
        """Return the trace of the hat matrix of the columns that are free to move."""
        moving, rows = self.moving(coef, penalty), as_screened(self.problem)
        if rows and not count(penalty.l2[moving]):
            # Descent settled, so the support is well conditioned but for copies.
            hashes = rows.X.correlate(probe_vector(rows.n_rows)[None])[0, moving]
            gaps = np.diff(np.sort(abs(hashes) / rows.norms[moving]), prepend=-1)
            return min(count(gaps > accuracy.NULL_RESIDUAL), rows.n_contrasts)
        no_target = self.problem.select(slice(0))
        return Ridge(no_target, moving, self.stopping).solve(penalty.l2).df[0]

    def _polish(self, coef: Array, penalty: Penalty) -> None:
        """Refit the moving columns with no L1 weight and next to no L2, as a ridge.

        That gives the least norm among equal fits, and digits that a Gram lacks.
        """
        is_weak = penalty.l2 <= accuracy.WEAK_L2 * self.problem.norms**2
        if count(weak := is_weak & (penalty.l1 == 0) & self.moving(coef, penalty)):
            held = coef * ~weak
            optional = self.stopping._replace(failures=set())  # `coef` has converged
            ridge = Ridge(self.problem.minus(held), weak, optional)
            refit = held + ridge.solve(penalty.l2, with_df=False).values[0]
            if not optional.failures and self.box.contains(refit):
                coef[:] = refit
