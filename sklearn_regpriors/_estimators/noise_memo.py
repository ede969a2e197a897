"""Remember learned noise variances, so that a grid over a scale learns each only once.

The search for sigma2 ignores the values of the given scales. A grid search would repeat
it for every candidate, on the same folds. Only digests of the data are kept.
"""

import hashlib
import pickle
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

from .._search import Noise

_MOST_KEPT = 128  # at least the folds of a grid search, which it visits in turn
_kept: OrderedDict[bytes, bytes] = OrderedDict()


def remembered(inputs: Any, learn: Callable[[], tuple[Noise, set[str]]]) -> Any:
    """Return a copy of what `learn` gives, which must depend on `inputs` alone."""
    key = hashlib.sha256(pickle.dumps(inputs, protocol=5)).digest()
    if (found := _kept.get(key)) is None:
        found = _kept[key] = pickle.dumps(learn())
        if len(_kept) > _MOST_KEPT:
            _kept.popitem(last=False)
    return pickle.loads(found)


def forget() -> None:
    _kept.clear()
