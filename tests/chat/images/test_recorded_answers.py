"""Chats with images get the ids, places and hashes that vLLM gave them, for a model of each family."""

import json
import lzma
import os
from pathlib import Path

import pytest

from load.image_agreement import facts_in
from tests.references import data_path
from tests.servers import serving

pytestmark = pytest.mark.slow

FOLDERS = [
    "gemma3-vision", "gemma4", "glm4v", "internvl", "llama4", "llava", "mistral3", "pixtral", "qwen2.5-vl", "qwen3-vl",
    "qwen3.5", "smolvlm",
]  # fmt: skip


@pytest.mark.parametrize("name", FOLDERS)
def test_answered_requests_get_the_same_facts_and_refused_ones_no_5xx(name, tmp_path):
    if not (folders := os.environ.get("TOKENSERVE_VISION_FOLDERS")):
        pytest.skip("TOKENSERVE_VISION_FOLDERS is not set")
    with lzma.open(data_path("oracles", "image-answers", f"{name}.jsonl.xz")) as lines:
        answers = [json.loads(line) for line in lines]
    assert sum(answer["status"] == 200 for answer in answers) > 45
    config = tmp_path / "config.toml"
    config.write_text(f"[[vocabulary]]\nname = 'm'\nsource = '{Path(folders, name).resolve()}'\nvllm_model = '{name}'")
    with serving("--config", config) as server:
        for answer in answers:
            # The tensors are all that a default request lacks, and asking for them by name is refused.
            request = {key: value for key, value in answer["request"].items() if key != "mm_payload"}
            reply = server.post(answer["route"], **request)
            assert reply.status_code < 500, answer["case"]
            if answer["status"] == 200:
                assert facts_in(reply.json()) == facts_in(answer["reply"]), (answer["case"], reply.text[:300])
