"""One request's passage through the service."""

from dataclasses import dataclass


@dataclass(slots=True)
class Call:
    """The operations fill this in; the transport reports it. No label comes from the user."""

    route: str
    vocabulary: str = ""
    tokens: int = 0
    body_bytes: int = 0
    error: str | None = None
