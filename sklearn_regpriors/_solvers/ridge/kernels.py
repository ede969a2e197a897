"""The compiled loops that make a symmetric matrix tridiagonal, and then diagonal."""

import numpy as np

from ..._accuracy import EPS
from ..._compile import helper, in_place_kernel
from ..._linalg import Array


@helper
def _householder(x: Array, first: int, v: Array) -> tuple[float, float]:
    """Find the reflection ``I - tau vv'`` that takes ``x[first:]`` to one entry.

    Returns that entry and tau. v starts with 1, and the rest of it replaces x's.
    """
    head, squares = x[first], 0.0
    for i in range(np.uint64(first + 1), np.uint64(len(x))):
        squares += x[i] * x[i]
    length = np.sqrt(head * head + squares)
    image = -length if head > 0 else length
    factor = 1 / (head - image) if squares > 1e-280 else 0.0
    v[first] = 1.0
    for i in range(np.uint64(first + 1), np.uint64(len(x))):
        v[i] = x[i] = x[i] * factor
    return (image, 1 - head / image) if factor else (head, 0.0)


@helper
def _update_and_multiply(
    top: Array, bottom: Array, i: int, a: Array, b: Array, v: Array, out: Array
) -> None:
    """Take ``ab' + ba'`` from rows i and i + 1 of A, and add their part of ``Av``."""
    a0, a1, b0, b1, v0, v1 = a[i], a[i + 1], b[i], b[i + 1], v[i], v[i + 1]
    top[i] -= 2 * a0 * b0
    sum0, sum1 = top[i] * v0, 0.0
    for c in range(np.uint64(i + 1), np.uint64(len(top))):
        ac, bc, vc = a[c], b[c], v[c]
        x0, x1 = top[c] - a0 * bc - b0 * ac, bottom[c] - a1 * bc - b1 * ac
        top[c], bottom[c] = x0, x1
        sum0, sum1 = sum0 + x0 * vc, sum1 + x1 * vc
        out[c] += x0 * v0 + x1 * v1
    out[i] += sum0
    out[i + 1] += sum1 - bottom[i + 1] * v1  # the diagonal was counted twice


@in_place_kernel
def tridiagonalise(A: Array, e: Array, tau: Array, scratch: Array) -> None:
    """Do what LAPACK's DSYTRD does, on the upper triangle, for entries of about 1.

    Each reflection changes A by ``-(vw' + wv')``. That waits for the pass that finds
    the next w, which halves the passes. `scratch` has four rows of zeros.
    """
    n = np.uint64(len(A))
    for j in range(len(A)):
        v, w = scratch[j % 2], scratch[2 + j % 2]
        last_v, last_w = scratch[1 - j % 2], scratch[3 - j % 2]
        for c in range(np.uint64(j), n):
            A[j, c] -= last_v[j] * last_w[c] + last_w[j] * last_v[c]
            w[c] = 0.0
        if j + 1 == len(A):
            break
        e[j], tau[j] = _householder(A[j], j + 1, v)
        for i in range(j + 1, len(A) - 1, 2):
            _update_and_multiply(A[i], A[i + 1], i, last_v, last_w, v, w)
        if (len(A) - j) % 2 == 0:  # the last row had no partner
            A[-1, -1] -= 2 * last_v[-1] * last_w[-1]
            w[-1] += A[-1, -1] * v[-1]
        overlap = 0.0
        for c in range(np.uint64(j + 1), n):
            w[c] *= tau[j]
            overlap += w[c] * v[c]
        for c in range(np.uint64(j + 1), n):
            w[c] -= tau[j] / 2 * overlap * v[c]


@in_place_kernel
def reflect(packed: Array, tau: Array, vectors: Array, undoes: bool) -> None:
    """Take each row to the basis in which the matrix is tridiagonal, or back."""
    n = np.uint64(len(packed))
    for done in range(len(tau)):
        j = len(tau) - 1 - done if undoes else done
        for k in range(len(vectors)):
            v, x, along = packed[j], vectors[k], vectors[k, j + 1]
            for i in range(np.uint64(j + 2), n):
                along += v[i] * x[i]
            along *= tau[j]
            x[j + 1] -= along
            for i in range(np.uint64(j + 2), n):
                x[i] -= along * v[i]


@in_place_kernel
def diagonalise(d: Array, e: Array, rotations: Array, sweeps: Array) -> int:
    """Turn the diagonal d into the eigenvalues, by implicit QL with Wilkinson's shift.

    ``e[i]`` joins rows i and i + 1, and the largest entry is about 1. The first and
    last row of each sweep go to `sweeps`, and its cosines and sines to `rotations`.
    Returns the number of sweeps, or -1 if there was no room for them.
    """
    n, n_sweeps, n_rotations, first = len(d), 0, 0, 0
    while first < n - 1:
        last = first
        while last < n - 1 and abs(e[last]) > EPS / 2:
            last += 1
        if last == first:
            first += 1
            continue
        if n_sweeps == len(sweeps) or n_rotations + n > len(rotations):
            return -1
        half_gap = (d[first + 1] - d[first]) / (2 * e[first])
        root = np.sqrt(half_gap * half_gap + 1)
        shift = d[first] - e[first] / (half_gap + (root if half_gap >= 0 else -root))
        pivot, cosine, sine, moved = d[last] - shift, 1.0, 1.0, 0.0
        for i in range(last - 1, first - 1, -1):
            bulge, kept = sine * e[i], cosine * e[i]
            e[i + 1] = length = np.sqrt(bulge * bulge + pivot * pivot)
            cosine, sine = (
                (pivot / length, bulge / length) if length > 1e-140 else (1.0, 0.0)
            )
            lower = d[i + 1] - moved
            spread = (d[i] - lower) * sine + 2 * cosine * kept
            moved, pivot = sine * spread, cosine * spread - kept
            d[i + 1] = lower + moved
            rotations[n_rotations, 0], rotations[n_rotations, 1] = cosine, sine
            n_rotations += 1
        d[first], e[first], e[last] = d[first] - moved, pivot, 0.0
        sweeps[n_sweeps, 0], sweeps[n_sweeps, 1] = first, last
        n_sweeps += 1
    return n_sweeps


@in_place_kernel
def rotate(rotations: Array, sweeps: Array, vectors: Array, undoes: bool) -> None:
    """Take each row to its coordinates along the eigenvectors, or back, in place."""
    step = -1 if undoes else 1
    for k in range(len(vectors)):
        x, place = vectors[k], len(rotations) - 1 if undoes else 0
        for done in range(len(sweeps)):
            sweep = len(sweeps) - 1 - done if undoes else done
            first, last = sweeps[sweep, 0], sweeps[sweep, 1]
            i = first if undoes else last
            carried = x[i]  # in a register, as each rotation waits for the last
            for _ in range(last - first):
                cosine, sine = rotations[place, 0], rotations[place, 1]
                other = x[i - step]
                x[i] = cosine * carried + sine * other
                carried = cosine * other - sine * carried
                i, place = i - step, place + step
            x[i] = carried
