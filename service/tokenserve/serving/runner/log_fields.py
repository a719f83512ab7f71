"""What a log line or a span says of a request. All that comes from the caller is cut short, and no text is there."""

import re

from tokenserve.errors import EXCERPT_CHARS, TemplateFailed, TokenserveError
from tokenserve.serving.runner.request_state import RequestState

LONGEST_VALUE = 200
# What `excerpt` writes: a value that was cut short, or a whole one in either kind of quotes.
QUOTED = re.compile(rf"""(?<!\w)b?(?:['"].{{{EXCERPT_CHARS - 1}}}\.\.\.|'(?:[^'\\]|\\.)*'?|"(?:[^"\\]|\\.)*"?)""")
FIELD_NAME = re.compile(r"[\w.\[\]]{1,64}", re.ASCII)


def path_of(state: RequestState) -> str:
    """A query can hold a text, so it is left out."""
    return bounded(state.url.partition(b"?")[0]) or state.route


def asked_model_of(state: RequestState) -> str | None:
    return bounded(state.asked_model) if isinstance(state.asked_model, str) else None


def reason_of(error: TokenserveError) -> str:
    """The error's cause, without the values that it quotes from the request.

    >>> reason_of(TokenserveError("the model's format has no role 'Dear Ann'", param="messages[0].role"))
    "the model's format has no role '...' (messages[0].role)"
    """
    reason = bounded(TemplateFailed.SUMMARY if isinstance(error, TemplateFailed) else QUOTED.sub("'...'", error.cause))
    is_worth_adding = error.param and FIELD_NAME.fullmatch(error.param) and error.param not in error.cause
    return f"{reason} ({error.param})" if is_worth_adding else reason


def bounded(value: str | bytes) -> str:
    start = value[:LONGEST_VALUE]
    # A lone surrogate cannot be written as UTF-8.
    text = (start if isinstance(start, bytes) else start.encode(errors="replace")).decode(errors="replace")
    return text + "..." * (len(value) > LONGEST_VALUE)
