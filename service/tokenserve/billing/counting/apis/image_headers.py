"""The width and height in a PNG, JPEG, GIF or WebP header, which must be sound as far as the first pixels.

An image library does much more when it opens a file: Pillow inflates PNG's profiles and texts, parses EXIF, and
allocates a canvas for GIF and WebP. The tests hold these readers to Pillow's answers.
"""

import re

from tokenserve.billing.counting.apis.image_data import DamagedImage, ImageData, require

Size = tuple[int, int]

PNG_CHUNK_NAME = re.compile(rb"\w{4}")
PNG_DEPTHS_BY_COLOUR_TYPE = {0: (1, 2, 4, 8, 16), 2: (8, 16), 3: (1, 2, 4, 8), 4: (8, 16), 6: (8, 16)}

JPEG_FRAMES = {*range(0xC0, 0xD0), 0xDE} - {0xC4, 0xC8, 0xCC}
JPEG_WITHOUT_LENGTH = {0x00, 0xC8, *range(0xD0, 0xDA), *range(0xF0, 0xFE)}
JPEG_SCAN, JPEG_QUANTIZATION = 0xDA, 0xDB

WEBP_FRAMES = (b"VP8 ", b"VP8L")
WEBP_IS_ANIMATED = 0x02
WEBP_FRAME_PLACEMENT_BYTES = 16


def read_size(data: ImageData) -> Size:
    data.count_part()
    start = data.read(12)
    data.position = 0
    if start.startswith(b"\x89PNG\r\n\x1a\n"):
        return _png(data)
    if start.startswith(b"\xff\xd8\xff"):
        return _jpeg(data)
    if start.startswith((b"GIF87a", b"GIF89a")):
        return _gif(data)
    if start.startswith(b"RIFF") and start.endswith(b"WEBP"):
        return _webp(data)
    raise DamagedImage


def _png(data: ImageData) -> Size:
    """After the signature, each chunk is a length, a name, the contents, and a checksum of those last two."""
    data.skip(8)
    size = 0, 0
    while True:
        data.count_part()
        length, name = data.unpack(">I4s")
        require(PNG_CHUNK_NAME.fullmatch(name))
        if name in (b"IDAT", b"fdAT", b"IEND"):
            return size
        contents = data.position
        if name == b"IHDR":
            width, height, depth, colour_type, filtering = data.unpack(">IIBBxB")
            require(length >= 13 and depth in PNG_DEPTHS_BY_COLOUR_TYPE.get(colour_type, ()) and not filtering)
            size = width, height
        data.position = contents - len(name)
        require(data.checksum(len(name) + length) == data.unpack(">I")[0])


def _jpeg(data: ImageData) -> Size:
    """Each segment is 0xFF, a marker and, for most markers, a length that counts its own two bytes."""
    size, marker = (0, 0), 0
    while marker != JPEG_SCAN and (found := _jpeg_marker(data)) is not None:
        if (marker := found) in JPEG_WITHOUT_LENGTH:
            continue
        require(marker >= 0xC0)
        length = max(data.unpack(">H")[0] - 2, 0)
        if marker in JPEG_FRAMES:
            bits, height, width, channels = data.unpack(">BHHB")
            require(bits == 8 and channels in (1, 3, 4) and length % 3 == 0)
            data.skip(length - 6)
            size = width, height
        elif marker == JPEG_QUANTIZATION:
            _skip_quantization_tables(data, data.position + length)
        else:
            data.skip(length)
    return size


def _jpeg_marker(data: ImageData) -> int | None:
    """Decoders pass over stray bytes between segments, and over any number of 0xFF before a marker."""
    previous = 0
    while data.left:
        data.count_part()
        byte = data.read(1)[0]
        if previous == 0xFF and byte != 0xFF:
            return byte
        previous = byte
    return None


def _skip_quantization_tables(data: ImageData, end: int) -> None:
    while data.position < end:
        data.count_part()
        has_wide_values = data.read(1)[0] >> 4
        data.skip(128 if has_wide_values else 64)
    require(data.position == end)


def _gif(data: ImageData) -> Size:
    """The screen's size comes first. Extensions start with "!", a frame with ",", and ";" ends the file."""
    width, height, flags = data.unpack("<6xHHB2x")
    _skip_gif_palette(data, flags)
    while (introducer := data.read(1)) != b",":
        data.count_part()
        require(introducer != b";")
        if introducer == b"!":
            data.skip(1)
            while length := data.read(1)[0]:
                data.count_part()
                data.skip(length)
    left, top, frame_width, frame_height, flags = data.unpack("<HHHHB")
    _skip_gif_palette(data, flags)
    require(data.left)
    # Decoders enlarge the screen to hold a first frame that does not fit.
    return max(width, left + frame_width), max(height, top + frame_height)


def _skip_gif_palette(data: ImageData, flags: int) -> None:
    has_palette, colours = flags & 0x80, 2 << (flags & 0x07)
    if has_palette:
        data.skip(3 * colours)


def _webp(data: ImageData) -> Size:
    """The file is either one frame, or a VP8X chunk with the canvas's size and then other chunks and frames."""
    file_size = 8 + data.unpack("<4xI4x")[0]
    require(data.position <= file_size <= data.size)
    data.size = file_size
    name, end = _webp_chunk(data)
    if name != b"VP8X":
        return _webp_frame(data, name)
    flags, width, height = data.unpack("<B3x3s3s")
    canvas = 1 + int.from_bytes(width, "little"), 1 + int.from_bytes(height, "little")
    while name not in WEBP_FRAMES:
        # A frame of an animation is a chunk with the usual chunks inside it.
        data.skip(WEBP_FRAME_PLACEMENT_BYTES if name == b"ANMF" else end - data.position)
        name, end = _webp_chunk(data)
    frame = _webp_frame(data, name)
    require(frame[0] <= canvas[0] and frame[1] <= canvas[1] if flags & WEBP_IS_ANIMATED else frame == canvas)
    return canvas


def _webp_chunk(data: ImageData) -> tuple[bytes, int]:
    """Its name, and where it ends. A chunk of odd length is followed by a byte of padding."""
    data.count_part()
    name, length = data.unpack("<4sI")
    require(length <= data.left)
    return name, data.position + length + length % 2


def _webp_frame(data: ImageData, name: bytes) -> Size:
    if name == b"VP8 ":
        tag, signature, width, height = data.unpack("<B2x3sHH")
        is_key_frame = not tag & 1
        require(is_key_frame and signature == b"\x9d\x01\x2a")
        return width & 0x3FFF, height & 0x3FFF  # The top two bits of each are a scale for display.
    # From the lowest bit up: 14 bits of width - 1, 14 of height - 1, one for alpha, and three of version.
    signature, bits = data.unpack("<BI")
    require(name == b"VP8L" and signature == 0x2F and bits >> 29 == 0)
    return 1 + (bits & 0x3FFF), 1 + (bits >> 14 & 0x3FFF)
