"""Every choice that is made for speed or memory.

Each function is one decision, for n rows and p columns. The numbers are where the
alternatives crossed in `benchmarks/speed.py`, on two cores. A choice changes the result
only within the iterative methods' tolerance, but for the search budgets at the end.
"""

from collections.abc import Callable, Iterator
from typing import Any

BLOCK_ENTRIES = 1 << 18  # of a dense block, which then stays in the cache
SMALL_ENTRIES = 1 << 14  # below this, a NumPy call costs more than a copy does
LONG_VECTOR = 2000  # entries, past which they cost more than a NumPy call does
BLAS_DENSITY = 0.15  # a sparse row this full is multiplied faster as a dense one
UNTHREADED_ORDER = 64  # of a matrix that LAPACK handles without waking its threads
MAX_KEPT_FOLDS = 10  # any more are built again for each batch, to bound the memory
MIN_BATCH_OF_REMADE_FOLDS = 16  # penalties, which then repay building the folds
MAX_DIRECT_ENTRIES = 1e7  # of flat columns that a wide ridge holds densely
MAX_SPARSE_QR_WORK = 1e11  # multiply-adds spent on more digits for sparse X
MAX_STEPS_BEFORE_FACTORISING = 1000  # of conjugate gradients: about one factorisation
MAX_KRYLOV_STEPS = 400  # each keeps a vector of the held-out rows' length
MAX_DUAL_STEPS = 200  # Newton's method needs a few dozen, unless it cycles
MIN_PROFILED_COLUMNS = 50  # with fewer, a solve for each penalty costs next to nothing
MANY_SIGNS = 20  # of so many sign constraints, one is all but sure to bind
MIN_SWEEPS = 30  # fewer do not repay the setting up of coordinate descent
WORK_BETWEEN_INTERRUPTS = 5e8  # multiply-adds in compiled code, deaf to Ctrl-C
MIN_THREADED_WORK = 3e7  # multiply-adds of the sampler, which repay starting threads
FEW_VECTORS = 3  # go one by one, since a matrix product would first repack all of X
FEW_TARGETS = 2  # each get a working set; more share one X'X
ROTATED_AT_ONCE = 128  # rows of U'X: enough for BLAS, and small beside X
KRYLOV_BATCH = 2  # penalties, since each weaker one needs more steps
LANCZOS_BATCH = 8  # the same, where a step costs far less: a decade of the grid
LANCZOS_STEPS_A_CHECK = 8  # a check costs about as much as these
FIRST_CHECKED_PENALTIES = 8  # by one product with X; the number then adapts
JOINING_RATIO, LEAVING_RATIO = 0.92, 0.87  # of a gradient to its L1 weight
CONTINUATION = 0.2  # the factor by which a penalty falls towards a distant target


def prefers_gram(
    n: int, p: int, is_sparse: bool, all_columns: bool, needs_copy: Callable[[], bool]
) -> bool:
    """Tell whether to reduce the rows to X'X at once, rather than keep them.

    A lasso may need only a few columns, so it takes X'X only where that is nearly
    free, or where working on the rows would copy them.
    """
    if n < p:
        return False
    if is_sparse:
        return p <= (500 if all_columns else 100)
    if p <= 300 or (all_columns and (n >= 2 * p or p <= 500)):
        return True
    return n >= 5 * p and needs_copy()


def starts_with_gram(n: int, p: int, n_targets: int) -> bool:
    """Tell whether X'X costs less than a working set's upkeep, over all targets."""
    return (p < 600 and n * p * p < 2e7) or p < min(n, n_targets)


def switches_to_gram(
    n: int, p: int, n_violators: int, n_working: int, worst_ratio: float
) -> bool:
    """Tell whether a dense working set would hold most columns, or copy tall ones.

    Near the largest useful penalty, most violators only correlate with a few that join.
    """
    if n >= 5 * p:
        return (n_violators > 0.5 * p and worst_ratio > 15) or n_working > p / 4
    return p <= min(1.3 * n, 800) and n_violators > 0.8 * p


def slices_gram(n_columns: int, p: int) -> bool:
    """Tell whether a block of X'X is so large that the whole is worth keeping."""
    return 5 * n_columns > 4 * p


def ridge_iterates(n: int, p: int, is_sparse: bool, can_factorise: bool) -> bool:
    """Tell whether products with X should be tried before a dense factorisation."""
    return (is_sparse or not can_factorise) and min(n, p) > 1000


def compiles_sparse_product(n_entries: int) -> bool:
    """Tell whether a product is large enough to be worth loading numba for."""
    return n_entries > 5000


def copies_sparse(n_entries: int) -> bool:
    """Tell whether a sparse X is so small, at 12 MB, that a copy hardly counts."""
    return n_entries <= 1e6


