"""What a file's header says of its image, in each format that vLLM takes.

vLLM has Pillow decode the whole image. Here Pillow only opens it, so damage inside the pixels goes unseen, but the
readers raise EOFError for a file that plainly ends too soon.
"""

import os
import struct
from collections.abc import Callable
from functools import partial
from typing import Any, cast

from PIL import BmpImagePlugin, ExifTags, IcoImagePlugin, Image, JpegImagePlugin, TiffImagePlugin, WebPImagePlugin

from tokenserve.base.budget import Budget
from tokenserve.chat.images import orientation, png
from tokenserve.chat.images.charged_files import ChargedFile, JpegFile, StillGif
from tokenserve.chat.images.orientation import MAX_HEADER_BYTES, is_sideways
from tokenserve.errors import InvalidField, LimitExceeded, TextTooLong

# vLLM's default limit, for one image and for all those of a chat.
MAX_PIXELS = 178_956_970
# The rest of vLLM's formats, in the order in which it tries them. It leaves out those, such as EPS, that run a program.
OTHER_FORMATS = (
    *("BLP", "BMP", "CUR", "DCX", "DDS", "DIB", "FITS", "FLI", "FTEX", "GBR", "IM", "IMT", "IPTC", "JPEG2000"),
    *("MCIDAS", "MSP", "PCD", "PCX", "PIXAR", "PPM", "PSD", "QOI", "SGI", "SPIDER", "SUN", "TGA", "XBM", "XPM"),
    "XVTHUMB",
)
EXIF_START, XMP_START = b"Exif\0\0", b"http://ns.adobe.com/xap/1.0/\0"
END_OF_JPEG, END_OF_GIF = b"\xff\xd9", b"\0;"
TIFF_PARTS = (
    (TiffImagePlugin.STRIPOFFSETS, TiffImagePlugin.STRIPBYTECOUNTS),
    (TiffImagePlugin.TILEOFFSETS, TiffImagePlugin.TILEBYTECOUNTS),
)
BIG_TIFF = 43  # The version of the format whose header is twice as long.
MAX_TIFF_PARTS, TIFF_PART_CHARGE = 1 << 16, 256
# What Pillow's readers raise for a file that they cannot read.
DAMAGE = (SyntaxError, OSError, ValueError, RuntimeError, LookupError, TypeError, ArithmeticError, struct.error)
DAMAGE_IN_RARE_FORMATS = (AssertionError, AttributeError)

# The width and the height after orientation, and whether vLLM would convert the pixels to RGB.
Header = tuple[int, int, bool]


def preload() -> None:
    """Imports the readers of all the formats, which Pillow would otherwise do when it first meets a rare one."""
    Image.init()


def read_header(data: bytes, param: str, budget: Budget) -> Header:
    read = _reader_of(data)
    file = (JpegFile if read is _jpeg else ChargedFile)(data, param, budget, MAX_HEADER_BYTES)
    try:
        return read(file)
    except EOFError:
        raise InvalidField(f"{param} is an image file that has been cut short", param=param) from None
    except Image.DecompressionBombError:
        raise LimitExceeded(
            f"{param} has over {MAX_PIXELS:,} pixels", remedy="scale it down", param=param, limit=MAX_PIXELS
        ) from None
    except TextTooLong as error:
        # The class stays, since it tells the server to try again with more room.
        raise error.prefixed(f"the images up to {param} have so much metadata that, counted with it, ") from None
    except DAMAGE + DAMAGE_IN_RARE_FORMATS:
        # Pillow's own words may quote the file.
        cause = f"{param} is damaged, or is not an image in a format such as PNG, JPEG, WebP or GIF"
        raise InvalidField(cause, param=param) from None


def _reader_of(data: bytes) -> Callable[[Any], Header]:
    if data[4:8] == b"ftyp":
        return _avif
    return next((read for start, read in READERS.items() if data.startswith(start)), _other)


def _header(image: Image.Image, file: ChargedFile, metadata: dict[Any, Any]) -> Header:
    width, height = image.size
    if width * height > MAX_PIXELS:
        raise Image.DecompressionBombError
    is_converted = image.mode != "RGB" or "transparency" in image.info
    return (height, width, is_converted) if is_sideways(metadata, file) else (width, height, is_converted)


def _png(file: ChargedFile) -> Header:
    image = png.open_png(file)
    return _header(image, file, image.info)


def _jpeg(file: JpegFile) -> Header:
    image, data = file.opened_by(JpegImagePlugin.JpegImageFile), file.data
    assert isinstance(data, bytes)
    exif, metadata = [], {}
    for segment in map(data.__getitem__, file.app1):
        file.charge_read(len(segment))
        if segment.startswith(EXIF_START):
            exif.append(segment.removeprefix(EXIF_START))
        elif segment.startswith(XMP_START):
            metadata[orientation.XMP] = segment.removeprefix(XMP_START)
    if exif:
        metadata[orientation.EXIF] = b"".join([EXIF_START, *exif])
    header = _header(image, file, metadata)
    # Compressed pixels cannot hold this marker. Other data, such as a video, may follow it.
    if data.rfind(END_OF_JPEG, file.tell()) < 0:
        raise EOFError
    return header


