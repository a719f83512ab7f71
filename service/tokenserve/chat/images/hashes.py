"""The hash by which vLLM 0.35 knows an image in its prefix cache.

It is BLAKE3 over names and values. Each length and count takes eight bytes, and each value starts with its kind:

    image     LEAF  image  LEAF  the file
    model_id  LEAF  the model

If the image is converted to RGB, a mapping of the conversion's settings and the file takes the file's place.
"""

from tokenserve.chat.images.image import Image

SEQUENCE, MAPPING, LEAF = b"\1", b"\2", b"\3"


def _number(value: int) -> bytes:
    return value.to_bytes(8, "little")


def _framed(data: bytes) -> bytes:
    return _number(len(data)) + data


IMAGE = _framed(b"image") + LEAF + _framed(b"image")
WHITE = SEQUENCE + _number(3) + 3 * (LEAF + _framed(_number(255)))
TO_RGB = (
    MAPPING + _number(2) + _framed(b"image_mode") + LEAF + _framed(b"RGB") + _framed(b"rgba_background_color") + WHITE
)
CONVERTED_IMAGE = IMAGE + MAPPING + _number(2) + _framed(b"io_config") + TO_RGB + _framed(b"data")


def image_hash(image: Image, vllm_model: str) -> str:
    """`vllm_model` is the model exactly as it was given to vLLM on its command line."""
    if image.uuid is not None:
        return f"uuid:{image.uuid}"
    from blake3 import blake3

    hasher = blake3((CONVERTED_IMAGE if image.is_converted else IMAGE) + LEAF + _number(len(image.data)))
    hasher.update(image.data)
    hasher.update(_framed(b"model_id") + LEAF + _framed(vllm_model.encode()))
    return f"content:{hasher.hexdigest()}"
