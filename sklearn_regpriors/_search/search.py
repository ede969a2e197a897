"""What a search is told, and the record that it leaves."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple

from sklearn.utils import Bunch

from .._linalg import Array
from .._priors import scale_to_penalty

# Opens a named stage of at most so many steps. It gives a function to call after each
# step, which tells whether the user has asked to stop.
type Tracker = Callable[[str, int], AbstractContextManager[Callable[[], bool]]]


BY_EVIDENCE = ("posterior", "evidence")  # the former multiplies it by a weak prior


def silent(name: str, n_steps: int) -> AbstractContextManager[Callable[[], bool]]:
    return nullcontext(lambda: False)


class Noise(NamedTuple):
    """A noise variance that held-out error gave, and the record of that search."""

    sigma2: float
    record: Bunch | None


class Search(NamedTuple):
    criterion: str | None  # None where nothing is learned
    has_spectrum: bool  # for `MAPRidge` without bounds, on data that can be factorised
    one_se: bool
    n_jobs: int | None
    track: Tracker
    keeps_vectors: bool  # of the spectrum, for a posterior
    noise: Noise | None = None  # where sigma2 has been learned already

    def record(
        self,
        lambda1: Array,
        lambda2: Array,
        sigma2: Any,
        score: Array,
        score_se: Array | None,
        best: int,
    ) -> Bunch:
        """Return the public `search_`, with a row for each candidate."""
        return Bunch(
            criterion=self.criterion,
            lambda1=lambda1,
            lambda2=lambda2,
            b=scale_to_penalty("b", lambda1, sigma2),
            tau2=scale_to_penalty("tau2", lambda2, sigma2),
            score=score,
            score_se=score_se,
            best_index=int(best),
        )
