"""Sizes from image headers, held to Pillow's."""

import base64
import io
import struct
import tracemalloc
import zlib
from contextlib import contextmanager, suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from tokenserve.base.budget import Budget
from tokenserve.billing.counting.apis.images import size_of
from tokenserve.chat.images import charged_files
from tokenserve.errors import InvalidField, LimitExceeded, TextTooLong

EXIF = b"Exif\0\0II*\0\x08\0\0\0\0\0\0\0\0\0"
ANIMATED = {"save_all": True}
KINDS = [
    *(("PNG", mode, {}) for mode in ("1", "L", "P", "LA", "I;16", "RGB", "RGBA")),
    ("PNG", "RGB", {"icc_profile": b"profile", "exif": EXIF}),
    ("PNG", "RGB", ANIMATED),
    *(("JPEG", mode, {}) for mode in ("L", "RGB", "CMYK")),
    ("JPEG", "RGB", {"progressive": True, "exif": EXIF, "icc_profile": bytes(70_000), "comment": b"\xff\xc0"}),
    ("GIF", "P", {}),
    ("GIF", "RGB", ANIMATED | {"comment": b"," * 600, "loop": 0}),
    *(("WEBP", mode, {"lossless": lossless}) for mode in ("RGB", "RGBA") for lossless in (False, True)),
    ("WEBP", "RGB", {"icc_profile": b"odd", "exif": EXIF}),
    ("WEBP", "RGBA", ANIMATED),
]
each_kind = pytest.mark.parametrize("kind", KINDS, ids=lambda kind: "-".join([*kind[:2], *kind[2]]))


def picture(format, mode="RGB", options=None, size=(300, 70)):
    second_frame = Image.new(mode, size, "white")
    frames = {"append_images": [second_frame]} if options and "save_all" in options else {}
    Image.new(mode, size).save(file := io.BytesIO(), format, **(options or {}), **frames)
    return file.getvalue()


def size_in(data, budget=None, encode=base64.b64encode):
    return size_of(encode(data).decode(), "image", budget or Budget())


@contextmanager
def memory_under_a_megabyte():
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
    finally:
        tracemalloc.stop()


def png_with(name, contents, times):
    chunk = struct.pack(">I", len(contents)) + name + contents + struct.pack(">I", zlib.crc32(name + contents))
    plain = picture("PNG")
    return plain[:33] + chunk * times + plain[33:]  # The signature and IHDR take 33 bytes.


def with_empty_parts(format, times):
    if format == "PNG":
        return png_with(b"juNk", b"", times)
    if format == "JPEG":
        return b"\xff\xd8" + b"\xff\xfe\0\2" * times + picture("JPEG")[2:]
    if format == "GIF":
        plain = picture("GIF")
        end_of_palette = 13 + 3 * (2 << (plain[10] & 7))
        return plain[:end_of_palette] + b"!\xfe\0" * times + plain[end_of_palette:]
    plain = picture("WEBP", options={"exif": EXIF})
    contents = plain[8:30] + b"JUNK\0\0\0\0" * times + plain[30:]  # The VP8X chunk ends at byte 30.
    return b"RIFF" + struct.pack("<I", len(contents)) + contents


@each_kind
@pytest.mark.parametrize("size", [(1, 1), (300, 70), (3, 4097)])
def test_the_size_is_the_one_that_pillow_wrote(kind, size):
    data = picture(*kind, size)
    for encode in (base64.b64encode, base64.encodebytes, lambda data: base64.urlsafe_b64encode(data).rstrip(b"=")):
        assert size_in(data, encode=encode) == size


@pytest.mark.filterwarnings("ignore")
@each_kind
@given(at=st.integers(0, 200), byte=st.binary(max_size=1), length=st.none() | st.integers(0, 200))
def test_a_damaged_header_is_refused_or_read_as_pillow_reads_it(kind, at, byte, length):
    sound = picture(*kind, (30, 7))
    data = (sound[:at] + byte + sound[at + 1 :])[:length]
    with suppress(InvalidField):
        ours = theirs = size_in(data)
        # Pillow also refuses damage to parts that have no bearing on the size.
        with suppress(Exception):
            theirs = Image.open(io.BytesIO(data)).size
        assert ours == theirs


@pytest.mark.parametrize(("name", "prefix"), [(b"iCCP", b"a\0\0"), (b"zTXt", b"a\0\0"), (b"iTXt", b"a\0\1\0\0\0")])
def test_compressed_chunks_are_not_inflated(name, prefix):
    data = png_with(name, prefix + zlib.compress(bytes(1_000_000)), 50)
    with memory_under_a_megabyte():
        assert size_in(data) == (300, 70)


def test_a_jpegs_exif_is_not_parsed():
    """Each of its 2,000 entries points at the same 30 KB, of which Pillow would keep a copy for each."""
    entries = b"".join(struct.pack("<HHII", tag, 7, 30_000, 8) for tag in range(2000))
    exif = b"Exif\0\0II*\0\x08\0\0\0" + struct.pack("<H", 2000) + entries + bytes(10_000)
    with memory_under_a_megabyte():
        assert size_in(picture("JPEG", options={"exif": exif})) == (300, 70)


@pytest.mark.parametrize("format", ["PNG", "GIF"])
def test_no_canvas_is_made_for_an_animation(format):
    data = picture(format, options=ANIMATED | {"disposal": 1 if format == "PNG" else 2})
    made = Image.core.get_stats()["new_count"]
    assert size_in(data) == (300, 70)
    assert Image.core.get_stats()["new_count"] == made


@pytest.mark.parametrize("format", ["BMP", "TIFF"])
def test_pillows_other_formats_are_refused(format):
    with pytest.raises(InvalidField):
        size_in(picture(format))


@pytest.mark.parametrize("format", ["PNG", "JPEG", "GIF", "WEBP"])
def test_a_header_of_many_parts_is_charged_to_the_budget(format):
    data = with_empty_parts(format, 5000)
    assert size_in(data, Budget(1000, 64 << 20)) == (300, 70)
    with pytest.raises(TextTooLong, match="metadata"):
        size_in(data, Budget(1000, 32 << 10))


def test_the_limit_on_reads_holds_for_all_the_images_of_a_request(monkeypatch):
    monkeypatch.setattr(charged_files, "MAX_READS_IN_A_REQUEST", 1000)
    data, budget = with_empty_parts("GIF", 200), Budget()
    assert size_in(data, budget) == (300, 70)
    with pytest.raises(LimitExceeded):
        size_in(data, budget)
