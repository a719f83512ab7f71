"""Keeps the garbage collector out of a server's start and its large jobs, which make many objects and little garbage.

A full collection holds the GIL while it walks every object, and a large job can have a million.
"""

import gc

NEVER = (1 << 31) - 1


def pause() -> None:
    gc.disable()


def resume(collect: bool = False) -> None:
    if collect:
        gc.collect()
    # What exists now lasts as long as the process, so the collector need never walk it.
    gc.freeze()
    gc.enable()


def leave_full_collections_to_the_monitor() -> None:
    """The memory monitor starts them, at times when they will be short."""
    young, middle, _ = gc.get_threshold()
    gc.set_threshold(young, middle, NEVER)
