"""An image's size, conversion and hash, from its header alone."""

import zlib
from contextlib import suppress

import pytest
from PIL import Image
from tokenserve.base.budget import Budget
from tokenserve.chat.images.hashes import image_hash
from tokenserve.chat.images.image import ImagePart, read_images
from tokenserve.errors import BatchTooLarge, InvalidField, LimitExceeded, TextTooLong, UnsupportedContent

from tests.chat.images.files import (
    XMP,
    chunk,
    data_url,
    decoded_by_pillow,
    directory,
    exif,
    png_that_claims,
    saved,
    with_chunks,
    with_segments,
)

pytestmark = pytest.mark.filterwarnings("ignore:::PIL")

PNG, JPEG = saved("PNG"), saved("JPEG")
TURNED = (0x0112, 3, 1, b"\0\6\0\0")
XMP_SEGMENT = b"http://ns.adobe.com/xap/1.0/\0" + XMP
HEX_EXIF = b"\nexif\n  0\n" + exif(8).hex().encode()
ANIMATION = saved("PNG", save_all=True, append_images=[Image.new("RGB", (48, 32))], disposal=1)
PNG_CHUNKS = {
    "EXIF": chunk(b"eXIf", exif(6)[6:]),
    "EXIF in a text": chunk(b"tEXt", b"exif\0" + exif(6)),
    "EXIF in hex": chunk(b"zTXt", b"Raw profile type exif\0\0" + zlib.compress(HEX_EXIF)),
    "XMP": chunk(b"iTXt", b"XML:com.adobe.xmp\0\0\0\0\0" + XMP),
    "compressed XMP": chunk(b"iTXt", b"XML:com.adobe.xmp\0\1\0\0\0" + zlib.compress(XMP)),
    "XMP under another keyword": chunk(b"tEXt", b"Comment\0" + XMP),
    "a transparent colour": chunk(b"tRNS", bytes(6)),
    "a text named transparency": chunk(b"tEXt", b"transparency\0"),
}
ODD_FILES = {
    **{f"a PNG with {name} first": with_chunks(PNG, before=each) for name, each in PNG_CHUNKS.items()},
    **{f"a PNG with {name} last": with_chunks(PNG, after=each) for name, each in PNG_CHUNKS.items()},
    "a PNG without its last chunk": PNG[:-12],
    "a PNG with text after it": PNG + b"some more words",
    "an animation with EXIF after its frames": with_chunks(ANIMATION, after=PNG_CHUNKS["EXIF"]),
    "a JPEG with XMP": with_segments(JPEG, XMP_SEGMENT),
    "a JPEG whose EXIF overrules its XMP": with_segments(JPEG, XMP_SEGMENT, exif(1)),
    "a JPEG with EXIF in two segments": with_segments(JPEG, exif(6)[:16], b"Exif\0\0" + exif(6)[16:]),
    "a JPEG with damaged EXIF, and XMP": with_segments(JPEG, b"Exif\0\0nonsense", XMP_SEGMENT),
    "a JPEG whose EXIF cannot be written": with_segments(
        JPEG, b"Exif\0\0" + directory(TURNED, (282, 2, 2, b"a\0\0\0"))
    ),
    "a JPEG with a video after it": JPEG + bytes(1000),
    "a JPEG of two pictures": saved("MPO", save_all=True, append_images=[Image.new("RGB", (9, 9))], exif=exif(6)),
    "a GIF with bytes after it": saved("GIF") + b"more",
    "a TIFF with XMP": saved("TIFF", tiffinfo={700: XMP}),
    "a TIFF whose tag overrules its XMP": saved("TIFF", tiffinfo={700: XMP, 0x0112: 1}),
    "a compressed TIFF on its side": saved("TIFF", exif=exif(6), compression="tiff_lzw"),
    "a big TIFF": saved("TIFF", big_tiff=True),
    "a WebP with XMP": saved("WEBP", xmp=XMP),
    "an AVIF with XMP": saved("AVIF", xmp=XMP, speed=10),
    "an icon of bitmaps": saved("ICO", bitmap_format="bmp"),
}
WRITTEN_FORMATS = "AVIF BLP BMP DDS DIB GIF ICO IM JPEG JPEG2000 MSP PCX PNG PPM QOI SGI SPIDER TGA TIFF WEBP XBM"


def read(url, uuid=None, budget=None):
    return read_images([ImagePart(url, uuid, "image")], budget or Budget())[0]


def header_of(data, budget=None):
    image = read(data_url(data), budget=budget)
    return image.width, image.height, image.is_converted


@pytest.mark.parametrize("format", WRITTEN_FORMATS.split())
def test_every_format_and_mode_is_read_as_pillow_decodes_it(format):
    files = []
    for mode in ("1", "L", "LA", "P", "RGB", "RGBA", "CMYK", "F"):
        with suppress(OSError, ValueError):  # The format has no such mode.
            files.append(saved(format, mode, speed=10))
    assert files
    for data in files:
        if expected := decoded_by_pillow(data):
            assert header_of(data) == expected


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF"])
def test_orientations_5_to_8_swap_the_sides(format):
    for orientation in range(1, 9):
        data = saved(format, exif=exif(orientation), speed=10)
        assert header_of(data) == decoded_by_pillow(data) == (*((32, 48) if orientation > 4 else (48, 32)), False)


