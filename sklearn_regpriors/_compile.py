"""How loops are compiled. This imports numba, so import it only once one is needed."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from numba import njit
from numba.core.caching import FunctionCache


class _Cache(FunctionCache):
    """numba's disk cache, where a file that cannot be read or written is a miss."""

    def load_overload(self, *args: Any) -> Any:
        return self._attempt(super().load_overload, *args)

    def save_overload(self, *args: Any) -> None:
        self._attempt(super().save_overload, *args)

    def _attempt(self, action: Callable[..., Any], *args: Any) -> Any:
        try:
            return action(*args)
        except Exception:  # unpickling a damaged file can raise anything
            with suppress(OSError):
                self.flush()  # an empty index lets the next save repair the cache
            return None


def helper(function: Callable[..., Any]) -> Any:
    """Compile a function that allocates nothing, and so needs no reference counts."""
    return _compile(function, no_cpython_wrapper=True, _nrt=False)


def in_place_kernel(function: Callable[..., Any]) -> Any:
    """Compile a `kernel` that allocates nothing, which takes less time."""
    return kernel(function, _nrt=False)


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    compiled = _compile(function, **options)
    with suppress(RuntimeError, OSError):  # no folder is writable
        compiled._cache = _Cache(function)  # as cache=True does, with numba's own class
    return compiled


def _compile(function: Callable[..., Any], **options: Any) -> Any:
    # These fastmath flags, unlike the others, keep comparisons with inf valid.
    options |= {"fastmath": {"reassoc", "contract", "nsz"}, "no_cfunc_wrapper": True}
    return njit(nogil=True, error_model="numpy", **options)(function)
