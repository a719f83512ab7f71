"""Images that could cost far more than their size suggests, and hosts of images that misbehave."""

import zlib
from contextlib import ExitStack, closing

from tests.chat.images.files import chunk, data_url, directory, png_that_claims, saved, with_chunks, with_segments
from tests.image_hosts import chat_of, image_host
from tests.serving.faults.costly import Costly
from tests.serving.faults.crowds import scaled
from tests.serving.faults.target import HEADERS, outcome_of
from tests.wire import connection, post, read_answer

# Qwen2.5-VL has a token for each square of 28 pixels, and the template writes nothing else.
SIZE, TOKENS = (56, 56), 4
PNG, JPEG = saved("PNG", size=SIZE), saved("JPEG", size=SIZE)
# About as much as fits in a body, as Base64.
MOST_BYTES = 24_000_000
TURNED = (0x0112, 3, 1, b"\0\6\0\0")


def count_of(files, refusal=None, clients=4):
    body = {"model": "vision", "messages": chat_of(*map(data_url, files))}
    return Costly("/v1/count", body, lambda reply: reply["count"] == TOKENS * len(files), refusal, clients)


def images_that_fill_the_body(scale):
    return count_of([JPEG + bytes(int(MOST_BYTES * scale))], clients=12)


def images_by_the_thousand(scale):
    return count_of([JPEG] * int(999 * scale))


def images_that_claim_billions_of_pixels(scale):
    return count_of([png_that_claims(60_000, 60_000)] * int(999 * scale), "limit_exceeded")


def images_of_many_empty_chunks(scale):
    return count_of([with_chunks(PNG, after=chunk(b"IDAT", b"") * int(MOST_BYTES * scale / 12))], "limit_exceeded")


def images_whose_texts_inflate(scale):
    text = chunk(b"zTXt", b"XML:com.adobe.xmp\0\0" + zlib.compress(bytes(1_000_000)))
    return count_of([with_chunks(PNG, after=text * 50)] * int(400 * scale), "text_too_long")


def images_with_exif_of_many_fractions(scale):
    exif = b"Exif\0\0" + directory(TURNED, (282, 5, 8000, b"\0\0\0\x08"), data=b"\1" * 64_000)
    return count_of([with_segments(JPEG, exif)] * int(300 * scale), "text_too_long")


def images_of_many_strips(scale):
    """Pillow makes a tile of each of a TIFF's offsets, which here take a byte each."""
    strips = 65_000
    sides = [(tag, 4, 1, SIZE[0].to_bytes(4)) for tag in (256, 257)]
    tiff = directory(*sides, (273, 1, strips, b"\0\0\0\x08"), (278, 3, 1, b"\0\1\0\0"), data=b"\x08" * strips)
    return count_of([tiff] * int(300 * scale), "text_too_long")


def _linking_to(target, paths, clients, links, meanwhile, expected):
    """The clients take the paths in turn. In a path, # stands for the number of the link."""
    with image_host() as host, ExitStack() as stack:
        files = []
        for client in range(clients):
            path = paths[client % len(paths)].format(unlisted=host.unlisted_url)
            urls = [f"{host.url}/{path}".replace("#", str(link)) for link in range(links)]
            sent = post("/v1/count", {"model": "vision", "messages": chat_of(*urls)}, *HEADERS)
            opened = stack.enter_context(closing(connection(target, sent)))
            files.append(stack.enter_context(opened.makefile("rb")))
        meanwhile()
        outcomes = [outcome_of(read_answer(file), lambda _: False) for file in files]
    assert set(outcomes) <= {"overloaded", *expected}, set(outcomes)
    return outcomes


def image_hosts_that_stall(target, scale, meanwhile):
    return _linking_to(target, ["stall?n=#", "drip?n=#"], scaled(400, scale), 16, meanwhile, ["download_failed"])


def image_hosts_that_redirect(target, scale, meanwhile):
    paths, refusals = ["redirect", "redirect?to={unlisted}/picture"], ["download_failed", "unsupported_content"]
    return _linking_to(target, paths, scaled(200, scale), 1, meanwhile, refusals)


def image_hosts_that_never_end(target, scale, meanwhile):
    paths, refusals = ["endless?n=#", "bomb?n=#", "crumbs?n=#"], ["limit_exceeded", "download_failed"]
    return _linking_to(target, paths, scaled(60, scale), 4, meanwhile, refusals)


COSTLY_IMAGES = [
    images_that_fill_the_body,
    images_by_the_thousand,
    images_that_claim_billions_of_pixels,
    images_of_many_empty_chunks,
    images_whose_texts_inflate,
    images_with_exif_of_many_fractions,
    images_of_many_strips,
]
IMAGE_HOSTS = [image_hosts_that_stall, image_hosts_that_redirect, image_hosts_that_never_end]
