"""A chat with images has one count on every interface. The spans' lengths are vLLM's, and other ids are tokenizers'."""

import json
import subprocess

import pytest
import tokenserve
from tokenserve.chat.images import headers
from tokenserve.chat.images.families import ImageSpan
from tokenserve.chat.images.prompt import ImagePrompt
from tokenserve.errors import InvalidField, UnsupportedContent

from tests.references import loaded
from tests.rpc_clients import call, serving_both
from tests.servers import COMMAND, environment
from tests.smolvlm import SOURCE, SPAN_LENGTHS, count_of, png_url, reference_ids

WIDE, STRIP = (640, 480), (3000, 20)
PROMPT = (
    "<|im_start|>User:<image>What is this?<end_of_utterance>\nAssistant: Black.<end_of_utterance>\n"
    "User: And this?<image><end_of_utterance>\nAssistant:"
)
LAST_TURN = "<|im_start|>User: And this?<image><end_of_utterance>\nAssistant:"


def turns(text, image):
    return [
        {"role": "user", "content": [image(png_url(WIDE)), text("What is this?")]},
        {"role": "assistant", "content": "Black."},
        {"role": "user", "content": [text("And this?"), image(png_url(STRIP))]},
    ]


def text_part(text):
    return {"type": "text", "text": text}


