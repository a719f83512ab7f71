"""Bytes to text. Python's own encoders make the bytes, so the right text is known."""

import codecs
import gzip
import random
from array import array

import pytest
from tokenserve.base.plaintext import BLOCK_BYTES, SNIFFED_BYTES, decode_text, lines_of, text_blocks
from tokenserve.base.records.folders import Walk
from tokenserve.errors import BinaryFile, UnreadableText, WrongEncoding

from tests.texts import FRAGMENTS, PROSE

BYTE_ORDERS = ["utf-16-le", "utf-16-be"]
UNICODE = ["utf-8", *BYTE_ORDERS, "utf-32-le", "utf-32-be"]


@pytest.fixture
def saved(tmp_path):
    def save(data):
        (tmp_path / "file").write_bytes(data)
        return tmp_path / "file"

    return save


@pytest.fixture(params=["whole", "streamed"])
def read(request, saved):
    def streamed(data, declared=None):
        return "".join(text_blocks(saved(data), declared, allow_binary=declared is not None))

    return decode_text if request.param == "whole" else streamed


@pytest.mark.parametrize(
    "text",
    [
        *("", "a", "é", "hi", "\x1b[1mbold\x1b[0m", "id\x01name", "a\r\nb\rc\n"),
        # These look like the start of another encoding or of an image, or name another encoding.
        *("+/v8 and more", "~{hi~}", "GIF89a is a format", '<meta charset="utf-16">a', "# coding: latin-1\né"),
    ],
    ids=lambda text: ascii(text[:20]),
)
def test_utf8(read, text):
    assert read(text.encode()) == text


def test_utf8_of_awkward_fragments():
    seeded = random.Random(0)
    fragments = [fragment for fragment in FRAGMENTS if fragment not in ("\0", "\ufeff")]
    for _ in range(500):
        text = "".join(seeded.choices(fragments, k=seeded.randint(1, 20)))
        assert decode_text(text.encode()) == text


