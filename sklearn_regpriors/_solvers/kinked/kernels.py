"""The compiled simplex method, for ``Σ max(low r, high r) + Σ l2 w² / 2``.

The residuals are ``r = y - A'w``. A *basis* has a direction for each coefficient. Each
one either moves a single row off its kink and holds the others on theirs, or is *free*:
it holds them all, and is orthonormal to the other directions in the metric l2 (Best
1984). A step passes as many kinks as it gains by (Barrodale & Roberts 1973).

Each direction is followed by its image under a root of AA', which gives its length.
"""

from typing import Any

import numpy as np

from ..._compile import helper, kernel
from ..._linalg import Array

FREE, UNUSED = -1, -2  # in place of a direction's row; the latter holds no kink yet
ROUNDING = 1e-13  # of a sum, relative to its terms
LEAST_PIVOT = 1e-6  # likewise, of a row that joins the first basis


@helper
def _dot(a: Array, b: Array) -> float:
    total = 0.0
    for j in range(len(a)):
        total += a[j] * b[j]
    return total


@helper
def _add(target: Array, factor: float, vector: Array) -> None:
    for j in range(len(target)):
        target[j] += factor * vector[j]


@helper
def _size(sizes: Array, direction: Array) -> float:
    total = 0.0
    for j in range(len(sizes)):
        total += sizes[j] * abs(direction[j])
    return total


@helper
def _set_slope(A: Array, slopes: Array, gradient: Array, i: int, slope: float) -> None:
    change, slopes[i] = slope - slopes[i], slope
    for j in range(len(gradient)):
        gradient[j] += change * A[j, i]


@helper
def _overlaps(A: Array, i: int, basis: Array, row: Array, out: Array) -> None:
    """Write the rate at which each direction moves row i."""
    for j in range(len(row)):
        row[j] = A[j, i]
    for k in range(len(out)):
        out[k] = _dot(row, basis[k])


@helper
def _pivot(basis: Array, overlaps: Array, k: int) -> None:
    """Make direction k the only one that moves the row with these overlaps."""
    for j in range(basis.shape[1]):
        basis[k, j] /= overlaps[k]
    for other in range(len(basis)):
        if other != k and overlaps[other] != 0:
            _add(basis[other], -overlaps[other], basis[k])


@helper
def _gather_free(basis: Array, rows: Array, overlaps: Array, scratch: Array) -> int:
    """Reflect the free directions so that only one overlaps the row. Return it."""
    best, squares = -1, 0.0
    for k in range(len(rows)):
        if rows[k] == FREE:
            squares += overlaps[k] ** 2
            if best < 0 or abs(overlaps[k]) > abs(overlaps[best]):
                best = k
    length = np.sqrt(squares) if overlaps[best] > 0 else -np.sqrt(squares)
    overlaps[best] += length
    factor = 1 / (length * overlaps[best])
    for j in range(len(scratch)):
        scratch[j] = 0.0
    for k in range(len(rows)):
        if rows[k] == FREE:
            _add(scratch, overlaps[k], basis[k])
    for k in range(len(rows)):
        if rows[k] == FREE:
            _add(basis[k], -factor * overlaps[k], scratch)
            overlaps[k] = 0.0
    overlaps[best] = -length
    return best


@helper
def _try_to_free(
    basis: Array, rows: Array, k: int, l2: Array, sizes: Array, pull: Array
) -> bool:
    """Free direction k, unless the L2 penalty is level along it."""
    reach = 0.0
    for j in range(len(l2)):
        pull[j] = l2[j] * basis[k, j]
        reach += (l2[j] > 0) * sizes[j] * abs(basis[k, j])
    if reach <= 1e3 * ROUNDING * _size(sizes, basis[k]):
        return False
    length = np.sqrt(_dot(pull, basis[k]))
    for j in range(basis.shape[1]):
        basis[k, j] /= length
    for other in range(len(rows)):
        if other != k:
            _add(basis[other], -_dot(pull, basis[other]) / length, basis[k])
    rows[k] = FREE
    return True


@helper
def _multiply(A: Array, direction: Array, used: Array, out: Array) -> None:
    """Write ``A' direction``, four columns at a time."""
    count = 0
    for j in range(len(A)):
        used[count] = j
        count += direction[j] != 0
    for i in range(len(out)):
        out[i] = 0.0
    for s in range(0, count - 3, 4):
        a, b, c, d = used[s], used[s + 1], used[s + 2], used[s + 3]
        wa, wb, wc, wd = direction[a], direction[b], direction[c], direction[d]
        for i in range(len(out)):
            out[i] += wa * A[a, i] + wb * A[b, i] + wc * A[c, i] + wd * A[d, i]
    for s in range(count - count % 4, count):
        _add(out, direction[used[s]], A[used[s]])


@helper
def _pass_kinks(
    problem: Any, state: Any, line: Any, kinks: Any, count: int, fall: float
) -> tuple[int, float, float]:
    """Pass those kinks after which the objective still falls, by quickselect.

    Return the row at whose kink it stops, or -1; that place; and the rate of fall
    there, less the curvature's part.
    """
    (A, low, high), (slopes, gradient) = problem, state
    (rates, curvature, least), (index, places) = line, kinks
    first, last = 0, count
    while first < last:
        middle = (first + last) // 2
        i, place = index[middle], places[middle]
        index[middle], places[middle] = index[last - 1], places[last - 1]
        split, lost = first, 0.0
        for c in range(first, last - 1):
            other, at = index[c], places[c]
            if at < place or (at == place and other < i):
                index[c], places[c] = index[split], places[split]
                index[split], places[split] = other, at
                lost += (high[other] - low[other]) * abs(rates[other])
                split += 1
        if fall - lost - curvature * place <= least:
            last = split
            continue
        for c in range(first, split):
            other = index[c]
            slope = low[other] if rates[other] > 0 else high[other]
            _set_slope(A, slopes, gradient, other, slope)
        fall -= lost + (high[i] - low[i]) * abs(rates[i])
        if fall - curvature * place <= 2 * least:
            return i, place, fall
        _set_slope(A, slopes, gradient, i, low[i] if rates[i] > 0 else high[i])
        first, last = split, last - 1
    return -1, 0.0, fall


