"""The solvers' compiled loops. They share a file, as numba's cache watches only it.

Importing this module imports numba, so it happens only when a kernel is needed.
"""

from typing import Any

import numpy as np

from .._compile import helper, kernel
from .._linalg import Array

ROUNDING = 1e-14  # of a gradient, relative to the terms that it sums
MEMORY = 8  # the sweeps that Anderson acceleration mixes
BLOCK = 24  # columns that join a factor in one pass over it


@helper
def _violation(slope: float, w: float, l1: float, lower: float, upper: float) -> float:
    """Return the signed rate at which moving w would lower the objective, or 0."""
    up = slope - (l1 if w >= 0 else -l1)
    down = slope - (l1 if w > 0 else -l1)
    if up > 0 and w < upper:
        return up
    return down if down < 0 and w > lower else 0.0


@kernel
def kkt_ratios(
    gradients: Array, l1: Array, slope: Array, ts: Array, floor: Array, box: Any
) -> Array:
    """Return each feasible gradient over its L1 weight: past 1, a zero must move."""
    lower, upper = box
    ratios = np.empty(gradients.shape)
    for i in range(len(ts)):
        for j in range(len(l1)):
            g = gradients[i, j]
            push = g if upper[j] > 0 else 0.0
            pull = -g if lower[j] < 0 else 0.0
            most = push if push > pull else pull
            ratios[i, j] = most / (l1[j] + ts[i] * slope[j] + floor[j])
    return ratios


@helper
def forward(factor: Array, k: int, x: Array) -> None:
    """Solve ``R'z = x`` in place, two rows of R at a time."""
    for i in range(0, k - 1, 2):
        a = x[i] = x[i] / factor[i, i]
        b = x[i + 1] = (x[i + 1] - a * factor[i, i + 1]) / factor[i + 1, i + 1]
        row, below = np.uint64(i), np.uint64(i + 1)
        for j in range(np.uint64(i + 2), np.uint64(k)):
            x[j] -= a * factor[row, j] + b * factor[below, j]
    if k % 2:
        x[k - 1] /= factor[k - 1, k - 1]


@helper
def backward(factor: Array, k: int, z: Array, x: Array) -> None:
    """Solve ``Rx = z``, two rows of R at a time."""
    if k % 2:
        x[k - 1] = z[k - 1] / factor[k - 1, k - 1]
    for i in range(k - k % 2 - 2, -1, -2):
        a, b = z[i], z[i + 1]
        row, below = np.uint64(i), np.uint64(i + 1)
        for j in range(np.uint64(i + 2), np.uint64(k)):
            a -= factor[row, j] * x[j]
            b -= factor[below, j] * x[j]
        x[i + 1] = b / factor[i + 1, i + 1]
        x[i] = (a - factor[i, i + 1] * x[i + 1]) / factor[i, i]


@helper
def _substitute(factor: Array, first: int, last: int, x: Array) -> None:
    """Like `forward`, within a small block on the diagonal of R."""
    for i in range(np.uint64(first), np.uint64(last)):
        total = x[i]
        for row in range(np.uint64(first), i):
            total -= x[row] * factor[row, i]
        x[i] = total / factor[i, i]


@helper
def _eliminate(factor: Array, first: int, k: int, x: Array, y: Array) -> None:
    """Subtract four rows of R from two vectors, three times as fast as one by one."""
    a, b = np.uint64(first), np.uint64(first + 1)
    c, d = np.uint64(first + 2), np.uint64(first + 3)
    xa, xb, xc, xd, ya, yb, yc, yd = x[a], x[b], x[c], x[d], y[a], y[b], y[c], y[d]
    for j in range(np.uint64(first + 4), np.uint64(k)):
        ra, rb, rc, rd = factor[a, j], factor[b, j], factor[c, j], factor[d, j]
        x[j] -= xa * ra + xb * rb + xc * rc + xd * rd
        y[j] -= ya * ra + yb * rb + yc * rc + yd * rd


