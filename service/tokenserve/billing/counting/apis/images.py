"""An image's size, from the header of data that is in the request. No URL is ever fetched."""

from tokenserve.base.budget import Budget
from tokenserve.chat.images.reading_once import once
from tokenserve.errors import InvalidField

# This is the size from which Pillow takes an image for a decompression bomb.
MAX_PIXELS = 178_956_970


def size_of_url(url: str, param: str, budget: Budget) -> tuple[int, int] | None:
    if url[:5].lower() != "data:":
        return None
    return once(("size at", url), lambda: _read(url.partition(",")[2], param, budget))


def size_of(encoded: str, param: str, budget: Budget) -> tuple[int, int]:
    return once(("size of", encoded), lambda: _read(encoded, param, budget))


def _read(encoded: str, param: str, budget: Budget) -> tuple[int, int]:
    from tokenserve.billing.counting.apis.image_files import read_size  # Pillow is slow to import.

    width, height = read_size(encoded, param, budget) or (0, 0)
    if not 0 < width * height <= MAX_PIXELS:
        raise InvalidField("the image is damaged, is huge, or is not PNG, JPEG, GIF or WebP in Base64", param=param)
    return width, height
