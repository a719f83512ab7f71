import codecs
import gzip
import json

import pytest

from tests.servers import serving

PLAIN = {"content-type": "text/plain"}
TEXT = "naïve café\r\nsecond line\r\n"


def error_of(reply, status, code):
    assert (reply.status_code, reply.json()["error"]["code"]) == (status, code), reply.text[:300]
    assert len(reply.content) < 600
    return reply.json()["error"]


def text_seen(server, body, headers=None):
    reply = server.client.post("/v1/encode", content=body, headers=headers)
    assert reply.status_code == 200, reply.text
    return server.ok("/v1/decode", ids=reply.json()["ids"])["text"]


@pytest.mark.parametrize("headers", [{}, {"content-type": "application/x-www-form-urlencoded"}])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_json_needs_no_content_type(server, headers, encoding):
    assert text_seen(server, json.dumps({"text": TEXT}, ensure_ascii=False).encode(encoding), headers) == TEXT


@pytest.mark.parametrize(
    ("body", "charset"),
    [
        (TEXT.encode(), ""),
        (TEXT.encode("utf-8-sig"), "; charset=utf-8"),
        (TEXT.encode("utf-16"), ""),
        (codecs.BOM_UTF16_BE + TEXT.encode("utf-16-be"), ""),
        (TEXT.encode("utf-16-le"), ""),
        (TEXT.encode("utf-16-be"), "; charset=UTF-16"),
        (TEXT.encode("cp1252"), '; charset="windows-1252"'),
    ],
)
def test_plain_text_however_it_was_saved(server, body, charset):
    assert text_seen(server, body, {"content-type": "text/plain" + charset}) == TEXT


def test_options_come_from_the_query(server):
    query = {"model": "bert-base-uncased", "add_special_tokens": "true", "max_tokens": "3"}
    assert server.client.post("/v1/encode", params=query, content="a b", headers=PLAIN).json()["ids"] == [
        101,
        1037,
        102,
    ]
    assert server.client.post("/v1/encode", params=query, json={"text": "a b"}).json()["ids"] == [101, 1037, 102]
    error_of(server.client.post("/v1/count?modle=gpt2", content="a", headers=PLAIN), 422, "invalid_field")
    error_of(server.client.post("/v1/count?model=gpt2", json={"text": "a", "model": "t5-small"}), 422, "invalid_field")


def test_gzip(server):
    text = TEXT * 100_000
    packed = gzip.compress(text[:5].encode()) + gzip.compress(text[5:].encode())
    assert text_seen(server, packed, PLAIN | {"content-encoding": "gzip"}) == text
    for body in (packed[:-20], b"not gzip", b"", packed + b"junk"):
        reply = server.client.post("/v1/count", content=body, headers={"content-encoding": "gzip"})
        error_of(reply, 400, "unreadable_body")


def test_a_lone_surrogate_is_the_replacement_character(server):
    body = rb'{"text": "page \udb80 two \\udb80 \ud83e\udd8a\udd8a"}'
    assert text_seen(server, body) == "page \ufffd two \\udb80 🦊\ufffd"
    for route in ("count", "truncate?max_tokens=2", "chunk?max_tokens=9", "explain"):
        assert server.client.post(f"/v1/{route}", content=body).status_code == 200
    error_of(server.client.post("/v1/count", content=rb'{"text": "a", "model": "\ud800"}'), 404, "unknown_model")


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (b"", {}),
        (b'{"text": "a"', {}),
        (b'{"text": NaN}', {}),
        (b'{"text": "\xff"}', {}),
        (b"caf\xe9", PLAIN),
        (b"a", {"content-type": "text/plain; charset=rot13"}),
        (b"a", {"content-type": "text/plain; charset=punycode"}),
        (b"{}", {"content-encoding": "br"}),
    ],
)
def test_unreadable_bodies(server, body, headers):
    error_of(server.client.post("/v1/count", content=body, headers=headers), 400, "unreadable_body")


