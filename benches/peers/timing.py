"""Timing, as the Rust side of each benchmark does it."""

import statistics
import time
from collections.abc import Callable


def median_ms(runs: int, work: Callable[[], object]) -> float:
    """The median time of `runs` calls in milliseconds, after one call to warm up."""
    work()
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        work()
        times.append((time.perf_counter() - start) * 1e3)
    return statistics.median(times)
