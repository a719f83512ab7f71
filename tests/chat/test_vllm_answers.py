"""Requests that real programs sent get the ids that vLLM gave them, for a model of each kind."""

import json
import lzma
import shutil

import pytest

from tests.chat.examples import DATE
from tests.chat.folders import DEEPSEEK_TOKENS, with_config
from tests.references import data_path, hub_file
from tests.servers import serving

pytestmark = pytest.mark.slow

# Each model's type, and where its files come from.
FOLDERS = {
    "qwen3": ("llama", {"chat_template.jinja": "chat-templates/trl-qwen3.jinja"}),
    "gemma3": ("gemma3_text", {f: f"vocabularies/gemma3/{f}" for f in ("tokenizer.json", "tokenizer_config.json")}),
    "mistral-tekken": ("mistral", {"tekken.json": "vocabularies/tekken/tekken.json"}),
    "mistral-v3": ("mistral", {"tokenizer.model.v3": "vocabularies/mistral-v3/tokenizer.model"}),
    "deepseek_v32": ("deepseek_v32", {"tokenizer.json": "vocabularies/deepseek-v4/tokenizer.json"}),
    "deepseek_v4": ("deepseek_v4", {"tokenizer.json": "vocabularies/deepseek-v4/tokenizer.json"}),
}


def source_of(name, folder):
    if name == "gpt-oss":
        return "gpt-oss-20b"
    model_type, files = FOLDERS[name]
    with_config(folder, model_type, max_position_embeddings=131_072)
    for file, origin in files.items():
        shutil.copyfile(data_path(origin), folder / file)
    if model_type == "llama":
        for file in ("tokenizer.json", "tokenizer_config.json"):
            shutil.copyfile(hub_file("smollm2", file), folder / file)
    elif model_type == "mistral":
        (folder / "consolidated.safetensors").touch()
    elif model_type.startswith("deepseek"):
        config = dict(zip(("bos_token", "eos_token"), DEEPSEEK_TOKENS, strict=False))
        (folder / "tokenizer_config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize("name", [*FOLDERS, "gpt-oss"])
def test_answered_requests_get_the_same_ids_and_refused_ones_no_5xx(name, tmp_path):
    requests = [
        json.loads(line)["request"] for line in data_path("billing", "recorded.jsonl").read_bytes().splitlines()
    ]
    with lzma.open(data_path("oracles", "answers", f"{name}.jsonl.xz")) as lines:
        answers = [json.loads(line) for line in lines]
    assert sum(answer["status"] == 200 for answer in answers) > 500
    with serving("-v", f"m={source_of(name, tmp_path)}", env={"VLLM_SYSTEM_START_DATE": DATE}) as server:
        for answer in answers:
            reply = server.client.post(answer["route"], json=requests[answer["line"]] | {"model": "m"})
            assert reply.status_code < 500, answer["line"]
            if answer["status"] == 200:
                assert reply.json().get("token_ids") == answer["token_ids"], (answer["line"], reply.text[:300])
