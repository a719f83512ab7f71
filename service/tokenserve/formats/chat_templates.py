"""A model folder's chat templates, by name."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tokenserve.formats.fields import get, parse_json

TEMPLATE_FILES = ("chat_template.jinja", "chat_template.json", "additional_chat_templates/tool_use.jinja")


def read_chat_templates(
    folder: Path, config: Mapping[str, Any], read: Callable[[Path], str], has_vision: bool
) -> dict[str, str]:
    default, for_processor, tool_use = (folder / name for name in TEMPLATE_FILES)
    templates = {name: read(path) for name, path in (("default", default), ("tool_use", tool_use)) if path.exists()}
    # A processor prefers its older file to the others, unless there are several of them.
    if "tool_use" in templates or (templates and not has_vision):
        return templates
    stored = None if templates else config.get("chat_template")
    if isinstance(stored, list):
        templates = {get(entry, "name", str): get(entry, "template", str) for entry in stored}
    elif isinstance(stored, str):
        templates = {"default": stored}
    if not for_processor.exists():
        return templates
    # vLLM takes the processor's template, but the tokenizer's for a chat with tools.
    with_tools = templates.get("tool_use") or templates.get("default")
    processors = {"default": get(parse_json(read(for_processor)), "chat_template", str)}
    return processors if with_tools in (None, processors["default"]) else processors | {"tool_use": with_tools}
