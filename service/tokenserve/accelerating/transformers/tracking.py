"""Keeps a backend's snapshot up to date, reading again only the parts that may have changed."""

import os
import threading
import time
from typing import Any

from tokenizers import Tokenizer

from tokenserve.accelerating.transformers import changes
from tokenserve.accelerating.transformers.models import ModelSource
from tokenserve.accelerating.transformers.snapshot import PostProcessing, Steps, read_post_processing, read_steps
from tokenserve.errors import VocabularyError

READING = "_tokenserve_reading"  # A key of a backend's `__dict__`.
# After a rebuild, another waits this many times as long as it took, and meanwhile calls go to the original. So a
# program that edits and calls by turns loses at most a twentieth of its time.
PAUSE_FACTOR = 20


class Reading:
    """What a backend was found to be. It has either `steps` and `post_processing`, or a `reason` why it has not."""

    def __init__(self, backend: Any) -> None:
        # The stamps are taken first, so that a change made during the reading is seen by the next call.
        self.latest = changes.latest
        self.own_stamps: changes.Stamps = backend.__dict__.setdefault(changes.OWN_STAMPS, {}).copy()
        self.shared_stamps = changes.shared_stamps.copy()
        self.paused_until = 0.0
        self.source: ModelSource | None = None
        self.steps: Steps | None = None
        self.post_processing: PostProcessing | None = None
        self.reason: str | None = None


def current_reading(backend: Any) -> Reading | None:
    """None if it is out of date and cannot be renewed just now."""
    if type(backend) is not Tokenizer or "encode_batch" in (attributes := backend.__dict__):
        return None
    reading: Reading | None = attributes.get(READING)
    if reading is not None and reading.latest is changes.latest:
        return reading
    if not (lock := _reading_lock).acquire(False):
        return None
    try:
        return _renew(backend, may_pause=True)
    finally:
        lock.release()


def why_not(backend: Any) -> str | None:
    if type(backend) is not Tokenizer or "encode_batch" in vars(backend):
        return "Other code has replaced this tokenizer's backend, or the backend's encode_batch."
    with _reading_lock:
        reading = _renew(backend, may_pause=False)
    assert reading
    return reading.reason


def _renew(backend: Any, may_pause: bool) -> Reading | None:
    new = Reading(backend)
    old: Reading | None = backend.__dict__.get(READING)
    if old is None:
        _read(backend, new, changes.KINDS)
    else:
        changed = _changed_kinds(old, new)
        # mBART and NLLB set the post-processor at every call, and it is quick to read.
        is_quick = not changed or (old.steps is not None and changed == {"post_processor"})
        if not is_quick and may_pause and time.monotonic() < old.paused_until:
            return None
        new.paused_until, new.source, new.reason = old.paused_until, old.source, old.reason
        new.steps, new.post_processing = old.steps, old.post_processing
        if not is_quick:
            start = time.thread_time()
            _read(backend, new, changed)
            new.paused_until = time.monotonic() + PAUSE_FACTOR * (time.thread_time() - start)
        elif changed:
            _read(backend, new, changed)
    backend.__dict__[READING] = new
    return new


def _changed_kinds(old: Reading, new: Reading) -> set[str]:
    changed = {kind for kind, stamp in new.own_stamps.items() if old.own_stamps.get(kind) is not stamp}
    if new.shared_stamps != old.shared_stamps:
        changed.update(kind for kind, _ in new.shared_stamps.items() - old.shared_stamps.items())
    return changed


def _read(backend: Any, reading: Reading, changed: set[str] | frozenset[str]) -> None:
    try:
        if reading.steps is None or changed != {"post_processor"}:
            if "model" in changed or reading.source is None:
                earlier, reading.source = reading.source, None  # It must not outlive a failure to read the new one.
                reading.source = ModelSource(backend, earlier)
            reading.source.check()
            reading.steps = read_steps(backend, reading.source, reading.steps)
        reading.post_processing, reading.reason = read_post_processing(backend), None
    except BaseException as error:
        # tokenizers reports its errors as plain Exceptions, and its panics as a BaseException that cannot be imported.
        if not isinstance(error, Exception) and type(error).__name__ != "PanicException":
            raise
        cause = error.cause if isinstance(error, VocabularyError) else f"reading it failed with {error!r}"
        reading.steps, reading.post_processing = None, None
        reading.reason = f"This tokenizer is left to transformers, because {cause}."


def _renew_lock() -> None:
    """A fork does not have the thread that may have held it."""
    global _reading_lock
    _reading_lock = threading.Lock()


_reading_lock = threading.Lock()
os.register_at_fork(after_in_child=_renew_lock)
