"""The time and memory of a default fit, at one size and at ten times that."""

import time
from typing import NamedTuple

from scipy import sparse

import sklearn_regpriors
from benchmarks._data import dense_problem, sparse_problem
from benchmarks._output import duration, progress, verdict
from benchmarks._scale.process import gigabytes, isolated, peak_bytes

# (n, p) or (n, p, entries): a warm-up, a size, and ten times that size
# The wide warm-up is large enough that ridge loads numba in it, as the lasso does.
SIZES = {
    "tall": [(500, 100), (50_000, 100), (500_000, 100)],
    "wide": [(160, 320), (500, 10_000), (500, 100_000)],
    "sparse": [(60, 200, 1000), (10**4, 10**5, 10**6), (10**5, 10**6, 10**7)],
}
SPARSE_TARGET = 2e9
ADDED_TARGET = {"tall": 0.1, "wide": 1.1}  # as a share of the size of X


class Run(NamedTuple):
    seconds: float
    size: int
    peak: int
    added: int


def _fit(name, size):
    make = dense_problem if len(size) == 2 else sparse_problem
    X, y = make(*size, n_signals=max(20, size[1] // 2000))
    arrays = [X.data, X.indices, X.indptr] if sparse.issparse(X) else [X]
    before, start = peak_bytes(), time.perf_counter()
    getattr(sklearn_regpriors, name)().fit(X, y)
    seconds, peak = time.perf_counter() - start, peak_bytes()
    return Run(seconds, sum(a.nbytes for a in arrays), peak, peak - before)


def _run(name, warm_up, size):
    _fit(name, warm_up)
    return _fit(name, size)


def table(kind, names, cap):
    warm_up, *sizes = SIZES[kind]
    for name in names:
        isolated(_fit, name, warm_up, cap=cap)  # keeps compiling out of the peaks
        smaller = None
        for size in sizes:
            progress(f"{kind}: {name}, {size}")
            run = isolated(_run, name, warm_up, size, cap=cap)
            row = {"model": name, "X": f"{size[0]:,}x{size[1]:,}"}
            yield row | _figures(kind, run, smaller, cap)
            smaller = run


def _figures(kind, run, smaller, cap):
    columns = "time", "size of X", "peak", "added", "growth", "target"
    if run is None:
        return dict.fromkeys(columns, "") | {"time": f"no result in {cap:g} s"}
    if kind == "sparse":
        added = ""  # making a sparse matrix has a peak of its own, which would hide it
        target = f"peak under {gigabytes(SPARSE_TARGET)}"
        met = run.peak < SPARSE_TARGET
    else:
        added = f"{run.added / run.size:.2f} X"
        target = f"adds at most {ADDED_TARGET[kind]} X"
        met = run.added <= ADDED_TARGET[kind] * run.size
    growth = ""
    if smaller:
        growth = (
            f"time {run.seconds / smaller.seconds:.1f}x, "
            f"peak {run.peak / smaller.peak:.1f}x"
        )
    figures = duration(run.seconds), gigabytes(run.size), gigabytes(run.peak), added
    return dict(zip(columns, [*figures, growth, f"{target}: {verdict(met)}"]))
