import pytest
import tokenizers

from tests.references import TokenizersReference, hub_file
from tests.texts import PROSE

TEXT = "Größe 🧪 prüfen: the tokenizer handles unhappiness"


def reference(name):
    return tokenizers.Tokenizer.from_file(str(hub_file(name)))


@pytest.mark.parametrize("name", ["gpt2", "bert-base-uncased", "t5-small"])
@pytest.mark.parametrize("add", [False, True])
def test_encode_count_and_decode(server, name, add):
    expected = reference(name).encode(TEXT, add_special_tokens=add)
    names = {"model": name, "vocabulary": name}
    reply = server.ok("/v1/encode", text=TEXT, model=name, add_special_tokens=add, offsets="char")
    assert reply == names | {"ids": expected.ids, "count": len(expected), "offsets": list(map(list, expected.offsets))}
    counted = server.ok("/v1/count", text=TEXT, model=name, add_special_tokens=add)
    assert counted == names | {"count": len(expected), "accuracy": "exact"}
    decoded = server.ok("/v1/decode", ids=expected.ids, model=name, skip_special_tokens=add)
    assert decoded == names | {"text": reference(name).decode(expected.ids, skip_special_tokens=add)}


def test_the_wordpiece_example(server):
    text = "the tokenizer handles unhappiness"
    reply = server.ok("/v1/encode", text=text, model="bert-base-uncased", pieces=True)
    assert " ".join(reply["pieces"]) == "the token ##izer handles un ##ha ##pp ##iness"
    assert server.ok("/v1/decode", ids=reply["ids"], model="bert-base-uncased")["text"] == text


def test_batches_keep_their_order(server):
    texts = ["one", "", PROSE * 200, "two three"]
    expected = [reference("gpt2").encode(text).ids for text in texts]
    encoded = server.ok("/v1/encode/batch", texts=texts)
    assert [result["ids"] for result in encoded["results"]] == expected
    counted = server.ok("/v1/count/batch", texts=texts)
    assert [result["count"] for result in counted["results"]] == list(map(len, expected))
    assert encoded["total"] == counted["total"] == sum(map(len, expected))
    assert [result["text"] for result in server.ok("/v1/decode/batch", sequences=expected)["results"]] == texts
    assert server.ok("/v1/count/batch", texts=[])["total"] == 0


