"""The one rule for whether a request fits a model."""

from dataclasses import dataclass

from tokenserve.errors import InvalidField


@dataclass(frozen=True, slots=True)
class Window:
    """The model's `limit`, the tokens `remaining`, and whether the request `fits`.

    The tokens that the model adds to a text count, and so does the output that is asked for. All three are None if the
    limit is not known. If part of the input could not be counted, `remaining` is None, and `fits` is None or False.
    """

    limit: int | None
    remaining: int | None
    fits: bool | None

    def with_uncounted_input(self) -> "Window":
        """The window of a request that has an unknown amount of further input."""
        return Window(self.limit, None, False if self.fits is False else None)


def window_for(limit: int | None, prompt_tokens: int, output_tokens: int) -> Window:
    """
    >>> window_for(100, 90, 10), window_for(100, 90, 11).fits
    (Window(limit=100, remaining=0, fits=True), False)
    """
    if limit is None:
        return Window(None, None, None)
    left = limit - prompt_tokens - output_tokens
    return Window(limit, left, left >= 0)


def room_in(limit: int | None, reserve: int) -> int:
    """The most tokens that a prompt may have if `reserve` are to stay free."""
    if (room := window_for(limit, 0, reserve).remaining) is None:
        raise InvalidField("this model's limit is not known", remedy="give max_tokens", param="max_tokens")
    if reserve < 0:
        raise InvalidField("reserve cannot be negative", param="reserve")
    if room < 0:
        cause = f"reserve is {reserve:,} tokens, and the limit is {limit:,}" if reserve else "max_tokens is negative"
        raise InvalidField(cause, param="reserve" if reserve else "max_tokens")
    return room
