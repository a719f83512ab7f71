"""Images in Mistral's own format, against what mistral-common 1.13.1 wrote. It needs OpenCV for that, so is not run."""

import json
from pathlib import Path

import pytest
import tokenserve
from tokenserve.errors import TemplateRefused

from tests.chat import folders
from tests.chat.examples.requests import HI, call, said
from tests.smolvlm import png_url

A, B = ({"type": "image_url", "image_url": {"url": png_url(size)}} for size in ((20, 10), (10, 40)))
X, Y = ({"type": "text", "text": text} for text in "xy")
CALLS = said("assistant", None, tool_calls=[call("call00001", "{}"), call("call00002", "{}")])
FIRST, SECOND = said("tool", [X, A], tool_call_id="call00001"), said("tool", [B, Y], tool_call_id="call00002")
CHATS = {
    "a lone image goes first": [said("system", "S"), said("user", [X, Y, A])],
    "several keep their places": [said("system", "S"), said("user", [X, A, Y, B])],
    "neighbours are joined": [said("user", [A, X]), said("user", [Y, B])],
    "results": [HI, CALLS, FIRST, SECOND],
    "system": [said("system", [X, A]), HI],
    "assistant": [HI, said("assistant", [X, A]), HI],
}
ANSWERS = Path(__file__).with_name("mistral_answers.json")  # By version and chat: the ids, or null for a refusal.


def folder_of(version, folder):
    file = folders.mistral(folder, "tekken", version)
    sizes = {"image": {"image_patch_size": 16, "max_image_size": 1024}}
    file.write_text(json.dumps(json.loads(file.read_text()) | sizes))
    (folder / "params.json").write_text(json.dumps({"vision_encoder": {"image_token_id": 10}}))
    return folder


@pytest.mark.parametrize("version", ["v3", "v13", "v15"])
def test_ids_and_refusals_are_mistral_commons(version, tmp_path):
    model = tokenserve.load(folder_of(version, tmp_path))
    for name, expected in json.loads(ANSWERS.read_text())[version].items():
        if expected:
            assert model.encode_chat(CHATS[name]).tolist() == expected, name
        else:
            with pytest.raises(TemplateRefused, match="no place for an image"):
                model.encode_chat(CHATS[name])
    if version == "v15":
        with pytest.raises(TemplateRefused, match="order of their calls"):
            model.encode_chat([HI, CALLS, SECOND, FIRST])
