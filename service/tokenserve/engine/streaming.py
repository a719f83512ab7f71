"""Decoding id by id."""

import codecs
from array import array
from collections.abc import Callable, Iterable, Sized
from itertools import islice

from tokenserve.engine import gil_slices
from tokenserve.engine.decoders import CloseSpaces, StripToken, close_spaces
from tokenserve.engine.decoding import Decoding
from tokenserve.errors import UnknownId

# Takes the next text, and whether it is the last; returns what is certain so far.
Filter = Callable[[str, bool], str]


class StreamDecoder:
    """Gives text as soon as no later id can change it. The parts join to exactly the full decoding.

    Each id costs constant time on average. One stream serves one sequence, on one thread.
    """

    def __init__(self, decoding: Decoding, skip_special_tokens: bool) -> None:
        self._decoding = decoding
        self._skip_special = skip_special_tokens
        self._filters = _filters_for(decoding)
        self._opening = decoding.opening
        self._unfinished = b""  # The start of a character.
        self._held = array("I")
        self._position = 0

    @property
    def held_ids(self) -> int:
        """How many ids wait for later ones."""
        return len(self._held)

    def feed(self, ids: int | Iterable[int]) -> str:
        """Takes one id or several. The text may be empty, as it is in the middle of a character."""
        # Asking an abstract class takes as long as decoding an id.
        given = ids if isinstance(ids, (array, list, Iterable)) else [ids]
        if not isinstance(given, (array, list, Sized)):
            given = [id for id in given]  # noqa: C416 (list() would hold the GIL throughout.)
        try:
            selected = self._decoding.select(given, self._skip_special)
        except UnknownId as error:
            raise UnknownId(error.id, position=self._position + error.position) from None
        if self._decoding.opens_before_skipping and not self._position and len(given):
            self._opening = self._opening if self._decoding.select(list(islice(given, 1)), self._skip_special) else None
        self._position += len(given)
        if self._filters is None:
            gil_slices.extend(self._held, selected)
            return ""
        if len(selected) == 1 and not self._filters:
            return self._step(selected[0])
        if len(selected) <= gil_slices.ITEMS:
            return self._steps(selected)
        return gil_slices.join([self._steps(portion) for portion in gil_slices.sliced(selected)])

    def finish(self) -> str:
        """The text still held back. Call it once, after the last id."""
        if self._filters is None:
            held, self._held = self._held, array("I")
            return self._decoding.decode_selected(held)
        return self._filtered(self._release() + self._unfinished.decode(errors="replace"), True)

    def _steps(self, ids: Iterable[int]) -> str:
        return self._filtered("".join(map(self._step, ids)), False)

    def _step(self, id: int) -> str:
        decoding = self._decoding
        if self._opening:
            opened = self._opening(id)
            if not (opened and opened[1]):
                self._opening = None
            if opened:
                return opened[0]
        surface = decoding.id_decoder.surface(id)
        if id not in decoding.byte_ids:
            return self._release() + self._text_of(surface) if self._held else self._text_of(surface)
        self._held.append(id)
        if decoding.bad_byte_spoils_run:
            return ""
        self._text_of(surface)
        return "" if self._unfinished else self._release()

    def _text_of(self, surface: bytes) -> str:
        data = self._unfinished + surface
        text, used = codecs.utf_8_decode(data, "replace", False)
        self._unfinished = data[used:]
        return text

    def _release(self) -> str:
        if not self._held:
            return ""
        held, self._held = self._held, array("I")
        self._unfinished = b""
        return self._decoding.id_decoder.join(held)

    def _filtered(self, text: str, last: bool) -> str:
        for apply in self._filters or ():
            text = apply(text, last)
        return text


def _filters_for(decoding: Decoding) -> list[Filter] | None:
    """None if the decoders need the whole sequence."""
    filters = []
    for decoder in decoding.then:
        if isinstance(decoder, CloseSpaces):
            filters.append(_closing_spaces(decoder.spellings))
        elif isinstance(decoder, StripToken) and not decoder.right:
            filters.append(_stripping(decoder.char, decoder.left))
        else:
            return None
    return filters if decoding.joins else None


def _stripping(char: str, most: int) -> Filter:
    def strip(text: str, last: bool) -> str:
        nonlocal most
        cut = min(most, len(text) - len(text.lstrip(char)))
        most = most - cut if cut == len(text) else 0
        return text[cut:]

    return strip


def _closing_spaces(spellings: tuple[str, ...]) -> Filter:
    # Every pattern starts with a space, so none spans a point with no space this close before it.
    reach = max(map(len, spellings)) - 1
    held: list[str] = []
    recent = ""

    def close(text: str, last: bool) -> str:
        nonlocal recent
        held.append(text)
        recent = (recent + text)[-reach:]
        if " " in recent and not last:
            return ""
        ready = held[0] if len(held) == 1 else gil_slices.join(held)
        held.clear()
        return close_spaces(ready, spellings)

    return close
