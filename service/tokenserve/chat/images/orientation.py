"""Whether an image's EXIF or XMP turns it on its side."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from PIL import ExifTags, Image, ImageOps

from tokenserve.chat.images.charged_files import ChargedFile
from tokenserve.errors import TokenserveError

# The keys under which Pillow keeps what may hold an orientation. A PNG's texts have them as their keywords.
EXIF, EXIF_IN_HEX, XMP, XMP_TEXT = KEYS = ("exif", "Raw profile type exif", "xmp", "XML:com.adobe.xmp")
SIDEWAYS = (5, 6, 7, 8)
INNER_DIRECTORIES = (ExifTags.IFD.Exif, ExifTags.IFD.GPSInfo, ExifTags.IFD.Interop)
# Pillow takes about a microsecond, and some tens of bytes, for each byte of a header.
MAX_HEADER_BYTES = 1 << 20


def is_sideways(info: Mapping[Any, Any], file: ChargedFile) -> bool:
    """`info` is what Pillow has found in the file.

    vLLM leaves an image as it is if Pillow fails to turn it, which includes failing to write its EXIF out again. So
    Pillow is asked to turn two pixels that have the same metadata.
    """
    if not (metadata := {key: info[key] for key in KEYS if key in info}):
        return False
    stand_in = Image.new("1", (2, 1))
    stand_in.info.update(metadata)
    with _ignoring_damage():
        exif = charged_exif(_exif_bytes(metadata), file)
        if stand_in.getexif().get(ExifTags.Base.Orientation) in SIDEWAYS:
            charge_inner_directories(exif)
            return ImageOps.exif_transpose(stand_in).width == 1
    return False


def charged_exif(data: bytes, file: ChargedFile) -> Image.Exif:
    """Reads the first directory, so that it is paid for before Pillow reads it from memory, where nothing counts."""
    exif = Image.Exif()
    with _ignoring_damage():
        directories = re.sub(rb"\A(?:Exif\0\0)++", b"", data)
        ChargedFile(directories, file.param, file.budget, MAX_HEADER_BYTES).opened_by(exif.load_from_fp)
    return exif


def charge_inner_directories(exif: Image.Exif) -> None:
    for directory in INNER_DIRECTORIES:
        with _ignoring_damage():
            exif.get_ifd(directory)


def _exif_bytes(metadata: Mapping[str, Any]) -> bytes:
    if EXIF in metadata or EXIF_IN_HEX not in metadata:
        return metadata.get(EXIF, b"")  # type: ignore[no-any-return]
    return bytes.fromhex("".join(metadata[EXIF_IN_HEX].split("\n")[3:]))


@contextmanager
def _ignoring_damage() -> Iterator[None]:
    """Pillow raises errors of many kinds for damaged EXIF, and vLLM ignores them all."""
    try:
        yield
    except (TokenserveError, MemoryError):
        raise
    except Exception:
        return
