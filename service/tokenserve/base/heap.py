"""glibc keeps the memory that large buffers have freed, so a long job seems to grow unless it asks for it back."""

import ctypes

_malloc_trim = getattr(ctypes.CDLL(None), "malloc_trim", None)


def give_back_freed_memory() -> None:
    if _malloc_trim:
        _malloc_trim(0)
