"""How a call is timed."""

import time

PAUSE = 0.15  # seconds that idle BLAS threads keep spinning after a call
MAX_CALLS = 8


def best_time(call, budget=1.0):
    """Return the best time of a few calls, and the last result.

    The first call is the warm-up, and so rarely the best. It stands alone if it
    takes more than `budget` seconds.
    """
    times = []
    while len(times) < MAX_CALLS and sum(times) < budget:
        start = time.perf_counter()
        result = call()
        times.append(time.perf_counter() - start)
    return min(times), result


def rested_time(call, budget=1.0):
    """`best_time`, once the previous contender's threads have come to rest."""
    time.sleep(PAUSE)
    return best_time(call, budget)
