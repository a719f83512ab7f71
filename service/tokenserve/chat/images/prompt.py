"""The prompt of a chat that has images."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from tokenserve.engine.prompt import Prompt

if TYPE_CHECKING:
    from tokenserve.chat.images.families import ImageSpan
    from tokenserve.chat.images.image import Image


@dataclass(slots=True, unsafe_hash=True)
class ImagePrompt(Prompt):
    """Its one segment is an `ExpandedText`. Each image has a span of its ids, before any special tokens are added."""

    images: "tuple[Image, ...]"
    spans: "tuple[ImageSpan, ...]"

    def image_ranges(self) -> list[range]:
        """Each image's ids. Gemma 3's adjacent spans share an id, which here belongs only to the first."""
        ranges = [range(0)]
        for span in self.spans:
            ranges.append(range(max(span.offset, ranges[-1].stop), span.offset + span.length))
        return ranges[1:]
