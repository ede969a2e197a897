"""The Displays. matplotlib is imported only when one of them makes its axes."""

from .coefficients import CoefficientDisplay
from .coverage import CoverageDisplay
from .path import PathDisplay
from .search import SearchDisplay

__all__ = ["CoefficientDisplay", "CoverageDisplay", "PathDisplay", "SearchDisplay"]
