"""Chats with images on vLLM's routes, against what vLLM 0.35 answered for SmolVLM."""

import hashlib
import json
from pathlib import Path

import pytest
import tokenserve
from tokenserve.chat.chat import Chat
from tokenserve.errors import InvalidField

from load.image_agreement import facts_in
from load.random_images import CHAT, MESSAGES, RESPONSES
from tests.servers import serving
from tests.smolvlm import SOURCE, png_url

# The model "strings" is SmolVLM with this template. vLLM was given each model under its name here.
STRINGS = "{% for m in messages %}{{ m.role }}: {{ m.content }}\n{% endfor %}"
ANSWERS = [json.loads(line) for line in Path(__file__).with_name("image_answers.jsonl").read_text().splitlines()]
IMAGE = {"type": "image_url", "image_url": {"url": png_url((3000, 20))}}


def digest(facts):
    """A span has a thousand ids, too many to keep."""
    return hashlib.sha256(json.dumps(facts, sort_keys=True).encode()).hexdigest()[:16]


def asking(*parts, **fields):
    return {"messages": [{"role": "user", "content": list(parts)}], **fields}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("images")
    (template := folder / "strings.jinja").write_text(STRINGS)
    entries = [
        f"[[vocabulary]]\nname = '{name}'\nvllm_model = '{name}'\nsource = '{SOURCE}'\n{more}\n"
        for name, more in (("smolvlm", ""), ("strings", f"chat_template = '{template}'"))
    ]
    (config := folder / "config.toml").write_text("".join(entries))
    with serving("--config", config) as server:
        yield server


def test_ids_places_and_hashes_are_vllms(server):
    for at, answer in enumerate(ANSWERS):
        facts = facts_in(server.ok(answer["route"], **answer["request"]))
        assert (len(facts["ids"]), facts["hashes"], digest(facts)) == tuple(answer["expected"]), at


def test_a_default_request_gets_no_tensors_and_no_offsets(server):
    reply = server.ok(CHAT, **asking(IMAGE, return_token_offsets=True))
    assert (reply["features"]["kwargs_data"], reply["token_offsets"]) == (None, None)


def test_the_options_for_images_do_not_matter_to_text(server):
    assert server.ok(CHAT, **asking({"type": "text", "text": "Hi"}, mm_payload="tensors"))["features"] is None


@pytest.mark.parametrize(
    ("route", "request_fields", "param"),
    [
        (CHAT, asking(IMAGE, mm_payload="tensors"), "mm_payload"),
        (CHAT, asking(IMAGE, mm_payload="metadata"), "mm_payload"),
        (CHAT, asking(IMAGE, return_mm_kwargs=True), "return_mm_kwargs"),
        (CHAT, asking(IMAGE, mm_processor_kwargs={"size": 1}), "mm_processor_kwargs"),
        ("/tokenize", asking(IMAGE, media_io_kwargs={"image": {}}), "media_io_kwargs"),
        (CHAT, asking(IMAGE, truncate_prompt_tokens=100), "truncate_prompt_tokens"),
        (CHAT, asking(IMAGE, truncate_prompt_tokens=100, truncation_side="right"), "truncate_prompt_tokens"),
        (CHAT, asking(*[IMAGE] * 25), "prompt"),
        (CHAT, asking({"type": "image_url", "image_url": None, "uuid": "cat"}), "messages[0].content[0]"),
        (CHAT, asking(IMAGE, {"type": "input_audio", "input_audio": {}}), "messages[0].content[1]"),
        (CHAT, asking(IMAGE, {"type": "image_embeds", "image_embeds": ""}), "messages[0].content[1]"),
        (CHAT, asking(IMAGE, {"type": "text", "text": "<image><image>"}, model="strings"), "messages[0].content"),
        (MESSAGES, asking({"type": "image", "source": {"data": "AAAA"}}, system="S"), "messages[0].content[0]"),
        (RESPONSES, {"input": asking({"type": "input_image", "file_id": "a"})["messages"]}, "input[0].content[0]"),
        ("/apply-template", asking(IMAGE), None),
    ],
)
def test_what_cannot_be_matched_is_refused_by_name(server, route, request_fields, param):
    reply = server.post(route, **request_fields)
    assert (reply.status_code, reply.json()["error"].get("param")) == (400, param), reply.text


def test_the_engine_gives_no_offsets_for_an_image_and_never_cuts_one():
    model = tokenserve.load(SOURCE)
    prompt = model.loaded.chat.render(Chat(asking(IMAGE)["messages"]))
    ((start, length, _),), count = prompt.spans, model.count(prompt)
    for side, needed in (("right", start + length), ("left", count - start)):
        assert len(model.tokenize(prompt, max_tokens=needed, truncation_side=side).ids) == needed
        with pytest.raises(InvalidField, match="cut or drop an image"):
            model.tokenize(prompt, max_tokens=needed - 1, truncation_side=side)
    with pytest.raises(InvalidField, match="no offsets"):
        model.tokenize(prompt, offsets="char")
