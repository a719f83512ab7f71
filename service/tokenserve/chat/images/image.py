"""From an image in a request to its bytes and its size, as vLLM reads it. No pixel is decoded."""

from collections.abc import Mapping, Sequence
from contextvars import ContextVar
from dataclasses import field
from functools import partial
from typing import NamedTuple

from tokenserve.base.budget import Budget
from tokenserve.base.frozen import frozen
from tokenserve.chat.images.reading_once import once
from tokenserve.errors import BatchTooLarge, InvalidField, LimitExceeded, UnsupportedContent

MAX_IMAGES = 999  # vLLM's default for --limit-mm-per-prompt.
# What a budget is charged for opening a file at all.
IMAGE_CHARGE = 4 << 10

# What a server has downloaded for the request that this thread is answering, by URL. Many operations read and render a
# chat of their own, deep inside, and this reaches them all.
fetched_files: ContextVar[Mapping[str, bytes]] = ContextVar("fetched_files")


class ImagePart(NamedTuple):
    """As a request has it. Base64 in the Messages form becomes a data URL."""

    url: str
    uuid: str | None
    param: str


@frozen
class Image:
    """The size is after orientation. `is_converted` says that vLLM would have to convert the pixels to RGB."""

    data: bytes = field(repr=False)
    width: int
    height: int
    is_converted: bool
    uuid: str | None
    param: str


class NotFetched(UnsupportedContent):
    """Some images are at http or https URLs. A server may download `parts`, and render the chat again."""

    def __init__(self, parts: Sequence[ImagePart]) -> None:
        cause = f"{parts[0].param} is a link to an image, and no images are downloaded"
        super().__init__(cause, remedy="send the image itself, as a data URL", param=parts[0].param)
        self.parts = parts


def refuse_image_options(request: Mapping[str, object]) -> None:
    """For a request that has images. These would change their spans or hashes, and vLLM too refuses them by default."""
    if request.get("mm_processor_kwargs"):
        remedy = "leave it out, and set it for the model in tokenserve's config file"
        raise InvalidField("a request cannot set mm_processor_kwargs", remedy=remedy, param="mm_processor_kwargs")
    if request.get("media_io_kwargs"):
        raise InvalidField("a request cannot set media_io_kwargs", remedy="leave it out", param="media_io_kwargs")


def read_images(parts: Sequence[ImagePart], budget: Budget) -> list[Image]:
    """A link must be among the `fetched_files`. No error quotes a URL or a file."""
    from tokenserve.chat.images.headers import MAX_PIXELS, read_header  # Pillow is slow to import.

    if len(parts) > MAX_IMAGES:
        cause = f"the chat has {len(parts):,} images and the limit is {MAX_IMAGES:,}"
        raise BatchTooLarge(cause, param=parts[MAX_IMAGES].param, limit=MAX_IMAGES)
    fetched = fetched_files.get({})
    if links := [part for part in parts if _is_link(part.url) and part.url not in fetched]:
        raise NotFetched(links)
    budget.charge(IMAGE_CHARGE * len(parts))

    def read(part: ImagePart) -> tuple[bytes, int, int, bool]:
        data = fetched[part.url] if _is_link(part.url) else _decoded(part)
        return data, *read_header(data, part.param, budget)

    images, pixels = [], 0
    for part in parts:
        images.append(Image(*once(("image at", part.url), partial(read, part)), part.uuid, part.param))
        if (pixels := pixels + images[-1].width * images[-1].height) > MAX_PIXELS:
            cause = f"the chat's images have over {MAX_PIXELS:,} pixels between them"
            raise LimitExceeded(cause, remedy="scale them down, or send fewer", param=part.param, limit=MAX_PIXELS)
    return images


def _is_link(url: str) -> bool:
    return url[:8].lower().startswith(("http://", "https://"))


def _decoded(part: ImagePart) -> bytes:
    """A data URL's bytes. Its media type is ignored, since the bytes tell the format."""
    import pybase64

    url, param = part.url, part.param
    comma = url.find(",")
    if url[:5].lower() != "data:" or comma < 0 or not url.endswith(";base64", 0, comma):
        cause = f"{param} should be an http or https URL, or a data URL that starts like data:image/png;base64,"
        raise InvalidField(cause, param=param)
    try:
        return pybase64.b64decode(url[comma + 1 :], validate=True)
    except ValueError:
        remedy = "use the standard alphabet, with padding and without line breaks"
        raise InvalidField(f"{param} is not valid Base64", remedy=remedy, param=param) from None