@kernel
def simplex(
    data: Any, state: Any, basis: Array, ties: Array, max_steps: int
) -> tuple[int, Array]:
    """Return the steps taken, and each direction's row. `slopes` end as multipliers.

    The rows `ties` are on their kinks, and the others' residuals must not be 0.
    """
    A, low, high, l2, entry_sizes, gradient_sizes = data
    coef, residuals, slopes, gradient = state
    (m, n), problem = A.shape, (A, low, high)
    rows, used = np.full(m, UNUSED), np.empty(m + 1, np.int64)
    overlaps, row, direction = np.empty(m), np.empty(m), np.empty(2 * m)
    rates, places, index = np.empty(n), np.empty(n), np.empty(n, np.int64)
    is_held = np.zeros(n, np.bool_)

    for i in ties:
        _overlaps(A, i, basis, row, overlaps)
        best, top = -1, LEAST_PIVOT
        for k in range(m):
            share = abs(overlaps[k]) / _size(entry_sizes, basis[k])
            if rows[k] == UNUSED and share > top:
                best, top = k, share
        if best >= 0:
            _pivot(basis, overlaps, best)
            rows[best], is_held[i], residuals[i] = i, True, 0.0
            _set_slope(A, slopes, gradient, i, 0.0)
    for k in range(m):
        if rows[k] == UNUSED:
            _try_to_free(basis, rows, k, l2, entry_sizes, row)

    steps, reach = 0, np.inf  # how far a step is expected to go
    while steps < max_steps:
        # Take Newton's step in the free directions, or else the steepest edge.
        edge, top, is_settled = -1, 0.0, True
        for k in range(m):
            overlaps[k] = excess = _dot(gradient, basis[k])
            if rows[k] >= 0:
                excess = max(-excess - high[rows[k]], excess + low[rows[k]], 0.0)
            if excess == 0 or abs(excess) <= ROUNDING * _size(gradient_sizes, basis[k]):
                continue
            is_settled &= rows[k] != FREE
            score = excess * excess / _dot(basis[k, m:], basis[k, m:])
            if score > top:
                edge, top = k, score
        if edge < 0:
            break
        steps += 1
        if is_settled:
            i = rows[edge]
            if i >= 0:
                is_held[i] = False
                slope = low[i] if overlaps[edge] > 0 else high[i]
                _set_slope(A, slopes, gradient, i, slope)
            rows[edge] = UNUSED
            _try_to_free(basis, rows, edge, l2, entry_sizes, row)
        is_newton = not is_settled or rows[edge] == FREE
        for j in range(2 * m):
            direction[j] = 0.0
        for k in range(m):
            if rows[k] == FREE if is_newton else k == edge:
                _add(direction, _dot(gradient, basis[k]), basis[k])

        _multiply(A, direction, used, rates)
        curvature = 0.0
        for j in range(m if is_newton else 0):
            curvature += l2[j] * direction[j] ** 2
        fall = _dot(gradient, direction)
        line = rates, curvature, 0.1 * ROUNDING * _size(gradient_sizes, direction)
        least_rate = 100 * ROUNDING * _size(entry_sizes, direction)
        norm = np.sqrt(_dot(direction[m:], direction[m:]))
        horizon, stop, length = 4 * reach / norm, -1, 0.0
        for attempt in range(5):  # look only at the near kinks, and then further
            horizon = min(horizon if attempt < 4 else np.inf, fall / curvature)
            count = 0
            for i in range(n):
                if abs(residuals[i]) <= horizon * abs(rates[i]):
                    is_ahead = slopes[i] == (high[i] if rates[i] > 0 else low[i])
                    if is_ahead and abs(rates[i]) > least_rate and not is_held[i]:
                        index[count] = i
                        places[count] = max(residuals[i] / rates[i], 0.0)
                        count += 1
            stop, length, fall = _pass_kinks(
                problem, (slopes, gradient), line, (index, places), count, fall
            )
            if stop >= 0 or fall / curvature <= horizon:
                break
            horizon *= 10
        if stop < 0:
            length = fall / curvature
        if not 0 <= length < np.inf:  # the fall was only rounding error
            break

        reach = max(length * norm, 0.5 * reach if reach < np.inf else 0.0)
        _add(residuals, -length, rates)
        for j in range(m):
            coef[j] += length * direction[j]
            gradient[j] -= length * direction[j] * l2[j]
        if stop >= 0:
            _overlaps(A, stop, basis, row, overlaps)
            if is_newton:
                edge = _gather_free(basis, rows, overlaps, direction)
            _pivot(basis, overlaps, edge)
            rows[edge], is_held[stop], residuals[stop] = stop, True, 0.0
            _set_slope(A, slopes, gradient, stop, 0.0)

    for k in range(m):
        if rows[k] >= 0:
            slopes[rows[k]] = -_dot(gradient, basis[k])
    return steps, rows