def _gif(file: ChargedFile) -> Header:
    image = file.opened_by(StillGif)
    header, data, at = _header(image, file, {}), file.data, image.tile[0][2]
    if data[len(data) - 2 : len(data)] != END_OF_GIF:
        # The first frame is a run of blocks, each after a byte that gives its length. The last is empty.
        while length := int.from_bytes(data[at : at + 1]):
            file.charge_read(0)
            at += 1 + length
        if at >= len(data):
            raise EOFError
    return header


def _webp(file: ChargedFile) -> Header:
    if file.data[8:12] == b"WEBP" and 8 + int.from_bytes(file.data[4:8], "little") > len(file.data):
        raise EOFError
    image = file.opened_by(WebPImagePlugin.WebPImageFile)
    file.charge_canvas(*image.size)
    return _header(image, file, image.info)


def _avif(file: ChargedFile) -> Header:
    from PIL import AvifImagePlugin

    class ChargedAvif(AvifImagePlugin.AvifImageFile):
        """Pillow reads and rewrites the EXIF as it opens the file, just after it has made its decoder."""

        def __setattr__(self, name: str, value: Any) -> None:
            if name == "_decoder" and (exif := value.get_info()[4]):
                orientation.charge_inner_directories(orientation.charged_exif(exif, file))
            super().__setattr__(name, value)

    if _avif_is_cut_short(file):
        raise EOFError
    file.seek(0)
    image = file.opened_by(ChargedAvif)
    return _header(image, file, image.info)


def _avif_is_cut_short(file: ChargedFile) -> bool:
    """The file is a run of boxes, each of which starts with its length and its name. The pixels are in mdat."""
    while len(box := file.read(8)) == 8:
        if (length := int.from_bytes(box[:4])) < len(box):
            return False  # The length is given in another way.
        end = file.seek(length - len(box), os.SEEK_CUR)
        if box[4:] == b"mdat":
            return end > len(file.data)
    return b"idat" not in file.data[: len(file.data)]  # They may instead be in this box, inside another.


def _ico(file: ChargedFile) -> Header:
    """Pillow would decode an icon as it opened it. It takes the largest picture, and none of its metadata."""
    try:
        entry = file.opened_by(IcoImagePlugin.IcoFile).entry[0]
    except (IndexError, struct.error):
        return _other(file)  # A TGA file can start with the same bytes.
    picture = ChargedFile(file.data[entry.offset : len(file.data)], file.param, file.budget, MAX_HEADER_BYTES)
    if picture.data[: len(png.SIGNATURE)] == png.SIGNATURE:
        image = png.open_png(picture)
        return *_header(image, file, {})[:2], image.mode != "RGB"
    if entry.size > len(picture.data):
        raise EOFError
    # A bitmap has its mask of transparency below it.
    width, height, _ = _header(picture.opened_by(BmpImagePlugin.DibImageFile), file, {})
    if height < 2:
        raise EOFError
    return width, height // 2, True


def _tiff(file: ChargedFile) -> Header:
    """Pillow makes an object for each strip or tile as it opens the file, so they are counted first."""
    head = file.read(8)
    tags = TiffImagePlugin.ImageFileDirectory_v2(head + file.read(8) if BIG_TIFF in head[2:4] else head)
    file.seek(tags.next)
    file.opened_by(tags.load)
    if (parts := max(len(tags.get(at, ())) for at, _ in TIFF_PARTS)) > MAX_TIFF_PARTS:
        cause = f"{file.param} has over {MAX_TIFF_PARTS:,} strips or tiles"
        raise LimitExceeded(cause, param=file.param, limit=MAX_TIFF_PARTS)
    file.charge_read(TIFF_PART_CHARGE * parts)
    image = ChargedFile(file.data, file.param, file.budget, MAX_HEADER_BYTES).opened_by(TiffImagePlugin.TiffImageFile)
    # Pillow has already turned the size by a TIFF's own tag, which wins over its XMP.
    header = _header(image, file, {} if ExifTags.Base.Orientation in tags else image.info)
    if any(tags[at][-1] + tags[size][-1] > len(file.data) for at, size in TIFF_PARTS if at in tags and size in tags):
        raise EOFError
    return header


def _other(file: ChargedFile) -> Header:
    image = file.opened_by(partial(Image.open, formats=OTHER_FORMATS))
    ends = [tile[2] + 1 for tile in image.tile[-1:]]
    if isinstance(image, BmpImagePlugin.BmpImageFile) and image.tile[0][0] == "raw":
        _, _, start, (_, row_bytes, _) = cast(Any, image.tile[0])
        ends.append(start + row_bytes * image.height - 3)  # The last row may lack its padding.
    header = _header(image, file, image.info)
    if max(ends, default=0) > len(file.data):
        raise EOFError
    return header


# By a file's first bytes.
READERS: dict[bytes, Callable[[Any], Header]] = {
    b"\xff\xd8\xff": _jpeg,
    png.SIGNATURE: _png,
    b"RIFF": _webp,
    b"GIF8": _gif,
    b"\0\0\1\0": _ico,
    **dict.fromkeys(TiffImagePlugin.PREFIXES, _tiff),
}
