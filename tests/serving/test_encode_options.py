"""Windows, words, masks and lists of special tokens, over HTTP and gRPC, against tokenizers and tiktoken."""

import json
from functools import cache

import grpc
import pytest
import tiktoken
import tokenizers
from tiktoken_ext.openai_public import r50k_pat_str

from tests.references import hub_file
from tests.rpc_clients import call, serving_both
from tests.texts import PROSE

BERT, QUESTION, LIMIT = "bert-base-uncased", "Who counted the crates, and Größe 🧪?", 20_000
EVERYTHING = {"add_special_tokens": True, "offsets": "char", "word_ids": True, "special_tokens_mask": True}


@pytest.fixture(scope="module")
def server():
    vocabularies = (f"--vocabulary={name}" for name in (BERT, "gpt2", "t5-small", "smollm2"))
    with serving_both(*vocabularies, "--cache-policy=always", f"--max-detailed-tokens={LIMIT}") as running:
        yield running


@cache
def _library(name):
    return tokenizers.Tokenizer.from_file(str(hub_file(name)))


def reference(name, max_tokens=None, truncation="longest_first", truncation_side="right", stride=0):
    library = _library(name)
    library.no_padding()
    library.no_truncation()
    if max_tokens:
        library.enable_truncation(max_tokens, stride=stride, strategy=truncation, direction=truncation_side)
    return library


def windows_of(encoding):
    return [
        {
            "ids": window.ids,
            "offsets": [point for span in window.offsets for point in span],
            "word_ids": window.word_ids,
            "sequence_ids": window.sequence_ids,
            "special_tokens_mask": window.special_tokens_mask,
        }
        for window in (encoding, *encoding.overflowing)
    ]


def windows_in(reply):
    return [
        {name: window[name] for name in ("ids", "word_ids", "sequence_ids", "special_tokens_mask")}
        | {"offsets": [point for span in window["offsets"] for point in span]}
        for window in (reply, *reply.get("overflowing", ()))
    ]


def windows_in_message(message):
    return [
        {
            name: [None if number == -1 else number for number in getattr(window, name)]
            for name in ("ids", "offsets", "word_ids", "sequence_ids", "special_tokens_mask")
        }
        for window in (message, *message.overflowing)
    ]


@pytest.mark.parametrize("name", [BERT, "gpt2", "t5-small"])
@pytest.mark.parametrize("side", ["right", "left"])
@pytest.mark.parametrize(
    ("texts", "cut"),
    [
        ((PROSE,), {"max_tokens": 16, "stride": 0}),
        ((QUESTION, PROSE), {"max_tokens": 40, "stride": 5, "truncation": "only_second"}),
        ((PROSE, QUESTION), {"max_tokens": 40, "stride": 5, "truncation": "only_first"}),
        ((PROSE, PROSE[:150]), {"max_tokens": 30, "stride": 3}),
    ],
)
def test_windows(server, name, side, texts, cut):
    expected = windows_of(reference(name, truncation_side=side, **cut).encode(*texts))
    assert len(expected) > 1
    fields = dict(zip(("text", "text_pair"), texts, strict=False)) | EVERYTHING | cut
    fields |= {"model": name, "truncation_side": side}
    assert windows_in(server.ok("/v1/encode", **fields)) == expected
    assert windows_in_message(call(server.channel, "Encode", **fields)) == expected


def test_a_padded_batch_pads_its_windows_and_counts_them(server):
    cut = {"max_tokens": 40, "stride": 5, "truncation": "only_second"}
    library = reference(BERT, **cut)
    library.enable_padding()
    expected = library.encode_batch([(QUESTION, PROSE), ("Why?", "No.")])
    masks = [[window.attention_mask for window in (each, *each.overflowing)] for each in expected]
    fields = {"texts": [QUESTION, "Why?"], "text_pairs": [PROSE, "No."], "padding": "longest"} | cut | EVERYTHING
    reply, message = server.ok("/v1/encode/batch", **fields), call(server.channel, "EncodeBatch", **fields)
    assert list(map(windows_in, reply["results"])) == list(map(windows_of, expected))
    assert list(map(windows_in_message, message.results)) == list(map(windows_of, expected))
    assert [[each["attention_mask"] for each in (row, *row["overflowing"])] for row in reply["results"]] == masks
    assert reply["total"] == message.total == sum(sum(mask) for row in masks for mask in row)


