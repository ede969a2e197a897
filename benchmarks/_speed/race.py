"""Find each peer's time at the loosest tolerance that is accurate enough."""

import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks._speed.exchange import read_coefs, write_problem
from benchmarks._speed.peers import PEERS
from benchmarks._timing import PAUSE

ACCURACY = 1e-6
SEARCH_BUDGET, FINAL_BUDGET = 0.06, 0.6  # seconds of repeats
SHORTEST_CAP = 0.3


class Trial(NamedTuple):
    """One peer at one tolerance. If it was cut off, `seconds` is the cap."""

    peer: str
    version: str | None
    status: str  # "done", "cut off", "failed" or "absent"
    tol: float | str = "default"
    seconds: float | None = None
    objectives: list[float] | None = None

    def is_accurate(self, optimum):
        return self.status == "done" and excess(self.objectives, optimum) <= ACCURACY


def excess(objectives, optimum):
    """The worst relative excess over the optimum; 0 where there is no objective."""
    return 0.0 if objectives is None else float(np.max(objectives / optimum - 1))


def best_objectives(ours, trials):
    """The best objective that anybody reached, at each penalty."""
    if ours is None:
        return None
    return np.fmin.reduce([ours, *(t.objectives for t in trials if t.objectives)])


class Race:
    """All peers on one job and problem. `ours` is the first guess at the optimum."""

    def __init__(self, servers, job, X, y, alphas, ours, cap):
        self.servers, self.job, self.ours, self.cap = servers, job, ours, cap
        self.X, self.y, self.alphas = X, y, alphas
        self.trials = []

    def run(self):
        # The peers have processes of their own. Here one thread is enough, and
        # leaves none spinning beside them.
        with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
            self.folder = Path(folder)
            write_problem(self.folder, self.X, self.y, self.alphas)
            for peer in self.job.peers:
                if PEERS[peer].suits(self.X):
                    self._enter(peer)
            leader = self._leader()
            if leader and leader.seconds < FINAL_BUDGET:
                self._try(leader.peer, leader.tol, FINAL_BUDGET, self.cap)
        return self.trials

    def _enter(self, peer):
        if self.servers.version(peer) is None:
            self.trials.append(Trial(peer, None, "absent"))
            return
        time.sleep(PAUSE)
        default = self._try(peer, "default", SEARCH_BUDGET, self._patience(4))
        if default.status == "failed":
            return
        for digits in PEERS[peer].digits:
            trial = self._try(peer, 10.0**-digits, SEARCH_BUDGET, self._patience(1.5))
            if trial.status != "done" or self._is_accurate(trial):
                return
            if (leader := self._leader()) and trial.seconds > 1.25 * leader.seconds:
                return  # behind already, and a tighter tolerance only takes longer

    def _try(self, peer, tol, budget, cap):
        status = self.servers.ask(
            peer, self.folder, self.job.l1_ratio, tol, budget, cap
        )
        seconds, objectives = cap, None
        if status not in ("cut off", "failed"):
            status, seconds, objectives = "done", float(status), self._objectives()
        version = self.servers.version(peer)
        self.trials.append(Trial(peer, version, status, tol, seconds, objectives))
        return self.trials[-1]

    def _objectives(self):
        if not self.job.has_objective:
            return None
        width = self.X.shape[1] * self.job.n_outputs(self.y)
        coefs = read_coefs(self.folder, (len(self.alphas), width))
        return self.job.objectives(self.X, self.y, self.alphas, coefs).tolist()

    def _is_accurate(self, trial):
        return trial.is_accurate(best_objectives(self.ours, self.trials))

    def _leader(self):
        accurate = filter(self._is_accurate, self.trials)
        return min(accurate, key=lambda trial: trial.seconds, default=None)

    def _patience(self, factor):
        """The seconds after which a call is cut off."""
        if leader := self._leader():
            return min(self.cap, SHORTEST_CAP + factor * leader.seconds)
        return self.cap
