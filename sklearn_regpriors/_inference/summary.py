"""The table that `summary` returns."""

from collections.abc import Iterable
from html import escape
from typing import Any

import numpy as np
from scipy import special
from sklearn.utils import Bunch

from .._accuracy import with_float_rules
from .._linalg import Array
from .gaussian import probability_positive
from .posterior import Posterior, central_tails

_COLUMNS = ("map", "mean", "sd", "lower", "upper", "p_positive", "inclusion")
_MAX_ROWS = 200


class Summary:
    """A table of the coefficients, which prints as text and displays as HTML.

    Past 200 features it shows those furthest from zero in standard deviations.

    Parameters
    ----------
    sections : list of Bunch
        For each target: `names`, `table`, `facts` and `note`, and a class's `label`.
    level : float
        The probability within each interval.
    """

    def __init__(self, sections: list[Bunch], level: float) -> None:
        self.sections, self.level = sections, level

    def to_frame(self) -> Any:
        """Return every row as a pandas DataFrame.

        Returns
        -------
        DataFrame
            Indexed by feature, or by target or class and feature, with the columns
            `map`, `mean`, `sd`, `lower`, `upper` and `p_positive`. A spike and slab has
            `inclusion` in place of `map`. The intercept's row is "intercept", or
            "(intercept)" if a feature has that name.
        """
        import pandas as pd

        frames = [
            pd.DataFrame(
                part.table,
                pd.Index(part.names, name="feature"),
                _COLUMNS[: part.table.shape[1]],
            ).iloc[:, _first_column(part) :]
            for part in self.sections
        ]
        if len(frames) == 1:
            return frames[0]
        keys = [part.get("label", i) for i, part in enumerate(self.sections)]
        name = "class" if "label" in self.sections[0] else "target"
        return pd.concat(frames, keys=keys, names=[name])

    def _cells(self, target: int) -> tuple[list[list[str]], list[str]]:
        """Return a section's rows of text, the header first, and its closing lines."""
        part = self.sections[target]
        values, shown = part.table, np.arange(len(part.names))
        lines = [
            ", ".join(f"{k} = {_fact(v)}" for k, v in part.facts.items()),
            part.note,
        ]
        if len(shown) > _MAX_ROWS:
            strength = abs(values[:, :2]).max(axis=1) / np.maximum(values[:, 2], 1e-150)
            strength = strength + 1e3 * values[:, 6:].sum(axis=1)  # by any inclusion
            shown = np.sort(np.argsort(-strength)[:_MAX_ROWS])
            lines.insert(
                0, f"The {_MAX_ROWS} clearest of {len(values)} rows; see to_frame()."
            )
        ends = [f"{50 + sign * 50 * self.level:g}%" for sign in (-1, 1)]
        corner = f"target {target}" if len(self.sections) > 1 else ""
        if "label" in part:
            corner = f"class {_printable(part.label)}"
        rows = [
            [corner, "MAP", "mean", "sd", *ends, "P(>0)", "inclusion"][
                : 1 + values.shape[1]
            ]
        ]
        for i in shown:
            numbers = [f"{value:.4g}" for value in values[i, :5]]
            numbers += [f"{value:.3f}".replace("nan", "") for value in values[i, 5:]]
            rows.append([_printable(part.names[i]), *numbers])
        return [[name, *cells[_first_column(part) :]] for name, *cells in rows], lines

    def __repr__(self) -> str:
        blocks = []
        for rows, lines in map(self._cells, range(len(self.sections))):
            first, *widths = (max(map(len, column)) for column in zip(*rows))
            table = [
                "  ".join([name.ljust(first), *map(str.rjust, cells, widths)])
                for name, *cells in rows
            ]
            blocks.append("\n".join([*table, "", *lines]))
        return "\n\n".join(blocks)

    def _repr_html_(self) -> str:
        def row(cells: list[str], tag: str) -> str:
            return (
                "<tr>" + "".join(f"<{tag}>{escape(c)}</{tag}>" for c in cells) + "</tr>"
            )

        blocks = []
        for (head, *body), lines in map(self._cells, range(len(self.sections))):
            blocks.append(
                f'<table class="dataframe"><thead>{row(head, "th")}</thead><tbody>'
                + "".join(row(cells, "td") for cells in body)
                + f"</tbody></table><p>{'<br>'.join(map(escape, lines))}</p>"
            )
        # MathJax would read a pair of dollar signs in a name as a formula.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(blocks)}</div>'


@with_float_rules
def summarise(
    posterior: Posterior,
    names: Iterable[str],
    coef: Array,
    intercept: Any,
    facts: dict[str, Any],
    level: float,
    inclusion: Array | None,
    classes: Array | None,
) -> Summary:
    """Return the summary. Each of the `facts` has a leading axis for a 2-D y."""
    k, labels = np.size(intercept), ["intercept", *names]
    while labels[0] in labels[1:]:  # the features keep their own names
        labels[0] = f"({labels[0]})"
    modes = np.column_stack([np.ravel(intercept), coef.reshape(k, -1)])
    if not np.isnan(posterior.log_evidence).any():
        facts = facts | {"log evidence": posterior.log_evidence}
    means, stds = np.reshape(
        [posterior.intercept_mean, posterior.intercept_std], (2, k, 1)
    )
    sections, tails = [], central_tails(level)
    for i, (part, mean, std) in enumerate(zip(posterior._targets, means, stds)):
        ends = mean + std * special.stdtrit(part.dof, tails)[:, None]
        first = mean, std, *ends, probability_positive(mean, std, part.dof)
        lower, upper = part.bounds  # where a bound decides the sign, it is no evidence
        positive = np.where((lower < 0) & (upper > 0), part.positive(), np.nan)
        others = part.mean, part.std, *part.interval(tails), positive
        table = np.column_stack([modes[i], np.hstack([first, others]).T])
        if inclusion is not None:
            table = np.column_stack([table, np.append(1, inclusion.reshape(k, -1)[i])])
        rows = slice(0 if part.level_variance else 1, None)  # with an intercept or not
        section = Bunch(
            names=labels[rows],
            table=table[rows],
            facts={
                name: fact[i] if np.shape(fact)[:1] == (k,) else fact
                for name, fact in facts.items()
            },
            note=part.note,
        )
        if classes is not None:  # of two, the model is of the second
            section.label = classes.tolist()[i - k]
        sections.append(section)
    return Summary(sections, level)


def _first_column(section: Bunch) -> int:
    """Skip the MAP beside an inclusion probability: that estimator gives the mean."""
    return int(section.table.shape[1] == len(_COLUMNS))


def _printable(name: str) -> str:
    """Escape newlines, tabs and other characters that would break a row of text."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))


def _fact(value: Any) -> str:
    low, high = np.min(value), np.max(value)
    return f"{low:.5g}" if low == high else f"{low:.4g} to {high:.4g}"
