"""This module pauses Python's search for cycles of garbage while many lasting objects are made."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def collection_paused() -> Iterator[None]:
    """Pause the garbage collector, which would walk the new objects again and again in vain.

    Whoever paused it starts it again, so blocks may nest, and may overlap in several threads.
    """
    if running := gc.isenabled():
        gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()