@helper
def _project(
    gram: Array, factor: Array, order: Array, k: int, columns: Array, block: Array
) -> None:
    """Start new columns of R: `forward` on those of the Gram, in one pass over R."""
    size = len(columns)
    for c in range(size + size % 2):
        for i in range(k):
            block[c, i] = gram[columns[c], order[i]] if c < size else 0.0
    for first in range(0, k, 4):
        last = first + 4 if first + 4 < k else k
        for c in range(size):
            _substitute(factor, first, last, block[c])
        for c in range(0, size if last < k else 0, 2):
            _eliminate(factor, first, k, block[c], block[c + 1])


@helper
def _append(
    gram: Array,
    l2: Array,
    factor: Array,
    order: Array,
    k: int,
    x: Array,
    earlier: Array,
) -> float:
    """Extend R by column ``order[k]``. Return the share of it that is new.

    `x` is its projection, and the `earlier` columns have joined R since that was found.
    """
    j = order[k]
    for c in range(len(earlier)):
        i = k - len(earlier) + c
        total = gram[j, order[i]]
        for row in range(i):
            total -= earlier[c, row] * x[row]
        x[i] = total / factor[i, i]
    whole = pivot = gram[j, j] + l2[j]
    for i in range(k):
        factor[i, k] = x[i]
        pivot -= x[i] * x[i]
    # A dependent column gets a tiny pivot: the next step then runs along the null
    # direction until some coefficient leaves.
    factor[k, k] = np.sqrt(pivot if pivot > ROUNDING * whole else ROUNDING * whole)
    return pivot / whole


@helper
def remove(factor: Array, order: Array, k: int, gone: int, z: Array) -> None:
    """Delete a column of R by Givens rotations, which turn z as well."""
    one = np.uint64(1)
    for i in range(np.uint64(gone + 1)):
        for j in range(np.uint64(gone), np.uint64(k - 1)):
            factor[i, j] = factor[i, j + one]
    for i in range(gone, k - 1):
        a, b = factor[i, i], factor[i + 1, i + 1]
        length = np.sqrt(a * a + b * b)
        c, s = a / length, b / length
        row, below = np.uint64(i), np.uint64(i + 1)
        for j in range(row, np.uint64(k - 1)):
            a, b = factor[row, j], factor[below, j + one]
            factor[row, j] = c * a + s * b
            factor[below, j] = c * b - s * a
        z[i], z[i + 1] = c * z[i] + s * z[i + 1], c * z[i + 1] - s * z[i]
        order[i] = order[i + 1]


@helper
def _shrinkage(
    l2: Array, factor: Array, order: Array, k: int, i: int, x: Array
) -> float:
    """Return what column i of R adds to ``trace(diag(l2) inv(R'R))``."""
    for row in range(k):
        x[row] = 1.0 if row == i else 0.0
    forward(factor, k, x)
    backward(factor, k, x, x)
    total = 0.0
    for row in range(k):
        total += l2[order[row]] * x[row] * x[row]
    return total / x[i]


@helper
def _gradient(
    gram: Array, xty: Array, coef: Array, support: Array, out: Array
) -> float:
    """Write ``xty - gram coef``, four rows at a time. Return ``sum |x_j| |w_j|``."""
    m, count, size = len(coef), 0, 0.0
    for j in range(m):
        out[j] = xty[j]
        if coef[j] != 0:
            support[count] = j
            count += 1
            size += abs(coef[j]) * np.sqrt(gram[j, j])
    for i in range(0, count - 3, 4):
        a, b, c, d = support[i], support[i + 1], support[i + 2], support[i + 3]
        wa, wb, wc, wd = coef[a], coef[b], coef[c], coef[d]
        for j in range(m):
            out[j] -= (
                wa * gram[a, j] + wb * gram[b, j] + wc * gram[c, j] + wd * gram[d, j]
            )
    for i in range(count - count % 4, count):
        a = support[i]
        wa = coef[a]
        for j in range(m):
            out[j] -= wa * gram[a, j]
    return size