def test_words_that_are_already_split(server):
    words, second = [*QUESTION.split(), "", "New York"], PROSE.split()
    expected = windows_of(reference(BERT, 32, stride=2).encode(words, second, is_pretokenized=True))
    options = EVERYTHING | {"max_tokens": 32, "stride": 2}
    assert windows_in(server.ok("/v1/encode", words=words, words_pair=second, **options)) == expected
    batch = server.ok("/v1/encode/batch", words=[words], words_pairs=[second], padding="longest", **options)
    assert batch["results"][0]["ids"] == expected[0]["ids"]
    words, second = {"words": words}, {"words": second}
    assert windows_in_message(call(server.channel, "Encode", words=words, words_pair=second, **options)) == expected
    (result,) = call(server.channel, "EncodeBatch", words=[words], words_pairs=[second], **options).results
    assert windows_in_message(result) == expected
    assert server.ok("/v1/encode", words=[]).keys() == {"model", "vocabulary", "ids", "count"}
    assert call(server.channel, "Encode", words={}, words_pair={}, add_special_tokens=True).ids == [101, 102, 102]


def test_a_chat_has_windows_too(server):
    # This model's tokenizer.json makes a word of each digit, and transformers, which we follow, does not.
    chat = {"model": "smollm2", "messages": [{"role": "user", "content": PROSE.replace("37", "many")}]}
    reply = server.ok("/v1/encode", **chat, max_tokens=32, stride=4, **EVERYTHING)
    assert windows_in(reply) == windows_of(reference("smollm2", 32, stride=4).encode(reply["prompt"]))


def test_the_cache_never_answers_for_other_options(server):
    texts, limit = {"text": PROSE, "text_pair": PROSE[:200], "add_special_tokens": True}, {"max_tokens": 100}
    for _ in range(2):
        for cut in ({}, {"truncation": "only_first"}, {"truncation": "only_second"}, {"stride": 1}):
            expected = reference(BERT, **limit, **cut).encode(PROSE, PROSE[:200])
            reply = server.ok("/v1/encode", **texts, **limit, **cut)
            assert (reply["ids"], "overflowing" in reply) == (expected.ids, "stride" in cut)
        for option in ("word_ids", "special_tokens_mask"):
            reply = server.ok("/v1/encode", **texts, **limit, **{option: True})
            assert reply.keys() & {"word_ids", "special_tokens_mask"} == {option}
    assert server.post("/v1/encode", **texts, **limit).headers["x-cache"] == "local"


def test_a_list_allows_only_some_special_tokens(server):
    special = {"<|endoftext|>": 0, "<|im_start|>": 1, "<|im_end|>": 2}
    text, library = "<|im_start|>hi<|im_end|> there<|endoftext|>", _library("smollm2")
    model = json.loads(library.to_str())["model"]
    # tiktoken wants ranks, and in this vocabulary the ids are in the order of the merges.
    ranks = {piece.replace("Ġ", " ").encode(): id for piece, id in model["vocab"].items() if piece not in special}
    peer = tiktoken.Encoding("smollm2", pat_str=r50k_pat_str, mergeable_ranks=ranks, special_tokens=special)
    for allowed in (["<|im_end|>"], ["<|im_start|>", "<|endoftext|>", "<|none|>"], []):
        expected = peer.encode(text, allowed_special=set(allowed), disallowed_special=())
        fields = {"model": "smollm2", "parse_special_tokens": allowed}
        assert server.ok("/v1/encode", text=text, **fields)["ids"] == expected
        assert server.ok("/v1/count", text=text, **fields)["count"] == len(expected)
        assert server.ok("/v1/count/batch", texts=[text] * 20, **fields)["total"] == 20 * len(expected)
        assert server.ok("/v1/truncate", text=text, **fields)["count"] == len(expected)
        assert server.ok("/v1/chunk", text=text, max_tokens=99, **fields)["chunks"][0]["count"] == len(expected)
        assert [id for word in server.ok("/v1/explain", text=text, **fields)["words"] for id in word["ids"]] == expected
        compared = server.ok("/v1/compare", text=text, models=["smollm2"], parse_special_tokens=allowed)
        assert compared["results"][0]["count"] == len(expected)
        fields = {"model": "smollm2", "parse_special_tokens": bool(allowed), "allowed_special_tokens": allowed}
        assert call(server.channel, "Encode", text=text, **fields).ids == expected
        assert call(server.channel, "CountBatch", texts=[text], **fields).total == len(expected)


