"""Keeps the garbage collector out of a server's start, which makes many objects and little garbage."""

import gc


def pause() -> None:
    gc.disable()


def resume(collect: bool = False) -> None:
    if collect:
        gc.collect()
    # What exists now lasts as long as the process, so the collector need never walk it.
    gc.freeze()
    gc.enable()
