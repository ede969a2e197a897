"""A regressor's predictions for validated rows, with their error bars."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn.linear_model import LinearRegression, TweedieRegressor
from sklearn.metrics import r2_score
from sklearn.utils import assert_all_finite, check_array

from .._accuracy import with_float_rules
from .._data import Data
from .._inference import Posterior
from .._inputs.amounts import as_amounts
from .._inputs.arrays import as_precisions
from .._inputs.offset import offset_of, without_zero_exposure
from .._likelihoods import NOISE_LEVELS, TweedieFamily, gamma_moments, tweedie_quantiles
from .._linalg import Array


def checked_quantiles(quantiles: Any) -> Array:
    values = np.array(quantiles, dtype=float, ndmin=1)
    if values.ndim > 1 or not ((values > 0) & (values < 1)).all():
        raise ValueError("quantiles must be a list of numbers between 0 and 1.")
    return values


@with_float_rules
def linear_predictor(coef: Array, intercept: Any, X: Any) -> Array:
    with np.errstate(invalid="ignore"):
        eta = Data.unlabelled(X).linear_predictor(coef, intercept)
    if not np.isfinite(eta).all():
        assert_all_finite(X, input_name="X")
    return eta


class Question(NamedTuple):
    """The error bars that are wanted."""

    posterior: Posterior
    quantiles: Array | None  # None for the standard deviation
    has_noise: bool
    mean_weight: float  # of the row whose noise the posterior describes

    @property
    def noise_variance(self) -> Any:
        return self.posterior._stack(lambda t: t.noise_variance)

    @property
    def scores(self) -> Array:
        """The quantiles of the posterior's standard Gaussian, or Student's t."""
        dof = np.asarray(self.posterior._stack(lambda t: t.dof))
        return special.stdtrit(dof[..., None], self.quantiles)

    def noise_factors(self, weights: Any, like: Array) -> Any:
        """Return each row's noise variance over that of a row of the mean weight."""
        if weights is None:
            return np.float64(1)
        return self.mean_weight / _by_row(weights, like)


def _by_row(weights: Any, like: Array) -> Array:
    return as_precisions(weights, len(like)).reshape(-1, *[1] * (like.ndim - 1))


@dataclass(eq=False)
class Predictor:
    """Of a y that is the linear predictor plus Gaussian noise."""

    coef: Array
    intercept: Any
    offset: int | None

    @classmethod
    def of(
        cls,
        coef: Array,
        intercept: Any,
        offset: int | None,
        family: dict[str, Any] | None,
    ) -> Predictor:
        kind = next((_KINDS[x] for x in family or () if x in _KINDS), Predictor)
        return kind(coef, intercept, offset, **family or {})

    def predictions(self, X: Any) -> Array:
        return linear_predictor(self.coef, self.intercept, X)

    @with_float_rules
    def error_bars(self, question: Question, X: Any, weights: Any = None) -> Array:
        """Return on a last axis the quantiles, or else the prediction and its sd."""
        mode = linear_predictor(self.coef, self.intercept, X)
        mean, variance = question.posterior._linear_predictor(Data.unlabelled(X))
        variance += (mean - mode) ** 2
        if question.has_noise:
            factors = question.noise_factors(weights, mode)
            spread = self._spread(question, variance, factors)
        else:
            spread = _gaussian_spread(question, variance)
        if question.quantiles is None:
            return np.stack([mode, spread], axis=-1)
        return mode[..., None] + spread

    def _spread(self, question: Question, variance: Array, factors: Any) -> Array:
        """Return the sd or the quantiles of a new y's error, given the mean's."""
        return _gaussian_spread(question, variance + question.noise_variance * factors)

    def with_offsets(self, X: Any) -> Array:
        """Return the predictions and the offsets, on a last axis."""
        predicted = self.predictions(X)
        return np.stack(np.broadcast_arrays(predicted.T, offset_of(X, self.offset))).T

    def score(self, y: Any, predicted: Array, offset: Array, weights: Any) -> float:
        if self.offset is not None:
            y, predicted = shaped_like(predicted, y) - offset, predicted - offset
        is_plain = type(y) is np.ndarray and y.dtype == float and weights is None
        if is_plain and y.shape == predicted.shape == (len(y),):
            with np.errstate(all="ignore"):  # a tenth of the time of r2_score's checks
                unexplained = np.mean((y - predicted) ** 2) / y.var()
            if np.isfinite(unexplained):
                return float(1 - unexplained)
        return r2_score(y, predicted, sample_weight=weights)

    def sklearn_model(self) -> Any:
        return LinearRegression()


