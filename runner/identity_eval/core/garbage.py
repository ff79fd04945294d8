"""Spending less on Python's search for garbage."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager

_NEW_OBJECTS_A_SEARCH = 20_000


@contextmanager
def relaxed_gc() -> Iterator[None]:
    """At the default of 700, going over imported libraries and kept replies takes a seventh of a run's CPU."""
    before = gc.get_threshold()
    if before[0]:
        gc.set_threshold(max(before[0], _NEW_OBJECTS_A_SEARCH))
    try:
        yield
    finally:
        gc.set_threshold(*before)
