"""Measure time and memory on large data, each fit in a process of its own.

The scales are learned throughout. Peak memory is the process's, with the
interpreter, the libraries and the data. Needs Linux or macOS.
"""

import argparse

from benchmarks._output import print_machine, print_table
from benchmarks._scale import memory, streams

ESTIMATORS = ["MAPRidge", "MAPLasso", "SoftThresholdElasticNet"]
PARTS = ["stream", "dask", *memory.SIZES]
STREAM_TARGETS = (
    f"targets: {streams.TIME_TARGET} times {streams.BARE}, "
    f"{streams.MEMORY_TARGET / 1e9:g} GB"
)


def measure(part, args):
    """Return the title and the rows of one table."""
    if part == "stream":
        names = [*args.estimators, streams.SGD]
        rows = streams.table(streams.by_partial_fit, names, args.rows, args.cap)
        return f"partial_fit, without making the chunks ({STREAM_TARGETS})", rows
    if part == "dask":
        rows = streams.table(streams.by_dask, args.estimators, args.rows, args.cap)
        return f"Dask on threads, with making the chunks ({STREAM_TARGETS})", rows
    return f"In memory, {part}", memory.table(part, args.estimators, args.cap)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--rows", type=int, default=20_000_000, help="streamed rows, of 100 features")
    add("--parts", nargs="+", choices=PARTS, default=PARTS)
    add("--estimators", nargs="+", choices=ESTIMATORS, default=ESTIMATORS)
    add("--cap", type=float, default=600.0, help="seconds for one process")
    args = parser.parse_args()
    print_machine()
    for part in args.parts:
        title, rows = measure(part, args)
        print_table(title, list(rows))


if __name__ == "__main__":
    main()
