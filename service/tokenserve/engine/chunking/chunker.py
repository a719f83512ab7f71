"""Chooses where each chunk starts and ends.

The whole text's tokens say how far a chunk can reach, and it ends at the largest break before that. A slice can
tokenize differently from the same text in its context, so each is counted again, and shortened if it is over. Every
search stays within a chunk's length of the chunk, which keeps the work linear.
"""

from collections.abc import Iterator

from tokenserve.engine import gil_slices
from tokenserve.engine.chunking import breaks
from tokenserve.engine.chunking.breaks import Breaks
from tokenserve.engine.chunking.chunk import Chunk
from tokenserve.engine.chunking.outline import Blocks, Outline, Sections
from tokenserve.engine.chunking.scanning import Positions
from tokenserve.engine.truncating import TokenizedText
from tokenserve.errors import InvalidField

# A chunk that is this full ends at a break, even if what follows is too long for one chunk and must be divided anyway.
FULL_ENOUGH = 0.5
LARGEST_ROOM = 1 << 40  # No text has more tokens, and sums of it fit a C integer.


def check_chunk_size(max_tokens: int, overlap: int, added: int) -> None:
    """`added` is how many special tokens each chunk gets."""
    if overlap < 0:
        raise InvalidField("overlap cannot be negative", param="overlap")
    if (room := max_tokens - added) < 1:
        raise InvalidField(f"max_tokens must be more than the {added} special tokens added", param="max_tokens")
    if overlap >= room:
        raise InvalidField(f"overlap must be less than the {room:,} tokens that a chunk has for text", param="overlap")


