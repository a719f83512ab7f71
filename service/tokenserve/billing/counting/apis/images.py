"""An image's size, from the header of data that is in the request. No URL is ever fetched."""

from tokenserve.base.budget import Budget
from tokenserve.billing.counting.apis.image_data import DamagedImage, ImageData
from tokenserve.billing.counting.apis.image_headers import read_size
from tokenserve.errors import InvalidField

# This is the size from which Pillow takes an image for a decompression bomb.
MAX_PIXELS = 178_956_970


def size_of_url(url: str, param: str, budget: Budget) -> tuple[int, int] | None:
    return size_of(url.partition(",")[2], param, budget) if url[:5].lower() == "data:" else None


def size_of(encoded: str, param: str, budget: Budget) -> tuple[int, int]:
    try:
        width, height = read_size(ImageData(encoded, param, budget))
    except DamagedImage:
        width = height = 0
    if not 0 < width * height <= MAX_PIXELS:
        raise InvalidField("the image is damaged, is huge, or is not PNG, JPEG, GIF or WebP in Base64", param=param)
    return width, height