def anthropic_image(url):
    return {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": url.partition(",")[2]}}


MESSAGES = turns(text_part, lambda url: {"type": "image_url", "image_url": {"url": url}})
BODIES = {
    "openai-chat": {"messages": MESSAGES},
    "anthropic": {"messages": turns(text_part, anthropic_image)},
    "openai-responses": {
        "input": turns(
            lambda text: {"type": "input_text", "text": text},
            lambda url: {"type": "input_image", "image_url": url, "detail": "auto"},
        )
    },
}


@pytest.fixture(scope="module")
def server():
    with serving_both(f"--vocabulary=m={SOURCE}", "--vocabulary=smollm2") as running:
        yield running


def spans(cut=0):
    ids, (marker,) = reference_ids(PROMPT), reference_ids("<image>")
    first, second = (at for at, id in enumerate(ids) if id == marker)
    return [
        {"offset": offset - cut, "length": SPAN_LENGTHS[size], "width": size[0], "height": size[1]}
        for offset, size in ((first, WIDE), (second - 1 + SPAN_LENGTHS[WIDE], STRIP))
    ]


def post(server, route, **fields):
    return server.post(route, **{"model": "m"} | fields).json()


def test_encode_says_where_the_images_are(server):
    reply, over_grpc = (
        post(server, "/v1/encode", messages=MESSAGES),
        call(server.channel, "Encode", chat_json=json.dumps({"messages": MESSAGES})),
    )
    assert (reply["count"], reply["images"]) == (count_of(PROMPT, WIDE, STRIP), spans())
    assert [{name: getattr(each, name) for name in spans()[0]} for each in over_grpc.images] == spans()
    assert reply["ids"] == list(over_grpc.ids) == loaded(SOURCE).encode_chat(MESSAGES).tolist()
    assert loaded(SOURCE).render_chat(MESSAGES) == PROMPT
    cut = post(server, "/v1/encode", messages=MESSAGES, max_tokens=reply["count"] - 2, truncation_side="left")
    assert (cut["ids"], cut["images"]) == (reply["ids"][2:], spans(cut=2))
    pair = {"messages": MESSAGES, "text_pair": "a" + " a" * 9, "max_tokens": reply["count"] + 8}
    for truncation, dropped in (("only_first", 2), ("only_second", 0)):
        cut = post(server, "/v1/encode", **pair, truncation=truncation, truncation_side="left")
        assert cut["images"] == spans(cut=dropped)
    assert "image" in post(server, "/v1/encode", messages=MESSAGES, offsets="char")["error"]["message"]
    assert "images" not in post(server, "/v1/encode", messages=MESSAGES[1:2])


def test_every_count_is_the_same(server):
    counts = [
        post(server, "/v1/count", messages=MESSAGES)["count"],
        post(server, "/v1/messages/count_tokens", **BODIES["anthropic"])["input_tokens"],
        post(server, "/v1/responses/input_tokens", **BODIES["openai-responses"])["input_tokens"],
        call(server.channel, "Count", chat_json=json.dumps({"messages": MESSAGES})).count,
        loaded(SOURCE).count_chat(MESSAGES),
    ]
    assert counts == [count_of(PROMPT, WIDE, STRIP)] * len(counts)


@pytest.mark.parametrize("api", BODIES)
def test_an_estimate_has_the_images_apart(server, api):
    sizes = [len(reference_ids(text)) for text in ("What is this?", "Black.", "And this?")]
    images, total = SPAN_LENGTHS[WIDE] + SPAN_LENGTHS[STRIP], count_of(PROMPT, WIDE, STRIP)
    parts = {"messages": sizes, "tools": 0, "schema": 0, "images": images, "framing": total - images - sum(sizes)}
    from_python = tokenserve.estimate(BODIES[api], model=loaded(SOURCE)).as_json()
    for reply in (post(server, "/v1/estimate", **BODIES[api]), from_python):
        assert (reply["api"], reply["input_tokens"], reply["breakdown"]) == (api, total, parts)
        assert (reply["accuracy"], reply["not_counted"]) == ("exact", [])


@pytest.mark.slow
def test_the_command_counts_requests(tmp_path):
    (file := tmp_path / "requests.jsonl").write_text("\n".join(map(json.dumps, BODIES.values())))
    command = [*COMMAND, "estimate", f"--vocabulary=m={SOURCE}", "--model=m", file]
    printed = subprocess.run(command, capture_output=True, text=True, env=environment()).stdout
    assert f"{len(BODIES) * count_of(PROMPT, WIDE, STRIP):,}" in printed.splitlines()[-1].split()


def test_an_id_that_two_of_gemma_3_s_spans_share_is_counted_once():
    spans = (ImageSpan(4, 260, None), ImageSpan(263, 260, None))
    assert ImagePrompt((), (), spans).image_ranges() == [range(4, 264), range(264, 523)]


def test_a_turn_s_images_are_dropped_with_it(server):
    room, count = count_of(PROMPT, WIDE, STRIP) - 1, count_of(LAST_TURN, STRIP)
    reply = post(server, "/v1/truncate", messages=MESSAGES, max_tokens=room)
    assert (reply["messages"], reply["count"]) == (MESSAGES[2:], count)
    over_grpc = call(server.channel, "Truncate", chat_json=json.dumps({"messages": MESSAGES}), max_tokens=room)
    assert (json.loads(over_grpc.messages_json), over_grpc.count) == (MESSAGES[2:], count)


def test_fitting_reads_each_image_once(monkeypatch):
    read, real = [], headers.read_header
    monkeypatch.setattr(headers, "read_header", lambda *given: read.append(given) or real(*given))
    fitted = loaded(SOURCE).truncate_chat(MESSAGES, max_tokens=count_of(LAST_TURN, STRIP))
    assert (fitted.dropped, len(read)) == ([0, 1], 2)


def test_a_model_says_whether_it_takes_images(server):
    expected = {"m": True, "smollm2": False}
    assert {name: server.client.get(f"/v1/models/{name}").json()["images"] for name in expected} == expected
    assert expected.items() <= {card.id: card.images for card in call(server.channel, "ListModels").data}.items()
    assert (loaded(SOURCE).takes_images, loaded("smollm2").takes_images) == (True, False)
    assert post(server, "/v1/count", model="smollm2", messages=MESSAGES)["error"]["code"] == "unsupported_content"


@pytest.mark.parametrize("name", ["mm_processor_kwargs", "media_io_kwargs"])
@pytest.mark.parametrize("api", BODIES)
def test_no_count_passes_over_options_that_would_change_an_image(server, api, name):
    body = BODIES[api] | {name: {"size": {"longest_edge": 512}}}
    route = {"anthropic": "/v1/messages/count_tokens", "openai-responses": "/v1/responses/input_tokens"}
    assert f"cannot set {name}" in post(server, route.get(api, "/v1/estimate"), **body)["error"]["message"]
    with pytest.raises(InvalidField, match=name):
        tokenserve.estimate(body, model=loaded(SOURCE))


def test_an_image_in_another_form_is_told_the_right_one():
    with pytest.raises(UnsupportedContent, match="image_url"):
        loaded(SOURCE).count_chat([{"role": "user", "content": [{"type": "image", "image": png_url(WIDE)}]}])
    with pytest.raises(UnsupportedContent, match="user's message"):
        tokenserve.estimate(BODIES["anthropic"] | {"system": [anthropic_image(png_url(WIDE))]}, model=loaded(SOURCE))