@pytest.mark.parametrize(
    ("route", "fields", "param"),
    [
        ("count", {}, "text"),
        ("count", {"text": 7}, "text"),
        ("count", {"txet": "a" * 10_000}, "txet"),
        ("count", {"text": "a", "add_special_tokens": "no"}, "add_special_tokens"),
        ("count/batch", {"texts": ["a", None]}, "texts[1]"),
        ("decode", {"ids": [1, 2.5]}, "ids[1]"),
        ("decode", {"ids": [True]}, "ids[0]"),
        ("encode", {"text": "a", "offsets": "words"}, "offsets"),
        ("encode", {"text": "a", "sample": {"alpha": 0.1}}, "sample"),
        ("encode", {"text": "a", "sample": {"dropout": 0.1}, "model": "bert-base-uncased"}, "sample"),
        ("chunk", {"text": "🧪", "max_tokens": 1}, "max_tokens"),
        ("chunk", {"text": "a b", "max_tokens": 4, "overlap": 4}, "overlap"),
        ("truncate", {"text": "a", "max_tokens": 1, "model": "bert-base-uncased"}, "max_tokens"),
    ],
)
def test_wrong_fields_are_named(server, route, fields, param):
    assert error_of(server.post(f"/v1/{route}", **fields), 422, "invalid_field")["param"] == param


@pytest.mark.parametrize("id", [999_999, -1, 2**40])
def test_an_unknown_id_is_named_with_its_position(server, id):
    error = error_of(server.post("/v1/decode/batch", sequences=[[5], [5, 6, id]]), 422, "unknown_id")
    assert error["param"] == "sequences[1][2]"
    assert str(id) in error["message"]


def test_a_name_never_falls_back(server):
    assert "gpt2" in error_of(server.post("/v1/count", text="a", model="gtp2"), 404, "unknown_model")["message"]
    error_of(server.post("/v1/count", text="a", model="x" * 100_000), 404, "unknown_model")
    unloaded = error_of(server.post("/v1/count", text="a", model="gpt-4o"), 404, "model_unavailable")
    assert "--vocabulary o200k_base" in unloaded["message"]
    error_of(server.client.get("/v1/count"), 405, "method_not_allowed")
    error_of(server.client.post("/v2/count"), 404, "not_found")


def test_default_limits(server):
    too_much = b" " * (32 * 2**20 + 1)
    for body in (too_much, iter([too_much]), gzip.compress(too_much * 4, 1)):
        reply = server.client.post("/v1/count", content=body, headers=PLAIN)
        assert error_of(reply, 413, "body_too_large")["limit"] == 32 * 2**20
    error_of(server.client.post("/v1/count", content=b"[" * 129), 413, "body_too_complex")
    error_of(server.client.post("/v1/count", content=b"[" + b"[]," * 2_000_000 + b"]"), 413, "body_too_complex")
    assert error_of(server.post("/v1/count/batch", texts=[""] * 4097), 413, "batch_too_large")["limit"] == 4096
    error_of(server.post("/v1/count", text="\ufdfa" * 2_200_000, model="t5-small"), 413, "text_too_long")
    error_of(server.post("/v1/explain", text="é" * 2049), 413, "limit_exceeded")
    error_of(server.post("/v1/explain", text="a", nbest=65), 413, "limit_exceeded")
    assert server.ok("/v1/count", text='\\"[' * 500)["count"] > 0


def test_limits_hold_for_a_whole_request():
    limits = ["--max-tokens=100", "--max-detailed-tokens=10", "--max-text-bytes=1000", "--max-reply-text-bytes=200"]
    with serving("-v", "gpt2", *limits) as server:
        assert server.ok("/v1/encode/batch", texts=[" a" * 50] * 2)["total"] == 100
        assert error_of(server.post("/v1/encode/batch", texts=[" a" * 51] * 2), 413, "too_many_tokens")["limit"] == 100
        assert server.ok("/v1/count/batch", texts=[" a" * 250] * 2)["total"] == 500
        error_of(server.post("/v1/count/batch", texts=[" a" * 251] * 2), 413, "text_too_long")
        error_of(server.post("/v1/encode", text=" a" * 11, pieces=True), 413, "too_many_tokens")
        assert server.ok("/v1/encode", text=" a" * 50, pieces=True, max_tokens=5)["count"] == 5
        error_of(server.post("/v1/decode/batch", sequences=[[262] * 30] * 2), 413, "reply_too_large")
        error_of(server.post("/v1/chunk", text=" the" * 30, max_tokens=25, overlap=24), 413, "reply_too_large")
