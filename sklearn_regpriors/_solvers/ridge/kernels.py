"""The compiled loops for a symmetric tridiagonal matrix."""

import numpy as np

from ..._accuracy import EPS
from ..._compile import in_place_kernel
from ..._linalg import Array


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
