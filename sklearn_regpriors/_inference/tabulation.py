"""Fill a summary's table from a posterior, and order and cut its rows."""

from typing import Any, NamedTuple

import numpy as np
from scipy import special
from sklearn.utils import Bunch

from .._accuracy import with_float_rules
from .._inputs.per_feature import is_integer, require
from .._linalg import Array
from .base import TargetPosterior
from .gaussian import probability_positive
from .posterior import Posterior, central_tails
from .summary import Summary


class Estimates(NamedTuple):
    """What an estimator adds to its posterior. Arrays are shaped like its own."""

    names: list[str]
    coef: Array
    intercept: Any
    facts: dict[str, Any]  # each has a leading axis for a 2-D y
    x_std: Array | None  # None in a model of format 1
    prior_sd: Array | None  # None to leave it out
    inclusion: Array | None
    classes: Array | None


@with_float_rules
def summarise(
    posterior: Posterior,
    estimates: Estimates,
    level: float,
    sort: str | None,
    top: int | None,
) -> Summary:
    names, coef, intercept, facts, x_std, prior_sd, inclusion, classes = estimates
    k, tails, labels = np.size(intercept), central_tails(level), ["intercept", *names]
    while labels[0] in labels[1:]:  # the features keep their own names
        labels[0] = f"({labels[0]})"
    if not np.isnan(posterior.log_evidence).any():
        facts = facts | {"log evidence": posterior.log_evidence}
    sections = []
    for i, part in enumerate(posterior._targets):
        modes = np.append(np.ravel(intercept)[i], coef.reshape(k, -1)[i])
        table = np.column_stack([modes, _described(part, tails)])
        if inclusion is not None:
            table = np.column_stack([table, np.append(1, inclusion.reshape(k, -1)[i])])
        rows = 1 + _chosen_rows(table[1:], x_std, sort, top)
        cut = len(rows) < len(names)
        note = f"The leading {len(rows)} of {len(names):,} features. " * cut + part.note
        rows = np.append(0, rows) if part.level_variance else rows  # the intercept
        section = Bunch(
            names=[labels[row] for row in rows],
            table=table[rows],
            facts={
                name: fact[i] if np.shape(fact)[:1] == (k,) else fact
                for name, fact in facts.items()
            },
            note=note,
        )
        if prior_sd is not None:
            section.prior_sd = np.append(np.inf, prior_sd.reshape(k, -1)[i])[rows]
        if classes is not None:  # of two, the model is of the second
            section.label = classes.tolist()[i - k]
        sections.append(section)
    return Summary(sections, level)


def _described(part: TargetPosterior, tails: Array) -> Array:
    """Return the mean, sd, interval and P(>0) of the intercept and each coefficient."""
    mean = np.array([part.y_mean - part.x_mean @ part.mean])
    std = np.array([part.intercept_std])
    ends = mean + std * special.stdtrit(part.dof, tails)[:, None]
    first = mean, std, *ends, probability_positive(mean, std, part.dof)
    lower, upper = part.bounds  # where a bound decides the sign, it is no evidence
    positive = np.where((lower < 0) & (upper > 0), part.positive(), np.nan)
    return np.hstack([first, (part.mean, part.std, *part.interval(tails), positive)]).T


def _chosen_rows(
    table: Array, x_std: Array | None, sort: str | None, top: int | None
) -> Array:
    has_inclusion = table.shape[1] > 6
    sorts = (None, "effect", "clarity", "inclusion")[: 3 + has_inclusion]
    require(sort in sorts, "sort", f"one of {sorts}", sort)
    is_valid = top is None or (is_integer(top) and top > 0)
    require(is_valid, "top", "None or a positive integer", top)
    if sort is None and top is None:
        return np.arange(len(table))
    mean, std = abs(table[:, 1]), table[:, 2]
    if sort == "clarity":
        sizes = mean / np.where(std > 0, std, np.inf)
    elif sort == "inclusion":
        sizes = table[:, 6]
    elif x_std is None:
        raise ValueError(
            "This model was stored without its features' standard deviations, which "
            'their effects need. Fit it again, or pass sort="clarity".'
        )
    else:
        sizes = mean * x_std
    rows = np.argsort(-sizes, kind="stable")[:top]
    return rows if sort else np.sort(rows)
