"""Ridge where a few *special* columns have bounds, or a penalty of their own.

The other columns are profiled out, as in the Frisch-Waugh-Lovell theorem: ridge on them
is applied to y and to each special column. That leaves a small least-squares problem
in the special coefficients, and the fit is y's less the special columns' fits.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from .._accuracy import gram_rounding
from .._data import Gram, LeastSquares, Moments
from .._linalg import Array
from .l1.elastic_net import ElasticNet
from .problem import Box, Penalty, Ray, Solution, Stopping
from .ridge.lanczos import Lanczos
from .ridge.reduction import prior_sd_of
from .ridge.solver import Ridge
from .ridge.spectrum import Spectrum


class Profile:
    """For one target. In each matrix of products, the special columns precede y."""

    def __init__(
        self, problem: LeastSquares, box: Box, stopping: Stopping, special: Array
    ) -> None:
        self.index = np.flatnonzero(special)
        self._problem = problem.with_targets(self.index)
        self._others = box.free & ~special
        self._box, self._stopping = box.of(self.index), stopping
        self._spectrum: Spectrum | None = None

    def solve(self, penalty: Penalty) -> Solution:
        """Return the fit at one penalty, from one factorisation."""
        ridge = Ridge(self._problem, self._others, self._stopping).solve(penalty.l2)
        products = self._products(fits := ridge.values, self._problem.yty)
        residual_products = products - fits * penalty.l2 @ fits.T
        special, df = self._solve_small(products, penalty, lambda: residual_products)
        coefs = np.append(-special, 1) @ fits
        coefs[self.index] = special
        return Solution(coefs[None], ridge.df[:1] + df)

    def path(self, ray: Ray, ts: Array, with_df: bool) -> Solution:
        """Return the fit at each t, from one spectrum. `df` is NaN unless asked for."""
        spectrum = self.spectrum(ray, ts, with_df)
        special, df = np.empty((len(ts), len(self.index))), np.full(len(ts), np.nan)
        for i, t in enumerate(ts):
            residual_products = partial(self.products, t, power=2) if with_df else None
            special[i], df[i] = self._solve_small(
                self.products(t), ray.at(t), residual_products
            )
        coefs = spectrum.coefs(ts, np.column_stack([-special, np.ones(len(ts))]))
        coefs[:, self.index] = special
        return Solution(coefs, spectrum.df(ts) + df)

    def spectrum(self, ray: Ray, ts: Array, with_df: bool = True) -> Spectrum:
        """Return the other columns' spectrum, and make `products` accurate at `ts`."""
        prior_sd = prior_sd_of(self._problem, ray.direction.l2, self._others)
        known = self._spectrum
        if not (
            known
            and known.is_whole >= with_df
            and np.array_equal(known.prior_sd, prior_sd)
        ):
            lanczos = None if with_df else Lanczos(least_lambda=0.0)
            known = Spectrum(self._problem, prior_sd, lanczos=lanczos)
        if (known := known.accurate_for(ts)) is not self._spectrum:
            least_squares = known.coefs(np.zeros(len(known.z)))
            self.unreached = self._products(least_squares, known.least_rss)
            self._spectrum = known
        return known

    def products(self, t: float, power: int = 1) -> Array:
        """Return ``T'(I - H)^power T``, for the targets T and ridge's hat matrix H."""
        assert self._spectrum is not None
        z, left = self._spectrum.z, t / (self._spectrum.eigenvalues + t)
        return self.unreached + z * left**power @ z.T

    def small_problem(self, products: Array, n_rows: int) -> Gram:
        """Return the problem of the special coefficients."""
        squares = products.diagonal()
        is_resolved = squares > gram_rounding(0) ** 2 * self._problem.yty
        scatter, zeros = products * is_resolved * is_resolved[:, None], 0 * squares
        return Gram.of(
            Moments(n_rows, n_rows, 0.0, zeros, zeros, scatter), len(self.index), False
        )

    def _products(self, fits: Array, most: Array) -> Array:
        """Return ``T'(T - X fits)``, where no diagonal entry can exceed `most`."""
        products = np.empty((len(fits),) * 2)
        products[:, :-1] = self._problem.gradient(fits)[:, self.index]
        products[:-1, -1], products[-1, -1] = products[-1, :-1], most[-1]
        size = np.sqrt(np.clip(products.diagonal(), 0, most))
        limit = np.multiply.outer(size, size)
        return np.clip((products + products.T) / 2, -limit, limit)

    def _solve_small(
        self,
        products: Array,
        penalty: Penalty,
        residual_products: Callable[[], Array] | None,
    ) -> tuple[Array, float]:
        """Return the special coefficients, and the degrees of freedom that they add."""
        small, box = self.small_problem(products, self._problem.n_contrasts), self._box
        l1, l2 = penalty = penalty.on(self.index)
        if box.is_bounded or l1.any():
            solver = ElasticNet(small, box, self._stopping, None)
            solution = solver.path(
                Ray(penalty, penalty.times(0)), np.zeros(1), with_df=False
            )
        else:
            solution = Ridge(small, box.free, self._stopping).solve(l2)
        coef = self._stopping.accept(solution).values[0]
        if residual_products is None:
            return coef, np.nan
        moving = np.flatnonzero(box.moving(coef, l1) & (small.norms > 0))
        block = np.ix_(moving, moving)
        precision = products[block] + np.diag(l2[moving])
        scale = np.sqrt(np.multiply.outer(precision.diagonal(), precision.diagonal()))
        shares = np.linalg.lstsq(precision / scale, residual_products()[block] / scale)[
            0
        ]
        return coef, shares.trace()
