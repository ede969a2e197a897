"""Run a measurement in a new process, so that the peak memory is its own."""

import multiprocessing
import resource
import sys


def peak_bytes():
    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit


def gigabytes(n_bytes):
    return f"{n_bytes / 1e9:.2f} GB"


def isolated(function, *arguments, cap):
    """Return ``function(*arguments)``, or None if it has not after `cap` seconds."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        try:
            return pool.apply_async(function, arguments).get(cap)
        except multiprocessing.TimeoutError:
            return None
