"""Pause Python's garbage collector while a large table is built."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collector_paused() -> Iterator[None]:
    """Loading and scoring keep millions of small objects, which the collector would rescan."""
    if was_on := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()