def steps_before_small_factor(n: int, p: int) -> int:
    """Return the conjugate-gradient steps to try where no df is wanted, if any."""
    return min(n, p) // 10 if min(n, p) >= 300 else 0


def profiles(n: int, n_special: int, n_others: int) -> bool:
    """Tell whether special columns are so few that a low-rank change is the faster."""
    return 0 < n_special <= min(n, n_others)


def projects_flat(n: int, n_flat: int, n_others: int) -> bool:
    """Tell whether QR and an SVD would cost much more than projecting by Cholesky."""
    return min(n, n_others) > max(MIN_PROFILED_COLUMNS, 2 * n_flat)


def refinement_is_free(n: int, p: int) -> bool:
    return n * p < 1e5


def chunk_rows(n: int, width: int) -> int:
    """Return the rows of a chunk: a few megabytes, and enough to repay its merge."""
    at_speed = min(16 * width, max(n // 8, 3000), 32 * BLOCK_ENTRIES // width)
    return max(2 * BLOCK_ENTRIES // width, at_speed, 1)


def block_columns(n: int) -> int:
    """Return the columns of a block: enough to repay adding up its n by n product."""
    return max(BLOCK_ENTRIES // n, min(n, 1024))


def column_blocks(n: int, index: Any) -> Iterator[Any]:
    """Split `index` into blocks of columns that are cheap to hold densely."""
    step = block_columns(n)
    return (index[start : start + step] for start in range(0, len(index), step))


def transposed_rows(n_columns: int) -> int:
    """Return how many rows can be transposed within the first levels of the cache."""
    return max(30_000 // (n_columns + 1), 16)


def sweep_cost(n: int, n_columns: int, n_entries: int, is_sparse: bool) -> float:
    """Return the cost of a sweep of descent, in multiply-adds of a plain loop."""
    return 8.0 * n_entries + 100 * n_columns + 10 * n if is_sparse else 1.5 * n_entries


def exact_cost(
    n: int, p: int, m: int, sparse_entries: int | None, by_dual: bool, n_penalties: int
) -> float:
    """Return the cost of an exact solve on m columns, in the units of `sweep_cost`."""
    size, length = (n, m) if by_dual else (m, n)
    if sparse_entries is not None and size > 8000:  # the factor would take 0.5 GB
        return float("inf")
    if n * p < 5e5:  # descent would save less than compiling it costs
        return 0.0
    product = length * size**2 / 12  # BLAS does about 12 multiply-adds at once
    if sparse_entries is not None:
        product = min(product, 30 * sparse_entries**2 / length) + 20 * size**2 + 2e6
    if by_dual:
        return 2 * product + n**3 / 4
    return (product + min(m, 1.3 * n) ** 3 / 12) / min(n_penalties, 10)


def prefers_dual(n: int, n_with_l2: int) -> bool:
    """Tell whether n equations for the residual beat one for each coefficient."""
    return n_with_l2 > max(1.5 * n, 150)


def nearly_interpolates(n: int, n_without_l2: int) -> bool:
    """Tell whether the support is so ill-conditioned that dense sweeps would crawl."""
    return n_without_l2 >= 0.8 * n


def repays_warm_start(n: int, support: int) -> bool:
    """Tell whether a start's columns, which all join the working set, are few."""
    return support <= max(n, 500)


def max_joining(p: int, support: int) -> int:
    """Return how many columns may join a working set, which then at most doubles."""
    return max(int(1.5 * p**0.5) + 8, support)


def drops_idle(n_idle: int, n_working: int) -> bool:
    """Tell whether idle columns cost more than compacting the working set would."""
    return n_idle > 50 + n_working / 4


def releases_columns(n_working: int, p: int) -> bool:
    """Tell whether the folds' gathered columns would add up to a copy of X."""
    return 8 * n_working > p > 2000


def more_checked_penalties(n_checked: int, p: int) -> int:
    """Return how many solutions the next product with X should check, in 16 MB."""
    return min(n_checked * 3 // 2 + 1, max(2_000_000 // p, 1), 32)


def is_far(n_violators: int, support: int) -> bool:
    """Tell whether so many columns are missing that an exact solve would be wasted."""
    return n_violators > support / 10


def least_sweeps(n_failed: float) -> float:
    """Return the budget that makes descent worth trying, after so many have failed."""
    return max(MIN_SWEEPS, 4 * n_failed)


def tracks_df(n_columns: int, n_penalties: int) -> bool:
    """Tell whether updating df with each column beats inverting the last factor."""
    return n_penalties > 1 or n_columns <= 60


def rebuilds(n_changed: int, n_columns: int) -> bool:
    """Tell whether a product of columns is cheaper to compute anew than to update."""
    return 2 * n_changed > n_columns


def penalties_a_call(p: int) -> int:
    """Return how many the active set may solve between chances of an interrupt."""
    return 1 + int(WORK_BETWEEN_INTERRUPTS / (5 * p * p))


def has_many_targets(n_targets: int, p: int) -> bool:
    """Tell whether the targets' own products would outweigh X'X in the moments."""
    return n_targets > max(p, 100)


def max_lanczos_vectors(n_targets: int, order: int) -> int:
    """Return how many cost about half as much as all the eigenvectors; 0 if too few."""
    return order // 3 if order >= 380 * n_targets else 0


def grows_lanczos_by_steps(n_targets: int, n: int, p: int) -> bool:
    """Tell whether small batches repay their calls, each of which reads p scales."""
    return p < 20 * n and max_lanczos_vectors(n_targets, min(n, p)) > 0


def factors_eigenvectors(n_targets: int, order: int, longer_side: int) -> bool:
    """Tell whether leaving them as factors saves a tenth of the fit, and 0.5 ms."""
    return order >= max(150, 30 * n_targets, longer_side / 40)


def wakes_second_blas(order: int) -> bool:
    """Tell whether SciPy's threads gain more than they lose to NumPy's idle ones."""
    return order > 1200


def keeps_group_kernels(n: int, n_groups: int) -> bool:
    """Tell whether a kernel for each group repays its memory, of at most 0.8 GB."""
    return n > 100 and n_groups * n * n <= 1e8 and n_groups <= 50


def spectrum_batch(n: int, p: int) -> int:
    """Return how many ridge fits a fold takes from its spectrum, within its memory."""
    return max(min(n // 8, 2_000_000 // p), 200_000 // p, 8)


def threads_folds(n_sparse_entries: int) -> bool:
    """Tell whether threads repay their wait for Python's lock.

    On dense data they never do, as they then contend with BLAS's own.
    """
    return n_sparse_entries > 1e5


def solver_batch(n: int, p: int, is_cheap: bool, has_gram: bool) -> int:
    """Return how many penalties a fold solves before the search looks at the curve.

    This weighs the cost of a call against that of running past the least error. A path
    `is_cheap` where it is long and its penalties share one factorisation.
    """
    if p <= 50:
        return 256 if is_cheap else 16
    if not is_cheap:
        return 3 if p < 1000 else 2
    return 16 if has_gram or n * p < 5e5 else 4


# Newton's method. Its X has n rows, and so many entries; k is the number of outputs.

SMALL_DRIFT = 0.02  # of η, within which an old Hessian gains about three digits a step
SLOW_RATE = 0.02  # a ratio of two decrements at which a cheap Hessian is renewed
SLOW_UPDATED_RATE = 0.25  # the same for a costly one, which is being updated
MAX_EXTRAPOLATION = 0.2  # in log t, along a path


def newton_joining_ratio(n: int, p: int) -> float:
    """Return the gradient, over its L1 weight, from which a column joins a Hessian."""
    return 0.6 if n > 20 * p else 0.8


def copies_predictors(n: int, p: int, is_plain: bool) -> bool:
    """Tell whether X is small, or is wide and would else be converted in every pass."""
    return n * p <= (4 * BLOCK_ENTRIES if n > p else SMALL_ENTRIES) or (
        n < 5 * p and not is_plain
    )


def newton_chunk_rows(n_columns: int) -> int:
    """Return how many rows stay in the cache, or else repay adding up their product."""
    return max(
        BLOCK_ENTRIES // 4 // n_columns,
        min(4 * n_columns, 8 * BLOCK_ENTRIES // n_columns),
        1,
    )


def screens(n: int, p: int, n_entries: int) -> bool:
    """Tell whether passes over all p columns would cost more than gathering a few."""
    return p > 300 and n_entries > 1e5 and (p > n / 2 or n_entries < n * p / 10)


def takes_components(n: int, p: int, is_sparse: bool) -> bool:
    return p > 1.5 * n and n <= (1000 if is_sparse else 2000)


def keeps_all_columns(n: int, m: int) -> bool:
    """Tell whether a Hessian of all m coefficients costs less than choosing some."""
    return m <= 16 or n * m * m < 1e6


def _hessian_in_steps(n: int, column: float, n_columns: int, m: int) -> float:
    """Return the cost of a Hessian of m coefficients, over that of a step with it.

    A `column` has so many entries on average, and all outputs have `n_columns`.
    """
    hessian = column * m * (m / 8 + 10)
    if column < 0.9 * n:  # sparse, and those in use are often the fullest
        hessian = 3 * column * n_columns + 4 * n * (m * column / n + 2) ** 2
    return hessian / (2 * column * n_columns + 50 * n + m**3 / 3 + 3e5)


def roughens_hessian(n: int, column: float, n_columns: int, m: int) -> bool:
    return n * m * m > 1e7 and _hessian_in_steps(n, column, n_columns, m) > 0.7


def hessian_stride(n_effective: float, m: int) -> int:
    """Return one in how many rows give a Hessian that gains a digit or so a step."""
    stride = int(n_effective / max(25 * m, 3000))
    return max(stride, 1)


def hessian_updates(n: int, column: float, n_columns: int, m: int, stride: int) -> int:
    """Return how many updated steps cost about as much as a new Hessian would."""
    ratio = _hessian_in_steps(n, column, n_columns, m) / stride
    return int(3 * ratio) + (stride > 1) if ratio > 1.5 or stride > 1 else 0


def df_tolerance(n: int, m: int) -> float:
    """Return the relative error in df for which one more Hessian is computed."""
    return 1e-6 if n * m * m < 1e7 else 1e-3


def max_newton_joining(n: int, p: int, support: int) -> int:
    """Like `max_joining`. Tall rows make each round costly, and violators real."""
    return max(max_joining(p, support), min(n // 100, 200))


def prefers_hessian(n: int, column_entries: float, k: int, m: int) -> bool:
    """Tell whether the active set on m coefficients beats sweeps over their columns."""
    return m <= 300 or (affords_hessian(m) and m * m < 400 * column_entries * k)


def affords_hessian(m: int) -> bool:
    return m <= 5000


def newton_iterates(m: int) -> bool:
    """Tell whether conjugate gradients should be tried before a Hessian of order m."""
    return m > 500


def products_before_hessians(m: int, k: int) -> float:
    """Return how many steps of conjugate gradients cost as much as a direct fit."""
    return m * max(k, 2) / 6 if affords_hessian(m) else float("inf")


def count_near_rows(n: int, m: int) -> int:
    """Return the size of a sample whose quantile fit leaves as many rows in doubt."""
    size = int((3 * n) ** (2 / 3) * m ** (1 / 3))
    return size if 3 * size < n > 2000 else n


def prefers_simplex(n: int, m: int) -> bool:
    """Tell whether some 5 m passes over dense rows beat some hundred Hessians."""
    n_rows = count_near_rows(n, m)
    return m <= 500 and n_rows * m <= 1e7 and n_rows * m * m <= 1e9


def prefers_leave_one_out(n: int, p: int, k: int) -> bool:
    """Tell whether the rows' leverages cost less than iterating in five folds."""
    return k * min(n, p) <= 500


def releases_rows(n: int) -> bool:
    """Tell whether the folds' residuals would add up to a good part of a tall X."""
    return n > 50_000


def moves_of_an_iteration(
    n_included: float, is_conditional: bool
) -> tuple[int, int, int]:
    """Return the sampler's jumps, its cycles given the effects, and the jumps in each.

    The cycles grow with k, to repay the factorisation that follows them. Twice as many
    gave about the same error for the time.
    """
    k = n_included + 1.5
    if not is_conditional:
        return int(1.5 * k), 0, 0
    return int(k), int(0.15 * k) + 5, int(1.5 * k)


def iteration_cost(
    r: int, n_included: float, n_bounded: int, n_jumps: int, n_cheap_moves: int
) -> float:
    """Return the cost of an iteration of the sampler, in multiply-adds."""
    k = n_included + 2
    integrated = (n_jumps / 2 + k) * (k * (r + 2 * k) + 1000)
    return integrated + (10 * n_bounded + 2 * n_cheap_moves) * (r + 300)


# Search budgets. These decide how many penalties are tried, and can change the choice.

MAX_FEATURES_OF_WHOLE_PATH = 150  # up to here a search never stops at a rise
MAX_FEATURES_OF_WHOLE_TAIL = 100
MAX_ROWS_OF_LONG_PATH = 400  # up to here a wide search goes on to a large support
RIDGE_STRIDE, L1_STRIDE = 2, 3  # through a grid, where each point is a solve of its own
WORK_OF_A_ROUND = 4e9  # of the sampler, between chances of an interrupt
MAX_SAMPLING_WORK = 6e10  # some ten seconds
MAX_CORRECTED_COEFS, MAX_CORRECTED_ROWS = 500, 2000  # a second or two of sampling
MAX_SAMPLED_FLAT = 3  # features; more are regressed on the others by ridge
FEW_SAMPLED_COLUMNS = 20  # for which finer probabilities are cheap
EVIDENCE_STRIDE = 4  # the same for the evidence, whose maximum is then polished


def sampling_leeway(work: float, q: int, r: int) -> float:
    """Return the factor by which the sampler's error may exceed its goal.

    It grows slowly with the work done, and starts later on wide data, whose inclusion
    probabilities are the main result.
    """
    return min(max(work / min(1e7 + 3e3 * max(q - r, 0) * r, 1e9), 1) ** 0.25, 3)


def affords_least_squares(n: int, p: int) -> bool:
    """Tell whether a fit of all columns is a cheap and steady guide to the noise."""
    return p < 0.9 * n and p <= 3000
