"""Dense, sparse and moments-only data behind one interface, `LeastSquares`."""

from .build import count_repeats, least_squares, rows_of, split_data, split_moments
from .columns import Columns, DenseColumns
from .data import Data
from .design import Design
from .folds import Fold, Folds, Split
from .gram import Gram
from .least_squares import LeastSquares
from .moments import Moments
from .predictors import Effort, Gathered, Predictors, predictors_of
from .problem import Problem
from .rows import Rows
from .stream import Stream, growing_blocks