class Chunker:
    """Splits one text. The sizes must have passed `check_chunk_size`.

    The points of a chunk, in order:

        start      done       content                  end        reach
          | overlap | white space | what the chunk adds | left over |
    """

    def __init__(self, source: TokenizedText, max_tokens: int, overlap: int) -> None:
        self._source, self._text = source, source.text
        self._budget = source.budget.renewed(timed=False)  # Its ticks let other threads run, and notice a stop.
        self._token_ends = Positions(source.ends)
        self._max_tokens, self._overlap = max_tokens, min(overlap, LARGEST_ROOM)
        self._room = min(max_tokens - source.count(""), LARGEST_ROOM)
        outline = Outline(source.text, self._budget)
        self._headings = outline.headings
        # Each kind of break, from the largest. Then how full a chunk must be to end there, if that keeps the next part
        # whole. Then how much of the overlap must be left for it to start there.
        self._levels = (
            (Sections(outline), 0.25, 0.5),
            (Blocks(outline), 0.25, 0.5),
            (breaks.PARAGRAPH, 0.25, 0.5),
            (breaks.LINE, 0, 0),
            (breaks.SENTENCE, 0.25, 0),
            (breaks.WORD, 0, 0),
            (breaks.UNSPACED_LETTER, 0, 0),
        )
        self._last_content = breaks.CONTENT.last(self._text, 0, len(self._text), self._budget) or 0

    def chunks(self) -> Iterator[Chunk]:
        previous_start, done, content = 0, 0, -1
        while done < len(self._text):
            if content < done:
                content = self._content_from(done, len(self._text))
            overlap = self._overlap
            start = self._overlap_start(previous_start, done, overlap)
            while (chunk := self._chunk(start, done, content)) is None:
                if start == done:
                    cause = f"a chunk of {self._max_tokens} tokens cannot hold the character at {done:,}"
                    raise InvalidField(cause, remedy="raise max_tokens", param="max_tokens")
                # The overlap left no room for what must come next, so it gives way.
                overlap //= 2
                start = self._overlap_start(previous_start, done, overlap)
            yield chunk
            previous_start, done = start, chunk.end

    def _chunk(self, start: int, done: int, content: int) -> Chunk | None:
        """The chunk from `start` that goes past `done`, if one fits."""
        room, step = self._room, 1
        while True:
            reach = max(self._after(start, room), done + 1)
            end = reach if reach == len(self._text) else self._end(start, done, content, reach)
            if end is None:
                return None
            part = gil_slices.substring(self._text, start, end)
            if (count := self._source.count(part)) <= self._max_tokens:
                return Chunk(part, start, end, count)
            if end == done + 1:
                return None
            room, step = room - max(count - self._max_tokens, step), step * 2

    def _end(self, start: int, done: int, content: int, reach: int) -> int | None:
        """Where to end a chunk that cannot take all the rest. None asks for a shorter overlap."""
        has_overlap, low = start < done, content + 1
        if reach < low:
            return None if has_overlap else self._between_graphemes(done, done + 1, reach)
        if heading := self._headings.around(low):
            if heading[1] <= reach:
                low = heading[1]
            elif has_overlap and heading[1] <= self._after(done, self._room):
                return None
        if self._last_content < reach and self._after(self._last_content, self._room) == len(self._text):
            # Only white space would be left for the last chunk.
            if low <= self._last_content:
                reach = self._last_content
            elif has_overlap:
                return None

        end = self._largest_break(done, low, reach)
        if end is None:
            if has_overlap and self._has_break(breaks.WORD, reach, self._after(done, self._room)):
                return None
            end = self._between_graphemes(done, low, reach)
        elif self._text[end].isspace() and self._is_blank_after(end):
            end = self._between_graphemes(done, end, reach)
        heading = self._headings.around(end)
        return heading[0] if heading and heading[0] > content else end

    def _largest_break(self, done: int, low: int, reach: int) -> int | None:
        """The last break of the largest kind that does not leave the chunk needlessly short."""
        first = self._token_at(done)
        room = max(self._token_at(reach) - first, 1)
        for kind, least_chunk, _ in self._levels:
            if (point := kind.last(self._text, low, reach, self._budget)) is None:
                continue
            fullness = (self._token_at(point) - first) / room
            if fullness >= FULL_ENOUGH or (fullness >= least_chunk and self._fits_whole(kind, point, reach)):
                return point
        return None

    def _fits_whole(self, kind: Breaks, point: int, reach: int) -> bool:
        """Whether the next chunk could hold all of the section, line or other part that starts at `point`."""
        heading = self._headings.around(point)
        next_reach = self._after(heading[0] if heading else point, self._room - self._overlap)
        return self._has_break(kind, reach + 1, next_reach)

    def _has_break(self, kind: Breaks, low: int, high: int) -> bool:
        return high == len(self._text) or kind.first(self._text, low, high, self._budget) is not None

    def _is_blank_after(self, point: int) -> bool:
        """Whether a chunk that started here would be filled by white space."""
        if not self._text[point : point + 2].isspace():
            return False
        reach = self._after(point, self._room)
        return self._content_from(point, reach) >= reach

    def _overlap_start(self, previous_start: int, done: int, overlap: int) -> int:
        """The first break of the largest kind among the last `overlap` tokens before `done`, or else `done`."""
        if not overlap or not done:
            return done
        text, budget = self._text, self._budget
        low = max(self._after(done, -overlap), previous_start + 1)
        # Some vocabularies leave the space before a word, or a line's indentation, out of its token.
        before = breaks.CONTENT.last(text, previous_start, low - 1, budget)
        if before is not None and self._token_at(before + 1) >= self._token_at(low):
            low = before + 1
        if (high := breaks.CONTENT.last(text, low, done - 1, budget)) is None:
            return done
        for kind, _, least_overlap in self._levels:
            latest = min(self._after(done, -int(overlap * least_overlap)), high)
            if (point := kind.first(text, low, latest, budget)) is not None:
                return point
        if any(kind.first(text, done, done, budget) for kind, _, _ in self._levels):
            return done
        # The chunk before ended inside a word, so this one starts inside it with or without an overlap.
        point = breaks.last_grapheme_break(text, previous_start, min(max(self._after(done, 1 - overlap), low), high))
        return point if point >= low else done

    def _between_graphemes(self, done: int, low: int, reach: int) -> int:
        point = breaks.last_grapheme_break(self._text, done, reach)
        return point if point >= low else reach

    def _content_from(self, low: int, high: int) -> int:
        """The first character that is not white space, or `high` if none comes before that."""
        point = breaks.CONTENT.first(self._text, low, high, self._budget)
        return high if point is None else point

    def _token_at(self, point: int) -> int:
        """The index of the first token that ends after this point."""
        return self._token_ends.count_up_to(point)

    def _after(self, point: int, tokens: int) -> int:
        """The start of the token that is this many on from the point, or back from it."""
        starts, index = self._source.starts, max(self._token_at(point) + tokens, 0)
        return starts[index] if index < len(starts) else len(self._text)
