"""One request's passage through the service."""

import itertools
import re
import secrets
from dataclasses import dataclass

from tokenserve.cache.tiers import Source

USABLE_ID = re.compile(rb"[A-Za-z0-9_.:=/+-]{1,128}")

_process = secrets.token_hex(6).encode()
_numbers = itertools.count(1)


@dataclass(slots=True)
class Call:
    """The operations fill this in; the transport reports it. No label comes from the user."""

    route: str
    id: bytes
    vocabulary: str = ""
    tokens: int = 0
    body_bytes: int = 0
    cache: Source = "bypass"
    error: str | None = None


def request_id(offered: bytes | None) -> bytes:
    """The caller's own, if it is harmless in a header and a log."""
    return offered if offered and USABLE_ID.fullmatch(offered) else b"%b-%x" % (_process, next(_numbers))