@dataclass(eq=False)
class TweediePredictor(Predictor):
    power: Any
    is_whole: Any  # whether each target held counts
    is_rate: Any = False  # or counts over their weights

    def __post_init__(self) -> None:
        self.power = float(np.ravel(self.power)[0])

    @with_float_rules
    def predictions(self, X: Any) -> Array:
        X, is_unexposed = without_zero_exposure(X, self.offset)
        mode = np.exp(linear_predictor(self.coef, self.intercept, X))
        mode[is_unexposed] = 0
        return mode

    @with_float_rules
    def error_bars(self, question: Question, X: Any, weights: Any = None) -> Array:
        mode, quantiles = self.predictions(X), question.quantiles
        X, is_unexposed = without_zero_exposure(X, self.offset)
        if not (question.has_noise or quantiles is None):  # those of η, mapped
            ends = np.exp(super().error_bars(question, X))
            ends[is_unexposed] = 0
            return ends
        eta = question.posterior._linear_predictor(Data.unlabelled(X))
        mean, spread = gamma_moments(*eta)
        mean[is_unexposed] = 0
        noise = 0.0
        if question.has_noise:
            noise = question.noise_variance * question.noise_factors(weights, mode)
        variance = noise * mean**self.power * (1 + spread) + spread * mean**2
        if quantiles is None:
            return np.stack([mode, np.sqrt(variance + (mean - mode) ** 2)], axis=-1)
        if weights is None:
            exposure = np.where(self.is_whole, 1.0, 1 / noise)
        else:
            has_counts = self.is_whole | self.is_rate
            exposure = np.where(has_counts, _by_row(weights, mode), 1 / noise)
        return tweedie_quantiles(mean, variance, self.power, exposure, quantiles)

    @with_float_rules
    def score(self, y: Any, predicted: Array, offset: Array, weights: Any) -> float:
        offset = offset.reshape(len(offset), -1)[:, :1]
        data = as_amounts(self.power, 0, offset, shaped_like(predicted, y), weights)[0]
        rows = slice(None) if data.index is None else data.index
        offset, weights = (
            offset[rows].T,
            np.ones(len(offset)) if data.weights is None else data.weights,
        )
        shares = []
        for target, mean in zip(
            data.y[rows].T, predicted.reshape(len(data.y), -1)[rows].T
        ):
            loss = TweedieFamily(None, self.power).loss(target)
            null = offset + loss.start(weights[rows], offset).levels
            ours, theirs = (
                loss.terms(eta).loss @ weights[rows]
                for eta in (np.log(mean[None] + 1e-300), null)
            )
            shares.append(
                1
                - ours
                / max(
                    theirs,
                    1e-12 * weights.sum() * target.mean() ** (2 - self.power),
                    1e-300,
                )
            )
        return float(np.mean(shares))

    def sklearn_model(self) -> Any:
        if self.coef.ndim > 1:
            raise ValueError("to_sklearn needs a 1-D y, as TweedieRegressor does.")
        # Only a fit gives it what its `predict` needs.
        return TweedieRegressor(power=self.power, link="log").fit([[0.0]], [1.0])


@dataclass(eq=False)
class StudentPredictor(Predictor):
    """Robust weights count rows, so here and below they leave the noise alone."""

    dof: Any

    def _spread(self, question: Question, variance: Array, factors: Any) -> Array:
        dof, squared_scale = np.asarray(self.dof), question.noise_variance
        if (quantiles := question.quantiles) is None:
            return np.sqrt(squared_scale * dof / np.maximum(dof - 2, 0) + variance)
        scores = special.stdtrit(dof[..., None], quantiles)
        return _widened(np.sqrt(squared_scale)[..., None] * scores, variance, quantiles)


@dataclass(eq=False)
class QuantilePredictor(Predictor):
    noise_quantiles: Array  # of each target's residuals, at `NOISE_LEVELS`

    def _noise_at(self, levels: Any) -> Array:
        return np.apply_along_axis(
            partial(np.interp, levels, NOISE_LEVELS), -1, self.noise_quantiles
        )

    def _spread(self, question: Question, variance: Array, factors: Any) -> Array:
        if (quantiles := question.quantiles) is None:
            squares = np.trapezoid(self.noise_quantiles**2, NOISE_LEVELS)
            return np.sqrt(squares + variance)
        median = self._noise_at([0.5])
        noise = self._noise_at(quantiles) - median
        return median + _widened(noise, variance, quantiles)


def _gaussian_spread(question: Question, variance: Array) -> Array:
    std = np.sqrt(variance)
    return std if question.quantiles is None else std[..., None] * question.scores


def _widened(noise: Array, variance: Array, levels: Array) -> Array:
    """Return about the quantiles of centred noise plus a Gaussian of this variance."""
    scores = special.ndtri(levels)
    return np.sign(scores) * np.hypot(noise, np.sqrt(variance)[..., None] * scores)


_KINDS: dict[str, Any] = {
    "power": TweediePredictor,
    "dof": StudentPredictor,
    "noise_quantiles": QuantilePredictor,
}


def shaped_like(predicted: Array, y: Any) -> Array:
    y = check_array(y, ensure_2d=False, dtype=np.float64, input_name="y")
    if y.size != predicted.size or len(y) != len(predicted):
        raise ValueError(
            f"y has shape {y.shape}, but the predictions have {predicted.shape}."
        )
    return y.reshape(predicted.shape)
