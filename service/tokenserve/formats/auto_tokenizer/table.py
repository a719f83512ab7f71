"""Which class AutoTokenizer gives a folder, by the table that scripts/generate_class_table.py writes."""

from fnmatch import fnmatch
from functools import cache
from pathlib import Path

import orjson

from tokenserve.formats.auto_tokenizer.remote_code import remote_class
from tokenserve.formats.fields import Json, get_optional

AS_WRITTEN = "TokenizersBackend"  # The class that takes tokenizer.json as it is.
BACKENDS = (AS_WRITTEN, "PythonBackend", "MistralCommonBackend")
# These have a vocabulary in their code, and save it as it is.
FIXED_CLASSES = ("EsmcTokenizer",)
# The first two decode a speech model's output by merging repeated ids, before special tokens are skipped. The last has
# no one answer: its `encode` gives a target text's special tokens until it is first called, and a source text's after.
UNMATCHED_CLASSES = ("LasrTokenizer", "ParakeetTokenizer", "SeamlessM4TTokenizer")


@cache
def table() -> Json:
    loaded: Json = orjson.loads(Path(__file__).with_name("table.json").read_bytes())
    return loaded


def entry_of(class_name: str) -> Json | None:
    return None if class_name in UNMATCHED_CLASSES else table().get(class_name)


def is_removed(class_name: str | None) -> bool:
    """Whether transformers puts another class in its place."""
    return (class_name or "").removesuffix("Fast") in table()["removed_classes"]


def is_read_as_written(repository: str | None) -> bool:
    return any(fnmatch((repository or "").lower(), pattern) for pattern in table()["repositories_read_as_written"])


def class_for(tokenizer_config: Json, model_config: Json, is_byte_level: bool) -> str:
    """The class's name, when remote code is not trusted.

    >>> class_for({"tokenizer_class": "GPT2TokenizerFast"}, {"model_type": "qwen2"}, is_byte_level=True)
    'Qwen2Tokenizer'
    """
    declared = get_optional(tokenizer_config, "tokenizer_class", str)
    declared = (declared or get_optional(model_config, "tokenizer_class", str) or "").removesuffix("Fast")
    model_type = get_optional(model_config, "model_type", str)
    if not declared and model_type == "encoder-decoder":
        model_type = get_optional(get_optional(model_config, "encoder", dict) or {}, "model_type", str)
    registered = table()["class_of_model_type"].get(model_type, "").removesuffix("Fast")
    is_distrusted = any(
        name in table()["types_with_wrong_class"] for name in (model_type, model_config.get("model_name"))
    )
    is_local = not remote_class(tokenizer_config)
    # DeepSeek and others declare Llama's class for a byte-level vocabulary.
    if declared == "LlamaTokenizer" and is_byte_level and not is_distrusted:
        return AS_WRITTEN
    if not declared or (is_local and registered and (is_distrusted or registered in BACKENDS)):
        declared = registered
    found: str = table()["class_named"].get(declared, AS_WRITTEN)
    return AS_WRITTEN if found in (*BACKENDS, *FIXED_CLASSES) else found