@pytest.mark.parametrize("name", ODD_FILES)
def test_an_odd_file_is_read_as_pillow_decodes_it(name):
    assert header_of(ODD_FILES[name]) == decoded_by_pillow(ODD_FILES[name])


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "ICO"])
def test_a_file_that_is_cut_short_is_refused(format):
    data = saved(format, size=(16, 16) if format == "ICO" else (48, 32), speed=10)
    for length in range(0, len(data) - 24, len(data) // 40):
        if not decoded_by_pillow(data[:length]):
            with pytest.raises(InvalidField, match=r"cut short|damaged"):
                header_of(data[:length])


def test_no_pixels_are_decoded():
    """These files are far too short for their sizes."""
    assert header_of(png_that_claims(13_000, 13_000)) == (13_000, 13_000, False)
    icon = b"\0\0\1\0\1\0" + bytes(12) + (22).to_bytes(4, "little") + png_that_claims(13_000, 13_000)
    assert header_of(icon) == (13_000, 13_000, False)


def test_the_limits_on_pixels_and_images_are_vllms():
    assert header_of(png_that_claims(17_895_697, 10))[:2] == (17_895_697, 10)
    with pytest.raises(LimitExceeded, match="178,956,970 pixels"):
        header_of(png_that_claims(178_956_971, 1))
    with pytest.raises(LimitExceeded, match="178,956,970 pixels between them"):
        read_images([ImagePart(data_url(png_that_claims(10_000, 10_000)), None, "image")] * 2, Budget())
    with pytest.raises(BatchTooLarge, match="999"):
        read_images([ImagePart(data_url(PNG), None, "image")] * 1000, Budget())


@pytest.mark.parametrize(
    "data",
    [
        with_chunks(PNG, after=chunk(b"IDAT", b"") * 5000),
        with_chunks(PNG, after=chunk(b"zTXt", b"xmp\0\0" + zlib.compress(bytes(1 << 20))) * 10),
        with_segments(JPEG, b"Exif\0\0" + directory(TURNED, (282, 5, 4000, b"\0\0\0\x08"), data=b"\1" * 32_000)),
        JPEG[:2] + b"\xff" * 20_000 + JPEG[2:],
        with_segments(JPEG, *[b""] * 3000, marker=b"\xff\xfe"),
    ],
    ids=["chunks", "inflating", "fractions", "padding", "segments"],
)
def test_a_costly_header_is_charged_to_the_budget(data):
    with pytest.raises(TextTooLong, match="metadata"):
        header_of(data, Budget(1000, 512 << 10))


def test_a_tiff_of_countless_strips_is_refused():
    with pytest.raises(LimitExceeded, match="strips"):
        header_of(directory((273, 1, 70_000, b"\0\0\0\x08"), data=bytes(70_000)))


def test_metadata_that_decides_nothing_is_free():
    profiled = with_segments(JPEG, *[b"ICC_PROFILE\0\1\1" + bytes(60_000)] * 10, marker=b"\xff\xe2")
    for data in (profiled, with_chunks(PNG, before=chunk(b"tEXt", b"workflow\0" + bytes(600_000)))):
        assert header_of(data, Budget(1000, 64 << 10)) == (48, 32, False)


@pytest.mark.parametrize(
    ("url", "fault"),
    [
        (data_url(PNG)[:40] + "\n" + data_url(PNG)[40:], "Base64"),
        (data_url(b"a").rstrip("="), "Base64"),
        (data_url(b"\xff\xff\xff").replace("////", "____"), "Base64"),
        ("data:image/png;base64,é", "Base64"),
        ("data:image/png,SECRET", ";base64"),
        ("file:SECRET.png", ";base64"),
        (data_url(b"<svg>SECRET</svg>"), "not an image"),
        (data_url(saved("EPS")), "not an image"),
    ],
    ids=range(8),
)
def test_what_vllm_refuses_is_refused_without_being_quoted(url, fault):
    with pytest.raises(InvalidField, match=fault) as raised:
        read(url)
    assert raised.value.param == "image"
    assert "SECRET" not in raised.value.message


def test_the_library_downloads_nothing():
    with pytest.raises(UnsupportedContent, match="data URL"):
        read("http://127.0.0.1:0/a.png")


def test_the_hash_is_the_one_that_vllm_gave():
    digits = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGNgYGAAAAAEAAH2FzhVAAAAAElFTkSuQmCC"
    expected = "content:91d88dcf714e1860984c7e9f574947ea3be53a6ce5c0ba92141659cf5cee658f"
    assert image_hash(read(f"DATA:;base64,{digits}"), "qwen2.5-vl") == expected
    assert image_hash(read(f"data:;base64,{digits}", "mine"), "qwen2.5-vl") == "uuid:mine"
