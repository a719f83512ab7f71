"""Logs, on standard error: JSON, or plain lines on a terminal. No request's text is ever in them."""

import logging
import os
import queue
import re
import sys
import threading
import warnings
from contextlib import suppress
from datetime import UTC, datetime
from math import inf
from time import monotonic

import orjson

from tokenserve.serving.runner.log_fields import asked_model_of, bounded, path_of, reason_of
from tokenserve.serving.runner.request_state import RequestState
from tokenserve.serving.settings import Settings

MAX_WAITING_LINES = 10_000
FLUSH_SECONDS = 1
SECONDS_BETWEEN_WARNINGS = 60
PLAIN_WORD = re.compile(r"[\w./:@\[\]+=-]+", re.ASCII)

logger = logging.getLogger("tokenserve")
_warned_at: dict[str, float] = {}


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "message": record.getMessage(), "pid": record.process}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        fields = line | getattr(record, "fields", {})
        return orjson.dumps(
            {k: v.encode(errors="replace").decode() if isinstance(v, str) else v for k, v in fields.items()}
        ).decode()


class _TextFormatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {key}={_word(value)}" for key, value in getattr(record, "fields", {}).items() if value)
        return f"{record.levelname.lower()}: {record.getMessage()}{fields}"


def _word(value: object) -> str:
    """A value that could pass for another field or line, or steer a terminal, is quoted and escaped."""
    return text if PLAIN_WORD.fullmatch(text := str(value)) else repr(text)


class _NonBlockingHandler(logging.Handler):
    """Writes from a thread and drops what does not fit, so that a stuck log reader cannot stop the service."""

    def __init__(self) -> None:
        super().__init__()
        self._start()
        # A fork has no copy of the thread, and the lines that are waiting are its parent's to write.
        os.register_at_fork(after_in_child=self._start)

    def _start(self) -> None:
        # A signal's handler may put to this kind of queue, even in the middle of another put.
        self._lines: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self._dropped = 0
        self._writer = threading.Thread(target=self._write, name="logs", daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        if self._lines.qsize() >= MAX_WAITING_LINES:
            self._dropped += 1
            return
        if dropped := self._dropped:
            message, self._dropped = f"{dropped:,} lines were dropped, because the log was not being read", 0
            self._lines.put(self.format(logger.makeRecord(logger.name, logging.WARNING, "", 0, message, (), None)))
        self._lines.put(self.format(record))

    def _write(self) -> None:
        while (line := self._lines.get()) is not None:
            with suppress(OSError):
                os.write(sys.stderr.fileno(), f"{line}\n".encode(errors="replace"))

    def close(self) -> None:
        """`logging.shutdown` calls this, and Python calls that at exit."""
        self._lines.put(None)
        self._writer.join(FLUSH_SECONDS)


def configure_logging(settings: Settings) -> None:
    handler = _NonBlockingHandler()
    plain = settings.log_format == "text" or (settings.log_format == "auto" and sys.stderr.isatty())
    handler.setFormatter(_TextFormatter() if plain else _JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logger.setLevel(settings.log_level.upper())
    # Pillow's complaints about a caller's image quote from it, and Python remembers each warning that it has shown.
    warnings.filterwarnings("ignore", module=r"PIL\.")
    logging.getLogger("PIL").setLevel(logging.CRITICAL)


def warn_rate_limited(message: str) -> None:
    """For trouble that lasts. The message must be one of a few, since each is remembered."""
    if monotonic() > _warned_at.get(message, -inf) + SECONDS_BETWEEN_WARNINGS:
        _warned_at[message] = monotonic()
        logger.warning("%s", message)


def log_request(state: RequestState, status: int | str, seconds: float) -> None:
    fields = {
        "request_id": state.id,
        "route": state.route,
        "path": path_of(state),
        "client": state.client,
        "forwarded_for": bounded(state.headers.get(b"x-forwarded-for", b"")) or None,
        "asked_model": asked_model_of(state),
        "model": state.vocabulary,
        "status": status,
        "error": state.error and state.error.code,
        "reason": state.error and reason_of(state.error),
        "cache": state.cache_source,
        "tokens": state.tokens,
        "bytes": state.body_bytes,
        "milliseconds": round(1000 * seconds, 3),
    }
    logger.info("request", extra={"fields": fields})


def log_crash(state: RequestState, raised: BaseException) -> None:
    logger.error("a request failed", exc_info=raised, extra={"fields": {"request_id": state.id, "route": state.route}})