@helper
def _pick(
    gram: Array, l2: Array, waiting: Array, errors: Array, gain: Array, joining: Array
) -> int:
    """Fill `joining` with the worst violators, and return how many there are.

    Each is judged after a step in the earlier ones, which skips near copies.
    """
    for n_picked in range(len(joining)):
        best, top = -1, 0.0
        for c in range(len(waiting)):
            j = waiting[c]
            if j >= 0 and (gain[c] > 0) == (errors[j] > 0):
                score = abs(gain[c]) / np.sqrt(gram[j, j] + l2[j])
                if score > top:
                    best, top = c, score * (1 + 1e-8)  # the first of copies wins
        if best < 0:
            return n_picked
        j = joining[n_picked] = waiting[best]
        move, waiting[best] = gain[best] / (gram[j, j] + l2[j]), -1
        for c in range(len(waiting)):
            gain[c] -= move * gram[j, waiting[c]]
    return len(joining)


@helper
def _gains_more(
    factor: Array, k: int, step: Array, length: float, z: Array, out: Array
) -> bool:
    """Tell whether `step` beats this length of Newton's, and write ``z - R step``.

    Up to a constant, the objective is half the square of that.
    """
    gain = 0.0
    for i in range(k):
        left = z[i]
        for j in range(np.uint64(i), np.uint64(k)):
            left -= factor[i, j] * step[j]
        out[i] = left
        gain += ((1 - length) * z[i]) ** 2 - left * left
    return gain > 0


