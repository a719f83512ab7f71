"""An image's size, from the header of data that is in the request. No URL is ever fetched."""

import base64
import io
import warnings

from tokenserve.errors import InvalidField

FORMATS = ("PNG", "JPEG", "GIF", "WEBP")


def size_of_url(url: str, param: str) -> tuple[int, int] | None:
    return size_of(url.partition(",")[2], param) if url[:5].lower() == "data:" else None


def size_of(encoded: str, param: str) -> tuple[int, int]:
    from PIL import Image

    try:
        data = base64.b64decode(encoded.replace("-", "+").replace("_", "/") + "==")
        # Opening reads the header alone. No pixel is decoded, so a huge size is harmless.
        with warnings.catch_warnings(action="ignore"), Image.open(io.BytesIO(data), formats=FORMATS) as image:
            return max(image.width, 1), max(image.height, 1)
    except Exception:  # Pillow's parsers raise many kinds.
        raise InvalidField(
            "the image is damaged, is huge, or is not PNG, JPEG, GIF or WebP in Base64", param=param
        ) from None
