"""Keeps the garbage collector out of a server's start and its large jobs, which make many objects and little garbage.

A full collection holds the GIL while it walks every object, and a large job can have a million.
"""

import gc

# Python's own figure is 10. The memory monitor also starts a full collection, at times when that will be short.
MIDDLE_COLLECTIONS_PER_FULL = 100


def pause() -> None:
    gc.disable()


def resume(collect: bool = False) -> None:
    if collect:
        gc.collect()
    # What exists now lasts as long as the process, so the collector need never walk it.
    gc.freeze()
    gc.enable()


def put_off_full_collections() -> None:
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, MIDDLE_COLLECTIONS_PER_FULL)
