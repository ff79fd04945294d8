"""Reduces the time that Python's garbage collector takes."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_GC_THRESHOLD = 20_000


@contextmanager
def relaxed_gc() -> Iterator[None]:
    """Run the garbage collector less often during the block.

    At the default threshold of 700, scanning imported libraries and stored replies takes a seventh of a run's
    CPU time.
    """
    before = gc.get_threshold()
    if before[0]:
        gc.set_threshold(max(before[0], _GC_THRESHOLD))
    try:
        yield
    finally:
        gc.set_threshold(*before)
