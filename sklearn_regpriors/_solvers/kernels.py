"""The solvers' compiled loops.

Importing this module imports numba, so it happens only when a kernel is needed.
"""

from typing import Any

import numpy as np

from .._compile import helper, in_place_kernel, kernel
from .._linalg import Array
from .cholesky import BLOCK, ROUNDING, backward, forward, join, remove, shrinkage

MEMORY = 8  # the sweeps that Anderson acceleration mixes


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
    gram: Array,
    l2: Array,
    waiting: Array,
    errors: Array,
    gain: Array,
    joining: Array,
    weights: Array,
) -> int:
    """Fill `joining` with the worst violators, and return how many there are.

    Each is judged after a step in the earlier ones, which skips near copies.
    """
    for c in range(len(waiting)):
        j = waiting[c]
        weights[c] = (1 if errors[j] > 0 else -1) / np.sqrt(gram[j, j] + l2[j])
    for n_picked in range(len(joining)):
        best, top = -1, 0.0
        for c in range(len(waiting)):
            score = gain[c] * weights[c]
            if score > top:
                best, top = c, score * (1 + 1e-8)  # the first of copies wins
        if best < 0:
            return n_picked
        j = joining[n_picked] = waiting[best]
        move, weights[best] = gain[best] / (gram[j, j] + l2[j]), 0.0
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
        out[i], other = left, (1 - length) * z[i]
        gain += other * other - left * left
    return gain > 0


@helper
def _descend(
    l1: Array, l2: Array, box: Any, state: Any, k: int, track: bool, vectors: Array
) -> tuple[int, float]:
    """Take Newton's step on the active set, dropping what reaches a kink or a bound.

    The first of `vectors` holds ``inv(R')`` times the descent direction, and the others
    are scratch. Returns k, and the shrinkage that has left.
    """
    (lower, upper), (coef, sign, factor, order) = box, state
    z, newton, walls = vectors[0], vectors[1], vectors[2]
    clipped, left, spare = vectors[3], vectors[4], vectors[5]
    reach, lost, blocked = 1.0, 0.0, 0
    while k > 0 and blocked >= 0:
        backward(factor, k, z, newton)
        length, blocked, n_clipped = 1.0, -1, 0
        for i in range(k):
            j, move = order[i], newton[i]
            walls[i] = upper[j] if move > 0 else lower[j]
            if l1[j] > 0 and move * sign[j] < 0:
                walls[i] = 0.0
            room, clipped[i] = walls[i] - coef[j], reach * move
            if move != 0 and abs(room) <= reach * abs(move):
                clipped[i], n_clipped = room, n_clipped + 1
            if move != 0 and abs(room) <= length * abs(move):
                length, blocked = abs(room / move), i
        leaps = False
        if n_clipped > 2:  # which would stop in turn: try to step past them all at once
            leaps = _gains_more(factor, k, clipped, length, z, left)
            reach = reach if leaps else reach / 2
        for i in range(k):
            z[i] = left[i] if leaps else (1 - length) * z[i]
        for i in range(k - 1, -1, -1):
            j = order[i]
            stops = clipped[i] == walls[i] - coef[j] if leaps else i == blocked
            coef[j] += clipped[i] if leaps else length * newton[i]
            if stops:
                coef[j], sign[j] = walls[i], 0.0
                lost += shrinkage(l2, factor, order, k, i, spare) if track else 0.0
                remove(factor, order, k, i, z)
                k -= 1
    return k, lost


def scratch_for(m: int) -> tuple[Array, ...]:
    """Return the working memory of `active_set`, for m coefficients."""
    return np.empty((7, m)), np.empty((BLOCK, m)), *np.empty((2, m), dtype=np.int64)


@in_place_kernel
def active_set(
    data: Any,
    l1s: Array,
    l2: Array,
    box: Any,
    state: Any,
    sizes: Any,
    options: Any,
    out: Any,
    scratch: Any,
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
    m, most, count = len(coef), 0, 0
    vectors, block, waiting, joining = scratch
    z, x, gain, least, slope = (
        vectors[0],
        vectors[1],
        vectors[2],
        vectors[3],
        vectors[6],
    )
    skips = np.bool_(True)  # a literal would compile `join` for each value

    for j in range(m):  # take in a start that R does not cover yet
        if sign[j] == 0 and coef[j] != 0 and lower[j] < coef[j] < upper[j]:
            joining[count], least[count], z[j], coef[j] = j, 1e-10, coef[j], 0.0
            count += 1
    before, columns = k, joining[:count]
    k = join(gram, l2, factor, order, k, columns, least, skips, block)
    for i in range(before, k):
        coef[order[i]], sign[order[i]] = z[order[i]], 1.0
        shrunk += shrinkage(l2, factor, order, i + 1, i, x) if track else 0.0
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

            count = _pick(gram, l2, waiting[:count], z, gain, joining[: 8 + k // 2], x)
            for c in range(count):
                # Dependent columns magnify rounding, which only a kink would stop.
                j = joining[c]
                is_risky = l1[j] == 0 and abs(z[j]) < 1e3 * floor * norms[j]
                least[c] = 1e-7 if c else 1e-10 if is_risky else -np.inf
            before, columns = k, joining[:count]
            k = join(gram, l2, factor, order, k, columns, least, not skips, block)
            for i in range(before, k):
                j = order[i]
                sign[j] = 1.0 if (coef[j] if coef[j] != 0 else z[j]) > 0 else -1.0
                shrunk += shrinkage(l2, factor, order, i + 1, i, x) if track else 0.0
            if k == before and not unsettled and k + 1 < len(factor):
                break

            for i in range(k):
                j = order[i]
                z[i] = slope[j] - l2[j] * coef[j] - l1[j] * sign[j]
            forward(factor, k, z)
            k, lost = _descend(l1, l2, box, state, k, track, vectors)
            shrunk -= lost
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


@in_place_kernel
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