@kernel
def active_set(
    data: Any,
    l1s: Array,
    l2: Array,
    box: Any,
    state: Any,
    sizes: Any,
    options: Any,
    out: Any,
) -> tuple[int, float, int]:
    """Solve exactly for each row of L1 weights, keeping a Cholesky factor R.

    This is an active-set method like feature-sign search (Lee, Battle, Raina & Ng
    2007). R covers the k coefficients that are free to move, listed in `order`; `sign`
    is 0 for the others. Each round steps towards ``inv(R'R) (X'y - l1 sign)``, dropping
    what reaches a kink or a bound, and then lets the worst violators in. Returns k,
    the shrinkage (k less the degrees of freedom), and the most rounds taken.
    """
    gram, xty, norms, y_norm = data
    lower, upper = box
    coef, sign, factor, order = state
    k, shrunk = sizes
    tol, max_iter, track = options
    coefs, dfs = out
    m, most = len(coef), 0
    slope, z, x, gain = np.empty(m), np.empty(m), np.empty(m), np.empty(m)
    waiting, joining = np.empty(m, np.int64), np.empty(m, np.int64)
    block, scratch = np.empty((BLOCK, m)), np.empty(m)

    count = 0  # take in a start that R does not cover yet
    for j in range(m):
        if sign[j] == 0 and coef[j] != 0 and lower[j] < coef[j] < upper[j]:
            joining[count] = j
            count += 1
    done = 0
    while done < count:
        first, columns = k, joining[done : min(done + BLOCK, count)]
        _project(gram, factor, order, k, columns, block)
        for c in range(len(columns)):
            order[k] = j = columns[c]
            for i in range(first if c > k - first else 0):  # close the gap in the block
                block[k - first, i] = block[c, i]
            new = _append(
                gram, l2, factor, order, k, block[k - first], block[: k - first]
            )
            if new > 1e-10 and k + 2 < len(factor):
                k += 1
                sign[j] = 1.0
                shrunk += (
                    _shrinkage(l2, factor, order, k, k - 1, scratch) if track else 0.0
                )
            else:
                coef[j] = 0.0
        done += BLOCK
    size = _gradient(gram, xty, coef, waiting, slope)

    for step in range(len(l1s)):
        l1, rounds, stalls = l1s[step], 0, 0
        while True:
            floor, unsettled, count = ROUNDING * (y_norm + size), False, 0
            for j in range(m):
                w = coef[j]
                error = _violation(slope[j] - l2[j] * w, w, l1[j], lower[j], upper[j])
                if sign[j] != 0 and w != 0:
                    sign[j] = 1.0 if w > 0 else -1.0
                if abs(error) > tol * l1[j] + floor * norms[j]:
                    if sign[j] != 0:
                        unsettled = True
                    else:
                        waiting[count], gain[count], z[j] = j, error, error
                        count += 1
            if unsettled and rounds + stalls == 0:
                count = 0  # first follow the change of penalty
            elif count == 0 and (not unsettled or stalls > 3):
                break
            stalls = 0 if count else stalls + 1
            rounds += count > 0
            if rounds > max_iter:
                break

            before, room = k, min(8 + k // 2, len(factor) - 1 - k)
            n_joining = _pick(gram, l2, waiting[:count], z, gain, joining[:room])
            for entered in range(n_joining):
                place = entered % BLOCK
                if place == 0:
                    columns = joining[entered : min(entered + BLOCK, n_joining)]
                    _project(gram, factor, order, k, columns, block)
                order[k] = j = joining[entered]
                new = _append(gram, l2, factor, order, k, block[place], block[:place])
                if new < 1e-7 and entered:
                    break
                # Dependent columns magnify rounding, and here no kink would stop it.
                if new < 1e-10 and l1[j] == 0 and abs(z[j]) < 1e3 * floor * norms[j]:
                    break
                k += 1
                shrunk += (
                    _shrinkage(l2, factor, order, k, k - 1, scratch) if track else 0.0
                )
                sign[j] = 1.0 if (coef[j] if coef[j] != 0 else z[j]) > 0 else -1.0

            if k == before and not unsettled and k + 1 < len(factor):
                break

            for i in range(k):
                j = order[i]
                z[i] = slope[j] - l2[j] * coef[j] - l1[j] * sign[j]
            forward(factor, k, z)
            walls, reach, has_arrived = gain, 1.0, False
            while k > 0 and not has_arrived:
                backward(factor, k, z, x)
                length, blocked, n_blocked = 1.0, -1, 0
                for i in range(k):
                    j = order[i]
                    walls[i] = upper[j] if x[i] > 0 else lower[j]
                    if l1[j] > 0 and x[i] * sign[j] < 0:
                        walls[i] = 0.0
                    room = abs(walls[i] - coef[j])
                    n_blocked += room < reach * abs(x[i])
                    if x[i] != 0 and room <= length * abs(x[i]):
                        length, blocked = room / abs(x[i]), i
                # Where many would stop in turn, try to step past them all at once.
                clipped, leaps = block[0], False
                if n_blocked > 2:
                    for i in range(k):
                        room = walls[i] - coef[order[i]]
                        clipped[i] = reach * x[i]
                        if abs(room) <= abs(clipped[i]):
                            clipped[i] = room
                    leaps = _gains_more(factor, k, clipped, length, z, block[1])
                    reach /= 1 if leaps else 2
                has_arrived = blocked < 0
                for i in range(k):
                    z[i] = block[1, i] if leaps else (1 - length) * z[i]
                for i in range(k - 1, -1, -1):
                    j = order[i]
                    if clipped[i] == walls[i] - coef[j] if leaps else i == blocked:
                        coef[j], sign[j] = walls[i], 0.0
                        shrunk -= (
                            _shrinkage(l2, factor, order, k, i, scratch)
                            if track
                            else 0.0
                        )
                        remove(factor, order, k, i, z)
                        k -= 1
                    else:
                        coef[j] += clipped[i] if leaps else length * x[i]
            size = _gradient(gram, xty, coef, waiting, slope)

        most = rounds if rounds > most else most
        dfs[step] = k - shrunk
        for j in range(m):
            coefs[step, j] = w = coef[j]
            is_tie = l1[j] > 0 or lower[j] == 0 or upper[j] == 0
            if is_tie and sign[j] != 0 and abs(w) * norms[j] <= 10 * floor:
                coefs[step, j], dfs[step] = 0.0, np.nan  # it is only rounding error
    return k, shrunk, most


@helper
def _extrapolate(
    results: Array, moves: Array, overlaps: Array, slot: int, kept: int, state: Array
) -> None:
    """Anderson: mix the last results with the weights that best cancel their moves."""
    for a in range(kept):
        total = 0.0
        for j in range(moves.shape[1]):
            total += moves[a, j] * moves[slot, j]
        overlaps[a, slot] = overlaps[slot, a] = total
    mix, system = overlaps[-1], overlaps[MEMORY:]  # scratch rows
    for a in range(kept):
        mix[a] = 1.0
        for b in range(kept):
            system[a, b] = overlaps[a, b]
        system[a, a] += 1e-8 * overlaps[a, a] + 1e-300
    for a in range(kept):  # Gauss-Jordan
        for b in range(kept):
            ratio = system[b, a] / system[a, a] if b != a else 0.0
            mix[b] -= ratio * mix[a]
            for c in range(kept):
                system[b, c] -= ratio * system[a, c]
    total = 0.0
    for a in range(kept):
        mix[a] /= system[a, a]
        total += mix[a]
    for a in range(kept):
        share = mix[a] / total
        for j in range(len(state)):
            state[j] = share * results[a, j] + (state[j] if a else 0.0)


@kernel
def sweep(
    storage: Any,
    indices: Array | None,
    problem: Any,
    state: Array,
    history: Any,
    max_sweeps: int,
) -> tuple[int, float]:
    """Soft-threshold each coefficient in turn, until all violations are within slack.

    This is coordinate descent, ``w_j = S(x_j'r + x_j'x_j w_j, l1) / (x_j'x_j + l2)``
    (Friedman, Hastie & Tibshirani 2010), with Anderson acceleration (Bertrand & Massias
    2021). `state` holds the coefficients and then the residual. Returns the sweeps,
    and the worst violation over its slack, which is at most 1 only on convergence.
    """
    data, indptr, along_axis, axis = storage
    squares, l1, l2, lower, upper, slack = problem
    results, moves, overlaps = history
    m, count, best, worst = len(along_axis), 0, np.inf, 0.0
    residual = state[m:]
    for done in range(max_sweeps):
        is_full = worst <= 1 or done % 6 == 0  # the other sweeps skip the zeros
        slot, objective, worst = count % MEMORY, 0.0, 0.0
        shift = 0.0  # the true residual is residual + shift * axis
        for j in range(m):
            w, moves[slot, j] = state[j], 0.0
            if w == 0 and not is_full:
                continue
            start, size = np.uint64(indptr[j]), np.uint64(indptr[j + 1] - indptr[j])
            slope = shift * along_axis[j]
            for i in range(size):
                row = i if indices is None else indices[start + i]
                slope += data[start + i] * residual[row]
            error = abs(_violation(slope - l2[j] * w, w, l1[j], lower[j], upper[j]))
            error = error / slack[j] if lower[j] <= w <= upper[j] else 2.0
            worst = error if error > worst else worst
            if error > 0.01:
                pull, cut = slope + squares[j] * w, l1[j]
                new = pull - cut if pull > cut else pull + cut if pull < -cut else 0.0
                new /= squares[j] + l2[j]
                new = (
                    lower[j] if new < lower[j] else upper[j] if new > upper[j] else new
                )
                step = new - w
                state[j], moves[slot, j] = new, step * np.sqrt(squares[j] + l2[j])
                shift += step * along_axis[j]
                for i in range(size):
                    row = i if indices is None else indices[start + i]
                    residual[row] -= step * data[start + i]
            objective += abs(state[j]) * (l1[j] + l2[j] * abs(state[j]) / 2)
        for i in range(len(axis)):
            residual[i] += shift * axis[i]
            objective += residual[i] * residual[i] / 2
        if count > 1 and objective > best * (1 + 1e-13):  # a bad guess: go back
            for j in range(len(state)):
                state[j] = results[(count - 1) % MEMORY, j]
            count, worst = 0, 2.0
            continue
        if worst <= 1 and is_full:
            return done + 1, worst
        best, count = objective, count + 1
        for j in range(len(state)):
            results[slot, j] = state[j]
        if done + 1 < max_sweeps:
            kept = count if count < MEMORY else MEMORY
            _extrapolate(results, moves, overlaps, slot, kept, state)
    return max_sweeps, worst + 1