@pytest.mark.parametrize("boundary", [SNIFFED_BYTES, BLOCK_BYTES])
@pytest.mark.parametrize(("encoding", "width"), [("utf-8", 1), ("utf-16-le", 2), ("utf-16-be", 2)])
def test_a_character_that_straddles_a_boundary(read, boundary, encoding, width):
    text = "a" * (boundary // width - 1) + "🦊 and more"
    assert read(text.encode(encoding)) == text


@pytest.mark.parametrize("declared", [None, "cp1252", "utf-16"])
@pytest.mark.parametrize("encoding", UNICODE)
@pytest.mark.parametrize("text", ["", "a", "中文", "café 🦊\r\n"])
def test_a_mark_is_dropped_and_wins_over_a_declared_charset(read, text, encoding, declared):
    assert read(("\ufeff" + text).encode(encoding), declared) == text


@pytest.mark.parametrize("declared", [None, "UTF-16"])
@pytest.mark.parametrize("encoding", BYTE_ORDERS)
@pytest.mark.parametrize("text", ["hi", "42", "a\r\n", "café", "hello", "\x1b[32m.\x1b[0m", "say Привет"])
def test_utf16_without_a_mark(read, text, encoding, declared):
    assert read(text.encode(encoding), declared) == text


@pytest.mark.parametrize("encoding", BYTE_ORDERS)
@pytest.mark.parametrize(
    "text", ["Привет, как дела?", "你好 world 这是", "“Yes,” I said", "🦊 is a fox", "\u3000\u3000你好\n", "一二三四\n"]
)
def test_other_utf16_without_a_mark_is_right_or_asks_for_its_encoding(read, text, encoding):
    try:
        assert read(text.encode(encoding)) == text
    except UnreadableText as error:
        assert "name its encoding" in error.remedy
    assert read(text.encode(encoding), encoding) == text


@pytest.mark.parametrize(
    "data",
    [
        *(b".\0./a\0./bc\0./d\0.", b"\0hello", b"id\0 and more", b"a" * BLOCK_BYTES + b"\0"),
        ("สวัสดีชาวโลก" * 300 + " x\n").encode("utf-16-le"),
    ],
    ids=range(5),
)
def test_bytes_that_may_be_utf8_or_utf16_need_their_encoding(read, data):
    with pytest.raises(UnreadableText, match="name its encoding"):
        read(data)
    assert read(data, "utf-8") == data.decode()


@pytest.mark.parametrize(
    ("data", "declared", "text"),
    [
        (b"caf\xe9 \x80", "windows-1252", "café €"),
        (b"\x93\xfa\x96\x7b", "Shift_JIS", "日本"),
        (b"h\0i\0", "utf-8", "h\0i\0"),
        (b"\0a", "utf-16", "a"),
        (b"\x2d\x4e\x87\x65", "utf-16", "中文"),
        (b"a\0\0\0", "utf-32", "a"),
    ],
)
def test_a_declared_charset(read, data, declared, text):
    assert read(data, declared) == text


@pytest.mark.parametrize("declared", ["punycode", "rot13", "idna", "unicode_escape", "base64", "klingon", "", "a\0"])
def test_what_is_not_a_charset_is_refused(read, declared):
    with pytest.raises(UnreadableText, match="is not a known character set") as caught:
        read(b"a", declared)
    assert caught.value.remedy == "use UTF-8"


@pytest.mark.parametrize(
    ("data", "declared", "fault"),
    [
        (b"caf\xe9", None, "UTF-8 at byte 3"),
        ("Привет, мир".encode("cp1251"), None, "UTF-8 at byte 0"),
        (b'<meta charset="windows-1252">caf\xe9', None, "UTF-8 at byte 32"),
        (codecs.BOM_UTF8 + b"caf\xe9 au lait", None, "UTF-8 at byte 6"),
        (codecs.BOM_UTF8 + b"caf\xe9 au lait", "cp1252", "UTF-8 at byte 6"),
        (b"\xff\xfeh\0i", None, "UTF-16 at byte 4"),
        (b"a\x81", "cp1252", "CP1252 at byte 1"),
        (b"a" * (BLOCK_BYTES - 1) + "é".encode() + b"\xff", None, "UTF-8 at byte 1,048,577"),
        (b"a" * 10 + "中".encode()[:2], None, "UTF-8 at byte 10"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_undecodable_bytes_are_located(read, data, declared, fault):
    with pytest.raises(WrongEncoding) as caught:
        read(data, declared)
    assert caught.value.cause == f"the text is not {fault}"
    assert caught.value.remedy == "save it as UTF-8, or name its encoding"


def test_undeclared_cp1252_is_never_guessed():
    seeded = random.Random(1)
    for _ in range(300):
        start = seeded.randrange(len(PROSE))
        text = PROSE[start : start + seeded.randint(0, 80)] + seeded.choice("éñü€’") + seeded.choice(["", " ", "s."])
        with pytest.raises(WrongEncoding):
            decode_text(text.encode("cp1252"))


@pytest.mark.parametrize(
    "data",
    [
        b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR",
        b"%PDF-1.7\n",
        bytes(100),
        random.Random(2).randbytes(5000),
        # Token ids are like this: mostly in the low thousands, with a full stop or a comma now and then.
        array("H", random.Random(3).choices([*[11, 13] * 400, *range(256, 5000)], k=500)).tobytes(),
    ],
    ids=["png", "pdf", "zeros", "noise", "ids"],
)
def test_binary_files_are_told_from_text(saved, data):
    with pytest.raises(BinaryFile):
        next(text_blocks(saved(data)))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32", *BYTE_ORDERS])
def test_text_is_not_taken_for_binary(saved, encoding):
    text = PROSE + "\x1b[1m👩\u200d👧 \U0001fae9"
    assert "".join(text_blocks(saved(text.encode(encoding)))) == text


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_large_file_is_read_a_block_at_a_time(saved, pack):
    blocks = text_blocks(saved(pack(b"a" * 2 * BLOCK_BYTES + b"\xff")))
    assert [len(next(blocks)), len(next(blocks))] == [BLOCK_BYTES, BLOCK_BYTES]
    with pytest.raises(WrongEncoding, match="at byte 2,097,152"):
        next(blocks)


def test_a_folder_is_listed_in_order_without_hidden_files(tmp_path):
    (tmp_path / "a").mkdir()
    for name in ("b", "a/c", ".hidden"):
        (tmp_path / name).touch()
    assert Walk(tmp_path, print).files() == [tmp_path / "a/c", tmp_path / "b"]


def test_lines_end_in_any_way_and_across_blocks():
    assert list(lines_of(["a\r", "\nb\rc", "d\ne"], 10)) == [(1, "a"), (2, "b"), (3, "cd"), (4, "e")]
