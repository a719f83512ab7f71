"""A model folder's chat templates, by name."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tokenserve.formats.fields import get, parse_json

TEMPLATE_FILES = ("chat_template.jinja", "chat_template.json", "additional_chat_templates/tool_use.jinja")
# vLLM renders these models' chats in code, and ignores their templates.
RENDERED_IN_CODE = ("gpt_oss", "deepseek_v32", "deepseek_v4", "deepseek_v41", "kimi_k3")


def read_chat_templates(folder: Path, config: Mapping[str, Any], read: Callable[[Path], str]) -> dict[str, str]:
    default, for_processor, tool_use = (folder / name for name in TEMPLATE_FILES)
    in_files = {name: read(path) for name, path in (("default", default), ("tool_use", tool_use)) if path.exists()}
    if in_files:
        return in_files
    stored = config.get("chat_template")
    if stored is None and for_processor.exists():
        stored = get(parse_json(read(for_processor)), "chat_template", str)
    if isinstance(stored, list):
        return {get(entry, "name", str): get(entry, "template", str) for entry in stored}
    return {"default": stored} if isinstance(stored, str) else {}


def why_not_jinja(folder: Path, model_type: str | None) -> str | None:
    if model_type in RENDERED_IN_CODE:
        return f"vLLM renders chats for {model_type} in code, not by its template"
    if (folder / "tekken.json").exists() or any(folder.glob("tokenizer.model.v*")):
        return "vLLM renders chats for a Mistral-format tokenizer in code, not by a template"
    return None
