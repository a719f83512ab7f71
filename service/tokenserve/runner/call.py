"""One request's passage through the service."""

import itertools
import re
import secrets
from asyncio import Future
from typing import Any

from tokenserve.operations.context import Context
from tokenserve.runner.admission import Share

USABLE_ID = re.compile(rb"[A-Za-z0-9_.:=/+-]{1,128}")

_process = secrets.token_hex(6)
_numbers = itertools.count(1)


class Call(Context):
    """What the runner keeps of a request, beside what its operation sees. No label here comes from the user."""

    started = 0.0
    route = "other"
    vocabulary = ""
    body_bytes = 0
    error: str | None = None
    expands = False  # Whether its text has outgrown the room that a small request gets.

    # A request that is answered at once holds none of these.
    has_permit = False
    share: Share | None = None
    work_bytes = 0
    job: Future[Any] | None = None  # What it last gave a thread to do.
    stopped: bytearray | None = None  # The flag that tells that job to stop.


def request_id(offered: bytes | None) -> str:
    """The caller's own, if it is harmless in a header and a log."""
    return offered.decode() if offered and USABLE_ID.fullmatch(offered) else f"{_process}-{next(_numbers):x}"
