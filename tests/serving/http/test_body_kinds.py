"""A body is read as what it is, whichever type a client gave it, and is refused if it may be two things."""

import gzip
import json
import subprocess
from functools import cache

import pytest

from tests.references import TokenizersReference, hub_file
from tests.servers import program
from tests.serving.http.test_bodies import error_of

FETCH = "text/plain;charset=UTF-8"  # What fetch and XMLHttpRequest give a string.
FORM = "application/x-www-form-urlencoded"  # What curl and urllib give any body.
TYPES = [None, FETCH, FORM, "text/plain", "text/plain; charset=utf-8", "text/markdown", "application/octet-stream"]
TEXT = "[1] Notes\r\n\r\n[a link](b) = 100% naïve + {braces}\n--\n"


@cache
def gpt2():
    return TokenizersReference(hub_file("gpt2"))


def ids_of(text):
    return gpt2().encode(text, parse=False)[0]


def send(server, body, kind, route="/v1/encode"):
    return server.client.post(route, content=body, headers={"content-type": kind} if kind else {})


@pytest.mark.parametrize("kind", TYPES)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_request_is_read_as_one(server, kind, encoding):
    body = ("\n" + json.dumps({"model": "t5-small", "text": "Hello"})).encode(encoding)
    assert send(server, body, kind).json()["ids"] == [8774]


@pytest.mark.parametrize(
    ("route", "more"),
    [("count", {}), ("truncate", {}), ("chunk", {"max_tokens": 5}), ("explain", {}), ("compare", {"models": ["gpt2"]})],
)
def test_every_route_reads_what_fetch_sends(server, route, more):
    fields = {"text": "hi", **more}
    assert send(server, json.dumps(fields), FETCH, f"/v1/{route}").json() == server.ok(f"/v1/{route}", **fields)


def test_a_form_that_fetch_was_given_as_a_string(server):
    assert send(server, "model=t5-small&text=Hello", FETCH).json()["ids"] == [8774]
    for text in ("a=b", "{{ name }}", "[[Home]]", ""):
        assert send(server, text, FETCH).json()["ids"] == ids_of(text)


def test_a_request_in_a_declared_charset(server):
    body = json.dumps({"text": "café"}, ensure_ascii=False).encode("latin-1")
    assert send(server, body, "text/plain; charset=ISO-8859-1").json()["ids"] == ids_of("café")


@pytest.mark.parametrize("kind", TYPES)
def test_a_text_is_read_as_one(server, kind):
    assert send(server, TEXT, kind).json()["ids"] == ids_of(TEXT)
    assert send(server, gzip.compress(TEXT.encode()), kind).json()["ids"] == ids_of(TEXT)


@pytest.mark.parametrize(
    "text", ['{"name": "app"}', '{"text": "a"}\n{"text": "b"}\n', "[1, 2]", "{{ name }}", "a=b", ""]
)
def test_what_is_no_request_is_a_text_if_it_was_sent_as_one(server, text):
    assert send(server, text, "text/plain").json()["ids"] == ids_of(text)


@pytest.mark.parametrize(
    ("body", "kind"),
    [
        ('{"text": "a", "id": 7}', "text/plain"),
        ('{"model": "gpt2", "prompt": "a"}', "text/markdown"),
        ('{"prompt": "a"}', FETCH),
        ('{"text": "a row of a data set"}', "text/plain"),
        ("[object Object]", FETCH),
        ('[{"role": "user", "content": "a"}]', FETCH),
        ('{"model": "gpt2", "text": "a",}', FETCH),
        (json.dumps('{"text": "a"}'), FETCH),
        ("messages[0][role]=user&model=gpt2", FORM),
        ('{"name": "app"}', FORM),
        ('{"text": "a"}\n{"text": "b"}\n', FORM),
        ("'{text: a}'", FORM),  # What cmd.exe makes of the manual's quotes.
        (json.dumps('{"text": "a"}'), None),
        ('["a", "b"]', FORM),
        ("[31373, 995]", FORM),
        ("text=two words", FORM),
        ("name=value", FORM),
        ("", FORM),
    ],
)
def test_where_it_may_be_either_the_error_says_how_to_choose(server, body, kind):
    refusal = send(server, body, kind)
    assert refusal.status_code in (400, 422)
    assert "body=text" in refusal.json()["error"]["message"]
    assert send(server, body, kind, "/v1/encode?body=text").json()["ids"] == ids_of(body)


def test_a_misspelt_field_is_still_named(server):
    assert "did you mean text?" in error_of(send(server, '{"txet": "a"}', FETCH), 422, "invalid_field")["message"]
    assert error_of(send(server, "a", FETCH, "/v1/count?body=txet"), 422, "invalid_field")["param"] == "body"


@pytest.mark.parametrize(
    "arguments",
    [
        ["--data-binary", "@a.md"],
        ["-F", "file=@a.md"],
        ["-F", "text=<a.md", "-F", "model=gpt2", "-F", "max_tokens=500"],
        ["-F", "upload=@latin.txt;type=text/plain; charset=latin-1"],
        ["--data-urlencode", "text@a.md", "-d", "model=gpt2"],
        ["-X", "POST", "-T", "a.md"],
    ],
    ids=" ".join,
)
def test_curl_sends_a_file(server, tmp_path, arguments):
    (tmp_path / "a.md").write_bytes(TEXT.encode())
    (tmp_path / "latin.txt").write_bytes(TEXT.encode("latin-1"))
    command = [program("curl"), "-s", "--noproxy", "*", f"{server.url}/v1/encode", *arguments]
    assert json.loads(subprocess.check_output(command, cwd=tmp_path))["ids"] == ids_of(TEXT)


def test_a_form_loses_nothing_in_silence(server):
    def post(**form):
        return server.client.post("/v1/encode", **form)

    assert post(files={"text": "a", "text_pair": "b"}, data={"model": "bert-base-uncased"}).json()["ids"] == [
        1037,
        1038,
    ]
    assert "one text" in error_of(post(files=[("file", b"a"), ("file", b"b")]), 422, "invalid_field")["message"]
    assert error_of(post(files={"file": b"a"}, data={"modle": "gpt2"}), 422, "invalid_field")["param"] == "modle"
    error_of(post(files={"file": b"\x89PNG"}), 400, "unreadable_body")
    error_of(post(data={"text": "a" * 2**20}), 413, "limit_exceeded")
    as_json = {"messages": (None, '[{"role": "user", "content": "a"}]'), "model": (None, "smollm2")}
    assert "send JSON" in error_of(post(files=as_json), 422, "invalid_field")["message"]
    cut_short = b'--x\r\nContent-Disposition: form-data; name="text"\r\n\r\na'
    for body, kind in [(cut_short, "; boundary=x"), (cut_short + b"\r\n--x--", ""), (b"\r\n--x" * 99, "; boundary=x")]:
        error_of(send(server, body, "multipart/form-data" + kind), 400, "unreadable_body")
