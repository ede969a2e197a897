"""A decorator for the chain's innermost functions."""

from collections.abc import Callable
from typing import Any

from .._compile import helper


def inlined(function: Callable[..., Any]) -> Any:
    """Compile a helper into its callers.

    A call copies every field of the records that it passes. On small problems that
    would take half of the time.
    """
    compiled = helper(function)
    compiled.targetoptions["forceinline"] = True
    return compiled
