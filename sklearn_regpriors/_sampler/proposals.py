"""Tune the chains' proposals to what they have seen so far."""

import numpy as np

from .. import _speed as speed
from .._linalg import Array
from .state import NOISE, Proposals, Target

_LOTS = 9  # a column, shared out by inclusion; each has one more, to be within reach
_MAX_HUBS, _LEAST_INCLUSION, _LEAST_CORRELATION = 150, 0.02, 0.4


def tuned_proposals(
    target: Target, inclusion: Array, weights: Array, logs: Array, is_conditional: bool
) -> Proposals:
    """Propose each column about as often as it is likely to be included.

    `inclusion` covers the unbounded columns, `weights` is a typical diagonal of Ω, and
    `logs` holds draws of the log variances.
    """
    p, appeal = len(inclusion), np.minimum(inclusion, 0.5) + 1e-12
    counts = 1 + np.rint(appeal * (_LOTS * p / (appeal.sum() or 1))).astype(np.int64)
    chances, directions = counts / counts.sum(), _directions(target, logs)
    return Proposals(
        *speed.moves_of_an_iteration(inclusion.sum(), is_conditional),
        chances,
        np.repeat(np.arange(p), counts),
        *_neighbours(target.columns, weights, inclusion, np.sqrt(chances)),
        directions,
        0.7 * np.linalg.norm(directions, axis=0),
    )


def _neighbours(
    columns: Array, weights: Array, inclusion: Array, appeal: Array
) -> tuple[Array, Array, Array]:
    """Link the likeliest columns to those that could stand in for them, both ways."""
    hubs = np.flatnonzero(inclusion > _LEAST_INCLUSION)
    hubs = np.sort(hubs[np.argsort(-inclusion[hubs])[:_MAX_HUBS]])
    if not len(hubs):
        return np.zeros(len(columns) + 1, np.int64), hubs, np.zeros(1)
    blocks = np.array_split(columns, columns.size // speed.BLOCK_ENTRIES + 1)
    norms = np.sqrt(np.concatenate([block**2 @ weights for block in blocks])) + 1e-300
    correlations = columns[hubs] * weights / norms[hubs, None] @ columns.T
    correlations /= norms
    np.abs(correlations, out=correlations)
    correlations[:, hubs] = np.triu(correlations[:, hubs], 1)  # each pair once
    row, other = np.divmod(
        np.flatnonzero(correlations > _LEAST_CORRELATION), len(columns)
    )
    strength = correlations[row, other] ** 4 * appeal[hubs[row]] * appeal[other]
    sources, ends = np.append(hubs[row], other), np.append(other, hubs[row])
    order = np.argsort(sources, kind="stable")
    starts = np.bincount(sources + 1, minlength=len(columns) + 1).cumsum()
    return (
        starts,
        ends[order],
        np.append(0, np.append(strength, strength)[order].cumsum()),
    )


def _directions(target: Target, logs: Array) -> Array:
    """Return steps of the learned log variances, in the shape of their covariance."""
    moves = target.learns.copy()
    if target.integrates_noise:
        logs, moves[NOISE] = logs - logs[:, NOISE, None], False
    index = np.flatnonzero(moves)
    deviations = logs[:, index] - logs[:, index].mean(axis=0)
    covariance = deviations.T @ deviations / len(logs) + np.eye(len(index)) / target.n
    directions = np.zeros((len(index), 3))
    directions[:, index] = 4 * np.linalg.cholesky(covariance).T
    return directions
