"""What a file's header says of its image."""

from io import BytesIO

from PIL import Image

from tokenserve.base.budget import Budget
from tokenserve.errors import InvalidField


def read_header(data: bytes, param: str, budget: Budget) -> tuple[int, int, bool]:
    """The width and the height after orientation, and whether vLLM would convert the pixels to RGB."""
    try:
        image = Image.open(BytesIO(data))
        is_turned = image.format != "TIFF" and Image.Image.getexif(image).get(274) in (5, 6, 7, 8)
    except (SyntaxError, OSError, ValueError, Image.DecompressionBombError):
        raise InvalidField(f"{param} is damaged, or is not an image", param=param) from None
    width, height = image.size[::-1] if is_turned else image.size
    return width, height, image.mode != "RGB" or "transparency" in image.info
