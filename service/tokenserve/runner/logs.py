"""Logs, on standard error: JSON, or plain lines on a terminal. No request's text is ever in them."""

import logging
import os
import queue
import re
import sys
import threading
from contextlib import suppress
from datetime import UTC, datetime

import orjson

from tokenserve.runner.call import Call
from tokenserve.runner.descriptions import asked_model_of, bounded, path_of, reason_of
from tokenserve.settings import Settings

MAX_WAITING_LINES = 10_000
FLUSH_SECONDS = 1
PLAIN_WORD = re.compile(r"[\w./:@\[\]+=-]+", re.ASCII)

logger = logging.getLogger("tokenserve")


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
        line = {"time": time, "level": record.levelname.lower(), "message": record.getMessage(), "pid": record.process}
        if record.exc_info:
            line["exception"] = self.formatException(record.exc_info)
        fields = line | getattr(record, "fields", {})
        return orjson.dumps(
            {k: v.encode(errors="replace").decode() if isinstance(v, str) else v for k, v in fields.items()}
        ).decode()


class _Plain(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        fields = "".join(f" {key}={_word(value)}" for key, value in getattr(record, "fields", {}).items() if value)
        return f"{record.levelname.lower()}: {record.getMessage()}{fields}"


def _word(value: object) -> str:
    """A value that could pass for another field or line, or steer a terminal, is quoted and escaped."""
    return text if PLAIN_WORD.fullmatch(text := str(value)) else repr(text)


class _NeverBlocking(logging.Handler):
    """Writes from a thread and drops what does not fit, so that a stuck log reader cannot stop the service."""

    def __init__(self) -> None:
        super().__init__()
        self._start()
        # A fork has no copy of the thread, and the lines that are waiting are its parent's to write.
        os.register_at_fork(after_in_child=self._start)

    def _start(self) -> None:
        self._lines: queue.Queue[str | None] = queue.Queue(MAX_WAITING_LINES)
        self._writer = threading.Thread(target=self._write, name="logs", daemon=True)
        self._writer.start()

    def emit(self, record: logging.LogRecord) -> None:
        with suppress(queue.Full):
            self._lines.put_nowait(self.format(record))

    def _write(self) -> None:
        while (line := self._lines.get()) is not None:
            with suppress(OSError):
                os.write(sys.stderr.fileno(), f"{line}\n".encode(errors="replace"))

    def close(self) -> None:
        """`logging.shutdown` calls this, and Python calls that at exit."""
        with suppress(queue.Full):
            self._lines.put_nowait(None)
        self._writer.join(FLUSH_SECONDS)


def configure_logging(settings: Settings) -> None:
    handler = _NeverBlocking()
    plain = settings.log_format == "text" or (settings.log_format == "auto" and sys.stderr.isatty())
    handler.setFormatter(_Plain() if plain else _Json())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logger.setLevel(settings.log_level.upper())


def log_call(call: Call, status: int | str, seconds: float) -> None:
    fields = {
        "request_id": call.id,
        "route": call.route,
        "path": path_of(call),
        "client": call.client,
        "forwarded_for": bounded(call.headers.get(b"x-forwarded-for", b"")) or None,
        "asked_model": asked_model_of(call),
        "model": call.vocabulary,
        "status": status,
        "error": call.error and call.error.code,
        "reason": call.error and reason_of(call.error),
        "cache": call.cache_source,
        "tokens": call.tokens,
        "bytes": call.body_bytes,
        "milliseconds": round(1000 * seconds, 3),
    }
    logger.info("request", extra={"fields": fields})


def log_crash(call: Call, raised: BaseException) -> None:
    logger.error("a request failed", exc_info=raised, extra={"fields": {"request_id": call.id, "route": call.route}})
