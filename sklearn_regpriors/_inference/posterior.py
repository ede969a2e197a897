"""The public posterior, over one or more targets."""

from collections.abc import Callable, Sequence
from functools import cached_property
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import Bunch, check_random_state, check_scalar

from .._accuracy import with_float_rules
from .._data import Data
from .._inputs.labels import Axis
from .._inputs.per_feature import Layout, require
from .._linalg import Array
from .base import TargetPosterior
from .joint import JointPosterior
from .sampled import SampledPosterior
from .stored import FORMAT, Stored, pack, unpack


class Posterior:
    """The posterior of the coefficients.

    `SpikeAndSlabRegressor` keeps one as `posterior_`, and so does an estimator with
    ``compute_posterior=True``. With a 2-D y, every result has a target axis just
    before the features, like `coef_`.

    Parameters
    ----------
    targets : list
        What a fit computed for each target. Not for users to pass.
    single : bool
        Whether y was 1-D.
    labels : list or None
        The labels of X's columns.

    Attributes
    ----------
    mean : ndarray of shape (n_features,)
        The posterior mean, which is the MAP only for a given Gaussian prior.
    std : ndarray of shape (n_features,)
        The standard deviation, or the scale where the posterior is Student's t: for a
        flat prior, the standard error.
    intercept_mean : float
        The posterior mean of the intercept.
    intercept_std : float
        The standard deviation of the intercept.
    log_evidence : float
        The log density of y, with the coefficients and the intercept integrated
        out. A flat prior counts as a density of 1. It is that of the estimator's
        prior at the reported scales, and NaN for `SpikeAndSlabRegressor`. Under another
        likelihood than the Gaussian it is NaN, but for classes and for Poisson counts
        with ``sigma2=1``, where the scales are given.
    """

    _labels: Any = None  # format 1 has none

    def __init__(
        self, targets: Sequence[Stored], single: bool, labels: Any = None
    ) -> None:
        self._stored, self._single, self._labels = targets, single, labels
        self.mean = self._stack(lambda t: t.mean)
        self.intercept_mean = self._stack(lambda t: t.y_mean - t.x_mean @ t.mean)
        self.log_evidence = self._stack(lambda t: t.log_evidence)

    @cached_property
    def _targets(self) -> list[TargetPosterior]:
        return [part for target in self._stored for part in target.parts()]

    @property
    def _features(self) -> Axis:
        return Axis(self.mean.shape[-1], self._labels)

    @cached_property
    def std(self) -> Any:
        return self._stack(lambda t: t.std)

    @cached_property
    def intercept_std(self) -> Any:
        return self._stack(lambda t: t.intercept_std)

    def __getstate__(self) -> dict[str, Any]:
        state = vars(self) | {"format": FORMAT}
        del state["_stored"]
        state["_targets"] = list(map(pack, self._stored))
        return state

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        version = vars(self).pop("format", 1)
        self._stored = [unpack(each, version) for each in vars(self).pop("_targets")]

    @with_float_rules
    def _stack(self, function: Callable[[Any], Any], axis: int = 0) -> Any:
        results = [function(target) for target in self._targets]
        return results[0] if self._single else np.stack(results, axis)

    def covariance(self) -> Array:
        """Return the covariance matrix of the coefficients.

        Returns
        -------
        ndarray of shape (n_features, n_features)
            Built on each call: a wide model does not store it.
        """
        return self._stack(lambda t: t.covariance.matrix())

    def interval(self, level: float = 0.95) -> Array:
        """Return credible intervals.

        They are equal-tailed. Where the posterior is sampled, one ends at a bound
        instead if that makes it shorter.

        Parameters
        ----------
        level : float, default=0.95
            The probability within each interval.

        Returns
        -------
        ndarray of shape (n_features, 2)
            The lower and upper ends.
        """
        tails = central_tails(level)
        return self._stack(lambda t: t.interval(tails).T)

    @with_float_rules
    def contrast(self, weights: Any, level: float = 0.95) -> Bunch:
        """Return the posterior of a weighted sum of the coefficients.

        It allows for their correlation, as a sum of their own intervals does not.

        Parameters
        ----------
        weights : per-feature value
            Such as ``{"tv": 1, "radio": -1}`` for a difference, or ``{"media_*": 1}``
            for a total. Other features get 0. With three or more classes, an array
            shaped like `coef_` gives one sum over all the classes.
        level : float, default=0.95
            The probability within the interval.

        Returns
        -------
        Bunch
            `mean`, `std`, `lower` and `upper`. Each is a float, or has a value for each
            row of `coef_`.

        Examples
        --------
        >>> from sklearn_regpriors import MAPRidge
        >>> X, y = [[1, 1], [2, 2], [3, 3]], [2.0, 4.0, 6.0]
        >>> model = MAPRidge(100.0, sigma2=0.02, compute_posterior=True).fit(X, y)
        >>> total = model.posterior_.contrast([1, 1])
        >>> print(f"{total.mean:.2f} ± {total.std:.2f}")
        2.00 ± 0.10
        """
        tails, joint = central_tails(level), self._stored[0]
        k = len(self._targets) if isinstance(joint, JointPosterior) else 0
        is_joint = k > 1 and np.ndim(weights) == 2
        layout = Layout(self._features, Axis(1, None), True, k * is_joint)
        values = np.full(layout.n_coefs, layout.numbers("weights", weights, 0.0))
        require(np.isfinite(values).all(), "weights", "finite", weights)
        if is_joint and isinstance(joint, JointPosterior):
            found = joint.end_to_end().contrast(values, tails)
        else:
            found = self._stack(lambda t: t.contrast(values, tails), axis=1)
        return Bunch(**dict(zip(("mean", "std", "lower", "upper"), found)))

    def sample(self, n: int = 1, random_state: Any = None) -> Array:
        """Draw coefficients.

        With an L1 prior or bounds, draws are from the Gaussian with `covariance`,
        moved towards the marginals that `interval` uses.

        Parameters
        ----------
        n : int, default=1
            The number of draws.
        random_state : int, Generator, RandomState or None, default=None
            The source of randomness.

        Returns
        -------
        ndarray of shape (n, n_features)
            One draw a row.
        """
        check_scalar(n, "n", Integral, min_val=1)
        is_generator = isinstance(random_state, np.random.Generator)
        rng = random_state if is_generator else check_random_state(random_state)
        if len(self._stored) < len(self._targets):  # the classes are dependent
            return with_float_rules(self._stored[0].sample)(n, rng)
        return self._stack(lambda t: t.sample(n, rng), axis=1)

    def inclusion(self, features: Any) -> Any:
        """Return the probability that at least one of these has a large effect.

        Correlated features share their probability, so that each may have a low one
        while the set has a high one. This needs a spike-and-slab posterior.

        Parameters
        ----------
        features : list of str or int, or boolean mask of shape (n_features,)
            Column names or patterns, or else positions.

        Returns
        -------
        float
            The probability.
        """
        if not isinstance(self._targets[0], SampledPosterior):
            raise ValueError(
                "inclusion needs the posterior of a SpikeAndSlabRegressor."
            )
        positions = self._features.positions("features", features)
        return self._stack(lambda t: t.any_included(positions))

    def _linear_predictor(self, data: Data) -> tuple[Array, Array]:
        """Return the mean and the variance of η, shaped like the predictions."""
        both = self._stack(lambda t: np.array(t.linear_predictor(data)), axis=2)
        return both[0], both[1]


def central_tails(level: float) -> Array:
    if not (isinstance(level, Real) and 0 < level < 1):
        raise ValueError(f"level must be between 0 and 1, such as 0.95; got {level!r}.")
    return np.array([1 - level, 1 + level]) / 2
