"""Dense, sparse and moments-only data behind one interface."""

from .base import Design
from .build import Fold, design_of, folds_of_moments, split_design
from .columns import Columns, DenseColumns
from .gram import Gram
from .moments import Moments, cyclic_moments, merge_cyclic
from .rows import Rows
from .table import Table

__all__ = [
    "Columns",
    "DenseColumns",
    "Design",
    "Fold",
    "Gram",
    "Moments",
    "Rows",
    "Table",
    "cyclic_moments",
    "design_of",
    "folds_of_moments",
    "merge_cyclic",
    "split_design",
]
