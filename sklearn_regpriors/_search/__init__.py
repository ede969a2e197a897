"""Learning the scales and the noise variance, and fitting at them."""

from .estimate import estimate
from .grid import lambda1_grid, lambda2_grid
from .task import Estimate, Task, Tracker

__all__ = ["Estimate", "Task", "Tracker", "estimate", "lambda1_grid", "lambda2_grid"]
