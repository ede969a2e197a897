"""The thresholds that guard digits, and the floating-point state of every call."""

import numpy as np

EPS = float(np.finfo(np.float64).eps)
LARGEST, SMALLEST = 1e100, 1e-100  # of X and y, so that sums of squares stay in range
PINNED_VARIANCE = 1e-280  # below it a penalty would overflow, so it counts as 0

MAX_MEAN_OVER_SD = 4.0  # implicit centring then costs at most a digit
MAX_IMPLICIT_MEAN_OVER_SD = 1e3  # the same for products with vectors, and 3 digits
CANCELLED = 1e-6  # a difference this much smaller than its terms is computed again
GRAM_RESOLUTION = 1e-7  # the least eigenvalue, over the largest, that keeps 9 digits
MAX_NORM_RATIO = 1e3  # between columns, past which their Gram's eigenvalues blur
DOMINANT_RATIO = 300.0  # of a column's norm to the n-th largest, if it drowns XX'
SOUND_PIVOT = 2e-3  # of a Cholesky factor, over its column's norm; below it, use QR
NULL_RESIDUAL = 1e-12  # of a column on the others, over its norm, if it is dependent
MILD_GRADING = 1e7  # the ratio of singular values that divide and conquer resolves
EXACT_FIT = 1e-10  # the share of y's sum of squares, or of a row, that counts as none
NEARLY_EXACT = 1e-8  # the same share, below which moments give the noise few digits
LOST_PIVOT = 1e-10  # squared, over its column's; moments then keep under 6 digits
NEARLY_FLAT = 1e-8  # an L2 weight, over x'x, too weak to bound an iteration's error
WEAK_L2 = 1e-6  # likewise, too weak for the active set to single out a solution

# Variance inflation, which bounds the digits that a Cholesky factor loses.
MAX_INFLATION = 1e5  # without refinement
MAX_PROJECTED_INFLATION = 1e2  # of flat columns, and by them, before eigenvalues
MAX_REFINED_INFLATION = {"proper": 1e10, "flat": 1e8}
REFINE_FROM_INFLATION = {"proper": 1e4, "flat": 1e2}
MAX_POSTERIOR_INFLATION = {"proper": 1e6, "flat": 1e2}
MAX_NEWTON_INFLATION = {"exact": 1e11, "rough": 1e5}  # each step refines the last

SINGLE_ROUNDING = 2e-6  # relative, of the eigenvalues of a Gram matrix in float32
LOSS_ROUNDING = 1e-12  # relative, of a sum of losses
STUCK = 1e-10  # a Newton decrement, over the objective, that rounding can account for
EXACT_TOL = 1e-10  # of the active set, for which a tight tolerance is free
ROUGH_TOL = 3e-2  # of a solve that only guides the working set
FOLD_TOL = 1e-3  # of the iterative methods in a fold, which only ranks the penalties
FOLD_EXCESS = 1e-4  # the same, as a share of the objective
TRACE_TOL = 0.1  # of the solve within a stochastic trace, which is noisier still
TIE = 1e-10  # relative, between two held-out errors

# Infinite scales and vanishing tails are part of the arithmetic; only NaN is a fault.
# Public functions carry this, so that the caller's `np.errstate` does not matter.
with_float_rules = np.errstate(all="ignore", invalid="warn")


def gram_rounding(order: int) -> float:
    """Return the relative size below which a pivot or an eigenvalue is rounding."""
    return EPS * (200 + order)
