import hashlib
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
import tokenserve
from tiktoken.model import MODEL_TO_ENCODING
from tokenserve.catalog import published
from tokenserve.catalog.downloads import fetch_url
from tokenserve.errors import UnknownId, UnknownModel, VocabularyUnavailable

from tests.references import data_path


def test_every_model_that_tiktoken_lists():
    assert {name: published.find(name).entry.name for name in MODEL_TO_ENCODING} == MODEL_TO_ENCODING


@pytest.mark.parametrize(
    ("name", "vocabulary", "limit"),
    [
        ("GPT-4o-2024-08-06", "o200k_base", 128_000),
        ("openai/gpt-4-0613", "cl100k_base", 8192),
        ("ft:gpt-4o-mini-2024-07-18:acme::A1b2", "o200k_base", 128_000),
        ("ft:gpt-4.1-2025-04-14:acme:x:A1b2", "o200k_base", 1_047_576),
        ("ft:gpt-3.5-turbo-0125:acme::A1b2", "cl100k_base", 16_385),
        ("gpt-5.2-codex", "o200k_base", None),
        ("openai/gpt-oss-20b", "o200k_harmony", 131_072),
    ],
)
def test_other_forms_of_a_name(name, vocabulary, limit):
    match = published.find(name)
    assert (match.entry.name, match.max_model_len) == (vocabulary, limit)


@pytest.mark.parametrize("name", ["gpt-4-o", "gpt-50", "no-such-model", ""])
def test_near_misses_are_refused(name):
    with pytest.raises(UnknownModel):
        tokenserve.load(name)


def test_every_entry_is_pinned_and_no_name_is_shared():
    entries = published.entries().values()
    assert all(entry.sha256 if entry.url else len(entry.revision) == 40 for entry in entries)
    assert len(published.names()) == sum(1 + len(entry.aliases) for entry in entries)


@pytest.mark.parametrize("name", ["r50k_base", "p50k_base", "p50k_edit", "cl100k_base", "o200k_base", "o200k_harmony"])
def test_openai_special_tokens(name):
    import tiktoken

    data_path()
    ours, reference = tokenserve.load(name), tiktoken.get_encoding(name)
    text = " a ".join(sorted(reference.special_tokens_set))
    assert ours.encode(text, parse_special_tokens=True).tolist() == reference.encode(text, allowed_special="all")
    assert ours.vocab_size == reference.n_vocab
    if name == "cl100k_base":
        with pytest.raises(UnknownId, match="100270 at position 0"):
            ours.decode([100270])


def test_downloads_are_checked_atomic_and_kept(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKENSERVE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    (tmp_path / "ranks").write_bytes(b"content")
    digest = hashlib.sha256(b"content").hexdigest()
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as host:
        threading.Thread(target=host.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{host.server_port}/ranks"
        for arguments, reason in [
            ((url, "0" * 64, False), "checksum"),
            ((url + "x", digest, False), "404"),
            ((url, digest, True), "downloads are off"),
        ]:
            with pytest.raises(VocabularyUnavailable, match=reason):
                fetch_url(*arguments)
        assert not list((tmp_path / "cache" / "downloads").iterdir())
        fetch_url(url, digest, False).write_bytes(b"damaged")
        assert fetch_url(url, digest, False).read_bytes() == b"content"
        host.shutdown()
    assert fetch_url(url, digest, True).read_bytes() == b"content"
    with pytest.raises(VocabularyUnavailable, match="cannot be reached"):
        fetch_url(url, "1" * 64, False)
