"""Time one Python package's peers on request, in whichever interpreter has it.

The server prints the package's version, then answers each line of

    peer, folder, l1_ratio, tol (or "default"), budget, cap     (tab-separated)

with the seconds taken, "cut off" or "failed". Every request runs in a fork, so
that it can be ended at `cap` seconds without losing imports and compiled code.
"""

import multiprocessing
import signal
import sys
import warnings
from functools import lru_cache, partial
from importlib import import_module
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks._speed.exchange import read_problem, write_coefs
from benchmarks._speed.peers import PEERS
from benchmarks._timing import best_time


@lru_cache(maxsize=1)
def _load(folder, peer, l1_ratio):
    X, y, alphas = read_problem(folder)
    if peer.startswith("skglm"):  # compile before forking, on a corner of the data
        rows = slice(None, None, len(y) // 50 + 1)
        corner = (
            X[rows, :50] if sparse.issparse(X) else np.copy(X[rows, :50], order="K")
        )
        PEERS[peer].solve(corner, y[rows].copy(), alphas[:2] / 100, l1_ratio, None)
    return X, y, alphas


def _time(call, folder, budget, cap):
    signal.setitimer(signal.ITIMER_REAL, cap)
    seconds, coefs = best_time(call, budget)
    signal.setitimer(signal.ITIMER_REAL, 0)
    if coefs is not None:
        write_coefs(folder, coefs)
    (folder / "seconds").write_text(str(seconds))


def _answer(peer, folder, l1_ratio, tol, budget, cap):
    folder, l1_ratio = Path(folder), float(l1_ratio)
    tol = None if tol == "default" else float(tol)
    call = partial(PEERS[peer].solve, *_load(folder, peer, l1_ratio), l1_ratio, tol)
    child = multiprocessing.get_context("fork").Process(
        target=_time, args=(call, folder, float(budget), float(cap))
    )
    child.start()
    child.join()
    if child.exitcode == 0:
        return (folder / "seconds").read_text()
    return "cut off" if child.exitcode == -signal.SIGALRM else "failed"


def main(package):
    replies, sys.stdout = sys.stdout, sys.stderr  # some peers print
    try:
        module = import_module(package)
    except ImportError:
        return
    warnings.simplefilter("ignore")
    print(module.__version__, file=replies, flush=True)
    for line in sys.stdin:
        print(_answer(*line.rstrip("\n").split("\t")), file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
