"""The table that `summary` returns."""

from html import escape
from typing import Any

import numpy as np
from sklearn.utils import Bunch

from .._inputs.pipelines import Steps

_COLUMNS = ("map", "mean", "sd", "lower", "upper", "p_positive", "inclusion")
_MAX_ROWS = 200


class Summary:
    """A table of the coefficients, which prints as text and displays as HTML.

    Get one from an estimator's `summary`, or from :meth:`from_estimator`. Past 200
    features it shows those furthest from zero in standard deviations.

    Parameters
    ----------
    sections : list of Bunch
        For each target: `names`, `table`, `facts` and `note`; any `prior_sd`; and a
        class's `label`.
    level : float
        The probability within each interval.
    """

    def __init__(self, sections: list[Bunch], level: float) -> None:
        self.sections, self.level = sections, level

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        level: float = 0.95,
        sort: str | None = None,
        top: int | None = None,
    ) -> Summary:
        """Summarise the model at the end of a Pipeline, under the Pipeline's names.

        Parameters
        ----------
        estimator : fitted estimator of this package, or a Pipeline that ends in one
            The coefficients are those of the features that reach the model.
        level : float, default=0.95
            The probability within each interval.
        sort : {"effect", "clarity", "inclusion"} or None, default=None
            As in :meth:`MAPRidge.summary`.
        top : int or None, default=None
            As in :meth:`MAPRidge.summary`.

        Returns
        -------
        Summary
            The table.
        """
        steps = Steps.of(estimator)
        if not hasattr(steps.model, "summary"):
            raise TypeError(
                "estimator must be an estimator of this package, or a Pipeline that "
                "ends in one (of a grid search, pass best_estimator_); got "
                f"{type(steps.model).__name__}."
            )
        names = steps.feature_names()
        return steps.model.summary(level, sort, top, feature_names=names)

    def to_frame(self) -> Any:
        """Return every row as a pandas DataFrame.

        Returns
        -------
        DataFrame
            Indexed by feature, or by target or class and feature, with the columns
            `map`, `mean`, `sd`, `lower`, `upper` and `p_positive`. A spike and slab has
            `inclusion` in place of `map`. Where the prior differs by feature or is
            standardised, `prior_sd` is its standard deviation in the data's units,
            before any bounds. The intercept's row is "intercept", or "(intercept)" if
            a feature has that name.
        """
        import pandas as pd

        frames = [
            pd.DataFrame(
                part.table,
                pd.Index(part.names, name="feature"),
                _COLUMNS[: part.table.shape[1]],
            )
            .iloc[:, _first_column(part) :]
            .assign(**{x: part[x] for x in {"prior_sd"} & set(part)})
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
        rows[0] += ["prior sd"] * ("prior_sd" in part)
        for i in shown:
            numbers = [f"{value:.4g}" for value in values[i, :5]]
            numbers += [f"{value:.3f}".replace("nan", "") for value in values[i, 5:]]
            numbers += [f"{part.prior_sd[i]:.4g}"] if "prior_sd" in part else []
            rows.append([_printable(part.names[i]), *numbers])
        return [[name, *cells[_first_column(part) :]] for name, *cells in rows], lines

    def __repr__(self) -> str:
        blocks = []
        for rows, lines in map(self._cells, range(len(self.sections))):
            first, *widths = (max(map(len, column)) for column in zip(*rows))
            table = [
                "  ".join(
                    [name.ljust(first), *map(str.rjust, cells, widths, strict=True)]
                )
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


def _first_column(section: Bunch) -> int:
    """Skip the MAP beside an inclusion probability: that estimator gives the mean."""
    return int(section.table.shape[1] == len(_COLUMNS))


def _printable(name: str) -> str:
    """Escape newlines, tabs and other characters that would break a row of text."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(name))


def _fact(value: Any) -> str:
    low, high = np.min(value), np.max(value)
    return f"{low:.5g}" if low == high else f"{low:.4g} to {high:.4g}"
