"""Each operation of vector.h, compiled for this CPU, against Python's bytes and its UTF-8 codec.

Set CC to try another compiler.
"""

import ctypes
import os
import platform
import random
import shlex
import string
import subprocess
import sysconfig
from array import array
from pathlib import Path

import pytest

HEADERS = Path(__file__).parents[2] / "service/tokenserve/engine/kernels/base"
EXPORTS = """
#include "vector.h"
int enabled(void) { return use_vectors(); }
VECTORIZED int lowest(uint64_t mask) { return lowest_bit_or_64(mask); }
VECTORIZED void classify(const uint8_t *data, ByteMasks *masks) { *masks = classify_bytes(data); }
VECTORIZED void decode(const uint8_t *data, uint16_t *codes) { decode_leads(data, codes); }
VECTORIZED uint64_t with_bits(const uint8_t *data, int bits) { return bytes_with(data, bits); }
VECTORIZED uint64_t among(const uint8_t *data, const NibbleRows *set) { return bytes_among(data, set); }
VECTORIZED int encode(const uint16_t *codes, const uint8_t *packings, uint8_t *out) {
    return encode_eight(codes, packings, out);
}
"""
CLASSES = {  # In the order of the fields of ByteMasks.
    "upper": string.ascii_uppercase.encode(),
    "lower": string.ascii_lowercase.encode(),
    "digit": string.digits.encode(),
    "space": b" ",
    "newline": b"\r\n",
    "whitespace": string.whitespace.encode(),
    "control": bytes(range(128)).translate(None, string.printable.encode()),
    "apostrophe": b"'",
    "slash": b"/",
    "lead": bytes(range(0xC0, 0x100)),
    "continuation": bytes(range(0x80, 0xC0)),
}
SHUFFLED = bytes(random.Random(0).sample(range(256), 256))
BLOCKS = [(SHUFFLED * 2)[at : at + 64] for at in range(256)]  # Every byte comes at every position.
BASIC_CHARS = "".join(map(chr, [*range(0xD800), *range(0xE000, 0x10000)]))


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("vector") / "vector.so"
    compiler = shlex.split(os.environ.get("CC") or sysconfig.get_config_var("CC"))
    command = [*compiler, "-O2", "-shared", "-fPIC", f"-I{HEADERS}", "-o", path, "-xc", "-"]
    subprocess.run(command, input=EXPORTS, text=True, check=True)
    compiled = ctypes.CDLL(str(path))
    compiled.with_bits.restype = compiled.among.restype = ctypes.c_uint64
    return compiled


@pytest.fixture
def vectors(library, monkeypatch):
    monkeypatch.delenv("TOKENSERVE_PORTABLE", raising=False)
    if not library.enabled() and platform.machine() not in ("aarch64", "arm64"):
        pytest.skip("this CPU has neither AVX2 nor NEON")
    return library


def mask_of(block, members):
    return sum(1 << at for at, byte in enumerate(block) if byte in members)


def test_vectors_are_on_unless_the_portable_code_is_forced(vectors, monkeypatch):
    assert vectors.enabled()
    monkeypatch.setenv("TOKENSERVE_PORTABLE", "1")
    assert not vectors.enabled()


def test_lowest_bit_or_64(vectors):
    assert [vectors.lowest(ctypes.c_uint64(-1 << bit)) for bit in range(65)] == list(range(65))


def test_classify_bytes(vectors):
    masks = (ctypes.c_uint64 * len(CLASSES))()
    for block in BLOCKS:
        vectors.classify(block, masks)
        assert dict(zip(CLASSES, masks, strict=True)) == {name: mask_of(block, each) for name, each in CLASSES.items()}


@pytest.mark.parametrize("bits", [1, 2, 4, 8, 16, 32, 64, 128, 0b01010010])
def test_bytes_with(vectors, bits):
    members = {byte for byte in range(256) if byte & bits}
    assert [vectors.with_bits(block, bits) for block in BLOCKS] == [mask_of(block, members) for block in BLOCKS]


@pytest.mark.parametrize("bit", range(8))
def test_bytes_among(vectors, bit):
    """Any two bytes are told apart by one of these eight sets."""
    members, rows = {byte for at, byte in enumerate(SHUFFLED) if at >> bit & 1}, bytearray(32)
    for byte in members:
        rows[16 * (byte >> 7) + (byte & 15)] |= 1 << (byte >> 4 & 7)
    assert [vectors.among(block, bytes(rows)) for block in BLOCKS] == [mask_of(block, members) for block in BLOCKS]


def test_decode_leads(vectors):
    data, codes, found = BASIC_CHARS[128:].encode(), (ctypes.c_uint16 * 64)(), []
    for start in range(0, len(data), 64):
        vectors.decode(data[start : start + 66].ljust(66), codes)
        found += [code for code, byte in zip(codes, data[start : start + 64], strict=False) if byte >= 0xC0]
    assert found == list(map(ord, BASIC_CHARS[128:]))


def test_encode_eight(vectors):
    packings = b"".join(
        bytes(4 * char + at for char in range(4) for at in range(1 + (sizes >> 2 * char & 3).bit_count())).ljust(16)
        for sizes in range(256)
    )
    mixed = "".join(random.Random(1).choices("\0a\x7f\x80é\u07ff\u0800€\uffff", k=16_000))
    text, out = BASIC_CHARS + mixed, ctypes.create_string_buffer(24 + 12)
    for start in range(0, len(text), 8):
        chars = text[start : start + 8]
        size = vectors.encode(array("H", map(ord, chars)).tobytes(), packings, out)
        assert out.raw[:size] == chars.encode()
