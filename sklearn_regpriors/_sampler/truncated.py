"""The truncated normal distribution, compiled, and accurate in far tails."""

import math
from typing import Any

from .._compile import helper


@helper
def _standardised(
    mean: float, variance: float, lower: float, upper: float
) -> tuple[float, float, float]:
    """Return the ends in sds, with the upper the further out, and the signed sd."""
    sd = math.sqrt(variance)
    a, b = (lower - mean) / sd, (upper - mean) / sd
    return (a, b, sd) if b >= -a else (-b, -a, -sd)


@helper
def _log_tail(x: float) -> float:
    if x < 30:
        return math.log(math.erfc(x / math.sqrt(2)) / 2)
    return -x * x / 2 - math.log(x * math.sqrt(2 * math.pi)) - 1 / (x * x)


@helper
def log_mass(mean: float, variance: float, lower: float, upper: float) -> float:
    a, b, _ = _standardised(mean, variance, lower, upper)
    if b == math.inf:
        return _log_tail(a)
    if (b - a) * max(a, 1.0) < 1e-4:
        return math.log((b - a) / math.sqrt(2 * math.pi)) - (a + b) ** 2 / 8
    return _log_tail(a) + math.log(-math.expm1(_log_tail(b) - _log_tail(a)))


@helper
def draw_within(
    mean: float, variance: float, lower: float, upper: float, rng: Any
) -> float:
    """Draw by rejection: from a uniform, the normal itself, or an exponential."""
    a, b, sd = _standardised(mean, variance, lower, upper)
    near, rate = max(a, 0.0), (a + math.hypot(a, 2.0)) / 2
    for _ in range(1000):  # each try succeeds more often than one time in ten
        if (b - a) * max(a, 1.0) < 1.5:
            x = a + (b - a) * rng.random()
            log_ratio = (near - x) * (near + x) / 2
        elif a < 0:
            x, log_ratio = rng.standard_normal(), 0.0
        else:
            x = a - math.log(rng.random()) / rate
            log_ratio = -((x - rate) ** 2) / 2
        if a <= x <= b and math.log(rng.random()) < log_ratio:
            return min(max(mean + sd * x, lower), upper)
    return min(max(mean, lower), upper)
