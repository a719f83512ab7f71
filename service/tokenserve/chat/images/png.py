"""Opens a PNG from only those chunks that decide its size, its orientation and its transparency.

Pillow reads the chunks after the pixels only once it has decoded those, and it inflates every text and profile.
"""

import zlib
from io import BytesIO

from PIL import PngImagePlugin

from tokenserve.chat.images import orientation
from tokenserve.chat.images.charged_files import ChargedFile

SIGNATURE = b"\x89PNG\r\n\x1a\n"
CHECKSUM_BYTES = 4
TEXTS = (b"tEXt", b"zTXt", b"iTXt")
# Pillow keeps a text under its keyword, among what it knows of the image.
KEYWORDS = tuple(f"{key}\0".encode() for key in (*orientation.KEYS, "transparency"))
LONGEST_KEYWORD = max(map(len, KEYWORDS))
# What a budget is charged for each byte that is kept, and for inflating as much as Pillow allows, which is 1 MiB.
KEPT_BYTE_CHARGE, INFLATING_CHARGE = 8, 128 << 10


def open_png(file: ChargedFile) -> PngImagePlugin.PngImageFile:
    """Raises EOFError if the file ends before its pixels, or inside a chunk."""
    kept, frames, has_pixels, is_first_frame = [SIGNATURE], 0, False, False
    file.seek(len(SIGNATURE))
    # A chunk is its contents' length and its name, of four bytes each, then its contents and a checksum.
    while len(head := file.read(8)) == 8 and (name := head[4:]) != b"IEND":
        if has_pixels and not name.replace(b"_", b"a").isalnum():
            break  # Pillow takes what is not a chunk for the end.
        start, end = file.tell(), file.tell() + int.from_bytes(head[:4])
        if end > len(file.data):
            raise EOFError
        file.seek(end + CHECKSUM_BYTES)
        if name == b"IDAT":
            has_pixels = True
        elif name == b"acTL" and not has_pixels:
            frames = int.from_bytes(file.data[start : start + 4])
        elif name == b"fcTL" and not has_pixels:
            is_first_frame = True
        elif name == b"fcTL" and frames > is_first_frame:
            break  # An animation's second picture starts here.
        elif _matters(name, file.data[start : min(start + LONGEST_KEYWORD, end)], has_pixels):
            file.charge_read(KEPT_BYTE_CHARGE * (end - start))
            contents = file.data[start:end]
            if name == b"zTXt" or (name == b"iTXt" and contents.partition(b"\0")[2][:1] != b"\0"):
                file.charge_read(INFLATING_CHARGE)
            # Pillow checks no checksum after the pixels.
            checksum = zlib.crc32(name + contents).to_bytes(4) if has_pixels else file.data[end : file.tell()]
            kept += (head, contents, checksum)
    if not has_pixels:
        raise EOFError
    return PngImagePlugin.PngImageFile(BytesIO(b"".join([*kept, b"\0\0\0\0IDAT"])))


def _matters(name: bytes, opening: bytes, is_after_pixels: bool) -> bool:
    if name in TEXTS:
        return (opening + b"\0").startswith(KEYWORDS)
    return name in (b"eXIf", b"tRNS") or (name == b"IHDR" and not is_after_pixels)
