"""What is cached, under which key, and how it is written for Redis."""

import hashlib
import os
import struct
import zlib
from array import array
from functools import cache, lru_cache
from importlib.metadata import version

from tokenserve.base.code_digest import code_digest
from tokenserve.engine.post_processor import Encoding

Value = int | Encoding
Subject = tuple[str | bytes, ...]  # A text, a pair of texts, or a chat's request with the address it was sent to.
Scope = tuple[object, ...]  # All else that decides a value: the vocabulary, the operation and its options.

FORMAT = b"tokenserve:1:"
HASHED_CHARS = 1 << 20
CHECKSUM = struct.Struct("<I")
COUNT = struct.Struct("<Q")
HEADER = struct.Struct("<I???xxxxx")  # Tokens, whether spans and type ids follow the ids, and whether any were cut.


@cache
def engine_version() -> bytes:
    """A digest of all our code, so that no change to it can meet an old entry."""
    code = code_digest(".") or os.urandom(32)  # If the code has changed since the start, no entry is shared.
    return hashlib.sha256(version("jinja2").encode() + code).digest()


@lru_cache(maxsize=1024)
def key_prefix(scope: Scope) -> bytes:
    return b"%b%b\n" % (engine_version(), ascii(scope).encode())


def key_for(prefix: bytes, *parts: str | bytes) -> bytes:
    """Each part is hashed after its length, so no two subjects run together into the same bytes."""
    digest = hashlib.sha256(prefix)
    for part in parts:
        digest.update(b"%d\n" % len(part))
        # In slices, since encoding holds the GIL and hashing does not.
        for start in range(0, len(part), HASHED_CHARS):
            piece = part[start : start + HASHED_CHARS]
            digest.update(piece.encode(errors="surrogatepass") if isinstance(piece, str) else piece)
    return FORMAT + digest.hexdigest().encode()


def size_of(value: Value) -> int:
    if isinstance(value, int):
        return COUNT.size
    return HEADER.size + 4 * (len(value.ids) + len(value.spans or ()) + len(value.type_ids or ()))


def pack(key: bytes, value: Value) -> bytes:
    """The checksum covers the key, so a sound entry under the wrong key is damage too."""
    if isinstance(value, int):
        payload = COUNT.pack(value)
    else:
        header = HEADER.pack(len(value.ids), value.spans is not None, value.type_ids is not None, value.truncated)
        payload = b"".join([header, value.ids, value.spans or b"", value.type_ids or b""])
    return CHECKSUM.pack(zlib.crc32(payload, zlib.crc32(key))) + payload


def unpack(key: bytes, entry: bytes) -> Value | None:
    """None if the entry is damaged."""
    payload = memoryview(entry)[CHECKSUM.size :]
    if entry[: CHECKSUM.size] != CHECKSUM.pack(zlib.crc32(payload, zlib.crc32(key))):
        return None
    if len(payload) < HEADER.size:
        return COUNT.unpack(payload)[0] if len(payload) == COUNT.size else None
    tokens, has_spans, has_type_ids, truncated = HEADER.unpack_from(payload)
    if len(payload) != HEADER.size + 4 * tokens * (1 + 2 * has_spans + has_type_ids):
        return None

    def numbers(start: int, count: int) -> "array[int]":
        found = array("I")
        found.frombytes(payload[HEADER.size + 4 * start :][: 4 * count])
        return found

    spans = numbers(tokens, 2 * tokens) if has_spans else None
    type_ids = numbers(tokens * (1 + 2 * has_spans), tokens) if has_type_ids else None
    return Encoding(numbers(0, tokens), spans, type_ids, truncated)
