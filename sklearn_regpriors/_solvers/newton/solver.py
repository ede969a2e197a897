"""The door to Newton's method, with the interface of the least-squares `Solver`."""

from collections.abc import Iterator

import numpy as np

from ... import _speed as speed
from ..._accuracy import FOLD_TOL
from ..._linalg import Array, count
from ..problem import Box, Penalty, Ray, Solution, Stopping
from ..ridge.covariance import Covariance
from .loop import End, Newton
from .problem import Observations, Point
from .wide import Components, Inner, Screened

type Method = Newton | Screened | Components
SEPARATED = (
    "There is no finite fit: the features with a flat prior separate the classes, or "
    "the rows where y is 0, from the others. Give them a finite scale, or learn one."
)


class NewtonSolver:
    """A penalised loss for one problem and box, warm-started between calls."""

    def __init__(
        self,
        problem: Observations,
        box: Box,
        stopping: Stopping,
        start: Array | None,
        inner: Inner,
    ) -> None:
        self._inner = inner
        self.problem, self.box, self.stopping = problem, box, stopping
        self._objective, k = problem.objective, problem.n_outputs
        levels, is_absent, _ = problem.start
        levels, is_absent = levels * problem.intercept, is_absent & problem.intercept
        # Only differences between the classes matter, so one is the reference.
        self._reference = int(levels.argmax())
        is_fixed = is_absent | (not problem.intercept)
        if k > 1:
            levels = levels - levels[self._reference]
            is_fixed[self._reference] = True
        self._fixed_levels = levels * is_fixed
        if count(self._fixed_levels):
            offset, levels_by_row = self._objective.offset, self._fixed_levels[:, None]
            offset = levels_by_row if offset is None else offset + levels_by_row
            self._objective = self._objective._replace(offset=offset)
        is_idle = (problem.norms == 0) | is_absent.all()
        box = box if box.constraints else box.pin(is_idle)  # those may need it to move
        reach = np.where(is_fixed, 0, np.inf)
        ends = (
            problem.with_levels(box.lower, -reach),
            problem.with_levels(box.upper, reach),
        )
        self._box, self._n_levels = Box(*ends, box.is_bounded), k - count(is_fixed)
        self._null = self._coef = problem.with_levels(0 * box.free, levels * ~is_fixed)
        if box.constraints:
            normals = [problem.with_levels(row, 0) for row in box.constraints.normals]
            constraints = box.constraints._replace(normals=np.array(normals))
            self._box = self._box._replace(constraints=constraints)
        self._start = start
        self._method: Method | None = None
        self._pattern, self._has_l1 = b"", 0
        self._last_ray: Ray | None = None

    @property
    def point(self) -> Point:
        """The loss and its derivatives at the last fit."""
        assert self._method
        return self._method.point

    def start_from(self, coordinates: Array) -> None:
        """Give a solver that has not run yet a warm start."""
        self._start = coordinates

    def solve(self, penalty: Penalty) -> Solution:
        return self.path(Ray(penalty, penalty.times(0)), np.zeros(1))

    def path(self, ray: Ray, ts: Array) -> Solution:
        """Return the solution at each t, best taken in falling order."""
        coefs, df, n_iter = [], [], 0
        for method, penalty, end in self._minimise(ray, ts, self.stopping.tol):
            if end is End.SEPARATED:
                raise ValueError(SEPARATED)
            coefs.append(method.coef)
            df.append(max(method.df(penalty) - self._n_levels, 0))
            n_iter = max(n_iter, method.n_iter)
        table = np.reshape(coefs, (len(ts), self.problem.n_outputs, -1))
        table[..., -1] += self._fixed_levels
        if self.problem.n_outputs > 1:
            table -= table.mean(axis=1, keepdims=True) * self._is_symmetric
        values, levels = table[..., :-1].reshape(len(ts), -1), table[..., -1]
        return Solution(values, np.array(df), n_iter, levels=levels)

    def held_out(self, ray: Ray, ts: Array, test: Observations) -> tuple[Array, Array]:
        """Return at each t the score of `test`, and zeros in place of a support."""
        _, loss, weights, _ = test.objective
        if count(is_absent := self.problem.start.is_absent):  # no penalty helps those
            weights = weights * loss.was_seen(is_absent)
        results = []
        for method, *_ in self._minimise(ray, ts, self.stopping.tol):
            results.append(method.point.terms.loss @ weights)
        if self._method and speed.releases_rows(len(weights)):
            self._method.release_memory()
        return np.array(results) * loss.score_factor, 0 * ts

    def leave_one_out(self, ray: Ray, t: Array) -> Array:
        """Return each row's part of the total score at one t of a ridge's ray."""
        ((method, penalty, end),) = self._minimise(
            ray, t, max(self.stopping.tol, FOLD_TOL)
        )
        if end is End.SEPARATED:
            raise ValueError(SEPARATED)
        assert not isinstance(method, Screened)
        return method.left_out_losses(penalty) * self._objective.loss.score_factor

    def lambda_max(self, ray: Ray) -> Array:
        """Return for each column the t at which it would be the first to leave zero."""
        problem, varying = self.problem, ray.direction.l1 > 0
        others = NewtonSolver(
            problem, self.box.pin(varying), self.stopping, None, self._inner
        )
        others.solve(ray.base)
        gradient = problem.objective.X.correlate(others.point.residual)[:, :-1].ravel()
        return ray.entries(gradient, self.box, varying & (problem.norms > 0))

    def _minimise(
        self, ray: Ray, ts: Array, tol: float
    ) -> Iterator[tuple[Method, Penalty, End]]:
        if ray is not self._last_ray:
            self._last_ray, self._ray = ray, Ray(*map(self._with_levels, ray))
            self._method = self._method_for(self._ray.at(ts[0]))
        ray, method = self._ray, self._method
        assert method
        for t in ts:
            end = method.minimise(penalty := ray.at(t), tol, t)
            if end is End.STOPPED:
                self.stopping.report_limit()
            yield method, penalty, end

    def _with_levels(self, penalty: Penalty) -> Penalty:
        return Penalty(*(self.problem.with_levels(part, 0) for part in penalty))

    def _method_for(self, penalty: Penalty) -> Method:
        """Return the method for penalties that are zero in the same places."""
        pattern = (penalty.l1 > 0).tobytes() + (penalty.l2 > 0).tobytes()
        if self._method and pattern == self._pattern:
            return self._method
        if not self._method:
            self._coef = self._first_coef(penalty)
        elif self._has_l1 or not count(penalty.l1):
            # Else a ridge's fit would bring every column into an L1 working set.
            self._coef = self._method.coef
        self._pattern, self._has_l1 = pattern, count(penalty.l1)
        problem, unit = self.problem, self._objective.loss.unit
        box, coef = self._identified(penalty, self._coef)
        y_norm = np.sqrt(problem.yty)
        norms = problem.with_levels(problem.norms, y_norm / unit) * y_norm
        task = self._objective, box, norms, penalty, coef, self.stopping.max_iter
        outer = self._outer_for(penalty, box)
        return outer(self._inner, *task) if outer else self._inner(*task)

    def _identified(self, penalty: Penalty, coef: Array) -> tuple[Box, Array]:
        """Pin the reference class's coefficient of each feature that is flat in all."""
        box, k = self._box, self.problem.n_outputs
        if k == 1:
            return box, coef
        is_plain = (penalty.l1 == 0) & (box.upper == np.inf) & (box.lower == -np.inf)
        if box.constraints:
            is_plain &= ~box.constraints.normals.any(axis=0)
        l2, coef = penalty.l2.reshape(k, -1), coef.reshape(k, -1)
        # The best of these columns' equal fits is the one that sums to 0.
        self._is_symmetric = (is_plain.reshape(k, -1) & (l2 == l2[0])).all(axis=0)
        is_flat = self._is_symmetric & (l2[0] == 0)
        self._is_symmetric[-1] = True
        pinned = np.multiply.outer(np.arange(k) == self._reference, is_flat)
        return box.pin(pinned.ravel()), (coef - coef[self._reference] * is_flat).ravel()

    def _outer_for(
        self, penalty: Penalty, box: Box
    ) -> type[Screened | Components] | None:
        """Return what reduces the columns, if anything does."""
        X, k = self._objective.X, self.problem.n_outputs
        n_free = count(box.free) // k
        if box.is_bounded or count(penalty.l1[box.free]):
            return Screened if speed.screens(X.n_rows, n_free, X.n_entries) else None
        if box.constraints or not speed.takes_components(X.n_rows, n_free, X.is_sparse):
            return None
        l2 = np.where(self._box.free, penalty.l2, np.inf).reshape(k, -1)[:, :-1]
        return Components if (l2 == l2[0]).all() else None

    def _first_coef(self, penalty: Penalty) -> Array:
        """Return the user's start, unless the fit with no features is a better one."""
        if constraints := self._box.constraints:  # a line search must start within them
            sizes = self._box.free / np.sqrt(
                penalty.l2 + 1e-6 * (penalty.l2.max() or 1)
            )
            return constraints.nearest(self._null, Covariance.of_root(np.diag(sizes)))
        if self._start is None:
            return self._null
        problem, (_, loss, weights, _) = self.problem, self._objective
        eta = self._objective.linear_predictor(problem.with_levels(self._start, 0))
        levels = loss.start(weights, eta).levels
        start = problem.with_levels(
            self._start, levels - (len(eta) > 1) * levels[self._reference]
        )
        start = np.clip(start, *self._box[:2])
        return min(
            (self._null, start) if loss.is_convex else (start,),
            key=lambda coef: self._objective.at(coef).loss + penalty.of(coef),
        )
