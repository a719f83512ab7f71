"""Weightless folders of the models whose chats are rendered in code, made without the shared data."""

import json
import shutil
from importlib.resources import files

import tokenizers

from tests.references import hub_file

MISTRAL_DATA = files("mistral_common") / "data"
SENTENCEPIECE = {
    "v1": "tokenizer.model.v1",
    "v2": "mistral_instruct_tokenizer_240216.model.v2",
    "v3": "mistral_instruct_tokenizer_240323.model.v3",
    "v7m1": "mistral_instruct_tokenizer_241114.model.v7m1",
}
TEKKEN_TOKENS = (
    "<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS] [TOOL_CALLS] "
    "[IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT] [TOOL_CONTENT] "
    "[ARGS] [CALL_ID] [THINK] [/THINK] [MODEL_SETTINGS] [/MODEL_SETTINGS]"
)
SETTINGS = {
    "reasoning_effort": {"type": "enum", "accepts_none": True, "default": "none", "values": ["none", "low", "high"]},
    "json_schema": {"type": "json_schema", "accepts_none": False, "default": None},
}
HARMONY_TOKENS = ["<|start|>", "<|end|>", "<|message|>", "<|channel|>", "<|call|>"]
DEEPSEEK_TOKENS = [
    "<｜begin▁of▁sentence｜>",
    "<｜end▁of▁sentence｜>",
    "<｜User｜>",
    "<｜Assistant｜>",
    "<think>",
    "</think>",
]

# These show all that a template is given. vLLM gives the second its messages in parts, because it loops over them.
ECHO = "{{ messages | tojson }} {{ tools | tojson }} {{ thinking }} {{ enable_thinking }} {{ reasoning_effort }}"
ECHO_PARTS = "{% for message in messages %}{% for part in message.content %}{% endfor %}{% endfor %}" + ECHO


def with_config(folder, model_type, **more):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps({"model_type": model_type, "max_position_embeddings": 4096, **more}))
    return folder


def over_gpt2(folder, model_type, special_tokens):
    tokenizer = tokenizers.Tokenizer.from_file(str(hub_file("gpt2")))
    tokenizer.add_special_tokens(special_tokens)
    tokenizer.save(str(with_config(folder, model_type) / "tokenizer.json"))
    return folder


def deepseek_v41(folder):
    """As in DeepSeek's own vocabulary, most of the added tokens are not special."""
    tokenizer = tokenizers.Tokenizer.from_file(str(hub_file("gpt2")))
    tokenizer.add_special_tokens([*DEEPSEEK_TOKENS[:2], "<｜ref｜>", "<｜/ref｜>"])
    tokenizer.add_tokens([*DEEPSEEK_TOKENS[2:], "<｜System｜>", "｜DSML｜", "<｜action｜>", "<｜title｜>"])
    tokenizer.save(str(with_config(folder, "deepseek_v41") / "tokenizer.json"))
    return folder


def hy_v4_vl(folder):
    return with_config(echoing(folder, ECHO_PARTS), "hy_v4_vl", architectures=["HYV4VLForConditionalGeneration"])


def mistral(folder, kind, version):
    """Returns the vocabulary's file. Only early Tekken files are public, so the later versions are made from one."""
    (with_config(folder, "mistral") / "consolidated.safetensors").touch()
    if kind == "sentencepiece":
        return shutil.copyfile(MISTRAL_DATA / SENTENCEPIECE[version], folder / f"tokenizer.model.{version}")
    document = json.loads((MISTRAL_DATA / "tekken_240718.json").read_text())
    document["vocab"] = document["vocab"][:4000]
    document["config"] |= {"version": version, "num_vocab_tokens": 4000, "default_vocab_size": 5000}
    if version != "v3":
        names = enumerate(TEKKEN_TOKENS.split())
        document["special_tokens"] = [{"rank": rank, "token_str": name, "is_control": True} for rank, name in names]
    if version == "v15":
        document["model_settings_builder"] = SETTINGS
    (folder / "tekken.json").write_text(json.dumps(document))
    return folder / "tekken.json"


def echoing(folder, template):
    (over_gpt2(folder, "llama", []) / "chat_template.jinja").write_text(template)
    return folder
