"""Image files to test with, and what vLLM makes of a file, found as it does: by having Pillow decode it."""

import base64
import io
import warnings
import zlib
from contextlib import suppress

from PIL import Image, ImageOps

XMP = b'<x:xmpmeta><rdf:Description tiff:Orientation="6"/></x:xmpmeta>'


def saved(format, mode="RGB", size=(48, 32), **options):
    image = Image.linear_gradient("L").resize(size).convert(mode)
    if mode.endswith("A"):
        image.putalpha(128)
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def exif(orientation):
    tags = Image.Exif()
    tags[0x0112] = orientation
    return tags.tobytes()


def chunk(name, contents):
    return len(contents).to_bytes(4) + name + contents + zlib.crc32(name + contents).to_bytes(4)


def with_chunks(png, before=b"", after=b""):
    """They go after the header's chunk, and before the last chunk."""
    return png[:33] + before + png[33:-12] + after + png[-12:]


def png_that_claims(width, height):
    png = saved("PNG")
    return png[:8] + chunk(b"IHDR", width.to_bytes(4) + height.to_bytes(4) + png[24:29]) + png[33:]


def with_segments(jpeg, *contents, marker=b"\xff\xe1"):
    return jpeg[:2] + b"".join(marker + (len(each) + 2).to_bytes(2) + each for each in contents) + jpeg[2:]


def directory(*entries, data=b""):
    """A TIFF directory of (tag, type, count, value), after its data, which starts at offset 8."""
    rows = [tag.to_bytes(2) + kind.to_bytes(2) + count.to_bytes(4) + value for tag, kind, count, value in entries]
    return b"MM\0*" + (8 + len(data)).to_bytes(4) + data + len(rows).to_bytes(2) + b"".join(rows) + bytes(4)


def data_url(data):
    return f"data:image/png;base64,{base64.b64encode(data).decode()}"


def decoded_by_pillow(data):
    """The width, the height and whether it is converted, or None if it is refused."""
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        image = Image.open(io.BytesIO(data))
        with suppress(Exception):
            image = ImageOps.exif_transpose(image)
        image.load()
        return *image.size, image.mode != "RGB" or "transparency" in image.info
    return None
