"""What one job on one problem came to."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from benchmarks._speed.jobs import Job
from benchmarks._speed.problems import Problem
from benchmarks._speed.race import Trial, best_objectives, excess

NEAR_FLOOR = 1.3


@dataclass
class Cell:
    job: Job
    problem: Problem
    shape: tuple[int, int]
    seconds: float
    objectives: np.ndarray | None
    floor: float | None  # the time of what an exact method cannot skip
    trials: list[Trial]

    @property
    def name(self):
        return f"{self.problem.name} {self.job.variant}".strip()

    @cached_property
    def optimum(self):
        return best_objectives(self.objectives, self.trials)

    @property
    def excess(self):
        return excess(self.objectives, self.optimum)

    @cached_property
    def finishes(self):
        """Each peer's fastest accurate trial, or else its last: a lower bound."""
        finishes = {}
        for peer in self.job.peers:
            tried = [t for t in self._timed if t.peer == peer]
            if accurate := [t for t in tried if t.is_accurate(self.optimum)]:
                finishes[peer] = min(accurate, key=lambda trial: trial.seconds)
            elif tried:
                finishes[peer] = tried[-1]
        return finishes

    @property
    def defaults(self):
        """Each peer's trial at its own defaults."""
        return {t.peer: t for t in self._timed if t.tol == "default"}

    @property
    def _timed(self):
        return [t for t in self.trials if t.status in ("done", "cut off")]

    @property
    def fastest(self):
        return min(self.finishes.values(), key=lambda trial: trial.seconds)

    @property
    def ratio(self):
        return self.fastest.seconds / self.seconds

    @property
    def is_lower_bound(self):
        return not self.fastest.is_accurate(self.optimum)

    @property
    def is_at_floor(self):
        """Whether we are near the floor. A lasso peer below it disproves it."""
        if self.floor is None:
            return False
        is_floor = self.job.l1_ratio == 0 or self.floor <= self.fastest.seconds
        return is_floor and self.seconds <= NEAR_FLOOR * self.floor

    @property
    def meets_target(self):
        return self.ratio >= self.job.cell_target or self.is_at_floor
