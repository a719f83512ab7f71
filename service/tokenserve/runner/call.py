"""One request's passage through the service."""

import itertools
import re
import secrets
from asyncio import Future
from dataclasses import dataclass
from typing import Any

from tokenserve.operations.context import Context

USABLE_ID = re.compile(rb"[A-Za-z0-9_.:=/+-]{1,128}")

_process = secrets.token_hex(6)
_numbers = itertools.count(1)


@dataclass(slots=True)
class Call(Context):
    """What the runner keeps of a request, beside what its operation sees. No label here comes from the user."""

    started: float = 0
    route: str = "other"
    vocabulary: str = ""
    body_bytes: int = 0
    error: str | None = None
    admitted: bool = False
    held_bytes: int = 0
    job: Future[Any] | None = None  # What it last gave a thread to do.
    finished: bool = False


def request_id(offered: bytes | None) -> str:
    """The caller's own, if it is harmless in a header and a log."""
    return offered.decode() if offered and USABLE_ID.fullmatch(offered) else f"{_process}-{next(_numbers):x}"