@pytest.mark.parametrize(("unit", "codec", "width"), [("byte", "utf-8", 1), ("utf16", "utf-16-le", 2)])
def test_the_caller_picks_the_unit(server, unit, codec, width):
    text = "上海下雨 🦊 go"
    expected = [
        [len(text[:at].encode(codec)) // width for at in span] for span in reference("gpt2").encode(text).offsets
    ]
    assert server.ok("/v1/encode", text=text, offsets=unit)["offsets"] == expected
    for chunk in server.ok("/v1/chunk", text=text, max_tokens=4, offsets=unit)["chunks"]:
        assert text.encode(codec)[width * chunk["start"] : width * chunk["end"]].decode(codec) == chunk["text"]


def test_pairs(server):
    library = reference("bert-base-uncased")
    library.enable_truncation(16)
    expected = library.encode("who counted?", PROSE)
    options = {"model": "bert-base-uncased", "max_tokens": 16, "add_special_tokens": True}
    reply = server.ok("/v1/encode", text="who counted?", text_pair=PROSE, **options)
    assert (reply["ids"], reply["type_ids"]) == (expected.ids, expected.type_ids)
    batch = server.ok("/v1/encode/batch", texts=["who counted?"], text_pairs=[PROSE], **options)
    assert batch["results"][0]["ids"] == expected.ids


def test_truncate_leaves_room_for_the_template(server):
    reply = server.ok("/v1/truncate", text=PROSE, model="bert-base-uncased", max_tokens=6)
    assert (reply["text"], reply["count"], reply["truncated"]) == ("The tide came in", 6, True)
    assert server.ok("/v1/truncate", text="one two three", max_tokens=2, keep="end")["text"] == " two three"


@pytest.mark.parametrize(("name", "sample"), [("gpt2", {"dropout": 0.5}), ("t5-small", {"alpha": 0.1, "nbest": 8})])
def test_a_seed_repeats_a_sample(server, name, sample):
    def drawn(**seed):
        return server.ok("/v1/encode", text=PROSE, model=name, sample=sample | seed)["ids"]

    assert drawn(seed=7) == drawn(seed=7) != drawn(seed=8)
    assert drawn() != drawn()
    assert reference(name).decode(drawn()) == reference(name).decode(reference(name).encode(PROSE).ids)


def test_explain(server):
    (word,) = server.ok("/v1/explain", text="the")["words"]
    assert [(step["left"], step["right"]) for step in word["merges"]] == [("h", "e"), ("t", "he")]
    (word,) = server.ok("/v1/explain", text="Tokenizer", model="bert-base-uncased")["words"]
    assert word["matches"] == ["token", "##izer"]
    assert len(server.ok("/v1/explain", text="unhappy", model="t5-small", nbest=3)["words"][0]["splits"]) == 3


def test_models(server):
    listed = server.client.get("/v1/models").json()
    assert [card["id"] for card in listed["data"]] == ["gpt2", "bert-base-uncased", "t5-small", "smollm2"]
    card = server.client.get("/v1/models/Google-BERT/bert-base-uncased").json()
    assert (card["algorithm"], card["vocab_size"], card["max_model_len"]) == ("wordpiece", 30522, 512)
    assert card["max_model_len_source"] == "tokenizer_config.json model_max_length"
    assert card["special_tokens"]["[CLS]"] == 101
    reply = server.ok("/v1/count", text="a", model="DistilGPT2")
    assert (reply["model"], reply["vocabulary"]) == ("DistilGPT2", "gpt2")


def test_requests_are_measured_and_users_make_no_labels(server):
    labels = {"route": "/v1/count", "model": "gpt2"}
    before = server.metric("requests_total", status="200", **labels), server.metric("tokens_total", **labels)
    server.ok("/v1/count", text="one two three", model="GPT-2")
    server.post("/v1/count", text="a", model="my-secret")
    server.client.get("/my-secret")
    server.client.get("/v1/models/my-secret")
    assert server.metric("requests_total", status="200", **labels) == before[0] + 1
    assert server.metric("tokens_total", **labels) == before[1] + 3
    assert server.metric("errors_total", code="unknown_model") >= 2
    assert "my-secret" not in server.client.get("/metrics").text


@pytest.mark.parametrize("copies", [1, 10], ids=["one at a time", "by the batch kernel"])
@pytest.mark.parametrize("length", [None, 7])
def test_a_padded_batch_is_what_tokenizers_gives(server, copies, length):
    texts, pairs = ["hello world again", "hi"] * copies, ["a", "b c d e f"] * copies
    reference = TokenizersReference(hub_file("bert-base-uncased")).library
    reference.enable_padding(length=length)
    if length:
        reference.enable_truncation(length)
    options = {"padding": "max_tokens" if length else "longest", "max_tokens": length, "add_special_tokens": True}
    reply = server.ok("/v1/encode/batch", model="bert-base-uncased", texts=texts, text_pairs=pairs, **options)
    assert [(each["ids"], each["type_ids"], each["attention_mask"], each["count"]) for each in reply["results"]] == [
        (each.ids, each.type_ids, each.attention_mask, sum(each.attention_mask))
        for each in reference.encode_batch(list(zip(texts, pairs, strict=True)))
    ]
    counted = server.ok("/v1/count/batch", model="bert-base-uncased", texts=texts)
    assert [each["count"] for each in counted["results"]] == [3, 1] * copies


@pytest.mark.parametrize(
    ("fields", "status", "param"),
    [
        ({"padding": "longest"}, 422, "pad_id"),
        ({"padding": "longest", "pad_id": 50257}, 422, "pad_id"),
        ({"padding": "max_tokens", "pad_id": 0}, 422, "max_tokens"),
        ({"padding": "max_tokens", "pad_id": 0, "max_tokens": 5_000_000}, 413, None),
    ],
)
def test_padding_that_cannot_be_given_is_refused(server, fields, status, param):
    reply = server.client.post("/v1/encode/batch", json={"model": "gpt2", "texts": ["a", "b"], **fields})
    assert (reply.status_code, reply.json()["error"].get("param")) == (status, param)