def test_looking_up_tokens_and_roles(server):
    pieces = ["the", "##izer", "[MASK]", "no such piece", ""]
    expected = list(map(_library(BERT).token_to_id, pieces))
    assert server.ok("/v1/lookup", pieces=pieces)["ids"] == expected
    assert call(server.channel, "Lookup", pieces=pieces).ids == [-1 if id is None else id for id in expected]
    assert call(server.channel, "Lookup").ids == []
    # These are bos_token_id, eos_token_id and pad_token_id in transformers.
    roles = [(None, None, 0), (50256, 50256, None), (None, 1, 0), (1, 2, 2)]
    names = ("bos_id", "eos_id", "pad_id")
    assert [tuple(map(card.get, names)) for card in server.client.get("/v1/models").json()["data"]] == roles
    cards = call(server.channel, "ListModels").data
    assert [tuple(getattr(card, name) if card.HasField(name) else None for name in names) for card in cards] == roles


def test_a_small_request_may_have_many_windows_up_to_the_limit(server):
    def windows(tokens):
        return {"model": "gpt2", "text": " a" * tokens, "max_tokens": 100, "stride": 99}

    assert len(server.ok("/v1/encode", **windows(299))["overflowing"]) + 1 == LIMIT // 100
    error = server.post("/v1/encode", **windows(300)).json()["error"]
    assert (error["limit"], error["message"].partition(";")[0]) == (LIMIT, "the windows have over 20,000 tokens")
    fields = windows(200)
    assert server.post("/v1/encode/batch", texts=[fields.pop("text")] * 2, **fields).status_code == 413
    padded = {"texts": [" a" * 101] * 101, "padding": "longest", "pad_id": 0} | fields | {"stride": 0}
    assert "padded batch has over" in server.post("/v1/encode/batch", **padded).text
    assert server.post("/v1/encode", model="gpt2", text=" a" * (LIMIT + 1), word_ids=True).status_code == 413


def test_a_message_has_no_more_words_than_json_may():
    with serving_both("-v", "tiny-bpe", "--max-json-objects=30000") as server:
        assert call(server.channel, "Encode", words={"words": ["a"] * 30_000}).count == 30_000
        with pytest.raises(grpc.RpcError, match="over 30,000 words"):
            call(server.channel, "EncodeBatch", words=[{"words": ["a"] * 16_000}] * 2)


@pytest.mark.parametrize(
    ("path", "fields", "param"),
    [
        ("encode", {"text": "a", "stride": 1}, "max_tokens"),
        ("encode", {"text": "a", "truncation": "only_first"}, "max_tokens"),
        ("encode", {"text": PROSE, "max_tokens": 4, "stride": 4}, "stride"),
        ("encode", {"text": PROSE, "max_tokens": 4, "truncation": "only_second"}, "truncation"),
        ("encode", {"text": "a", "max_tokens": 4, "truncation": True}, "truncation"),
        ("encode", {"text": "a", "words": ["a"]}, "words"),
        ("encode", {"text": "a", "words_pair": ["a"]}, "words"),
        ("encode", {"words": ["a"], "text_pair": "a"}, "words"),
        ("encode", {"words": ["a"], "tools": []}, "text"),
        ("encode", {"words": ["a"], "messages": []}, "words"),
        ("encode", {"words": ["a", 1]}, "words[1]"),
        ("encode", {"text": "a", "parse_special_tokens": "all"}, "parse_special_tokens"),
        ("count", {"text": "a", "parse_special_tokens": ["a"] * 1025}, "parse_special_tokens"),
        ("count", {"messages": [], "parse_special_tokens": []}, "parse_special_tokens"),
        ("encode/batch", {}, "texts"),
        ("encode/batch", {"texts": ["a"], "words": [["a"]]}, "words"),
        ("encode/batch", {"words": [["a"]], "text_pairs": ["a"]}, "words"),
        ("encode/batch", {"words": [["a"]], "words_pairs": []}, "words_pairs"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(server, path, fields, param):
    reply = server.post(f"/v1/{path}", **fields)
    assert (reply.status_code, reply.json()["error"]["param"]) == (422, param)
