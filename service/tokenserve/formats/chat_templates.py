"""A model folder's chat templates, by name."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from tokenserve.formats import disk
from tokenserve.formats.fields import Json, get, parse_json

TEMPLATE_FILES = ("chat_template.jinja", "chat_template.json", "additional_chat_templates/tool_use.jinja")


def read_chat_templates(
    folder: Path, config: Mapping[str, Any], read: Callable[[Path], str], processor: Json | None
) -> dict[str, str]:
    """`config` is the tokenizer's. `processor` is the config of a model's processor, if the model has vision."""
    default, for_processor, tool_use = (folder / name for name in TEMPLATE_FILES)
    templates = {name: read(path) for name, path in (("default", default), ("tool_use", tool_use)) if disk.exists(path)}
    # A processor prefers the template in its config, and then its older file unless there are several newer ones.
    processors = processor.get("chat_template") if processor else None
    reads_older_file = not templates or (processor is not None and "tool_use" not in templates)
    if not templates:
        templates = _in_config(config)
    if not isinstance(processors, str):
        if not (reads_older_file and disk.exists(for_processor)):
            return templates
        processors = get(parse_json(read(for_processor)), "chat_template", str)
    # vLLM takes the processor's template, but the tokenizer's for a chat with tools.
    with_tools = templates.get("tool_use") or templates.get("default")
    if with_tools is None or with_tools == processors:
        return {"default": processors}
    return {"default": processors, "tool_use": with_tools}


def _in_config(config: Mapping[str, Any]) -> dict[str, str]:
    if isinstance(stored := config.get("chat_template"), list):
        return {get(entry, "name", str): get(entry, "template", str) for entry in stored}
    return {"default": stored} if isinstance(stored, str) else {}
