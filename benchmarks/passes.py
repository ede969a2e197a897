"""Count the passes, and the peak memory, of a default Poisson lasso through Dask."""

import argparse
import resource
import time

import dask.array as da
import numpy as np

from benchmarks._data import draw_response
from benchmarks._output import duration, print_machine
from sklearn_regpriors import MAPLasso

N_FEATURES, CHUNK = 50, 100_000


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=20_000_000)
    n_chunks, reads = parser.parse_args().rows // CHUNK, []
    rng = np.random.default_rng(0)
    X, coef = rng.normal(size=(CHUNK, N_FEATURES)), rng.normal(0, 0.1, N_FEATURES)

    def chunk(block_id):
        """Each has the same features, which are slow to draw, and counts of its own."""
        reads.append(place := block_id[0])
        y = draw_response(
            "poisson", X @ coef[:, None] - 1, 1, np.random.default_rng(place)
        )
        return np.c_[X, y]

    chunks = (CHUNK,) * n_chunks, (N_FEATURES + 1,)
    table, start = da.map_blocks(chunk, chunks=chunks, meta=X[:0]), time.perf_counter()
    fit = MAPLasso(likelihood="poisson").fit(table[:, :-1], table[:, -1])
    print_machine()
    print(
        f"{len(table):,} rows: {len(reads) / n_chunks:g} passes in "
        f"{duration(time.perf_counter() - start)}, with a peak of "
        f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6:.2f} GB. "
        f"The largest error of a coefficient is {abs(fit.coef_ - coef).max():.1g}."
    )


if __name__ == "__main__":
    main()
